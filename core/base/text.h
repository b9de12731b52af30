/* A growing string. All zeroes is empty. After a failed allocation it stops growing and sets `failed`, so
 * a writer checks once, at the end. */
#pragma once

#include "core/base/util.h"

#include <stdarg.h>
#include <stdio.h>

struct text {
    char *data; /* ends in NUL; NULL until something is added */
    size_t length, capacity;
    bool failed;
};

#define AUTO_TEXT __attribute__((cleanup(text_release)))

void text_append(struct text *text, const char *bytes, size_t length);
void text_add(struct text *text, const char *string);
void text_add_integer(struct text *text, int64_t number);
/* Puts `head` before what is there. */
void text_prepend(struct text *text, const struct text *head);
void text_format(struct text *text, const char *format, ...) PRINTF_LIKE(2, 3);
void text_vformat(struct text *text, const char *format, va_list arguments) PRINTF_LIKE(2, 0);
/* A new string, which the caller frees; NULL when memory runs out. */
char *text_new(const char *format, ...) PRINTF_LIKE(1, 2);
/* Adds a whole file ("-" is not special). On failure returns false with errno set. */
bool text_add_file(struct text *text, const char *path);
bool text_add_stream(struct text *text, FILE *file);
/* Why one of those two has just failed. */
const char *text_file_error(void);
/* The string so far, never NULL. */
const char *text_string(const struct text *text);
/* Hands the string to the caller, who frees it, and empties `text`. NULL if an allocation failed. */
char *text_take(struct text *text);
/* The same into a running arena, which fails if an allocation has. */
struct arena;
char *text_move_to(struct text *text, struct arena *arena);
void text_release(struct text *text);
