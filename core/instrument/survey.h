/* What a kernel reaches, through all the functions that it calls. */
#pragma once

#include "core/instrument/plan.h"
#include "core/ptx/ir.h"

struct survey {
    VEC(const struct ptx_function *) functions; /* the kernel first; with those that are only declared */
    ptx_symbols variables;                      /* at module scope */
    bool uses_module_state; /* variables or function addresses, which must exist only once */
    bool has_own_globals;   /* variables in global or constant memory, declared in a function */
    bool calls_indirectly;
    bool reaches_unknown_memory; /* memory that no driver call of the program's allocated */
    bool may_wait_for_blocks;    /* so all of its blocks may have to be resident at once */
    enum stack_need stack;
};

/* Needs `arena` running. */
struct survey survey_kernel(struct arena *arena, const struct ptx_function *kernel);

/* The function that a call names, looking through aliases. NULL for a call through a pointer. */
const struct ptx_function *survey_callee(const struct ptx_stmt *call);
/* Whether it is in global or constant memory. */
bool survey_is_global(const struct ptx_symbol *symbol);
/* Just `uses_module_state`, with no arena. False when memory runs out. */
bool survey_uses_module_state(const struct ptx_function *kernel, bool *uses_state, struct diag *diag);
