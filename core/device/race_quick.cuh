/* The common cases of race_cells.cuh, in few instructions: an aligned access in a known space, whose records are
 * in their first place and show no conflict. For any other, the pass goes on to call the full helper, which may
 * repeat what these have done. */
#pragma once

#include "race_cells.cuh"

namespace race {

/* A race_record in words. The high half of `what` is enough to tell that a record is of something else. */
struct words {
    uint32_t low, key, clock, who;
};

PART words load_words(uint64_t at)
{
    words w;
    asm volatile("ld.volatile.global.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w.low), "=r"(w.key), "=r"(w.clock), "=r"(w.who)
                 : "l"(at));
    return w;
}

PART uint4 load_state(uint64_t at)
{
    uint4 w;
    asm volatile("ld.local.v4.u32 {%0, %1, %2, %3}, [%4];" : "=r"(w.x), "=r"(w.y), "=r"(w.z), "=r"(w.w) : "l"(at));
    return w;
}

template <race_space SPACE> struct glance {
    words own;
    uint32_t warp_clock, block_clock;
    uint32_t widest; /* two readers whose numbers differ by more than this stand for all */
    uint64_t at;

    /* No barrier of the block orders it. In shared memory, a key is of one block. */
    __device__ __forceinline__ bool is_live(const words &w) const
    {
        return (w.key == own.key) & ((w.clock >= block_clock) | (SPACE == RACE_GLOBAL && block_of(w.who ^ own.who)));
    }

    __device__ __forceinline__ bool is_concurrent(const words &w) const
    {
        uint32_t distance = w.who ^ own.who;
        return is_live(w) & (w.clock >= (distance ? distance < RACE_WARP ? warp_clock : 0 : IN_FLIGHT));
    }

    __device__ __forceinline__ bool is_taken(const words &w) const
    {
        return (w.key ^ own.key) - 1 < (1U << TAG_BITS) - 1;
    }

    __device__ __forceinline__ bool is_elsewhere(const words &w) const
    {
        return SPACE == RACE_GLOBAL && is_taken(w);
    }

    __device__ __forceinline__ bool replace(uint32_t offset, const words &old) const
    {
        return replace_record(at + offset, old.clock, old.who, own.low, own.key, own.clock, own.who);
    }

    /* Each of the rest gives false if the full helper is needed. */

    __device__ __forceinline__ bool join_pair(uint32_t offset) const
    {
        words first = load_words(at + offset), second = load_words(at + offset + sizeof(words));
        if (is_live(first) & is_live(second) & ((first.who ^ second.who) > widest))
            return true;
        if (is_elsewhere(first))
            return false;
        if (!is_concurrent(first)) {
            if (((first.key == own.key) & (first.clock == own.clock) & (first.who == own.who)) || replace(offset, first))
                return true;
            first.who = load_words(at + offset).who;
        }
        if (!is_concurrent(second) || (first.who ^ own.who) > reach_of(first.who ^ second.who)) {
            if (((second.key == own.key) & (second.clock == own.clock) & (second.who == own.who)) ||
                replace(offset + sizeof(words), second))
                return true;
            second = load_words(at + offset + sizeof(words));
        }
        return (first.who != BUSY) & (first.who != second.who) & (own.clock <= second.clock) &
               ((first.who ^ own.who) <= reach_of(first.who ^ second.who)) & (second.who != BUSY);
    }

    __device__ __forceinline__ bool passes_write() const
    {
        words write = load_words(at + WRITE_SLOT);
        return !is_elsewhere(write) && (!is_live(write) || !is_concurrent(write));
    }

    __device__ __forceinline__ bool passes_pair(uint32_t offset) const
    {
        words first = load_words(at + offset);
        if (first.key != own.key)
            return !is_elsewhere(first);
        return !is_concurrent(first) & !is_concurrent(load_words(at + offset + sizeof(words)));
    }

    __device__ __forceinline__ bool take_write_slot() const
    {
        words write = load_words(at + WRITE_SLOT);
        return !(is_concurrent(write) | (is_taken(write) & (SPACE == RACE_GLOBAL || write.who > own.who))) &&
               replace(WRITE_SLOT, write);
    }

    template <access_class CLASS> __device__ __forceinline__ bool run(bool has_atomics) const
    {
        if (CLASS == CLASS_WRITE ? !take_write_slot()
                                 : !join_pair(CLASS == CLASS_READ ? READ_SLOTS : ATOMIC_SLOTS) || !passes_write())
            return false;
        if (CLASS != CLASS_READ && !passes_pair(READ_SLOTS))
            return false;
        return CLASS == CLASS_ATOMIC || !has_atomics || passes_pair(ATOMIC_SLOTS);
    }
};

template <race_space SPACE, access_class CLASS>
PART bool glance_at(uint64_t state, uint64_t address, uint32_t size, uint32_t what)
{
    uint4 clocks = load_state(state), launch = load_state(state + offsetof(race_thread, shuffles));
    race_thread::race_cells cells = state_at(state)->cells[SPACE];
    uint64_t start = SPACE == RACE_SHARED ? address & SHARED_OFFSET_MASK : address;
    if (!cells.base | (SPACE == RACE_SHARED && (uint32_t)start >= cells.limit))
        return true;
    uint64_t granule = (start >> cells.shift) + cells.salt;
    uint32_t high = granule >> cells.bits;
    uint32_t index = first_place(granule, high, SPACE == RACE_SHARED) & ~(UINT32_MAX << cells.bits);
    glance<SPACE> g = {{what | launch.x & SHUFFLE_MASK, launch.y | high % (1U << TAG_BITS), clocks.x, clocks.y},
                       clocks.z,
                       clocks.w,
                       SPACE == RACE_GLOBAL ? launch.z | ((1U << RACE_THREAD_BITS) - 1) : launch.z,
                       cells.base + (uint64_t)index * cells.stride};
    int32_t left = size >> cells.shift;
#pragma unroll 1
    do {
        if (!g.template run<CLASS>(cells.stride == FULL_CELL))
            return false;
        g.at += cells.stride;
    } while (--left > 0);
    return true;
}

} // namespace race
