/* The cold half of the checks. This is compiled to PTX, and copied into every module that is rewritten.
 *
 * Rules: use only instructions that every PTX version and target has; keep no stack frame and few
 * registers, which every checked kernel pays for; never wait for the host or for another thread. */
#include "layout.h"

#define HELPER extern "C" __device__ __noinline__
#define PART static __device__ __forceinline__

enum { PAGE_BYTES = 4096, ADDRESS_BITS = 57, MAX_STEPS = 4096 };

struct found {
    uint64_t base, end;
    uint32_t guard;
    bool is_live, adjoins;
};

PART device_site *site_of(const device_kernel *kernel, uint32_t site)
{
    return (device_site *)(kernel + 1) + site;
}

PART volatile mailbox *mailbox_of(const device_kernel *kernel)
{
    return (volatile mailbox *)kernel->mailbox;
}

PART uint64_t launch_number(const device_kernel *kernel, uint64_t passed)
{
    if (!(passed & LAUNCH_IN_GRAPH))
        return passed;
    const volatile device_counters *counters = (const volatile device_counters *)kernel->counters;
    return counters->first_launch[(passed >> 32) % GRAPH_SLOTS] + (uint32_t)passed;
}

PART void publish(const device_kernel *kernel, uint64_t launch, uint32_t site, uint32_t outcome,
                  uint64_t value, device_bounds own)
{
    uint32_t slot = atomicAdd(&((device_counters *)kernel->counters)->events_claimed, 1);
    if (slot >= MAILBOX_EVENTS) {
        mailbox_of(kernel)->overflowed = 1;
        return;
    }
    volatile device_event *event = &mailbox_of(kernel)->events[slot];
    event->kernel = kernel->id;
    event->site = site;
    event->outcome = outcome;
    event->block[0] = blockIdx.x;
    event->block[1] = blockIdx.y;
    event->block[2] = blockIdx.z;
    event->thread[0] = threadIdx.x;
    event->thread[1] = threadIdx.y;
    event->thread[2] = threadIdx.z;
    event->launch = launch_number(kernel, launch);
    event->value = value;
    event->base = own.base;
    event->end = own.end;
    __threadfence_system();
    event->state = EVENT_READY;
}

PART void record(const device_kernel *kernel, uint64_t launch, uint32_t site, uint32_t outcome,
                 uint64_t value, device_bounds own)
{
    if (!(kernel->wanted >> outcome & 1))
        return;
    unsigned long long *count = (unsigned long long *)&site_of(kernel, site)->counts[outcome];
    if (atomicAdd(count, 1) != 0)
        return;
    publish(kernel, launch, site, outcome, value, own);
    __threadfence_system();
    if (kernel->traps >> outcome & 1)
        __trap();
}

/* The last allocation that starts at or before `address`. */
PART found find(const device_kernel *kernel, uint64_t launch, uint64_t address)
{
    const volatile range_node *nodes = (const volatile range_node *)mailbox_of(kernel)->table;
    if (!nodes)
        return {};
    uint32_t at = 0;
#pragma unroll 1
    for (uint32_t level = nodes->guard, steps = 0; level && steps < MAX_STEPS; steps++) {
        uint32_t next = nodes[at].next[level - 1];
        if (next && nodes[next].base <= address)
            at = next;
        else
            level--;
    }
    uint64_t base = nodes[at].base;
    return {base, base + nodes[at].size, nodes[at].guard,
            launch_number(kernel, launch) <= nodes[at].last_launch, nodes[at].adjoins != 0};
}

PART bool holds(uint64_t base, uint64_t end, uint64_t address, uint32_t size)
{
    return address >= base && address < end && size <= end - address;
}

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

PART device_bounds page_of(uint64_t address)
{
    uint64_t base = address & ~(uint64_t)(PAGE_BYTES - 1);
    return {base, base + PAGE_BYTES};
}

PART bool may_be_reused(const device_kernel *kernel, uint64_t launch, uint64_t address)
{
    const volatile mailbox *box = mailbox_of(kernel);
    return address < box->reused_end && address >= box->reused_base &&
           launch_number(kernel, launch) <= box->reused_launch;
}

