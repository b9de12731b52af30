/* Finds what each register's value is used for. PTX does not say whether a volatile read is of a flag or of
 * data, nor that a plain read is only the first guess of a compare-and-swap loop. */
#include "core/instrument/race_pass.h"
#include "core/ptx/flow.h"

enum { MAX_CALL_DEPTH = 4 };

struct search {
    struct pass *pass;
    const struct ptx_flow *flow; /* NULL if nothing is volatile */
    uint8_t *roles;
    unsigned role; /* being handed on */
    ptx_symbols waiting;
};

static void give_role(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct search *search = context;
    if (!*symbol || !(use & PTX_READ) || (*symbol)->kind != PTX_SYM_REGISTER ||
        !(search->role & ~search->roles[(*symbol)->index]))
        return;
    search->roles[(*symbol)->index] |= search->role;
    VEC_PUSH(search->pass->arena, search->waiting, *symbol);
}

static void give_to_operand(struct search *search, const struct ptx_operand *operand, unsigned role)
{
    search->role = role;
    for (uint32_t i = 0; i < ptx_element_count(operand); i++)
        give_role(&(struct ptx_symbol *){ptx_element_at(operand, i)->symbol}, PTX_READ, search);
}

static bool moves_parameter(const struct ptx_stmt *stmt, enum ptx_opcode opcode)
{
    return ptx_opcode(stmt) == opcode && stmt->mnemonic->spaces[0] == PTX_PARAM && stmt->count >= 2;
}

static void give_to_arguments(struct search *search, const struct ptx_stmt *call, unsigned role)
{
    for (const struct ptx_stmt *stmt = call->previous;
         stmt && stmt->kind != PTX_STMT_LABEL && !ptx_callee_of(stmt); stmt = stmt->previous)
        if (moves_parameter(stmt, PTX_OP_ST))
            give_to_operand(search, &stmt->operands[1], role);
}

/* A call's result is taken to come from its arguments. */
static void hand_on(struct search *search, struct ptx_stmt *write, unsigned role)
{
    search->role = role;
    if (!(write->mnemonic->traits & PTX_MEMORY)) {
        ptx_visit_symbols(write, give_role, search);
    } else if (moves_parameter(write, PTX_OP_LD) && write->operands[1].symbol &&
               write->operands[1].symbol->kind == PTX_SYM_VARIABLE &&
               write->operands[1].symbol->variable->declaration) {
        while (write && !ptx_callee_of(write))
            write = write->previous;
        if (write)
            give_to_arguments(search, write, role);
    }
}

static bool swaps(const struct ptx_function *function, int depth)
{
    if (!function || depth == MAX_CALL_DEPTH)
        return false;
    PTX_EACH_INSTR (instr, function->body)
        if (ptx_has(instr, "cas") || swaps(survey_callee(instr), depth + 1))
            return true;
    return false;
}

static bool is_result(const struct pass *pass, const struct ptx_symbol *symbol)
{
    VEC_EACH (result, pass->builder.function->results)
        if (*result == symbol)
            return true;
    return false;
}

static void start_from(struct search *search, const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    const struct ptx_operand *address = ptx_address_of(instr);
    if (instr->guard)
        give_to_operand(search, &(struct ptx_operand){.symbol = instr->guard}, ROLE_STEERS | ROLE_DECIDES);
    if (address)
        give_to_operand(search, address, ROLE_STEERS);
    if (opcode == PTX_OP_ATOM && ptx_has(instr, "cas") && instr->count > 2)
        give_to_operand(search, &instr->operands[2], ROLE_COMPARED);
    else if (opcode == PTX_OP_CALL && swaps(survey_callee(instr), 0))
        give_to_arguments(search, instr, ROLE_COMPARED);
    else if (moves_parameter(instr, PTX_OP_ST) && is_result(search->pass, instr->operands->symbol))
        give_to_operand(search, &instr->operands[1], ROLE_ENDS_LOOP);
    else if (opcode == PTX_OP_ST && instr->count > 1 && instr->mnemonic->spaces[0] != PTX_GLOBAL &&
             !ptx_has(instr, "volatile"))
        give_to_operand(search, &instr->operands[1], ROLE_STEERS | ROLE_DECIDES);
}

