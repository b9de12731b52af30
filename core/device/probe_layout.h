/* What breakpoints and watchpoints share between the host and the device. Both C and CUDA C++ compile this.
 *
 * A clone holds only the places. Ranges, conditions and what is enabled are in a table that each launch is
 * given and that never changes, so a launch that is queued is not affected by a later call. */
#pragma once

#include "elements.h"
#include "layout.h"

#include <stdbool.h>

#ifdef __CUDACC__
#define PROBE_FUNCTION static __device__ __forceinline__
#else
#define PROBE_FUNCTION static inline
#endif

enum { MAX_PROBE_VALUES = 24, MAX_CONDITION_NAMES = 8, MAX_CONDITION_STEPS = 32 };

/* ---- Conditions ---- */

enum term_kind {
    TERM_INTEGER,
    TERM_REAL,
    TERM_VALUE, /* by its place among the hit's values */
    TERM_BLOCK, /* by axis */
    TERM_THREAD,
    TERM_LAUNCH,
    TERM_HITS,
};

/* A comparison is the set of orders for which it holds. */
enum step_kind {
    STEP_LESS = 1,
    STEP_EQUAL = 2,
    STEP_GREATER = 4,
    STEP_UNORDERED = 8,
    STEP_AND = 16,
    STEP_OR,
    STEP_NOT
};

/* Of a condition in postfix order. Only a comparison has terms. */
struct condition_step {
    uint64_t terms[2];
    uint16_t term_kinds[2];
    uint32_t kind;
};

struct condition_facts {
    uint32_t block[3], thread[3];
    uint64_t launch, hits;
    uint64_t types; /* a byte for each value: its element_type */
    const volatile uint64_t *values;
};

struct number {
    int64_t integer;
    double real;
    bool is_real, is_single;
};

PROBE_FUNCTION float single_of_bits(uint32_t bits)
{
    union {
        uint32_t bits;
        float real;
    } both = {bits};
    return both.real;
}

PROBE_FUNCTION struct number number_of_bits(uint64_t bits, uint32_t type)
{
    union {
        uint64_t bits;
        double real;
    } both = {bits};
    struct number number = {(int64_t)bits, both.real, type >= ELEMENT_F16 && type <= ELEMENT_F64, false};
    if (type == ELEMENT_F16) {
        /* Its exponent is moved into a float's, whose bias is 112 more. */
        uint32_t moved = (uint32_t)(bits & 0x8000) << 16 | (uint32_t)(bits & 0x7fff) << 13;
        number.real = (bits & 0x7c00) == 0x7c00
                          ? (double)single_of_bits(moved | 0x7f800000)
                          : (double)single_of_bits(moved) * 5192296858534827628530496329220096.0;
    } else if (type == ELEMENT_BF16 || type == ELEMENT_F32) {
        number.real = single_of_bits((uint32_t)bits << (type == ELEMENT_BF16 ? 16 : 0));
        number.is_single = true;
    } else if (!number.is_real) {
        number.integer = type == ELEMENT_I8    ? (int8_t)bits
                         : type == ELEMENT_I16 ? (int16_t)bits
                         : type == ELEMENT_I32 ? (int32_t)bits
                                               : (int64_t)bits;
        number.real = (double)number.integer;
    }
    return number;
}

PROBE_FUNCTION struct number term_value(uint32_t kind, uint64_t term,
                                        const volatile struct condition_facts *facts)
{
    uint32_t type = kind == TERM_REAL ? (uint32_t)ELEMENT_F64 : (uint32_t)ELEMENT_I64;
    if (kind == TERM_VALUE)
        type = facts->types >> term * 8 & 0xff;
    return number_of_bits(kind == TERM_VALUE    ? facts->values[term]
                          : kind == TERM_BLOCK  ? facts->block[term]
                          : kind == TERM_THREAD ? facts->thread[term]
                          : kind == TERM_LAUNCH ? facts->launch
                          : kind == TERM_HITS   ? facts->hits
                                                : term,
                          type);
}

