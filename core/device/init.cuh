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

/* Those of this block's shared memory, or of one allocation. One type serves both, since ptxas copies the helpers
 * into every kernel, and takes its time by their size. */
struct marks {
    unsigned long long *words; /* of shared memory */
    uint64_t base;                /* the stamp of the block; or the distance to the allocation's shadow */
    uint32_t block_offset;        /* a multiple of the widest access, so that none has its words at both ends */
    bool has_met_later_block;

    __device__ __forceinline__ marks(unsigned long long *words = NULL, uint64_t base = 0, uint32_t block_offset = 0)
        : words(words), base(base), block_offset(block_offset), has_met_later_block(false)
    {
    }

    /* Launches start in different places, since they may run at the same time. */
    static __device__ __forceinline__ marks of_shared(frame *f)
    {
        uint64_t launch = launch_number(f);
        uint32_t block = block_number();
        auto *words = (unsigned long long *)counters_of(f)->shared_marks;
        return {words, words ? (launch << BLOCK_BITS | block) << MARK_BITS : 0,
                block * (SPECIAL("total_smem_size") + SHARED_SLACK & ~15U) + (uint32_t)launch * CACHE_HASH * 16};
    }

    /* Of the frame's `size` bytes from its `start`. `found` may already be their allocation, and must be their
     * variable if the site names one. */
    static __device__ __forceinline__ marks of_access(frame *f)
    {
        bool is_in_variable = f->access.flags & ACCESS_IN_VARIABLE;
        if (is_in_variable ? f->access.flags & ACCESS_IN_SHARED : __isShared((void *)f->start)) {
            if (!is_in_variable)
                find_variable(f, f->start);
            /* The system's own part of shared memory is in no variable. */
            return f->found.end ? of_shared(f) : marks();
        }
        if (is_in_variable || !is_global(f->start))
            return marks();
        find_written(f);
        return {NULL, f->found_written ? f->found_written - f->found.base : 0};
    }

    __device__ __forceinline__ bool exist() const
    {
        return base || words;
    }

    __device__ __forceinline__ uint32_t index(uint64_t address) const
    {
        return (block_offset + ((uint32_t)address & SHARED_OFFSET_MASK)) / MARK_BITS % SHARED_MARKS;
    }

    __device__ __forceinline__ bool is_set(uint64_t address)
    {
        if (!words)
            return *(volatile uint8_t *)(address + base);
        int64_t above = *(volatile unsigned long long *)&words[index(address)] - base;
        has_met_later_block |= above >= 1 << MARK_BITS;
        return above >= 1 << MARK_BITS || (above >= 0 && above >> address % MARK_BITS & 1);
    }

    /* A shadow is aligned as its allocation is. */
    __device__ __forceinline__ bool has_word(uint64_t from, uint64_t to) const
    {
        return !words && from + sizeof(uint32_t) <= to && from % sizeof(uint32_t) == 0;
    }

    /* The first address at which the mark is as wanted, or `to`. */
    __device__ __forceinline__ uint64_t find(uint64_t from, uint64_t to, bool wanted)
    {
#pragma unroll 1
        while (!wanted && has_word(from, to) && *(volatile uint32_t *)(from + base) == UINT32_MAX)
            from += sizeof(uint32_t);
#pragma unroll 1
        while (from < to && is_set(from) != wanted)
            from++;
        return from;
    }

    __device__ __forceinline__ void set(uint64_t from, uint64_t to) const
    {
#pragma unroll 1
        for (; has_word(from, to); from += sizeof(uint32_t))
            *(volatile uint32_t *)(from + base) = UINT32_MAX;
#pragma unroll 1
        for (; from < to && !words; from++)
            *(volatile uint8_t *)(from + base) = UINT8_MAX;
#pragma unroll 1
        for (uint32_t count; from < to; from += count) {
            count = min(to - from, MARK_BITS - from % MARK_BITS);
            atomicMax(&words[index(from)], base);
            atomicOr(&words[index(from)], ((1U << count) - 1) << from % MARK_BITS);
        }
    }

    __device__ __forceinline__ uint32_t tag(uint64_t address) const
    {
        uint32_t launch = base >> (BLOCK_BITS + MARK_BITS), block = base >> MARK_BITS;
        return (launch * CACHE_HASH + block) * CACHE_HASH + index(address) / SHARED_TAINTS;
    }

    /* Of the suspect value that was stored in shared memory; 0 if none was, or if that has been forgotten. */
    __device__ __forceinline__ uint32_t origin(frame *f, uint64_t address) const
    {
        volatile unwritten_table *table = unwritten_table_of(f);
        uint64_t entry = words && table ? table->shared_taints[index(address) % SHARED_TAINTS] : 0;
        return entry >> 32 == tag(address) ? (uint32_t)entry : 0;
    }

    /* The byte has been given a suspect value. */
    __device__ __forceinline__ void clear(frame *f, uint64_t address, uint32_t origin) const
    {
        if (!words) {
            *(volatile uint8_t *)(address + base) = 0;
            return;
        }
        unwritten_table_of(f)->shared_taints[index(address) % SHARED_TAINTS] = (uint64_t)tag(address) << 32 | origin;
        uint64_t bit = 1 << address % MARK_BITS, found = *(volatile unsigned long long *)&words[index(address)];
#pragma unroll 1
        while (found - base < 1 << MARK_BITS && found & bit)
            found = atomicCAS(&words[index(address)], found, found & ~bit);
    }
};
