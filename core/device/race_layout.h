/* What the host, the pass and the helpers of the race check share. docs/races.md has the model. */
#pragma once

#include <stdint.h>

/* ---- What the pass knows ---- */

/* Of an access; see device_access. */
enum race_trait {
    RACE_STRONG = 1,       /* an atomic, or a volatile read that is used as one */
    RACE_VOLATILE = 2,     /* any other volatile access */
    RACE_NARROW = 4,       /* atomic only within its block */
    RACE_STEERS = 8,       /* a volatile read that may be of a flag */
    RACE_BY_WARP = 16,     /* which lane takes which bytes is not defined */
    RACE_DOUBTFUL = 32,    /* it may take more bytes than the program uses */
    RACE_ASYNC = 64,       /* a copy, which happens at some time before its wait */
    RACE_BLIND = 128,      /* an atomic update whose result is not used */
    RACE_HAS_CALLER = 256, /* see RACE_CALLERS */
};

enum race_space { RACE_GLOBAL, RACE_SHARED, RACE_SPACES };

enum { RACE_UNWRITTEN = 0xff }; /* see race_start() */

enum { RACE_FEW = 128 };

/* Of a kernel. */
enum race_feature {
    RACE_BARRIERS = 1,
    RACE_WARP_SYNCS = 2,
    RACE_PART_WARPS = 4, /* some __syncwarp may leave lanes out */
    RACE_SIGNALS = 8,    /* it orders threads in some way other than those */
    RACE_CLUSTERS = 16,
    RACE_GRID_SYNC = 32,
    RACE_COPIES = 64,
    RACE_FEW_BARRIERS = 128, /* a thread passes at most RACE_FEW of them */
};

/* Of an instruction that synchronises. The bits above these are its size in bytes. */
enum race_order {
    RACE_RELEASES = 1,
    RACE_ACQUIRES = 2,
    RACE_FAR = 4,
    RACE_DECIDES = 8, /* what the thread does next may depend on the result */
    RACE_POLLS = 16,  /* and so may whether it reads again */
    RACE_LOCKS = 32,  /* it has swapped a 0 for something else, as taking a lock does */
    RACE_ORDER_BITS = 8,
};

/* Where threads meet. Those from MEETING_FIRST_FAR on may be of different blocks. */
enum race_meeting {
    MEETING_BARRIER,
    MEETING_MBARRIER,
    MEETING_FIRST_FAR,
    MEETING_CLUSTER = MEETING_FIRST_FAR,
    MEETING_CLUSTER_MBARRIER,
    MEETING_SYSTEM, /* inside a function of the system's, such as malloc */
    MEETING_COUNT,
};

/* ---- Records of accesses ---- */

enum { RACE_SITES = 1 << 16, RACE_THREAD_BITS = 10, RACE_WARP = 32, RACE_SHUFFLE = 1 << 24 };

/* In one of the toolkit's functions, an access whose value is of no use has in its place the number of the
 * user's latest call, from 1. That call's site has the same in its `race_traits`. */
enum { RACE_VALUE_SHIFT = 16, RACE_CALLERS = UINT8_MAX };

struct __attribute__((aligned(16))) race_record {
    uint64_t what; /* from the top: 11 bits of launch, 21 of address, 3 of probe, 5 of shuffles, 8 of value,
                      and the site */
    uint32_t clock;
    uint32_t who; /* the block's number above the thread's */
};

/* ---- Findings ---- */

/* In an event, `outcome` is RACE_EVENT plus one of these. */
enum race_verdict {
    RACE_UNORDERED,
    RACE_SCOPE,
    RACE_UNWAITED,
    RACE_UNFENCED_LOCK,
    RACE_FIRST_NOTE,
    RACE_SAME_VALUE = RACE_FIRST_NOTE,
    RACE_UNFENCED,
    RACE_AFTER_SHUFFLE,
    RACE_AFTER_ATOMIC,
    RACE_MAYBE_FLAG,
    RACE_MAYBE_UNUSED,
    RACE_VERDICTS,
    RACE_EVENT = 0x100,
};

