/* The schedule of a launch that has a seed. One host thread runs it, so the seed decides everything.
 *
 * Several clusters run side by side. Clusters and warps nap for some rounds, a turn lasts a few accesses to
 * memory, and some of a warp's lanes may sit it out. Lengths are spread evenly over their powers of two,
 * since one bug needs the finest interleaving and another needs a thread to fall far behind. */
#include "sim/exec/machine.h"

enum {
    TURN_BITS = 7,
    WARP_NAP_BITS = 7,
    CLUSTER_NAP_BITS = 9,
    WARP_NAP_ODDS = 16,
    CLUSTER_NAP_ODDS = 128,
    DEAD_ROUNDS = 2048,
    SIDE_BY_SIDE_WARPS = 256,
    SIDE_BY_SIDE_CLUSTERS = 16,
};

/* SplitMix64. */
static uint32_t draw(struct worker *worker)
{
    uint64_t x = worker->dice += UINT64_C(0x9e3779b97f4a7c15);
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)((x ^ x >> 31) >> 32);
}

static bool one_in(struct worker *worker, uint32_t odds)
{
    return draw(worker) % odds == 0;
}

static uint32_t draw_length(struct worker *worker, unsigned most_bits)
{
    unsigned bits = draw(worker) % most_bits;
    return (uint32_t)low_bits(draw(worker), bits);
}

void shuffle_start(struct worker *worker)
{
    const struct exec_launch *launch = worker->grid->launch;
    worker->dice = ((uint64_t)launch->seed << 32) + launch->grid_id;
}

bool shuffle_wants_cluster(const struct worker *worker)
{
    const struct grid *grid = worker->grid;
    uint32_t count = worker->resident_count;
    return grid->launch->cooperative || count < 2 ||
           (count < SIDE_BY_SIDE_CLUSTERS &&
            count * grid->cluster_blocks * grid->block_warps < SIDE_BY_SIDE_WARPS);
}

void shuffle_cluster_start(struct worker *worker, struct cluster *cluster)
{
    cluster->dead_rounds = 0;
    cluster->nap = draw_length(worker, CLUSTER_NAP_BITS);
    for (uint32_t rank = 0; rank < worker->grid->cluster_blocks; rank++)
        for (uint32_t index = 0; index < worker->grid->block_warps; index++)
            cluster->blocks[rank].warps[index].nap = draw_length(worker, WARP_NAP_BITS);
}

static bool naps(struct worker *worker, uint32_t *nap, uint32_t odds, unsigned bits)
{
    if (*nap) {
        --*nap;
        return true;
    }
    if (one_in(worker, odds))
        *nap = draw_length(worker, bits);
    return one_in(worker, 4);
}

bool shuffle_skips_cluster(struct worker *worker, struct cluster *cluster)
{
    return naps(worker, &cluster->nap, CLUSTER_NAP_ODDS, CLUSTER_NAP_BITS);
}

/* On a GPU the other blocks run on beside a hung one, so they get time to finish what they are writing. */
bool shuffle_delays_deadlock(const struct worker *worker, struct cluster *cluster)
{
    return worker->grid->launch->seed && worker->resident_count > 1 && cluster->dead_rounds++ < DEAD_ROUNDS;
}

/* Most turns hold nobody back, so that lanes meet again and the launch stays quick. */
static uint32_t draw_held_lanes(struct warp *warp)
{
    struct worker *worker = warp->worker;
    switch (draw(worker) % 16) {
    case 0:
        return draw(worker);
    case 1:
        return lane_bit(draw(worker) % LANES);
    case 2:
        return ~lane_bit(draw(worker) % LANES);
    case 3:
        return (uint32_t)low_bits(ALL_LANES, draw(worker) % LANES);
    case 4:
    case 5:
    case 6:
    case 7:
        return ~warp->paths[draw(worker) % warp->path_count].lanes;
    default:
        return 0;
    }
}

/* Splits each path that has both held lanes and others. */
static void hold(struct warp *warp, uint32_t lanes)
{
    warp->held = lanes;
    for (uint32_t i = warp->path_count; i-- > 0;) {
        struct path *path = &warp->paths[i];
        if (path->state != PATH_READY || !(path->lanes & lanes) || !(path->lanes & ~lanes))
            continue;
        warp->paths[warp->path_count] = *path;
        warp->paths[warp->path_count++].lanes &= lanes;
        path->lanes &= ~lanes;
    }
}

static bool stand_together(const struct path *a, const struct path *b)
{
    return a->op == b->op && a->frame == b->frame && a->key == b->key && a->state == b->state;
}

/* Joins what hold() split, where neither part has moved. */
static void let_go(struct warp *warp)
{
    for (uint32_t i = warp->held ? warp->path_count : 0; i-- > 1;) {
        for (uint32_t other = 0; other < i; other++) {
            if (stand_together(&warp->paths[i], &warp->paths[other])) {
                warp->paths[other].lanes |= warp->paths[i].lanes;
                warp->paths[i] = warp->paths[--warp->path_count];
                break;
            }
        }
    }
    warp->held = 0;
}

bool shuffle_run_warp(struct warp *warp)
{
    struct worker *worker = warp->worker;
    if (!warp_ready_lanes(warp))
        return false;
    if (naps(worker, &warp->nap, WARP_NAP_ODDS, WARP_NAP_BITS))
        return true;
    hold(warp, draw_held_lanes(warp));
    /* A warp that is split, and stays close, is where its lanes' accesses mix most. */
    bool is_close = warp->path_count > 1 && one_in(worker, 2);
    warp->accesses_left = 1 + (is_close ? 0 : draw_length(worker, TURN_BITS));
    warp_run(warp);
    let_go(warp);
    return true;
}
