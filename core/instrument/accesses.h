/* Sorts memory instructions into those to check, those that are provably right, and gaps in coverage. */
#pragma once

#include "core/instrument/roots.h"

struct checked_access {
    struct ptx_stmt *instr;
    struct root *root;
};

typedef VEC(struct checked_access) checked_accesses;

/* Gives those to check, in the order of the text. */
checked_accesses accesses_find(struct pass *pass, struct roots *roots);
