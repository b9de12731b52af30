/* The floating-point formats, from f64 down to four bits. A double holds any of their values exactly. */
#pragma once

#include "sim/exec/routine.h"

#include <math.h>

bool is_real_format(enum ptx_type type);
double real_decode(enum ptx_type type, uint64_t bits);
/* Rounds once. A NaN becomes the format's canonical one, except that f64 keeps its payload. */
uint64_t real_encode(enum ptx_type type, double value, enum rounding rounding);
/* The same, but what is too large, infinity included, becomes the largest finite value. */
uint64_t real_encode_finite(enum ptx_type type, double value, enum rounding rounding);
/* A subnormal becomes a zero of its sign. */
uint64_t real_flush(enum ptx_type type, uint64_t bits);

/* An input of `op`, flushed if it says .ftz. */
double real_input(const struct op *op, uint64_t bits);
/* The result of `op`, after its .sat, .relu, .satfinite, rounding and .ftz. */
uint64_t real_result(const struct op *op, double value);
/* min and max: a NaN gives way to a number, and -0 is less than +0. */
double real_extreme(double a, double b, bool wants_max);

/* Results are computed in doubles. Rounding twice in one direction is the same as rounding once, so between
 * these two calls they are right for every narrower format too. */
void set_host_rounding(enum rounding rounding);
void reset_host_rounding(enum rounding rounding);

#define F32_CANONICAL_NAN UINT32_C(0x7fffffff)

static inline uint64_t bits_of_double(double value)
{
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline double double_of_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t bits_of_float(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_of_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}
