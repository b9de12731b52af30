/* The bounds of variables, which their declarations give. */
#pragma once

#include "core/instrument/pass.h"

/* A variable, or one of the arrays that the compiler has put into a function's single local variable. */
struct object {
    struct ptx_symbol *symbol;
    uint64_t start, size;
};

/* Shared memory whose size the launch gives. */
bool variable_is_dynamic(const struct ptx_symbol *variable);
struct object object_whole(struct ptx_symbol *variable);
/* The local array whose address `instr` takes; no symbol for any other instruction. Needs pass->uses. */
struct object object_started_by(struct pass *pass, const struct ptx_stmt *instr);
/* Its number among the plan's owners, as struct device_access has it. */
uint32_t object_owner(struct pass *pass, struct object object);

/* How an address is written. */
struct form {
    bool is_generic;
    enum ptx_type type; /* PTX_S32 or PTX_S64 */
};

#define GENERIC_FORM ((struct form){true, PTX_S64})

/* These give the address of its start or its end, plus `offset`, with code at the cursor. */
struct ptx_operand object_emit_start(struct pass *pass, struct object object, struct form form,
                                     int64_t offset);
struct ptx_operand object_emit_end(struct pass *pass, struct object object, struct form form, int64_t offset);

/* Lists the function's variables for as long as it runs, so that a helper can tell which one a pointer is in.
 * The kernel's list also has those of the module. */
void variables_add_scope(struct pass *pass);
