/* Works backwards from the instructions that have effects. An instruction with no rule uses all its bits. */
#include "core/ptx/used_bits.h"

/* An arena aligns no further. */
__extension__ typedef unsigned __int128 mask __attribute__((aligned(8)));

enum { WIDEST = 128 };
#define ALL (~(mask)0)

struct ptx_used_bits {
    struct arena *arena;
    const struct ptx_dataflow *data;
    mask *masks; /* by a value's index */
    ptx_values changed;
};

static mask low(uint64_t bits)
{
    return bits < WIDEST ? ((mask)1 << bits) - 1 : ALL;
}

static mask up(mask bits, uint64_t by)
{
    return by < WIDEST ? bits << by : 0;
}

static mask down(mask bits, uint64_t by)
{
    return by < WIDEST ? bits >> by : 0;
}

/* A carry moves towards the high bits only. */
static mask with_all_below(mask bits)
{
    for (unsigned by = 1; by < WIDEST; by *= 2)
        bits |= bits >> by;
    return bits;
}

/* The bits of a value of `width` that these bits of its extension come from. */
static mask before_extension(mask bits, unsigned width, bool is_signed)
{
    return (bits & low(width)) | (is_signed && width && down(bits, width) ? up(1, width - 1) : 0);
}

static const struct ptx_type_info *type_of(const struct ptx_stmt *instr, int index)
{
    return ptx_type_info(instr->mnemonic->types[index]);
}

static bool is_integer(const struct ptx_type_info *type)
{
    return type->lanes == 1 && type->class >= PTX_CLASS_BITS && type->class <= PTX_CLASS_SIGNED;
}

/* Where a component such as `.y` starts in its vector register. */
static unsigned component_start(const struct ptx_operand *operand)
{
    static const char names[] = "xyzwrgba";
    const char *name = operand->selector ? strchr(names, operand->selector[1]) : NULL;
    return name && operand->symbol->vector > 1
               ? (name - names) % 4 * ptx_type_info(operand->symbol->type)->bits
               : 0;
}

/* ---- An operand's bits, with the elements of a vector side by side ---- */

static mask used_in_register(const struct ptx_used_bits *used, const struct ptx_stmt *instr,
                             const struct ptx_operand *result)
{
    mask bits = 0;
    VEC_EACH (value, used->data->writes[instr->position])
        if ((*value)->reg == result->symbol)
            bits |= down(used->masks[(*value)->index], component_start(result)) &
                    low((uint64_t)ptx_type_info((*value)->reg->type)->bits *
                        (result->selector ? 1 : (*value)->reg->vector));
    return bits;
}

static unsigned element_bits(const struct ptx_stmt *instr, const struct ptx_operand *vector)
{
    return type_of(instr, 0)->bits * instr->mnemonic->vector / vector->count;
}

static mask used_in_result(const struct ptx_used_bits *used, const struct ptx_stmt *instr)
{
    const struct ptx_operand *result = instr->operands;
    mask bits = used_in_register(used, instr, result);
    for (uint32_t i = 0; i < result->count; i++)
        bits |=
            up(used_in_register(used, instr, &result->items[i]), (uint64_t)i * element_bits(instr, result));
    return bits;
}

static void use_value(struct ptx_used_bits *used, struct ptx_value *value, mask bits)
{
    if (!value || !(bits & ~used->masks[value->index]))
        return;
    used->masks[value->index] |= bits;
    VEC_PUSH(used->arena, used->changed, value);
}

static void use_operand(struct ptx_used_bits *used, const struct ptx_stmt *instr,
                        const struct ptx_operand *operand, mask bits)
{
    const struct ptx_symbol *reg = ptx_register_of(operand);
    if (reg && operand->selector)
        bits =
            reg->vector > 1 ? up(bits & low(ptx_type_info(reg->type)->bits), component_start(operand)) : ALL;
    if (reg)
        use_value(used, ptx_value_read(used->data, instr, reg), bits);
    bool is_packed = ptx_opcode(instr) == PTX_OP_MOV;
    for (uint32_t i = 0; i < operand->count; i++) {
        unsigned width = element_bits(instr, operand);
        use_operand(used, instr, &operand->items[i],
                    is_packed ? down(bits, (uint64_t)i * width) & low(width) : bits);
    }
}

/* ---- The rules: each gives the bits of operand `index` that the `wanted` bits of the result come from ----
 */

struct question {
    const struct ptx_used_bits *used;
    const struct ptx_stmt *instr;
    uint32_t index;
    mask wanted;
    unsigned width; /* of the instruction's first type */
    bool is_signed;
};

