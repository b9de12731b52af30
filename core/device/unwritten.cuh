/* Finds reads of bytes that have no mark, and reports them when their values matter; see
 * core/instrument/unwritten.h. */
#pragma once

#include "init.cuh"

/* ---- Origins ---- */

PART uint32_t site_bits(frame *f)
{
    return 32 - __clz(kernel_of(f)->site_count);
}

PART volatile unwritten_read *read_behind(frame *f, uint32_t origin)
{
    return &unwritten_table_of(f)->reads[(origin >> TAINT_HISTORY_BITS >> site_bits(f)) % UNWRITTEN_READS];
}

PART uint32_t block_tag(frame *f)
{
    return (uint32_t)launch_number(f) * CACHE_HASH + (uint32_t)block_number();
}

/* Gives the origin of a read at the frame's site. The site keeps its latest too, in case the table forgets. */
PART uint32_t remember_read(frame *f, uint64_t address, uint32_t size)
{
    uint32_t number = atomicAdd((unsigned long long *)&unwritten_table_of(f)->read_count, 1) % UNWRITTEN_READS;
    uint32_t origin = (number << site_bits(f) | f->site + 1) << TAINT_HISTORY_BITS, callers = 0;
    volatile unwritten_read *read = read_behind(f, origin);
    volatile uint64_t *latest = site_of(f)->births[1].words;
    read->origin = origin;
    read->owner_tag = block_tag(f);
    latest[0] = read->address = address;
    latest[1] = read->base = f->found.base;
    latest[2] = read->end = f->found.end;
    latest[3] = (uint64_t)f->found_owner << 32 | size;
    read->size = size;
    read->owner = f->found_owner;
    read->thread[0] = SPECIAL("tid.x");
    read->thread[1] = SPECIAL("tid.y");
    read->thread[2] = SPECIAL("tid.z");
#pragma unroll 1
    for (auto *call = (const volatile device_call *)f->call; call && callers < UNWRITTEN_CALLERS;
         call = (const volatile device_call *)call->outer)
        read->callers[callers++] = call->site;
    read->caller_count = callers;
    return origin;
}

/* A shuffle from a lane that has exited gives any word at all, so the origin is not taken on trust. */
PART void report_read(frame *f, uint32_t origin)
{
    f->site = (origin >> TAINT_HISTORY_BITS) % (1U << site_bits(f)) - 1;
    if (f->site >= kernel_of(f)->site_count || !(access_of(f)->flags & ACCESS_IS_FOLLOWED))
        return;
    volatile unwritten_read *read = read_behind(f, origin);
    volatile uint64_t *latest = site_of(f)->births[1].words;
    bool is_known = read->origin == (origin & ~TAINT_HISTORY) && read->owner_tag == block_tag(f);
    f->start = is_known ? read->address : latest[0];
    set(f->found, is_known ? read->base : latest[1], is_known ? read->end : latest[2]);
    f->size = is_known ? read->size : (uint32_t)latest[3];
    f->found_owner = is_known ? read->owner : latest[3] >> 32;
    f->outcome = OUTCOME_UNWRITTEN;
    if (!f->size)
        return;
    record_with(f, [=](volatile device_event *event) {
        event->caller_count = 0;
#pragma unroll 1
        for (int i = 0; is_known && i < 3; i++)
            event->thread[i] = read->thread[i];
#pragma unroll 1
        for (uint32_t i = 0; is_known && i < min(read->caller_count, UNWRITTEN_CALLERS); i++)
            event->callers[event->caller_count++] = read->callers[i] % kernel_of(f)->site_count;
    });
}

/* ---- A region's accesses ---- */

/* Padding has a member near it. */
PART bool may_be_padding(frame *f, marks &all, uint64_t address)
{
    uint64_t from = address & -(uint64_t)f->access.stretch, to = min(from + f->access.stretch, f->found.end);
    return !f->access.stretch || all.find(max(from, f->found.base), to, true) < to;
}

/* Gives the distance to the first element that is computed with and not wholly written, or else the size. An
 * atomic on a word may be meant for a part of it. */
PART uint32_t find_used_unwritten(frame *f, marks &all)
{
    uint64_t from = f->start;
#pragma unroll 1
    for (uint32_t used = f->access.used; used; used >>= 1, from += f->access.element) {
        uint64_t to = min(from + f->access.element, f->start + f->size);
        bool is_widened = f->access.flags & ACCESS_IS_WIDENED && to - from < f->access.element;
        if (used & 1 && from < to && (all.find(from, to, is_widened) < to) != is_widened)
            return from - f->start;
    }
    return f->size;
}

