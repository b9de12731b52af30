/* The barriers of a block and of a cluster. */
#include "sim/exec/decode.h"
#include "sim/exec/rows.h"

#define BARRIER_ACTIONS "sync arrive red"
enum action { SYNC, ARRIVE, REDUCE };
#define REDUCTIONS "popc and or"

static bool is_complete(const struct block *block, const struct barrier *barrier)
{
    if (barrier->expected_warps)
        return (uint32_t)__builtin_popcount(barrier->whole_warps) >= barrier->expected_warps;
    return barrier->whole_warps && !(block->live_warps & ~barrier->whole_warps);
}

static void release_if_complete(struct block *block, unsigned number)
{
    struct barrier *barrier = &block->barriers[number];
    if (!is_complete(block, barrier))
        return;
    struct worker *worker = block->warps[0].worker;
    worker->offered[0] = barrier->true_votes;
    worker->offered[1] = barrier->false_votes;
    EACH_LANE (index, barrier->whole_warps) {
        warp_release(&block->warps[index], barrier->waiting[index], PATH_AT_BARRIER);
        barrier->lanes[index] = barrier->waiting[index] = 0;
    }
    barrier->whole_warps = barrier->true_votes = barrier->false_votes = 0;
}

/* A warp counts as having come once all of its live lanes have. */
static void count_warp(struct warp *warp, unsigned number)
{
    struct barrier *barrier = &warp->block->barriers[number];
    if (barrier->lanes[warp->index] && !(warp->live & ~barrier->lanes[warp->index]))
        barrier->whole_warps |= lane_bit(warp->index);
    release_if_complete(warp->block, number);
}

/* The inputs are the barrier's number, the number of threads, and the vote. */
static void arrive(struct warp *warp, const struct op *op, uint32_t lanes, uint32_t number)
{
    uint32_t threads = (uint32_t)read_lane(warp, op->in[1], first_lane(lanes));
    if (number >= BARRIER_COUNT || threads % LANES)
        fault(warp, op, first_lane(lanes), EXEC_ILLEGAL_INSTRUCTION, "barrier %u for %u threads", number,
              threads);
    struct barrier *barrier = &warp->block->barriers[number];
    warp->block->barriers_in_use |= lane_bit(number);
    barrier->expected_warps = threads / LANES;
    barrier->lanes[warp->index] |= lanes;
    if (op->mode != ARRIVE)
        barrier->waiting[warp->index] |= lanes;
    if (op->mode == REDUCE) {
        barrier->true_votes += (uint32_t)__builtin_popcount(lanes & read_predicate(warp, op->in[2]));
        barrier->false_votes += (uint32_t)__builtin_popcount(lanes & ~read_predicate(warp, op->in[2]));
    }
}

static const struct op *flow_barrier(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (!mask)
        return op + 1;
    uint32_t number = (uint32_t)read_lane(warp, op->in[0], first_lane(mask));
    arrive(warp, op, mask, number);
    warp_wait(warp, op, op->mode == ARRIVE ? 0 : mask, PATH_AT_BARRIER);
    count_warp(warp, number);
    return NULL;
}

const struct op *flow_warpgroup(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (!mask)
        return op + 1;
    uint32_t group = warp->index / GROUP_WARPS, number = BARRIER_COUNT + group;
    struct barrier *barrier = &warp->block->barriers[number];
    warp->block->barriers_in_use |= lane_bit(number);
    barrier->expected_warps =
        __builtin_popcount(low_bits(warp->block->live_warps >> group * GROUP_WARPS, GROUP_WARPS));
    barrier->waiting[warp->index] = barrier->lanes[warp->index] |= mask;
    warp_wait(warp, op, mask, PATH_AT_BARRIER);
    count_warp(warp, number);
    return NULL;
}

static void run_reduction(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint64_t true_votes = warp->worker->offered[0], false_votes = warp->worker->offered[1];
    const uint64_t results[] = {true_votes, !false_votes, true_votes != 0};
    write_uniform(warp, op->out[0], results[op->submode], mask);
}

static bool has_cluster_arrived(const struct grid *grid, const struct cluster *cluster)
{
    for (const struct block *block = cluster->blocks; block < cluster->blocks + grid->cluster_blocks; block++)
        EACH_LANE (index, block->live_warps)
            if (block->warps[index].live & ~block->warps[index].cluster_arrived)
                return false;
    return true;
}

static void release_cluster_if_complete(const struct grid *grid, struct cluster *cluster)
{
    if (!cluster->is_gathering || !has_cluster_arrived(grid, cluster))
        return;
    cluster->is_gathering = false;
    for (struct block *block = cluster->blocks; block < cluster->blocks + grid->cluster_blocks; block++) {
        EACH_LANE (index, block->live_warps) {
            block->warps[index].cluster_arrived = 0;
            warp_release(&block->warps[index], ALL_LANES, PATH_AT_CLUSTER_BARRIER);
        }
    }
}

static void run_cluster_arrive(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)op;
    warp->cluster_arrived |= mask;
    warp->block->cluster->is_gathering = true;
    release_cluster_if_complete(warp->worker->grid, warp->block->cluster);
}

static const struct op *flow_cluster_wait(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (!(mask & warp->cluster_arrived))
        return op + 1;
    warp_wait(warp, op, mask & warp->cluster_arrived, PATH_AT_CLUSTER_BARRIER);
    return NULL;
}

void barriers_after_exit(struct warp *warp)
{
    struct block *block = warp->block;
    if (!warp->live)
        block->live_warps &= ~lane_bit(warp->index);
    EACH_LANE (number, block->barriers_in_use)
        count_warp(warp, number);
    release_cluster_if_complete(warp->worker->grid, block->cluster);
}

static void decode_cluster_barrier(struct decoder *decoder)
{
    take_ordering(decoder);
    if (require_choice(decoder, "arrive wait") == 0)
        decoder->op.run = run_cluster_arrive;
    else
        decoder->op.flow = flow_cluster_wait;
}

static void decode_block_barrier(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    uint32_t next = 0, end = decoder->stmt->count;
    take(decoder, "cta");
    op->mode = require_choice(decoder, BARRIER_ACTIONS);
    if (op->mode == REDUCE) {
        op->submode = require_choice(decoder, REDUCTIONS);
        op->out[0] = destination_of(decoder, operand_at(decoder, next++));
        op->in[2] = predicate_at(decoder, --end);
        op->run = run_reduction;
    }
    op->in[0] = source_at(decoder, next++, PTX_U32);
    if (next < end)
        op->in[1] = source_at(decoder, next, PTX_U32);
    op->flow = flow_barrier;
}

void decode_barrier(struct decoder *decoder)
{
    take(decoder, "aligned");
    if (take(decoder, "warp"))
        decode_membership(decoder, 0);
    else if (take(decoder, "cluster"))
        decode_cluster_barrier(decoder);
    else
        decode_block_barrier(decoder);
}
