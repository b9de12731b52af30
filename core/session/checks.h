/* Which checks run, and how. */
#pragma once

#include "core/base/text.h"

/* Bits of a mask. */
enum check {
    CHECK_BOUNDS = 1 << 0,
    CHECK_NAN = 1 << 1,
    CHECK_INF = 1 << 2,
    CHECK_INIT = 1 << 3,
    CHECK_LEAK = 1 << 4,
    CHECK_SYNC = 1 << 5,
    CHECK_RACE = 1 << 6,
    CHECKS_ALL = CHECK_BOUNDS | CHECK_NAN | CHECK_INF | CHECK_INIT | CHECK_LEAK | CHECK_SYNC | CHECK_RACE,
};

#define DEFAULT_CHECKS "bounds,nan,inf"

enum float_origin { FLOAT_ORIGIN_AUTO, FLOAT_ORIGIN_EXACT, FLOAT_ORIGIN_STORE };

/* Reads a list such as "all,-inf". Returns false, leaving `checks` alone, if a name is unknown. */
bool checks_parse(const char *list, unsigned *checks);
/* Adds the list that parses as `checks`. */
void checks_format(struct text *out, unsigned checks);
