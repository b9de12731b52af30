/* Finds lanes of a warp that wait for each other at different instructions.
 *
 * Lanes that are not all together at a collective rehearse it. Each writes down what it waits for, and then
 * reads what the others have; so the last to come sees the whole picture before it blocks. They then meet
 * twice, rubbing out their entries in between, so that no lane that has gone on can see an old entry. Nobody
 * waits here for a lane that the program's own instruction would not wait for. */
#pragma once

#include "frame.cuh"

PART uint32_t thread_number()
{
    return (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
}

PART uint32_t threads_in_block()
{
    return blockDim.x * blockDim.y * blockDim.z;
}

PART uint32_t warps_in_block()
{
    return (threads_in_block() + 31) / 32;
}

PART uint32_t lanes_in_warp(uint32_t warp)
{
    return min(threads_in_block() - warp * 32, 32U);
}

PART volatile sync_table *sync_table_of(frame *f)
{
    return (volatile sync_table *)counters_of(f)->sync_table;
}

/* Blocks or warps that follow each other get slots that do too, and so collide only when far apart. */
PART uint64_t sync_serial(frame *f, uint64_t within_launch)
{
    return launch_number(f) * 0x9e3779b97f4a7c15ULL + within_launch;
}

PART uint64_t tag_of(uint64_t serial)
{
    return (serial * 0xbf58476d1ce4e5b9ULL >> 32 | 1) << 32;
}

PART bool has_tag(uint64_t word, uint64_t tag)
{
    return word >> 32 == tag >> 32;
}

PART uint32_t hash_of_calls(frame *f)
{
    uint32_t hash = 0;
#pragma unroll 1
    for (auto *call = (const volatile device_call *)f->call; call;
         call = (const volatile device_call *)call->outer)
        hash = (hash + call->site + 1) * CACHE_HASH;
    return hash;
}

PART void write_place(frame *f, volatile uint32_t *place)
{
    auto *call = (const volatile device_call *)f->call;
    place[0] = f->site + 1;
#pragma unroll 1
    for (int i = 1; i < SYNC_PLACE_SITES; i++) {
        place[i] = call ? call->site + 1 : 0;
        call = call ? (const volatile device_call *)call->outer : call;
    }
}

/* `other` is the place of the other side, or null. */
PART void record_sync(frame *f, uint32_t fault, uint32_t detail, const volatile uint32_t *other,
                      uint64_t more, outcome outcome = OUTCOME_SYNC)
{
    f->outcome = outcome;
    f->size = fault | detail << SYNC_DETAIL_SHIFT;
    f->start = other ? (uint64_t)other[1] << 32 | other[0] : 0;
    set(f->found, other ? (uint64_t)other[3] << 32 | other[2] : 0, more);
    f->found_owner = OWNER_ALLOCATION;
    record(f);
}

/* For the frame's barrier and another. They are only a note if they may be copies of one; see sync.c. */
PART outcome outcome_of_barriers(frame *f, const volatile uint32_t *other)
{
    uint32_t site = other[0] - 1, model = access_of(f)->race_traits;
    bool may_be_copies = model && site != f->site && site < kernel_of(f)->site_count &&
                         (site_of(f) - f->site + site)->access.race_traits == model;
    return may_be_copies ? OUTCOME_MAYBE_SYNC : OUTCOME_SYNC;
}

/* Gives a lane of `mask` that can never join this one, or -1. A lane that waits for this one, or for one that
 * does, is stuck while this one looks, so its entry holds still. */
PART int find_absent_lane(volatile sync_lane *lanes, uint64_t tag, uint32_t mask, uint32_t kind)
{
    uint32_t stuck = 1U << thread_number() % 32, before = 0;
#pragma unroll 1
    while (stuck != before) {
        before = stuck;
#pragma unroll 1
        for (int lane = 0; lane < 32; lane++) {
            uint64_t its_mask = lanes[lane].mask;
            if (stuck >> lane & 1 || !has_tag(its_mask, tag) || !((uint32_t)its_mask & stuck))
                continue;
            stuck |= 1U << lane;
            __threadfence_block();
            uint64_t its_kind = lanes[lane].kind;
            if (mask >> lane & 1 && has_tag(its_kind, tag) &&
                ((uint32_t)its_mask != mask || (uint32_t)its_kind != kind))
                return lane;
        }
    }
    return -1;
}

/* The last warp of a block may be short of lanes, which is the commonest reason to get here. */
PART bool are_all_here(uint32_t mask)
{
    uint32_t active = __activemask(), existing = ~0U >> (32 - lanes_in_warp(thread_number() / 32));
    return __all_sync(active, mask == ~0U && existing == active);
}

PART void rehearse(frame *f, uint32_t mask, uint32_t kind)
{
    uint32_t own = thread_number() % 32;
    if (are_all_here(mask))
        return;
    if (!(mask >> own & 1))
        return record_sync(f, SYNC_NOT_IN_MASK, own, nullptr, mask);
    if (kind & KIND_IS_PLACE)
        kind ^= hash_of_calls(f) << KIND_FLAG_BITS;
    uint64_t serial = sync_serial(f, block_number() * warps_in_block() + thread_number() / 32);
    uint64_t tag = tag_of(serial);
    volatile sync_lane *lanes = sync_table_of(f)->lanes[serial % SYNC_WARP_SLOTS];
    write_place(f, lanes[own].place);
    lanes[own].kind = tag | kind;
    __threadfence_block();
    lanes[own].mask = tag | mask;
    __threadfence_block();
    int absent = find_absent_lane(lanes, tag, mask, kind);
    if (absent >= 0) {
        bool is_split = kind & lanes[absent].kind & KIND_IS_BARRIER;
        record_sync(f, is_split ? SYNC_SPLIT_WARP : SYNC_LANE_ELSEWHERE, absent, lanes[absent].place,
                    lanes[absent].mask << 32 | mask, is_split ? outcome_of_barriers(f, lanes[absent].place) : OUTCOME_SYNC);
    }
    __syncwarp(mask);
    lanes[own].mask = 0;
    __syncwarp(mask);
}

/* A value with this taint has reached the frame's site. */
PART void record_taint(frame *f, uint32_t taint, bool is_sure)
{
    volatile uint32_t place[SYNC_PLACE_SITES] = {taint & SITE_MASK};
    record_sync(f, SYNC_INACTIVE_LANE, taint >> TAINT_LANE_SHIFT, place, 0,
                is_sure ? OUTCOME_SYNC : OUTCOME_MAYBE_SYNC);
}
