/* What all the helpers use: the thread's frame, and the events that they send to the host. */
#pragma once

#include "layout.h"

#define HELPER extern "C" __device__ __noinline__
#define PART static __device__ __forceinline__

static_assert(sizeof(device_frame) % 16 == 0 && sizeof(device_span) % 16 == 0 &&
                  sizeof(device_kernel) % 16 == 0 && sizeof(device_site) % 16 == 0,
              "the checks move their members in pairs");

typedef volatile device_frame frame;
typedef volatile device_bounds bounds;

/* Each helper starts with this, so that it reaches the frame by a short address. */
PART void assume_local(frame *f)
{
    __builtin_assume(__isLocal((void *)f));
}

/* Read where it is used. The compiler would read blockIdx and its like before the loops, and keep them. */
#define SPECIAL(name)                                          \
    ({                                                         \
        uint32_t value;                                        \
        asm volatile("mov.u32 %0, %%" name ";" : "=r"(value)); \
        value;                                                 \
    })

PART volatile device_kernel *kernel_of(frame *f)
{
    return (volatile device_kernel *)f->launch.kernel;
}

PART volatile device_site *site_of(frame *f)
{
    return (volatile device_site *)(kernel_of(f) + 1) + f->site;
}

PART volatile device_access *access_of(frame *f)
{
    return &site_of(f)->access;
}

PART volatile device_span *span_of(frame *f)
{
    return (volatile device_span *)((volatile char *)f + f->span);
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
    uint64_t tag = f->launch.tag & ~LAUNCH_SALT & ~LAUNCH_HAS_INNER_POINTER & ~LAUNCH_MAY_REPEAT;
    return tag & LAUNCH_IN_GRAPH ? counters_of(f)->first_launch[(tag >> 32) % GRAPH_SLOTS] + (uint32_t)tag
                                 : tag;
}

PART uint64_t block_number()
{
    return ((uint64_t)SPECIAL("ctaid.z") * gridDim.y + SPECIAL("ctaid.y")) * gridDim.x + SPECIAL("ctaid.x");
}

PART void set(bounds &to, uint64_t base, uint64_t end)
{
    to.base = base;
    to.end = end;
}

PART void find_nothing(frame *f)
{
    set(f->found, 0, 0);
    f->found_written = f->found_guard = f->found_owner = 0;
    f->found_is_live = f->found_adjoins = false;
    f->found_forbids = 0;
}

PART bool holds(const bounds &range, uint64_t address, uint32_t size)
{
    uint64_t end = range.end;
    return address < end && size <= end - address && address >= range.base;
}

/* An entry is read and written in one piece, so another thread never sees half of it. */
PART device_bounds read_pair(const volatile void *from)
{
    device_bounds pair;
    asm volatile("ld.volatile.v2.u64 {%0, %1}, [%2];" : "=l"(pair.base), "=l"(pair.end) : "l"(from));
    return pair;
}

PART void write_pair(volatile void *to, uint64_t first, uint64_t second)
{
    asm volatile("st.volatile.v2.u64 [%0], {%1, %2};" ::"l"(to), "l"(first), "l"(second));
}

/* ---- Events ---- */

PART void describe_event(frame *f, volatile device_event *event)
{
    event->kernel = kernel_of(f)->id;
    event->site = f->site;
    event->outcome = f->outcome;
    event->block[0] = SPECIAL("ctaid.x");
    event->block[1] = SPECIAL("ctaid.y");
    event->block[2] = SPECIAL("ctaid.z");
    event->thread[0] = SPECIAL("tid.x");
    event->thread[1] = SPECIAL("tid.y");
    event->thread[2] = SPECIAL("tid.z");
    event->size = f->size;
    event->owner = f->found_owner;
    event->caller_count = 0;
#pragma unroll 1
    for (auto *call = (const volatile device_call *)f->call; call && event->caller_count < MAX_CALLERS;
         call = (const volatile device_call *)call->outer) {
        event->callers[event->caller_count] = call->site;
        event->caller_count = event->caller_count + 1;
    }
    event->launch = launch_number(f);
    event->value = f->start;
}

/* Makes this launch count as partly checked. It is cheap to repeat, and a launch keeps its first gap. */
PART void note_gap(frame *f, device_gap gap)
{
    if (kernel_of(f)->launch_with_gap == launch_number(f))
        return;
    kernel_of(f)->launch_with_gap = launch_number(f);
    uint32_t launch = launch_number(f) & GAP_LAUNCH_MASK;
    mailbox_of(f)->gaps.slots[launch % GAP_SLOTS] =
        (uint64_t)kernel_of(f)->id << 32 | gap << GAP_LAUNCH_BITS | launch;
    __threadfence_system();
    mailbox_of(f)->gaps.has_any = true;
}

/* NULL if the host is too far behind. Events that are no findings leave half of the ring to the others. */
PART volatile device_event *claim_event(frame *f)
{
    uint32_t ticket;
    do {
        ticket = counters_of(f)->events_claimed;
        if ((int32_t)(ticket - mailbox_of(f)->events_taken) >= MAILBOX_EVENTS >>
            (f->outcome == OUTCOME_PASSED_ON))
            return NULL;
    } while (atomicCAS((uint32_t *)&counters_of(f)->events_claimed, ticket, ticket + 1) != ticket);
    return &mailbox_of(f)->events[ticket % MAILBOX_EVENTS];
}

