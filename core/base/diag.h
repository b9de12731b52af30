/* Why something failed, for the caller to show. */
#pragma once

#include "core/base/util.h"

struct diag {
    uint32_t line, column; /* from 1; 0 when the cause has no position */
    char message[256];
};

/* Always returns false, so that a function can end with `return diag_fail(...)`. `diag` may be NULL. */
bool diag_fail(struct diag *diag, const char *format, ...) PRINTF_LIKE(2, 3);

/* The analyzer sees one file at a time, and would follow paths on which it returned true. */
#ifdef __clang_analyzer__
#define diag_fail(...) (diag_fail(__VA_ARGS__) && false)
#endif
