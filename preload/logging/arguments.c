#include "preload/logging/arguments.h"

#include "core/session/printable.h"
#include "preload/handles.h"

#include <inttypes.h>

enum { LONGEST_TEXT = 200 };

static uint64_t number_at(const void *value, size_t size)
{
    uint64_t number = 0;
    memcpy(&number, value, size < sizeof number ? size : sizeof number);
    return number;
}

/* These have the type of a result, but are lists, which may be empty, or are set only by a failure. */
static bool is_result(const struct argument *argument)
{
    static const char *const others[] = {"to",         "from",    "sizes",     "firsts", "failed",
                                         "functions",  "kernels", "options",   "values", "own",
                                         "own_values", "data",    "arguments", "extra",  "which"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (same_text(argument->name, others[i]))
            return false;
    return true;
}

static void add_stream(struct text *out, CUstream stream)
{
    if (stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD || !stream)
        text_add(out, !stream ? "default" : stream == CU_STREAM_LEGACY ? "legacy" : "per-thread");
    else
        text_format(out, "%p", (void *)stream);
}

static void add_kernel(struct text *out, const void *handle)
{
    const struct kernel *kernel = handles_find(handle).kernel;
    if (kernel)
        text_add_printable_up_to(out, kernel->shown_name, LONGEST_TEXT);
    else
        text_format(out, "%p", handle);
}

static void add_launch(struct text *out, const CUlaunchConfig *config)
{
    text_format(out,
                "{grid=(%u,%u,%u), block=(%u,%u,%u), shared=%u, attributes=%u, stream=", config->gridDimX,
                config->gridDimY, config->gridDimZ, config->blockDimX, config->blockDimY, config->blockDimZ,
                config->sharedMemBytes, config->numAttrs);
    add_stream(out, config->hStream);
    text_add(out, "}");
}

/* Both kinds of copy have these members. */
#define PLACE(copy, side)                                                                         \
    ((copy)->side##MemoryType == CU_MEMORYTYPE_HOST    ? (uint64_t)(uintptr_t)(copy)->side##Host  \
     : (copy)->side##MemoryType == CU_MEMORYTYPE_ARRAY ? (uint64_t)(uintptr_t)(copy)->side##Array \
                                                       : (uint64_t)(copy)->side##Device)
#define ADD_COPY(out, copy, depth)                                                                        \
    text_format(out,                                                                                      \
                "{to=0x%" PRIx64 ", to_pitch=%zu, from=0x%" PRIx64 ", from_pitch=%zu, size=%zux%zux%zu}", \
                PLACE(copy, dst), (copy)->dstPitch, PLACE(copy, src), (copy)->srcPitch,                   \
                (copy)->WidthInBytes, (copy)->Height, depth)

/* False if there is no more to say than its bits. */
static bool add_pointee(struct text *out, enum argument_type type, const void *pointer)
{
    const CUDA_MEMCPY2D *flat = pointer;
    const CUDA_MEMCPY3D *deep = pointer;
    if (type == ARGUMENT_STRING) {
        text_add(out, "\"");
        text_add_printable_up_to(out, pointer, LONGEST_TEXT);
        text_add(out, "\"");
    } else if (type == ARGUMENT_KERNEL) {
        add_kernel(out, pointer);
    } else if (type == ARGUMENT_LAUNCH) {
        add_launch(out, pointer);
    } else if (type == ARGUMENT_COPY_2D) {
        ADD_COPY(out, flat, (size_t)1);
    } else if (type == ARGUMENT_COPY_3D) {
        ADD_COPY(out, deep, deep->Depth);
    } else {
        return false;
    }
    return true;
}

static void add_argument(struct text *out, const struct argument *argument, bool has_succeeded)
{
    uint64_t bits = number_at(argument->value, argument->size);
    enum argument_type type = argument->type;
    if (type >= ARGUMENT_BITS_OUT && bits && has_succeeded && is_result(argument)) {
        text_format(
            out, type == ARGUMENT_BITS_OUT ? "*%s=0x%" PRIx64 : "*%s=%" PRIu64, argument->name,
            number_at((const void *)bits, type == ARGUMENT_COUNT_OUT ? sizeof(unsigned) : sizeof bits));
        return;
    }
    text_format(out, "%s=", argument->name);
    if (type == ARGUMENT_SIGNED)
        text_format(out, "%d", (int)bits);
    else if (type == ARGUMENT_UNSIGNED)
        text_format(out, "%" PRIu64, bits);
    else if (type == ARGUMENT_STREAM)
        add_stream(out, (CUstream)bits);
    else if (!bits || !add_pointee(out, type, (const void *)bits))
        text_format(out, "0x%" PRIx64 "%s", bits, argument->size > sizeof bits ? "..." : "");
}

void arguments_describe(struct text *out, const struct argument *arguments, bool has_succeeded)
{
    for (const struct argument *argument = arguments; argument->name; argument++) {
        text_add(out, argument == arguments ? " (" : ", ");
        add_argument(out, argument, has_succeeded);
    }
    text_add(out, arguments->name ? ")" : "");
}
