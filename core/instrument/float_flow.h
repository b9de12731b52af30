/* Which registers hold floats, how values move between them, and where they get out. */
#pragma once

#include "core/instrument/float_format.h"
#include "core/instrument/roots.h"

/* What an instruction does to a NaN or an Inf among its operands. */
enum flow_kind {
    FLOW_NONE,       /* its result is no float that we can follow */
    FLOW_ARITHMETIC, /* passes it on or absorbs it, and may give birth to one */
    FLOW_MATRIX,     /* the same, from the operands of a whole warp */
    FLOW_ASYNC,      /* a matrix product whose result may not be looked at yet */
    FLOW_EXTREME,    /* min or max: gives one of its operands */
    FLOW_COPY,       /* gives `first`, perhaps with another sign */
    FLOW_SELECT,
    FLOW_SHUFFLE,
    FLOW_BITS,    /* integer logic, as math libraries use it */
    FLOW_PACKING, /* puts lanes together, or takes them apart */
    FLOW_PRIVATE, /* a load from the thread's own memory, or of a call's argument or result */
    FLOW_SHARED,  /* a load from a shared variable that is followed */
};

struct flow {
    enum flow_kind kind;
    uint32_t first, count; /* the operands that matter */
};

/* Bits, for each register. */
enum {
    FLOAT_TYPED = 1,    /* its format is known */
    FLOAT_COMPUTED = 2, /* it may hold the result of arithmetic */
    FLOAT_BORN = 4,     /* it may hold a NaN or an Inf with a known birth */
    FLOAT_TRACKED = 8,  /* its value may get out, so its origin is needed */
    FLOAT_FEEDS = 16,   /* a float is computed from it */
    FLOAT_EXPONENTIAL =
        32, /* it may grow as an exponential does, so that dividing by its overflow is harmless */
    FLOAT_OVERFLOWS = 64, /* it may hold an Inf that has ORIGIN_OVERFLOW */
    /* Only the cheap clone has the rest. */
    FLOAT_MADE = 128,    /* it may hold more than copies of literals and of what comes from outside */
    FLOAT_FOREIGN = 256, /* it may hold such a copy of what comes from outside */
    FLOAT_MASKED = 512,  /* it may hold an Inf that comes from a literal */
};

/* A shared variable that floats are followed through. A value does not get out by going there. */
struct float_variable {
    uint32_t index;
    bool is_shuffled;       /* by matrix instructions, so an address tells nothing of the value there */
    bool has_unseen_writes; /* by copies or atomics, or of bits whose format is not known */
    uint16_t marks;         /* of what is stored in it */
};

/* An instruction that accesses one. */
struct float_access {
    struct float_variable *variable;
    bool gets_out; /* a store whose value may be read in a way that cannot be followed */
};

struct float_flow {
    struct pass *pass;
    uint16_t *marks;
    uint8_t *formats;
    uint32_t count;
    struct roots *roots;
    /* Debug code passes floats through memory and calls as plain bits, so any such value may have an origin.
     */
    bool follows_untyped;
    struct map accesses; /* from an instruction's address to its float_access */
    uint32_t variable_count;
    const struct float_variable *factors; /* one through which computed floats may reach wgmma, or NULL */
    ptx_stmts printed; /* the stores that make up printf's arguments, in the order of the text */
};

/* Needs pass->uses. */
struct float_flow float_flow_find(struct pass *pass);
bool float_is(const struct float_flow *flow, const struct ptx_operand *operand, unsigned marks);
/* PTX_TYPE_NONE unless it is a register that is FLOAT_TYPED. */
enum ptx_type float_format_of(const struct float_flow *flow, const struct ptx_operand *operand);

/* float_rules.c */

struct flow float_flow_of(const struct float_flow *flow, const struct ptx_stmt *instr);
bool float_computes(struct flow flow);
/* It makes a float of an integer, and cannot overflow. */
bool float_converts_integer(const struct ptx_stmt *instr);
/* The register has one write, and many sums and products read it. */
bool float_is_reused(const struct float_flow *flow, const struct ptx_operand *value);
bool float_is_literal(const struct ptx_operand *operand);
/* FLOAT_FINITE for anything but a literal. `result` tells the format, if the instruction does not. */
enum float_class float_class_of_literal(const struct float_flow *flow, const struct ptx_stmt *instr,
                                        const struct ptx_operand *source, const struct ptx_operand *result);
bool float_literal_is_born(const struct float_flow *flow, const struct ptx_stmt *instr,
                           const struct ptx_operand *source, enum float_class class);
/* Whether an instruction that is no arithmetic gives birth all the same. */
bool float_makes_literal(const struct float_flow *flow, const struct ptx_stmt *instr, struct flow own);
/* The format that the instruction itself gives an operand, or PTX_TYPE_NONE. */
enum ptx_type float_format_in(const struct ptx_stmt *instr, uint32_t operand);
/* Whether a conversion to a float may overflow. */
bool float_narrows(const struct ptx_stmt *cvt);
/* A store of registers: st, stmatrix or wmma.store. */
bool float_is_store(const struct ptx_stmt *instr);
/* What `instr` lets out, as a vector, which may be empty. */
struct ptx_operand float_escaping(const struct float_flow *flow, const struct ptx_stmt *instr);
/* The operand that `instr` puts into the thread's own memory or a followed variable, or passes to or from a
 * call; or NULL. */
const struct ptx_operand *float_kept(const struct float_flow *flow, const struct ptx_stmt *instr);
/* A load or a store through a pointer that may lead to a caller's memory, where that is followed. */
bool float_may_be_private(const struct float_flow *flow, const struct ptx_stmt *access);
/* Follows each float atomic with the addition that it makes in memory, where an overflow would go unseen. */
void float_expose_atomic_sums(struct pass *pass);
/* The atomic whose addition this is, or NULL. */
const struct ptx_stmt *float_atomic_of(const struct ptx_stmt *sum);

/* float_overflow.c */

/* Whether the result of this instruction is FLOAT_EXPONENTIAL if an operand is. */
bool float_keeps_growth(const struct ptx_stmt *instr);
/* Whether an Inf that is born at this arithmetic has ORIGIN_OVERFLOW. */
bool float_starts_overflow(const struct float_flow *flow, const struct ptx_stmt *instr);
/* Whether an Inf that passes through the instruction loses that flag. */
bool float_ends_overflow(const struct float_flow *flow, const struct ptx_stmt *instr);
/* The operand that `instr` divides by, if an overflow there would spoil the result; else NULL. */
const struct ptx_operand *float_divisor(const struct float_flow *flow, const struct ptx_stmt *instr);

/* float_prints.c */

void float_find_prints(struct float_flow *flow);
bool float_is_printed(const struct float_flow *flow, const struct ptx_stmt *store);

/* float_shared.c */

/* Needs the formats, and puts a guess among them for what is loaded as plain bits. */
void float_find_variables(struct float_flow *flow);
/* NULL unless it accesses a variable that is followed. */
struct float_variable *float_variable_of(const struct float_flow *flow, const struct ptx_stmt *instr);
/* Whether it is a store to such a variable that counts as getting out all the same. */
bool float_leaves_shared(const struct float_flow *flow, const struct ptx_stmt *store);
