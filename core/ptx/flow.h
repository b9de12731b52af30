/* A function's control-flow graph, as it stood when this was computed. */
#pragma once

#include "core/ptx/uses.h"

typedef VEC(struct ptx_block *) ptx_blocks;

/* A block's place among the dominators, or among the post-dominators. */
struct ptx_dominance {
    struct ptx_block *parent; /* the immediate one; NULL for the root, and outside the tree */
    ptx_blocks children, frontier;
    uint32_t enter, leave; /* when a walk of the tree did so, from 1; 0 outside the tree */
};

enum ptx_direction { PTX_FORWARD, PTX_BACKWARD };

struct ptx_block {
    uint32_t index;
    ptx_stmts instrs; /* may be empty */
    /* A guarded jump has its targets first and the next block last. A trap, or a call that does not return,
     * has none. */
    ptx_blocks successors, predecessors;
    /* Forward, the tree holds what the entry reaches. Backward, it holds what reaches the exit, and a block's
     * frontier is the blocks whose jumps decide whether it runs. */
    struct ptx_dominance dominance[2];
    bool falls_off; /* it reaches the exit by running past the last statement */
};

struct ptx_flow {
    struct ptx_function *function;
    /* In the order of the text. The first is the entry, and nothing jumps to it. */
    struct ptx_block *blocks;
    uint32_t count;
    struct ptx_block *exit;      /* blocks[count], which is empty */
    ptx_blocks order;            /* what the entry reaches, in reverse postorder */
    struct ptx_block **block_at; /* by a statement's position */
    const struct ptx_stmt **stmt_at;
    uint32_t positions;
};

/* Numbers the statements' `position` as ptx_find_uses() does. */
struct ptx_flow *ptx_find_flow(struct arena *arena, struct ptx_function *function);

static inline struct ptx_block *ptx_block_of(const struct ptx_flow *flow, const struct ptx_stmt *stmt)
{
    return flow->block_at[stmt->position];
}

static inline bool ptx_is_reachable(const struct ptx_block *block)
{
    return block->dominance[PTX_FORWARD].enter;
}

/* Whether every path from the entry to `block` (backward: from `block` to the exit) goes through `by`. */
bool ptx_dominates(const struct ptx_block *by, const struct ptx_block *block, enum ptx_direction direction);
/* The instruction that chooses among the block's successors; NULL if there is no choice. */
struct ptx_stmt *ptx_branch_of(const struct ptx_block *block);

/* For flow.c: fills in `dominance[direction]`, and forward also `order`. */
void ptx_find_dominance(struct arena *arena, struct ptx_flow *flow, enum ptx_direction direction);
