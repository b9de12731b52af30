/* cvt. `bits` and `is_signed` describe the result, and `submode` is the number of bits in the source. */
#include "sim/exec/decode.h"
#include "sim/exec/real.h"

static uint64_t largest_integer(unsigned bits, bool is_signed)
{
    return low_bits(UINT64_MAX, bits - is_signed);
}

static uint64_t clamp_integer(const struct op *op, uint64_t value, bool is_negative)
{
    uint64_t largest = largest_integer(op->bits, op->is_signed), smallest = op->is_signed ? ~largest : 0;
    if (is_negative)
        return (int64_t)value < (int64_t)smallest ? smallest : value;
    return value > largest ? largest : value;
}

static uint64_t integer_from_integer(const struct op *op, const uint64_t *x)
{
    bool from_signed = is_signed(op->source_type);
    uint64_t value = extend(x[0], op->submode, from_signed);
    if (op->flags & OP_SAT)
        return clamp_integer(op, value, from_signed && (int64_t)value < 0);
    return extend(value, op->bits, op->is_signed);
}

/* .ftz is about f32 values alone. */
static double source_value(const struct op *op, uint64_t bits)
{
    double value = op->source_type == PTX_F32 ? real_input(op, bits) : real_decode(op->source_type, bits);
    return op->flags & OP_INTEGRAL ? nearbyint(value) : value;
}

static uint64_t result_bits(const struct op *op, double value)
{
    if (!(op->flags & OP_FTZ) || op->type == PTX_F32)
        return real_result(op, value);
    struct op unflushed = *op;
    unflushed.flags &= (uint16_t)~OP_FTZ;
    return real_result(&unflushed, value);
}

static uint64_t integer_from_real(const struct op *op, const uint64_t *x)
{
    double value = source_value(op, x[0]);
    uint64_t largest = largest_integer(op->bits, op->is_signed);
    if (isnan(value)) {
        uint64_t top_bit = largest_integer(op->bits, true) + 1;
        return op->source_type == PTX_F64 || op->bits == 64 ? extend(top_bit, op->bits, op->is_signed) : 0;
    }
    if (value < 0)
        return clamp_integer(op, (uint64_t)(value < -0x1p63 ? INT64_MIN : (int64_t)value), true);
    return value >= 0x1p64 ? largest : clamp_integer(op, (uint64_t)value, false);
}

static uint64_t real_from_integer(const struct op *op, const uint64_t *x)
{
    bool from_signed = is_signed(op->source_type);
    uint64_t value = extend(x[0], op->submode, from_signed);
    bool is_negative = from_signed && (int64_t)value < 0;
    uint64_t magnitude = is_negative ? -value : value;
    if (op->type == PTX_F64 || magnitude >> 53 == 0)
        return real_result(op, value == 0 ? 0 : is_negative ? (double)(int64_t)value : (double)value);
    /* Too long for a double: one bit stands for all the low ones, so that only the second rounding counts. */
    double shortened = (double)(magnitude >> 11 | (low_bits(magnitude, 11) != 0)) * 0x1p11;
    return real_result(op, is_negative ? -shortened : shortened);
}

static uint64_t real_from_real(const struct op *op, const uint64_t *x)
{
    return result_bits(op, source_value(op, x[0]));
}

/* Two results from two operands, the first going above, or from the two elements of one. */
static uint64_t pair_from_reals(const struct op *op, const uint64_t *x)
{
    bool has_two = op->in[1].width != WIDTH_ABSENT;
    uint64_t upper = has_two ? x[0] : x[0] >> op->submode, lower = has_two ? x[1] : x[0];
    return real_from_real(op, &upper) << op->bits | real_from_real(op, &lower);
}

static uint64_t pack_integers(const struct op *op, const uint64_t *x)
{
    uint64_t upper = low_bits(integer_from_integer(op, &x[0]), op->bits);
    uint64_t lower = low_bits(integer_from_integer(op, &x[1]), op->bits);
    return (x[2] << op->bits | upper) << op->bits | lower;
}

static void take_conversion_modifiers(struct decoder *decoder)
{
    int integral = take_choice(decoder, "rni rzi rmi rpi");
    if (integral >= 0) {
        decoder->op.rounding = (uint8_t)integral;
        decoder->op.flags |= OP_INTEGRAL;
    }
    take_rounding(decoder);
    take_flag(decoder, "ftz", OP_FTZ);
    take_flag(decoder, "sat", OP_SAT);
    take_flag(decoder, "relu", OP_RELU);
    take_flag(decoder, "satfinite", OP_SATFINITE);
}

void decode_cvt(struct decoder *decoder)
{
    static lane_function *const by_reality[2][2] = {{integer_from_integer, integer_from_real},
                                                    {real_from_integer, real_from_real}};
    struct op *op = &decoder->op;
    enum ptx_type to = decoder->mnemonic->types[0], from = decoder->mnemonic->types[1];
    op->source_type = element_type(from);
    op->submode = (uint8_t)bits_of(op->source_type);
    take_conversion_modifiers(decoder);
    require(decoder, op->submode && op->submode <= 64 && op->bits <= 64);
    require(decoder,
            is_float(to) == is_real_format(op->type) && is_float(from) == is_real_format(op->source_type));

    if (take(decoder, "pack")) {
        require(decoder, op->bits <= 16);
        decode_lanewise(decoder, pack_integers, op->bits == 16 ? 2 : 3);
    } else if (op->type != to) {
        require(decoder, is_float(to) && is_float(from));
        decode_lanewise(decoder, pair_from_reals, op->source_type == from ? 2 : 1);
    } else {
        decode_lanewise(decoder, by_reality[is_float(to)][is_float(from)], 1);
    }
}
