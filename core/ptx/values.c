/* Joins go on the iterated dominance frontiers, as in Cytron et al. Only those that something uses get their
 * inputs: a block that a thousand early exits jump to would otherwise cost a thousand for each register. */
#include "core/ptx/values.h"

/* From `time` on in the walk of the dominator tree, the register holds `value`. */
struct change {
    uint32_t time;
    struct ptx_value *value;
};

struct history {
    ptx_blocks writers;
    bool is_named;
    /* A block that overwrites it and dominates every mention, so that it is dead elsewhere; or NULL. */
    const struct ptx_block *home;
    VEC(struct change) changes;
};

struct naming {
    struct arena *arena;
    struct ptx_dataflow *data;
    struct history *registers;
    struct ptx_block *block;
    struct ptx_stmt *instr;
    ptx_values hidden; /* a stack of the values that the blocks being walked have replaced */
    ptx_values wanted; /* joins whose inputs are still to be found */
};

static void note_mention(const struct naming *naming, struct history *history)
{
    history->is_named = true;
    if (history->home && !ptx_dominates(history->home, naming->block, PTX_FORWARD))
        history->home = NULL;
}

static void note_reader(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct naming *naming = context;
    if ((*symbol)->kind == PTX_SYM_REGISTER && use & PTX_READ)
        note_mention(naming, &naming->registers[(*symbol)->index]);
}

static void note_writer(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct naming *naming = context;
    if ((*symbol)->kind != PTX_SYM_REGISTER || !(use & PTX_WRITTEN))
        return;
    struct history *history = &naming->registers[(*symbol)->index];
    VEC_PUSH(naming->arena, history->writers, naming->block);
    if (!history->is_named && !naming->instr->guard)
        history->home = naming->block;
    note_mention(naming, history);
}

static struct ptx_value *new_value(struct naming *naming, enum ptx_value_kind kind, struct ptx_symbol *reg,
                                   struct ptx_block *block)
{
    struct ptx_value *value = ARENA_NEW(naming->arena, struct ptx_value);
    *value = (struct ptx_value){.kind = kind, .index = naming->data->all.count, .reg = reg, .block = block};
    VEC_PUSH(naming->arena, naming->data->all, value);
    return value;
}

static void place_joins(struct naming *naming, struct ptx_symbol *reg, const struct ptx_symbol **placed)
{
    ptx_blocks *work = &naming->registers[reg->index].writers;
    const struct ptx_block *home = naming->registers[reg->index].home;
    while (work->count) {
        const struct ptx_block *writer = work->items[--work->count];
        VEC_EACH (join, writer->dominance[PTX_FORWARD].frontier) {
            if (placed[(*join)->index] == reg ||
                (home && (*join == home || !ptx_dominates(home, *join, PTX_FORWARD))))
                continue;
            placed[(*join)->index] = reg;
            VEC_PUSH(naming->arena, naming->data->joins[(*join)->index],
                     new_value(naming, PTX_VALUE_JOIN, reg, *join));
            VEC_PUSH(naming->arena, *work, *join);
        }
    }
}

static struct ptx_value *current(const struct naming *naming, const struct ptx_symbol *reg)
{
    const struct history *history = &naming->registers[reg->index];
    return history->changes.items[history->changes.count - 1].value;
}

static void record(struct naming *naming, struct ptx_value *value, uint32_t time)
{
    VEC_PUSH(naming->arena, naming->registers[value->reg->index].changes, (struct change){time, value});
}

static void define(struct naming *naming, struct ptx_value *value)
{
    VEC_PUSH(naming->arena, naming->hidden, current(naming, value->reg));
    record(naming, value, naming->block->dominance[PTX_FORWARD].enter);
}

static struct ptx_value *used(struct naming *naming, struct ptx_value *value)
{
    if (value->kind == PTX_VALUE_JOIN && !value->readers.count && !value->heirs.count)
        VEC_PUSH(naming->arena, naming->wanted, value);
    return value;
}

static struct ptx_value *inherited(struct naming *naming, struct ptx_value *value, struct ptx_value *heir)
{
    used(naming, value);
    VEC_PUSH(naming->arena, value->heirs, heir);
    return value;
}

static void name_operand(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct naming *naming = context;
    struct ptx_stmt *instr = naming->instr;
    if ((*symbol)->kind != PTX_SYM_REGISTER)
        return;
    struct ptx_value *before = current(naming, *symbol);
    if (use & PTX_READ) {
        VEC_PUSH(naming->arena, naming->data->reads[instr->position], used(naming, before));
        VEC_PUSH(naming->arena, before->readers, instr);
    }
    if (use & PTX_WRITTEN) {
        struct ptx_value *result = new_value(naming, PTX_VALUE_RESULT, *symbol, naming->block);
        result->instr = instr;
        result->kept = instr->guard ? inherited(naming, before, result) : NULL;
        VEC_PUSH(naming->arena, naming->data->writes[instr->position], result);
    }
}

