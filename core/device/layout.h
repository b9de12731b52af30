/* What the host and the checks on the device share. Both C and CUDA C++ compile this file. */
#pragma once

#include "block_layout.h"
#include "float_layout.h"
#include "gap_layout.h"
#include "print_layout.h"
#include "race_layout.h"
#include "range_layout.h"
#include "sync_layout.h"
#include "taint_layout.h"

#include <stddef.h>
#include <stdint.h>

/* ---- Events, from the device to the host ---- */

/* What a check can find at a site. */
enum outcome {
    OUTCOME_OUTSIDE,       /* in no allocation; skipped */
    OUTCOME_FREED,         /* in a freed allocation; skipped */
    OUTCOME_MISALIGNED,    /* skipped */
    OUTCOME_READ_ONLY,     /* a write to memory that may only be read; skipped */
    OUTCOME_CROSSED,       /* in another allocation than the one that the pointer is the start of */
    OUTCOME_MAYBE_CROSSED, /* the same from a pointer into the middle, as a 1-based pointer may be */
    OUTCOME_MAYBE_SHIFTED, /* the same, upward from a start, as from a pointer shifted for global indices */
    OUTCOME_UNKNOWN,       /* in no allocation that we know, but there may be others; not skipped */
    OUTCOME_ENDLESS,       /* one thread has had MAX_SKIPPED_READS; the kernel is ended */
    OUTCOME_UNWRITTEN,     /* a read of bytes that nothing has written */
    OUTCOME_SYNC,          /* see sync_layout.h */
    OUTCOME_MAYBE_SYNC,
    OUTCOME_NAN,
    OUTCOME_INF,
    OUTCOME_PASSED_ON, /* a store of a NaN or an Inf of which no more is known than that it came from outside
                        */
    OUTCOME_COUNT,
};

/* A search that has run off its buffer would never find its end among the zeroes that skipped reads give. */
enum { MAX_SKIPPED_READS = 1 << 17 };

enum { OUTCOMES_SKIPPED = (1 << OUTCOME_CROSSED) - 1 }; /* a bit for each */

/* What bounds belong to: one of these, or a variable outside global memory, by its number in the plan. */
enum { OWNER_ALLOCATION, OWNER_HEAP_BLOCK, OWNER_FIRST_VARIABLE, OWNER_LIMIT = UINT16_MAX };

enum event_state { EVENT_EMPTY, EVENT_READY, EVENT_TAKEN };

enum { MAX_CALLERS = 31, MAX_BIRTH_OPERANDS = 3 };

/* The operands of a birth, side by side in their own width; or the address that a NaN was loaded from. */
struct __attribute__((aligned(16))) device_birth {
    uint64_t words[MAX_BIRTH_OPERANDS + 1];
};

/* The first time that a site has an outcome, by one chain of calls. Later times are only counted. */
struct device_event {
    uint32_t state;
    uint32_t kernel, site, outcome;
    uint32_t block[3], thread[3];
    uint32_t size, owner;
    uint32_t path; /* which call_path has its count, from 1; or 0 if its site has */
    uint32_t caller_count, callers[MAX_CALLERS]; /* the sites of the calls that led here, innermost first */
    uint64_t launch;
    uint64_t value;     /* the address; for a birth, the site where it got out; for a store, the float */
    uint64_t base, end; /* of the pointer's own allocation, or both 0; for a float, `base` is where it went */
    union {
        struct device_birth birth;
        struct race_other other;
    };
};

enum { MAILBOX_EVENTS = 16384 };

/* One per context, in pinned host memory, so that it outlives a hung kernel and a dead context. */
struct mailbox {
    uint64_t table;              /* the address of node 0, or 0 */
    uint32_t has_unknown_memory; /* some valid memory may be missing from the table */
    uint32_t heap_is_unknown;    /* a block of the heap found none, or may have come or gone unseen */
    uint32_t events_taken;       /* how many the host is done with, so that their slots are free again */
    uint32_t sweeps;             /* how often it has read them */
    uint32_t has_error;          /* under --on-error trap, as of the latest sweep */
    struct gap_inbox gaps;
    struct device_event events[MAILBOX_EVENTS]; /* a ring */
};

/* ---- State in device memory ---- */

enum { GRAPH_SLOTS = 4096 };

