/* A clamp chooses between an index and a limit, which is the one of the two that varies less. Each that an
 * address comes from gets a predicate, which says whether it took the limit when it last ran. */
#include "core/instrument/clamps.h"

#include "core/instrument/value_use.h"

enum { MOST_DEPTH = 32, MOST_CLAMPS = 8 };

enum variation { VARIATION_UNKNOWN, VARIES_BY_LAUNCH, VARIES_BY_BLOCK_OR_TURN, VARIES_BY_THREAD };

struct clamped_value {
    enum variation variation;
    bool is_examined;
    struct ptx_operand takes_limit; /* no symbol if it is no clamp */
    uint32_t search;                /* the latest that has met it */
};

struct clamps {
    struct pass *pass;
    const struct ptx_dataflow *data;
    struct clamped_value *values;
    uint32_t searches;
};

struct clamps *clamps_new(struct pass *pass, const struct ptx_dataflow *data)
{
    struct clamps clamps = {pass, data, ARENA_ARRAY(pass->arena, struct clamped_value, data->all.count), 0};
    return arena_copy(pass->arena, &clamps, sizeof clamps);
}

/* ---- What a value comes from ---- */

/* Of the call whose result `load` takes, in order. Empty for any other instruction. */
static ptx_stmts argument_stores(const struct clamps *clamps, const struct ptx_stmt *load,
                                 const struct ptx_stmt **call)
{
    ptx_stmts stores = {0};
    const struct ptx_symbol *result = step_of(load) == STEP_LOAD ? ptx_address_of(load)->symbol : NULL;
    if (!result || result->kind != PTX_SYM_VARIABLE || result->variable->space != PTX_PARAM ||
        !result->variable->declaration)
        return stores;
    struct ptx_stmt *first = load->previous;
    while (first && !step_of(first))
        first = first->previous;
    if (!first || ptx_opcode(first) != PTX_OP_CALL)
        return stores;
    *call = first;
    while (first->previous && first->previous->kind != PTX_STMT_LABEL &&
           (!step_of(first->previous) ||
            (step_of(first->previous) == STEP_STORE && first->previous->mnemonic->spaces[0] == PTX_PARAM)))
        first = first->previous;
    for (; first != *call; first = first->next)
        if (step_of(first))
            VEC_PUSH(clamps->pass->arena, stores, first);
    return stores;
}

static ptx_values sources_of(const struct clamps *clamps, const struct ptx_value *value)
{
    if (value->kind != PTX_VALUE_RESULT)
        return value->inputs;
    const struct ptx_stmt *call;
    ptx_stmts stores = argument_stores(clamps, value->instr, &call);
    ptx_values arguments = {0};
    VEC_EACH (store, stores)
        VEC_EACH (read, clamps->data->reads[(*store)->position])
            VEC_PUSH(clamps->pass->arena, arguments, *read);
    return stores.count ? arguments : clamps->data->reads[value->instr->position];
}

static enum variation variation_of_special(const struct ptx_symbol *symbol)
{
    const char *name = symbol && symbol->kind == PTX_SYM_SPECIAL ? symbol->name : "";
    return starts_with(name, "%tid") || same_text(name, "%laneid") ? VARIES_BY_THREAD
           : starts_with(name, "%ctaid")                           ? VARIES_BY_BLOCK_OR_TURN
                                                                   : VARIES_BY_LAUNCH;
}

static enum variation variation_of(struct clamps *clamps, const struct ptx_value *value, uint32_t depth)
{
    if (!value || depth > MOST_DEPTH)
        return value ? VARIES_BY_THREAD : VARIES_BY_LAUNCH;
    enum variation *known = &clamps->values[value->index].variation, most = VARIES_BY_LAUNCH;
    if (*known)
        return *known;
    /* This is seen only by a value that comes round a loop. */
    *known = VARIES_BY_BLOCK_OR_TURN;
    if (value->kind == PTX_VALUE_RESULT && value->instr->count == 2)
        most = variation_of_special(value->instr->operands[1].symbol);
    ptx_values sources = sources_of(clamps, value);
    VEC_EACH (source, sources) {
        enum variation own = variation_of(clamps, *source, depth + 1);
        most = own > most ? own : most;
    }
    return *known = most;
}

static enum variation variation_in(struct clamps *clamps, const struct ptx_stmt *instr, uint32_t place)
{
    const struct ptx_symbol *reg = ptx_register_of(&instr->operands[place]);
    return variation_of(clamps, reg ? ptx_value_read(clamps->data, instr, reg) : NULL, 0);
}

/* ---- The kinds of clamp. Each gives its predicate, or one with no symbol. ---- */

static struct ptx_operand new_predicate(struct clamps *clamps)
{
    struct ptx_builder *builder = &clamps->pass->builder;
    ptx_build_before(builder, clamps->pass->entry);
    return PTX_VALUE(builder, PTX_PRED, "mov.pred", ptx_int(0));
}

/* The two operands are `first`'s at place 1, and `second`'s at `place`. */
struct comparison {
    enum ptx_opcode opcode;
    enum ptx_type type;
    struct ptx_stmt *first, *second;
    uint32_t place;
};

static struct ptx_operand watch_comparison(struct clamps *clamps, struct comparison of)
{
    struct ptx_builder *builder = &clamps->pass->builder;
    int order = (int)variation_in(clamps, of.first, 1) - (int)variation_in(clamps, of.second, of.place);
    if (!order || (of.opcode == PTX_OP_REM && order < 0))
        return (struct ptx_operand){0};
    const char *test = of.opcode == PTX_OP_REM                    ? "setp.ge"
                       : (of.opcode == PTX_OP_MIN) == (order > 0) ? "setp.gt"
                                                                  : "setp.lt";
    struct ptx_operand takes_limit = new_predicate(clamps);
    ptx_build_before(builder, of.first);
    PTX_EMIT(builder, ptx_typed(builder, test, of.type), takes_limit, of.first->operands[1],
             of.second->operands[of.place]);
    return takes_limit;
}