/* `finish` fills in what only its kind of event has. Gives whether there was room. */
template <class action> PART bool publish_with(frame *f, action finish)
{
    volatile device_event *event = claim_event(f);
    if (!event) {
        if (f->outcome != OUTCOME_PASSED_ON)
            note_gap(f, GAP_EVENTS);
        return false;
    }
    describe_event(f, event);
    event->base = f->found.base;
    event->end = f->found.end;
    finish(event);
    __threadfence_system();
    event->state = EVENT_READY;
    return true;
}

/* Each word is read first, so that a million threads with one bug make few atomics. */
PART void mark_block(frame *f)
{
    volatile device_blocks *blocks = &site_of(f)->blocks;
    if (f->outcome == OUTCOME_PASSED_ON)
        return;
    if (!blocks->outcome)
        atomicCAS((uint32_t *)&blocks->outcome, 0, f->outcome + 1);
    if (blocks->outcome != f->outcome + 1)
        return;
    uint64_t grid = SPECIAL("nctaid.x") | (uint64_t)SPECIAL("nctaid.y") << GRID_Y_SHIFT |
                    (uint64_t)SPECIAL("nctaid.z") << GRID_Z_SHIFT;
    if (!blocks->grid)
        atomicCAS((unsigned long long *)&blocks->grid, 0, grid);
    if (blocks->grid != grid)
        return;
    uint64_t last = (uint64_t)SPECIAL("nctaid.x") * (SPECIAL("nctaid.y") * SPECIAL("nctaid.z")) - 1;
    uint32_t cell = block_number() >> (64 - __clzll(last >> BLOCK_MAP_BITS));
    if (!(blocks->cells[cell / 32] >> cell % 32 & 1))
        atomicOr((uint32_t *)&blocks->cells[cell / 32], 1U << cell % 32);
}

/* A call that is in the chain twice counts once, so a recursion has few keys however deep it goes. */
PART uint32_t call_path_key(frame *f)
{
    uint32_t key = (f->site * OUTCOME_COUNT + f->outcome) * CACHE_HASH;
#pragma unroll 1
    for (auto *call = (const volatile device_call *)f->call; call; call = (const volatile device_call *)call->outer) {
        auto *outer = (const volatile device_call *)call->outer;
#pragma unroll 1
        while (outer && outer->site != call->site)
            outer = (const volatile device_call *)outer->outer;
        if (!outer)
            key = (__funnelshift_l(key, key, 15) ^ (call->site + 1)) * CACHE_HASH;
    }
    return key ? key : 1;
}

/* As device_event.path. The outcomes that correct programs have are not told apart. */
PART uint32_t find_call_path(frame *f)
{
    if (!f->call || f->outcome == OUTCOME_PASSED_ON || f->outcome == OUTCOME_UNKNOWN)
        return 0;
    uint32_t key = call_path_key(f);
#pragma unroll 1
    for (uint32_t probe = 0; probe < CALL_PATH_PROBES; probe++) {
        uint32_t slot = ((key >> 16) + probe) % CALL_PATHS;
        if (!kernel_of(f)->paths[slot].key)
            atomicCAS((uint32_t *)&kernel_of(f)->paths[slot].key, 0, key);
        if (kernel_of(f)->paths[slot].key == key)
            return slot + 1;
    }
    note_gap(f, GAP_CALL_PATHS);
    return 0;
}

PART volatile uint64_t *count_of(frame *f, uint32_t path)
{
    return path ? &kernel_of(f)->paths[path - 1].count : &site_of(f)->counts[f->outcome];
}

/* Ends the kernel for an error that has been published. Only the host can match suppressions, so where one may
 * apply, the thread waits until the host has read every event afresh. That is some milliseconds. */
PART void stop_at_error(frame *f)
{
    enum { SWEEPS = 2, PATIENCE = 4 }; /* the second is in units of about four seconds */
    uint32_t first = mailbox_of(f)->sweeps, deadline = SPECIAL("globaltimer_hi") + PATIENCE;
#pragma unroll 1
    while (kernel_of(f)->may_be_suppressed && SPECIAL("globaltimer_hi") < deadline) {
        if (mailbox_of(f)->sweeps - first < SWEEPS)
            continue;
        __threadfence_system();
        if (!mailbox_of(f)->has_error)
            return;
        break;
    }
    __trap();
}

/* Counts `outcome` at `site`. The first time, publishes them with `start` and `found`. */
template <class action> PART void record_with(frame *f, action finish)
{
    if (!(kernel_of(f)->wanted >> f->outcome & 1))
        return;
    mark_block(f);
    uint32_t path = find_call_path(f);
    if (atomicAdd((unsigned long long *)count_of(f, path), 1))
        return;
    bool is_sent = publish_with(f, [&](volatile device_event *event) {
        event->path = path;
        finish(event);
    });
    /* With no room, the next thread to get here tries again. */
    if (!is_sent)
        *count_of(f, path) = 0;
    __threadfence_system();
    if (f->outcome == OUTCOME_ENDLESS)
        __trap();
    if (kernel_of(f)->traps >> f->outcome & 1)
        stop_at_error(f);
}

template <bool HAS_BIRTH = false> PART void record(frame *f)
{
    record_with(f, [f](volatile device_event *event) {
#pragma unroll 1
        for (int i = 0; HAS_BIRTH && i < MAX_BIRTH_OPERANDS; i++)
            event->birth.words[i] = site_of(f)->births[f->outcome == OUTCOME_NAN].words[i];
    });
}
