#include "core/report/frames.h"

#include "core/session/names.h"

static const char *const runtime_objects[] = {"libcuda.so*", "libcudart*.so*", "libgpudbg.so*", "libc10*.so",
                                              NULL};

/* Its functions are compiled into the program. */
static const char *const own_headers[] = {"*gpudbg/gpudbg.h", NULL};

/* nvcc gives these the file and line of the user's kernel. */
static const char *const stub_functions[] = {"*__device_stub_*", NULL};

/* The static runtime is part of the program, but has no line information. */
static const char *const runtime_functions[] = {
    "cuda[A-Z]*", "cudaError cuda[A-Z]*", "__cuda*", "libcudart_static_*", "cudart::*", NULL,
};

uint32_t users_device_frame(const struct stack *stack)
{
    for (uint32_t i = 0; i < stack->count; i++)
        if (stack->frames[i].file && stack->frames[i].line && !is_toolkit_file(stack->frames[i].file))
            return i;
    return 0;
}

static bool is_cudas(const struct frame *frame)
{
    return (frame->object && matches_any(basename(frame->object), runtime_objects)) ||
           is_toolkit_file(frame->file) || matches_any(frame->file, own_headers) ||
           matches_any(frame->function, stub_functions) ||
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
