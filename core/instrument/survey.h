/* What a kernel reaches, through all the functions that it calls. */
#pragma once

#include "core/instrument/plan.h"
#include "core/ptx/ir.h"

struct survey {
    VEC(const struct ptx_function *) functions; /* the kernel first; with those that are only declared */
    ptx_symbols variables;                      /* at module scope */
    bool uses_module_state; /* variables or function addresses, which must exist only once */
    VEC(const struct ptx_function *)
    targets; /* whose address the module takes, if it calls through pointers */
    bool calls_indirectly;
    bool has_shared_in_functions, callees_may_use_shared;
    bool has_floats, has_halves, has_exponentials;
    bool has_generic_parameter; /* it takes the generic address of one of the kernel's */
    bool frees_blocks, calls_heap;
    bool reaches_unknown_memory; /* memory that no driver call of the program's allocated */
    bool may_wait_for_blocks;    /* so all of its blocks may have to be resident at once */
    enum stack_need stack;
};

/* Needs `arena` running. Without the module, calls through pointers are not followed. */
struct survey survey_kernel(struct arena *arena, const struct ptx_module *module,
                            const struct ptx_function *kernel);

/* The function that a call names, looking through aliases. NULL for a call through a pointer. */
const struct ptx_function *survey_callee(const struct ptx_stmt *call);
const struct ptx_function *survey_unaliased(const struct ptx_function *function);
/* The call's list of arguments, which may be empty. */
struct ptx_operand survey_arguments(const struct ptx_stmt *call);
/* The text of the .callprototype that it names, on which the functions that fit it depend; else empty. */
struct ptx_span survey_prototype(const struct ptx_stmt *call);
/* Whether the function is defined, and takes and gives what the call does. */
bool survey_call_fits(const struct ptx_stmt *call, const struct ptx_function *function);
/* Whether it is the system's malloc or free. */
bool survey_is_heap_call(const struct ptx_function *function);
/* Data that the compiler made and nothing writes, of which a second copy does no harm. */
bool survey_is_literal(const struct ptx_symbol *symbol);
/* Whether it is in global or constant memory. */
bool survey_is_global(const struct ptx_symbol *symbol);
/* Just `uses_module_state`, with no arena. False when memory runs out. */
bool survey_uses_module_state(const struct ptx_function *kernel, bool *uses_state, struct diag *diag);