/* One per context. */
struct device_counters {
    uint32_t events_claimed;
    uint32_t heap_levels;               /* a bit for each level that a heap block has had */
    uint64_t heap_blocks;               /* see heap_slot(); or 0 */
    uint64_t shared_marks;              /* the address of SHARED_MARKS words; see init.cuh */
    uint64_t unwritten_table;           /* the address of one, or 0 */
    uint64_t sync_table;                /* the address of a sync_table, or 0 */
    uint64_t race_tables;               /* see struct race_tables; or 0 */
    struct print_counters prints;       /* all zeroes until a kernel needs them */
    uint64_t first_launch[GRAPH_SLOTS]; /* of a graph's current replay; written in stream order before it */
};

enum { SHARED_MARKS = 1 << 23 };

/* A block from a kernel's malloc(). The lowest bit of `base` says that it is freed. */
struct heap_block {
    uint64_t base, size;
};

/* The widest load. Memory is never mapped in smaller pieces. */
enum { SECTOR_BYTES = 32 };

enum access_flag {
    ACCESS_READS = 1,
    ACCESS_WRITES = 2,
    ACCESS_IN_VARIABLE = 4,   /* the span has its variable's bounds, as addresses within that state space */
    ACCESS_IN_SHARED = 8,     /* and the space is shared memory */
    ACCESS_MUST_RUN = 16,     /* skipping it could make the kernel hang */
    ACCESS_IS_WIDENED = 32,   /* to the word around the bytes that are meant, so any part of it will do */
    ACCESS_BY_ARGUMENT = 64,  /* its pointer was known when the launch was made */
    ACCESS_IS_FOLLOWED = 128, /* `init` reports the read only if its value comes to matter */
};

struct __attribute__((aligned(8))) device_access {
    int32_t offset; /* from its span's address */
    uint32_t size;  /* 0 if the span's `length` gives it */
    uint16_t owner; /* with ACCESS_IN_VARIABLE */
    uint16_t race_traits;
    uint8_t flags, alignment;
    uint8_t element; /* bytes in each of a vector's */
    uint8_t used;    /* a bit for each element that a read computes with, and does not just copy */
    /* A read that only copies may be of padding, unless the whole aligned stretch of this size is unwritten.
     */
    uint32_t stretch;
    uint32_t unused_bytes; /* a bit for each byte of a load that nothing uses, if some other is used */
};

struct device_site {
    union {
        struct device_birth births[2]; /* the latest of an Inf and of a NaN, in any thread */
        /* Of an access: the latest pointers that stayed in their allocation, and that reached another. One
         * that does both was not meant to start outside its buffer. */
        struct {
            uint64_t stayed, strayed;
            uint8_t has_reached[2]; /* the first and the last quarter of that other one */
        };
    };
    uint64_t kept_origins[2]; /* of an Inf and of a NaN, each below its launch's number; see ORIGIN_KEPT */
    uint64_t counts[OUTCOME_COUNT];
    struct device_access access;
    struct device_blocks blocks;
};

struct device_bounds {
    uint64_t base, end;
};

/* Bounds that were looked up lately, since the table is a bus away. A pointer's slot is the top CACHE_BITS of
 * (pointer >> CACHE_FINE_SHIFT) * CACHE_HASH, in 32 bits. Both bounds are XORed with the launch's salt, so
 * after a free the old entries match nothing. */
enum { CACHE_BITS = 10, CACHE_SLOTS = 1 << CACHE_BITS, CACHE_FINE_SHIFT = 9, CACHE_COARSE_SHIFT = 21 };
enum {
    SLOT_OF_SURE_ROOT = CACHE_SLOTS + 1
}; /* none, since the pointer is known to be its allocation's start */
#define CACHE_HASH 0x9E3779B1U

enum { SHARED_ORIGINS = 4096 };

/* Counts an outcome at a site in a function, for one chain of calls. Two callers may have two bugs. */
struct call_path {
    uint32_t key; /* a hash of all three; 0 while it is free */
    uint64_t count;
};

enum { CALL_PATHS = 1024, CALL_PATH_PROBES = 64 };

/* One per checked kernel and context. An array of device_site follows it. */
struct device_kernel {
    struct device_bounds cache[CACHE_SLOTS];
    struct device_bounds written_cache[CACHE_SLOTS]; /* an allocation's base, and its range_node.written */
    uint32_t shared_origins[SHARED_ORIGINS];         /* see float_memory.c */
    struct call_path paths[CALL_PATHS];
    uint64_t mailbox;
    uint64_t counters; /* the address of the context's device_counters */
    uint32_t id;
    uint32_t wanted; /* a bit for each outcome that is recorded */
    uint32_t traps;  /* a bit for each outcome that stops the kernel */
    uint32_t site_count;
    uint64_t launch_with_gap;   /* the latest; see note_gap() */
    uint32_t may_be_suppressed; /* see stop_at_error() */
    uint32_t polls;             /* so it may be handed memory while it runs */
};

