#include "preload/memory/parameters.h"

enum { MAX_EXTRA_ITEMS = 16 };

static void add_words(struct words *words, const char *bytes, size_t size)
{
    uint64_t word;
    for (size_t at = 0; bytes && at + sizeof word <= size && words->count < MAX_WORDS; at += sizeof word) {
        memcpy(&word, bytes + at, sizeof word);
        if (word >= NULL_PAGE_BYTES)
            words->items[words->count++] = word;
    }
}

static void add_extra(struct words *words, void **extra)
{
    const char *buffer = NULL;
    const size_t *size = NULL;
    for (int i = 0; i < MAX_EXTRA_ITEMS && extra[i] != CU_LAUNCH_PARAM_END; i += 2) {
        if (extra[i] == CU_LAUNCH_PARAM_BUFFER_POINTER)
            buffer = extra[i + 1];
        else if (extra[i] == CU_LAUNCH_PARAM_BUFFER_SIZE)
            size = extra[i + 1];
    }
    add_words(words, buffer, size ? *size : 0);
}

/* 0 after the last. */
static size_t parameter_size(void *function, struct handle handle, size_t index)
{
    const struct kernel *kernel = handle.kernel;
    size_t offset, size;
    if (kernel && kernel->plan)
        return index + 1 < kernel->plan->parameters.count ? kernel->plan->parameters.items[index].size : 0;
    if (driver.describes_parameters)
        return (handle.is_kernel ? driver.cuKernelGetParamInfo(function, index, &offset, &size)
                                 : driver.cuFuncGetParamInfo(function, index, &offset, &size))
                   ? 0
                   : size;
    const struct image_kernel *code =
        kernel && handle.program ? image_find_kernel(&handle.program->source.code, kernel->name) : NULL;
    return code && index < code->parameter_count ? code->parameter_sizes[index] : 0;
}

void parameters_read_words(struct words *words, const struct request *request)
{
    if (request->extra)
        add_extra(words, request->extra);
    struct handle handle = handles_find(request->function);
    size_t size;
    for (size_t i = 0; request->arguments && (size = parameter_size(request->function, handle, i)); i++)
        add_words(words, request->arguments[i], size);
}
