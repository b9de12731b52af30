/* The arithmetic of a buffer's statistics, and what the kernels of scan.cu take. For the host and the device.
 */
#pragma once

#include "elements.h"

#include <stdbool.h>
#include <string.h>

#ifdef __CUDACC__
#define SCAN_PART static __device__ __forceinline__
#else
#define SCAN_PART static inline
#endif

enum { SCAN_THREADS = 256, SCAN_MOST_BLOCKS = 1024, SCAN_ELEMENTS_PER_THREAD = 16 };

enum census_kind {
    CENSUS_NAN,
    CENSUS_PLUS_INF,
    CENSUS_MINUS_INF,
    /* The rest compare with how a launch found the buffer. */
    CENSUS_NEW_NAN,
    CENSUS_NEW_INF,     /* +Inf only */
    CENSUS_CHANGED_NAN, /* it was a NaN with other bits */
    CENSUS_CURED_NAN,   /* it is one no longer */
    CENSUS_KINDS
};

struct census {
    uint64_t count;
    uint64_t first; /* the lowest index, if there is any */
};

/* Of the finite elements. Their values are divided by a power of two that brings the largest near 1, so that
 * no square overflows or vanishes. They are summed as distances from one of them, the pivot, so that a large
 * mean does not swamp a small spread. */
struct moments {
    uint64_t count;
    uint64_t lowest, highest; /* see order_key() */
    uint64_t exponent;        /* of that power, biased as a double's is */
    double pivot;
    /* Until moments_close(), the sums of the distances and of their squares. From then on, their mean and the
     * sum of the squared deviations from it. */
    double offset, squares;
};

/* Of some of a buffer's elements. All zeroes is none. */
struct scan_sums {
    struct moments moments;
    struct census census[CENSUS_KINDS];
};

/* In pinned memory. */
struct scan_result {
    struct scan_sums sums;
    uint32_t is_ready;
};

struct scan_request {
    uint64_t base, count;
    struct element_format format;
    uint64_t marks;    /* an element_mark() for each element, from before the launch; or 0 */
    uint64_t partials; /* a struct scan_sums for each block; or 0 if there is one block */
    uint64_t result;
    uint32_t blocks;
};

enum { MARK_FINITE, MARK_PLUS_INF, MARK_MINUS_INF, MARK_NAN, NAN_MARKS = 251 };
enum { DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023, LARGEST_SCALE = 2045 };
#define TOP_BIT (1ULL << 63)

