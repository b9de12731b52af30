/* The table of blocks that kernels have taken with malloc().
 *
 * A block's level is the largest power of two within its size. Cut the addresses into cells of that size: no
 * two live blocks of a level start in one cell, and a block ends at most two cells further on. So the table
 * is keyed by level and cell, and an address is looked for in three cells of each level in use. */
#pragma once

#include "frame.cuh"

enum { HEAP_PROBES = 64, HEAP_LEVELS = 32, HEAP_FREED = 1, HEAP_BUSY = 2 };

PART bool knows_heap(frame *f)
{
    return counters_of(f)->heap_blocks && !mailbox_of(f)->heap_is_unknown;
}

PART volatile heap_block *heap_slot(frame *f, uint32_t level, uint64_t cell, uint32_t probe)
{
    /* The low byte of the table's address says how many bits a slot's number has. */
    uint64_t table = counters_of(f)->heap_blocks;
    uint32_t hash = ((uint32_t)cell + level) * CACHE_HASH, bits = (uint8_t)table;
    return (volatile heap_block *)(table - bits) + (((hash >> (32 - bits)) + probe) & ((1U << bits) - 1));
}

PART void note_heap_block(frame *f, uint64_t base, uint64_t size)
{
    uint32_t level = 63 - __clzll(size | 1);
#pragma unroll 1
    for (uint32_t probe = 0; probe < HEAP_PROBES && level < HEAP_LEVELS && knows_heap(f); probe++) {
        volatile heap_block *slot = heap_slot(f, level, base >> level, probe);
        uint64_t old = slot->base;
        if ((old && !(old & HEAP_FREED)) ||
            atomicCAS((unsigned long long *)&slot->base, old, HEAP_BUSY) != old)
            continue;
        write_pair(slot, base, size);
        atomicOr((uint32_t *)&counters_of(f)->heap_levels, 1U << level);
        __threadfence();
        return;
    }
    mailbox_of(f)->heap_is_unknown = true;
    note_gap(f, GAP_HEAP);
}

/* Sets `found` to the live block that holds `address`, else to a freed one, else leaves it. Gives the live
 * block's slot, or NULL. */
PART volatile heap_block *find_heap_block(frame *f, uint64_t address)
{
#pragma unroll 1
    for (uint32_t levels = knows_heap(f) ? counters_of(f)->heap_levels : 0; levels; levels &= levels - 1) {
#pragma unroll 1
        for (uint32_t step = 0; step < 3 * HEAP_PROBES; step++) {
            uint32_t level = __ffs(levels) - 1;
            volatile heap_block *slot =
                heap_slot(f, level, (address >> level) - step / HEAP_PROBES, step % HEAP_PROBES);
            device_bounds block = read_pair(slot);
            uint64_t base = block.base & ~(uint64_t)HEAP_FREED;
            if (!block.base)
                step |= HEAP_PROBES - 1;
            if (base <= HEAP_BUSY || (address != base && address - base >= block.end))
                continue;
            find_nothing(f);
            set(f->found, base, base + block.end);
            f->found_owner = OWNER_HEAP_BLOCK;
            f->found_is_live = block.base == base;
            if (f->found_is_live)
                return slot;
        }
    }
    return NULL;
}

/* Marks the block at the frame's `start` as freed. False, with the `outcome`, if it must not be. */
PART bool retire_heap_block(frame *f)
{
    find_nothing(f);
    volatile heap_block *slot = find_heap_block(f, f->start);
    if (slot && atomicCAS((unsigned long long *)&slot->base, f->start, f->start | HEAP_FREED) == f->start) {
        __threadfence();
        return true;
    }
    f->outcome = f->found.base == f->start ? OUTCOME_FREED : OUTCOME_OUTSIDE;
    if (!knows_heap(f))
        note_gap(f, GAP_HEAP);
    return !knows_heap(f) || !(kernel_of(f)->wanted >> f->outcome & 1);
}
