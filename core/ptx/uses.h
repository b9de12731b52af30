/* Where a function writes and reads each register, as it stood when this was computed. */
#pragma once

#include "core/ptx/instr.h"

typedef VEC(struct ptx_stmt *) ptx_stmts;

struct ptx_register_uses {
    ptx_stmts writes, reads; /* in the order of the text; once for each time that it is named */
    bool is_parameter;
};

struct ptx_uses {
    struct ptx_register_uses *registers;
    uint32_t count;
};

/* Also numbers the statements' `position` and `block`, and sets `is_in_loop`. */
struct ptx_uses ptx_find_uses(struct arena *arena, struct ptx_function *function);
/* Empty for anything but a register that the function had at the time. */
const struct ptx_register_uses *ptx_uses_of(const struct ptx_uses *uses, const struct ptx_symbol *symbol);
/* The register's one write, if it has no other source and that one always happens. Else NULL. */
struct ptx_stmt *ptx_only_write(const struct ptx_uses *uses, const struct ptx_symbol *symbol);

/* Whether straight-line code ends after this statement. */
bool ptx_ends_block(const struct ptx_stmt *stmt);
