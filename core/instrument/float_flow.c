#include "core/instrument/float_flow.h"

static bool is_checked_type(enum ptx_type type)
{
    return type == PTX_F32 || type == PTX_F64;
}

static bool is_followed(const struct ptx_symbol *symbol)
{
    if (!symbol || symbol->kind != PTX_SYM_REGISTER || symbol->vector > 1)
        return false;
    return ptx_type_info(symbol->type)->bits == 32 || ptx_type_info(symbol->type)->bits == 64;
}

enum ptx_type float_type_of(const struct ptx_symbol *symbol)
{
    return ptx_type_info(symbol->type)->bits == 64 ? PTX_F64 : PTX_F32;
}

struct ptx_operand float_operand(struct pass *pass, struct ptx_symbol *symbol)
{
    if (is_checked_type(symbol->type) || ptx_type_info(symbol->type)->class == PTX_CLASS_BITS)
        return ptx_sym(symbol);
    struct ptx_symbol *bits =
        ptx_new_register(&pass->builder, float_type_of(symbol) == PTX_F64 ? PTX_B64 : PTX_B32);
    ptx_emit_move(&pass->builder, bits, ptx_sym(symbol));
    return ptx_sym(bits);
}

bool float_is(const struct float_flow *flow, const struct ptx_operand *operand, unsigned marks)
{
    const struct ptx_symbol *symbol = operand->symbol;
    return operand->kind == PTX_OPERAND_SYMBOL && is_followed(symbol) && symbol->index < flow->count &&
           (flow->marks[symbol->index] & marks) == marks;
}

static bool is_private(const struct pass *pass, const struct ptx_stmt *access)
{
    enum ptx_space space = access->mnemonic->spaces[0];
    const struct ptx_operand *address = ptx_address_of(access);
    if (!address || (space != PTX_PARAM && space != PTX_GENERIC))
        return space == PTX_LOCAL;
    const struct ptx_symbol *variable = pass_fixed_address(pass, address).variable;
    if (space == PTX_GENERIC)
        return variable && variable->variable->space == PTX_LOCAL;
    /* A kernel's own parameters come from outside. */
    return variable && (variable->variable->declaration || !pass->original->is_kernel);
}

struct flow float_flow_of(const struct pass *pass, const struct ptx_stmt *instr)
{
    static const enum flow_kind float_only[PTX_OP_COUNT] = {
        [PTX_OP_ADD] = FLOW_ARITHMETIC, [PTX_OP_SUB] = FLOW_ARITHMETIC,  [PTX_OP_MUL] = FLOW_ARITHMETIC,
        [PTX_OP_FMA] = FLOW_ARITHMETIC, [PTX_OP_MAD] = FLOW_ARITHMETIC,  [PTX_OP_DIV] = FLOW_ARITHMETIC,
        [PTX_OP_RCP] = FLOW_ARITHMETIC, [PTX_OP_SQRT] = FLOW_ARITHMETIC, [PTX_OP_RSQRT] = FLOW_ARITHMETIC,
        [PTX_OP_SIN] = FLOW_ARITHMETIC, [PTX_OP_COS] = FLOW_ARITHMETIC,  [PTX_OP_LG2] = FLOW_ARITHMETIC,
        [PTX_OP_EX2] = FLOW_ARITHMETIC, [PTX_OP_TANH] = FLOW_ARITHMETIC, [PTX_OP_MIN] = FLOW_EXTREME,
        [PTX_OP_MAX] = FLOW_EXTREME,    [PTX_OP_ABS] = FLOW_COPY,        [PTX_OP_NEG] = FLOW_COPY,
    };
    const struct flow none = {FLOW_NONE, 0, 0};
    const enum ptx_type *types = instr->mnemonic->types;
    if (instr->count < 2)
        return none;
    switch (ptx_opcode(instr)) {
    case PTX_OP_MOV:
        return (struct flow){instr->operands[0].count || instr->operands[1].count ? FLOW_BITS : FLOW_COPY, 1,
                             1};
    case PTX_OP_COPYSIGN:
        return (struct flow){FLOW_COPY, instr->count - 1, 1};
    case PTX_OP_SELP:
        return instr->count == 4 ? (struct flow){FLOW_SELECT, 1, 2} : none;
    case PTX_OP_SHFL:
        return (struct flow){FLOW_SHUFFLE, 1, 1};
    case PTX_OP_AND:
    case PTX_OP_OR:
    case PTX_OP_XOR:
        return (struct flow){FLOW_BITS, 1, instr->count - 1};
    case PTX_OP_CVT:
        return is_checked_type(types[0]) && is_checked_type(types[1]) ? (struct flow){FLOW_ARITHMETIC, 1, 1}
                                                                      : none;
    case PTX_OP_LD:
        return is_private(pass, instr) ? (struct flow){FLOW_PRIVATE, 0, 0} : none;
    default:
        // NOLINTNEXTLINE(clang-analyzer-core.uninitialized.Branch): every opcode is in the table
        if (!is_checked_type(types[0]) || !float_only[ptx_opcode(instr)])
            return none;
        return (struct flow){float_only[ptx_opcode(instr)], 1, instr->count - 1};
    }
}

