/* Marks the bytes that an access writes, and finds reads of bytes that have no mark.
 *
 * Global memory has a byte for each of its own, which the host keeps too (range_node.written).
 *
 * Shared memory has a word for every four bytes: the launch, the block, and a bit for each byte. Blocks share
 * the words, and nothing clears them: a write only ever raises a word to its own launch and block. So a lower
 * word was never written by this block, and a higher one tells nothing. */
#pragma once

#include "judge.cuh"

/* In a cluster, the bits above the offset tell the block. The first 1024 bytes or so may be the system's. */
enum { MARK_BITS = 4, BLOCK_BITS = 32, SHARED_OFFSET_MASK = 0xffffff, SHARED_SLACK = 2048 };

struct shared_marks {
    frame *f;

    __device__ __forceinline__ uint64_t stamp() const
    {
        return (launch_number(f) << BLOCK_BITS | (uint32_t)block_number()) << MARK_BITS;
    }

    /* A multiple of the widest access, so that none has its words at both ends of the table. */
    __device__ __forceinline__ uint32_t block_offset() const
    {
        return block_number() * (SPECIAL("total_smem_size") + SHARED_SLACK & ~15U);
    }

    __device__ __forceinline__ unsigned long long *word(uint64_t address) const
    {
        uint32_t index = (block_offset() + (address & SHARED_OFFSET_MASK)) / MARK_BITS;
        return (unsigned long long *)counters_of(f)->shared_marks + index % SHARED_MARKS;
    }

    __device__ __forceinline__ bool is_set(uint64_t address) const
    {
        uint64_t above = *(volatile unsigned long long *)word(address) - stamp();
        return (int64_t)above >= 0 && (above >> MARK_BITS || above >> address % MARK_BITS & 1);
    }

    __device__ __forceinline__ void set(uint64_t address) const
    {
        atomicMax(word(address), stamp());
        atomicOr(word(address), 1ULL << address % MARK_BITS);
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
};

template <class marks> PART bool has_any(marks all, uint64_t from, uint64_t to)
{
#pragma unroll 1
    while (from < to && !all.is_set(from))
        from++;
    return from < to;
}

template <class marks> PART bool copies_unwritten(frame *f, marks all)
{
    uint64_t from = f->start & -(uint64_t)f->access.stretch, to = from + f->access.stretch;
    return !all.is_set(f->start) && !has_any(all, max(from, f->found.base), min(to, f->found.end));
}

/* An element that is partly written may be a small member and the padding after it. */
template <class marks> PART bool uses_unwritten(frame *f, marks all)
{
    uint64_t from = f->start;
#pragma unroll 1
    for (uint32_t used = f->access.used; used; used >>= 1, from += f->access.element) {
        if (used & 1 && !has_any(all, from, from + f->access.element)) {
            f->size = f->access.element;
            f->start = from;
            return true;
        }
    }
    return false;
}

template <class marks> PART void mark_write(frame *f, marks all)
{
#pragma unroll 1
    for (uint32_t i = 0; i < f->size && f->access.flags & ACCESS_WRITES; i++)
        all.set(f->start + i);
}

template <class marks> PART void follow(frame *f, marks all)
{
    if (f->access.flags & ACCESS_READS && f->outcome == OUTCOME_COUNT &&
        (f->access.used ? uses_unwritten(f, all) : f->access.stretch && copies_unwritten(f, all)))
        f->outcome = OUTCOME_UNWRITTEN;
    mark_write(f, all);
}

PART void follow_shared(frame *f)
{
    if (counters_of(f)->shared_marks)
        follow(f, shared_marks{f});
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

/* After judge() has passed the access. */
PART void follow_writes(frame *f)
{
    if (f->access.flags & ACCESS_IN_VARIABLE ? f->access.flags & ACCESS_IN_SHARED
                                             : __isShared((void *)f->start)) {
        if (!(f->access.flags & ACCESS_IN_VARIABLE))
            find_variable(f, f->start);
        /* The system's own part of shared memory is in no variable. */
        if (f->found.end)
            follow_shared(f);
    } else if (!(f->access.flags & ACCESS_IN_VARIABLE) && is_global(f->start)) {
        find_written(f);
        if (f->found_written)
            follow(f, global_marks{f});
    }
}

/* An access that is reported, and not skipped, writes all the same. */
PART void follow_stray_write(frame *f)
{
    device_bounds reported = {f->found.base, f->found.end};
    uint32_t owner = f->found_owner;
    find_allocation(f, f->start);
    follow_writes(f);
    set(f->found, reported.base, reported.end);
    f->found_owner = owner;
}
