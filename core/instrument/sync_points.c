/* Threads that all pass the same points in the same order cannot wait at different ones, whichever of them
 * exit on the way. Most kernels can be proved to be such, and need no check. */
#include "core/instrument/sync_points.h"

static struct sync_point masked_point(const struct ptx_stmt *instr)
{
    if (!ptx_has(instr, "sync") || !instr->count)
        return (struct sync_point){0};
    return (struct sync_point){.kind = SYNC_POINT_MASKED, .mask = instr->operands[instr->count - 1]};
}

static struct sync_point aligned_point(const struct ptx_stmt *instr)
{
    return (struct sync_point){.kind = ptx_has(instr, "aligned") ? SYNC_POINT_ALIGNED : SYNC_POINT_NONE,
                               .is_aligned = true,
                               .mask = ptx_int(UINT32_MAX)};
}

/* A reduction has its result first and its vote last. */
static struct sync_point barrier_point(const struct ptx_stmt *instr)
{
    uint32_t first = ptx_has(instr, "red");
    if (instr->count <= 2 * first)
        return (struct sync_point){0};
    return (struct sync_point){
        .kind = SYNC_POINT_BARRIER,
        .is_aligned = ptx_opcode(instr) == PTX_OP_BAR || ptx_has(instr, "aligned"),
        .waits = !ptx_has(instr, "arrive"),
        .mask = ptx_int(UINT32_MAX),
        .number = instr->operands[first],
        .threads = instr->count > 2 * first + 1 ? instr->operands[first + 1] : ptx_int(0),
    };
}

/* wgmma is left out, since ptxas serialises products that have a call between them. */
struct sync_point sync_point_of(const struct ptx_stmt *instr)
{
    switch (instr->line ? ptx_opcode(instr) : PTX_OP_COUNT) {
    case PTX_OP_BAR:
    case PTX_OP_BARRIER:
        return ptx_has(instr, "warp")      ? masked_point(instr)
               : ptx_has(instr, "cluster") ? aligned_point(instr)
                                           : barrier_point(instr);
    case PTX_OP_ELECT:
    case PTX_OP_MATCH:
    case PTX_OP_REDUX:
    case PTX_OP_SHFL:
    case PTX_OP_VOTE:
        return masked_point(instr);
    case PTX_OP_LDMATRIX:
    case PTX_OP_MMA:
    case PTX_OP_MOVMATRIX:
    case PTX_OP_STMATRIX:
    case PTX_OP_WMMA:
        return aligned_point(instr);
    default:
        return (struct sync_point){0};
    }
}

/* A proof that the threads of a warp keep step at every point, or those of a block at every barrier. */
struct proof {
    struct pass *pass;
    const struct ptx_uniform *uniform;
    enum ptx_uniformity level;
    bool *is_seen, *leads_to_point; /* by a block's index */
    ptx_blocks work;
};

static bool is_in_proof(const struct proof *proof, struct sync_point point)
{
    return proof->level == PTX_BLOCK_UNIFORM ? point.kind == SYNC_POINT_BARRIER
                                             : point.kind != SYNC_POINT_NONE;
}

static void queue(struct proof *proof, bool *marks, struct ptx_block *block)
{
    if (!marks[block->index])
        VEC_PUSH(proof->pass->arena, proof->work, block);
    marks[block->index] = true;
}

static bool has_uniform_operands(const struct proof *proof, const struct ptx_stmt *instr)
{
    struct sync_point point = sync_point_of(instr);
    return sync_is_literal(pass_constant_in(proof->pass, point.mask), UINT32_MAX) &&
           ptx_uniformity_of(proof->uniform, instr, instr->guard) >= proof->level &&
           ptx_uniformity_of(proof->uniform, instr, point.number.symbol) >= proof->level;
}

/* Queues the blocks that have points. False if one is uneven in itself, or in a loop with no way out. */
static bool queue_points(struct proof *proof, bool *marks)
{
    VEC_EACH (block, proof->uniform->data->flow->order) {
        VEC_EACH (instr, (*block)->instrs) {
            if (!is_in_proof(proof, sync_point_of(*instr)))
                continue;
            if (!(*block)->dominance[PTX_BACKWARD].enter || !has_uniform_operands(proof, *instr))
                return false;
            queue(proof, marks, *block);
        }
    }
    return true;
}

