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

void parameters_read_words(struct words *words, const struct request *request)
{
    if (request->extra)
        add_extra(words, request->extra);
    bool is_kernel = handles_find(request->function).is_kernel;
    size_t offset, size;
    for (size_t i = 0; request->arguments; i++) {
        if (is_kernel ? driver.cuKernelGetParamInfo(request->function, i, &offset, &size)
                      : driver.cuFuncGetParamInfo(request->function, i, &offset, &size))
            return;
        add_words(words, request->arguments[i], size);
    }
}
