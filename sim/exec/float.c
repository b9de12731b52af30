/* Floating-point arithmetic, in every format.
 *
 * It is done in doubles and rounded to the format. A double has more than twice the digits of any other
 * format, so for a sum, product, quotient or root that second rounding changes nothing. An .approx
 * instruction gets the host library's answer, which is within the manual's error bounds. */
#include "sim/exec/decode.h"
#include "sim/exec/real.h"

#include <float.h>

#define UPPER_WORD UINT64_C(0xffffffff00000000)
#define UPPER_WORD_NAN UINT64_C(0x7fffffff00000000)

/* In mixed precision, only the last input has the result's type. */
static double last_input(const struct op *op, uint64_t bits)
{
    return op->source_type == op->type ? real_input(op, bits) : real_decode(op->type, bits);
}

static uint64_t add(const struct op *op, const uint64_t *x)
{
    return real_result(op, real_input(op, x[0]) + last_input(op, x[1]));
}

static uint64_t subtract(const struct op *op, const uint64_t *x)
{
    return real_result(op, real_input(op, x[0]) - last_input(op, x[1]));
}

static uint64_t multiply(const struct op *op, const uint64_t *x)
{
    return real_result(op, real_input(op, x[0]) * real_input(op, x[1]));
}

/* An inexact sum with its last bit set can never pass for a tie when it is rounded again. */
static double sum_rounded_to_odd(double a, double b)
{
    double sum = a + b, b_part = sum - a, error = (a - (sum - b_part)) + (b - b_part);
    if (!isfinite(sum) || error == 0 || bits_of_double(sum) & 1)
        return sum;
    return double_of_bits(bits_of_double(sum) + ((error > 0) == (sum > 0) ? 1 : UINT64_MAX));
}

static uint64_t multiply_add(const struct op *op, const uint64_t *x)
{
    double a = real_input(op, x[0]), b = real_input(op, x[1]), c = last_input(op, x[2]);
    if (op->type == PTX_F64)
        return real_result(op, fma(a, b, c));
    return real_result(op, op->rounding == ROUND_NEAREST ? sum_rounded_to_odd(a * b, c) : a * b + c);
}

static uint64_t divide(const struct op *op, const uint64_t *x)
{
    return real_result(op, real_input(op, x[0]) / real_input(op, x[1]));
}

/* It multiplies by a reciprocal, which is zero for the largest divisors. */
static uint64_t divide_roughly(const struct op *op, const uint64_t *x)
{
    double a = real_input(op, x[0]), b = real_input(op, x[1]);
    return real_result(op, fabs(b) > 1 / (double)FLT_MIN ? a * copysign(0, b) : a / b);
}

static uint64_t sign_bit(const struct op *op)
{
    return UINT64_C(1) << ((op->bits - 1) & 63);
}

static uint64_t absolute(const struct op *op, const uint64_t *x)
{
    double a = real_input(op, x[0]);
    return real_result(op, isnan(a) ? a + a : fabs(a));
}

static uint64_t negate(const struct op *op, const uint64_t *x)
{
    double a = real_input(op, x[0]);
    return real_result(op, isnan(a) ? a + a : -a);
}

static uint64_t copy_sign(const struct op *op, const uint64_t *x)
{
    return (x[0] & sign_bit(op)) | (x[1] & ~sign_bit(op));
}

static double extreme_of_two(const struct op *op, double a, double b, bool wants_max)
{
    if (op->flags & OP_NAN ? isnan(a) || isnan(b) : isnan(a) && isnan(b))
        return a + b;
    return op->flags & OP_ABS ? real_extreme(fabs(a), fabs(b), wants_max) : real_extreme(a, b, wants_max);
}

static uint64_t extreme(const struct op *op, const uint64_t *x, bool wants_max)
{
    double result = extreme_of_two(op, real_input(op, x[0]), real_input(op, x[1]), wants_max);
    if (op->in[2].width)
        result = extreme_of_two(op, result, real_input(op, x[2]), wants_max);
    return real_result(op, op->flags & OP_XORSIGN && (x[0] ^ x[1]) & sign_bit(op) ? -result : result);
}

