/* Logic, shifts and bit fields. */
#include "sim/exec/decode.h"

#define NOT_FOUND UINT32_MAX

static uint64_t and_bits(const struct op *op, const uint64_t *x)
{
    (void)op;
    return x[0] & x[1];
}

static uint64_t or_bits(const struct op *op, const uint64_t *x)
{
    (void)op;
    return x[0] | x[1];
}

static uint64_t xor_bits(const struct op *op, const uint64_t *x)
{
    (void)op;
    return x[0] ^ x[1];
}

static uint64_t invert(const struct op *op, const uint64_t *x)
{
    return low_bits(~x[0], op->bits);
}

static uint64_t is_zero(const struct op *op, const uint64_t *x)
{
    return !widened(op, x, 0);
}

static uint64_t shift_left(const struct op *op, const uint64_t *x)
{
    return (uint32_t)x[1] < op->bits ? x[0] << (uint32_t)x[1] : 0;
}

static uint64_t shifted_right(const struct op *op, uint64_t value, uint32_t distance)
{
    if (op->is_signed)
        return (uint64_t)((int64_t)value >> (distance < 63 ? distance : 63));
    return distance < 64 ? value >> distance : 0;
}

static uint64_t shift_right(const struct op *op, const uint64_t *x)
{
    return shifted_right(op, widened(op, x, 0), (uint32_t)x[1]);
}

/* A count of bits from 0 to 32, under .clamp or .wrap. */
static uint32_t bit_count(const struct op *op, uint64_t value)
{
    return op->flags & OP_CLAMP && (uint32_t)value >= 32 ? 32 : value & 31;
}

static uint64_t joined(const uint64_t *x)
{
    return x[1] << 32 | (uint32_t)x[0];
}

static uint64_t funnel_shift(const struct op *op, const uint64_t *x)
{
    bool is_left = op->mode == 0;
    return joined(x) >> (is_left ? 32 - bit_count(op, x[2]) : bit_count(op, x[2]));
}

static uint64_t count_ones(const struct op *op, const uint64_t *x)
{
    return (uint64_t)__builtin_popcountll(widened(op, x, 0));
}

static uint32_t significant_bits(uint64_t value)
{
    return value ? 64 - (uint32_t)__builtin_clzll(value) : 0;
}

static uint64_t count_leading_zeroes(const struct op *op, const uint64_t *x)
{
    return op->bits - significant_bits(widened(op, x, 0));
}

/* `submode` is set for .shiftamt. */
static uint64_t find_top_bit(const struct op *op, const uint64_t *x)
{
    uint64_t value = widened(op, x, 0);
    uint32_t length = significant_bits(op->is_signed && (int64_t)value < 0 ? ~value : value);
    return !length ? NOT_FOUND : op->submode ? op->bits - length : length - 1;
}

static uint64_t find_nth_set(const struct op *op, const uint64_t *x)
{
    (void)op;
    uint32_t position = (uint32_t)x[1];
    int64_t wanted = (int32_t)x[2], step = wanted > 0 ? 1 : -1;
    if (!wanted)
        return position < 32 && x[0] >> position & 1 ? position : NOT_FOUND;
    for (; position < 32; position += (uint32_t)step) {
        wanted -= x[0] >> position & 1 ? step : 0;
        if (!wanted)
            return position;
    }
    return NOT_FOUND;
}

static uint64_t reverse(const struct op *op, const uint64_t *x)
{
    uint64_t reversed = 0;
    for (unsigned bit = 0; bit < op->bits; bit++)
        reversed = reversed << 1 | (x[0] >> bit & 1);
    return reversed;
}

static uint64_t extract_field(const struct op *op, const uint64_t *x)
{
    uint8_t start = (uint8_t)x[1], length = (uint8_t)x[2];
    return length ? extend(shifted_right(op, widened(op, x, 0), start), length, op->is_signed) : 0;
}

static uint64_t insert_field(const struct op *op, const uint64_t *x)
{
    uint8_t start = (uint8_t)x[2], length = (uint8_t)x[3];
    if (start >= op->bits)
        return x[1];
    uint64_t field = low_bits(UINT64_MAX, length) << start;
    return (x[1] & ~field) | (x[0] << start & field);
}

static uint64_t field_mask(const struct op *op, const uint64_t *x)
{
    return low_bits(UINT64_MAX, bit_count(op, x[1])) << bit_count(op, x[0]);
}

