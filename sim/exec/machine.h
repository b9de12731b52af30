/* The state of a running launch. One host thread, a worker, runs all the blocks of a cluster, so only
 * global memory and `struct grid` are shared between threads. */
#pragma once

#include "sim/exec/routine.h"

#include <pthread.h>
#include <setjmp.h>

enum {
    MAX_WARPS = 32,
    MAX_CLUSTER_BLOCKS = 16,
    BARRIER_COUNT = 16,
    GROUP_WARPS = 4,
    FRESH_BYTE = 0xcd, /* what registers, shared and local memory hold before they are written */
    ROW_ALIGNMENT = 64,
    LOCAL_SLACK = 256, /* on both sides of the stack, so that a small overrun is silent as on hardware */
    /* A shared address with N in its top byte is in the cluster's block N - 1; with 0, in the block's own. */
    SHARED_RANK_SHIFT = 24,
};

/* One call of a function, by some of a warp's lanes. */
struct frame {
    const struct routine *routine;
    struct frame *caller;
    const struct op *call;
    uint32_t lanes; /* that have not left it yet */
    uint32_t depth, local_base, size_class;
    struct frame *next_free, *next_made;
    _Alignas(ROW_ALIGNMENT) char registers[];
};

enum path_state { PATH_READY, PATH_AT_COLLECTIVE, PATH_AT_ALIGNED, PATH_AT_BARRIER, PATH_AT_CLUSTER_BARRIER };

/* Lanes that are at the same place and not running. */
struct path {
    const struct op *op;
    struct frame *frame;
    uint64_t key; /* the lowest runs first */
    uint32_t lanes;
    enum path_state state;
};

/* What was polled at one place, an edge or an atomic, the last times that the warp came by. */
struct habit {
    const void *place;
    uint64_t mark, seen;
    uint32_t repeats;
};

enum { HABITS = 32 };

/* How a warp finds that it is waiting in a loop for someone else. */
struct spin_watch {
    /* The upper half sums digests of all that it has polled, and the lower half counts the polls. */
    uint64_t seen;
    uint32_t fuel, strain;
    uint32_t resting; /* lanes that have given way to the rest of the warp */
    uint32_t last_spinner, fruitless_wakes;
    bool polled, tried_lock, is_locked_out, turn_over; /* in this turn */
    struct habit habits[HABITS];
    uint32_t habits_made; /* a new one replaces the oldest */
};

/* The lanes that have done each thing since stall.c last looked. */
struct lately {
    uint32_t ran, polled, failed_wait;
};

struct warp {
    char *banks[BANK_COUNT];
    struct frame *frame;
    uint32_t active, live;
    uint64_t rival_key; /* the lowest among the paths that could run instead */
    struct spin_watch spin;
    struct lately lately;
    /* With a seed: the rounds that it sits out, the lanes that sit out this turn, and the turn's length. */
    uint32_t nap, held, accesses_left;
    struct worker *worker;
    struct block *block;
    uint32_t index;           /* in its block */
    uint32_t cluster_arrived; /* lanes that have arrived at the cluster barrier's current phase */
    char *local;              /* `local_bytes` for each lane in turn */
    uint32_t local_bytes;
    uint32_t path_count;
    struct path paths[LANES];
    uint32_t thread_id[3][LANES];
};

struct barrier {
    uint32_t lanes[MAX_WARPS];   /* that have come, by warp */
    uint32_t waiting[MAX_WARPS]; /* those of them that did not just arrive and go on */
    uint32_t whole_warps;        /* a bit for each warp whose live lanes have all come */
    uint32_t expected_warps;     /* 0 for every live warp */
    uint32_t true_votes, false_votes;
};

struct block {
    struct cluster *cluster;
    uint32_t id[3], rank;
    uint32_t live_warps;      /* a bit for each */
    uint32_t barriers_in_use; /* likewise */
    char *shared;
    struct warp *warps;
    struct barrier barriers[BARRIER_COUNT + MAX_WARPS / GROUP_WARPS]; /* then one for each warpgroup */
};

struct stall_watch {
    uint64_t rounds;
    uint64_t shared, private; /* digests of the cluster's state */
    int64_t since;
    bool polled_global, host_may_answer;
    uint64_t lull, counted_in; /* the grid's lull when the period began, and the last that counted this one */
};

/* A time in which no cluster has been seen to get on. */
struct lull {
    pthread_mutex_t lock;
    uint64_t number, waiting_clusters;
    int64_t since;
};

struct cluster {
    struct cluster *next;
    uint64_t number;
    uint32_t id[3];
    bool is_gathering; /* some thread has arrived at the cluster barrier */
    uint32_t nap, dead_rounds;
    struct stall_watch stall;
    struct block blocks[];
};

struct grid {
    const struct exec_device *device;
    const struct exec_launch *launch;
    const struct routine *entry;
    uint32_t cluster_shape[3], clusters[3];
    uint32_t cluster_blocks, block_threads, block_warps;
    uint32_t shared_bytes, argument_bytes;
    char *arguments;
    uint64_t cluster_count, resident_limit;
    _Atomic uint64_t resident_clusters;
    struct lull lull;
    _Atomic uint64_t next_cluster, instructions, host_reads, host_writes;
    atomic_bool failed; /* whoever sets it writes `result` */
    struct exec_result *result;
    _Alignas(16) uint32_t workspace[16]; /* for cooperative groups: its own size, then the grid's barrier */
};

enum { FRAME_CLASSES = 32, RECENT_RANGES = 16, RANGE_HINTS = 64 };

/* How likely it is that a cluster is waiting for one that has not started. */
enum strain {
    STRAIN_NONE = 0,
    STRAIN_LOOPING = 1,
    STRAIN_POLLING = 16,
    STRAIN_SPINNING = 256,
    STRAIN_LIMIT = 4096
};

