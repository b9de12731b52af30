/* Clusters of blocks: their memory, their start, and a round of their warps. A launch that names no
 * cluster has clusters of one block. */
#include "sim/exec/machine.h"

static void split_index(uint64_t index, const uint32_t shape[3], uint32_t place[3])
{
    place[0] = (uint32_t)(index % shape[0]);
    place[1] = (uint32_t)(index / shape[0] % shape[1]);
    place[2] = (uint32_t)(index / shape[0] / shape[1]);
}

static void build_warp(struct worker *worker, struct block *block, uint32_t index)
{
    struct warp *warp = &block->warps[index];
    warp->worker = worker;
    warp->block = block;
    warp->index = index;
    for (uint32_t lane = 0; lane < LANES; lane++) {
        uint32_t place[3];
        split_index(index * LANES + lane, worker->grid->launch->block, place);
        for (int axis = 0; axis < 3; axis++)
            warp->thread_id[axis][lane] = place[axis];
    }
}

/* The cluster goes on the spare list at once, so that it is freed even if it cannot be finished. */
static void build_spare(struct worker *worker)
{
    const struct grid *grid = worker->grid;
    struct cluster *cluster = calloc(1, sizeof *cluster + grid->cluster_blocks * sizeof(struct block));
    if (!cluster)
        fault_worker(worker, EXEC_OUT_OF_MEMORY, "no host memory for a block");
    worker->spare = cluster;
    for (uint32_t rank = 0; rank < grid->cluster_blocks; rank++) {
        struct block *block = &cluster->blocks[rank];
        block->cluster = cluster;
        block->rank = rank;
        block->shared = aligned_alloc(ROW_ALIGNMENT, grid->shared_bytes);
        block->warps = calloc(grid->block_warps, sizeof *block->warps);
        if (!block->shared || !block->warps)
            fault_worker(worker, EXEC_OUT_OF_MEMORY, "no host memory for a block");
        for (uint32_t index = 0; index < grid->block_warps; index++)
            build_warp(worker, block, index);
    }
}

static void start_block(const struct grid *grid, struct block *block)
{
    split_index(block->rank, grid->cluster_shape, block->id);
    for (int axis = 0; axis < 3; axis++)
        block->id[axis] += block->cluster->id[axis] * grid->cluster_shape[axis];
    memset(block->shared, FRESH_BYTE, grid->shared_bytes);
    EACH_LANE (number, block->barriers_in_use)
        block->barriers[number] = (struct barrier){0};
    block->barriers_in_use = 0;
    block->live_warps = (uint32_t)low_bits(ALL_LANES, grid->block_warps);
    for (uint32_t index = 0; index < grid->block_warps; index++)
        warp_start(&block->warps[index], (uint32_t)low_bits(ALL_LANES, grid->block_threads - index * LANES));
}

void cluster_start(struct worker *worker, uint64_t number)
{
    if (!worker->spare)
        build_spare(worker);
    struct cluster *cluster = worker->spare, **end = &worker->resident;
    worker->spare = cluster->next;
    while (*end)
        end = &(*end)->next;
    *end = cluster;
    worker->resident_count++;

    cluster->next = NULL;
    cluster->number = number;
    cluster->is_gathering = false;
    cluster->stall = (struct stall_watch){0};
    split_index(number, worker->grid->clusters, cluster->id);
    for (uint32_t rank = 0; rank < worker->grid->cluster_blocks; rank++)
        start_block(worker->grid, &cluster->blocks[rank]);
    if (worker->grid->launch->seed)
        shuffle_cluster_start(worker, cluster);
}

bool cluster_run_round(struct worker *worker, struct cluster *cluster)
{
    bool is_shuffled = worker->grid->launch->seed, ran = false, is_live = false;
    if (is_shuffled && shuffle_skips_cluster(worker, cluster))
        return true;
    for (uint32_t rank = 0; rank < worker->grid->cluster_blocks; rank++) {
        struct block *block = &cluster->blocks[rank];
        EACH_LANE (index, block->live_warps)
            ran |= (is_shuffled ? shuffle_run_warp : warp_run)(&block->warps[index]);
        is_live |= block->live_warps != 0;
    }
    if (is_live && (ran ? cluster_has_stalled(worker, cluster) : !shuffle_delays_deadlock(worker, cluster)))
        fault_deadlock(worker, cluster);
    return is_live;
}

static void free_clusters(const struct grid *grid, struct cluster *cluster)
{
    for (struct cluster *next; cluster; cluster = next) {
        next = cluster->next;
        for (struct block *block = cluster->blocks; block < cluster->blocks + grid->cluster_blocks; block++) {
            for (uint32_t index = 0; block->warps && index < grid->block_warps; index++)
                free(block->warps[index].local);
            free(block->warps);
            free(block->shared);
        }
        free(cluster);
    }
}

void cluster_free_all(struct worker *worker)
{
    free_clusters(worker->grid, worker->resident);
    free_clusters(worker->grid, worker->spare);
}
