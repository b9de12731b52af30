/* Code that nothing reaches, and paths that never return. */
#include "core/lint/rules.h"

static const struct ptx_stmt *last_of(const struct ptx_block *block)
{
    return block->instrs.count ? block->instrs.items[block->instrs.count - 1] : NULL;
}

/* Compilers leave spare jumps behind, and whatever followed a trap or a failed assertion. */
static void check_reached(struct lint *lint)
{
    bool is_excused = false;
    for (const struct ptx_block *block = lint->flow->blocks; block < lint->flow->exit; block++) {
        if (ptx_is_reachable(block)) {
            is_excused = !block->successors.count;
            continue;
        }
        if (is_excused || !block->instrs.count || ptx_ends_block(block->instrs.items[0]))
            continue;
        lint_say(lint, block->instrs.items[0], LINT_UNREACHABLE_CODE, LINT_WARNING,
                 "no path leads to this code");
        is_excused = true;
    }
}

static bool writes_result(const struct ptx_function *function, const struct ptx_stmt *instr)
{
    const struct ptx_operand *first = instr->operands;
    for (uint32_t i = 0; instr->count && i < ptx_element_count(first); i++)
        if (ptx_element_at(first, i)->symbol == function->results.items[0])
            return true;
    return false;
}

static bool may_have_result(const struct lint *lint, struct ptx_block *end)
{
    bool *is_seen = ARENA_ARRAY(lint->arena, bool, lint->flow->count);
    ptx_blocks work = {0};
    VEC_PUSH(lint->arena, work, end);
    while (work.count) {
        const struct ptx_block *block = work.items[--work.count];
        if (is_seen[block->index])
            continue;
        is_seen[block->index] = true;
        VEC_EACH (instr, block->instrs)
            if (writes_result(lint->function, *instr))
                return true;
        VEC_EACH (from, block->predecessors)
            VEC_PUSH(lint->arena, work, *from);
    }
    return false;
}

/* ptxas returns there, which is harmless unless a result was due. */
static void check_end(struct lint *lint)
{
    const struct ptx_function *function = lint->function;
    struct ptx_block *block = lint->flow->exit - 1;
    if (!block->falls_off || !ptx_is_reachable(block) || ptx_find_attribute(function, "noreturn"))
        return;
    const struct ptx_stmt *at = last_of(block) ? last_of(block) : function->body.last;
    if (!at)
        return;
    /* What follows a call may be missing because the compiler knew that it does not return. */
    bool lacks_result =
        function->results.count && ptx_opcode(at) != PTX_OP_CALL && !may_have_result(lint, block);
    lint_say(lint, at, LINT_MISSING_RETURN, lint_error_if(lacks_result),
             "a path runs off the end of '%s' without ret%s", function->symbol->name,
             lacks_result ? ", and without a result" : "");
}

void lint_control(struct lint *lint)
{
    check_reached(lint);
    check_end(lint);
}
