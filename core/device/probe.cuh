/* A thread has come to a breakpoint, or made an access near a watched range. */
#pragma once

#include "frame.cuh"
#include "probe_layout.h"

typedef volatile probe_visit visit;

/* Null if there is no room. */
PART probe_tally *find_tally(const probe_table *table, uint64_t key)
{
    uint32_t first = key * 0x9E3779B97F4A7C15ULL >> (64 - PROBE_SLOT_BITS);
#pragma unroll 1
    for (uint32_t i = 0; i < PROBE_SLOTS_TRIED; i++) {
        probe_tally *tally = (probe_tally *)table->tallies + (first + i) % PROBE_SLOTS;
        uint64_t owner = *(volatile uint64_t *)&tally->key;
        if (!owner)
            owner = atomicCAS((unsigned long long *)&tally->key, 0, key);
        if (!owner || owner == key)
            return tally;
    }
    ((volatile probe_inbox *)table->inbox)->overflowed = 1;
    return nullptr;
}

/* Byte by byte, since the access may be misaligned, or reach out of the range that is safe to read. */
PART uint64_t read_bytes(uint64_t address, uint32_t count)
{
    uint64_t bits = 0;
#pragma unroll 1
    while (count--)
        bits = bits << 8 | ((const volatile uint8_t *)address)[count];
    return bits;
}

/* Takes the values of the access's first element that is in the range, and gives the flags of those. */
PART uint32_t take_element(frame *f, visit *v, const probe *p)
{
    uint32_t offset = p->base > v->address ? (uint32_t)(p->base - v->address) & -v->element : 0;
    uint32_t flags = v->flags;
    f->start = v->address + offset;
    if (flags & PROBE_HAS_NEW)
        v->values[VALUE_NEW] = read_bytes((uint64_t)&v->values[VALUE_FIRST_STORED] + offset, v->element);
    if (!(flags & PROBE_HAS_OLD) && p->flags & PROBE_HAS_OLD && !(f->start & (v->element - 1))) {
        const volatile void *from = (const volatile void *)f->start;
        v->values[VALUE_OLD] = v->element == 8   ? *(const volatile uint64_t *)from
                               : v->element == 4 ? *(const volatile uint32_t *)from
                                                 : read_bytes(f->start, v->element);
        flags |= PROBE_HAS_OLD;
    }
    return flags;
}

PART void send_hit(frame *f, visit *v, const probe_table *table, probe_tally *tally, uint32_t point,
                   uint32_t flags)
{
    volatile probe_inbox *inbox = (volatile probe_inbox *)table->inbox;
    uint32_t slot = tally - (probe_tally *)table->tallies, taken = inbox->taken[slot];
    if (atomicCAS(&tally->sent, taken, taken + 1) != taken)
        return;
    volatile probe_record *record = &inbox->records[slot];
    f->site = v->site;
    f->size = v->size;
    f->outcome = 0;
    f->found_owner = OWNER_ALLOCATION;
    describe_event(f, &record->event);
    record->point = point;
    record->flags = flags;
#pragma unroll 1
    for (int i = 0; i < MAX_PROBE_VALUES; i++)
        record->values[i] = v->values[i];
    __threadfence_system();
    inbox->ready[slot] = taken + 1;
    __threadfence_system();
}

PART void meet_probe(frame *f, visit *v, const probe_table *table, const probe *p)
{
    uint32_t flags = v->point ? 0 : take_element(f, v, p);
    v->facts.types = v->types;
    if (flags & PROBE_IS_UNTYPED && p->flags & PROBE_HOLDS_FLOATS)
        v->facts.types = access_types(float_of_size(v->element));
    if (p->flags & PROBE_COUNTS_HITS) {
        probe_tally *passes = find_tally(table, p->point);
        v->facts.hits = passes ? atomicAdd((unsigned long long *)&passes->count, 1) + 1 : 0;
    }
    auto *steps = (const condition_step *)((const probe *)(table + 1) + table->count);
    if ((p->flags & PROBE_NEEDS_OLD && !(flags & PROBE_HAS_OLD)) ||
        (p->flags & PROBE_NEEDS_NEW && !(flags & PROBE_HAS_NEW)) ||
        !condition_holds(steps + p->first_step, p->step_count, &v->facts))
        return;
    uint64_t place = (uint64_t)(kernel_of(f)->id + 1) << SITE_BITS | v->site, launch = v->facts.launch;
    probe_tally *tally = find_tally(table, place << POINT_BITS | p->point);
    if (!tally)
        return;
    atomicAdd((unsigned long long *)&tally->count, 1);
    if (*(volatile uint64_t *)&tally->launch != launch &&
        atomicExch((unsigned long long *)&tally->launch, launch) != launch)
        send_hit(f, v, table, tally, p->point, flags);
}

PART void meet_probes(frame *f, visit *v)
{
    const probe_table *table = (const probe_table *)f->probes;
    v->facts.block[0] = blockIdx.x;
    v->facts.block[1] = blockIdx.y;
    v->facts.block[2] = blockIdx.z;
    v->facts.thread[0] = threadIdx.x;
    v->facts.thread[1] = threadIdx.y;
    v->facts.thread[2] = threadIdx.z;
    v->facts.launch = launch_number(f);
    v->facts.values = v->values;
#pragma unroll 1
    for (uint32_t i = 0; i < table->count; i++) {
        const probe *p = (const probe *)(table + 1) + i;
        bool is_met = v->point ? v->point == p->point
                               : v->flags & p->flags & (PROBE_READS | PROBE_WRITES | PROBE_IS_NONFINITE) &&
                                     v->address < p->end && v->address + v->size > p->base;
        if (is_met)
            meet_probe(f, v, table, p);
    }
}
