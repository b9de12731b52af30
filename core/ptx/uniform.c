/* Every value starts as uniform and is lowered at most twice, by what it is made from or by a jump. */
#include "core/ptx/uniform.h"

struct solver {
    struct arena *arena;
    struct ptx_uniform *uniform;
    ptx_values lowered;
    uint8_t *jumps, *joins; /* the uniformity of where each block goes, and of how it is reached */
    uint32_t *seen, search;
    ptx_blocks work;
};

static enum ptx_uniformity lesser(enum ptx_uniformity a, enum ptx_uniformity b)
{
    return a < b ? a : b;
}

static enum ptx_uniformity of_special(const char *name)
{
    static const char *const varying[] = {"%tid", "%lane", "%clock", "%globaltimer", "%pm"};
    for (size_t i = 0; i < COUNT_OF(varying); i++)
        if (starts_with(name, varying[i]))
            return PTX_VARYING;
    return same_text(name, "%warpid") || same_text(name, "%smid") ? PTX_WARP_UNIFORM : PTX_BLOCK_UNIFORM;
}

enum ptx_uniformity ptx_uniformity_of(const struct ptx_uniform *uniform, const struct ptx_stmt *instr,
                                      const struct ptx_symbol *symbol)
{
    if (!symbol)
        return PTX_BLOCK_UNIFORM;
    if (symbol->kind == PTX_SYM_SPECIAL)
        return of_special(symbol->name);
    if (symbol->kind != PTX_SYM_REGISTER)
        return symbol->kind == PTX_SYM_UNDECLARED ? PTX_VARYING : PTX_BLOCK_UNIFORM;
    const struct ptx_value *value = ptx_value_read(uniform->data, instr, symbol);
    return value ? uniform->values[value->index] : PTX_VARYING;
}

struct reading {
    const struct ptx_uniform *uniform;
    const struct ptx_stmt *instr;
    enum ptx_uniformity least;
};

static void read_symbol(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct reading *reading = context;
    if (use & PTX_READ && reading->least != PTX_VARYING)
        reading->least = lesser(reading->least, ptx_uniformity_of(reading->uniform, reading->instr, *symbol));
}

enum ptx_uniformity ptx_uniformity_of_reads(const struct ptx_uniform *uniform, struct ptx_stmt *instr)
{
    struct reading reading = {uniform, instr, PTX_BLOCK_UNIFORM};
    ptx_visit_symbols(instr, read_symbol, &reading);
    return reading.least;
}

/* Warps read at different times, so only memory that cannot change is the same for a block. */
static enum ptx_uniformity of_memory(const struct ptx_function *function, const struct ptx_stmt *load)
{
    const struct ptx_operand *address = ptx_address_of(load);
    const struct ptx_symbol *base = address ? address->symbol : NULL;
    bool is_of_call = base && base->kind == PTX_SYM_VARIABLE && base->variable->declaration;
    switch (load->mnemonic->spaces[0]) {
    case PTX_PARAM:
        return function->is_kernel && !is_of_call ? PTX_BLOCK_UNIFORM : PTX_VARYING;
    case PTX_CONST:
        return PTX_BLOCK_UNIFORM;
    case PTX_GLOBAL:
    case PTX_SHARED:
        return ptx_has(load, "nc") || ptx_opcode(load) == PTX_OP_LDU ? PTX_BLOCK_UNIFORM : PTX_WARP_UNIFORM;
    default:
        return PTX_VARYING;
    }
}

static bool is_literal(const struct ptx_stmt *instr, uint32_t index, uint32_t bits)
{
    return index < instr->count && instr->operands[index].kind == PTX_OPERAND_INTEGER &&
           (uint32_t)instr->operands[index].bits == bits;
}

static bool is_broadcast(const struct ptx_uniform *uniform, const struct ptx_stmt *shuffle)
{
    return ptx_has(shuffle, "idx") && is_literal(shuffle, 3, 31) && is_literal(shuffle, 4, UINT32_MAX) &&
           ptx_uniformity_of(uniform, shuffle, shuffle->operands[2].symbol) != PTX_VARYING;
}

