/* Finds the shared variables that floats can be followed through.
 *
 * Compilers use one variable for many things in turn, and move floats through it as plain bits. So each read
 * is matched with the latest run of stores before it, in the order of the text. */
#include "core/instrument/access.h"
#include "core/instrument/float_flow.h"

struct variable {
    struct float_variable known;
    const struct ptx_symbol *symbol; /* NULL for the dynamic memory, which has many names */
    VEC(struct float_access *) run;  /* the latest stores, until they are found to get out */
    bool is_in_run, is_mixed;
    enum ptx_type format; /* of that run */
    ptx_stmts stores;
    enum ptx_type loaded; /* the format that loads take it for */
    bool has_mixed_loads;
};

struct search {
    struct float_flow *flow;
    VEC(struct variable *) variables;
    struct map by_symbol;
    bool has_stray; /* an access could be to any variable, so they are all taken as one */
    bool has_products, has_copies_out;
};

static const struct float_access *access_of(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    uintptr_t key = (uintptr_t)instr;
    return map_get(&flow->accesses, &key, sizeof key);
}

struct float_variable *float_variable_of(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    const struct float_access *access = access_of(flow, instr);
    return access ? access->variable : NULL;
}

bool float_leaves_shared(const struct float_flow *flow, const struct ptx_stmt *store)
{
    const struct float_access *access = access_of(flow, store);
    return access && access->gets_out;
}

static struct variable *variable_for(struct search *search, const struct ptx_symbol *symbol)
{
    struct variable wanted = {.known.index = search->variables.count,
                              .symbol = search->has_stray || variable_is_dynamic(symbol) ? NULL : symbol};
    struct variable *variable = map_get(&search->by_symbol, &wanted.symbol, sizeof(void *));
    if (variable)
        return variable;
    struct arena *arena = search->flow->pass->arena;
    variable = arena_copy(arena, &wanted, sizeof wanted);
    VEC_PUSH(arena, search->variables, variable);
    map_put(arena, &search->by_symbol, &variable->symbol, sizeof(void *), variable);
    return variable;
}

static enum ptx_type word_format(const struct float_flow *flow, const struct ptx_operand *value)
{
    enum ptx_type format = float_format_of(flow, value);
    return format == PTX_F64 ? format : float_packed(format);
}

/* The format of a register that holds a word of this format or half of one, or PTX_TYPE_NONE. */
static enum ptx_type format_within(const struct float_flow *flow, const struct ptx_operand *value,
                                   enum ptx_type word)
{
    unsigned bits = float_is(flow, value, 0) ? ptx_type_info(value->symbol->type)->bits : 0;
    enum ptx_type format = bits == ptx_type_info(word)->bits ? word : float_half_of(word);
    return bits == ptx_type_info(format)->bits ? format : PTX_TYPE_NONE;
}

static void let_run_out(struct variable *variable)
{
    VEC_EACH (store, variable->run)
        (*store)->gets_out = true;
    variable->run.count = 0;
}

/* A store after a load starts a new run. */
static void note_store(const struct float_flow *flow, struct variable *variable, struct ptx_stmt *store,
                       struct float_access *access)
{
    const struct ptx_operand *values = &store->operands[1];
    VEC_PUSH(flow->pass->arena, variable->stores, store);
    for (uint32_t i = 0; i < ptx_element_count(values); i++) {
        const struct ptx_operand *value = ptx_element_at(values, i);
        enum ptx_type format = word_format(flow, value);
        if (!format && !pass_constant_in(flow->pass, *value).symbol)
            continue;
        variable->run.count = variable->is_in_run ? variable->run.count : 0;
        variable->is_mixed = variable->is_in_run && (variable->is_mixed || format != variable->format);
        variable->format = format;
        variable->is_in_run = true;
    }
    VEC_PUSH(flow->pass->arena, variable->run, access);
}

/* Plain bits are taken for what the latest run of stores put there. If that is unsure, the run gets out. */
static void note_load(struct float_flow *flow, struct variable *variable, const struct ptx_operand *results)
{
    variable->is_in_run = false;
    for (uint32_t i = 0; i < ptx_element_count(results); i++) {
        const struct ptx_operand *result = ptx_element_at(results, i);
        enum ptx_type own = word_format(flow, result), guess = format_within(flow, result, variable->format);
        variable->has_mixed_loads |= own && variable->loaded && own != variable->loaded;
        variable->loaded = own ? own : variable->loaded;
        if (own || !ptx_uses_of(&flow->pass->uses, result->symbol)->reads.count)
            continue;
        if (variable->is_mixed || (variable->format && !guess))
            let_run_out(variable);
        else if (guess)
            flow->formats[result->symbol->index] = guess;
    }
}

/* Bulk copies and wgmma see only what was stored before such a fence. */
static void note_proxy_fence(struct search *search)
{
    VEC_EACH (each, search->variables) {
        struct variable *variable = *each;
        if (!variable->is_in_run)
            continue;
        if (search->has_copies_out)
            let_run_out(variable);
        if (search->has_products && (variable->format || variable->is_mixed)) {
            variable->known.is_shuffled = true;
            search->flow->factors = &variable->known;
        }
        variable->is_in_run = false;
    }
}

static bool is_shared_variable(const struct root *root)
{
    return root->kind == ROOT_VARIABLE && root->space == PTX_SHARED;
}