/* Whether the block's branch decides, if only through other branches, whether the block runs again. */
static bool decides_own_repeat(struct arena *arena, const struct ptx_block *block, uint32_t *visited_by)
{
    ptx_blocks waiting = {0};
    for (const struct ptx_block *at = block; at; at = waiting.count ? waiting.items[--waiting.count] : NULL) {
        VEC_EACH (decider, at->dominance[PTX_BACKWARD].frontier) {
            if (*decider == block)
                return true;
            if (visited_by[(*decider)->index] != block->index + 1)
                VEC_PUSH(arena, waiting, *decider);
            visited_by[(*decider)->index] = block->index + 1;
        }
    }
    return false;
}

static void start_from_loops(struct search *search)
{
    struct arena *arena = search->pass->arena;
    const struct ptx_flow *flow = search->flow = ptx_find_flow(arena, search->pass->builder.function);
    uint32_t *visited_by = ARENA_ARRAY(arena, uint32_t, flow->count + 1);
    VEC_EACH (block, flow->order) {
        const struct ptx_stmt *branch = ptx_branch_of(*block);
        if (branch && branch->line && branch->guard && decides_own_repeat(arena, *block, visited_by))
            give_to_operand(search, &(struct ptx_operand){.symbol = branch->guard}, ROLE_ENDS_LOOP);
    }
}

/* In `if (*flag) is_done = true`, it is the branch that gives the variable its value. */
static void hand_to_branches(struct search *search, const struct ptx_stmt *write)
{
    VEC_EACH (decider, ptx_block_of(search->flow, write)->dominance[PTX_BACKWARD].frontier) {
        const struct ptx_stmt *branch = ptx_branch_of(*decider);
        if (branch && branch->line && branch->guard)
            give_to_operand(search, &(struct ptx_operand){.symbol = branch->guard}, ROLE_ENDS_LOOP);
    }
}

static bool is_volatile_read(const struct ptx_stmt *instr)
{
    return instr->line && ptx_opcode(instr) == PTX_OP_LD && ptx_address_of(instr) &&
           (ptx_has(instr, "volatile") || ptx_has(instr, "cv"));
}

static const char *address_key(struct arena *arena, const struct ptx_stmt *read)
{
    const struct ptx_operand *address = ptx_address_of(read);
    return arena_format(arena, "%p %lld", (void *)address->symbol, (long long)address->offset);
}

/* The first look at a flag may come before the loop that polls it. */
static void spread_polls(struct search *search)
{
    struct pass *pass = search->pass;
    struct race_pass race = {.roles = search->roles};
    struct map polled = {0};
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        if (!is_volatile_read(instr) || !(race_roles_of(&race, instr) & ROLE_ENDS_LOOP))
            continue;
        const char *key = address_key(pass->arena, instr);
        map_put(pass->arena, &polled, key, strlen(key), instr);
    }
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        const char *key = is_volatile_read(instr) ? address_key(pass->arena, instr) : NULL;
        if (key && map_get(&polled, key, strlen(key)))
            give_to_operand(search, instr->operands, ROLE_ENDS_LOOP);
    }
}

uint8_t *race_find_roles(struct pass *pass)
{
    struct search search = {.pass = pass, .roles = ARENA_ARRAY(pass->arena, uint8_t, pass->uses.count)};
    bool has_volatile = false;
    PTX_EACH_INSTR (instr, pass->builder.function->body) {
        if (!instr->line)
            continue;
        start_from(&search, instr);
        has_volatile |= is_volatile_read(instr);
    }
    if (has_volatile)
        start_from_loops(&search);
    while (search.waiting.count) {
        const struct ptx_symbol *symbol = search.waiting.items[--search.waiting.count];
        const ptx_stmts *writes = &ptx_uses_of(&pass->uses, symbol)->writes;
        VEC_EACH (write, *writes) {
            hand_on(&search, *write, search.roles[symbol->index]);
            if (has_volatile && writes->count > 1 && search.roles[symbol->index] & ROLE_ENDS_LOOP)
                hand_to_branches(&search, *write);
        }
    }
    if (has_volatile)
        spread_polls(&search);
    return search.roles;
}

unsigned race_roles_of(const struct race_pass *race, const struct ptx_stmt *instr)
{
    const struct ptx_operand *result = ptx_result_of(instr);
    unsigned roles = 0;
    for (uint32_t i = 0; result && i < ptx_element_count(result); i++) {
        const struct ptx_symbol *symbol = ptx_register_of(ptx_element_at(result, i));
        roles |= symbol ? race->roles[symbol->index] : 0;
    }
    return roles;
}