SCAN_PART double double_of(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

SCAN_PART uint64_t bits_of(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* 0 if it is too small for a normal number. */
SCAN_PART double power_of_two(int64_t exponent)
{
    return exponent <= -DOUBLE_BIAS ? 0 : double_of((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION);
}

SCAN_PART uint64_t element_at(uint64_t base, uint64_t index, uint32_t bytes)
{
    return bytes == 4   ? ((const uint32_t *)base)[index]
           : bytes == 2 ? ((const uint16_t *)base)[index]
           : bytes == 8 ? ((const uint64_t *)base)[index]
                        : ((const uint8_t *)base)[index];
}

/* A NaN's mark is MARK_NAN or more, and depends on its bits. */
SCAN_PART uint32_t element_mark(uint64_t bits, struct element_format format)
{
    uint64_t sign = 1ULL << (format.bytes * 8 - 1), infinity = sign - (1ULL << format.fraction_bits);
    if (format.kind != ELEMENT_IS_FLOAT || (bits & infinity) != infinity)
        return MARK_FINITE;
    if ((bits & ~sign) == infinity)
        return bits & sign ? MARK_MINUS_INF : MARK_PLUS_INF;
    return MARK_NAN + ((uint32_t)bits + 3 * (uint32_t)(bits >> 32)) % NAN_MARKS;
}

/* Exact, for any finite float. */
SCAN_PART double float_value(uint64_t bits, struct element_format format)
{
    uint32_t width = format.bytes * 8;
    uint64_t sign = bits >> (width - 1) << 63, magnitude = bits & ((1ULL << (width - 1)) - 1);
    int64_t bias = (1LL << (width - 2 - format.fraction_bits)) - 1;
    return double_of(sign | magnitude << (DOUBLE_FRACTION - format.fraction_bits)) *
           power_of_two(DOUBLE_BIAS - bias);
}

SCAN_PART int64_t signed_value(uint64_t bits, struct element_format format)
{
    uint32_t spare = 64 - format.bytes * 8;
    return (int64_t)(bits << spare) >> spare;
}

SCAN_PART double element_value(uint64_t bits, struct element_format format)
{
    return format.kind == ELEMENT_IS_FLOAT    ? float_value(bits, format)
           : format.kind == ELEMENT_IS_SIGNED ? (double)signed_value(bits, format)
                                              : (double)bits;
}

/* Orders elements as unsigned numbers, and keeps every bit of a 64-bit integer. */
SCAN_PART uint64_t order_key(uint64_t bits, double value, struct element_format format)
{
    if (format.kind == ELEMENT_IS_FLOAT)
        return bits_of(value) & TOP_BIT ? ~bits_of(value) : bits_of(value) | TOP_BIT;
    return format.kind == ELEMENT_IS_SIGNED ? (uint64_t)signed_value(bits, format) ^ TOP_BIT : bits;
}

SCAN_PART void moments_rescale(struct moments *moments, uint64_t exponent)
{
    double factor = power_of_two((int64_t)moments->exponent - (int64_t)exponent);
    moments->exponent = exponent;
    moments->pivot *= factor;
    moments->offset *= factor;
    moments->squares = moments->squares * factor * factor;
}

SCAN_PART void moments_add(struct moments *moments, double value, uint64_t key)
{
    uint64_t exponent = (bits_of(value) & ~TOP_BIT) >> DOUBLE_FRACTION;
    exponent = exponent < 1 ? 1 : exponent > LARGEST_SCALE ? LARGEST_SCALE : exponent;
    if (exponent > moments->exponent)
        moments_rescale(moments, exponent);
    double scaled = value * power_of_two(DOUBLE_BIAS - (int64_t)moments->exponent);
    if (!moments->count++) {
        moments->pivot = scaled;
        moments->lowest = key;
    }
    double distance = scaled - moments->pivot;
    moments->offset += distance;
    moments->squares += distance * distance;
    moments->lowest = key < moments->lowest ? key : moments->lowest;
    moments->highest = key > moments->highest ? key : moments->highest;
}

SCAN_PART void moments_close(struct moments *moments)
{
    if (!moments->count)
        return;
    double mean = moments->offset / (double)moments->count;
    moments->squares -= mean * moments->offset;
    moments->offset = mean;
}

/* Both are closed. This is the pairwise update of Chan, Golub and LeVeque. */
SCAN_PART void moments_merge(struct moments *into, struct moments other)
{
    if (!into->count || !other.count) {
        *into = into->count ? *into : other;
        return;
    }
    uint64_t exponent = into->exponent > other.exponent ? into->exponent : other.exponent;
    moments_rescale(into, exponent);
    moments_rescale(&other, exponent);
    double apart = (other.pivot - into->pivot) + (other.offset - into->offset);
    double share = (double)other.count / (double)(into->count + other.count);
    into->offset += apart * share;
    into->squares += other.squares + apart * apart * share * (double)into->count;
    into->count += other.count;
    into->lowest = other.lowest < into->lowest ? other.lowest : into->lowest;
    into->highest = other.highest > into->highest ? other.highest : into->highest;
}

/* Indices must come in rising order. */
SCAN_PART void census_add(struct census *census, bool is_one, uint64_t index)
{
    if (is_one && !census->count++)
        census->first = index;
}

SCAN_PART void census_merge(struct census *into, struct census other)
{
    if (other.count && (!into->count || other.first < into->first))
        into->first = other.first;
    into->count += other.count;
}

/* `before` is the element's earlier mark. */
SCAN_PART void sums_add(struct scan_sums *sums, uint64_t bits, uint64_t index, uint32_t before,
                        struct element_format format)
{
    uint32_t mark = element_mark(bits, format);
    if (mark == MARK_FINITE) {
        double value = element_value(bits, format);
        moments_add(&sums->moments, value, order_key(bits, value, format));
    }
    if (mark == MARK_FINITE && before == MARK_FINITE)
        return;
    bool is_nan = mark >= MARK_NAN, was_nan = before >= MARK_NAN;
    census_add(&sums->census[CENSUS_NAN], is_nan, index);
    census_add(&sums->census[CENSUS_PLUS_INF], mark == MARK_PLUS_INF, index);
    census_add(&sums->census[CENSUS_MINUS_INF], mark == MARK_MINUS_INF, index);
    census_add(&sums->census[CENSUS_NEW_NAN], is_nan && !was_nan, index);
    census_add(&sums->census[CENSUS_NEW_INF], mark == MARK_PLUS_INF && before != mark, index);
    census_add(&sums->census[CENSUS_CHANGED_NAN], is_nan && was_nan && before != mark, index);
    census_add(&sums->census[CENSUS_CURED_NAN], was_nan && !is_nan, index);
}

SCAN_PART void sums_merge(struct scan_sums *into, const struct scan_sums *other)
{
    moments_merge(&into->moments, other->moments);
    for (int kind = 0; kind < CENSUS_KINDS; kind++)
        census_merge(&into->census[kind], other->census[kind]);
}
