/* Marks are the numbers that threads leave for one another as they synchronise.
 *
 * They are hashed, and never cleared. A word has a launch above its number, and is only ever raised. So a clash
 * can make a mark look too high, which hides a race, but never too low, which would invent one. */
#pragma once

#include "init.cuh"

namespace race {

typedef race_thread thread_state;

#define GOLDEN 0x9E3779B97F4A7C15ULL

enum { MARK_GROUP = 8 };        /* words that lie together */
enum { MARK_GROUP_SHARE = 10 }; /* the logarithm of the table's bytes for each group */

/* The meetings of race_layout.h come first. */
enum mark_kind { MARK_WHOLE_BARRIER = MEETING_COUNT, MARK_FLAG, MARK_THREAD, MARK_WARP, MARK_BLOCK, MARK_READER };

/* The pass gives helpers the state's local address. */
PART thread_state *state_at(uint64_t address)
{
    return (thread_state *)__cvta_local_to_generic(address);
}

PART frame *frame_of(const thread_state *t)
{
    frame *f;
    /* With the builtin, nvcc 13.0 never finishes. */
    asm("cvta.local.u64 %0, %1;" : "=l"(f) : "l"(t->frame));
    return f;
}

template <class type> PART type *global_at(uint64_t address)
{
    return (type *)__cvta_global_to_generic(address);
}

PART race_tables *tables_of(const thread_state *t)
{
    return global_at<race_tables>(t->tables & ~(uint64_t)UINT8_MAX);
}

PART uint32_t block_of(uint32_t who)
{
    return who >> RACE_THREAD_BITS;
}

#define NO_BLOCK UINT32_MAX

/* A group of words. `owner` is a block, a warp or a thread. */
PART unsigned long long *marks_at(const thread_state *t, uint32_t kind, uint32_t owner, uint64_t name)
{
    uint32_t bits = (uint8_t)t->tables;
    uint64_t hash = (name + ((uint64_t)kind << 56)) * GOLDEN;
    hash = (hash ^ hash >> 32 ^ owner ^ (uint64_t)t->run << 32) * GOLDEN;
    hash = (hash ^ hash >> 32) * GOLDEN;
    /* They take the last sixteenth, in groups of 64 bytes. */
    return (unsigned long long *)((char *)(tables_of(t) + 1) + (15ULL << (bits - 4))) +
           (hash >> (64 - (bits - MARK_GROUP_SHARE))) * MARK_GROUP;
}

PART uint32_t read_mark(const thread_state *t, const unsigned long long *mark)
{
    uint64_t word = *(const volatile unsigned long long *)mark;
    uint32_t launch = word >> 32;
    return launch == t->launch ? (uint32_t)word : launch < t->launch ? 0 : UINT32_MAX;
}

PART void raise_mark(const thread_state *t, unsigned long long *mark, uint32_t value)
{
    if (value > read_mark(t, mark))
        atomicMax(mark, (uint64_t)t->launch << 32 | value);
}

/* For the marks that each thread has, which are most. Once they fill half of the groups, clashes are the rule. */
PART void raise_own_mark(const thread_state *t, unsigned long long *mark, uint32_t value)
{
    uint32_t old = read_mark(t, mark);
    if (value <= old)
        return;
    atomicMax(mark, (uint64_t)t->launch << 32 | value);
    if (old)
        return;
    auto *used = (unsigned long long *)&tables_of(t)->used_marks[t->launch % RACE_RUNS];
    atomicMax(used, (uint64_t)t->launch << 32);
    if ((uint32_t)atomicAdd(used, 1) >> ((uint8_t)t->tables - MARK_GROUP_SHARE - 1))
        note_gap(frame_of(t), GAP_RACE_TABLE);
}

/* A set is always at the same place in its group, so no clock is ever put there. */
PART void add_to_mark(const thread_state *t, unsigned long long *mark, uint32_t set)
{
    if (!(set & ~read_mark(t, mark)))
        return;
    atomicMax(mark, (uint64_t)t->launch << 32);
    atomicOr(mark, set);
}

PART uint32_t warp_bit(uint32_t who)
{
    return 1U << who / RACE_WARP % 32;
}

PART uint32_t block_bit(uint32_t who)
{
    return 1U << block_of(who) % 32;
}

/* Whether the thread that made the access has since done anything that could pass it on, or has met one of its
 * warp or block that has. */
PART bool is_released(const thread_state *t, const race_record &access)
{
    return access.clock < read_mark(t, marks_at(t, MARK_THREAD, access.who, 0)) ||
           access.clock < read_mark(t, marks_at(t, MARK_WARP, access.who / RACE_WARP, 0)) ||
           access.clock < read_mark(t, marks_at(t, MARK_BLOCK, block_of(access.who), 0));
}

/* The word of a flag or a counter. A cluster's blocks name one another's shared memory in the upper bits. */
PART uint64_t flag_name(uint64_t address)
{
    return (is_global(address) ? address : address & SHARED_OFFSET_MASK) / sizeof(uint32_t);
}

enum { READER_DECIDES = 1, READER_POLLS };

/* Is set if that thread, or with `in_block` any of its block, has read the word atomically to decide something. */
PART unsigned long long *reader_mark(const thread_state *t, uint32_t who, uint64_t name, bool in_block)
{
    return marks_at(t, MARK_READER + in_block, in_block ? block_of(who) : who, name);
}

/* Where a thread leaves its struct race_lock as it releases the lock that `t` holds. These are evidence for an
 * error, so they are tagged and not marks: a clash can only lose one. */
struct unlock_slot {
    race_lock *at;
    uint32_t tag;

    __device__ __forceinline__ unlock_slot(const thread_state *t, uint32_t who)
    {
        uint64_t hash = (t->lock_name ^ (uint64_t)(t->launch + t->run * CACHE_HASH) << 32) * GOLDEN;
        hash = (hash ^ hash >> 32 ^ who) * GOLDEN;
        hash = (hash ^ hash >> 32) * GOLDEN;
        at = &tables_of(t)->unlocks[(hash >> 32) % RACE_UNLOCKS];
        tag = (uint32_t)hash | 1;
    }

    __device__ __forceinline__ race_lock load() const
    {
        device_bounds words = read_pair(at);
        return {(uint32_t)words.base, (uint32_t)(words.base >> 32), (uint32_t)words.end, (uint32_t)(words.end >> 32)};
    }

    __device__ __forceinline__ void store(const race_lock &lock) const
    {
        write_pair(at, (uint64_t)lock.taken << 32 | tag, (uint64_t)lock.fenced_far << 32 | lock.fenced_near);
    }
};

} // namespace race
