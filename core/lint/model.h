/* A model of one block, which runs a function's integer arithmetic thread by thread.
 *
 * What it cannot know (parameters, memory, floats) it names with a term, so that two threads can still be
 * seen to agree. At a condition that it cannot know it guesses, and later runs guess the other way. The rules
 * about threads thus have two particular threads to show, and know when a guess led there. */
#pragma once

#include "core/lint/rules.h"

enum { WARP_SIZE = 32, MODEL_WARPS = 8, MODEL_THREADS = WARP_SIZE * MODEL_WARPS };

struct crowd {
    uint32_t warps[MODEL_WARPS];
};

#define EACH_THREAD(thread, crowd)                                         \
    for (unsigned thread = crowd_next(crowd, 0); (thread) < MODEL_THREADS; \
         (thread) = crowd_next(crowd, (thread) + 1))

/* The first member from `thread` on, or MODEL_THREADS. */
static inline unsigned crowd_next(const struct crowd *crowd, unsigned thread)
{
    for (; thread < MODEL_THREADS; thread = (thread | (WARP_SIZE - 1)) + 1) {
        uint32_t rest = crowd->warps[thread / WARP_SIZE] >> thread % WARP_SIZE;
        if (rest)
            return thread + __builtin_ctz(rest);
    }
    return MODEL_THREADS;
}

static inline bool crowd_is_empty(const struct crowd *crowd)
{
    return crowd_next(crowd, 0) == MODEL_THREADS;
}

static inline void crowd_add(struct crowd *crowd, unsigned thread)
{
    crowd->warps[thread / WARP_SIZE] |= UINT32_C(1) << thread % WARP_SIZE;
}

static inline void crowd_join(struct crowd *crowd, const struct crowd *more)
{
    for (unsigned warp = 0; warp < MODEL_WARPS; warp++)
        crowd->warps[warp] |= more->warps[warp];
}

static inline struct crowd crowd_without(struct crowd crowd, const struct crowd *others)
{
    for (unsigned warp = 0; warp < MODEL_WARPS; warp++)
        crowd.warps[warp] &= ~others->warps[warp];
    return crowd;
}

/* One thread's value: an unknown `term`, or 0 for none, plus `bits`. Terms are hashes that add and scale as
 * the unknowns do. A predicate is its term, negated if `bits` is 1. */
struct cell {
    uint64_t term, bits;
};

struct held {
    struct cell common, *each;
    bool is_tracked; /* it may decide a condition or a shared address */
    bool differs;    /* `each` holds it, not `common` */
};

/* Threads that stand before the same instruction. */
struct group {
    struct crowd threads;
    const struct ptx_block *block;
    uint32_t next;
    bool is_waiting;
};

/* How a guard or a jump was seen to part threads. */
enum parting { PARTS_BLOCK, PARTS_WARP, MAY_PART_BLOCK, MAY_PART_WARP, PARTINGS };

/* Why a thread missed a barrier or a collective, from the least grave. */
enum absence { NONE_ABSENT, HAS_EXITED, WENT_PAST, WAITS_ELSEWHERE };

/* What all the runs saw of one instruction. */
struct record {
    uint32_t guesses[2]; /* that its guard is false, and true */
    uint8_t partings;    /* a bit for each enum parting */
    bool was_known, was_reached;
    bool may_name_fewer; /* than all the lanes, in its mask */
    enum absence absence;
    uint16_t present, absent; /* two threads that show it */
    bool is_raced, is_race_sure;
};

struct model_thread {
    const struct ptx_stmt *last_access; /* to memory, since the block's last barrier */
    const struct ptx_block *guess_ends; /* where it is free again of a thread-dependent guess */
    uint32_t warp_synced_at;
    bool has_signalled; /* since the last barrier, by means that the model does not follow */
};

struct model {
    struct lint *lint;
    const struct ptx_uniform *uniform;
    uint32_t shape[3];
    bool is_shape_declared;
    struct record *records; /* by position */
    bool *guards_barrier;   /* by block: its jump decides whether some barrier runs */
    struct held *registers;
    uint32_t spread_registers;
    struct map shared_variables; /* from a term to its symbol */
    struct shadow *shadow;

    unsigned run;
    uint32_t time, barrier_at, guessed_barrier_at;
    struct crowd all, live;
    struct model_thread threads[MODEL_THREADS];
    struct group groups[MODEL_THREADS];
    uint32_t group_count;
    struct map guesses; /* from a term to whether it is true */
};

static inline uint64_t model_hash(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a ^ a >> 29) * UINT64_C(0x9E3779B97F4A7C15) + b;
    mixed = (mixed ^ mixed >> 32) * UINT64_C(0xD6E8FEB86659FD93);
    return (mixed ^ mixed >> 31) | 1;
}

/* model_setup.c */
struct model *model_new(struct lint *lint);
uint32_t model_coordinate(const struct model *model, unsigned thread, unsigned axis);
const char *model_thread_name(const struct model *model, unsigned thread);

/* model_values.c */
void model_read(struct model *model, const struct ptx_operand *operand, struct held *out, struct cell *room);
void model_execute(struct model *model, const struct ptx_stmt *instr, const struct crowd *threads);
/* Adds an unknown amount, the same for each thread. */
void model_blur(struct model *model, const struct ptx_symbol *reg, const struct crowd *threads);
void model_forget_registers(struct model *model);

static inline struct cell held_by(const struct held *held, unsigned thread)
{
    return held->differs ? held->each[thread] : held->common;
}

/* model_guess.c: the threads for which the instruction's guard is true. */
struct crowd model_guard(struct model *model, const struct ptx_stmt *instr, const struct crowd *threads);
/* Notes how a value that the instruction acts on differs among the threads. */
void model_note_parting(struct model *model, const struct ptx_stmt *instr, const struct held *value,
                        const struct crowd *threads);

/* model_run.c */
void model_run(struct model *model);

/* barriers.c */
enum meeting {
    MEETS_NONE,
    MEETS_BLOCK,  /* a barrier for all its threads */
    MEETS_WARP,   /* an .aligned collective */
    MEETS_MASK,   /* a collective of the lanes that its last operand names */
    MEETS_OTHERS, /* any other way to order memory: a fence, an mbarrier, a barrier for some warps, a call */
};

enum meeting meeting_of(const struct ptx_stmt *instr);
/* When every thread waits or has exited: notes who is absent, and lets some go on. */
void model_release(struct model *model);

/* races.c */
void races_start(struct model *model);
void races_check(struct model *model, const struct ptx_stmt *instr, const struct crowd *threads);
