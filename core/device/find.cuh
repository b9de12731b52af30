/* From an address to the allocation, heap block or variable that it is in. Each sets the frame's `found`. */
#pragma once

#include "heap.cuh"

enum { MAX_STEPS = 4096 };

/* Where a kernel's pointers may lead. With the first, the kernel knows the bounds of each. */
enum reach { OWN_ROOTS, ALLOCATIONS, ANYWHERE };

/* The window of constant memory lies inside that of global memory, which nvcc's own tests ignore. */
PART bool is_global(uint64_t address)
{
    uint32_t result;
    asm("{ .reg .pred g, c; isspacep.global g, %1; isspacep.const c, %1; not.pred c, c; and.pred g, g, c;"
        "  selp.u32 %0, 1, 0, g; }"
        : "=r"(result)
        : "l"(address));
    return result;
}

/* The last allocation that starts at or before `address`. */
PART void find_allocation(frame *f, uint64_t address)
{
    const volatile range_node *nodes = (const volatile range_node *)mailbox_of(f)->table;
    find_nothing(f);
    if (!nodes)
        return;
    uint32_t at = 0;
    /* One register counts the level in its low bits, and the steps that remain in the rest. */
#pragma unroll 1
    for (int32_t left = MAX_STEPS * 16 + nodes->guard; left > 0 && left % 16; left -= 16) {
        uint32_t next = nodes[at].next[left % 16 - 1];
        if (next && nodes[next].base <= address)
            at = next;
        else
            left--;
    }
    nodes += at;
    f->found.base = nodes->base;
    f->found.end = f->found.base + nodes->size;
    f->found_guard = nodes->guard;
    f->found_adjoins = nodes->adjoins;
    f->found_is_read_only = nodes->is_read_only;
    f->found_written = nodes->written;
    f->found_is_live = launch_number(f) <= nodes->last_launch;
}

PART bool is_found(frame *f, uint64_t address, uint32_t size)
{
    return f->found_is_live && holds(f->found, address, size);
}

PART void find_variable(frame *f, uint64_t address)
{
    find_nothing(f);
#pragma unroll 1
    for (auto *scope = (const volatile device_scope *)f->scope; scope;
         scope = (const volatile device_scope *)scope->outer) {
        auto *first = (const volatile device_variable *)(scope + 1);
#pragma unroll 1
        for (auto *variable = first; variable < first + scope->count; variable++) {
            /* With no hit, the guard says that shared memory has no more at or after this address. */
            if (scope->has_all_shared && address >= variable->base && __isShared((void *)variable->base) &&
                __isShared((void *)address))
                f->found_guard = 1;
            if (address - variable->base >= variable->size)
                continue;
            set(f->found, variable->base, variable->base + variable->size);
            f->found_owner = variable->owner;
            f->found_is_live = true;
            f->found_is_read_only = __isConstant((void *)address);
            return;
        }
    }
}

template <reach REACH> PART void find(frame *f, uint64_t address)
{
    if (REACH == ANYWHERE) {
        /* A kernel's parameters lie inside the window of global memory. */
        find_variable(f, address);
        if (f->found_is_live || !is_global(address))
            return;
    }
    find_allocation(f, address);
    if (REACH == ANYWHERE && !is_found(f, address, 1))
        find_heap_block(f, address);
}

/* ---- The kernel's cache. Other threads' entries are never more than a hint. ---- */

PART uint32_t slot_for(uint64_t address, int shift)
{
    return (uint32_t)(address >> shift) * CACHE_HASH >> (32 - CACHE_BITS);
}

PART void read_cache(frame *f, uint32_t slot)
{
    device_bounds entry = read_pair(&kernel_of(f)->cache[slot]);
    uint64_t salt = f->launch.tag & LAUNCH_SALT;
    set(f->found, entry.base ^ salt, entry.end ^ salt);
}

PART void write_cache(frame *f, uint32_t slot)
{
    uint64_t salt = f->launch.tag & LAUNCH_SALT;
    write_pair(&kernel_of(f)->cache[slot], f->found.base ^ salt, f->found.end ^ salt);
}
