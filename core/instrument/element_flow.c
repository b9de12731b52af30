/* An access's own type says little: compilers move floats as untyped or unsigned words, and programs move
 * halves as float4. So each value is followed, forwards from a load and backwards from a store.
 *
 * Math libraries take floats apart with integer instructions. So a value is an integer only if integer
 * arithmetic touches it, and nothing that it is made from or made into by such means is a float. */
#include "core/instrument/element_flow.h"

enum { MOST_STEPS = 96, LARGEST_SMALL_INTEGER = 1 << 20 };

/* A register that the value is in, or that is only computed from it or into it. */
struct step {
    const struct ptx_symbol *symbol;
    uint32_t bits; /* of the narrowest piece that it has travelled in */
    bool is_same;
};

struct trail {
    const struct ptx_uses *uses;
    bool is_forward;
    bool is_in_vector; /* so an instruction that only moves it proves nothing by naming a float type */
    struct step steps[MOST_STEPS];
    uint32_t count;
    enum element_type float_type; /* the widest, since the upper half of an f64 may be tested as an f32 */
    struct element_evidence integer;
    bool meets_float, is_address;
};

static void follow(struct trail *trail, const struct ptx_operand *operand, struct step step)
{
    if (operand->kind != PTX_OPERAND_SYMBOL || operand->symbol->kind != PTX_SYM_REGISTER ||
        operand->symbol->type == PTX_PRED)
        return;
    step.symbol = operand->symbol;
    for (uint32_t i = 0; i < trail->count; i++)
        if (trail->steps[i].symbol == step.symbol && trail->steps[i].is_same >= step.is_same)
            return;
    if (trail->count < MOST_STEPS)
        trail->steps[trail->count++] = step;
}

static void follow_each(struct trail *trail, const struct ptx_operand *operand, struct step step)
{
    for (uint32_t i = 0; i < ptx_element_count(operand); i++)
        follow(trail, ptx_element_at(operand, i), step);
}

static enum element_type float_element(enum ptx_type type)
{
    static const enum element_type elements[PTX_TYPE_COUNT] = {
        [PTX_F16] = ELEMENT_F16,     [PTX_F16X2] = ELEMENT_F16, [PTX_BF16] = ELEMENT_BF16,
        [PTX_BF16X2] = ELEMENT_BF16, [PTX_F32] = ELEMENT_F32,   [PTX_F32X2] = ELEMENT_F32,
        [PTX_TF32] = ELEMENT_F32,    [PTX_F64] = ELEMENT_F64};
    return elements[type];
}

static void meet_float(struct trail *trail, enum element_type type, struct step step)
{
    uint32_t bytes = element_format(type).bytes;
    trail->meets_float = true;
    if (type && step.is_same && bytes * 8 <= step.bits && bytes > element_format(trail->float_type).bytes)
        trail->float_type = type;
}

static void meet_integer(struct trail *trail, enum ptx_type type, bool tells_sign, struct step step)
{
    const struct ptx_type_info *info = ptx_type_info(type);
    /* A narrow value that is used as a wider one, with no sign extension on the way, is unsigned. */
    bool is_zero_extended =
        trail->is_forward && info->bits > step.bits && (!trail->integer.type || trail->integer.lacks_sign);
    tells_sign &= info->bits == step.bits || is_zero_extended;
    enum element_type element =
        element_integer(step.bits / 8, !tells_sign || (info->class == PTX_CLASS_SIGNED && !is_zero_extended));
    if (step.is_same && info->bits >= step.bits && info->lanes == 1)
        trail->integer =
            evidence_combine(trail->integer, (struct element_evidence){element, !tells_sign, false});
}

static bool holds(const struct ptx_operand *operand, const struct ptx_symbol *symbol)
{
    for (uint32_t i = 0; i < ptx_element_count(operand); i++)
        if (ptx_element_at(operand, i)->symbol == symbol)
            return true;
    return false;
}

/* That which the instruction gives to its operand at `place`. */
static enum ptx_type type_at(const struct ptx_stmt *instr, uint32_t place)
{
    const enum ptx_type *types = instr->mnemonic->types;
    switch (ptx_opcode(instr)) {
    case PTX_OP_CVT:
    case PTX_OP_SET:
        return types[place > 0];
    case PTX_OP_MMA:
        return place < COUNT_OF(instr->mnemonic->types) ? types[place] : PTX_TYPE_NONE;
    case PTX_OP_WMMA:
    case PTX_OP_WGMMA:
        return place == 0 || !types[1] ? types[0] : PTX_TYPE_NONE;
    default:
        return types[0];
    }
}

/* Before sm_90, a bf16 becomes an f32 by taking the upper half of a word. */
static bool widens_bf16(const struct ptx_stmt *move)
{
    const struct ptx_operand *from = &move->operands[1];
    return move->mnemonic->types[0] == PTX_B32 && from->count == 2 &&
           from->items[0].kind == PTX_OPERAND_INTEGER && !from->items[0].bits && move->operands->symbol &&
           move->operands->symbol->type == PTX_F32;
}

