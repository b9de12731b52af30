/* Finds warps of a block that wait at different barriers.
 *
 * One lane of each warp keeps a model of the block's barriers, just before its warp arrives. Nobody waits
 * for the model. A block takes its record when it starts, and from then on changes only words that have its
 * tag; so a word that still has the tag has its whole history, and a block that loses a word finds nothing.
 */
#pragma once

#include "sync_warp.cuh"

/* An epoch counts a warp's arrivals at barriers of the whole block. No two warps differ by more than one. */
enum { EPOCH_BITS = 2, EPOCH_MASK = (1 << EPOCH_BITS) - 1, PHASE_BITS = 24, IDENTITY_BITS = 21 };

/* The first warp to come. `identity` is 0 for a barrier that may be met at any instruction. */
struct meeting {
    uint32_t epoch : EPOCH_BITS, number : 4, warp : 5, identity : IDENTITY_BITS;
};

/* A barrier that has a count. */
struct tally {
    uint32_t phase : PHASE_BITS, warps : 8;
};

enum wait_kind : uint32_t { WAITS_FOR_NOTHING, WAITS_FOR_BLOCK, WAITS_FOR_COUNT };

/* A warp's latest. It is not rubbed out: the phase or the epoch tells when it is over. */
struct wait {
    uint32_t epoch : EPOCH_BITS, number : 4, kind : 2, phase : PHASE_BITS;
};

struct block_model {
    frame *f;
    volatile sync_block *block;
    uint64_t tag;

    __device__ __forceinline__ explicit block_model(frame *own) : f(own)
    {
        uint64_t serial = sync_serial(f, block_number());
        block = &sync_table_of(f)->blocks[serial % SYNC_BLOCK_SLOTS];
        tag = tag_of(serial);
    }

    template <class T> __device__ __forceinline__ bool read(const volatile uint64_t &word, T &value) const
    {
        uint64_t seen = word;
        memcpy(&value, &seen, sizeof value);
        return has_tag(seen, tag);
    }

    /* Applies `change` atomically, and leaves in `old` what it was applied to. False if the word is lost. */
    template <class T, class F>
    __device__ __forceinline__ bool update(volatile uint64_t &word, T &old, F change) const
    {
#pragma unroll 1
        for (uint64_t seen = word; has_tag(seen, tag);) {
            uint32_t bits;
            memcpy(&old, &seen, sizeof old);
            T wanted = change(old);
            memcpy(&bits, &wanted, sizeof bits);
            uint64_t expected = seen;
            if ((tag | bits) == seen ||
                (seen = atomicCAS((unsigned long long *)&word, expected, tag | bits)) == expected)
                return true;
        }
        return false;
    }

    /* What follows a fault in the same block would only be its echo. True for just one caller. */
    __device__ __forceinline__ bool give_up() const
    {
        uint64_t seen = block->meeting;
#pragma unroll 1
        for (uint64_t expected = 0; seen != expected && has_tag(seen, tag);)
            seen = atomicCAS((unsigned long long *)&block->meeting, expected = seen, 0);
        return has_tag(seen, tag);
    }
};

PART void take_block_record(frame *f)
{
    block_model model(f);
#pragma unroll 1
    for (uint32_t i = thread_number(); i < SYNC_WARPS; i += threads_in_block()) {
        if (i < SYNC_BARRIERS)
            model.block->barriers[i] = model.tag;
        if (i < SYNC_JOINS)
            model.block->skips[i].work_site = model.tag;
        if (i < warps_in_block()) {
            model.block->warps[i].wait = model.tag;
            model.block->warps[i].lanes_left = model.tag | lanes_in_warp(i);
        }
        if (i == 0)
            model.block->meeting = model.tag;
    }
}

PART void join_meeting(const block_model &model, meeting own)
{
    meeting first;
    bool is_known = model.update(model.block->meeting, first, [=](meeting old) {
        return old.epoch != own.epoch || (!old.identity && old.number == own.number) ? own : old;
    });
    if (!is_known || first.epoch != own.epoch)
        return;
    bool differs =
        first.number != own.number || (first.identity && own.identity && first.identity != own.identity);
    __threadfence_block();
    if (!differs)
        return;
    const volatile uint32_t *place = model.block->warps[first.warp].place;
    outcome found = outcome_of_barriers(model.f, place);
    /* A note must not hide an error that comes later. */
    if (found == OUTCOME_MAYBE_SYNC || model.give_up())
        record_sync(model.f, SYNC_OTHER_BARRIER, first.warp, place, 0, found);
}

/* Gives the warps that have not exited, if each has written down a wait; else 0. */
PART uint32_t find_waiting_warps(const block_model &model, wait *waits)
{
    uint32_t live = 0;
#pragma unroll 1
    for (uint32_t warp = 0; warp < warps_in_block(); warp++) {
        uint32_t left;
        if (!model.read(model.block->warps[warp].lanes_left, left) ||
            !model.read(model.block->warps[warp].wait, waits[warp]) ||
            (left && waits[warp].kind == WAITS_FOR_NOTHING))
            return 0;
        live |= left ? 1U << warp : 0;
    }
    return live;
}

