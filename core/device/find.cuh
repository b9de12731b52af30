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

typedef const volatile range_node *range_nodes;

/* The last node that starts at or before `address`. */
PART uint32_t node_at(range_nodes nodes, uint64_t address)
{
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
    return at;
}

PART void take_node(frame *f, range_nodes node)
{
    f->found.base = node->base;
    f->found.end = f->found.base + node->size;
    f->found_guard = node->guard;
    f->found_adjoins = node->adjoins;
    f->found_forbids = node->forbids;
    f->found_written = node->written;
    f->found_is_live = launch_number(f) <= node->last_launch;
}

/* A cooperative launch passes the address of the driver's workspace, where a grid's sync counts arrivals. */
PART bool is_in_grid_workspace(uint64_t address)
{
    enum { WORKSPACE_BYTES = 8 };
    uint64_t workspace = (uint64_t)SPECIAL("envreg1") << 32 | SPECIAL("envreg2");
    return workspace && address - workspace < WORKSPACE_BYTES;
}

PART bool is_found(frame *f, uint64_t address, uint32_t size)
{
    return f->found_is_live && holds(f->found, address, size);
}

/* What lay at `address` before the change that made a node; 0 if that is forgotten. Copies are linked in the
 * order of their addresses, so the search ends even if they are being reused. */
PART uint32_t node_before(range_nodes nodes, uint32_t at, uint64_t address)
{
    uint32_t past = nodes[at].past;
#pragma unroll 1
    for (uint32_t next; (next = nodes[past].next[0]) && nodes[next].base > nodes[past].base &&
                        nodes[next].base <= address;)
        past = next;
    return nodes[at].made_after > nodes->written && nodes[past].made_after <= nodes[at].made_after ? past : 0;
}

/* The launch's bounds for its arguments need no table. Any other access passes. */
PART void excuse_forgotten(frame *f)
{
    find_nothing(f);
    note_gap(f, GAP_OLD_BLOCKS);
    if (f->access.flags & ACCESS_BY_ARGUMENT && holds(span_of(f)->bounds, span_of(f)->root, 1))
        return;
    set(f->found, f->start, f->start + f->size);
    f->found_is_live = f->found_adjoins = true;
}

/* Whether `found`, which is younger than the launch, is meant all the same. Memory may be mapped until a
 * kernel runs, and a kernel that waits for the host may be handed any block. */
template <reach REACH> PART bool is_handed_over(frame *f)
{
    if (!is_found(f, f->start, f->size) || f->found_forbids)
        return false;
    return f->found_adjoins ||
           (REACH != OWN_ROOTS && kernel_of(f)->polls && !(f->access.flags & ACCESS_BY_ARGUMENT) &&
            (!span_of(f)->root || holds(f->found, span_of(f)->root, 1)));
}

/* Sets `found` to the last allocation that started at or before `address` when the launch was made. Gives the
 * oldest younger node that holds the address, or 0. */
template <reach REACH> PART uint32_t find_at_launch(frame *f, range_nodes nodes, uint64_t address)
{
    uint32_t younger = 0;
#pragma unroll 1
    for (uint32_t at = node_at(nodes, address);;) {
        take_node(f, nodes + at);
        if (launch_number(f) > nodes[at].made_after)
            return younger;
        if (is_handed_over<REACH>(f))
            return 0;
        if (REACH != OWN_ROOTS && is_found(f, address, 1))
            younger = at;
        if (!(at = node_before(nodes, at, address))) {
            excuse_forgotten(f);
            return 0;
        }
    }
}

/* A queued launch may also load a pointer to a younger allocation, from memory that is written before it runs.
 * That one is meant unless the pointer had an allocation at the launch. The three searches, for the address,
 * the pointer and the address again, share their code. */
template <reach REACH = ALLOCATIONS> PART void find_allocation(frame *f, uint64_t address)
{
    range_nodes nodes = (range_nodes)mailbox_of(f)->table;
    find_nothing(f);
    if (!nodes)
        return;
    uint32_t younger = 0;
#pragma unroll 1
    for (int turn = 0;; turn++) {
        uint32_t seen = find_at_launch<REACH>(f, nodes, turn == 1 && span_of(f)->root ? span_of(f)->root : address);
        if (REACH == OWN_ROOTS || turn == 2 ||
            (turn == 0 && (!seen || is_found(f, address, 1) || f->access.flags & ACCESS_BY_ARGUMENT)))
            return;
        if (turn == 0)
            younger = seen;
        else if (!is_found(f, span_of(f)->root ? span_of(f)->root : address, 1))
            break;
    }
    if (!f->found_is_live && f->found_guard && holds(f->found, address, 1) && !kernel_of(f)->polls)
        note_gap(f, GAP_REUSED_BLOCK);
    take_node(f, nodes + younger);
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
            f->found_forbids = __isConstant((void *)address) ? ACCESS_WRITES : 0;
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
    find_allocation<REACH>(f, address);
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
