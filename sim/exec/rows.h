/* Reading and writing operands, in loops that the compiler can vectorise. */
#pragma once

#include "sim/exec/machine.h"

/* Builds a function twice, and picks the AVX2 one at load time where the CPU has it. The sanitizers cannot
 * run that early. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12 && !defined(__SANITIZE_ADDRESS__) && \
    !defined(__SANITIZE_THREAD__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

#define INLINED static inline __attribute__((always_inline))

/* Vector units test a mask against a table more readily than they shift it by the lane number. */
#define FOUR_BITS(first) 1U << (first), 2U << (first), 4U << (first), 8U << (first)
static const uint32_t lane_bits[LANES] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                          FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

INLINED void *row_of(const struct warp *warp, struct operand operand)
{
    return warp->banks[operand.bank] + operand.offset;
}

INLINED uint32_t read_predicate(const struct warp *warp, struct operand operand)
{
    return *(const uint32_t *)row_of(warp, operand) ^ (operand.negated ? ALL_LANES : 0);
}

INLINED void write_predicate(struct warp *warp, struct operand operand, uint32_t value, uint32_t mask)
{
    uint32_t *predicate = row_of(warp, operand);
    *predicate = (*predicate & ~mask) | (value & mask);
}

INLINED void blend_32(uint32_t *restrict row, const uint32_t *restrict values, uint32_t mask)
{
    if (mask == ALL_LANES) {
        for (int lane = 0; lane < LANES; lane++)
            row[lane] = values[lane];
        return;
    }
    for (int lane = 0; lane < LANES; lane++)
        row[lane] ^= (row[lane] ^ values[lane]) & -(uint32_t)((mask & lane_bits[lane]) != 0);
}

INLINED void blend_64(uint64_t *restrict row, const uint64_t *restrict values, uint32_t mask)
{
    if (mask == ALL_LANES) {
        for (int lane = 0; lane < LANES; lane++)
            row[lane] = values[lane];
        return;
    }
    for (int lane = 0; lane < LANES; lane++)
        row[lane] ^= (row[lane] ^ values[lane]) & -(uint64_t)((mask & lane_bits[lane]) != 0);
}

/* An absent operand reads as 0, and a predicate as 0 or 1. */
INLINED uint64_t read_lane(const struct warp *warp, struct operand operand, unsigned lane)
{
    if (operand.width == WIDTH_32)
        return ((const uint32_t *)row_of(warp, operand))[lane];
    if (operand.width >= WIDTH_64)
        return ((const uint64_t *)row_of(warp, operand))[lane];
    return operand.width == WIDTH_PREDICATE ? read_predicate(warp, operand) >> lane & 1 : 0;
}

INLINED void write_lane(struct warp *warp, struct operand operand, unsigned lane, uint64_t value)
{
    if (operand.width == WIDTH_32)
        ((uint32_t *)row_of(warp, operand))[lane] = (uint32_t)value;
    else if (operand.width >= WIDTH_64)
        ((uint64_t *)row_of(warp, operand))[lane] = value;
    else if (operand.width == WIDTH_PREDICATE)
        write_predicate(warp, operand, value & 1 ? ALL_LANES : 0, lane_bit(lane));
}

INLINED void read_row(const struct warp *warp, struct operand operand, uint64_t *restrict values)
{
    if (operand.width == WIDTH_32) {
        const uint32_t *row = row_of(warp, operand);
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = row[lane];
    } else if (operand.width >= WIDTH_64) {
        const uint64_t *row = row_of(warp, operand);
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = row[lane];
    } else {
        uint32_t predicate = operand.width == WIDTH_PREDICATE ? read_predicate(warp, operand) : 0;
        for (int lane = 0; lane < LANES; lane++)
            values[lane] = (predicate & lane_bits[lane]) != 0;
    }
}

INLINED void write_row(struct warp *warp, struct operand operand, const uint64_t *restrict values,
                       uint32_t mask)
{
    if (operand.width == WIDTH_32) {
        uint32_t narrow[LANES];
        for (int lane = 0; lane < LANES; lane++)
            narrow[lane] = (uint32_t)values[lane];
        blend_32(row_of(warp, operand), narrow, mask);
    } else if (operand.width >= WIDTH_64) {
        blend_64(row_of(warp, operand), values, mask);
    } else if (operand.width == WIDTH_PREDICATE) {
        uint32_t predicate = 0;
        for (int lane = 0; lane < LANES; lane++)
            predicate |= -(uint32_t)(values[lane] & 1) & lane_bits[lane];
        write_predicate(warp, operand, predicate, mask);
    }
}

INLINED void write_uniform(struct warp *warp, struct operand operand, uint64_t value, uint32_t mask)
{
    uint64_t values[LANES];
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = value;
    write_row(warp, operand, values, mask);
}
