/* What the fuzz targets share. Each links with libFuzzer, or with replay.c, which stands in for it. */
#pragma once

#include "core/base/text.h"

#include <stdio.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
/* Each changes `data` in place and gives its new size. A target may define the second, to use the first. */
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

#define REQUIRE(condition) ((condition) ? (void)0 : fuzz_fail(__FILE__, __LINE__, #condition))

_Noreturn static inline void fuzz_fail(const char *file, int line, const char *condition)
{
    fprintf(stderr, "%s:%d: not so: %s\n", file, line, condition);
    abort();
}

/* Up to the first NUL. The caller frees it. */
static inline char *fuzz_string(const uint8_t *data, size_t size)
{
    char *string = strndup((const char *)data, size);
    REQUIRE(string);
    return string;
}

static inline size_t fuzz_random(unsigned *seed, size_t bound)
{
    return bound ? (size_t)rand_r(seed) % bound : 0;
}

/* Whether a terminal would take none of it for a command. */
static inline bool fuzz_is_harmless(const char *text)
{
    return !strpbrk(text, "\a\b\r\033");
}

/* Puts `added` bytes, which may lie in `data`, in the place of `removed` ones at `at`, if there is room. */
static inline size_t fuzz_splice(uint8_t *data, size_t size, size_t room, size_t at, size_t removed,
                                 const void *bytes, size_t added)
{
    AUTO_FREE void *copy = malloc(added + 1);
    if (!copy || size - removed + added > room)
        return size;
    memcpy(copy, bytes, added);
    memmove(data + at + added, data + at + removed, size - at - removed);
    memcpy(data + at, copy, added);
    return size - removed + added;
}
