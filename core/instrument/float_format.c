#include "core/instrument/float_format.h"

static const struct format {
    enum ptx_type lane, packed, half;
    uint64_t least; /* the smallest magnitude of a lane that is not finite */
    bool has_no_inf;
} formats[PTX_TYPE_COUNT] = {
    [PTX_F64] = {PTX_F64, .least = 0x7ff0000000000000},
    [PTX_F32] = {PTX_F32, PTX_F32, .least = 0x7f800000},
    [PTX_F16] = {PTX_F16, PTX_F16X2, .least = 0x7c00},
    [PTX_BF16] = {PTX_BF16, PTX_BF16X2, .least = 0x7f80},
    [PTX_E5M2] = {PTX_E5M2, PTX_E5M2X4, .least = 0x7c},
    [PTX_E4M3] = {PTX_E4M3, PTX_E4M3X4, .least = 0x7f, .has_no_inf = true},
    [PTX_F32X2] = {PTX_F32, .half = PTX_F32},
    [PTX_F16X2] = {PTX_F16, .half = PTX_F16},
    [PTX_BF16X2] = {PTX_BF16, .half = PTX_BF16},
    [PTX_E5M2X2] = {PTX_E5M2, PTX_E5M2X4, .least = 0},
    [PTX_E4M3X2] = {PTX_E4M3, PTX_E4M3X4, .least = 0},
    [PTX_E5M2X4] = {PTX_E5M2, .half = PTX_E5M2X2},
    [PTX_E4M3X4] = {PTX_E4M3, .half = PTX_E4M3X2},
};

enum ptx_type float_format(enum ptx_type type)
{
    if (type == PTX_TF32)
        return PTX_F32;
    return formats[type].lane && ptx_type_info(type)->bits > 8 ? type : PTX_TYPE_NONE;
}

enum ptx_type float_packed(enum ptx_type type)
{
    return formats[type].packed ? formats[type].packed : float_format(type);
}

enum ptx_type float_half_of(enum ptx_type format)
{
    return formats[format].half;
}

enum ptx_type float_bits_type(enum ptx_type format)
{
    unsigned bits = ptx_type_info(format)->bits;
    return bits == 64 ? PTX_B64 : bits == 32 ? PTX_B32 : PTX_B16;
}

/* Adding the right number to a lane's magnitude carries into its sign just when it is not finite, or a NaN.
 */
struct masks {
    uint64_t signs, magnitudes, to_not_finite, to_nan;
};

static struct masks masks_of(enum ptx_type format)
{
    const struct format *lane = &formats[formats[format].lane];
    unsigned width = ptx_type_info(lane->lane)->bits;
    uint64_t ones = 0, sign = 1ULL << (width - 1);
    for (unsigned at = 0; at < ptx_type_info(format)->bits; at += width)
        ones |= 1ULL << at;
    return (struct masks){ones * sign, ones * (sign - 1), ones * (sign - lane->least),
                          ones * (sign - lane->least - !lane->has_no_inf)};
}

enum float_class float_class_of(uint64_t bits, enum ptx_type format)
{
    struct masks masks = masks_of(format);
    bits &= masks.magnitudes;
    if ((bits + masks.to_nan) & masks.signs)
        return FLOAT_NAN;
    return (bits + masks.to_not_finite) & masks.signs ? FLOAT_INF : FLOAT_FINITE;
}

static bool has_own_test(enum ptx_type format)
{
    return format == PTX_F32 || format == PTX_F64;
}

struct float_value float_value_in(struct pass *pass, struct ptx_symbol *symbol, enum ptx_type format)
{
    enum ptx_type bits = float_bits_type(format);
    if (symbol->type == bits || (symbol->type == format && has_own_test(format)))
        return (struct float_value){ptx_sym(symbol), format};
    return (struct float_value){
        PTX_VALUE(&pass->builder, bits, ptx_typed(&pass->builder, "mov", bits), ptx_sym(symbol)), format};
}

static struct ptx_operand combine(struct pass *pass, const char *opcode, struct ptx_operand a,
                                  struct ptx_operand b)
{
    enum ptx_type type = float_bits_type(a.symbol->type);
    const char *mnemonic = same_text(opcode, "add")
                               ? arena_format(pass->arena, "add.u%d", ptx_type_info(type)->bits)
                               : ptx_typed(&pass->builder, opcode, type);
    return PTX_VALUE(&pass->builder, starts_with(opcode, "setp") ? PTX_PRED : type, mnemonic, a, b);
}

static struct ptx_operand carries(struct pass *pass, struct float_value value, uint64_t addend)
{
    struct ptx_operand magnitudes =
        combine(pass, "and", value.operand, ptx_int(masks_of(value.format).magnitudes));
    return combine(pass, "add", magnitudes, ptx_int(addend));
}

static struct ptx_operand test_signs(struct pass *pass, const char *setp, struct ptx_operand bits,
                                     enum ptx_type format)
{
    return combine(pass, setp, combine(pass, "and", bits, ptx_int(masks_of(format).signs)), ptx_int(0));
}

static struct ptx_operand test(struct pass *pass, const char *mnemonic, struct float_value value)
{
    return PTX_VALUE(&pass->builder, PTX_PRED, ptx_typed(&pass->builder, mnemonic, value.format),
                     value.operand);
}

struct float_tests float_emit_tests(struct pass *pass, struct float_value value)
{
    struct float_batch batch = {0};
    struct ptx_operand is_nan =
        has_own_test(value.format)
            ? test(pass, "testp.notanumber", value)
            : test_signs(pass, "setp.ne", carries(pass, value, masks_of(value.format).to_nan), value.format);
    float_batch_add(pass, &batch, value);
    return (struct float_tests){is_nan, float_batch_is_finite(pass, &batch)};
}

/* x * 0 + sum is the sum if x is finite, else a NaN: one instruction a value, and nothing can overflow. */
void float_batch_add(struct pass *pass, struct float_batch *batch, struct float_value value)
{
    struct ptx_builder *builder = &pass->builder;
    struct ptx_operand sum = batch->sum.operand;
    struct ptx_operand zero = {.kind = value.format == PTX_F64 ? PTX_OPERAND_F64 : PTX_OPERAND_F32};
    if (!has_own_test(value.format)) {
        value.operand = carries(pass, value, masks_of(value.format).to_not_finite);
        if (sum.symbol)
            value.operand = combine(pass, "or", value.operand, sum);
    } else if (sum.symbol) {
        value.operand = PTX_VALUE(builder, value.format, ptx_typed(builder, "fma.rn", value.format),
                                  value.operand, zero, sum);
    }
    batch->sum = value;
}

struct ptx_operand float_batch_is_finite(struct pass *pass, const struct float_batch *batch)
{
    return has_own_test(batch->sum.format)
               ? test(pass, "testp.finite", batch->sum)
               : test_signs(pass, "setp.eq", batch->sum.operand, batch->sum.format);
}
