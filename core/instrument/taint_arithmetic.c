/* The taints of the results of pure instructions. */
#include "core/instrument/taint.h"

static enum ptx_type bits_type(unsigned width)
{
    return width == 16 ? PTX_B16 : width == 32 ? PTX_B32 : PTX_B64;
}

static unsigned width_of(struct ptx_operand word)
{
    return ptx_type_info(word.symbol->type)->bits;
}

#define BITS(builder, width, name, ...) \
    PTX_VALUE(builder, bits_type(width), ptx_typed(builder, name, bits_type(width)), __VA_ARGS__)

struct ptx_operand taint_new_word(struct ptx_builder *builder, unsigned width, int64_t value)
{
    return BITS(builder, width, "mov", ptx_int(value));
}

struct ptx_operand taint_is_set(struct ptx_builder *builder, struct ptx_operand word)
{
    return PTX_VALUE(builder, PTX_PRED, ptx_typed(builder, "setp.ne", bits_type(width_of(word))), word,
                     ptx_int(0));
}

struct ptx_operand taint_select(struct ptx_builder *builder, unsigned width, struct ptx_operand predicate,
                                struct ptx_operand if_true, struct ptx_operand if_false)
{
    if (if_true.symbol == if_false.symbol && if_true.bits == if_false.bits)
        return if_true;
    return BITS(builder, width, "selp", predicate.negated ? if_false : if_true,
                predicate.negated ? if_true : if_false, ptx_sym(predicate.symbol));
}

static struct ptx_operand combine(struct ptx_builder *builder, const char *mnemonic, struct ptx_operand a,
                                  struct ptx_operand b)
{
    if (!a.symbol || !b.symbol || a.symbol == b.symbol)
        return a.symbol ? a : b;
    return mnemonic ? PTX_VALUE(builder, PTX_B32, mnemonic, a, b) : BITS(builder, width_of(a), "or", a, b);
}

struct ptx_operand taint_unite(struct ptx_builder *builder, struct ptx_operand a, struct ptx_operand b)
{
    return combine(builder, NULL, a, b);
}

struct ptx_operand taint_merge(struct taints *taints, struct ptx_operand a, struct ptx_operand b)
{
    return combine(taints->builder, taints->rules->is_set ? NULL : "max.u32", a, b);
}

struct ptx_operand taint_computed(struct taints *taints, struct ptx_operand origin)
{
    if (!origin.symbol || !taints->rules->has_bits)
        return origin;
    return PTX_VALUE(taints->builder, PTX_B32, "and.b32", origin, ptx_int(~TAINT_HISTORY));
}

static struct ptx_operand bits_if_set(struct ptx_builder *builder, struct ptx_operand origin, unsigned width,
                                      int64_t bits)
{
    return origin.symbol
               ? taint_select(builder, width, taint_is_set(builder, origin), ptx_int(bits), ptx_int(0))
               : ptx_int(0);
}

struct taint taint_with_bits(struct taints *taints, struct taint taint, unsigned width)
{
    if (taint.bits.symbol)
        return taint;
    return (struct taint){taint_computed(taints, taint.origin),
                          bits_if_set(taints->builder, taint.origin, width, -1)};
}

struct taint taint_of_bits(struct taints *taints, struct ptx_operand origin, struct ptx_operand bits)
{
    struct ptx_builder *builder = taints->builder;
    if (!bits.symbol)
        return TAINT_NONE;
    return (struct taint){taint_select(builder, 32, taint_is_set(builder, bits), origin, ptx_int(0)), bits};
}

struct taint taint_spoiled(struct taints *taints, struct taint taint, struct ptx_operand origin)
{
    if (!origin.symbol || !taint.bits.symbol)
        return (struct taint){taint_merge(taints, taint.origin, origin), taint.bits};
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand is_spoiled = taint_is_set(builder, origin);
    return (struct taint){taint_select(builder, 32, is_spoiled, taint_computed(taints, origin), taint.origin),
                          taint_select(builder, width_of(taint.bits), is_spoiled, ptx_int(-1), taint.bits)};
}

/* ---- Whole values ---- */

/* One operand may decide the result alone: false or zero in an `and` or a product, true in an `or`. */
static struct ptx_operand unless_decided(struct taints *taints, struct ptx_operand origin,
                                         struct ptx_operand by, bool is_or)
{
    struct ptx_builder *builder = taints->builder;
    struct ptx_operand own = taint_of(taints, &by).origin, decides = by;
    if (!ptx_register_of(&by) || origin.symbol == own.symbol)
        return origin;
    if (by.symbol->type == PTX_PRED)
        decides.negated = by.negated == is_or;
    else if (step_width(&by))
        decides = PTX_VALUE(builder, PTX_PRED, ptx_typed(builder, "setp.eq", bits_type(step_width(&by))), by,
                            ptx_int(is_or ? -1 : 0));
    else
        return origin;
    if (own.symbol)
        own = PTX_VALUE(builder, PTX_B32, "min.u32", origin, own);
    return taint_select(builder, 32, decides, own, origin);
}

