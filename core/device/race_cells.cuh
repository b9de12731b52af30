/* Keeps records of who has accessed what, and finds those that a new access is not ordered after.
 *
 * A granule is as large as the kernel's narrowest write. So any access that touches one touches the bytes of
 * every write to it, and no record needs to say which bytes it is of. A granule's cell has the latest write,
 * two reads and, if the kernel has any, two atomic writes. Of many readers, the two that are farthest apart
 * will do: a barrier that orders both before a write orders the rest too.
 *
 * A record names its launch and its address, and is read and written in one piece. So nothing is cleared, and
 * whatever launches share a cell, a record that matches is true. A thread leaves its own record before it reads
 * those it could conflict with, so of two that come at once, one sees the other. */
#pragma once

#include "race_judge.cuh"

namespace race {

enum access_class { CLASS_READ, CLASS_WRITE, CLASS_ATOMIC };

enum {
    WRITE_SLOT = 0,
    READ_SLOTS = sizeof(race_record),
    ATOMIC_SLOTS = 3 * sizeof(race_record),
    FULL_CELL = 5 * sizeof(race_record),
};

enum { CELL_RUN = 64 }; /* cells that always lie together */
enum { PROBE_SHIFT = 29, TAG_SHIFT = 32, TAG_BITS = 21, LAUNCH_SHIFT = 53, PROBE_BITS = 3, MAX_TRIES = 12, MAX_LOOKS = 1 << 14 };

PART race_record load_record(uint64_t at)
{
    uint64_t what, rest;
    asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];" : "=l"(what), "=l"(rest) : "l"(at));
    return {what, (uint32_t)rest, (uint32_t)(rest >> 32)};
}

/* The thread that has made the slot BUSY is about to store, but its warp may be waiting for its turn. */
PART race_record load_settled(uint64_t at)
{
    race_record record = load_record(at);
#pragma unroll 1
    for (int looks = 0; record.who == BUSY && looks < MAX_LOOKS; looks++)
        record = load_record(at);
    return record;
}

/* Fails if another thread got there first. The store follows in the same straight line as the exchange that
 * makes the slot BUSY, so no lane can keep another waiting. */
PART bool replace_record(uint64_t at, uint32_t old_clock, uint32_t old_who, uint32_t low, uint32_t key, uint32_t clock,
                         uint32_t who)
{
    uint32_t is_done;
    asm volatile("{ .reg .pred won; .reg .b64 old, found; mov.b64 old, {%2, %3};"
                 "  atom.global.cas.b64 found, [%1+8], old, -1;"
                 "  setp.eq.b64 won, found, old; setp.ne.and.b32 won, %3, -1, won;"
                 "  @won st.volatile.global.v4.u32 [%1], {%4, %5, %6, %7}; selp.u32 %0, 1, 0, won; }"
                 : "=r"(is_done)
                 : "l"(at), "r"(old_clock), "r"(old_who), "r"(low), "r"(key), "r"(clock), "r"(who));
    return is_done;
}

PART bool replace_record(uint64_t at, const race_record &old, const race_record &own)
{
    return replace_record(at, old.clock, old.who, (uint32_t)own.what, own.what >> 32, own.clock, own.who);
}

/* Neighbours get neighbouring cells. Stretches of global memory that are a whole table apart are shifted at
 * random, but no aligned access is ever parted. */
PART uint32_t first_place(uint32_t low, uint32_t high, bool is_shared)
{
    return is_shared ? low : low + (__umulhi(high, CACHE_HASH) + high * CACHE_HASH) * CELL_RUN;
}

/* From the bits in which two threads' numbers differ, all those of their warp, their block or their grid. */
PART uint32_t reach_of(uint32_t distance)
{
    return block_of(distance) ? UINT32_MAX : distance >= RACE_WARP ? (1U << RACE_THREAD_BITS) - 1 : RACE_WARP - 1;
}

/* One thread's access to one granule. */
struct visit {
    thread_state *t;
    uint32_t clock, who, warp_clock, block_clock;
    race_thread::race_cells cells;
    bool is_shared, has_suspects;
    uint32_t index, high;
    uint64_t what;

    struct slot {
        uint64_t at, what; /* the second is what this access would leave there */
        race_record record;
    };

    __device__ __forceinline__ static bool matches(const race_record &record, uint64_t what)
    {
        return (record.what ^ what) < 1ULL << PROBE_SHIFT;
    }

    /* It is this launch's, but of another address. */
    __device__ __forceinline__ static bool is_taken(const slot &s)
    {
        return (s.record.what ^ s.what) - (1ULL << PROBE_SHIFT) < (1ULL << LAUNCH_SHIFT) - (1ULL << PROBE_SHIFT);
    }

    __device__ __forceinline__ bool is_ordered(const race_record &record) const
    {
        uint32_t distance = record.who ^ who;
        uint32_t before = block_of(distance) ? 0 : distance >= RACE_WARP ? block_clock : warp_clock;
        return record.clock < (distance ? before : IN_FLIGHT);
    }

    __device__ __forceinline__ void suspect(const race_record &record)
    {
        has_suspects = true;
        if (t->suspect_count < RACE_SUSPECTS)
            t->suspects[t->suspect_count++] = record;
    }

    __device__ __forceinline__ bool check(const race_record &record, uint64_t own)
    {
        if (!matches(record, own) || is_ordered(record))
            return false;
        suspect(record);
        return true;
    }

