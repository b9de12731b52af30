/* Finds the shared variables that floats can be followed through. */
#include "core/instrument/access.h"
#include "core/instrument/float_flow.h"

struct search {
    struct float_flow *flow;
    struct roots *roots;
    VEC(struct float_variable *) variables;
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
    struct float_variable wanted = {variable_is_dynamic(symbol) ? NULL : symbol, true, 0};
    VEC_EACH (known, search->variables)
        if ((*known)->symbol == wanted.symbol)
            return *known;
    struct arena *arena = search->flow->pass->arena;
    VEC_PUSH(arena, search->variables, arena_copy(arena, &wanted, sizeof wanted));
    return search->variables.items[search->variables.count - 1];
}

static bool can_be_followed(const struct search *search, const struct ptx_stmt *instr)
{
    if (ptx_opcode(instr) != PTX_OP_LD)
        return ptx_opcode(instr) == PTX_OP_ST;
    for (uint32_t i = 0; i < ptx_element_count(instr->operands); i++) {
        const struct ptx_operand *result = ptx_element_at(instr->operands, i);
        if (!float_is(search->flow, result, FLOAT_TYPED) &&
            ptx_uses_of(&search->flow->pass->uses, result->symbol)->reads.count)
            return false;
    }
    return true;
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
    variable->is_followed &= can_be_followed(search, instr);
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
