/* Decides about two accesses to the same bytes that no barrier orders, and tells the host. */
#pragma once

#include "race_marks.cuh"

namespace race {

/* In place of a clock: a copy that has not been waited for, which nothing is ordered after. */
#define IN_FLIGHT UINT32_MAX
/* In place of a thread: another is about to replace the record. */
#define BUSY UINT32_MAX

enum { SHUFFLE_MASK = 31 * RACE_SHUFFLE, NO_RACE = RACE_VERDICTS };

struct side {
    uint32_t what, traits;
    bool writes;

    __device__ __forceinline__ side(frame *f, uint32_t low_half) : what(low_half)
    {
        f->site = what % RACE_SITES;
        traits = access_of(f)->race_traits;
        writes = access_of(f)->flags & ACCESS_WRITES;
    }

    /* Its site, below its caller if it has one. */
    __device__ __forceinline__ uint32_t place() const
    {
        return what % (traits & RACE_HAS_CALLER ? RACE_SHUFFLE : RACE_SITES);
    }
};

/* A volatile write may set a flag, but an update that does not look at the word waits for none. */
PART bool overwrites_update(side write, side update)
{
    return write.writes && write.traits & RACE_VOLATILE && update.traits & RACE_BLIND;
}

/* Whether the two may be at the same time, as long as their scopes are wide enough. */
PART bool are_atomic(side a, side b)
{
    return !overwrites_update(a, b) && !overwrites_update(b, a) && (a.traits | b.traits) & RACE_STRONG && a.traits & (RACE_STRONG | RACE_VOLATILE) &&
           b.traits & (RACE_STRONG | RACE_VOLATILE);
}

PART bool is_ordered_by_lanes(const thread_state *t, const race_record &other)
{
    uint32_t lane = 1U << other.who % RACE_WARP;
    return t->features & RACE_PART_WARPS &&
           other.clock < (t->lanes & lane ? t->lanes_clock : t->older_lanes & lane ? t->older_clock : 0);
}

/* NO_RACE, RACE_UNFENCED or RACE_UNORDERED. */
PART uint32_t follow_signals(const thread_state *t, const race_record &other, bool is_near)
{
    if (!(t->features & RACE_SIGNALS))
        return RACE_UNORDERED;
    bool by_far = t->knowledge[HEARD_BLOCKS] & block_bit(other.who);
    bool by_near = is_near && t->knowledge[HEARD_WARPS] & warp_bit(other.who);
    uint32_t known = max(by_far ? t->knowledge[KNOWN_FAR] : 0, by_near ? t->knowledge[KNOWN_NEAR] : 0);
    uint32_t seen = max(by_far ? t->knowledge[SEEN_FAR] : 0, by_near ? t->knowledge[SEEN_NEAR] : 0);
    if (other.clock >= max(known, seen) || !is_released(t, other))
        return RACE_UNORDERED;
    return other.clock < known ? NO_RACE : RACE_UNFENCED;
}

/* Of two accesses that signals have ordered: whether both were under one lock, and either came before any
 * fence after it was taken. */
PART bool lacks_fence_after_lock(const thread_state *t, const race_record &other, bool is_near, bool is_unfenced)
{
    if (!t->lock_name)
        return false;
    unlock_slot slot(t, other.who);
    race_lock theirs = slot.load();
    return theirs.tag == slot.tag &&
           (is_unfenced || (other.clock >= theirs.taken && other.clock < (is_near ? theirs.fenced_near : theirs.fenced_far)));
}

/* A thread that has polled a word may go on to read it as data. */
PART bool reads_polled_word(const thread_state *t, side access, uint32_t who, uint64_t address)
{
    return !access.writes && read_mark(t, reader_mark(t, who, flag_name(address), false)) >= READER_POLLS;
}

PART uint32_t verdict_on(const thread_state *t, side own, side other, const race_record &record, uint64_t address)
{
    uint32_t either = own.traits | other.traits, both = own.traits & other.traits;
    bool is_near = !block_of(record.who ^ t->who), is_in_warp = (record.who ^ t->who) < RACE_WARP;
    bool writes_same = own.writes && other.writes && !(either & (RACE_STRONG | RACE_HAS_CALLER)) &&
                       !((own.what ^ other.what) >> RACE_VALUE_SHIFT & UINT8_MAX);
    if (record.clock == IN_FLIGHT)
        return writes_same && both & RACE_ASYNC ? RACE_SAME_VALUE : RACE_UNWAITED;
    if ((are_atomic(own, other) && (is_near || !(either & RACE_NARROW))) ||
        (is_in_warp && (either & RACE_BY_WARP || is_ordered_by_lanes(t, record))))
        return NO_RACE;
    uint32_t verdict = follow_signals(t, record, is_near);
    if (verdict != RACE_UNORDERED && lacks_fence_after_lock(t, record, is_near, verdict == RACE_UNFENCED))
        return RACE_UNFENCED_LOCK;
    if (verdict == NO_RACE || (both & RACE_VOLATILE && (reads_polled_word(t, own, t->who, address) ||
                                                        reads_polled_word(t, other, record.who, address))))
        return NO_RACE;
    if (verdict != RACE_UNORDERED)
        return verdict;
    if (are_atomic(own, other))
        return RACE_SCOPE;
    /* The last to count itself in may reset the counter, and whoever has a lock may open it. */
    if (other.traits & (RACE_STRONG | RACE_VOLATILE) && (!(own.traits & RACE_STRONG) || overwrites_update(other, own)) &&
        (other.traits & RACE_STRONG || own.writes) && read_mark(t, reader_mark(t, t->who, flag_name(address), !is_near)) &&
        (other.traits & RACE_STRONG || !is_in_warp))
        return own.writes ? NO_RACE : RACE_AFTER_ATOMIC;
    if (writes_same)
        return RACE_SAME_VALUE;
    if (either & RACE_DOUBTFUL)
        return RACE_MAYBE_UNUSED;
    /* In a warp, and with no fence anywhere, it is rather code that counts on lanes keeping step. */
    if (both & RACE_VOLATILE && either & RACE_STEERS && (!is_in_warp || t->features & RACE_SIGNALS))
        return RACE_MAYBE_FLAG;
    return is_in_warp && (own.what ^ other.what) & SHUFFLE_MASK ? RACE_AFTER_SHUFFLE : RACE_UNORDERED;
}

/* In a buffer's guard, in a freed one, or near a null pointer: `bounds` reports such an access, and skips it. */
PART bool is_skipped(frame *f, uint64_t address)
{
    if (!(kernel_of(f)->wanted & OUTCOMES_SKIPPED) || !is_global(address))
        return false;
    find_allocation(f, address);
    return address < NULL_PAGE_BYTES || (address < f->found.end + f->found_guard && !is_found(f, address, 1));
}

/* Counts a finding. Gives its place if that was the first time, and otherwise RACE_PAIRS. */
PART uint32_t count_pair(const thread_state *t, uint64_t places, uint32_t verdict, uint32_t distance, uint64_t address)
{
    enum { MAX_PROBES = 64, VERDICT_BITS = 4, DISTANCE_BITS = 2 };
    frame *f = frame_of(t);
    uint64_t key = (((kernel_of(f)->id + 1) << VERDICT_BITS | verdict) << DISTANCE_BITS | distance) * GOLDEN ^ places;
#pragma unroll 1
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        uint32_t place = ((key * GOLDEN >> 40) + probe) % RACE_PAIRS;
        auto *pair = &tables_of(t)->pairs[place];
        uint64_t found = *(volatile uint64_t *)&pair->key;
        if (!found && is_skipped(f, address))
            return RACE_PAIRS;
        if (!found)
            found = atomicCAS((unsigned long long *)&pair->key, 0, key);
        if (found && found != key)
            continue;
        atomicAdd((unsigned long long *)&pair->count, 1);
        return found ? RACE_PAIRS : place;
    }
    note_gap(f, GAP_RACE_PAIRS);
    return RACE_PAIRS;
}

