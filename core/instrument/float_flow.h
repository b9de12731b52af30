/* Which registers hold floats, how values move between them, and where they get out. */
#pragma once

#include "core/instrument/pass.h"

/* What an instruction does to a NaN or an Inf among its operands. */
enum flow_kind {
    FLOW_NONE,       /* its result is no float that we can follow */
    FLOW_ARITHMETIC, /* passes it on or absorbs it, and may give birth to one */
    FLOW_EXTREME,    /* min or max: gives one of its operands */
    FLOW_COPY,       /* gives `first`, perhaps with another sign */
    FLOW_SELECT,
    FLOW_SHUFFLE,
    FLOW_BITS,    /* integer logic, packing and unpacking, as math libraries use them */
    FLOW_PRIVATE, /* a load from the thread's own memory, or of a call's argument or result */
};

struct flow {
    enum flow_kind kind;
    uint32_t first, count; /* the operands that matter */
};

/* Bits, for each register. */
enum {
    FLOAT_TYPED = 1,    /* it holds an f32 or an f64 */
    FLOAT_COMPUTED = 2, /* it may hold the result of arithmetic */
    FLOAT_BORN = 4,     /* it may hold a NaN or an Inf with a known birth */
    FLOAT_TRACKED = 8,  /* its value may get out, so its origin is needed */
    FLOAT_FEEDS = 16,   /* a float is computed from it */
};

struct float_flow {
    struct pass *pass;
    uint8_t *marks;
    uint32_t count;
};

/* Needs pass->uses. */
struct float_flow float_flow_find(struct pass *pass);
struct flow float_flow_of(const struct pass *pass, const struct ptx_stmt *instr);
bool float_is(const struct float_flow *flow, const struct ptx_operand *operand, unsigned marks);

/* What `instr` lets out, as a vector, which may be empty. */
struct ptx_operand float_escaping(const struct float_flow *flow, const struct ptx_stmt *instr);
/* The operand that `instr` puts into the thread's own memory, or passes to or from a call; or NULL. */
const struct ptx_operand *float_kept_privately(const struct pass *pass, const struct ptx_stmt *instr);

/* PTX_F32 or PTX_F64, by the register's width. */
enum ptx_type float_type_of(const struct ptx_symbol *symbol);
/* The register in a form that float instructions accept, with code at the cursor if need be. */
struct ptx_operand float_operand(struct pass *pass, struct ptx_symbol *symbol);