static void note_access(struct search *search, struct ptx_stmt *instr, const struct root *root)
{
    struct arena *arena = search->flow->pass->arena;
    struct variable *variable = variable_for(search, root->symbol);
    struct float_access *access = ARENA_NEW(arena, struct float_access);
    enum ptx_opcode opcode = ptx_opcode(instr);
    uintptr_t key = (uintptr_t)instr;
    access->variable = &variable->known;
    map_put(arena, &search->flow->accesses, arena_copy(arena, &key, sizeof key), sizeof key, access);
    variable->known.is_shuffled |=
        opcode == PTX_OP_LDMATRIX || opcode == PTX_OP_STMATRIX || opcode == PTX_OP_WMMA;
    if (float_is_store(instr)) {
        note_store(search->flow, variable, instr, access);
        access->gets_out = ptx_has(instr, "shared::cluster") || ptx_has(instr, "async");
    } else if (opcode == PTX_OP_LD || opcode == PTX_OP_LDMATRIX || opcode == PTX_OP_WMMA) {
        note_load(search->flow, variable, instr->operands);
    } else if (opcode != PTX_OP_MBARRIER) {
        variable->known.has_unseen_writes = true;
        variable->format = opcode == PTX_OP_CP && !variable->is_in_run ? PTX_TYPE_NONE : variable->format;
    }
}

/* A tile that is copied in as plain bits can be tested as what it will be loaded as. */
static void guess_stored_formats(struct float_flow *flow, struct variable *variable)
{
    VEC_EACH (store, variable->stores)
        for (uint32_t i = 0; i < ptx_element_count(&(*store)->operands[1]); i++) {
            const struct ptx_operand *value = ptx_element_at(&(*store)->operands[1], i);
            enum ptx_type guess = format_within(flow, value, variable->loaded);
            if (value->symbol ? float_is(flow, value, FLOAT_TYPED) : !value->bits)
                continue;
            if (value->symbol && guess && !variable->has_mixed_loads && !variable->known.is_shuffled)
                flow->formats[value->symbol->index] = guess;
            else
                variable->known.has_unseen_writes = true;
        }
}

static bool callees_name_shared(const struct survey *survey)
{
    for (uint32_t i = 1; survey->callees_may_use_shared && i < survey->functions.count; i++)
        PTX_EACH_INSTR (instr, survey->functions.items[i]->body)
            if (instr->mnemonic->spaces[0] == PTX_SHARED || instr->mnemonic->spaces[1] == PTX_SHARED)
                return true;
    return false;
}

/* Whether a generic address of shared memory is used for more than accesses to a known variable. */
static bool loses_generic_address(const struct float_flow *flow)
{
    const struct pass *pass = flow->pass;
    bool *is_seen = ARENA_ARRAY(pass->arena, bool, flow->count);
    ptx_stmts pending = {0};
    PTX_EACH_INSTR (instr, pass->builder.function->body)
        if (ptx_opcode(instr) == PTX_OP_CVTA && instr->mnemonic->spaces[0] == PTX_SHARED && instr->line)
            VEC_PUSH(pass->arena, pending, instr);
    while (pending.count) {
        const struct ptx_symbol *pointer = ptx_register_of(pending.items[--pending.count]->operands);
        if (!pointer || is_seen[pointer->index])
            continue;
        is_seen[pointer->index] = true;
        VEC_EACH (read, ptx_uses_of(&pass->uses, pointer)->reads) {
            const struct ptx_operand *address = ptx_address_of(*read);
            if (!(*read)->line)
                continue;
            if ((*read)->mnemonic->traits & PTX_PURE)
                VEC_PUSH(pass->arena, pending, *read);
            else if (!address || address->symbol != pointer ||
                     !is_shared_variable(roots_of(flow->roots, address)))
                return true;
        }
    }
    return false;
}

/* False if shared memory is not used, or is reached in a way that cannot be followed. */
static bool survey_accesses(struct search *search)
{
    bool names_shared = false, has_generic_stray = false;
    PTX_EACH_INSTR (instr, search->flow->pass->builder.function->body) {
        const enum ptx_space *spaces = instr->mnemonic->spaces;
        const struct ptx_operand *address = access_is_in(instr) ? ptx_address_of(instr) : NULL;
        const struct root *root = address ? roots_of(search->flow->roots, address) : NULL;
        if (access_is_in(instr) && !address && ptx_opcode(instr) != PTX_OP_WGMMA)
            return false;
        names_shared |= spaces[0] == PTX_SHARED;
        has_generic_stray |= root && spaces[0] == PTX_GENERIC && root->kind >= ROOT_VALUE;
        search->has_stray |= root && spaces[0] == PTX_SHARED && !is_shared_variable(root);
        search->has_products |= ptx_opcode(instr) == PTX_OP_WGMMA;
        search->has_copies_out |= spaces[1] == PTX_SHARED || ptx_opcode(instr) == PTX_OP_TCGEN05;
    }
    const struct survey *survey = search->flow->pass->kernel->survey;
    return names_shared && !callees_name_shared(survey) &&
           !((has_generic_stray || survey->callees_may_use_shared) && loses_generic_address(search->flow));
}

void float_find_variables(struct float_flow *flow)
{
    struct pass *pass = flow->pass;
    struct search search = {.flow = flow};
    if (!pass->original->is_kernel || !survey_accesses(&search))
        return;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        const struct ptx_operand *address = access_is_in(instr) ? ptx_address_of(instr) : NULL;
        const struct root *root = address ? roots_of(flow->roots, address) : NULL;
        if (ptx_opcode(instr) == PTX_OP_FENCE && ptx_has(instr, "proxy"))
            note_proxy_fence(&search);
        else if (root && (is_shared_variable(root) || instr->mnemonic->spaces[0] == PTX_SHARED))
            note_access(&search, instr, root);
    }
    flow->variable_count = search.variables.count;
    for (uint32_t i = 0; pass->variant == VARIANT_CHEAP && i < search.variables.count; i++)
        guess_stored_formats(flow, search.variables.items[i]);
}
