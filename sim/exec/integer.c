/* Integer arithmetic. */
#include "sim/exec/decode.h"

typedef unsigned __int128 wide;

enum product_part { PART_LOW, PART_HIGH, PART_WIDE };
enum { CARRY = 3 }; /* the input that holds the carry */

static const struct operand carry_flag = {.offset = FRAME_CARRY, .width = WIDTH_PREDICATE};

static uint64_t saturate_32(int64_t value)
{
    return (uint64_t)(value > INT32_MAX ? INT32_MAX : value < INT32_MIN ? INT32_MIN : value);
}

static bool is_less(const struct op *op, uint64_t a, uint64_t b)
{
    return op->is_signed ? (int64_t)a < (int64_t)b : a < b;
}

static uint64_t sum_of(const struct op *op, uint64_t a, uint64_t b, uint64_t carry)
{
    if (op->flags & OP_SAT)
        return saturate_32((int64_t)(int32_t)a + (int32_t)b);
    if (op->flags & OP_CARRY_OUT)
        return (uint64_t)(((wide)low_bits(a, op->bits) + low_bits(b, op->bits) + carry) >> op->bits);
    return a + b + carry;
}

static uint64_t add(const struct op *op, const uint64_t *x)
{
    return sum_of(op, x[0], x[1], x[CARRY]);
}

/* As on hardware, the flag after a subtraction is the carry of a + ~b + 1: set when nothing was borrowed. */
static uint64_t subtract(const struct op *op, const uint64_t *x)
{
    if (op->flags & OP_SAT)
        return saturate_32((int64_t)(int32_t)x[0] - (int32_t)x[1]);
    return sum_of(op, x[0], ~x[1], op->in[CARRY].width ? x[CARRY] : 1);
}

static uint64_t multiply(const struct op *op, const uint64_t *x)
{
    uint64_t a = widened(op, x, 0), b = widened(op, x, 1);
    if (op->mode != PART_HIGH)
        return a * b;
    wide product = op->is_signed ? (wide)((__int128)(int64_t)a * (int64_t)b) : (wide)a * b;
    return (uint64_t)(product >> op->bits);
}

static uint64_t multiply_add(const struct op *op, const uint64_t *x)
{
    return sum_of(op, multiply(op, x), x[2], x[CARRY]);
}

static uint64_t multiply_24(const struct op *op, const uint64_t *x)
{
    uint64_t product = extend(x[0], 24, op->is_signed) * extend(x[1], 24, op->is_signed);
    return op->mode == PART_HIGH ? product >> 16 : product;
}

static uint64_t multiply_add_24(const struct op *op, const uint64_t *x)
{
    return sum_of(op, multiply_24(op, x), x[2], 0);
}

/* The manual leaves division by zero to the machine, which gives all ones. */
static uint64_t divide(const struct op *op, const uint64_t *x)
{
    uint64_t a = widened(op, x, 0), b = widened(op, x, 1);
    if (!b)
        return UINT64_MAX;
    if (!op->is_signed)
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static uint64_t remainder_of(const struct op *op, const uint64_t *x)
{
    return widened(op, x, 1) ? x[0] - divide(op, x) * x[1] : UINT64_MAX;
}

static uint64_t absolute(const struct op *op, const uint64_t *x)
{
    return (int64_t)widened(op, x, 0) < 0 ? -x[0] : x[0];
}

static uint64_t negate(const struct op *op, const uint64_t *x)
{
    (void)op;
    return -x[0];
}

static uint64_t extreme(const struct op *op, const uint64_t *x, bool wants_max)
{
    uint64_t a = widened(op, x, 0), b = widened(op, x, 1), result = is_less(op, a, b) == wants_max ? b : a;
    return op->flags & OP_RELU && (int64_t)result < 0 ? 0 : result;
}

static uint64_t minimum(const struct op *op, const uint64_t *x)
{
    return extreme(op, x, false);
}

static uint64_t maximum(const struct op *op, const uint64_t *x)
{
    return extreme(op, x, true);
}

static uint64_t add_absolute_difference(const struct op *op, const uint64_t *x)
{
    return x[2] + maximum(op, x) - minimum(op, x);
}

static const struct lanewise_form forms[PTX_OP_COUNT] = {
    [PTX_OP_ABS] = {absolute, 1, NULL},
    [PTX_OP_ADD] = {add, 2, NULL},
    [PTX_OP_ADDC] = {add, 2, NULL},
    [PTX_OP_DIV] = {divide, 2, NULL},
    [PTX_OP_MAD] = {multiply_add, 3, "lo hi wide"},
    [PTX_OP_MAD24] = {multiply_add_24, 3, "lo hi"},
    [PTX_OP_MADC] = {multiply_add, 3, "lo hi"},
    [PTX_OP_MAX] = {maximum, 2, NULL},
    [PTX_OP_MIN] = {minimum, 2, NULL},
    [PTX_OP_MUL] = {multiply, 2, "lo hi wide"},
    [PTX_OP_MUL24] = {multiply_24, 2, "lo hi"},
    [PTX_OP_NEG] = {negate, 1, NULL},
    [PTX_OP_REM] = {remainder_of, 2, NULL},
    [PTX_OP_SAD] = {add_absolute_difference, 3, NULL},
    [PTX_OP_SUB] = {subtract, 2, NULL},
    [PTX_OP_SUBC] = {subtract, 2, NULL},
};

/* The new carry is worked out first and stored last, since the sum may overwrite an input. */
static void write_carry_too(struct decoder *decoder)
{
    struct op find_carry = decoder->op;
    find_carry.flags |= OP_CARRY_OUT;
    find_carry.out[0] = temporary(decoder, WIDTH_PREDICATE);
    emit(decoder, find_carry);
    emit(decoder, decoder->op);
    decoder->op = offset_op(decoder, carry_flag, find_carry.out[0], 0);
}

void decode_integer(struct decoder *decoder)
{
    enum ptx_opcode opcode = decoder->mnemonic->opcode;
    const struct lanewise_form *form = &forms[opcode];
    if (form->modes)
        decoder->op.mode = require_choice(decoder, form->modes);
    if (decoder->op.type == PTX_S32)
        take_flag(decoder, "sat", OP_SAT);
    take_flag(decoder, "relu", OP_RELU);
    if (opcode == PTX_OP_ADDC || opcode == PTX_OP_SUBC || opcode == PTX_OP_MADC)
        decoder->op.in[CARRY] = carry_flag;
    decode_elementwise(decoder, form->function, form->inputs);
    if (take(decoder, "cc"))
        write_carry_too(decoder);
}

/* `count` is the number of products, and `mode` the first byte of b that they use. */
static uint64_t dot_product(const struct op *op, const uint64_t *x)
{
    unsigned a_bits = 32 / op->count;
    uint64_t sum = x[2];
    for (unsigned i = 0; i < op->count; i++)
        sum += extend(x[0] >> i * a_bits, a_bits, op->is_signed) *
               extend(x[1] >> (i + op->mode) * 8, 8, op->source_type == PTX_S32);
    return sum;
}

void decode_dot_product(struct decoder *decoder)
{
    bool has_halves = decoder->mnemonic->opcode == PTX_OP_DP2A;
    decoder->op.count = has_halves ? 2 : 4;
    decoder->op.mode = has_halves ? 2 * require_choice(decoder, "lo hi") : 0;
    decoder->op.source_type = decoder->mnemonic->types[1];
    decode_lanewise(decoder, dot_product, 3);
}
