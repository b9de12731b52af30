/* Integer instructions on known operands. */
#pragma once

#include "core/ptx/instr.h"

enum { FOLD_MAX_SOURCES = 3 };

enum fold_relation { FOLD_NO_RELATION, FOLD_EQUAL, FOLD_LESS, FOLD_GREATER };

/* An instruction, decoded once for many operands. */
struct fold {
    enum ptx_opcode opcode;
    unsigned sources;
    unsigned source_bits, result_bits;
    bool is_signed, is_high;
    enum fold_relation relation;
    bool is_negated; /* the relation's opposite is meant */
};

/* False for an instruction that is not integer arithmetic on plain operands with one result. */
bool fold_decode(const struct ptx_stmt *instr, struct fold *fold);
/* False where PTX leaves the result open. */
bool fold_apply(const struct fold *fold, const uint64_t *sources, uint64_t *result);

static inline uint64_t low_bits(uint64_t value, unsigned count)
{
    return count < 64 ? value & ((UINT64_C(1) << count) - 1) : value;
}

static inline int64_t sign_extended(uint64_t value, unsigned bits)
{
    return bits && bits < 64 ? (int64_t)(value << (64 - bits)) >> (64 - bits) : (int64_t)value;
}
