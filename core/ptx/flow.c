#include "core/ptx/flow.h"

static bool never_returns(const struct ptx_stmt *stmt)
{
    const struct ptx_operand *callee = ptx_callee_of(stmt);
    return callee && callee->symbol->kind == PTX_SYM_FUNCTION &&
           ptx_find_attribute(callee->symbol->function, "noreturn");
}

static bool is_jump(const struct ptx_stmt *stmt)
{
    return ptx_ends_block(stmt) || never_returns(stmt);
}

/* Leaves each statement's block number in `numbers`. Labels in a row share a block. */
static uint32_t number_blocks(const struct ptx_function *function, uint32_t *numbers)
{
    uint32_t number = 0;
    bool is_used = true, has_ended = false;
    PTX_EACH_STMT (stmt, function->body) {
        bool is_instr = stmt->kind == PTX_STMT_INSTR;
        if ((stmt->kind == PTX_STMT_LABEL && is_used) || (is_instr && has_ended)) {
            number++;
            is_used = has_ended = false;
        }
        numbers[stmt->position] = number;
        is_used |= is_instr;
        has_ended |= is_jump(stmt);
    }
    return number + 1;
}

static void add_edge(struct arena *arena, struct ptx_block *from, struct ptx_block *to)
{
    if (to->predecessors.count && to->predecessors.items[to->predecessors.count - 1] == from)
        return;
    VEC_PUSH(arena, from->successors, to);
    VEC_PUSH(arena, to->predecessors, from);
}

static const struct ptx_stmt *label_named(const struct ptx_operand *operand)
{
    return operand->symbol && operand->symbol->kind == PTX_SYM_LABEL ? operand->symbol->label : NULL;
}

/* A jump leads nowhere if its label is undefined, or in code that a pass has yet to add to the body. */
static void add_jump(struct arena *arena, const struct ptx_flow *flow, struct ptx_block *from,
                     const struct ptx_operand *target)
{
    const struct ptx_stmt *label = label_named(target);
    if (label && label->kind == PTX_STMT_LABEL && label->position < flow->positions &&
        flow->stmt_at[label->position] == label)
        add_edge(arena, from, ptx_block_of(flow, label));
}

static void add_edges(struct arena *arena, const struct ptx_flow *flow, struct ptx_block *block)
{
    const struct ptx_stmt *last = block->instrs.count ? block->instrs.items[block->instrs.count - 1] : NULL;
    enum ptx_opcode opcode = last ? ptx_opcode(last) : PTX_OP_UNKNOWN;
    if (opcode == PTX_OP_RET || opcode == PTX_OP_EXIT) {
        add_edge(arena, block, flow->exit);
    } else if (opcode == PTX_OP_BRA && last->count) {
        add_jump(arena, flow, block, last->operands);
    } else if (opcode == PTX_OP_BRX && last->count > 1) {
        const struct ptx_stmt *table = label_named(&last->operands[1]);
        for (uint32_t i = 0; table && i < table->count; i++)
            add_jump(arena, flow, block, &table->operands[i]);
    }
    if (!last || last->guard || !is_jump(last)) {
        add_edge(arena, block, block + 1);
        block->falls_off = block + 1 == flow->exit;
    }
}

struct ptx_flow *ptx_find_flow(struct arena *arena, struct ptx_function *function)
{
    struct ptx_flow *flow = ARENA_NEW(arena, struct ptx_flow);
    flow->function = function;
    PTX_EACH_STMT (stmt, function->body)
        stmt->position = flow->positions++;
    uint32_t *numbers = ARENA_ARRAY(arena, uint32_t, flow->positions);
    flow->count = number_blocks(function, numbers);
    flow->blocks = ARENA_ARRAY(arena, struct ptx_block, flow->count + 1);
    flow->exit = &flow->blocks[flow->count];
    flow->exit->index = flow->count;
    flow->block_at = ARENA_ARRAY(arena, struct ptx_block *, flow->positions);
    flow->stmt_at = ARENA_ARRAY(arena, const struct ptx_stmt *, flow->positions);
    PTX_EACH_STMT (stmt, function->body) {
        flow->stmt_at[stmt->position] = stmt;
        struct ptx_block *block = flow->block_at[stmt->position] = &flow->blocks[numbers[stmt->position]];
        if (stmt->kind == PTX_STMT_INSTR)
            VEC_PUSH(arena, block->instrs, stmt);
    }
    for (uint32_t i = 0; i < flow->count; i++) {
        flow->blocks[i].index = i;
        add_edges(arena, flow, &flow->blocks[i]);
    }
    ptx_find_dominance(arena, flow, PTX_FORWARD);
    ptx_find_dominance(arena, flow, PTX_BACKWARD);
    return flow;
}

struct ptx_stmt *ptx_branch_of(const struct ptx_block *block)
{
    return block->successors.count > 1 ? block->instrs.items[block->instrs.count - 1] : NULL;
}