    /* The places that a record may take are evenly spread, so a stretch of memory that fills a part of the
     * table takes only that part of any other stretch's places, wherever the two fall. */
    __device__ __forceinline__ slot probe(uint32_t offset, uint32_t number) const
    {
        uint32_t place = (index + (number << (cells.bits - PROBE_BITS))) & ((1U << cells.bits) - 1);
        uint64_t at = cells.base + (uint64_t)place * cells.stride + offset;
        return {at, what | number << PROBE_SHIFT, load_record(at)};
    }

    /* A record has only the low bits of its launch's number. In shared memory, where the blocks' cells follow
     * each other, the rest of its address tells one of this launch from one that is long past. */
    __device__ __forceinline__ bool is_of_later_block(const slot &s) const
    {
        uint64_t apart = (uint64_t)(block_of(s.record.who) - block_of(who) + 1) * ((cells.limit >> cells.shift) + CELL_RUN);
        uint32_t tags = ((s.record.what >> TAG_SHIFT) - (s.what >> TAG_SHIFT)) % (1U << TAG_BITS);
        return s.record.who > who && s.record.who != BUSY && tags <= (apart >> cells.bits) + 1;
    }

    /* Shared memory has one place, since what is in it is mostly of blocks that have ended. One that has
     * started after this block, and is in its place, shows that the table is too small. */
    template <bool TELLS_OF_CROWDING> __device__ __forceinline__ slot find(uint32_t offset)
    {
        slot s = probe(offset, 0);
        if (!is_taken(s))
            return s;
#pragma unroll 1
        for (uint32_t number = 1; number < 1 << PROBE_BITS && !is_shared && is_taken(s); number++)
            s = probe(offset, number);
        if (TELLS_OF_CROWDING && is_taken(s) && (!is_shared || is_of_later_block(s)))
            suspect({0, clock, who});
        return s;
    }

    __device__ __forceinline__ void check_pair(uint32_t offset)
    {
        slot s = find<false>(offset);
        if (!matches(s.record, s.what))
            return;
        check(s.record, s.what);
        check(load_record(s.at + sizeof(race_record)), s.what);
    }

    /* Where signals order accesses, those in the pair may be long past, so a later one as far away is better. */
    __device__ __forceinline__ bool is_better(const race_record &first, const race_record &second) const
    {
        uint32_t theirs = reach_of(first.who ^ second.who), own = first.who ^ who;
        return own > theirs || first.who == second.who || (clock > second.clock && reach_of(own) == theirs);
    }

    __device__ __forceinline__ void join_pair(uint32_t offset)
    {
        slot s = find<true>(offset);
#pragma unroll 1
        for (int tries = 0; tries < MAX_TRIES; tries++, s.record = load_settled(s.at)) {
            race_record old = s.record;
            uint64_t at = s.at;
            if (old.who != BUSY && matches(old, s.what) && !is_ordered(old)) {
                old = load_settled(at += sizeof(race_record));
                if (old.who != BUSY && matches(old, s.what) && !is_ordered(old) && !is_better(s.record, old))
                    return;
            }
            /* A thread that polls finds its own record. */
            if ((old.what == s.what && old.clock == clock && old.who == who) ||
                (old.who != BUSY && replace_record(at, old, {s.what, clock, who})))
                return;
        }
    }

    /* A writer that loses the slot to one that it conflicts with has nothing more to show. */
    template <bool CHECKS> __device__ __forceinline__ void take_write_slot(uint32_t own_clock)
    {
        slot s = find<CHECKS>(WRITE_SLOT);
#pragma unroll 1
        for (int tries = 0; tries < MAX_TRIES; tries++, s.record = load_settled(s.at)) {
            if (s.record.who == BUSY)
                continue;
            if ((CHECKS && check(s.record, s.what) && tries) ||
                replace_record(s.at, s.record, {s.what, own_clock, who}))
                return;
        }
    }

    template <access_class CLASS> __device__ __forceinline__ void run(bool is_copy)
    {
        if (CLASS == CLASS_WRITE) {
            take_write_slot<true>(is_copy ? IN_FLIGHT : clock);
        } else {
            join_pair(CLASS == CLASS_READ ? READ_SLOTS : ATOMIC_SLOTS);
            slot s = find<false>(WRITE_SLOT);
            check(s.record, s.what);
        }
        if (CLASS != CLASS_READ)
            check_pair(READ_SLOTS);
        /* An atomic whose scope may be too narrow is also recorded as a write. */
        if (CLASS != CLASS_ATOMIC && cells.stride == FULL_CELL)
            check_pair(ATOMIC_SLOTS);
    }
};

/* Calls `act` for each granule of the access, unless it is outside the memory that is checked. */
template <class action>
PART void each_granule(thread_state *t, uint64_t address, uint32_t size, uint32_t what, action act)
{
    bool is_shared = __isShared((void *)address);
    visit v = {t, t->clock, t->who, t->warp_clock, t->block_clock, t->cells[is_shared], is_shared};
    uint64_t start = is_shared ? address & SHARED_OFFSET_MASK : address;
    if (!v.cells.base || (is_shared ? (uint32_t)start + size > v.cells.limit : !is_global(address)))
        return;
    what |= t->shuffles & SHUFFLE_MASK;
    uint64_t launch = (uint64_t)t->launch_bits << 32 | what, granule = (start >> v.cells.shift) + v.cells.salt;
#pragma unroll 1
    for (uint32_t done = 0; done < size; done += 1U << v.cells.shift, granule++) {
        v.high = granule >> v.cells.bits;
        v.index = first_place(granule, v.high, is_shared);
        v.what = launch | (uint64_t)(v.high % (1U << TAG_BITS)) << TAG_SHIFT;
        v.has_suspects = false;
        act(v);
        if (v.has_suspects)
            judge_suspects(t, what, address + done);
    }
}

} // namespace race