static uint64_t extend_field(const struct op *op, const uint64_t *x)
{
    return bit_count(op, x[1]) ? extend(x[0], bit_count(op, x[1]), op->is_signed) : 0;
}

#define PERMUTE_MODES "f4e b4e rc8 ecl ecr rc16"

/* `submode` is 1 + the place in PERMUTE_MODES, or 0. Each mode is shorthand for four selectors. */
static uint64_t permute(const struct op *op, const uint64_t *x)
{
    static const uint16_t shorthands[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123}, {0x0000, 0x1111, 0x2222, 0x3333},
        {0x3210, 0x3211, 0x3222, 0x3333}, {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232},
    };
    uint64_t selectors = op->submode ? shorthands[op->submode - 1][x[2] & 3] : x[2], result = 0;
    for (unsigned i = 0; i < 4; i++, selectors >>= 4) {
        uint8_t byte = (uint8_t)(joined(x) >> (selectors & 7) * 8);
        result |= (uint64_t)(selectors & 8 ? (byte >> 7) * 0xff : byte) << i * 8;
    }
    return result;
}

static const struct lanewise_form forms[PTX_OP_COUNT] = {
    [PTX_OP_AND] = {and_bits, 2, NULL},
    [PTX_OP_BFE] = {extract_field, 3, NULL},
    [PTX_OP_BFI] = {insert_field, 4, NULL},
    [PTX_OP_BFIND] = {find_top_bit, 1, NULL},
    [PTX_OP_BMSK] = {field_mask, 2, NULL},
    [PTX_OP_BREV] = {reverse, 1, NULL},
    [PTX_OP_CLZ] = {count_leading_zeroes, 1, NULL},
    [PTX_OP_CNOT] = {is_zero, 1, NULL},
    [PTX_OP_FNS] = {find_nth_set, 3, NULL},
    [PTX_OP_NOT] = {invert, 1, NULL},
    [PTX_OP_OR] = {or_bits, 2, NULL},
    [PTX_OP_POPC] = {count_ones, 1, NULL},
    [PTX_OP_PRMT] = {permute, 3, NULL},
    [PTX_OP_SHF] = {funnel_shift, 3, "l r"},
    [PTX_OP_SHL] = {shift_left, 2, NULL},
    [PTX_OP_SHR] = {shift_right, 2, NULL},
    [PTX_OP_SZEXT] = {extend_field, 2, NULL},
    [PTX_OP_XOR] = {xor_bits, 2, NULL},
};

void decode_bits(struct decoder *decoder)
{
    enum ptx_opcode opcode = decoder->mnemonic->opcode;
    const struct lanewise_form *form = &forms[opcode];
    if (form->modes)
        decoder->op.mode = require_choice(decoder, form->modes);
    decoder->op.submode =
        (uint8_t)(1 + take_choice(decoder, opcode == PTX_OP_PRMT ? PERMUTE_MODES : "shiftamt"));
    take_flag(decoder, "clamp", OP_CLAMP);
    take(decoder, "wrap");
    decode_lanewise(decoder, form->function, form->inputs);
}

/* `submode` is the truth table. `mode` says whether the predicate result is an or (0) or an and. */
static uint64_t look_up_bits(const struct op *op, const uint64_t *x)
{
    uint32_t result = 0;
    for (unsigned row = 0; row < 8; row++)
        if (op->submode >> row & 1)
            result |=
                (uint32_t)((row & 4 ? x[0] : ~x[0]) & (row & 2 ? x[1] : ~x[1]) & (row & 1 ? x[2] : ~x[2]));
    return result | (uint64_t)(op->mode ? result && x[3] : result || x[3]) << 32;
}

void decode_lop3(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    decode_destinations(decoder);
    for (uint32_t i = 0; i < 3; i++)
        op->in[i] = source_at(decoder, i + 1, PTX_B32);
    require(decoder, operand_at(decoder, 4)->kind == PTX_OPERAND_INTEGER);
    op->submode = (uint8_t)operand_at(decoder, 4)->bits;
    if (op->out[1].width) {
        op->mode = require_choice(decoder, "or and");
        op->in[3] = predicate_at(decoder, 5);
    }
    op->lane = look_up_bits;
    op->run = run_lanewise;
}
