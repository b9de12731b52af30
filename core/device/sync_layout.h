/* What the host and the check of barriers and collectives share. */
#pragma once

#include <stdint.h>

/* What went wrong. It is in an event's `size`, below SYNC_DETAIL_SHIFT. */
enum sync_fault {
    SYNC_NOT_IN_MASK,
    SYNC_LANE_ELSEWHERE, /* the detail is that lane */
    SYNC_SPLIT_WARP,     /* the same, when both wait at barriers */
    SYNC_OTHER_BARRIER,  /* the detail is the other warp */
    SYNC_DEADLOCK,       /* likewise */
    SYNC_TOO_FEW,        /* all warps wait at one barrier, which expects more; the detail is how many came */
    SYNC_ABANDONED,      /* the same, but some have exited */
    SYNC_INACTIVE_LANE,  /* the detail is the top of the taint */
    SYNC_SKIPPED,        /* the site is of what another thread did after skipping the barrier */
    SYNC_FAULT_COUNT,
};

/* With SYNC_SEEN_AT_EXIT, the event's `end` has the index of the thread that waits, 16 bits to an axis.
 * Otherwise it has this thread's mask, and above that the other lane's. */
enum { SYNC_SEEN_AT_EXIT = 0x80, SYNC_DETAIL_SHIFT = 8 };

/* A site, then those of the innermost calls that led to it; each plus one, or 0. An event has the other
 * side's in `value` and `base`. */
enum { SYNC_PLACE_SITES = 4 };

/* A taint is 0 for a defined value. Otherwise it has the site of a shuffle, plus one, and the lane it read.
 */
enum { TAINT_LANE_SHIFT = 24, TAINT_OUTSIDE_MASK = 1 << 29 };

/* Lanes meet only if they wait with the same kind and mask. A kind is a hash, with these flags. */
enum sync_kind_flag {
    KIND_IS_BARRIER = 1 << 0,
    KIND_IS_PLACE = 1 << 1, /* they must also have come by the same calls */
    KIND_FLAG_BITS = 2,
};

/* How a block barrier is used. The hash of its place lies above these. */
enum sync_form {
    FORM_WAITS = 1 << 0,
    FORM_IS_SYNCTHREADS = 1 << 1,
    FORM_MAY_DEADLOCK = 1 << 2, /* its kernel has barriers with a count */
    FORM_FLAG_BITS = 3,
};

enum { SYNC_JOINS = 16 };

/* One per thread, in local memory; see sync_joins.cuh. Sites are plus one. */
struct __attribute__((aligned(16))) sync_thread {
    uint32_t barriers; /* how many it has passed */
    /* These sets have a bit for each join. */
    uint16_t joined;       /* since its latest barrier */
    uint16_t worked_after; /* the same, as of its latest write to memory */
    uint16_t idle_after;   /* those passed since that write */
    uint16_t in_loops;     /* those of an `if` in a loop */
    uint32_t work_site;
    uint32_t barrier[SYNC_PLACE_SITES]; /* the latest */
    uint32_t passes[SYNC_JOINS];
    uint32_t barriers_at[SYNC_JOINS], barrier_at[SYNC_JOINS][SYNC_PLACE_SITES]; /* as of the latest pass */
};

enum { SYNC_WARP_SLOTS = 1 << 14, SYNC_BLOCK_SLOTS = 1 << 13, SYNC_BARRIERS = 16, SYNC_WARPS = 32 };

/* Records are shared by whoever hashes to them. So each uint64_t has its owner's tag in the upper half, and a
 * word with another tag tells nothing. */

struct sync_lane {
    uint64_t mask, kind; /* `mask` is 0 unless the lane waits */
    uint32_t place[SYNC_PLACE_SITES];
};

struct sync_warp {
    uint64_t wait, lanes_left;
    uint32_t place[SYNC_PLACE_SITES];
};

struct sync_block {
    uint64_t meeting; /* at the latest barrier of the whole block */
    uint64_t barriers[SYNC_BARRIERS];
    struct sync_warp warps[SYNC_WARPS];
    struct __attribute__((aligned(16))) sync_skip {
        uint64_t work_site,
            counts;      /* its passes, then 16 bits each for its barriers in all and at the join */
    } skips[SYNC_JOINS]; /* from the latest thread to exit after each join */
};

/* One per context. */
struct sync_table {
    struct sync_lane lanes[SYNC_WARP_SLOTS][32];
    struct sync_block blocks[SYNC_BLOCK_SLOTS];
};
