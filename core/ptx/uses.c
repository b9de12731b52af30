#include "core/ptx/uses.h"

struct walk {
    struct arena *arena;
    struct ptx_uses *uses;
    struct ptx_stmt *stmt;
};

bool ptx_ends_block(const struct ptx_stmt *stmt)
{
    return stmt->kind == PTX_STMT_INSTR && stmt->mnemonic->traits & PTX_ENDS_BLOCK;
}

static void note_use(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct walk *walk = context;
    /* Only malformed PTX has a register among its targets. */
    if ((*symbol)->kind != PTX_SYM_REGISTER || walk->stmt->kind == PTX_STMT_TARGETS)
        return;
    struct ptx_register_uses *uses = &walk->uses->registers[(*symbol)->index];
    if (use & PTX_READ)
        VEC_PUSH(walk->arena, uses->reads, walk->stmt);
    if (use & PTX_WRITTEN)
        VEC_PUSH(walk->arena, uses->writes, walk->stmt);
}

/* The earliest position that a branch may go to. */
static uint32_t earliest_target(const struct ptx_stmt *stmt)
{
    if (ptx_opcode(stmt) == PTX_OP_BRX)
        return 0;
    const struct ptx_symbol *target =
        ptx_opcode(stmt) == PTX_OP_BRA && stmt->count ? stmt->operands->symbol : NULL;
    return target && target->kind == PTX_SYM_LABEL && target->label ? target->label->position : UINT32_MAX;
}

/* Every cycle through a statement has a branch from at or after it to at or before it. */
static void mark_loops(struct ptx_function *function)
{
    uint32_t earliest = UINT32_MAX;
    for (struct ptx_stmt *stmt = function->body.last; stmt; stmt = stmt->previous) {
        uint32_t target = earliest_target(stmt);
        earliest = target < earliest ? target : earliest;
        stmt->is_in_loop = earliest <= stmt->position;
    }
}

struct ptx_uses ptx_find_uses(struct arena *arena, struct ptx_function *function)
{
    uint32_t count = function->registers.count, position = 0, block = 0;
    struct ptx_uses uses = {ARENA_ARRAY(arena, struct ptx_register_uses, count), count};
    VEC_EACH (parameter, function->parameters)
        if ((*parameter)->kind == PTX_SYM_REGISTER)
            uses.registers[(*parameter)->index].is_parameter = true;
    PTX_EACH_STMT (stmt, function->body) {
        block += stmt->kind == PTX_STMT_LABEL;
        stmt->position = position++;
        stmt->block = block;
        block += ptx_ends_block(stmt);
        ptx_visit_symbols(stmt, note_use, &(struct walk){arena, &uses, stmt});
    }
    mark_loops(function);
    return uses;
}

const struct ptx_register_uses *ptx_uses_of(const struct ptx_uses *uses, const struct ptx_symbol *symbol)
{
    static const struct ptx_register_uses none;
    bool is_known = symbol && symbol->kind == PTX_SYM_REGISTER && symbol->index < uses->count;
    return is_known ? &uses->registers[symbol->index] : &none;
}

struct ptx_stmt *ptx_only_write(const struct ptx_uses *uses, const struct ptx_symbol *symbol)
{
    const struct ptx_register_uses *found = ptx_uses_of(uses, symbol);
    if (found->writes.count != 1 || found->is_parameter || symbol->vector > 1)
        return NULL;
    return found->writes.items[0]->guard ? NULL : found->writes.items[0];
}