struct worker {
    struct grid *grid;
    jmp_buf escape;
    uint64_t instructions, dice;
    struct cluster *resident, *spare;
    uint32_t resident_count;
    enum strain strain;                  /* the most that the running cluster has shown this round */
    bool polled_global, host_may_answer; /* the second: it has used memory that the host can write */
    bool lanes_signal_lanes;             /* in this launch, resting has been seen to help */
    struct frame *free_frames[FRAME_CLASSES], *frames;
    struct exec_range ranges[RECENT_RANGES];
    uint8_t range_hints[RANGE_HINTS]; /* where in `ranges` an op last found its own */
    uint32_t oldest_range;
    uint64_t image_handle; /* of the texture or surface that was used last */
    struct exec_image image;
    /* What each lane brings to the collective that is completing, or a barrier's votes. */
    uint64_t offered[LANES];
};

/* fault.c. These end the launch, unless another worker has, and leave through `worker->escape`. */
_Noreturn void fault(struct warp *warp, const struct op *op, unsigned lane, enum exec_status status,
                     const char *format, ...) PRINTF_LIKE(5, 6);
_Noreturn void fault_worker(struct worker *worker, enum exec_status status, const char *cause);
_Noreturn void fault_deadlock(struct worker *worker, const struct cluster *cluster);

/* cluster.c */
void cluster_start(struct worker *worker, uint64_t number);
/* Gives each warp a turn. False once the cluster has finished. */
bool cluster_run_round(struct worker *worker, struct cluster *cluster);
void cluster_free_all(struct worker *worker);

/* stall.c: called after each of the cluster's rounds. */
bool cluster_has_stalled(const struct worker *worker, struct cluster *cluster);

/* shuffle.c: the choices of a launch that has a seed. */
void shuffle_start(struct worker *worker);
bool shuffle_wants_cluster(const struct worker *worker);
void shuffle_cluster_start(struct worker *worker, struct cluster *cluster);
bool shuffle_skips_cluster(struct worker *worker, struct cluster *cluster);
bool shuffle_delays_deadlock(const struct worker *worker, struct cluster *cluster);
/* Stands in for warp_run(). */
bool shuffle_run_warp(struct warp *warp);

/* frame.c */
struct frame *frame_open(struct warp *warp, const struct routine *routine, uint32_t lanes,
                         uint32_t stack_top);
void frame_join(struct frame *frame, uint32_t lanes);
void frame_leave(struct worker *worker, struct frame *frame, uint32_t lanes);
void frame_free_all(struct worker *worker);
/* Makes each lane's local memory reach `top`. */
void stack_reserve(struct warp *warp, uint32_t top);

/* warp.c */
void warp_start(struct warp *warp, uint32_t lanes);
/* Runs until the warp ends, blocks, or has had its turn. False if no lane could run. */
bool warp_run(struct warp *warp);
uint32_t warp_ready_lanes(const struct warp *warp);
/* Takes `lanes` out of the active ones, to go on at `op` later. */
void warp_park(struct warp *warp, uint32_t lanes, const struct op *op, uint32_t rank, enum path_state state);
/* Parks `lanes` at `op`, and the other active lanes after it. */
void warp_wait(struct warp *warp, const struct op *op, uint32_t lanes, enum path_state state);
/* Lets those of `lanes` that wait in `state` go on, after running their op's action, if it has one. */
void warp_release(struct warp *warp, uint32_t lanes, enum path_state state);
void warp_retire(struct warp *warp, uint32_t lanes);
/* Called at a back edge. True if the active lanes must stop there for now. */
bool warp_should_yield(struct warp *warp, const struct edge *edge);
/* The warp has read something that only another thread would change; `digest` stands for what it saw. */
void warp_note_poll(struct warp *warp, uint64_t digest);
/* The same, for what the active lanes have read in memory. */
void warp_note_look(struct warp *warp, bool is_global, uint64_t digest);
/* What it has read with a volatile load of its own memory is no poll, but shows whether a loop gets on. */
void warp_note_own_state(struct warp *warp, uint64_t digest);
/* A swap has changed nothing. */
void warp_note_failed_swap(struct warp *warp, const struct op *op, uint64_t digest);
/* The warp has written something that resting lanes may be waiting for. */
void warp_note_signal(struct warp *warp);

/* barrier.c and collective.c: lanes that have exited are no longer waited for. */
void barriers_after_exit(struct warp *warp);
void collectives_settle(struct warp *warp);
/* The flow of an op whose action needs the whole warp at that very op. */
op_flow flow_aligned;
op_flow flow_warpgroup; /* waits for the other warps of the warpgroup */

static inline void warp_use_frame(struct warp *warp, struct frame *frame)
{
    warp->frame = frame;
    warp->banks[BANK_FRAME] = frame->registers;
    warp->banks[BANK_CONSTANT] = (char *)frame->routine->constants;
}

/* Deeper calls come first, so that their lanes catch up with those that did not make the call. */
static inline uint64_t path_key(const struct frame *frame, uint32_t rank)
{
    return (uint64_t)(INT32_MAX - frame->depth) << 32 | rank;
}

/* Sends all the active lanes along an edge. */
static inline const struct op *warp_follow(struct warp *warp, const struct edge *edge)
{
    if ((edge->is_back && warp_should_yield(warp, edge)) ||
        path_key(warp->frame, edge->rank) >= warp->rival_key) {
        warp_park(warp, warp->active, edge->target, edge->rank, PATH_READY);
        return NULL;
    }
    return edge->target;
}

static inline char *local_memory(const struct warp *warp, unsigned lane)
{
    return warp->local + (size_t)lane * warp->local_bytes;
}