/* The allocation that `root` points into, or nothing. */
PART device_bounds own_bounds(const device_kernel *kernel, uint64_t launch, uint64_t root,
                              device_bounds known)
{
    if (holds(known.base, known.end, root, 1))
        return known;
    found range = find(kernel, launch, root);
    if (range.is_live && holds(range.base, range.end, root, 1))
        return {range.base, range.end};
    return {};
}

/* Gives OUTCOME_COUNT for a good access. `bounds` become those to report, or to test against next. */
PART uint32_t judge(const device_kernel *kernel, uint64_t launch, uint64_t address, uint32_t size,
                    uint64_t root, device_bounds &bounds)
{
    if (!is_global(address)) {
        bounds = page_of(address);
        return OUTCOME_COUNT;
    }
    found range = find(kernel, launch, address);
    bool is_inside = holds(range.base, range.end, address, size);
    /* A pointer to one past the end belongs to the allocation before it. */
    if (is_inside && range.is_live && (!root || range.adjoins || (root >= range.base && root <= range.end))) {
        bounds = {range.base, range.end};
        return OUTCOME_COUNT;
    }
    if (may_be_reused(kernel, launch, address) && !holds(bounds.base, bounds.end, root, 1))
        return OUTCOME_COUNT;

    device_bounds own = own_bounds(kernel, launch, root, bounds);
    if (is_inside && range.is_live && !own.end) {
        bounds = {range.base, range.end};
        return OUTCOME_COUNT;
    }
    bounds = own;
    if (is_inside && range.is_live)
        return root == own.base ? OUTCOME_CROSSED : OUTCOME_MAYBE_CROSSED;
    bool is_surely_bad = own.end || address < NULL_PAGE_BYTES || address >> ADDRESS_BITS ||
                         (range.is_live && address < range.end + range.guard);
    if (!is_surely_bad && mailbox_of(kernel)->has_unknown_memory)
        return OUTCOME_UNKNOWN;
    return is_inside && !own.end ? OUTCOME_FREED : OUTCOME_OUTSIDE;
}

/* Looks closely at accesses whose quick test failed. `sites` is the first one's site, with their number in
 * the bits above SITE_BITS. `root` is the pointer that `address` was derived from, or 0 if that is unsure. */
HELPER device_verdict check_span(const device_kernel *kernel, uint64_t launch, uint32_t sites,
                                 uint64_t address, uint64_t root, uint64_t base, uint64_t end)
{
    device_verdict verdict = {{base, end}, 0};
#pragma unroll 1
    for (uint32_t i = 0; i < sites >> SITE_BITS; i++) {
        uint32_t site = (sites & SITE_MASK) + i, size = site_of(kernel, site)->size;
        uint64_t start = address + site_of(kernel, site)->offset;
        if (holds(verdict.bounds.base, verdict.bounds.end, start, size))
            continue;
        uint32_t outcome = judge(kernel, launch, start, size, root, verdict.bounds);
        if (outcome == OUTCOME_COUNT)
            continue;
        record(kernel, launch, site, outcome, start, verdict.bounds);
        if (outcome == OUTCOME_OUTSIDE || outcome == OUTCOME_FREED)
            verdict.skip |= 1U << i;
        if (outcome == OUTCOME_UNKNOWN)
            verdict.bounds = page_of(start);
    }
    return verdict;
}

/* A value with this origin got out at `sink`. */
HELPER void report_origin(const device_kernel *kernel, uint64_t launch, uint32_t sink, uint32_t origin)
{
    uint32_t birth = origin & SITE_MASK;
    if (!origin || birth > kernel->site_count)
        return;
    /* Masks get here from every thread, and only their existence matters. */
    if (!birth && *(volatile uint64_t *)&site_of(kernel, sink)->counts[OUTCOME_PASSED_ON])
        return;
    uint32_t outcome = !birth ? OUTCOME_PASSED_ON : origin & ORIGIN_NAN ? OUTCOME_NAN : OUTCOME_INF;
    record(kernel, launch, birth ? birth - 1 : sink, outcome, sink, {});
}

/* The float with these bits, whose origin is not known, got out at `sink`. */
HELPER void report_value(const device_kernel *kernel, uint64_t launch, uint32_t sink, uint32_t bits)
{
    const uint32_t infinity = 0x7f800000, magnitude = bits & 0x7fffffff;
    if (magnitude >= infinity)
        record(kernel, launch, sink, magnitude > infinity ? OUTCOME_NAN : OUTCOME_INF, bits, {});
}
