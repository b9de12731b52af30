/* Comparisons and selections. */
#include "sim/exec/decode.h"
#include "sim/exec/real.h"

/* A comparison is the set of outcomes for which it holds. */
enum outcome { LESS = 1, EQUAL = 2, GREATER = 4, UNORDERED = 8 };

#define COMPARISONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan"
static const uint8_t comparisons[] = {
    EQUAL,
    LESS | GREATER,
    LESS,
    LESS | EQUAL,
    GREATER,
    GREATER | EQUAL,
    LESS,
    LESS | EQUAL,
    GREATER,
    GREATER | EQUAL,
    UNORDERED | EQUAL,
    UNORDERED | LESS | GREATER,
    UNORDERED | LESS,
    UNORDERED | LESS | EQUAL,
    UNORDERED | GREATER,
    UNORDERED | GREATER | EQUAL,
    LESS | EQUAL | GREATER,
    UNORDERED,
};

enum combination { ALONE, WITH_AND, WITH_OR, WITH_XOR };

/* In these ops `mode` is the comparison, `submode` the combination, and `count` the number of elements.
 * `bits` and `is_signed` describe an input. */
static bool holds(const struct op *op, const uint64_t *x, unsigned element)
{
    uint64_t a = x[0] >> element * op->bits, b = x[1] >> element * op->bits;
    if (is_real_format(op->source_type)) {
        double left = real_input(op, a), right = real_input(op, b);
        return op->mode & (left < right ? LESS : left == right ? EQUAL : left > right ? GREATER : UNORDERED);
    }
    a = extend(a, op->bits, op->is_signed);
    b = extend(b, op->bits, op->is_signed);
    return op->mode & (a == b ? EQUAL : (op->is_signed ? (int64_t)a < (int64_t)b : a < b) ? LESS : GREATER);
}

static uint64_t combined(const struct op *op, bool result, bool other)
{
    const bool results[] = {[ALONE] = result,
                            [WITH_AND] = result && other,
                            [WITH_OR] = result || other,
                            [WITH_XOR] = result != other};
    return results[op->submode];
}

/* The second predicate is about the upper element, if there is one, and else about the opposite result. */
static uint64_t set_predicates(const struct op *op, const uint64_t *x)
{
    bool first = holds(op, x, 0), second = op->count == 2 ? holds(op, x, 1) : !first;
    return combined(op, first, x[2]) | combined(op, second, x[2]) << 32;
}

static uint64_t set_value(const struct op *op, const uint64_t *x)
{
    uint64_t truth = is_real_format(op->type) ? real_encode(op->type, 1, ROUND_NEAREST) : UINT32_MAX;
    uint64_t lower = combined(op, holds(op, x, 0), x[2]) * truth;
    return op->count == 2 ? low_bits(lower, 16) | combined(op, holds(op, x, 1), x[2]) * truth << 16 : lower;
}

static void decode_comparison(struct decoder *decoder, enum ptx_type compared, lane_function *function)
{
    struct op *op = &decoder->op;
    set_type(decoder, compared);
    op->count = op->type == compared ? 1 : 2;
    op->mode = comparisons[require_choice(decoder, COMPARISONS)];
    op->submode = (uint8_t)(1 + take_choice(decoder, "and or xor"));
    take_flag(decoder, "ftz", OP_FTZ);
    if (op->submode != ALONE)
        op->in[2] = predicate_at(decoder, 3);
    decode_lanewise(decoder, function, op->submode == ALONE ? 2 : 3);
}

void decode_setp(struct decoder *decoder)
{
    decode_comparison(decoder, decoder->mnemonic->types[0], set_predicates);
}

void decode_set(struct decoder *decoder)
{
    decode_comparison(decoder, decoder->mnemonic->types[1], set_value);
    decoder->op.type = element_type(decoder->mnemonic->types[0]);
}

static uint64_t select_by_predicate(const struct op *op, const uint64_t *x)
{
    (void)op;
    return x[2] ? x[0] : x[1];
}

void decode_selp(struct decoder *decoder)
{
    decoder->op.in[2] = predicate_at(decoder, 3);
    decode_lanewise(decoder, select_by_predicate, 3);
}

static uint64_t select_by_sign(const struct op *op, const uint64_t *x)
{
    return (op->source_type == PTX_F32 ? real_input(op, x[2]) >= 0 : (int32_t)x[2] >= 0) ? x[0] : x[1];
}

void decode_slct(struct decoder *decoder)
{
    take_flag(decoder, "ftz", OP_FTZ);
    decoder->op.in[2] = source_at(decoder, 3, decoder->mnemonic->types[1]);
    decode_lanewise(decoder, select_by_sign, 3);
    decoder->op.source_type = decoder->mnemonic->types[1];
}

#define PROPERTIES "finite infinite number notanumber normal subnormal"

static uint64_t test_property(const struct op *op, const uint64_t *x)
{
    double value = real_decode(op->type, x[0]);
    bool is_subnormal = real_flush(op->type, x[0]) != x[0] && value != 0;
    /* The manual counts the zeroes as normal. */
    const bool properties[] = {
        isfinite(value), isinf(value), !isnan(value), isnan(value), isfinite(value) && !is_subnormal,
        is_subnormal};
    return properties[op->mode];
}

void decode_testp(struct decoder *decoder)
{
    require(decoder, is_real_format(decoder->op.type));
    decoder->op.mode = require_choice(decoder, PROPERTIES);
    decode_lanewise(decoder, test_property, 1);
}
