/* Small things that every module needs. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

/* Frees the pointer when its variable leaves scope. */
#define AUTO_FREE __attribute__((cleanup(free_indirect)))

static inline void free_indirect(void *variable)
{
    free(*(void **)variable);
}

static inline bool same_text(const char *a, const char *b)
{
    return strcmp(a, b) == 0;
}

static inline bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

enum { DECIMAL_BYTES = 21 };

/* For where printf() is too slow. The result is the end of `digits`. */
static inline const char *decimal(char digits[static DECIMAL_BYTES], uint64_t number)
{
    char *at = digits + DECIMAL_BYTES - 1;
    *at = '\0';
    do
        *--at = (char)('0' + number % 10);
    while (number /= 10);
    return at;
}

static inline uint64_t align_up(uint64_t value, uint64_t alignment)
{
    return (value + alignment - 1) / alignment * alignment;
}