static bool is_constant(const struct question *question, uint32_t index, uint64_t *bits)
{
    if (index >= question->instr->count)
        return false;
    const struct ptx_operand *operand = &question->instr->operands[index];
    const struct ptx_value *value = ptx_value_read(question->used->data, question->instr, operand->symbol);
    if (value && value->instr && !value->kept && ptx_opcode(value->instr) == PTX_OP_MOV &&
        value->instr->count == 2 && !value->instr->operands->count && value->reg->vector == 1)
        operand = &value->instr->operands[1];
    *bits = operand->bits;
    return operand->kind == PTX_OPERAND_INTEGER;
}

static mask through_copy(const struct question *question)
{
    return question->wanted;
}

static mask through_select(const struct question *question)
{
    return question->index < 3 ? question->wanted : ALL;
}

static mask through_logic(const struct question *question)
{
    uint64_t other;
    if (!is_constant(question, 3 - question->index, &other))
        return question->wanted;
    return question->wanted & (ptx_opcode(question->instr) == PTX_OP_AND ? other : ~other);
}

static mask through_shift(const struct question *question)
{
    uint64_t by;
    bool is_left = ptx_opcode(question->instr) == PTX_OP_SHL;
    if (question->index != 1)
        return ALL;
    if (!is_constant(question, 2, &by))
        return is_left ? with_all_below(question->wanted) : ALL;
    by = (uint32_t)by < question->width ? (uint32_t)by : question->width;
    return is_left ? down(question->wanted, by)
                   : before_extension(up(question->wanted, by), question->width, question->is_signed);
}

static mask through_funnel(const struct question *question)
{
    uint64_t by;
    if (question->index > 2 || !is_constant(question, 3, &by) || by >= 32)
        return ALL;
    mask pair = up(question->wanted, ptx_has(question->instr, "l") ? 32 - by : by);
    return question->index == 1 ? pair : down(pair, 32);
}

static mask through_extract(const struct question *question)
{
    uint64_t start, length;
    if (question->index != 1 || !is_constant(question, 2, &start) || !is_constant(question, 3, &length) ||
        start >= question->width || length > question->width - start)
        return ALL;
    return up(before_extension(question->wanted, length, question->is_signed), start);
}

static mask through_insert(const struct question *question)
{
    uint64_t start, length;
    if (question->index > 2 || !is_constant(question, 3, &start) || !is_constant(question, 4, &length) ||
        (start | length) > UINT8_MAX)
        return ALL;
    return question->index == 1 ? down(question->wanted, start) & low(length)
                                : question->wanted & ~up(low(length), start);
}

static mask through_permute(const struct question *question)
{
    uint64_t choices;
    if (question->index > 2 || question->instr->mnemonic->modifier_count > 1 ||
        !is_constant(question, 3, &choices))
        return ALL;
    mask pair = 0;
    for (uint64_t at = 0; at < 32; at += 8, choices >>= 4)
        pair |= down(question->wanted, at) & UINT8_MAX ? up(UINT8_MAX, (choices & 7) * 8) : 0;
    return question->index == 1 ? pair : down(pair, 32);
}

static mask through_conversion(const struct question *question)
{
    const struct ptx_type_info *from = type_of(question->instr, 1);
    if (question->instr->count != 2 || !from->bits)
        return ALL;
    if (!is_integer(from) || !is_integer(type_of(question->instr, 0)) || ptx_has(question->instr, "sat"))
        return low(from->bits);
    return before_extension(before_extension(question->wanted, question->width, question->is_signed),
                            from->bits, from->class == PTX_CLASS_SIGNED);
}

static mask through_arithmetic(const struct question *question)
{
    const struct ptx_stmt *instr = question->instr;
    if (type_of(instr, 0)->lanes == 2) {
        mask lane = low(question->width / 2);
        return (question->wanted & lane ? lane : 0) | (question->wanted & ~lane ? ~lane : 0);
    }
    enum ptx_opcode opcode = ptx_opcode(instr);
    bool wraps = opcode == PTX_OP_ADD || opcode == PTX_OP_SUB || opcode == PTX_OP_NEG || ptx_has(instr, "lo");
    return wraps && is_integer(type_of(instr, 0)) && !ptx_has(instr, "sat") ? with_all_below(question->wanted)
                                                                            : ALL;
}

