/* What the program does with the values in its registers: how each instruction passes them on, which branches
 * decide anything, and which loads give values that are bound to matter. */
#pragma once

#include "core/instrument/roots.h"
#include "core/ptx/flow.h"

/* How an instruction's results depend on its operands. */
enum step {
    STEP_NONE,       /* it is not the program's own */
    STEP_ARITHMETIC, /* each bit on all of them */
    STEP_COPY,
    STEP_SELECT,
    STEP_REPACK,  /* moves bits, as a copy of a structure may: packing, prmt, bfi, integer conversions */
    STEP_SHIFT,   /* moves bits to compute with them */
    STEP_MASK,    /* and, or: one operand may decide a bit alone */
    STEP_BITWISE, /* each bit on those in its place, or in its lane of a packed pair */
    STEP_CARRY,   /* each bit on those in its place and below */
    STEP_PAIR,    /* converts two floats into the halves of one register */
    STEP_SHUFFLE,
    STEP_VOTE, /* on the operand of every lane: vote, match, redux */
    STEP_TRANSPOSE,
    STEP_PRODUCT, /* mma, wmma.mma */
    STEP_LOAD,    /* of matrices too */
    STEP_STORE,
    STEP_BRANCH,
    STEP_EFFECT, /* anything else, whose operands all matter */
};

enum step step_of(const struct ptx_stmt *instr);
/* Whether the instruction is a wmma.load, a wmma.store, an ldmatrix or an stmatrix. */
bool step_moves_matrix(const struct ptx_stmt *instr);
/* The width of a plain register of 16, 32 or 64 bits; else 0. */
unsigned step_width(const struct ptx_operand *operand);
/* How many of the bits of its operand a conversion or a store takes, if that is not all; else 0. */
unsigned step_narrowed_width(const struct ptx_stmt *instr, const struct ptx_operand *operand);

/* What an instruction can change, with all that it calls. */
enum influence { INFLUENCE_RESULTS, INFLUENCE_LANES /* the results of others too */, INFLUENCE_ANYTHING };

enum influence value_use_influence(const struct ptx_stmt *instr);

/* What is sure to happen to a value, on every path. */
enum fate {
    FATE_MATTERS = 1, /* all of it is computed with, and the result has an effect */
    FATE_STORED = 2,  /* that, or all of it is copied to global memory */
    FATE_LEAVES = 4,  /* some of it has an effect, or goes to memory or to another lane */
};

struct value_use {
    struct pass *pass;
    struct ptx_flow *flow;
    struct roots *roots;
    ptx_blocks **regions; /* by a block's index; see value_use_idle_region() */
    uint8_t *fates;       /* by a load's position */
};

/* Holds for as long as no other analysis numbers the statements again. */
struct value_use *value_use_find(struct pass *pass);
/* Where a load or a store goes: PTX_GENERIC only if that cannot be told. */
enum ptx_space value_use_space(const struct value_use *use, const struct ptx_stmt *access);
/* The blocks that the branch chooses among, if they only compute values, as those in a math function do.
 * NULL if the branch decides whether anything else happens. */
const ptx_blocks *value_use_idle_region(struct value_use *use, const struct ptx_stmt *branch);
/* The enum fate of every element of the load that anything reads. */
unsigned value_use_fate(struct value_use *use, const struct ptx_stmt *load);