static enum ptx_uniformity of_results(const struct ptx_uniform *uniform, struct ptx_stmt *instr)
{
    enum ptx_uniformity guard = ptx_uniformity_of(uniform, instr, instr->guard);
    switch (ptx_opcode(instr)) {
    case PTX_OP_LD:
    case PTX_OP_LDU:
        return lesser(of_memory(uniform->data->flow->function, instr),
                      ptx_uniformity_of_reads(uniform, instr));
    case PTX_OP_BAR:
    case PTX_OP_BARRIER: /* a fourth operand is a count of threads */
        return lesser(guard, instr->count == 3 ? PTX_BLOCK_UNIFORM : PTX_WARP_UNIFORM);
    case PTX_OP_VOTE:
    case PTX_OP_REDUX:
        return lesser(guard, is_literal(instr, 2, UINT32_MAX) ? PTX_WARP_UNIFORM : PTX_VARYING);
    case PTX_OP_SHFL:
        return lesser(guard, is_broadcast(uniform, instr) ? PTX_WARP_UNIFORM : PTX_VARYING);
    default:
        return instr->mnemonic->traits & PTX_PURE ? ptx_uniformity_of_reads(uniform, instr) : PTX_VARYING;
    }
}

static void lower(struct solver *solver, struct ptx_value *value, enum ptx_uniformity level)
{
    if (level >= solver->uniform->values[value->index])
        return;
    solver->uniform->values[value->index] = level;
    VEC_PUSH(solver->arena, solver->lowered, value);
}

static void reach(struct solver *solver, struct ptx_block *block, enum ptx_uniformity level)
{
    if (solver->seen[block->index] == solver->search)
        return;
    solver->seen[block->index] = solver->search;
    VEC_PUSH(solver->arena, solver->work, block);
    if (level >= solver->joins[block->index])
        return;
    solver->joins[block->index] = level;
    VEC_EACH (join, solver->uniform->data->joins[block->index])
        lower(solver, *join, level);
}

/* Threads that part at a jump may meet on its targets' iterated frontier, up to where they all must. That
 * includes the head of a loop that they leave at different times. */
static void part_at(struct solver *solver, const struct ptx_block *block, enum ptx_uniformity level)
{
    if (level >= solver->jumps[block->index])
        return;
    solver->jumps[block->index] = level;
    solver->search++;
    VEC_EACH (target, block->successors)
        reach(solver, *target, level);
    while (solver->work.count) {
        const struct ptx_block *at = solver->work.items[--solver->work.count];
        if (at != block->dominance[PTX_BACKWARD].parent)
            VEC_EACH (join, at->dominance[PTX_FORWARD].frontier)
                reach(solver, *join, level);
    }
}

static void update(struct solver *solver, struct ptx_stmt *instr)
{
    const struct ptx_dataflow *data = solver->uniform->data;
    const struct ptx_block *block = ptx_block_of(data->flow, instr);
    if (instr == ptx_branch_of(block))
        part_at(solver, block, ptx_uniformity_of_reads(solver->uniform, instr));
    enum ptx_uniformity level = of_results(solver->uniform, instr);
    VEC_EACH (result, data->writes[instr->position])
        lower(solver, *result, level);
}

static uint8_t *all_uniform(struct arena *arena, uint32_t count)
{
    return memset(ARENA_ARRAY(arena, uint8_t, count), PTX_BLOCK_UNIFORM, count);
}

struct ptx_uniform *ptx_find_uniform(struct arena *arena, const struct ptx_dataflow *data)
{
    struct ptx_uniform *uniform = ARENA_NEW(arena, struct ptx_uniform);
    *uniform = (struct ptx_uniform){data, all_uniform(arena, data->all.count)};
    uint32_t blocks = data->flow->count + 1;
    struct solver solver = {
        .arena = arena,
        .uniform = uniform,
        .jumps = all_uniform(arena, blocks),
        .joins = all_uniform(arena, blocks),
        .seen = ARENA_ARRAY(arena, uint32_t, blocks),
    };
    VEC_EACH (value, data->all)
        if ((*value)->kind == PTX_VALUE_UNDEFINED ||
            ((*value)->kind == PTX_VALUE_PARAMETER && !data->flow->function->is_kernel))
            lower(&solver, *value, PTX_VARYING);
    VEC_EACH (block, data->flow->order)
        VEC_EACH (instr, (*block)->instrs)
            update(&solver, *instr);
    while (solver.lowered.count) {
        const struct ptx_value *value = solver.lowered.items[--solver.lowered.count];
        VEC_EACH (heir, value->heirs)
            lower(&solver, *heir, uniform->values[value->index]);
        VEC_EACH (reader, value->readers)
            update(&solver, *reader);
    }
    return uniform;
}