const struct ptx_operand *float_kept_privately(const struct pass *pass, const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_ST && instr->count > 1 && is_private(pass, instr) ? &instr->operands[1]
                                                                                         : NULL;
}

static struct ptx_operand operands_from(const struct ptx_stmt *instr, uint32_t first, uint32_t count)
{
    if (first + count > instr->count)
        count = 0;
    if (count == 1 && instr->operands[first].kind == PTX_OPERAND_VECTOR)
        return instr->operands[first];
    return (struct ptx_operand){
        .kind = PTX_OPERAND_VECTOR, .count = count, .items = count ? instr->operands + first : NULL};
}

/* Math functions turn values that they will discard into integers, on the way to their result. */
static bool converts_for_good(const struct float_flow *flow, const struct ptx_stmt *cvt)
{
    const enum ptx_type *types = cvt->mnemonic->types;
    if (cvt->count < 2 || is_checked_type(types[0]) || !is_checked_type(types[1]))
        return false;
    if (ptx_type_info(types[0])->class == PTX_CLASS_FLOAT)
        return !ptx_has(cvt, "satfinite") && !ptx_has(cvt, "sat") && !ptx_has(cvt, "relu");
    return !float_is(flow, cvt->operands, FLOAT_FEEDS);
}

struct ptx_operand float_escaping(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    switch (ptx_opcode(instr)) {
    case PTX_OP_ST:
    case PTX_OP_RED:
        return operands_from(instr, 1, !is_private(flow->pass, instr));
    case PTX_OP_ATOM:
        return operands_from(instr, 2 + ptx_has(instr, "cas"), 1);
    case PTX_OP_CVT:
        return operands_from(instr, 1, converts_for_good(flow, instr) ? instr->count - 1 : 0);
    default:
        return operands_from(instr, 0, 0);
    }
}

/* Marks spread from register to register along some kinds of instruction. */
struct spread {
    struct float_flow *flow;
    unsigned mark;
    ptx_symbols pending;
};

static void mark(struct spread *spread, const struct ptx_operand *operand)
{
    for (uint32_t i = 0; operand && i < ptx_element_count(operand); i++) {
        const struct ptx_operand *element = ptx_element_at(operand, i);
        if (!float_is(spread->flow, element, 0) || float_is(spread->flow, element, spread->mark))
            continue;
        spread->flow->marks[element->symbol->index] |= spread->mark;
        VEC_PUSH(spread->flow->pass->arena, spread->pending, element->symbol);
    }
}

static void mark_sources(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    for (uint32_t i = 0; i < flow.count; i++)
        mark(spread, &instr->operands[flow.first + i]);
}

static bool has_marked_source(const struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    for (const struct ptx_operand *source = instr->operands + flow.first;
         source < instr->operands + flow.first + flow.count; source++)
        for (uint32_t i = 0; i < ptx_element_count(source); i++)
            if (float_is(spread->flow, ptx_element_at(source, i), spread->mark))
                return true;
    return false;
}

