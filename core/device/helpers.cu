/* The cold half of the checks. This is compiled to PTX, and copied into every module that is rewritten.
 *
 * Rules: use only instructions that every PTX version and target has; never wait for the host or for another
 * thread; and use few registers, which every checked kernel pays for. That is why variables live in the
 * volatile frame, and why no helper calls another. */
#include "layout.h"

#define HELPER extern "C" __device__ __noinline__
#define PART static __device__ __forceinline__

enum { PAGE_BYTES = 4096, ADDRESS_BITS = 57, MAX_STEPS = 4096 };

typedef volatile device_frame frame;
typedef volatile device_bounds bounds;

PART volatile device_kernel *kernel_of(frame *f)
{
    return (volatile device_kernel *)f->launch.kernel;
}

PART volatile device_site *site_of(frame *f)
{
    return (volatile device_site *)(kernel_of(f) + 1) + f->site;
}

PART volatile device_span *span_of(frame *f)
{
    return (volatile device_span *)(f + 1) + f->span;
}

PART volatile mailbox *mailbox_of(frame *f)
{
    return (volatile mailbox *)kernel_of(f)->mailbox;
}

PART volatile device_counters *counters_of(frame *f)
{
    return (volatile device_counters *)kernel_of(f)->counters;
}

PART uint64_t launch_number(frame *f)
{
    uint64_t tag = f->launch.tag & ~LAUNCH_SALT;
    return tag & LAUNCH_IN_GRAPH ? counters_of(f)->first_launch[(tag >> 32) % GRAPH_SLOTS] + (uint32_t)tag
                                 : tag;
}

PART void set(bounds &to, uint64_t base, uint64_t end)
{
    to.base = base;
    to.end = end;
}

/* ---- Events ---- */

PART void publish(frame *f)
{
    uint32_t slot = atomicAdd((uint32_t *)&counters_of(f)->events_claimed, 1);
    if (slot >= MAILBOX_EVENTS) {
        mailbox_of(f)->overflowed = 1;
        return;
    }
    volatile device_event *event = &mailbox_of(f)->events[slot];
    event->kernel = kernel_of(f)->id;
    event->site = f->site;
    event->outcome = f->outcome;
    event->block[0] = blockIdx.x;
    event->block[1] = blockIdx.y;
    event->block[2] = blockIdx.z;
    event->thread[0] = threadIdx.x;
    event->thread[1] = threadIdx.y;
    event->thread[2] = threadIdx.z;
    event->launch = launch_number(f);
    event->value = f->start;
    event->base = f->found.base;
    event->end = f->found.end;
    __threadfence_system();
    event->state = EVENT_READY;
}

/* Counts `outcome` at `site`. The first time, publishes them with `start` and `found`. */
PART void record(frame *f)
{
    if (!(kernel_of(f)->wanted >> f->outcome & 1) ||
        atomicAdd((unsigned long long *)&site_of(f)->counts[f->outcome], 1))
        return;
    publish(f);
    __threadfence_system();
    if (kernel_of(f)->traps >> f->outcome & 1)
        __trap();
}

/* ---- Finding an allocation ---- */

PART bool holds(const bounds &range, uint64_t address, uint32_t size)
{
    uint64_t end = range.end;
    return address < end && size <= end - address && address >= range.base;
}

/* Sets `found` to the last allocation that starts at or before `address`. */
PART void find(frame *f, uint64_t address)
{
    const volatile range_node *nodes = (const volatile range_node *)mailbox_of(f)->table;
    set(f->found, 0, 0);
    f->found_is_live = false;
    if (!nodes)
        return;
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
    nodes += at;
    f->found.base = nodes->base;
    f->found.end = f->found.base + nodes->size;
    f->found_guard = nodes->guard;
    f->found_adjoins = nodes->adjoins;
    f->found_is_live = launch_number(f) <= nodes->last_launch;
}

PART uint32_t slot_for(uint64_t address, int shift)
{
    return (uint32_t)(address >> shift) * CACHE_HASH >> (32 - CACHE_BITS);
}

/* An entry is read and written in one piece, and other threads' are never more than a hint. */
PART void read_cache(frame *f, uint32_t slot)
{
    uint64_t base, end;
    asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];"
                 : "=l"(base), "=l"(end)
                 : "l"(&kernel_of(f)->cache[slot]));
    uint64_t salt = f->launch.tag & LAUNCH_SALT;
    set(f->found, base ^ salt, end ^ salt);
}

PART void write_cache(frame *f, uint32_t slot)
{
    uint64_t salt = f->launch.tag & LAUNCH_SALT;
    asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" ::"l"(&kernel_of(f)->cache[slot]),
                 "l"(f->found.base ^ salt), "l"(f->found.end ^ salt));
}

/* A pointer to one past the end belongs to the allocation before it. */
PART bool found_fits(frame *f)
{
    uint64_t root = span_of(f)->root;
    return (!root || (root >= f->found.base && root <= f->found.end)) && holds(f->found, f->start, f->size);
}

/* ---- Judging an access ---- */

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

PART void accept_page(frame *f)
{
    uint64_t base = f->start & ~(uint64_t)(PAGE_BYTES - 1);
    set(span_of(f)->bounds, base, base + PAGE_BYTES);
}

PART void accept_found(frame *f)
{
    set(span_of(f)->bounds, f->found.base, f->found.end);
    uint32_t slot = span_of(f)->slot;
    if (slot < CACHE_SLOTS)
        write_cache(f, slot);
}

PART bool is_cached(frame *f)
{
#pragma unroll 1
    for (int shift = CACHE_FINE_SHIFT; shift <= CACHE_COARSE_SHIFT;
         shift += CACHE_COARSE_SHIFT - CACHE_FINE_SHIFT) {
        read_cache(f, slot_for(span_of(f)->root ? span_of(f)->root : f->start, shift));
        if (found_fits(f))
            return true;
    }
    return false;
}