PROBE_FUNCTION uint32_t order_of(const struct condition_step *step,
                                 const volatile struct condition_facts *facts)
{
    struct number a = term_value(step->term_kinds[0], step->terms[0], facts);
    struct number b = term_value(step->term_kinds[1], step->terms[1], facts);
    if (!a.is_real && !b.is_real)
        return a.integer < b.integer ? STEP_LESS : a.integer > b.integer ? STEP_GREATER : STEP_EQUAL;
    /* So that a float can equal 0.1. */
    if (a.is_single && step->term_kinds[1] == TERM_REAL)
        b.real = (float)b.real;
    if (b.is_single && step->term_kinds[0] == TERM_REAL)
        a.real = (float)a.real;
    /* And so that `x == nan` finds one. */
    if (a.real != a.real && b.real != b.real &&
        (step->term_kinds[0] == TERM_REAL || step->term_kinds[1] == TERM_REAL))
        return STEP_EQUAL;
    return a.real < b.real    ? STEP_LESS
           : a.real > b.real  ? STEP_GREATER
           : a.real == b.real ? STEP_EQUAL
                              : STEP_UNORDERED;
}

/* One with no steps holds. */
PROBE_FUNCTION bool condition_holds(const struct condition_step *steps, uint32_t count,
                                    const volatile struct condition_facts *facts)
{
    uint64_t truths = 1; /* a stack, whose top is the lowest bit */
#ifdef __CUDACC__
#pragma unroll 1
#endif
    for (const struct condition_step *step = steps; step < steps + count; step++)
        truths = step->kind == STEP_NOT   ? truths ^ 1
                 : step->kind == STEP_OR  ? truths >> 1 | (truths & 1)
                 : step->kind == STEP_AND ? truths >> 1 & (truths | ~1ULL)
                                          : truths << 1 | ((step->kind & order_of(step, facts)) != 0);
    return truths & 1;
}

/* ---- A launch's table, in device memory ---- */

enum probe_flag {
    PROBE_READS = ACCESS_READS,
    PROBE_WRITES = ACCESS_WRITES,
    PROBE_HAS_OLD = 4, /* of a probe: its range may be read. Of a visit or a record: the value is there. */
    PROBE_HAS_NEW = 8,
    PROBE_NEEDS_OLD = 16, /* for its condition */
    PROBE_NEEDS_NEW = 32,
    PROBE_COUNTS_HITS = 64,
    PROBE_IS_NONFINITE = 128,
    PROBE_IS_UNTYPED = 256,   /* of a visit: the code only moves these bits */
    PROBE_HOLDS_FLOATS = 512, /* of a probe: such bits are floats to its condition */
};

struct probe {
    uint32_t point, flags;
    uint64_t base, end;
    uint32_t first_step, step_count;
};

/* Its probes follow it, and then their steps. */
struct probe_table {
    struct device_bounds hull; /* of all watched ranges */
    uint64_t tallies;          /* the address of PROBE_SLOTS probe_tally */
    uint64_t inbox;
    uint64_t count;
};

/* It follows the bounds in the parameter of a clone that has probes. */
struct probe_launch {
    uint64_t table, padding;
};

/* ---- A thread at a probe, in local memory ---- */

enum { VALUE_OLD, VALUE_NEW, VALUE_FIRST_STORED };

PROBE_FUNCTION uint64_t access_types(uint64_t type)
{
    return type << 8 * VALUE_OLD | type << 8 * VALUE_NEW;
}

PROBE_FUNCTION enum element_type float_of_size(uint32_t bytes)
{
    return bytes == 8 ? ELEMENT_F64 : bytes == 4 ? ELEMENT_F32 : bytes == 2 ? ELEMENT_F16 : ELEMENT_U8;
}

struct probe_visit {
    uint32_t site;
    uint32_t point; /* 0 at an access, which is for every probe that shares a flag with it */
    uint32_t flags, size;
    uint64_t address;
    uint32_t element, padding; /* bytes */
    uint64_t types;            /* as in condition_facts */
    uint64_t values[MAX_PROBE_VALUES];
    struct condition_facts facts;
};

/* ---- Hits. Each point has a slot for each site that it meets, so a storm takes no more room than one. ----
 */

enum { PROBE_SLOT_BITS = 12, PROBE_SLOTS = 1 << PROBE_SLOT_BITS, PROBE_SLOTS_TRIED = 64, POINT_BITS = 20 };

struct probe_tally {
    uint64_t key, count;
    uint64_t launch; /* the latest with a hit */
    uint32_t sent, padding;
};

/* The first hit of a launch, unless the host has yet to take an earlier one. */
struct probe_record {
    struct device_event event;
    uint32_t point, flags;
    uint64_t values[MAX_PROBE_VALUES];
};

/* In pinned host memory. */
struct probe_inbox {
    uint32_t ready[PROBE_SLOTS], taken[PROBE_SLOTS]; /* how many records each slot has had */
    uint32_t overflowed;
    struct probe_record records[PROBE_SLOTS];
};