/* Threads may part where all ways but one lead out of the kernel, past no point. */
static bool is_harmless(const struct proof *proof, const struct ptx_block *block)
{
    uint32_t ways = 0;
    VEC_EACH (next, block->successors)
        ways += proof->leads_to_point[(*next)->index];
    return ways < 2 || ptx_uniformity_of_reads(proof->uniform, ptx_branch_of(block)) >= proof->level;
}

static bool keeps_step(struct pass *pass, const struct ptx_uniform *uniform, enum ptx_uniformity level)
{
    uint32_t count = uniform->data->flow->count + 1;
    struct proof proof = {.pass = pass,
                          .uniform = uniform,
                          .level = level,
                          .is_seen = ARENA_ARRAY(pass->arena, bool, count),
                          .leads_to_point = ARENA_ARRAY(pass->arena, bool, count)};
    if (!queue_points(&proof, proof.leads_to_point))
        return false;
    while (proof.work.count) {
        const struct ptx_block *block = proof.work.items[--proof.work.count];
        VEC_EACH (before, block->predecessors)
            queue(&proof, proof.leads_to_point, *before);
    }
    queue_points(&proof, proof.is_seen);
    while (proof.work.count) {
        const struct ptx_block *block = proof.work.items[--proof.work.count];
        VEC_EACH (decider, block->dominance[PTX_BACKWARD].frontier) {
            if (!is_harmless(&proof, *decider))
                return false;
            queue(&proof, proof.is_seen, *decider);
        }
    }
    return true;
}

bool sync_block_keeps_step(struct pass *kernel, struct ptx_flow *flow)
{
    return keeps_step(kernel, ptx_find_uniform(kernel->arena, ptx_find_values(kernel->arena, flow)),
                      PTX_BLOCK_UNIFORM);
}

static void note_barrier(struct sync_needs *needs, struct sync_point point)
{
    needs->checks_blocks = true;
    needs->has_counts |= !sync_is_literal(point.threads, 0);
    if (sync_is_literal(point.threads, 0))
        needs->whole_barriers |=
            point.number.kind == PTX_OPERAND_INTEGER ? 1U << point.number.bits % SYNC_BARRIERS : UINT16_MAX;
}

struct sync_needs sync_find_needs(struct pass *kernel)
{
    struct sync_needs needs = {0};
    bool has_inner_points = false;
    VEC_EACH (function, kernel->kernel->survey->functions) {
        PTX_EACH_INSTR (instr, (*function)->body) {
            struct sync_point point = sync_point_of(instr);
            if (point.kind == SYNC_POINT_NONE)
                continue;
            needs.checks_warps = true;
            has_inner_points |= !(*function)->is_kernel;
            needs.has_inner_shuffles |= !(*function)->is_kernel && ptx_opcode(instr) == PTX_OP_SHFL;
            if (point.kind == SYNC_POINT_BARRIER)
                note_barrier(&needs, point);
            needs.has_inner_barriers |= !(*function)->is_kernel && point.kind == SYNC_POINT_BARRIER &&
                                        sync_is_literal(point.threads, 0);
        }
    }
    needs.checks_joins = needs.has_inner_barriers;
    if (!needs.checks_warps || needs.has_inner_barriers)
        return needs;
    struct arena *arena = kernel->arena;
    const struct ptx_uniform *uniform =
        ptx_find_uniform(arena, ptx_find_values(arena, ptx_find_flow(arena, kernel->builder.function)));
    needs.checks_joins = sync_find_joins(arena, uniform, false).count;
    if (has_inner_points)
        return needs;
    needs.checks_blocks &= needs.has_counts || !keeps_step(kernel, uniform, PTX_BLOCK_UNIFORM);
    needs.checks_warps = !keeps_step(kernel, uniform, PTX_WARP_UNIFORM);
    return needs;
}