PART void cache_found(frame *f)
{
    write_cache(f, slot_for(span_of(f)->root ? span_of(f)->root : f->start, CACHE_FINE_SHIFT));
    write_cache(f, slot_for(span_of(f)->root ? span_of(f)->root : f->start, CACHE_COARSE_SHIFT));
}

/* The usual case: the access is in its pointer's allocation, and only the bounds were missing. */
PART bool is_in_own_allocation(frame *f)
{
    if (!is_cached(f)) {
        find(f, f->start);
        if (!f->found_is_live || !(found_fits(f) || (f->found_adjoins && holds(f->found, f->start, f->size))))
            return false;
        cache_found(f);
    }
    accept_found(f);
    return true;
}

PART bool may_be_reused(frame *f)
{
    return f->start < mailbox_of(f)->reused_end && f->start >= mailbox_of(f)->reused_base &&
           launch_number(f) <= mailbox_of(f)->reused_launch;
}

/* What the access is if its pointer has no allocation. `found` is the one at or before the access. */
PART uint32_t outcome_without_root(frame *f)
{
    bool is_inside = holds(f->found, f->start, f->size);
    if (is_inside && f->found_is_live)
        return OUTCOME_COUNT;
    bool is_surely_bad = f->start < NULL_PAGE_BYTES || f->start >> ADDRESS_BITS ||
                         (f->found_is_live && f->start < f->found.end + f->found_guard);
    if (!is_surely_bad && mailbox_of(f)->has_unknown_memory)
        return OUTCOME_UNKNOWN;
    return is_inside ? OUTCOME_FREED : OUTCOME_OUTSIDE;
}

/* Sets `found` to the allocation that the pointer is in, or to nothing. */
PART bool find_root(frame *f)
{
    if (holds(span_of(f)->bounds, span_of(f)->root, 1)) {
        set(f->found, span_of(f)->bounds.base, span_of(f)->bounds.end);
        return true;
    }
    find(f, span_of(f)->root);
    if (f->found_is_live && holds(f->found, span_of(f)->root, 1))
        return true;
    set(f->found, 0, 0);
    return false;
}

/* Sets `outcome`, to OUTCOME_COUNT for a good access, and `found` to the bounds to report. */
PART void judge(frame *f)
{
    f->outcome = OUTCOME_COUNT;
    if (holds(span_of(f)->bounds, f->start, f->size))
        return;
    if (!is_global(f->start)) {
        accept_page(f);
        return;
    }
    if (is_in_own_allocation(f) || (!holds(span_of(f)->bounds, span_of(f)->root, 1) && may_be_reused(f)))
        return;
    f->outcome = outcome_without_root(f);
    /* A pointer that starts outside every allocation takes the bounds of the one that it reaches. */
    if (f->outcome == OUTCOME_COUNT && !holds(span_of(f)->bounds, span_of(f)->root, 1))
        set(span_of(f)->bounds, f->found.base, f->found.end);
    if (find_root(f))
        f->outcome = f->outcome != OUTCOME_COUNT         ? OUTCOME_OUTSIDE
                     : span_of(f)->root == f->found.base ? OUTCOME_CROSSED
                                                         : OUTCOME_MAYBE_CROSSED;
    else if (f->outcome == OUTCOME_UNKNOWN)
        accept_page(f);
}

PART void check_span(frame *f)
{
#pragma unroll 1
    for (f->site = span_of(f)->sites & SITE_MASK; span_of(f)->sites & ~SPAN_IS_OFF & ~SITE_MASK;
         f->site = f->site + 1) {
        f->size = site_of(f)->size;
        f->start = span_of(f)->address + site_of(f)->offset;
        f->outcome = OUTCOME_COUNT;
        if (!(span_of(f)->sites & SPAN_IS_OFF))
            judge(f);
        if (f->outcome != OUTCOME_COUNT)
            record(f);
        if (f->outcome == OUTCOME_OUTSIDE || f->outcome == OUTCOME_FREED)
            f->skip = f->skip | f->bit;
        f->bit = f->bit << 1;
        span_of(f)->sites = span_of(f)->sites - (1U << SITE_BITS);
    }
}

/* Looks closely at each access of a region whose quick test failed. */
HELPER void check_region(frame *f)
{
    f->skip = 0;
    f->bit = 1;
#pragma unroll 1
    for (f->span = 0; f->span < f->span_count; f->span = f->span + 1)
        check_span(f);
}

/* ---- Floats ---- */

/* A value with this origin got out at `sink`. */
HELPER void report_origin(frame *f, uint32_t sink, uint32_t origin)
{
    uint32_t birth = origin & SITE_MASK;
    if (!origin || birth > kernel_of(f)->site_count)
        return;
    f->site = birth ? birth - 1 : sink;
    f->outcome = !birth ? OUTCOME_PASSED_ON : origin & ORIGIN_NAN ? OUTCOME_NAN : OUTCOME_INF;
    f->start = sink;
    /* Masks get here from every thread, and only their existence matters. */
    if (birth || !site_of(f)->counts[OUTCOME_PASSED_ON])
        record(f);
}

/* The float with these bits, whose origin is not known, got out at `sink`. */
HELPER void report_value(frame *f, uint32_t sink, uint32_t bits)
{
    const uint32_t infinity = 0x7f800000, magnitude = bits & 0x7fffffff;
    if (magnitude < infinity)
        return;
    f->site = sink;
    f->outcome = magnitude > infinity ? OUTCOME_NAN : OUTCOME_INF;
    f->start = bits;
    record(f);
}
