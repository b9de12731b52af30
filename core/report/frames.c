#include "core/report/frames.h"

#include "core/session/names.h"

#include <fnmatch.h>

/* A log is often read on another machine, so these go by the shape of a path. nvcc reaches its own headers
 * through "bin/..". */
static const char *const toolkit_files[] = {
    "*/bin/../*include/*",
    "*/targets/*-linux/include/*",
    "*/cuda-[1-9]*/include/*",
    "*/nvidia/cu*/include/*",
    "/usr/local/cuda*/include/*",
    "/opt/cuda*/include/*",
    "/usr/include/*",
    "*/include/c++/*",
    "*/include/cccl/*",
    "*/include/crt/*",
    "*.cudafe1.stub.c",
    "*/gpudbg/gpudbg.h",
    "*/nvtx3/*",
    NULL,
};

static const char *const runtime_objects[] = {"libcuda.so*", "libcudart*.so*", "libgpudbg.so*", "libc10*.so",
                                              NULL};

/* nvcc gives these the file and line of the user's kernel. */
static const char *const stub_functions[] = {"*__device_stub_*", NULL};

/* The static runtime is part of the program, but has no line information. */
static const char *const runtime_functions[] = {
    "cuda[A-Z]*", "cudaError cuda[A-Z]*", "__cuda*", "libcudart_static_*", "cudart::*", NULL,
};

static bool matches_any(const char *string, const char *const *globs)
{
    for (; string && *globs; globs++)
        if (fnmatch(*globs, string, 0) == 0)
            return true;
    return false;
}

uint32_t users_device_frame(const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++)
        if (stack->frames[i].file && stack->frames[i].line &&
            !matches_any(stack->frames[i].file, toolkit_files))
            return i;
    return 0;
}

static bool is_cudas(const struct frame *frame)
{
    return (frame->object && matches_any(basename(frame->object), runtime_objects)) ||
           matches_any(frame->file, toolkit_files) || matches_any(frame->function, stub_functions) ||
           (!frame->file && matches_any(frame->function, runtime_functions));
}

/* Debug information may give a function's name without its scope and parameters. */
static bool is_host_stub(const struct frame *frame, const char *kernel)
{
    if (!kernel || !frame->function)
        return false;
    if (strchr(frame->function, '(') && strchr(kernel, '('))
        return same_text(frame->function, kernel);
    struct word a = name_parts(frame->function).bare, b = name_parts(kernel).bare;
    return a.length == b.length && strncmp(a.start, b.start, a.length) == 0;
}

uint32_t users_host_frame(const struct stack *stack, const char *kernel)
{
    uint32_t first = 0;
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (is_cudas(frame)) {
            first = i + 1;
        } else if (is_host_stub(frame, kernel)) {
            first = i + 1;
            kernel = NULL; /* its caller may be a wrapper of the same name */
        } else if (frame->function || frame->file) {
            /* A nameless frame decides nothing: the runtime has those too. */
            break;
        }
    }
    return first < stack->count || !first ? first : first - 1;
}
