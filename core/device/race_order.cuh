/* Follows synchronisation. Where it is not exact, it takes more to be ordered than is, never less.
 *
 * A thread's clock has an epoch, which counts its block's barriers, above a step, which counts its other
 * synchronisations since. Barriers and __syncwarp give a clock before which all that those threads did is
 * ordered. Anything else passes clocks through marks, so that an access is ordered if its own thread has
 * released it, and this thread has acquired a later clock that may have come from its warp or block. */
#pragma once

#include "race_marks.cuh"

namespace race {

enum { SHARED_STEP_BITS = 14, LONG_STEP_BITS = 24 };

PART uint32_t step_bits(const thread_state *t)
{
    return t->features & RACE_FEW_BARRIERS ? LONG_STEP_BITS : SHARED_STEP_BITS;
}

PART uint32_t step_mask(const thread_state *t)
{
    if (!(t->features & (RACE_WARP_SYNCS | RACE_SIGNALS)))
        return 0;
    return t->features & RACE_BARRIERS ? (1U << step_bits(t)) - 1 : INT32_MAX;
}

/* Gives a clock that is later than all of the thread's accesses. Once the steps run out, it is also later than
 * the rest of the epoch's. */
PART uint32_t take_step(thread_state *t)
{
    uint32_t edge = t->clock + 1;
    if (edge & step_mask(t))
        t->clock = edge;
    else
        note_gap(frame_of(t), GAP_RACE_CLOCK);
    return edge;
}

PART void learn(thread_state *t, int which, uint32_t news)
{
    uint32_t old = t->knowledge[which], now = which < RACE_CLOCKS ? max(old, news) : old | news;
    if (now == old)
        return;
    t->knowledge[which] = now;
    t->news = NEWS_FOR_WARP | NEWS_FOR_BLOCK;
}

PART uint32_t known_afar(const thread_state *t)
{
    return max(t->knowledge[KNOWN_FAR], t->knowledge[SEEN_FAR]);
}

/* Gives the clock that covers all that the thread has done or heard of. */
PART uint32_t release(thread_state *t)
{
    t->fence_clock = take_step(t);
    return max(max(t->fence_clock, known_afar(t)), max(t->knowledge[KNOWN_NEAR], t->knowledge[SEEN_NEAR]));
}

PART void pass_own_accesses_on(const thread_state *t)
{
    raise_own_mark(t, marks_at(t, MARK_THREAD, t->who, 0), t->fence_clock);
}

/* A fence alone tells nobody. A signal speaks for its thread, and for those that a barrier has put before it. */
PART void pass_accesses_on(const thread_state *t)
{
    pass_own_accesses_on(t);
    raise_mark(t, marks_at(t, MARK_WARP, t->who / RACE_WARP, 0), max(t->warp_clock, t->lanes_clock));
    raise_mark(t, marks_at(t, MARK_BLOCK, block_of(t->who), 0), t->block_clock);
}

PART void tell_sets(const thread_state *t, unsigned long long *marks, uint32_t own_warp, uint32_t own_block)
{
    add_to_mark(t, marks + HEARD_WARPS, t->knowledge[HEARD_WARPS] | own_warp);
    add_to_mark(t, marks + HEARD_BLOCKS, t->knowledge[HEARD_BLOCKS] | own_block);
}

PART void tell(const thread_state *t, unsigned long long *marks, uint32_t own_warp, uint32_t own_block)
{
#pragma unroll 1
    for (int i = 0; i < RACE_CLOCKS; i++)
        raise_mark(t, marks + i, t->knowledge[i]);
    tell_sets(t, marks, own_warp, own_block);
}

PART void listen(thread_state *t, const unsigned long long *marks)
{
#pragma unroll
    for (int i = 0; i < RACE_KNOWLEDGE; i++)
        learn(t, i, read_mark(t, marks + i));
}

/* ---- Barriers of a whole block ---- */

/* Two groups take turns, so that a slow thread does not hear what a fast one brings to the next barrier. */
PART unsigned long long *barrier_marks(const thread_state *t)
{
    return marks_at(t, MARK_WHOLE_BARRIER, block_of(t->who), t->clock >> step_bits(t) & 1);
}

PART void enter_barrier(thread_state *t)
{
    if (t->news & NEWS_FOR_BLOCK)
        tell(t, barrier_marks(t), 0, 0);
}

PART void leave_barrier(thread_state *t)
{
    if (t->features & RACE_SIGNALS) {
        listen(t, barrier_marks(t));
        t->news = 0;
    }
    t->block_clock = t->warp_clock = t->clock = (t->clock | step_mask(t)) + 1;
}

/* ---- Warps ---- */

/* The highest of the lanes' values, or their union. */
PART uint32_t gather(uint32_t mask, uint32_t present, uint32_t own, bool is_set)
{
    uint32_t all = __shfl_sync(mask, own, __ffs(present) - 1);
    if (__all_sync(mask, all == own))
        return own;
#pragma unroll 1
    for (; present; present &= present - 1) {
        uint32_t other = __shfl_sync(mask, own, __ffs(present) - 1);
        all = is_set ? all | other : max(all, other);
    }
    return all;
}

PART void gather_knowledge(thread_state *t, uint32_t mask, uint32_t present)
{
    if (!(t->features & RACE_SIGNALS) || !__any_sync(mask, t->news & NEWS_FOR_WARP))
        return;
#pragma unroll 1
    for (int i = 0; i < RACE_KNOWLEDGE; i++)
        learn(t, i, gather(mask, present, t->knowledge[i], i >= RACE_CLOCKS));
    if (mask == UINT32_MAX)
        t->news &= ~NEWS_FOR_WARP;
}

/* It promises no order for memory, but cooperative groups, for one, let a lane signal for its warp this way. */
PART void after_shuffle(thread_state *t, uint32_t mask)
{
    if (!(mask >> t->who % RACE_WARP & 1) || !__any_sync(mask, t->news & NEWS_FOR_WARP))
        return;
    if (t->tables)
        pass_own_accesses_on(t);
    __threadfence();
    gather_knowledge(t, mask, __ballot_sync(mask, true));
}

/* After a __syncwarp, which the same lanes have all passed. */
PART void leave_warp_barrier(thread_state *t, uint32_t mask)
{
    if (!(t->features & (RACE_PART_WARPS | RACE_SIGNALS))) {
        t->warp_clock = take_step(t);
        return;
    }
    if (!(mask >> t->who % RACE_WARP & 1))
        return;
    uint32_t present = __ballot_sync(mask, true);
    t->clock = gather(mask, present, t->clock, false);
    gather_knowledge(t, mask, present);
    if (mask == UINT32_MAX) {
        t->warp_clock = take_step(t);
        return;
    }
    t->older_lanes = gather(mask, present, t->lanes_clock > t->warp_clock ? t->lanes | t->older_lanes : 0, true);
    t->older_clock = gather(mask, present, t->lanes_clock, false);
    t->lanes = mask;
    t->lanes_clock = take_step(t);
}

/* ---- Other barriers ---- */

PART unsigned long long *meeting_marks(const thread_state *t, uint32_t meeting, uint32_t name, uint32_t phase)
{
    if (meeting == MEETING_CLUSTER)
        phase = t->cluster_phase;
    if (meeting == MEETING_MBARRIER || meeting == MEETING_CLUSTER_MBARRIER)
        name &= SHARED_OFFSET_MASK;
    return marks_at(t, meeting, meeting < MEETING_FIRST_FAR ? block_of(t->who) : NO_BLOCK,
                    (uint64_t)name << 1 | phase & 1);
}

PART void arrive(thread_state *t, uint32_t meeting, uint32_t name, uint32_t phase)
{
    t->cluster_phase += meeting == MEETING_CLUSTER;
    unsigned long long *marks = meeting_marks(t, meeting, name, phase);
    uint32_t clock = release(t);
    pass_accesses_on(t);
    /* A thread that waits for this phase need not have waited for the last. */
    if (meeting == MEETING_MBARRIER) {
        const unsigned long long *last = meeting_marks(t, meeting, name, ~phase);
        clock = max(clock, read_mark(t, last + KNOWN_NEAR));
        add_to_mark(t, marks + HEARD_WARPS, read_mark(t, last + HEARD_WARPS));
    }
    raise_mark(t, marks + (meeting < MEETING_FIRST_FAR ? KNOWN_NEAR : KNOWN_FAR), clock);
    tell(t, marks, warp_bit(t->who), meeting < MEETING_FIRST_FAR ? 0 : block_bit(t->who));
    __threadfence();
}

PART void depart(thread_state *t, uint32_t meeting, uint32_t name, uint32_t phase)
{
    __threadfence();
    listen(t, meeting_marks(t, meeting, name, phase));
}

/* ---- Fences and flags ---- */

/* The signals alone would show a missing fence after a lock only in a thread that is not the first to hold it. */
PART void take_lock(thread_state *t, uint64_t name)
{
    t->lock_name = name;
    t->lock = {0, take_step(t), UINT32_MAX, UINT32_MAX};
}

PART void fence_lock(thread_state *t, uint32_t order)
{
    if (!t->lock_name || t->lock.fenced_far != UINT32_MAX)
        return;
    take_step(t);
    t->lock.fenced_near = min(t->lock.fenced_near, t->clock);
    t->lock.fenced_far = order & RACE_FAR ? t->clock : UINT32_MAX;
}

PART void release_lock(thread_state *t)
{
    unlock_slot(t, t->who).store(t->lock);
    t->lock_name = 0;
}

PART void fence(thread_state *t, uint32_t order)
{
    if (order & RACE_ACQUIRES) {
        fence_lock(t, order);
        learn(t, KNOWN_NEAR, t->knowledge[SEEN_NEAR]);
        learn(t, KNOWN_FAR, order & RACE_FAR ? t->knowledge[SEEN_FAR] : 0);
    }
    if (order & RACE_RELEASES) {
        uint32_t clock = release(t);
        learn(t, FENCED_NEAR, clock);
        learn(t, FENCED_FAR, order & RACE_FAR ? clock : 0);
        t->news |= NEWS_FOR_WARP;
    }
}

/* Cooperative groups count a grid's arrivals in the driver's workspace. Its phases get a name each, as a
 * barrier's do. */
PART bool is_grid_barrier(const thread_state *t, uint64_t address)
{
    return t->features & RACE_GRID_SYNC && is_in_grid_workspace(address);
}

PART bool reaches_far(const thread_state *t, uint64_t address)
{
    return is_global(address) || t->features & RACE_CLUSTERS;
}

PART uint32_t words_in(uint32_t order)
{
    return ((order >> RACE_ORDER_BITS) + sizeof(uint32_t) - 1) / sizeof(uint32_t);
}

/* Before an atomic or volatile write. */
PART void write_flag(thread_state *t, uint64_t address, uint32_t order)
{
    fence(t, order & ~RACE_ACQUIRES);
    if (t->lock_name && t->lock_name == flag_name(address))
        release_lock(t);
    if (!t->knowledge[FENCED_NEAR])
        return;
    pass_accesses_on(t);
    uint64_t name = is_grid_barrier(t, address) ? ~(uint64_t)(++t->grid_phase & 1) : flag_name(address);
#pragma unroll 1
    for (uint32_t i = 0; i < words_in(order); i++) {
        unsigned long long *near = marks_at(t, MARK_FLAG, block_of(t->who), name + i);
        raise_mark(t, near + SEEN_NEAR, t->knowledge[FENCED_NEAR]);
        raise_mark(t, near + KNOWN_FAR, known_afar(t));
        tell_sets(t, near, warp_bit(t->who), 0);
        if (!reaches_far(t, address) || !t->knowledge[FENCED_FAR])
            continue;
        unsigned long long *far = marks_at(t, MARK_FLAG, NO_BLOCK, name + i);
        raise_mark(t, far + SEEN_FAR, t->knowledge[FENCED_FAR]);
        add_to_mark(t, far + HEARD_BLOCKS, t->knowledge[HEARD_BLOCKS] | block_bit(t->who));
    }
    __threadfence();
}

PART void hear_flag(thread_state *t, uint64_t address, uint64_t name)
{
    const unsigned long long *near = marks_at(t, MARK_FLAG, block_of(t->who), name);
    learn(t, SEEN_NEAR, read_mark(t, near + SEEN_NEAR));
    learn(t, KNOWN_FAR, read_mark(t, near + KNOWN_FAR));
    learn(t, HEARD_WARPS, read_mark(t, near + HEARD_WARPS));
    learn(t, HEARD_BLOCKS, read_mark(t, near + HEARD_BLOCKS));
    if (!reaches_far(t, address))
        return;
    const unsigned long long *far = marks_at(t, MARK_FLAG, NO_BLOCK, name);
    learn(t, SEEN_FAR, read_mark(t, far + SEEN_FAR));
    learn(t, HEARD_BLOCKS, read_mark(t, far + HEARD_BLOCKS));
}

/* After an atomic or volatile read. */
PART void read_flag(thread_state *t, uint64_t address, uint32_t order)
{
    uint64_t name = is_grid_barrier(t, address) ? ~(uint64_t)(t->grid_phase & 1) : flag_name(address);
    if (t->features & RACE_SIGNALS)
        __threadfence();
#pragma unroll 1
    for (uint32_t i = 0; i < words_in(order); i++) {
        if (order & RACE_DECIDES) {
            raise_own_mark(t, reader_mark(t, t->who, name + i, false), order & RACE_POLLS ? READER_POLLS : READER_DECIDES);
            raise_mark(t, reader_mark(t, t->who, name + i, true), READER_DECIDES);
        }
        if (t->features & RACE_SIGNALS)
            hear_flag(t, address, name + i);
    }
    if (order & RACE_LOCKS)
        take_lock(t, name);
    if (t->features & RACE_SIGNALS)
        fence(t, order & ~RACE_RELEASES);
}

} // namespace race