static void cross_move(struct trail *trail, const struct ptx_stmt *move, struct step step)
{
    const struct ptx_operand *beyond = &move->operands[!trail->is_forward];
    uint32_t piece = ptx_type_info(move->mnemonic->types[0])->bits / ptx_element_count(beyond);
    if (trail->is_forward && widens_bf16(move))
        meet_float(trail, ELEMENT_BF16, step);
    if (!trail->is_forward && beyond->symbol && beyond->symbol->kind == PTX_SYM_SPECIAL)
        meet_integer(trail, move->mnemonic->types[0], false, step);
    step.bits = piece < step.bits ? piece : step.bits;
    follow_each(trail, beyond, step);
}

enum integer_hint { HINT_NONE, HINT_INTEGER, HINT_SIGN };

static enum integer_hint integer_hint(const struct ptx_stmt *instr)
{
    static const uint8_t hints[PTX_OP_COUNT] = {
        [PTX_OP_ADD] = HINT_INTEGER, [PTX_OP_SUB] = HINT_INTEGER,  [PTX_OP_MUL] = HINT_INTEGER,
        [PTX_OP_MAD] = HINT_INTEGER, [PTX_OP_POPC] = HINT_INTEGER, [PTX_OP_REDUX] = HINT_INTEGER,
        [PTX_OP_NEG] = HINT_INTEGER, [PTX_OP_ABS] = HINT_SIGN,     [PTX_OP_DIV] = HINT_SIGN,
        [PTX_OP_REM] = HINT_SIGN,    [PTX_OP_MIN] = HINT_SIGN,     [PTX_OP_MAX] = HINT_SIGN,
    };
    if (ptx_opcode(instr) == PTX_OP_ATOM || ptx_opcode(instr) == PTX_OP_RED)
        return ptx_has(instr, "min") || ptx_has(instr, "max")   ? HINT_SIGN
               : ptx_has(instr, "add") || ptx_has(instr, "inc") ? HINT_INTEGER
                                                                : HINT_NONE;
    return ptx_has(instr, "wide") ? HINT_SIGN : hints[ptx_opcode(instr)];
}

/* Widening keeps a value, and narrowing keeps its low part, which may be a packed float. */
static void cross_conversion(struct trail *trail, const struct ptx_stmt *cvt, struct step step)
{
    const struct ptx_type_info *near = ptx_type_info(type_at(cvt, trail->is_forward));
    const struct ptx_type_info *far = ptx_type_info(type_at(cvt, !trail->is_forward));
    if (far->class == PTX_CLASS_FLOAT || (near->class == PTX_CLASS_SIGNED && far->bits > near->bits))
        meet_integer(trail, type_at(cvt, trail->is_forward), true, step);
    if (far->class == PTX_CLASS_FLOAT)
        return;
    step.is_same &= far->bits >= step.bits;
    follow(trail, &cvt->operands[!trail->is_forward], step);
}

static void cross_integer_work(struct trail *trail, const struct ptx_stmt *instr, struct step step)
{
    enum integer_hint hint = integer_hint(instr);
    enum ptx_type type = instr->mnemonic->types[0];
    if (!trail->is_forward && ptx_has(instr, "wide"))
        type = ptx_type_info(type)->class == PTX_CLASS_SIGNED ? PTX_S64 : PTX_U64;
    /* A compiler makes an operation unsigned wherever it knows that no operand is negative. */
    bool is_sure =
        ptx_type_info(type)->class == PTX_CLASS_SIGNED || (trail->is_forward && !ptx_has(instr, "wide"));
    if (hint)
        meet_integer(trail, type, hint == HINT_SIGN && is_sure, step);
    if (instr->mnemonic->traits & PTX_MEMORY || (trail->is_forward && !ptx_result_of(instr)))
        return;
    step.is_same = false;
    for (uint32_t i = !trail->is_forward; i < (trail->is_forward ? 1 : instr->count); i++)
        follow_each(trail, &instr->operands[i], step);
}

static bool only_moves(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return opcode == PTX_OP_LD || opcode == PTX_OP_LDU || opcode == PTX_OP_ST || opcode == PTX_OP_MOV ||
           opcode == PTX_OP_SELP;
}

/* The value is the instruction's operand at `place`. */
static void cross(struct trail *trail, const struct ptx_stmt *instr, uint32_t place, struct step step)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    enum ptx_type type = type_at(instr, place);
    if (instr->operands[place].kind == PTX_OPERAND_ADDRESS || opcode == PTX_OP_CVTA) {
        trail->is_address |= step.is_same && step.bits == 64;
        return;
    }
    bool is_float = ptx_type_info(type)->class == PTX_CLASS_FLOAT;
    trail->meets_float |= is_float;
    if (is_float && !(trail->is_in_vector && only_moves(instr))) {
        meet_float(trail, float_element(type), step);
    } else if (opcode == PTX_OP_MOV && instr->count == 2) {
        cross_move(trail, instr, step);
    } else if (opcode == PTX_OP_SELP || (opcode == PTX_OP_SHFL && place < 2)) {
        follow_each(trail, &instr->operands[!trail->is_forward], step);
        if (opcode == PTX_OP_SELP && !trail->is_forward)
            follow(trail, &instr->operands[2], step);
    } else if (opcode == PTX_OP_CVT) {
        cross_conversion(trail, instr, step);
    } else if (opcode != PTX_OP_UNKNOWN && opcode != PTX_OP_CALL) {
        cross_integer_work(trail, instr, step);
    }
}