/* Whether those waits are all unfinished, with some at a count. The tallies are read after all the waits,
 * so they have every arrival that came before any of them. */
PART bool are_blocked(const block_model &model, const wait *waits, uint32_t live)
{
    uint32_t epochs[] = {0, 0}; /* of those that wait for the block, and of the others; a bit for each */
    __threadfence_block();
#pragma unroll 1
    for (; live; live &= live - 1) {
        wait each = waits[__ffs(live) - 1];
        tally now;
        if (each.kind == WAITS_FOR_BLOCK)
            epochs[0] |= 1U << ((each.epoch - 1) & EPOCH_MASK);
        else if (model.read(model.block->barriers[each.number], now) && now.phase == each.phase)
            epochs[1] |= 1U << each.epoch;
        else
            return false;
    }
    return epochs[1] && __popc(epochs[0] | epochs[1]) == 1;
}

PART uint64_t first_thread_of(uint32_t warp)
{
    uint32_t row = warp * 32 / blockDim.x;
    return warp * 32 % blockDim.x | row % blockDim.y << 16 | (uint64_t)(row / blockDim.y) << 32;
}

/* Each warp looks when it is about to wait, and when it exits, so the last of them sees a deadlock. */
PART void look_for_deadlock(const block_model &model, bool is_exiting)
{
    wait waits[SYNC_WARPS];
    __threadfence_block();
    uint32_t live = find_waiting_warps(model, waits);
    if (!are_blocked(model, waits, live) || !model.give_up())
        return;
    uint32_t own = is_exiting ? __ffs(live) - 1 : thread_number() / 32, others = live;
#pragma unroll 1
    while (others && waits[__ffs(others) - 1].number == waits[own].number &&
           waits[__ffs(others) - 1].kind == waits[own].kind)
        others &= others - 1;
    if (is_exiting) {
        model.f->site = (model.block->warps[own].place[0] - 1) % kernel_of(model.f)->site_count;
        model.f->call = 0;
    }
    /* The manual has a barrier released when only exited threads are missing, so that may do no harm. */
    uint32_t fault = others                             ? SYNC_DEADLOCK
                     : __popc(live) == warps_in_block() ? SYNC_TOO_FEW
                                                        : SYNC_ABANDONED;
    record_sync(model.f, fault | (is_exiting ? SYNC_SEEN_AT_EXIT : 0),
                others ? __ffs(others) - 1 : __popc(live),
                others ? model.block->warps[__ffs(others) - 1].place : nullptr, first_thread_of(own),
                fault == SYNC_ABANDONED ? OUTCOME_MAYBE_SYNC : OUTCOME_SYNC);
}

/* `warps` is 0 for a barrier of the whole block. */
PART void arrive_in_model(frame *f, uint32_t form, uint32_t number, uint32_t warps)
{
    block_model model(f);
    uint32_t warp = thread_number() / 32;
    volatile sync_warp *own = &model.block->warps[warp];
    tally found = {};
    if (warps)
        model.update(model.block->barriers[number], found, [=](tally old) {
            return old.warps + 1U >= warps ? tally{old.phase + 1U, 0} : tally{old.phase, old.warps + 1U};
        });
    if (!(form & FORM_WAITS)) {
        /* Others may pass a barrier of the whole block by this arrival, and so get an epoch ahead. */
        if (!warps)
            model.give_up();
        return;
    }
    write_place(f, own->place);
    __threadfence_block();
    wait before;
    if (!model.update(own->wait, before, [=](wait old) {
            return wait{old.epoch + (warps ? 0U : 1U), number, warps ? WAITS_FOR_COUNT : WAITS_FOR_BLOCK,
                        found.phase};
        }))
        return note_gap(f, GAP_SYNC_RECORD);
    uint32_t identity = ((form ^ hash_of_calls(f)) * CACHE_HASH >> (32 - IDENTITY_BITS)) | 1;
    if (!warps)
        join_meeting(model, {before.epoch + 1U, number, warp, form & FORM_IS_SYNCTHREADS ? identity : 0});
    if (form & FORM_MAY_DEADLOCK)
        look_for_deadlock(model, false);
}

PART void exit_from_model(frame *f)
{
    uint32_t group = __activemask(), left;
    if (thread_number() % 32 != __ffs(group) - 1)
        return;
    block_model model(f);
    uint32_t count = __popc(group);
    if (model.update(model.block->warps[thread_number() / 32].lanes_left, left,
                     [=](uint32_t old) { return old - count; }) &&
        left == count)
        look_for_deadlock(model, true);
}
