/* The text after `if`. probe_layout.h evaluates it, on the host and on the device. */
#pragma once

#include "core/base/diag.h"
#include "core/device/probe_layout.h"

enum { LONGEST_VALUE_NAME = 47 };

/* Registers and variables. A TERM_VALUE is a place in this list. */
struct value_names {
    uint32_t count;
    char names[MAX_CONDITION_NAMES][LONGEST_VALUE_NAME + 1];
};

/* All zeroes always holds. */
struct condition {
    uint32_t count;
    struct condition_step steps[MAX_CONDITION_STEPS];
    struct value_names values;
};

/* What a condition may name, beside `launch` and `hits`. */
enum condition_scope {
    SCOPE_LAUNCH,
    SCOPE_ACCESS, /* blocks, threads, `old` and `new` */
    SCOPE_CODE,   /* blocks, threads, registers and variables */
};

bool condition_parse(struct condition *condition, const char *text, enum condition_scope scope,
                     struct diag *diag);
bool condition_uses(const struct condition *condition, enum term_kind kind);
bool condition_uses_value(const struct condition *condition, uint32_t place);