static uint64_t minimum(const struct op *op, const uint64_t *x)
{
    return extreme(op, x, false);
}

static uint64_t maximum(const struct op *op, const uint64_t *x)
{
    return extreme(op, x, true);
}

static double reciprocal(double value)
{
    return 1 / value;
}

static double reciprocal_root(double value)
{
    return 1 / sqrt(value);
}

static double (*const functions_of_one[PTX_OP_COUNT])(double) = {
    [PTX_OP_COS] = cos,   [PTX_OP_EX2] = exp2,  [PTX_OP_LG2] = log2,       [PTX_OP_SIN] = sin,
    [PTX_OP_SQRT] = sqrt, [PTX_OP_TANH] = tanh, [PTX_OP_RCP] = reciprocal, [PTX_OP_RSQRT] = reciprocal_root,
};

/* `mode` is the opcode. */
static uint64_t apply_function(const struct op *op, const uint64_t *x)
{
    return real_result(op, functions_of_one[op->mode](real_input(op, x[0])));
}

/* rcp.approx.ftz.f64 and rsqrt.approx.ftz.f64 see and give only the upper word. */
static uint64_t apply_to_upper_word(const struct op *op, const uint64_t *x)
{
    uint64_t result = apply_function(op, (const uint64_t[]){x[0] & UPPER_WORD});
    return isnan(double_of_bits(result)) ? UPPER_WORD_NAN : result & UPPER_WORD;
}

static const struct lanewise_form forms[PTX_OP_COUNT] = {
    [PTX_OP_ABS] = {absolute, 1, NULL},       [PTX_OP_ADD] = {add, 2, NULL},
    [PTX_OP_COPYSIGN] = {copy_sign, 2, NULL}, [PTX_OP_DIV] = {divide, 2, NULL},
    [PTX_OP_FMA] = {multiply_add, 3, NULL},   [PTX_OP_MAD] = {multiply_add, 3, NULL},
    [PTX_OP_MAX] = {maximum, 2, NULL},        [PTX_OP_MIN] = {minimum, 2, NULL},
    [PTX_OP_MUL] = {multiply, 2, NULL},       [PTX_OP_NEG] = {negate, 1, NULL},
    [PTX_OP_SUB] = {subtract, 2, NULL},
};

static struct lanewise_form choose_form(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    enum ptx_opcode opcode = decoder->mnemonic->opcode;
    bool is_rough = take_choice(decoder, "approx full") == 0;
    struct lanewise_form form = forms[opcode];
    if (functions_of_one[opcode]) {
        op->mode = (uint8_t)opcode;
        return (struct lanewise_form){
            op->type == PTX_F64 && op->flags & OP_FTZ ? apply_to_upper_word : apply_function, 1, NULL};
    }
    if (opcode == PTX_OP_DIV && is_rough)
        form.function = divide_roughly;
    if (opcode == PTX_OP_MIN || opcode == PTX_OP_MAX) {
        form.inputs += decoder->stmt->count == 4;
        take_flag(decoder, "NaN", OP_NAN);
        take_flag(decoder, "abs", OP_ABS);
        take_flag(decoder, "xorsign", OP_XORSIGN);
    }
    return form;
}

void decode_float(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    take_rounding(decoder);
    take_flag(decoder, "ftz", OP_FTZ);
    take_flag(decoder, "sat", OP_SAT);
    take_flag(decoder, "relu", OP_RELU);
    struct lanewise_form form = choose_form(decoder);
    if (decoder->mnemonic->types[1] && form.inputs > 1) {
        op->source_type = decoder->mnemonic->types[1];
        op->in[form.inputs - 1] = source_at(decoder, form.inputs, op->type);
    }
    require(decoder, is_real_format(op->type) && is_real_format(op->source_type));
    decode_elementwise(decoder, form.function, form.inputs);
}
