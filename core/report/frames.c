#include "core/report/frames.h"

#include "core/session/names.h"

static const char *const runtime_objects[] = {"libcuda.so*", "libcudart*.so*", "libgpudbg.so*",
                                              "libc10*.so",  "libcublas*.so*", NULL};

/* Its functions are compiled into the program. */
static const char *const own_headers[] = {"*gpudbg/gpudbg.h", NULL};

/* nvcc gives these the file and line of the user's kernel. */
static const char *const stub_functions[] = {"*__device_stub_*", NULL};

/* The static runtime is part of the program, but has no line information. */
static const char *const runtime_functions[] = {
    "cuda[A-Z]*", "cudaError cuda[A-Z]*", "__cuda*", "libcudart_static_*", "cudart::*", NULL,
};

static const char *const installed_python[] = {"*/site-packages/*", "*/dist-packages/*", "*/lib*/python3*/*",
                                               "<frozen *>", NULL};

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
    uint32_t first = 0, count = 0;
    while (count < stack->count && !is_python_frame(&stack->frames[count]))
        count++;
    for (uint32_t i = 0; i < count; i++) {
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
    return first < count || !first ? first : first - 1;
}

bool is_python_frame(const struct frame *frame)
{
    return frame->object && same_text(frame->object, PYTHON_OBJECT);
}

bool is_installed_python(const struct frame *frame)
{
    return matches_any(frame->file, installed_python);
}

const struct frame *users_python_frame(const struct stack *stack)
{
    const struct frame *innermost = NULL;
    for (uint32_t i = 0; i < stack->count; i++) {
        const struct frame *frame = &stack->frames[i];
        if (is_python_frame(frame) && !is_installed_python(frame))
            return frame;
        if (is_python_frame(frame) && !innermost)
            innermost = frame;
    }
    return innermost;
}

const struct frame *users_host_place(const struct stack *stack, const char *kernel)
{
    if (!stack->count)
        return NULL;
    const struct frame *native = &stack->frames[users_host_frame(stack, kernel)];
    const struct frame *python = users_python_frame(stack);
    return python && (!has_source_line(native) || is_python_frame(native)) ? python : native;
}

bool is_device_stack(const struct finding *finding, const struct stack *stack)
{
    return stack->count && !stack->frames[0].object && (finding->kernel || stack->frames[0].ptx_line);
}

const struct stack *finding_where(const struct finding *finding)
{
    return finding->stack.count ? &finding->stack : &finding->host_stack;
}

static const struct frame *users_place(const struct finding *finding, const struct stack *stack)
{
    return is_device_stack(finding, stack) ? &stack->frames[users_device_frame(stack)]
                                           : users_host_place(stack, finding->kernel);
}

const struct frame *finding_place(const struct finding *finding)
{
    return users_place(finding, finding_where(finding));
}

size_t finding_stacks(const struct finding *finding, struct labelled_stack found[FINDING_STACKS])
{
    const struct labelled_stack all[FINDING_STACKS] = {
        {"happened at", .stack = &finding->stack},
        {finding->kind == FINDING_NAN ? "written at" : "conflicts with", .stack = &finding->other_stack},
        {finding->kernel ? "launched from" : "called from", .stack = &finding->host_stack},
        {"allocated at", .stack = &finding->buffer.allocated_at},
        {"freed at", .stack = &finding->buffer.freed_at},
    };
    size_t count = 0;
    for (const struct labelled_stack *each = all; each < all + FINDING_STACKS; each++)
        if (each->stack->count)
            found[count++] =
                (struct labelled_stack){each->label, each->stack, users_place(finding, each->stack)};
    return count;
}