static struct ptx_operand watch_selection(struct clamps *clamps, struct ptx_stmt *select)
{
    int order = (int)variation_in(clamps, select, 1) - (int)variation_in(clamps, select, 2);
    if (!order)
        return (struct ptx_operand){0};
    struct ptx_operand takes_limit = new_predicate(clamps), condition = select->operands[3];
    ptx_build_before(&clamps->pass->builder, select);
    PTX_EMIT(&clamps->pass->builder, (order > 0) != condition.negated ? "not.pred" : "mov.pred", takes_limit,
             ptx_sym(condition.symbol));
    return takes_limit;
}

/* A debug build selects with branches. */
static struct ptx_operand watch_join(struct clamps *clamps, const struct ptx_value *join)
{
    struct ptx_builder *builder = &clamps->pass->builder;
    struct ptx_block **from = join->block->predecessors.items;
    bool is_index[2];
    for (uint32_t i = 0; i < 2; i++) {
        if (join->inputs.count != 2 || !from[i]->instrs.count ||
            ptx_dominates(join->block, from[i], PTX_FORWARD))
            return (struct ptx_operand){0};
        is_index[i] = variation_of(clamps, join->inputs.items[i], 0) == VARIES_BY_THREAD;
    }
    if (is_index[0] == is_index[1])
        return (struct ptx_operand){0};
    struct ptx_operand takes_limit = new_predicate(clamps);
    for (uint32_t i = 0; i < 2; i++) {
        struct ptx_stmt *last = from[i]->instrs.items[from[i]->instrs.count - 1];
        (ptx_ends_block(last) ? ptx_build_before : ptx_build_after)(builder, last);
        PTX_EMIT(builder, "mov.pred", takes_limit, ptx_int(!is_index[i]));
    }
    return takes_limit;
}

static bool is_integer_word(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_INTEGER ||
           (step_width(operand) == 32 && operand->symbol->type != PTX_F32);
}

/* And it calls functions for the rest. */
static struct ptx_operand watch_call(struct clamps *clamps, const struct ptx_stmt *load)
{
    const struct ptx_stmt *call = NULL;
    ptx_stmts stores = argument_stores(clamps, load, &call);
    const char *name = stores.count == 2 && survey_callee(call) ? survey_callee(call)->symbol->name : "";
    bool is_min = same_text(name, "min");
    if ((!is_min && !same_text(name, "max")) || stores.items[0]->mnemonic->types[0] != PTX_B32 ||
        stores.items[1]->mnemonic->types[0] != PTX_B32 || !is_integer_word(&stores.items[0]->operands[1]) ||
        !is_integer_word(&stores.items[1]->operands[1]))
        return (struct ptx_operand){0};
    return watch_comparison(clamps, (struct comparison){is_min ? PTX_OP_MIN : PTX_OP_MAX, PTX_S32,
                                                        stores.items[0], stores.items[1], 1});
}

static struct ptx_operand watch(struct clamps *clamps, const struct ptx_value *value)
{
    if (value->kind == PTX_VALUE_JOIN)
        return watch_join(clamps, value);
    struct ptx_stmt *instr = value->kind == PTX_VALUE_RESULT ? value->instr : NULL;
    if (!instr || instr->guard || !step_of(instr))
        return (struct ptx_operand){0};
    enum ptx_opcode opcode = ptx_opcode(instr);
    const struct ptx_type_info *type = ptx_type_info(instr->mnemonic->types[0]);
    if (step_of(instr) == STEP_SELECT)
        return watch_selection(clamps, instr);
    if ((opcode == PTX_OP_MIN || opcode == PTX_OP_MAX || opcode == PTX_OP_REM) && instr->count == 3 &&
        type->class != PTX_CLASS_FLOAT && type->lanes == 1)
        return watch_comparison(clamps,
                                (struct comparison){opcode, instr->mnemonic->types[0], instr, instr, 2});
    return watch_call(clamps, instr);
}

/* ---- Addresses ---- */

static void collect(struct clamps *clamps, const struct ptx_value *value, ptx_symbols *found, uint32_t depth)
{
    struct clamped_value *own = value ? &clamps->values[value->index] : NULL;
    if (!own || own->search == clamps->searches || depth > MOST_DEPTH || found->count == MOST_CLAMPS ||
        value->reg->type == PTX_PRED)
        return;
    own->search = clamps->searches;
    if (!own->is_examined)
        own->takes_limit = watch(clamps, value);
    own->is_examined = true;
    if (own->takes_limit.symbol)
        VEC_PUSH(clamps->pass->arena, *found, own->takes_limit.symbol);
    ptx_values sources = sources_of(clamps, value);
    VEC_EACH (source, sources)
        collect(clamps, *source, found, depth + 1);
}

struct ptx_operand clamps_emit_is_clamped(struct clamps *clamps, const struct access *access)
{
    struct ptx_builder *builder = &clamps->pass->builder;
    struct ptx_stmt *cursor = builder->before;
    clamps->searches++;
    ptx_symbols found = {0};
    collect(clamps, ptx_value_read(clamps->data, access->instr, access->address.symbol), &found, 0);
    ptx_build_before(builder, cursor);
    struct ptx_operand any = {0};
    VEC_EACH (each, found)
        any = any.symbol ? PTX_VALUE(builder, PTX_PRED, "or.pred", any, ptx_sym(*each)) : ptx_sym(*each);
    return any;
}