enum race_distance { RACE_IN_WARP, RACE_IN_BLOCK, RACE_IN_GRID };

/* The rest of such an event. */
struct race_other {
    uint16_t site, pair; /* the second is the place in race_tables.pairs */
    uint8_t space, distance, caller;
    uint32_t block[3], thread[3];
};

/* ---- One per context, in device memory ---- */

enum {
    RACE_PAIRS = 1 << 15,
    RACE_RUNS = 1 << 12,
    RACE_UNLOCKS = 1 << 16,
    RACE_LEAST_BITS = 22,
    RACE_MOST_BITS = 34
};

/* The clocks of a thread that holds a lock: when it took it, and when it first had an acquiring fence of each
 * scope after that. The lock does not protect what the thread did in between. */
struct __attribute__((aligned(16))) race_lock {
    uint32_t tag, taken, fenced_near, fenced_far;
};

/* A power of two of bytes follows it: 12 sixteenths for the records of global memory, 3 for those of shared
 * memory, and 1 for marks. device_counters.race_tables has that power in its lowest byte. */
struct race_tables {
    struct race_pair {
        uint64_t key, count;
    } pairs[RACE_PAIRS];
    uint64_t runs[RACE_RUNS];               /* threads that a launch has started, for one that may repeat */
    uint64_t used_marks[RACE_RUNS];         /* by a launch, below its number */
    struct race_lock unlocks[RACE_UNLOCKS]; /* by a hash of the thread and the lock, as is the tag */
};

/* ---- One per thread, in local memory ---- */

enum { RACE_SUSPECTS = 6, RACE_COPY_SLOTS = 128 };

/* Each is a clock. Accesses before it, that their threads have released, ... */
enum race_knowledge {
    KNOWN_NEAR, /* are ordered before this thread's, if they are this block's */
    KNOWN_FAR,  /* likewise, for any block */
    SEEN_NEAR,  /* would be, after a fence */
    SEEN_FAR,
    FENCED_NEAR, /* are passed on by this thread's next write of a flag */
    FENCED_FAR,
    /* The rest are sets, of those that a clock may have come from. */
    RACE_CLOCKS,
    HEARD_WARPS = RACE_CLOCKS, /* of this block */
    HEARD_BLOCKS,              /* by their number's lowest bits */
    RACE_KNOWLEDGE,
};

/* Who may lack something that a thread knows. */
enum race_news { NEWS_FOR_WARP = 1, NEWS_FOR_BLOCK = 2 };

struct __attribute__((aligned(16))) race_thread {
    uint32_t clock, who;
    uint32_t warp_clock, block_clock; /* what the warp, or the block, did before these is ordered */
    uint32_t shuffles;                /* counts in steps of RACE_SHUFFLE */
    uint32_t launch_bits;             /* the high half of a record's `what` starts with them */
    uint32_t widest;                  /* see race_quick.cuh */
    uint32_t features;
    struct __attribute__((aligned(16))) race_cells {
        uint64_t base; /* 0 if the space is not checked */
        uint64_t salt;
        uint32_t stride, shift, bits, limit;
    } cells[RACE_SPACES];
    uint64_t frame; /* its local address, which the pass sets */
    uint64_t tables;
    uint32_t launch, run, suspect_count, fence_clock; /* the last is of its latest releasing fence */
    uint32_t lanes, lanes_clock;       /* like `warp_clock`, for the lanes of its latest __syncwarp */
    uint32_t older_lanes, older_clock; /* and for all that those had met before */
    uint32_t knowledge[RACE_KNOWLEDGE];
    uint32_t news; /* enum race_news */
    uint32_t grid_phase, cluster_phase;
    uint32_t first_copy, copy_count, groups;
    uint64_t lock_name; /* of the latest lock that it has taken; 0 once it has released that */
    struct race_lock lock;
    struct race_record suspects[RACE_SUSPECTS];
    /* Only a kernel with RACE_COPIES has room for these. */
    struct race_copy {
        uint32_t address, site_and_size, group;
    } copies[RACE_COPY_SLOTS];
};
