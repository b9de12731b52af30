/* Finds the shared variables that floats can be followed through. */
#include "core/instrument/access.h"
#include "core/instrument/float_flow.h"

struct search {
    struct float_flow *flow;
    struct roots *roots;
    VEC(struct float_variable *) variables;
    struct map by_symbol;
    bool has_generic_shared, has_generic_stray, has_stray; /* a stray access could be to any variable */
};

struct float_variable *float_variable_of(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    uintptr_t key = (uintptr_t)instr;
    struct float_variable *variable = map_get(&flow->variables, &key, sizeof key);
    return variable && variable->is_followed ? variable : NULL;
}

static struct float_variable *variable_for(struct search *search, const struct ptx_symbol *symbol)
{
    struct float_variable wanted = {.symbol = variable_is_dynamic(symbol) ? NULL : symbol,
                                    .is_followed = true};
    struct float_variable *variable = map_get(&search->by_symbol, &wanted.symbol, sizeof(void *));
    if (variable)
        return variable;
    struct arena *arena = search->flow->pass->arena;
    variable = arena_copy(arena, &wanted, sizeof wanted);
    VEC_PUSH(arena, search->variables, variable);
    map_put(arena, &search->by_symbol, &variable->symbol, sizeof(void *), variable);
    return variable;
}

/* A store after a load starts a new run of stores. */
static void note_store(const struct float_flow *flow, struct float_variable *variable,
                       const struct ptx_operand *values)
{
    for (uint32_t i = 0; i < ptx_element_count(values); i++) {
        const struct ptx_operand *value = ptx_element_at(values, i);
        enum ptx_type format = float_format_of(flow, value);
        format = format == PTX_F64 ? format : float_packed(format);
        variable->is_mixed = variable->is_in_stores && (variable->is_mixed || format != variable->format);
        variable->format = format;
        variable->is_in_stores = true;
    }
}

/* Plain bits are taken for what the latest run of stores put there. False if that is unsure. */
static bool note_load(struct float_flow *flow, struct float_variable *variable,
                      const struct ptx_operand *results)
{
    variable->is_in_stores = false;
    for (uint32_t i = 0; i < ptx_element_count(results); i++) {
        const struct ptx_operand *result = ptx_element_at(results, i);
        if (float_is(flow, result, FLOAT_TYPED) ||
            !ptx_uses_of(&flow->pass->uses, result->symbol)->reads.count ||
            (!variable->format && !variable->is_mixed))
            continue;
        unsigned bits = ptx_type_info(result->symbol->type)->bits;
        enum ptx_type format = bits == ptx_type_info(variable->format)->bits
                                   ? variable->format
                                   : float_half_of(variable->format);
        if (variable->is_mixed || !float_is(flow, result, 0) || bits != ptx_type_info(format)->bits)
            return false;
        flow->formats[result->symbol->index] = format;
    }
    return true;
}

static bool can_be_followed(struct float_flow *flow, struct float_variable *variable,
                            const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    variable->is_shuffled |= opcode == PTX_OP_LDMATRIX || opcode == PTX_OP_STMATRIX;
    if (opcode == PTX_OP_LD || opcode == PTX_OP_LDMATRIX)
        return note_load(flow, variable, instr->operands);
    if ((opcode == PTX_OP_ST || opcode == PTX_OP_STMATRIX) && instr->count > 1) {
        note_store(flow, variable, &instr->operands[1]);
        return true;
    }
    variable->format = opcode == PTX_OP_CP ? PTX_TYPE_NONE : variable->format;
    return opcode == PTX_OP_CP || opcode == PTX_OP_MBARRIER;
}

static void note_access(struct search *search, const struct ptx_stmt *instr)
{
    const struct ptx_operand *address = ptx_address_of(instr);
    const struct root *root = address ? roots_of(search->roots, address) : NULL;
    const enum ptx_space *spaces = instr->mnemonic->spaces;
    if (!root || root->kind != ROOT_VARIABLE || root->space != PTX_SHARED || spaces[1] == PTX_SHARED) {
        search->has_stray |= !root || spaces[0] == PTX_SHARED || spaces[1] == PTX_SHARED;
        search->has_generic_stray |= root && spaces[0] == PTX_GENERIC && root->kind >= ROOT_VALUE;
        return;
    }
    struct arena *arena = search->flow->pass->arena;
    struct float_variable *variable = variable_for(search, root->symbol);
    uintptr_t key = (uintptr_t)instr;
    variable->is_followed &= can_be_followed(search->flow, variable, instr);
    map_put(arena, &search->flow->variables, arena_copy(arena, &key, sizeof key), sizeof key, variable);
}

static bool names_shared(struct pass *pass)
{
    PTX_EACH_INSTR (instr, pass->builder.function->body)
        if (instr->mnemonic->spaces[0] == PTX_SHARED)
            return true;
    return false;
}

void float_find_variables(struct float_flow *flow)
{
    struct pass *pass = flow->pass;
    /* Another function could load what this one stores. */
    if (!pass->original->is_kernel || pass->kernel->survey->callees_may_use_shared || !names_shared(pass))
        return;
    struct search search = {.flow = flow, .roots = flow->roots};
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        search.has_generic_shared |=
            ptx_opcode(instr) == PTX_OP_CVTA && instr->mnemonic->spaces[0] == PTX_SHARED;
        if (access_is_in(instr))
            note_access(&search, instr);
    }
    VEC_EACH (variable, search.variables)
        (*variable)->is_followed &=
            !search.has_stray && !(search.has_generic_stray && search.has_generic_shared);
}