PART bool may_be_suspect(frame *f, marks &all)
{
    uint64_t end = f->start + f->size;
    return f->size > SECTOR_BYTES || all.find(f->start + (__ffs(~f->access.unused_bytes) - 1), end, false) < end;
}

/* What lies between the lines of a tile stays as it was. */
PART void mark_write(frame *f, const marks &all)
{
    uint32_t lines = max(f->access.stretch >> TILE_LINES_SHIFT, 1U);
    uint32_t size = lines > 1 ? (uint16_t)f->access.stretch : f->size;
    uint32_t stride = lines > 1 ? (f->size - size) / (lines - 1) : 0;
#pragma unroll 1
    for (uint64_t line = f->start; lines; lines--, line += stride)
        all.set(line, line + size);
}

/* After judge() has passed the access. */
PART void follow_writes(frame *f)
{
    marks all = marks::of_access(f);
    uint32_t at = f->size, origin = 0;
    if (!all.exist())
        return;
    if (f->access.flags & ACCESS_IS_FOLLOWED) {
        if (may_be_suspect(f, all))
            span_of(f)->suspects = span_of(f)->suspects | f->bit;
    } else if (f->access.flags & ACCESS_READS) {
        at = f->access.used ? find_used_unwritten(f, all)
             : all.is_set(f->start) || may_be_padding(f, all, f->start) ? f->size : 0;
        if (at < f->size)
            origin = all.origin(f, all.find(f->start + at, f->start + f->size, false));
    }
    if (f->access.flags & ACCESS_WRITES)
        mark_write(f, all);
    if (all.has_met_later_block)
        note_gap(f, GAP_SHARED_MARKS);
    if (origin) {
        uint32_t own = f->site;
        report_read(f, origin);
        f->site = own;
        f->outcome = OUTCOME_COUNT;
    } else if (at < f->size) {
        f->outcome = OUTCOME_UNWRITTEN;
        f->start = f->start + at;
        f->size = f->access.used ? f->access.element : f->size;
    }
}

/* An access that is reported, and not skipped, writes all the same. */
PART void follow_stray_write(frame *f)
{
    device_bounds reported = {f->found.base, f->found.end};
    uint32_t owner = f->found_owner;
    find_nothing(f);
    marks all = marks::of_access(f);
    if (all.exist() && f->access.flags & ACCESS_WRITES)
        all.set(f->start, f->start + f->size);
    set(f->found, reported.base, reported.end);
    f->found_owner = owner;
}

/* ---- Followed reads ---- */

/* Where a register's bytes are; see struct byte_layout in unwritten.c. */
struct byte_places {
    uint64_t offsets, lines;
    int32_t stride;

    __device__ __forceinline__ int64_t operator[](uint32_t i) const
    {
        uint32_t shift = i % sizeof offsets * 8;
        return (int64_t)(uint8_t)(lines >> shift) * stride + (uint8_t)(offsets >> shift) + (i & ~7U);
    }
};

/* Makes the frame what it was when the helper of the region came to this access. */
PART void return_to_access(frame *f, uint32_t span, uint32_t site)
{
    f->span = span;
    f->site = site;
    for (uint32_t at = 0; at < sizeof(device_access) / sizeof(uint64_t); at++)
        ((volatile uint64_t *)&f->access)[at] = ((volatile uint64_t *)access_of(f))[at];
    find_nothing(f);
    set(f->found, span_of(f)->bounds.base, span_of(f)->bounds.end);
    f->found_owner = f->access.owner;
    f->start = span_of(f)->address + f->access.offset;
    f->size = 1;
}

/* A finding names the element that the byte is in. */
PART uint32_t origin_of_byte(frame *f, marks &all, uint64_t address, bool has_padding)
{
    uint32_t origin = all.origin(f, address), element = f->access.element ? f->access.element : f->access.alignment;
    if (origin)
        return origin;
    origin = remember_read(f, address & -(uint64_t)element, element);
    return has_padding && may_be_padding(f, all, address) ? origin | TAINT_PADDING : all.words ? origin : origin | TAINT_COPIED;
}