#define DEVICE_BIRTHS_AT(site)                                            \
    (sizeof(struct device_kernel) + (site) * sizeof(struct device_site) + \
     offsetof(struct device_site, births))

/* ---- The parameter that a checked kernel takes after the original's ---- */

/* A tag's top bits are the salt. The rest is the launch's number; or, in a graph, LAUNCH_IN_GRAPH, the
 * graph's slot from bit 32, and the kernel's place in the graph. */
enum { LAUNCH_SALT_SHIFT = 48 };
#define LAUNCH_SALT (~0ULL << LAUNCH_SALT_SHIFT)
#define LAUNCH_IN_GRAPH (1ULL << (LAUNCH_SALT_SHIFT - 1))
/* Some pointer argument is not the start of an allocation. */
#define LAUNCH_HAS_INNER_POINTER (1ULL << (LAUNCH_SALT_SHIFT - 2))
/* The device may run it again under the same number, as in a graph's loop. */
#define LAUNCH_MAY_REPEAT (1ULL << (LAUNCH_SALT_SHIFT - 3))

/* A device_bounds for each of the kernel's pointer arguments follows it. */
struct device_launch {
    uint64_t kernel; /* the address of its device_kernel */
    uint64_t tag;
};

/* ---- A thread's state, in local memory ---- */

enum { SITE_BITS = 24, SITE_MASK = (1 << SITE_BITS) - 1, PRIVATE_ORIGIN_BITS = 5 };

/* Accesses at constant offsets from one address, whose quick test may have failed. */
struct device_span {
    struct device_bounds bounds; /* check_region() makes them the ones to test against from now on */
    uint64_t address;
    uint64_t root;  /* the pointer that `address` was derived from, or 0 if that is unsure */
    uint32_t sites; /* the first, with their number in the bits above SITE_BITS */
    uint32_t slot;  /* of the cache, where the bounds are looked for first; or CACHE_SLOTS */
    uint32_t length;
    uint32_t
        suspects; /* a result: as in device_frame.skip, the followed reads that may be of unwritten bytes */
};

#define SPAN_IS_OFF 0x80000000U /* in `sites`: their guard is false */

struct device_variable {
    uint64_t base; /* generic */
    uint32_t size, owner;
};

/* The variables outside global memory that a running function has taken the generic address of. An array of
 * device_variable follows it. */
struct device_scope {
    uint64_t outer; /* the generic address of the caller's, or 0 */
    uint32_t count;
    uint32_t has_all_shared; /* no function declares shared memory that the kernel cannot name */
};

/* A function that makes calls has one. */
struct device_call {
    uint64_t outer; /* the generic address of its caller's, or 0 */
    uint32_t site;  /* of its latest call */
};

/* An array of device_span follows it. Registers that a helper uses are lost to every checked kernel, so
 * check_region() keeps its variables here. Its `span` is the current one's distance from the frame. */
struct device_frame {
    struct device_launch launch;
    struct thread_origins origins;
    uint32_t origin; /* of the latest value that went through the thread's own memory and is not finite */
    uint32_t span_count;
    uint32_t skip; /* the result: a bit for each access that must not happen */
    uint32_t bit, span, site, size, outcome;
    uint64_t start; /* of the access */
    struct device_bounds found;
    uint64_t found_written;
    struct device_access access; /* the site's */
    uint64_t probes;             /* the address of the probe_table, in a clone that has probes */
    uint64_t scope;              /* the generic address of the innermost device_scope, or 0 */
    uint64_t call;               /* likewise, of the device_call of the function that called this one */
    uint64_t private_origins;    /* the local address of the table of float_private.c */
    uint64_t tool_words;         /* the local address of what tools pass from the kernel's parameters */
    uint64_t skipper;            /* the launch and block that `skipped_reads` counts for; nothing starts it */
    uint32_t skipped_reads;
    uint32_t library_site; /* see BORN_IN_LIBRARY */
    uint32_t prints;       /* how many the thread has made in this launch */
    uint32_t race;         /* the local address of the struct race_thread */
    uint32_t race_caller;  /* see RACE_CALLERS; shifted as a record has it */
    uint32_t sync;         /* the local address of the struct sync_thread */
    uint32_t unused[3];
    uint32_t taints[TAINT_KINDS]; /* the local address of each struct taint_memory */
    uint16_t found_guard, found_owner;
    uint8_t found_is_live, found_adjoins, found_forbids, padding;
};
