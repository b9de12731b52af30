/* The marks that say which bytes have been written.
 *
 * Global memory has a byte for each of its own, which the host keeps too (range_node.written).
 *
 * Shared memory has a word for every four bytes: the launch, the block, and a bit for each byte. Blocks share
 * the words, and nothing clears them: a write only ever raises a word to its own launch and block. So a lower
 * word was never written by this block, and a higher one tells nothing, which leaves its launch partly checked. */
#pragma once

#include "judge.cuh"

/* In a cluster, the bits above the offset tell the block. The first 1024 bytes or so may be the system's. */
enum { MARK_BITS = 4, BLOCK_BITS = 32, SHARED_OFFSET_MASK = 0xffffff, SHARED_SLACK = 2048 };

PART volatile unwritten_table *unwritten_table_of(frame *f)
{
    return (volatile unwritten_table *)counters_of(f)->unwritten_table;
}

struct shared_marks {
    frame *f;
    uint64_t stamp;
    uint32_t block_offset; /* a multiple of the widest access, so that none has its words at both ends */

    /* Launches start in different places, since they may run at the same time. */
    __device__ __forceinline__ explicit shared_marks(frame *f) : f(f)
    {
        uint64_t launch = launch_number(f);
        uint32_t block = block_number();
        stamp = (launch << BLOCK_BITS | block) << MARK_BITS;
        block_offset = block * (SPECIAL("total_smem_size") + SHARED_SLACK & ~15U) + (uint32_t)launch * CACHE_HASH * 16;
    }

    __device__ __forceinline__ uint32_t index(uint64_t address) const
    {
        return (block_offset + ((uint32_t)address & SHARED_OFFSET_MASK)) / MARK_BITS % SHARED_MARKS;
    }

    __device__ __forceinline__ unsigned long long *word(uint64_t address) const
    {
        return (unsigned long long *)counters_of(f)->shared_marks + index(address);
    }

    __device__ __forceinline__ bool is_set(uint64_t address) const
    {
        int64_t above = *(volatile unsigned long long *)word(address) - stamp;
        if (above < 1 << MARK_BITS)
            return above >= 0 && above >> address % MARK_BITS & 1;
        note_gap(f, GAP_SHARED_MARKS);
        return true;
    }

    __device__ __forceinline__ void set(uint64_t address) const
    {
        atomicMax(word(address), stamp);
        atomicOr(word(address), 1ULL << address % MARK_BITS);
    }

    __device__ __forceinline__ uint32_t tag(uint64_t address) const
    {
        return ((uint32_t)(stamp >> (BLOCK_BITS + MARK_BITS)) * CACHE_HASH + (uint32_t)(stamp >> MARK_BITS)) * CACHE_HASH + index(address) / SHARED_TAINTS;
    }

    /* Of the suspect value that was stored there; 0 if nothing was, or if that has been forgotten. */
    __device__ __forceinline__ uint32_t origin(uint64_t address) const
    {
        volatile unwritten_table *table = unwritten_table_of(f);
        uint64_t entry = table ? table->shared_taints[index(address) % SHARED_TAINTS] : 0;
        return entry >> 32 == tag(address) ? (uint32_t)entry : 0;
    }

    /* The byte has been given a suspect value. */
    __device__ __forceinline__ void clear(uint64_t address, uint32_t origin) const
    {
        unwritten_table_of(f)->shared_taints[index(address) % SHARED_TAINTS] = (uint64_t)tag(address) << 32 | origin;
        uint64_t bit = 1 << address % MARK_BITS, found = *(volatile unsigned long long *)word(address);
#pragma unroll 1
        while (found - stamp < 1 << MARK_BITS && found & bit)
            found = atomicCAS(word(address), found, found & ~bit);
    }
};

struct global_marks {
    frame *f;

    __device__ __forceinline__ volatile uint8_t *byte(uint64_t address) const
    {
        return (volatile uint8_t *)f->found_written + (address - f->found.base);
    }

    __device__ __forceinline__ bool is_set(uint64_t address) const
    {
        return *byte(address);
    }

    __device__ __forceinline__ void set(uint64_t address) const
    {
        *byte(address) = UINT8_MAX;
    }

    __device__ __forceinline__ uint32_t origin(uint64_t) const
    {
        return 0;
    }
};

template <class marks> PART void mark_write(frame *f, marks all)
{
#pragma unroll 1
    for (uint32_t i = 0; i < f->size && f->access.flags & ACCESS_WRITES; i++)
        all.set(f->start + i);
}

/* Sets `found_written` for the allocation in `found`. */
PART void find_written(frame *f)
{
    uint64_t base = f->found.base, end = f->found.end,
             key = (base ^ (f->launch.tag & LAUNCH_SALT)) + end * CACHE_HASH;
    volatile device_bounds *slot = &kernel_of(f)->written_cache[slot_for(base, CACHE_FINE_SHIFT)];
    device_bounds entry = read_pair(slot);
    f->found_written = entry.end;
    if (entry.base == key && holds(f->found, f->start, f->size))
        return;
    find_allocation(f, f->start);
    if (!is_found(f, f->start, f->size)) {
        f->found_written = 0;
    } else if (f->found.base == base && f->found.end == end) {
        write_pair(slot, key, f->found_written);
    }
}

/* Gives `act` the marks of the frame's `size` bytes from its `start`, if they have any. `found` may already be
 * their allocation, and must be their variable if the site names one. */
template <class action> PART void with_marks(frame *f, action act)
{
    if (f->access.flags & ACCESS_IN_VARIABLE ? f->access.flags & ACCESS_IN_SHARED
                                             : __isShared((void *)f->start)) {
        if (!(f->access.flags & ACCESS_IN_VARIABLE))
            find_variable(f, f->start);
        /* The system's own part of shared memory is in no variable. */
        if (f->found.end && counters_of(f)->shared_marks)
            act(shared_marks(f));
    } else if (!(f->access.flags & ACCESS_IN_VARIABLE) && is_global(f->start)) {
        find_written(f);
        if (f->found_written)
            act(global_marks{f});
    }
}