PART uint32_t in_shared(uint32_t origin)
{
    return (origin & TAINT_HISTORY) == TAINT_COPIED ? origin | TAINT_STAGED : origin;
}

/* Gives the origin of a register that is loaded, and leaves its bits in the frame's `start`. */
HELPER uint32_t load_unwritten(frame *f, uint32_t span, uint32_t site, int32_t offset, uint32_t size,
                               uint64_t offsets, uint64_t lines, int32_t stride, uint32_t has_padding)
{
    assume_local(f);
    return_to_access(f, span, site);
    byte_places places = {offsets, lines, stride};
    uint64_t start = f->start + offset, bits = 0;
    uint32_t origin = 0;
    if (f->access.flags & ACCESS_IN_VARIABLE)
        start = (uint32_t)start;
    f->start = start + places[0];
    marks all = marks::of_access(f);
#pragma unroll 1
    for (uint32_t i = 0; i < size && all.exist(); i++) {
        uint64_t address = start + places[i];
        if (!holds(f->found, address, 1) || all.is_set(address))
            continue;
        origin = origin ? origin : origin_of_byte(f, all, address, has_padding);
        bits |= (uint64_t)UINT8_MAX << i % sizeof bits * 8;
    }
    if (all.has_met_later_block)
        note_gap(f, GAP_SHARED_MARKS);
    f->start = bits;
    return origin;
}

/* For a copy from global to shared memory, whose destination is the next access of the region. */
HELPER void copy_unwritten(frame *f, uint32_t span, uint32_t site)
{
    assume_local(f);
    return_to_access(f, span + sizeof(device_span), site + 1);
    uint64_t to = f->start;
    return_to_access(f, span, site);
    uint64_t from = f->start;
    uint32_t size = f->access.size ? f->access.size : span_of(f)->length, origin = 0;
    marks all = marks::of_access(f), destination = marks::of_shared(f);
#pragma unroll 1
    for (uint32_t i = 0; i < size && all.exist() && destination.exist() && holds(f->found, from + i, 1); i++) {
        origin = i % sizeof(uint32_t) ? origin : 0;
        if (all.is_set(from + i))
            continue;
        origin = origin ? origin : origin_of_byte(f, all, from + i, true);
        destination.clear(f, to + i, in_shared(origin));
    }
}

/* After a store of a register that may be suspect. Its bytes become unwritten, unless it matters here. */
HELPER void store_unwritten(frame *f, uint64_t address, int32_t offset, uint32_t size, uint64_t offsets,
                            uint64_t lines, int32_t stride, uint32_t origin, uint64_t bits)
{
    assume_local(f);
    if (!origin || !(bits << (64 - 8 * min(size, (uint32_t)sizeof bits))) || !unwritten_table_of(f))
        return;
    byte_places places = {offsets, lines, stride};
    uint32_t history = origin & TAINT_HISTORY;
    marks all;
    if (__isShared((void *)address)) {
        all = marks::of_shared(f);
    } else if (history == TAINT_STAGED && is_global(address)) {
        find_allocation(f, address + offset);
        all.base = is_found(f, address + offset, size) && f->found_written ? f->found_written - f->found.base : 0;
    }
    if (!all.exist() && history != TAINT_PADDING && is_global(address))
        report_read(f, origin);
#pragma unroll 1
    for (uint32_t i = 0; i < size && all.exist(); i++) {
        uint64_t byte = address + offset + places[i];
        if ((uint8_t)(bits >> i % sizeof bits * 8) && (all.words || holds(f->found, byte, 1)))
            all.clear(f, byte, in_shared(origin));
    }
}

HELPER void report_unwritten(frame *f, uint32_t origin)
{
    assume_local(f);
    report_read(f, origin);
}

HELPER void lose_unwritten(frame *f)
{
    assume_local(f);
    note_gap(f, GAP_PRIVATE_TAINTS);
}

HELPER uint64_t locate_unwritten_table(frame *f)
{
    assume_local(f);
    return counters_of(f)->unwritten_table;
}

/* What marks.c needs to find them itself. */
HELPER void locate_shared_marks(frame *f)
{
    assume_local(f);
    marks all = marks::of_shared(f);
    f->found_written = counters_of(f)->shared_marks;
    f->start = all.base | (1 << MARK_BITS) - 1;
    f->size = all.block_offset;
}
