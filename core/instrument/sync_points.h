/* The instructions at which threads wait for each other, and what a kernel needs to have checked of them. */
#pragma once

#include "core/instrument/pass.h"
#include "core/ptx/flow.h"
#include "core/ptx/uniform.h"

enum sync_point_kind {
    SYNC_POINT_NONE,
    SYNC_POINT_MASKED,  /* a collective that names its lanes */
    SYNC_POINT_ALIGNED, /* one that takes the whole warp, at that very instruction */
    SYNC_POINT_BARRIER, /* of the block */
};

struct sync_point {
    enum sync_point_kind kind;
    bool is_aligned, waits;
    struct ptx_operand mask;
    struct ptx_operand number, threads; /* of a barrier; `threads` is 0 for the whole block */
};

struct sync_needs {
    bool checks_warps, checks_blocks, checks_joins;
    bool has_inner_barriers; /* of the whole block, in functions */
    bool has_counts;         /* on barriers */
    bool has_inner_shuffles; /* in functions */
    uint32_t whole_barriers; /* a bit for each number that may be used with no count */
};

/* Has no kind for what a pass made. */
struct sync_point sync_point_of(const struct ptx_stmt *instr);
/* Takes the kernel's own pass. */
struct sync_needs sync_find_needs(struct pass *kernel);
/* sync_joins.c. The blocks where threads that may have skipped a barrier meet those that have not. */
ptx_blocks sync_find_joins(struct arena *arena, const struct ptx_uniform *uniform, bool has_inner_barriers);
/* Whether all of a block's threads provably pass the same barriers of this function, in the same order. */
bool sync_block_keeps_step(struct pass *kernel, struct ptx_flow *flow);

static inline bool sync_is_literal(struct ptx_operand operand, uint32_t value)
{
    return operand.kind == PTX_OPERAND_INTEGER && (uint32_t)operand.bits == value;
}