static mask (*const rules[PTX_OP_COUNT])(const struct question *) = {
    [PTX_OP_MOV] = through_copy,       [PTX_OP_NOT] = through_copy,       [PTX_OP_XOR] = through_copy,
    [PTX_OP_SELP] = through_select,    [PTX_OP_SLCT] = through_select,    [PTX_OP_AND] = through_logic,
    [PTX_OP_OR] = through_logic,       [PTX_OP_SHL] = through_shift,      [PTX_OP_SHR] = through_shift,
    [PTX_OP_SHF] = through_funnel,     [PTX_OP_BFE] = through_extract,    [PTX_OP_BFI] = through_insert,
    [PTX_OP_PRMT] = through_permute,   [PTX_OP_CVT] = through_conversion, [PTX_OP_ADD] = through_arithmetic,
    [PTX_OP_SUB] = through_arithmetic, [PTX_OP_MUL] = through_arithmetic, [PTX_OP_MAD] = through_arithmetic,
    [PTX_OP_FMA] = through_arithmetic, [PTX_OP_NEG] = through_arithmetic, [PTX_OP_ABS] = through_arithmetic,
    [PTX_OP_MIN] = through_arithmetic, [PTX_OP_MAX] = through_arithmetic,
};

/* ---- The walk ---- */

static bool has_only_results(const struct ptx_stmt *instr)
{
    return instr->mnemonic->traits & PTX_PURE && instr->count && !ptx_has(instr, "cc");
}

static void use_sources(struct ptx_used_bits *used, const struct ptx_stmt *instr)
{
    const struct ptx_type_info *type = type_of(instr, 0);
    __typeof__(*rules) rule = rules[instr->mnemonic->opcode];
    struct question question = {
        used, instr, 1, used_in_result(used, instr), type->bits, type->class == PTX_CLASS_SIGNED};
    if (rule && !question.wanted)
        return;
    for (; question.index < instr->count; question.index++)
        use_operand(used, instr, &instr->operands[question.index], rule ? rule(&question) : ALL);
}

static void use_for_effects(struct ptx_used_bits *used, const struct ptx_stmt *instr)
{
    use_value(used, ptx_value_read(used->data, instr, instr->guard), ALL);
    if (has_only_results(instr))
        return;
    /* A store may take the low part of a wider register. */
    if (ptx_opcode(instr) == PTX_OP_ST && instr->count == 2 && !instr->operands[1].selector &&
        (instr->mnemonic->vector == 1 || instr->operands[1].count)) {
        use_operand(used, instr, &instr->operands[0], ALL);
        use_operand(used, instr, &instr->operands[1], low(type_of(instr, 0)->bits));
        return;
    }
    VEC_EACH (value, used->data->reads[instr->position])
        use_value(used, *value, ALL);
}

static void pass_on(struct ptx_used_bits *used, const struct ptx_value *value)
{
    mask bits = used->masks[value->index];
    VEC_EACH (input, value->inputs)
        use_value(used, *input, bits);
    use_value(used, value->kept, bits);
    if (!value->instr || !has_only_results(value->instr))
        return;
    /* Writing one component of a vector register keeps the others. */
    if (value->reg->vector > 1)
        use_value(used, ptx_value_read(used->data, value->instr, value->reg), bits);
    use_sources(used, value->instr);
}

struct ptx_used_bits *ptx_find_used_bits(struct arena *arena, const struct ptx_dataflow *data)
{
    struct ptx_used_bits *used = ARENA_NEW(arena, struct ptx_used_bits);
    *used = (struct ptx_used_bits){arena, data, ARENA_ARRAY(arena, mask, data->all.count), {0}};
    VEC_EACH (block, data->flow->order)
        VEC_EACH (instr, (*block)->instrs)
            use_for_effects(used, *instr);
    /* No instruction names the registers that a function returns. */
    VEC_EACH (result, data->flow->function->results)
        VEC_EACH (value, data->all)
            use_value(used, *value, (*value)->reg == *result ? ALL : 0);
    while (used->changed.count)
        pass_on(used, used->changed.items[--used->changed.count]);
    return used;
}

uint32_t ptx_used_bytes(const struct ptx_used_bits *used, const struct ptx_stmt *load)
{
    const struct ptx_operand *result = load->operands;
    const struct ptx_type_info *type = type_of(load, 0);
    unsigned width = result->count ? type->bits : type->bits * load->mnemonic->vector;
    uint32_t bytes = 0, at = 0;
    for (uint32_t i = 0; i < ptx_element_count(result); i++) {
        mask bits = before_extension(used_in_register(used, load, ptx_element_at(result, i)), width,
                                     type->class == PTX_CLASS_SIGNED);
        for (unsigned bit = 0; bit < width && at < 32; bit += 8, at++)
            bytes |= (uint32_t)(bit >= WIDEST || down(bits, bit) & UINT8_MAX) << at;
    }
    return bytes;
}
