#include "sim/exec/real.h"

#include <fenv.h>

enum { DOUBLE_FRACTION = 52, DOUBLE_BIAS = 1023 };

/* What the highest codes of a format stand for. */
enum top_codes { INFINITY_AND_NANS, ONE_NAN, NUMBERS };

struct format {
    uint8_t exponent, fraction; /* in bits */
    uint8_t padding;            /* unused bits below the fraction */
    enum top_codes top;
};

static const struct format formats[PTX_TYPE_COUNT] = {
    [PTX_F64] = {11, 52, 0, INFINITY_AND_NANS},
    [PTX_F32] = {8, 23, 0, INFINITY_AND_NANS},
    [PTX_TF32] = {8, 10, 13, INFINITY_AND_NANS},
    [PTX_BF16] = {8, 7, 0, INFINITY_AND_NANS},
    [PTX_F16] = {5, 10, 0, INFINITY_AND_NANS},
    [PTX_E5M2] = {5, 2, 0, INFINITY_AND_NANS},
    [PTX_E4M3] = {4, 3, 0, ONE_NAN},
    [PTX_E3M2] = {3, 2, 0, NUMBERS},
    [PTX_E2M3] = {2, 3, 0, NUMBERS},
    [PTX_E2M1] = {2, 1, 0, NUMBERS},
};

bool is_real_format(enum ptx_type type)
{
    return formats[type].exponent != 0;
}

static uint64_t sign_bit(const struct format *format)
{
    return UINT64_C(1) << (format->exponent + format->fraction);
}

static int bias(const struct format *format)
{
    return (1 << format->exponent) / 2 - 1;
}

static uint64_t largest_finite(const struct format *format)
{
    uint64_t special_codes =
        format->top == INFINITY_AND_NANS ? UINT64_C(1) << format->fraction : format->top == ONE_NAN;
    return sign_bit(format) - 1 - special_codes;
}

static double power_of_two(int exponent)
{
    return double_of_bits((uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION);
}

double real_decode(enum ptx_type type, uint64_t bits)
{
    if (type == PTX_F64)
        return double_of_bits(bits);
    if (type == PTX_F32)
        return float_of_bits((uint32_t)bits);
    const struct format *format = &formats[type];
    bits >>= format->padding;
    uint64_t code = bits & (sign_bit(format) - 1), fraction = low_bits(code, format->fraction);
    int exponent = (int)(code >> format->fraction);
    double magnitude;
    if (code > largest_finite(format))
        magnitude =
            double_of_bits(bits_of_double(INFINITY) | fraction << (DOUBLE_FRACTION - format->fraction));
    else
        magnitude = (double)(int64_t)(fraction | (uint64_t)(exponent != 0) << format->fraction) *
                    power_of_two((exponent ? exponent : 1) - bias(format) - format->fraction);
    return bits & sign_bit(format) ? -magnitude : magnitude;
}

static bool rounds_toward_zero(enum rounding rounding, bool negative)
{
    return rounding == ROUND_ZERO || rounding == (negative ? ROUND_UP : ROUND_DOWN);
}

/* The code of a finite value's magnitude, as if the exponent had no upper limit. */
static uint64_t round_magnitude(const struct format *format, double value, enum rounding rounding)
{
    uint64_t bits = bits_of_double(fabs(value));
    int field = (int)(bits >> DOUBLE_FRACTION), exponent = field - DOUBLE_BIAS + bias(format);
    uint64_t significand = low_bits(bits, DOUBLE_FRACTION) | (uint64_t)(field != 0) << DOUBLE_FRACTION;
    int shift = DOUBLE_FRACTION - format->fraction + (exponent < 1 ? 1 - exponent : 0);
    shift = shift > DOUBLE_FRACTION + 2 ? DOUBLE_FRACTION + 2 : shift;

    uint64_t kept = significand >> shift, lost = low_bits(significand, shift),
             half = UINT64_C(1) << shift >> 1;
    if (rounding == ROUND_NEAREST)
        kept += lost + (kept & 1) > half;
    else if (rounding == ROUND_AWAY)
        kept += lost >= half;
    else
        kept += lost && !rounds_toward_zero(rounding, signbit(value));
    /* The significand's leading one, and any carry out of it, count towards the exponent. */
    return kept + (exponent < 1 ? 0 : (uint64_t)(exponent - 1) << format->fraction);
}

static uint64_t encode(const struct format *format, double value, enum rounding rounding, bool stays_finite)
{
    if (isnan(value))
        return (sign_bit(format) - 1) << format->padding;
    uint64_t code = isinf(value) ? UINT64_MAX : round_magnitude(format, value, rounding);
    if (code > largest_finite(format)) {
        stays_finite |=
            format->top == NUMBERS || (!isinf(value) && rounds_toward_zero(rounding, signbit(value)));
        code = largest_finite(format) + !stays_finite;
    }
    return (code | (signbit(value) ? sign_bit(format) : 0)) << format->padding;
}

uint64_t real_encode(enum ptx_type type, double value, enum rounding rounding)
{
    if (type == PTX_F32 && rounding == ROUND_NEAREST && !isnan(value))
        return bits_of_float((float)value);
    return type == PTX_F64 ? bits_of_double(value) : encode(&formats[type], value, rounding, false);
}

uint64_t real_encode_finite(enum ptx_type type, double value, enum rounding rounding)
{
    return type == PTX_F64 ? bits_of_double(value) : encode(&formats[type], value, rounding, true);
}

uint64_t real_flush(enum ptx_type type, uint64_t bits)
{
    const struct format *format = &formats[type];
    bool is_subnormal = low_bits(bits >> (format->fraction + format->padding), format->exponent) == 0;
    return is_subnormal ? bits & sign_bit(format) << format->padding : bits;
}

double real_input(const struct op *op, uint64_t bits)
{
    return real_decode(op->source_type, op->flags & OP_FTZ ? real_flush(op->source_type, bits) : bits);
}

uint64_t real_result(const struct op *op, double value)
{
    if (op->flags & OP_SAT)
        value = value > 1 ? 1 : value > 0 ? value : 0;
    if (op->flags & OP_RELU && value <= 0)
        value = 0;
    uint64_t bits =
        (op->flags & OP_SATFINITE ? real_encode_finite : real_encode)(op->type, value, op->rounding);
    return op->flags & OP_FTZ ? real_flush(op->type, bits) : bits;
}

double real_extreme(double a, double b, bool wants_max)
{
    if (isnan(a) || isnan(b))
        return isnan(a) ? b : a;
    bool a_is_less = a < b || (a == b && signbit(a));
    return a_is_less == wants_max ? b : a;
}

void set_host_rounding(enum rounding rounding)
{
    static const int modes[] = {[ROUND_ZERO] = FE_TOWARDZERO,
                                [ROUND_DOWN] = FE_DOWNWARD,
                                [ROUND_UP] = FE_UPWARD,
                                [ROUND_AWAY] = FE_TONEAREST};
    if (rounding != ROUND_NEAREST)
        fesetround(modes[rounding]);
}

void reset_host_rounding(enum rounding rounding)
{
    if (rounding != ROUND_NEAREST)
        fesetround(FE_TONEAREST);
}