static void walk(struct trail *trail)
{
    for (uint32_t next = 0; next < trail->count; next++) {
        struct step step = trail->steps[next];
        const struct ptx_register_uses *uses = ptx_uses_of(trail->uses, step.symbol);
        const ptx_stmts *instrs = trail->is_forward ? &uses->reads : &uses->writes;
        trail->meets_float |= ptx_type_info(step.symbol->type)->class == PTX_CLASS_FLOAT;
        for (uint32_t i = 0; i < instrs->count && i < MOST_STEPS; i++) {
            const struct ptx_stmt *instr = instrs->items[i];
            uint32_t results = ptx_result_of(instr) != NULL;
            for (uint32_t place = 0; place < instr->count; place++)
                if ((place >= results) == trail->is_forward && holds(&instr->operands[place], step.symbol))
                    cross(trail, instr, place, step);
        }
    }
}

/* As a float it would be subnormal, or a NaN that nothing makes. */
static bool is_small_integer(const struct ptx_operand *constant, uint32_t bits)
{
    int64_t value = bits == 32 ? (int32_t)constant->bits : (int64_t)constant->bits;
    return constant->kind == PTX_OPERAND_INTEGER && bits >= 32 && value && value > -LARGEST_SMALL_INTEGER &&
           value < LARGEST_SMALL_INTEGER;
}

static const struct ptx_operand *constant_behind(const struct pass *pass, const struct ptx_operand *value)
{
    const struct ptx_stmt *write = value->symbol ? ptx_only_write(&pass->uses, value->symbol) : NULL;
    return write && ptx_opcode(write) == PTX_OP_MOV && write->count == 2 ? &write->operands[1] : value;
}

static struct element_evidence judge_value(const struct pass *pass, const struct ptx_stmt *access,
                                           const struct ptx_operand *value, bool is_loaded)
{
    enum ptx_type type = access->mnemonic->types[0];
    const struct ptx_type_info *info = ptx_type_info(type);
    struct step step = {.bits = info->bits, .is_same = true};
    struct trail trail = {.uses = &pass->uses,
                          .is_forward = is_loaded,
                          .is_in_vector = access->mnemonic->vector > 1 && only_moves(access)};
    if (info->class == PTX_CLASS_FLOAT)
        trail.meets_float = true;
    else if (integer_hint(access) || (is_loaded && info->class == PTX_CLASS_SIGNED))
        meet_integer(&trail, type, integer_hint(access) != HINT_INTEGER, step);
    else if (!is_loaded && is_small_integer(constant_behind(pass, value), info->bits))
        meet_integer(&trail, type, false, step);
    follow(&trail, value, step);
    walk(&trail);
    if (trail.float_type || (info->class == PTX_CLASS_FLOAT && !trail.is_in_vector))
        return (struct element_evidence){.type = trail.float_type ? trail.float_type : float_element(type)};
    return trail.meets_float || trail.is_address ? (struct element_evidence){0} : trail.integer;
}

/* A matrix's type is stated, and that of its registers tells nothing. */
static struct element_evidence judge_matrix(const struct ptx_stmt *access)
{
    const struct ptx_type_info *info = ptx_type_info(access->mnemonic->types[0]);
    return (struct element_evidence){
        .type = info->class == PTX_CLASS_FLOAT
                    ? float_element(access->mnemonic->types[0])
                    : element_integer(info->bits / 8, info->class == PTX_CLASS_SIGNED)};
}

struct element_evidence element_flow_judge(const struct pass *pass, const struct ptx_stmt *access)
{
    enum ptx_opcode opcode = ptx_opcode(access);
    bool is_loaded = opcode == PTX_OP_LD || opcode == PTX_OP_LDU;
    if (opcode == PTX_OP_WMMA)
        return judge_matrix(access);
    uint32_t place = is_loaded ? 0 : opcode == PTX_OP_ATOM ? 2 + ptx_has(access, "cas") : 1;
    struct element_evidence evidence = {0};
    if (place >= access->count ||
        !(is_loaded || opcode == PTX_OP_ST || opcode == PTX_OP_ATOM || opcode == PTX_OP_RED))
        return evidence;
    const struct ptx_operand *values = &access->operands[place];
    for (uint32_t i = 0; i < ptx_element_count(values); i++)
        evidence =
            evidence_combine(evidence, judge_value(pass, access, ptx_element_at(values, i), is_loaded));
    return evidence;
}
