/* Finding a cluster whose threads spin for one another in vain.
 *
 * It is looked at once in a period. It has stalled if every thread that can run did, and polled, and yet
 * nothing changed. A wait for an mbarrier may keep a clock or a count in its registers, so those are left out
 * once it has lasted a few seconds.
 *
 * Global memory may be changed from outside, so a cluster that polls it may go on waiting. But when all that
 * the device holds do so, and others cannot start, it is those that they are waiting for. */
#include "sim/exec/machine.h"

#include <time.h>

enum { PERIOD_ROUNDS = 8192, MBARRIER_PATIENCE_SECONDS = 5, GRID_PATIENCE_SECONDS = 3 };

static uint64_t add_bytes(uint64_t digest, const char *bytes, size_t size)
{
    for (size_t at = 0; at + sizeof(uint32_t) <= size; at += sizeof(uint32_t)) {
        uint32_t word;
        memcpy(&word, bytes + at, sizeof word);
        digest = (digest ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        digest ^= digest >> 32;
    }
    return digest;
}

/* Paths change places in their array, so their digests are summed. */
static uint64_t add_private_state(uint64_t digest, const struct warp *warp)
{
    uint64_t sum = 0;
    for (const struct path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        for (const struct frame *frame = path->frame; frame; frame = frame->caller)
            sum += add_bytes(1, frame->registers, frame->routine->frame_bytes) * path->lanes;
    return add_bytes(digest + sum, warp->local, (size_t)warp->local_bytes * LANES);
}

/* What a cluster did in a period, and how it stands. */
struct period {
    bool all_polled, all_at_mbarriers;
    uint64_t shared, private;
};

static struct period end_period(const struct grid *grid, struct cluster *cluster)
{
    struct period period = {.all_polled = !cluster->stall.host_may_answer, .all_at_mbarriers = true};
    for (struct block *block = cluster->blocks; block < cluster->blocks + grid->cluster_blocks; block++) {
        EACH_LANE (index, block->live_warps) {
            struct warp *warp = &block->warps[index];
            uint32_t able = warp->lately.ran | warp_ready_lanes(warp);
            period.all_polled &= !(able & ~warp->lately.polled);
            period.all_at_mbarriers &= !(able & ~warp->lately.failed_wait);
            warp->lately = (struct lately){0};
            if (period.all_polled)
                period.private = add_private_state(period.private, warp);
        }
        if (period.all_polled)
            period.shared = add_bytes(period.shared, block->shared, grid->shared_bytes);
    }
    return period;
}

static int64_t seconds(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return now.tv_sec;
}

/* Only a period that lies wholly within the lull counts, since it has seen all that the others wrote. The
 * patience is for a copy in another stream. */
static bool grid_has_stalled(struct grid *grid, struct stall_watch *watch, bool is_waiting)
{
    struct lull *lull = &grid->lull;
    pthread_mutex_lock(&lull->lock);
    if (!is_waiting) {
        lull->number++;
        lull->waiting_clusters = 0;
        lull->since = seconds(CLOCK_MONOTONIC);
    } else if (watch->lull == lull->number && watch->counted_in != lull->number) {
        watch->counted_in = lull->number;
        lull->waiting_clusters++;
    }
    watch->lull = lull->number;
    bool has_stalled = lull->waiting_clusters >= grid->resident_limit &&
                       seconds(CLOCK_MONOTONIC) - lull->since >= GRID_PATIENCE_SECONDS;
    pthread_mutex_unlock(&lull->lock);
    return has_stalled;
}

bool cluster_has_stalled(const struct worker *worker, struct cluster *cluster)
{
    struct grid *grid = worker->grid;
    struct stall_watch *watch = &cluster->stall;
    watch->polled_global |= worker->polled_global;
    watch->host_may_answer |= worker->host_may_answer && worker->polled_global;
    if (++watch->rounds % PERIOD_ROUNDS)
        return false;
    struct period period = end_period(grid, cluster);
    bool is_still = period.all_polled && watch->rounds > PERIOD_ROUNDS && period.shared == watch->shared;
    bool is_waiting = is_still && period.private == watch->private;
    if (is_waiting && !watch->polled_global)
        return true;
    if (grid->next_cluster < grid->cluster_count && grid_has_stalled(grid, watch, is_waiting))
        return true;
    if (!is_still || !period.all_at_mbarriers || watch->polled_global)
        watch->since = seconds(CLOCK_THREAD_CPUTIME_ID);
    watch->polled_global = watch->host_may_answer = false;
    watch->shared = period.shared;
    watch->private = period.private;
    return seconds(CLOCK_THREAD_CPUTIME_ID) - watch->since >= MBARRIER_PATIENCE_SECONDS;
}