/* The operands that a mark passes through; none for an instruction that stops it. */
static struct flow passage(const struct spread *spread, const struct ptx_stmt *instr)
{
    struct flow flow = float_flow_of(spread->flow->pass, instr);
    bool changes_width = flow.kind == FLOW_BITS && ptx_opcode(instr) == PTX_OP_MOV;
    if (spread->mark == FLOAT_FEEDS && instr->mnemonic->traits & PTX_PURE && instr->count)
        return (struct flow){FLOW_BITS, 1, instr->count - 1};
    if ((spread->mark == FLOAT_TYPED && changes_width) ||
        (spread->mark == FLOAT_COMPUTED && flow.kind == FLOW_BITS))
        flow.count = 0;
    return flow;
}

enum direction { FORWARDS = 1, BACKWARDS = 2 };
typedef void seeder(struct spread *spread, const struct ptx_stmt *instr, struct flow flow);

static void spread_mark(struct float_flow *flow, unsigned which, unsigned directions, seeder *seed)
{
    struct spread spread = {.flow = flow, .mark = which};
    PTX_EACH_INSTR (instr, flow->pass->builder.function->body)
        seed(&spread, instr, float_flow_of(flow->pass, instr));
    while (spread.pending.count) {
        const struct ptx_register_uses *uses =
            ptx_uses_of(&flow->pass->uses, spread.pending.items[--spread.pending.count]);
        if (directions & BACKWARDS)
            VEC_EACH (write, uses->writes)
                mark_sources(&spread, *write, passage(&spread, *write));
        if (directions & FORWARDS)
            VEC_EACH (read, uses->reads)
                if (has_marked_source(&spread, *read, passage(&spread, *read)))
                    mark(&spread, ptx_result_of(*read));
    }
}

static void seed_typed(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    const enum ptx_type *types = instr->mnemonic->types;
    if (opcode == PTX_OP_CVT && is_checked_type(types[1]))
        mark_sources(spread, instr, (struct flow){FLOW_NONE, 1, instr->count ? instr->count - 1 : 0});
    if (!is_checked_type(types[0]))
        return;
    if (flow.kind || opcode == PTX_OP_LD)
        mark(spread, ptx_result_of(instr));
    mark_sources(spread, instr, flow);
    if (opcode == PTX_OP_ST && instr->count > 1)
        mark(spread, &instr->operands[1]);
}

static void seed_feeds(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (flow.kind == FLOW_ARITHMETIC)
        mark_sources(spread, instr, flow);
}

static void mark_typed(struct spread *spread, const struct ptx_operand *operand, unsigned also)
{
    for (uint32_t i = 0; operand && i < ptx_element_count(operand); i++)
        if (float_is(spread->flow, ptx_element_at(operand, i), also))
            mark(spread, ptx_element_at(operand, i));
}

static void seed_computed(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    if (flow.kind == FLOW_ARITHMETIC || flow.kind == FLOW_PRIVATE)
        mark_typed(spread, ptx_result_of(instr), FLOAT_TYPED);
}

static void seed_born(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    seed_computed(spread, instr, flow);
    for (uint32_t i = 0; i < flow.count; i++) {
        enum ptx_operand_kind kind = instr->operands[flow.first + i].kind;
        if (kind == PTX_OPERAND_F32 || kind == PTX_OPERAND_F64)
            mark_typed(spread, ptx_result_of(instr), FLOAT_TYPED);
    }
}

static void seed_tracked(struct spread *spread, const struct ptx_stmt *instr, struct flow flow)
{
    (void)flow;
    struct ptx_operand escaping = float_escaping(spread->flow, instr);
    mark_typed(spread, &escaping, FLOAT_BORN);
    mark_typed(spread, float_kept_privately(spread->flow->pass, instr), FLOAT_TYPED);
}

struct float_flow float_flow_find(struct pass *pass)
{
    struct float_flow flow = {pass, ARENA_ARRAY(pass->arena, uint8_t, pass->uses.count), pass->uses.count};
    spread_mark(&flow, FLOAT_TYPED, FORWARDS | BACKWARDS, seed_typed);
    spread_mark(&flow, FLOAT_FEEDS, BACKWARDS, seed_feeds);
    spread_mark(&flow, FLOAT_COMPUTED, FORWARDS, seed_computed);
    spread_mark(&flow, FLOAT_BORN, FORWARDS, seed_born);
    spread_mark(&flow, FLOAT_TRACKED, BACKWARDS, seed_tracked);
    return flow;
}
