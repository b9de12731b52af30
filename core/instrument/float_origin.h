/* Carries each float's origin (see layout.h) beside it, without a branch. */
#pragma once

#include "core/instrument/float_flow.h"

/* Gives each tracked register another that holds its origin, and returns them by register. */
struct ptx_symbol **floats_carry_origins(const struct float_flow *flow);

/* For the files that do so. The functions have code at the cursor, which is after `instr`, and give an
 * origin: a register or a constant. */

#define ORIGIN_FOREIGN_INF (ORIGIN_NOT_FINITE | ORIGIN_OLD)

struct carrying {
    const struct float_flow *flow;
    struct pass *pass;
    struct ptx_builder *builder;
    struct ptx_symbol **origins;
    struct ptx_symbol **twins;       /* by register: what may be looked at in place of a product */
    struct ptx_stmt **async_writers; /* by register: the wgmma whose result it may hold */
    struct ptx_operand state[2];     /* the address of the kernel's state, plus that of each kind's record */
    struct ptx_operand table;        /* the local address of the origins in the thread's own memory */
    bool is_library; /* the function is the toolkit's, so its births are put down to its caller */
    struct ptx_symbol *library_site; /* then, holds the site of that call, plus one */
    struct ptx_stmt *instr;
    /* In the cold code of float_replay.c, `twins` are copies of all values, and these are the instruction's.
     */
    const struct ptx_operand *copied_operands;
};

/* float_origin.c */

struct carrying origin_start(const struct float_flow *flow);
/* Of one of the instruction's results. */
struct ptx_operand origin_after(struct carrying *carrying, struct flow flow, uint32_t element);
/* 0 if the value is finite. */
struct ptx_operand origin_by_class(struct carrying *carrying, struct float_value value,
                                   struct ptx_operand as_nan, struct ptx_operand as_inf);
/* `result` tells the format of a literal. */
struct ptx_operand origin_of_operand(struct carrying *carrying, const struct ptx_operand *source,
                                     const struct ptx_operand *result);
struct ptx_operand origin_larger(struct carrying *carrying, struct ptx_operand a, struct ptx_operand b);
/* Of a value that was only moved: `older` if that is of the same class, else one from outside. */
struct ptx_operand origin_adopted(struct carrying *carrying, const struct ptx_operand *value,
                                  struct ptx_operand older);
struct ptx_operand origin_matched(struct carrying *carrying, struct float_value value,
                                  struct ptx_operand older);
/* The register as it may be looked at. */
struct float_value origin_look_at(struct carrying *carrying, const struct ptx_operand *value);
/* The address of the kernel's state, plus `kind` records of a birth. */
struct ptx_operand origin_state(struct carrying *carrying, int kind);
/* Makes `instr` run only if `condition` holds, and the current instruction runs. */
void origin_guard(struct carrying *carrying, struct ptx_stmt *instr, struct ptx_operand condition);

/* float_birth.c */

/* The origin of what is born at `instr`, without its class. */
uint32_t origin_born_at(struct carrying *carrying, const struct ptx_stmt *instr, struct site site);
/* Of a value that arithmetic has given. `operands` is a vector of those to record, which may be empty. */
struct ptx_operand origin_of_result(struct carrying *carrying, struct float_value value,
                                    struct ptx_operand older, uint32_t birth, struct ptx_operand operands);
struct ptx_operand origin_of_arithmetic(struct carrying *carrying, struct flow flow,
                                        const struct ptx_operand *result);
/* Gives a copy of a product a twin too. */
void origin_relay_twin(struct carrying *carrying);

/* float_matrix.c */

/* The greatest among the factors, over the whole warp. The code goes before the instruction. */
struct ptx_operand origin_of_factors(struct carrying *carrying);
void origin_find_async_writers(struct carrying *carrying);
/* Brings up to date the origins of the asynchronous results that the instruction reads. */
void origin_settle_async(struct carrying *carrying);

/* float_memory.c */

/* Of one of the instruction's elements; `type` is PTX_B32 or PTX_B64. */
struct ptx_operand origin_address(struct carrying *carrying, enum ptx_type type, uint32_t element);
struct ptx_operand origin_of_load(struct carrying *carrying, struct flow flow, uint32_t element);
/* What was left in the variable for a value that is not finite; 0 for one that is. */
struct ptx_operand origin_in_shared(struct carrying *carrying, const struct float_variable *variable,
                                    const struct ptx_operand *result, uint32_t element);
/* Leaves the origin of what the instruction stores where a load will find it. */
void origin_keep(struct carrying *carrying);

/* float_private.c */

/* `foreign` is the origin if the load is from other memory after all. */
struct ptx_operand origin_from_private(struct carrying *carrying, uint32_t element,
                                       struct ptx_operand foreign);
void origin_keep_private(struct carrying *carrying, const struct ptx_operand *kept);
/* Sets `is_library` and `library_site`. */
void origin_find_library(struct carrying *carrying);
/* For what a function hands back: a birth in one of the toolkit's becomes a birth at its call. */
struct ptx_operand origin_put_down_to_call(struct carrying *carrying, struct ptx_operand origin);
void origin_note_call(struct carrying *carrying);