static struct ptx_operand origin_of_whole(struct taints *taints, const struct ptx_stmt *instr)
{
    const struct ptx_operand *x = instr->operands;
    enum ptx_opcode opcode = ptx_opcode(instr);
    unsigned narrowed = instr->count == 2 ? step_narrowed_width(instr, &x[1]) : 0;
    struct taint source = narrowed ? taint_of(taints, &x[1]) : TAINT_NONE;
    if (source.bits.symbol)
        return taint_of_bits(taints, source.origin,
                             BITS(taints->builder, width_of(source.bits), "and", source.bits,
                                  ptx_int((1LL << narrowed) - 1)))
            .origin;
    if (opcode == PTX_OP_SETP && instr->count == 4 && !ptx_has(instr, "xor"))
        return unless_decided(taints, taint_of_operands(taints, instr, 1, 4), x[3], ptx_has(instr, "or"));
    bool is_product = (opcode == PTX_OP_MUL || opcode == PTX_OP_MAD) && taints->rules->zero_decides &&
                      ptx_type_info(instr->mnemonic->types[0])->class != PTX_CLASS_FLOAT;
    struct ptx_operand origin = taint_of_operands(taints, instr, 1, 3);
    for (uint32_t i = 1; (is_product || step_of(instr) == STEP_MASK) && i < 3 && i < instr->count; i++)
        origin = unless_decided(taints, origin, x[i], opcode == PTX_OP_OR);
    return taint_merge(taints, origin, taint_of_operands(taints, instr, 3, instr->count));
}

/* ---- Bits ---- */

static struct taint operand_with_bits(struct taints *taints, const struct ptx_operand *operand)
{
    return step_width(operand) ? taint_with_bits(taints, taint_of(taints, operand), step_width(operand))
                               : TAINT_NONE;
}

static struct taint follow_select(struct taints *taints, const struct ptx_stmt *selp)
{
    const struct ptx_operand *x = selp->operands;
    bool has_bits = taint_has_bits(taints, x);
    struct taint a =
        has_bits ? operand_with_bits(taints, &x[1]) : taint_whole(taint_of(taints, &x[1]).origin);
    struct taint b =
        has_bits ? operand_with_bits(taints, &x[2]) : taint_whole(taint_of(taints, &x[2]).origin);
    struct taint chosen = {taint_select(taints->builder, 32, x[3], a.origin, b.origin),
                           taint_select(taints->builder, step_width(x), x[3], a.bits, b.bits)};
    return taint_spoiled(taints, chosen, taint_of(taints, &x[3]).origin);
}

/* The same instruction moves the suspect bits to where it moves the value's. Its later operands say how. */
static void follow_moved_bits(struct taints *taints, const struct ptx_stmt *instr)
{
    struct ptx_builder *builder = taints->builder;
    enum ptx_opcode opcode = ptx_opcode(instr);
    uint32_t end = opcode == PTX_OP_PRMT || opcode == PTX_OP_BFI || opcode == PTX_OP_SHF ? 3 : 2;
    struct ptx_operand *operands =
        arena_copy(builder->arena, instr->operands, instr->count * sizeof *operands);
    struct ptx_operand origin = ptx_int(0);
    for (uint32_t at = 0; at < end && at < instr->count; at++) {
        uint32_t count = ptx_element_count(&operands[at]);
        if (operands[at].count)
            operands[at] = ptx_vector(builder, operands[at].items, count);
        struct ptx_operand *items = operands[at].count ? operands[at].items : &operands[at];
        for (struct ptx_operand *item = items; at == 0 && item < items + count; item++)
            *item = item->symbol ? ptx_sym(ptx_new_register(builder, bits_type(step_width(item)))) : *item;
        for (struct ptx_operand *item = items; at > 0 && item < items + count; item++) {
            struct taint taint = operand_with_bits(taints, item);
            origin = taint_merge(taints, origin, taint.origin);
            *item = taint.bits.symbol || !step_width(item) ? taint.bits
                                                           : taint_new_word(builder, step_width(item), 0);
        }
    }
    /* A mask is no float, and ptxas crashes on an integer constant in a vector of floats. */
    const struct ptx_mnemonic *mnemonic = instr->mnemonic;
    ptx_emit(builder,
             mnemonic->vector > 1 ? arena_format(builder->arena, "mov.v%u.b%u", mnemonic->vector,
                                                 ptx_type_info(mnemonic->types[0])->bits)
                                  : mnemonic->text,
             operands, instr->count);
    origin = step_of(instr) == STEP_SHIFT ? taint_computed(taints, origin) : origin;
    struct ptx_operand steering = taint_of_operands(taints, instr, end, instr->count);
    for (uint32_t i = 0; i < ptx_element_count(operands); i++)
        taint_set(
            taints, instr, ptx_element_at(instr->operands, i),
            taint_spoiled(taints, taint_of_bits(taints, origin, *ptx_element_at(operands, i)), steering));
}

