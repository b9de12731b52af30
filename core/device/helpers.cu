/* The cold half of the checks. This is compiled to PTX, and copied into every module that is rewritten.
 *
 * Rules: use only instructions that every PTX version and target has; never wait for the host or for another
 * thread; and use few registers, which every checked kernel pays for. That is why variables live in the
 * volatile frame, why no helper calls another, and why a kernel gets only the reach that it needs. */
#include "floats.cuh"
#include "judge.cuh"
#include "print.cuh"
#include "probe.cuh"
#include "race.cuh"
#include "sync_joins.cuh"
#include "taint.cuh"
#include "unwritten.cuh"

PART uint32_t count_skipped_read(frame *f)
{
    uint64_t own = (launch_number(f) << 32 ^ block_number()) * CACHE_HASH;
    uint32_t count = f->skipper == own ? f->skipped_reads + 1 : 1;
    f->skipper = own;
    f->skipped_reads = count;
    return count;
}

template <reach REACH, bool CHECKS_INIT> PART void check_access(frame *f)
{
    for (uint32_t at = 0; at < sizeof(device_access) / sizeof(uint64_t); at++)
        ((volatile uint64_t *)&f->access)[at] = ((volatile uint64_t *)access_of(f))[at];
    f->size = f->access.size ? f->access.size : span_of(f)->length;
    f->start = span_of(f)->address + f->access.offset;
    if (span_of(f)->sites & SPAN_IS_OFF || !f->size)
        return;
    judge<REACH>(f);
    if (CHECKS_INIT && f->outcome == OUTCOME_COUNT)
        follow_writes(f);
    else if (CHECKS_INIT && f->outcome >= OUTCOME_CROSSED)
        follow_stray_write(f);
    if (f->outcome == OUTCOME_COUNT)
        return;
    bool is_skipped = (kernel_of(f)->wanted & OUTCOMES_SKIPPED) >> f->outcome & 1 && !is_partly_valid_read(f);
    if (is_skipped)
        f->skip = f->skip | f->bit;
    if (is_skipped && f->access.flags & ACCESS_READS && count_skipped_read(f) == MAX_SKIPPED_READS)
        f->outcome = OUTCOME_ENDLESS;
    record(f);
}

/* Looks closely at each access of a region. */
template <reach REACH, bool CHECKS_INIT> PART void check_spans(frame *f)
{
    assume_local(f);
    f->skip = 0;
    f->bit = 1;
#pragma unroll 1
    for (f->span = sizeof *f; f->span < sizeof *f + f->span_count * sizeof(device_span);
         f->span = f->span + sizeof(device_span)) {
        if (CHECKS_INIT)
            span_of(f)->suspects = 0;
#pragma unroll 1
        for (f->site = span_of(f)->sites & SITE_MASK; span_of(f)->sites & ~SPAN_IS_OFF & ~SITE_MASK;
             f->site = f->site + 1) {
            check_access<REACH, CHECKS_INIT>(f);
            f->bit = f->bit << 1;
            span_of(f)->sites = span_of(f)->sites - (1U << SITE_BITS);
        }
    }
}

HELPER void check_region_of_roots(frame *f)
{
    check_spans<OWN_ROOTS, false>(f);
}

HELPER void check_region(frame *f)
{
    check_spans<ALLOCATIONS, false>(f);
}

HELPER void check_region_anywhere(frame *f)
{
    check_spans<ANYWHERE, false>(f);
}

HELPER void check_region_and_init(frame *f)
{
    check_spans<ANYWHERE, true>(f);
}

/* ---- The heap ---- */

HELPER void *checked_malloc(frame *f, uint64_t size)
{
    void *block = malloc(size);
    if (block)
        note_heap_block(f, (uint64_t)block, size);
    return block;
}

/* The caller has set the frame's `site`. */
HELPER void checked_free(frame *f, void *block)
{
    f->start = (uint64_t)block;
    if (!block || retire_heap_block(f))
        free(block);
    else
        record(f);
}

/* ---- Prints and assertions ---- */

HELPER void copy_print(frame *f, uint32_t site, uint32_t kind, const char *format, uint64_t arguments)
{
    record_print(f, site, kind, format, arguments);
}

/* ---- Breakpoints and watchpoints ---- */

HELPER void visit_probes(frame *f, visit *v)
{
    meet_probes(f, v);
}

/* ---- Barriers and collectives: only these wait, and only for lanes that the program is about to ---- */

HELPER void sync_warp_apart(frame *f, uint32_t site, uint32_t mask, uint32_t kind)
{
    assume_local(f);
    f->site = site;
    rehearse(f, mask, kind);
}

HELPER void sync_start_block(frame *f)
{
    assume_local(f);
    take_block_record(f);
}

/* A count of the whole block is as good as none, on a barrier that is used both ways. */
HELPER void sync_barrier(frame *f, uint32_t site, uint32_t form, uint32_t number, uint32_t threads,
                         uint32_t whole_barriers)
{
    assume_local(f);
    f->site = site;
    number %= SYNC_BARRIERS;
    bool is_whole = whole_barriers >> number & 1 && threads / 32 == warps_in_block();
    if (thread_number() % 32 == __ffs(__ballot_sync(~0U, true)) - 1)
        arrive_in_model(f, form, number, is_whole ? 0 : threads / 32);
    __syncwarp();
}

HELPER void sync_exit(frame *f)
{
    assume_local(f);
    exit_from_model(f);
}

HELPER void report_taint(frame *f, uint32_t site, uint32_t taint, uint32_t is_sure)
{
    assume_local(f);
    f->site = site;
    record_taint(f, taint, is_sure);
}

/* ---- Floats ---- */

HELPER void report_origins(frame *f, uint32_t count)
{
    assume_local(f);
#pragma unroll 1
    for (auto *escape = (volatile device_escape *)(f + 1); count; count--, escape++)
        judge_escape(f, escape);
}
