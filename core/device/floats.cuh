/* Decides what a NaN or an Inf means, from its origin and the place that it has reached. */
#pragma once

#include "frame.cuh"

/* The thread's entry for the frame's site, or the first free one. THREAD_ORIGINS if the site must keep it. */
PART uint32_t find_own_origin(frame *f, uint32_t origin)
{
    uint64_t owner = (launch_number(f) << 32 ^ block_number()) * CACHE_HASH;
    if (access_of(f)->flags & KEEPS_SHARED)
        return THREAD_ORIGINS;
    if (f->origins.owner != owner || f->origins.count > THREAD_ORIGINS)
        f->origins.count = 0;
    f->origins.owner = owner;
    uint32_t at = 0;
#pragma unroll 1
    while (at < f->origins.count && f->origins.entries[at].key != (f->site | (origin & ORIGIN_NAN)))
        at++;
    return at;
}

/* A later launch in another stream may have replaced this one's. Its origin is then the best guess. */
PART uint32_t look_up_origin(frame *f, uint32_t origin)
{
    f->site = (origin & SITE_MASK) - 1;
    uint32_t at = find_own_origin(f, origin), kept = 0;
    if (at == THREAD_ORIGINS) {
        uint64_t latest = site_of(f)->kept_origins[origin >= ORIGIN_NAN];
        kept = latest >> 32 >= (uint32_t)launch_number(f) ? (uint32_t)latest : 0;
    } else if (at < f->origins.count) {
        kept = f->origins.entries[at].origin;
    }
    if (kept)
        return kept & (origin | ~ORIGIN_OVERFLOW);
    if (!(access_of(f)->flags & KEEPS_OVERFLOWS))
        origin &= ~ORIGIN_OVERFLOW;
    return origin & ORIGIN_ELSE_BORN ? (origin | ORIGIN_BORN) & ~ORIGIN_KEPT
                                     : origin & ~ORIGIN_KEPT & ~ORIGIN_OVERFLOW & ~SITE_MASK;
}

/* A site's word is read first, since masks get here from every thread. The fence is for the other lanes of a
 * shuffle, which orders no memory. */
PART void keep_origin(frame *f, uint32_t site, uint32_t origin)
{
    f->site = site;
    uint32_t at = find_own_origin(f, origin);
    if (at < THREAD_ORIGINS) {
        f->origins.entries[at].key = site | (origin & ORIGIN_NAN);
        f->origins.entries[at].origin = origin;
        f->origins.count = max(f->origins.count, at + 1);
        return;
    }
    uint64_t own = launch_number(f) << 32 | origin;
    volatile uint64_t *kept = &site_of(f)->kept_origins[origin >= ORIGIN_NAN];
    if (*kept >= own)
        return;
    atomicMax((unsigned long long *)kept, own);
    __threadfence();
}

/* A value with this origin got out at `sink`. */
PART void report_origin(frame *f, uint32_t sink, uint32_t origin, uint64_t address)
{
    bool is_reported = origin & SITE_MASK ||
                       (sink & ESCAPE_GETS_NOTE && (origin & (ORIGIN_ARRIVED | ORIGIN_NAN)) != ORIGIN_ARRIVED);
    sink &= SITE_MASK;
    uint32_t birth = (origin & SITE_MASK) == BORN_IN_LIBRARY ? sink + 1 : origin & SITE_MASK;
    if (birth > kernel_of(f)->site_count)
        return;
    f->site = birth ? birth - 1 : sink;
    f->outcome = !is_reported ? OUTCOME_PASSED_ON : origin & ORIGIN_NAN ? OUTCOME_NAN : OUTCOME_INF;
    f->start = sink;
    f->size = birth;
    f->found.base = address;
    f->found_owner = OWNER_ALLOCATION;
    /* Masks get here from every thread, and only their existence matters. */
    if (is_reported || !site_of(f)->counts[OUTCOME_PASSED_ON])
        record<true>(f);
}

/* The toolkit's functions may divide by what has overflowed within them. */
PART bool spoils_quotient(uint32_t origin)
{
    return (origin & (ORIGIN_OVERFLOW | ORIGIN_NAN)) == ORIGIN_OVERFLOW &&
           (origin & SITE_MASK) != BORN_IN_LIBRARY;
}

PART void judge_escape(frame *f, const volatile device_escape *escape)
{
    uint32_t origin = escape->origin;
    if (!origin)
        return;
    if (origin & ORIGIN_KEPT)
        origin = look_up_origin(f, origin);
    uint32_t site = escape->site;
    if (site & ESCAPE_IS_KEPT)
        keep_origin(f, site & SITE_MASK, origin);
    else if (!(site & ESCAPE_IS_DIVISOR) || spoils_quotient(origin))
        report_origin(f, site, origin, escape->address);
}