/* A suspect bit gets through unless the other operand has a sound bit that decides the result. */
static struct taint follow_mask(struct taints *taints, const struct ptx_stmt *instr)
{
    struct ptx_builder *builder = taints->builder;
    unsigned width = step_width(instr->operands);
    struct taint sides[] = {operand_with_bits(taints, &instr->operands[1]),
                            operand_with_bits(taints, &instr->operands[2])};
    struct ptx_operand bits = ptx_int(0);
    for (int side = 0; side < 2; side++) {
        struct ptx_operand open = instr->operands[2 - side];
        if (!sides[side].bits.symbol)
            continue;
        if (ptx_opcode(instr) == PTX_OP_OR)
            open = BITS(builder, width, "not", open);
        if (sides[!side].bits.symbol)
            open = BITS(builder, width, "or", open, sides[!side].bits);
        bits = taint_unite(builder, bits, BITS(builder, width, "and", sides[side].bits, open));
    }
    return taint_of_bits(taints,
                         taint_computed(taints, taint_merge(taints, sides[0].origin, sides[1].origin)), bits);
}

static struct taint follow_in_place(struct taints *taints, const struct ptx_stmt *instr)
{
    struct ptx_builder *builder = taints->builder;
    unsigned width = step_width(instr->operands);
    struct ptx_operand bits = ptx_int(0);
    for (uint32_t i = 1; i < instr->count; i++)
        if (step_width(&instr->operands[i]) == width)
            bits = taint_unite(builder, bits, operand_with_bits(taints, &instr->operands[i]).bits);
    if (bits.symbol && step_of(instr) == STEP_CARRY)
        bits = taint_unite(
            builder, bits,
            PTX_VALUE(builder, bits_type(width), arena_format(builder->arena, "neg.s%u", width), bits));
    return (struct taint){taint_computed(taints, taint_of_operands(taints, instr, 1, instr->count)), bits};
}

static struct taint follow_pair(struct taints *taints, const struct ptx_stmt *cvt)
{
    struct ptx_builder *builder = taints->builder;
    unsigned width = step_width(cvt->operands);
    int64_t low = (1LL << width / 2) - 1;
    struct ptx_operand upper =
        bits_if_set(builder, taint_of(taints, &cvt->operands[1]).origin, width, low << width / 2);
    struct ptx_operand lower = bits_if_set(builder, taint_of(taints, &cvt->operands[2]).origin, width, low);
    return (struct taint){taint_computed(taints, taint_of_operands(taints, cvt, 1, 3)),
                          taint_unite(builder, upper, lower)};
}

struct survey_of_operands {
    bool is_reached, has_bits, is_odd;
};

static struct survey_of_operands look_at(const struct taints *taints, const struct ptx_stmt *instr)
{
    struct survey_of_operands found = {0};
    for (uint32_t at = 0; at < instr->count; at++) {
        for (uint32_t i = 0; i < ptx_element_count(&instr->operands[at]); i++) {
            const struct ptx_operand *item = ptx_element_at(&instr->operands[at], i);
            found.is_reached |= at && taint_of(taints, item).origin.symbol;
            found.has_bits |= taint_has_bits(taints, item);
            found.is_odd |= item->symbol && !step_width(item);
        }
    }
    return found;
}

void taint_follow_arithmetic(struct taints *taints, const struct ptx_stmt *instr)
{
    enum step step = step_of(instr);
    struct survey_of_operands operands = look_at(taints, instr);
    bool gives_bits = taint_has_bits(taints, instr->operands);
    if (!operands.is_reached)
        taint_set_all(taints, instr, TAINT_NONE);
    else if (step == STEP_COPY)
        taint_set_all(taints, instr, taint_of(taints, &instr->operands[1]));
    else if (step == STEP_SELECT)
        taint_set_all(taints, instr, follow_select(taints, instr));
    else if ((step == STEP_REPACK || step == STEP_SHIFT) && operands.has_bits)
        follow_moved_bits(taints, instr);
    else if (step == STEP_MASK && operands.has_bits && !operands.is_odd)
        taint_set_all(taints, instr, follow_mask(taints, instr));
    else if ((step == STEP_BITWISE || step == STEP_CARRY) && gives_bits)
        taint_set_all(taints, instr, follow_in_place(taints, instr));
    else if (step == STEP_PAIR && gives_bits)
        taint_set_all(taints, instr, follow_pair(taints, instr));
    else
        taint_set_all(taints, instr, taint_whole(origin_of_whole(taints, instr)));
}