PART void unflatten(volatile uint32_t *to, uint32_t number, dim3 size)
{
    to[0] = number % size.x;
    to[1] = number / size.x % size.y;
    to[2] = number / size.x / size.y;
}

PART void report_race(const thread_state *t, uint32_t verdict, uint32_t place, uint32_t other_place,
                      uint32_t other_who, uint64_t address)
{
    frame *f = frame_of(t);
    uint32_t apart = other_who ^ t->who;
    uint32_t distance = block_of(apart) ? RACE_IN_GRID : apart < RACE_WARP ? RACE_IN_WARP : RACE_IN_BLOCK;
    uint32_t pair = count_pair(t, (uint64_t)place << 32 | other_place, verdict, distance, address);
    if (pair == RACE_PAIRS)
        return;
    find_nothing(f);
    if (!is_global(address))
        find_variable(f, address);
    f->site = place % RACE_SITES;
    f->outcome = RACE_EVENT + verdict;
    f->start = address;
    f->size = 1;
    bool is_sent = publish_with(f, [&](volatile device_event *event) {
        event->other.distance = distance;
        event->other.space = is_global(address) ? RACE_GLOBAL : RACE_SHARED;
        event->other.site = other_place % RACE_SITES;
        event->other.caller = other_place >> RACE_VALUE_SHIFT;
        event->other.pair = pair;
        unflatten(event->other.block, block_of(other_who), gridDim);
        unflatten(event->other.thread, other_who % (1 << RACE_THREAD_BITS), blockDim);
    });
    /* With no room, the next thread to get here tries again. */
    if (!is_sent)
        *(volatile uint64_t *)&tables_of(t)->pairs[pair].key = 0;
    __threadfence_system();
    /* Whether errors trap is the same for every check. */
    if (verdict < RACE_FIRST_NOTE && kernel_of(f)->traps >> OUTCOME_OUTSIDE & 1)
        stop_at_error(f);
}

/* A suspect whose `what` is 0 stands for a record that has had to make room. */
PART void judge_suspects(thread_state *t, uint32_t what, uint64_t address)
{
    frame *f = frame_of(t);
#pragma unroll 1
    while (t->suspect_count) {
        race_record other = t->suspects[--t->suspect_count];
        if (!other.what)
            note_gap(f, GAP_RACE_TABLE);
        if (!other.what || other.who == BUSY || other.what % RACE_SITES >= kernel_of(f)->site_count)
            continue;
        side own(f, what), theirs(f, other.what);
        uint32_t verdict = verdict_on(t, own, theirs, other, address);
        if (verdict != NO_RACE)
            report_race(t, verdict, own.place(), theirs.place(), other.who, address);
    }
}

} // namespace race