static void name_block(struct naming *naming, struct ptx_block *block)
{
    naming->block = block;
    VEC_EACH (join, naming->data->joins[block->index])
        define(naming, *join);
    VEC_EACH (instr, block->instrs) {
        naming->instr = *instr;
        ptx_visit_symbols(*instr, name_operand, naming);
        VEC_EACH (result, naming->data->writes[(*instr)->position])
            define(naming, *result);
    }
}

static void undo_block(struct naming *naming, const struct ptx_block *block, uint32_t depth)
{
    ptx_values *hidden = &naming->hidden;
    while (hidden->items && hidden->count > depth)
        record(naming, hidden->items[--hidden->count], block->dominance[PTX_FORWARD].leave);
}

static void walk_dominators(struct naming *naming)
{
    const struct ptx_flow *flow = naming->data->flow;
    uint32_t *visited = ARENA_ARRAY(naming->arena, uint32_t, flow->count + 1);
    uint32_t *depth = ARENA_ARRAY(naming->arena, uint32_t, flow->count + 1);
    for (struct ptx_block *block = flow->blocks; block;) {
        const struct ptx_dominance *place = &block->dominance[PTX_FORWARD];
        if (!visited[block->index]) {
            depth[block->index] = naming->hidden.count;
            name_block(naming, block);
        }
        if (visited[block->index] < place->children.count) {
            block = place->children.items[visited[block->index]++];
            continue;
        }
        undo_block(naming, block, depth[block->index]);
        block = place->parent;
    }
}

static struct ptx_value *value_leaving(const struct history *history, const struct ptx_block *block)
{
    uint32_t low = 0, high = history->changes.count;
    while (high - low > 1) {
        uint32_t middle = low + (high - low) / 2;
        *(history->changes.items[middle].time <= block->dominance[PTX_FORWARD].enter ? &low : &high) = middle;
    }
    return history->changes.items[low].value;
}

static void find_inputs(struct naming *naming, struct ptx_value *join)
{
    const struct history *history = &naming->registers[join->reg->index];
    VEC_EACH (from, join->block->predecessors)
        VEC_PUSH(naming->arena, join->inputs,
                 ptx_is_reachable(*from) ? inherited(naming, value_leaving(history, *from), join) : NULL);
}

struct ptx_dataflow *ptx_find_values(struct arena *arena, const struct ptx_flow *flow)
{
    const struct ptx_function *function = flow->function;
    struct ptx_dataflow *data = ARENA_NEW(arena, struct ptx_dataflow);
    data->flow = flow;
    data->reads = ARENA_ARRAY(arena, ptx_values, flow->positions);
    data->writes = ARENA_ARRAY(arena, ptx_values, flow->positions);
    data->joins = ARENA_ARRAY(arena, ptx_values, flow->count + 1);
    struct naming naming = {.arena = arena,
                            .data = data,
                            .registers = ARENA_ARRAY(arena, struct history, function->registers.count)};
    VEC_EACH (block, flow->order) {
        naming.block = *block;
        VEC_EACH (instr, (*block)->instrs) {
            naming.instr = *instr;
            ptx_visit_symbols(*instr, note_reader, &naming);
            ptx_visit_symbols(*instr, note_writer, &naming);
        }
    }
    const struct ptx_symbol **placed = ARENA_ARRAY(arena, const struct ptx_symbol *, flow->count + 1);
    VEC_EACH (reg, function->registers) {
        record(&naming, new_value(&naming, PTX_VALUE_UNDEFINED, *reg, flow->blocks), 0);
        place_joins(&naming, *reg, placed);
    }
    VEC_EACH (parameter, function->parameters)
        if ((*parameter)->kind == PTX_SYM_REGISTER)
            current(&naming, *parameter)->kind = PTX_VALUE_PARAMETER;
    walk_dominators(&naming);
    while (naming.wanted.count)
        find_inputs(&naming, naming.wanted.items[--naming.wanted.count]);
    return data;
}

struct ptx_value *ptx_value_read(const struct ptx_dataflow *data, const struct ptx_stmt *instr,
                                 const struct ptx_symbol *reg)
{
    VEC_EACH (value, data->reads[instr->position])
        if ((*value)->reg == reg)
            return *value;
    return NULL;
}
