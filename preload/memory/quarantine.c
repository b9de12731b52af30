#include "preload/memory/quarantine.h"

#include "preload/completion.h"
#include "preload/memory/driver_pools.h"
#include "preload/memory/guard_zones.h"
#include "preload/memory/shadow.h"
#include "preload/memory/stream_order.h"
#include "preload/process.h"

#include <utlist.h>

enum { MAX_HELD = 1024, LARGE_BYTES = 1 << 20, PAGE_BYTES = 2 << 20 };

struct held {
    struct allocation was;
    CUcontext context;         /* to release it in; NULL for any */
    struct shared_event *free; /* after which nothing uses it; or NULL */
    struct held *prev, *next;
};

struct queue {
    struct held *items; /* oldest first */
    uint64_t bytes, count;
};

/* Under the state lock. */
static struct queue plain, pooled;

static struct queue *queue_for(const struct allocation *allocation)
{
    return allocation->kind == ALLOCATION_POOLED ? &pooled : &plain;
}

static void put(struct held *held, bool is_oldest)
{
    struct queue *queue = queue_for(&held->was);
    HOLD(state_lock);
    if (is_oldest)
        DL_PREPEND(queue->items, held);
    else
        DL_APPEND(queue->items, held);
    queue->bytes += held->was.size;
    queue->count++;
}

static void unlink_held(struct queue *queue, struct held *held)
{
    DL_DELETE(queue->items, held);
    queue->bytes -= held->was.size;
    queue->count--;
}

static struct held *take_oldest(struct queue *queue)
{
    HOLD(state_lock);
    struct held *held = queue->items;
    if (held)
        unlink_held(queue, held);
    return held;
}

static bool has_room(const struct queue *queue, uint64_t size)
{
    HOLD(state_lock);
    return queue->count < MAX_HELD && queue->bytes + size <= process.options.quarantine;
}

static struct allocation *entry_of(const struct allocation *was)
{
    struct allocation *found = allocations_root(&process.allocations, was->base);
    return found && found->number == was->number && found->is_held ? found : NULL;
}

void quarantine_let_go(const struct allocation *freed)
{
    HOLD(state_lock);
    struct allocation *entry = entry_of(freed);
    if (entry)
        allocations_set_held(&process.allocations, entry, false);
}

static void discard(struct held *held)
{
    shared_event_release(held->free, true);
    free(held);
}

static bool is_unused(const struct held *held)
{
    AUTO_VISIT struct visit visit = driver_visit(held->context);
    return !held->free || driver.cuEventQuery(held->free->event) != CUDA_ERROR_NOT_READY;
}

/* cuMemFree would wait for every kernel of the context, and one of those may be waiting for the program. */
static bool free_without_waiting(const struct held *held)
{
    CUstream stream;
    if (held->was.kind != ALLOCATION_DEVICE || driver.cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING))
        return false;
    quarantine_let_go(&held->was);
    bool is_freed = !driver.cuMemFreeAsync(held->was.base, stream);
    driver.cuStreamSynchronize(stream);
    driver.cuStreamDestroy(stream);
    return is_freed;
}

/* `idle` is a context that has just been waited for, or NULL. False if it would have to wait. */
static bool release(struct held *held, CUcontext idle)
{
    AUTO_VISIT struct visit visit = driver_visit(held->context);
    if (held->was.kind == ALLOCATION_POOLED ? is_unused(held) : held->context == idle) {
        if (held->free)
            guard_zones_check(&held->was);
        quarantine_let_go(&held->was);
        if (held->was.kind == ALLOCATION_PINNED)
            driver.cuMemFreeHost((void *)held->was.base);
        else
            driver.cuMemFree(held->was.base);
    } else if (!free_without_waiting(held)) {
        return false;
    }
    shadow_free(held->was.shadow);
    discard(held);
    return true;
}

static bool release_oldest(struct queue *queue, CUcontext idle)
{
    struct held *held = take_oldest(queue);
    if (!held)
        return false;
    if (release(held, idle))
        return true;
    /* One that waits for another context must not hold up those behind it. */
    put(held, queue == &pooled);
    return false;
}

/* Gives whether any could go. */
static bool release_all(struct queue *queue, CUcontext idle)
{
    bool has_any = false;
    struct held *held, *waiting = NULL, *next;
    while ((held = take_oldest(queue))) {
        if (release(held, idle))
            has_any = true;
        else
            LL_PREPEND(waiting, held);
    }
    LL_FOREACH_SAFE (waiting, held, next)
        put(held, true);
    return has_any;
}

bool quarantine_wants(const struct allocation *freed)
{
    if (!(process.options.checks & CHECK_BOUNDS) || freed->size > process.options.quarantine)
        return false;
    /* Other processes on the device cannot make it yield. */
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    size_t free_bytes, total;
    return freed->size < LARGE_BYTES || freed->kind == ALLOCATION_PINNED ||
           (!driver.cuMemGetInfo(&free_bytes, &total) && free_bytes >= total / 4);
}

static struct held *make_room_for(const struct allocation *freed, CUcontext context)
{
    struct queue *queue = queue_for(freed);
    while (!has_room(queue, freed->size))
        if (!release_oldest(queue, context))
            return NULL;
    struct held *held = malloc(sizeof *held);
    if (held)
        *held = (struct held){.was = *freed, .context = context};
    return held;
}

bool quarantine_add(const struct allocation *freed)
{
    struct held *held = make_room_for(freed, (CUcontext)freed->context);
    if (held)
        put(held, false);
    return held;
}

bool quarantine_add_in_stream(const struct allocation *freed, CUstream stream)
{
    struct held *held = make_room_for(freed, NULL);
    if (!held || !(held->free = shared_event_after(stream))) {
        free(held);
        return false;
    }
    held->context = held->free->context;
    stream_order_note_free(freed, stream, held->free);
    put(held, false);
    return true;
}

bool quarantine_yield_pooled(void)
{
    bool has_any = release_all(&pooled, NULL);
    if (has_any)
        driver_pools_trim();
    return has_any;
}

static CUcontext context_of_oldest(void)
{
    HOLD(state_lock);
    return plain.items ? plain.items->context : NULL;
}

bool quarantine_yield_at_once(void)
{
    return quarantine_yield_pooled() || release_all(&plain, NULL);
}

/* Pinned and managed memory can only be freed by a call that waits. */
bool quarantine_yield(void)
{
    if (quarantine_yield_at_once())
        return true;
    CUcontext context = context_of_oldest();
    return context && !completion_wait_for_context(&(struct context){.handle = context}) &&
           release_all(&plain, context);
}

/* The driver too makes one stream wait for another's free when memory is short. */
void quarantine_yield_in_stream(CUstream stream)
{
    quarantine_yield_pooled();
    for (struct held *held; (held = take_oldest(&pooled)); discard(held)) {
        if (held->free && driver.cuStreamWaitEvent(stream, held->free->event, 0)) {
            put(held, true);
            return;
        }
        guard_zones_drop(&held->was);
        quarantine_let_go(&held->was);
        driver.cuMemFreeAsync(held->was.base, stream);
        shadow_free_in_stream(held->was.shadow, stream);
    }
}

/* Whether nothing live is in that page, and `first` is the lowest that is held there; NULL for none. */
static bool is_only_held(uint64_t page, const struct allocation *first)
{
    const struct allocation *each;
    bool has_met = false;
    for (uint64_t at = page; (each = layers_first(&process.allocations.layers, 0, at, page + PAGE_BYTES));
         at = allocation_end(each)) {
        has_met |= first && each->base == first->base;
        if (allocation_is_live(each) || (each->is_held && !has_met))
            return false;
    }
    return true;
}

/* The driver takes device memory in pages, which small allocations share, as do gpudbg's own counters. */
uint64_t quarantine_bytes(CUcontext context)
{
    HOLD(state_lock);
    const struct context *ours = context_find(context);
    uint64_t pages = ours && is_only_held(ours->counters / PAGE_BYTES * PAGE_BYTES, NULL);
    for (const struct held *held = plain.items; held; held = held->next) {
        if (held->context != context || held->was.kind != ALLOCATION_DEVICE)
            continue;
        uint64_t first = held->was.base / PAGE_BYTES,
                 last = (allocation_end(&held->was) + held->was.guard - 1) / PAGE_BYTES;
        pages += is_only_held(first * PAGE_BYTES, &held->was);
        if (last > first)
            pages += last - first - 1 + is_only_held(last * PAGE_BYTES, &held->was);
    }
    return pages * PAGE_BYTES;
}

uint64_t quarantine_bytes_elsewhere(CUcontext context)
{
    HOLD(state_lock);
    uint64_t bytes = pooled.bytes + pooled.count * PAGE_BYTES;
    for (const struct held *held = plain.items; held; held = held->next)
        bytes += held->context == context ? 0 : held->was.size + PAGE_BYTES;
    return bytes;
}

uint64_t quarantine_pool_bytes(CUmemoryPool pool, CUcontext context)
{
    HOLD(state_lock);
    uint64_t bytes = 0;
    for (const struct held *held = pooled.items; held; held = held->next)
        if (held->was.pool == pool && (!context || !held->context || held->context == context))
            bytes += held->was.size + held->was.guard;
    return bytes;
}

void quarantine_end_context(CUcontext context)
{
    struct held *held, *next;
    DL_FOREACH (pooled.items, held) {
        if (held->context != context)
            continue;
        shared_event_release(held->free, false);
        *held = (struct held){.was = held->was, .prev = held->prev, .next = held->next};
    }
    DL_FOREACH_SAFE (plain.items, held, next) {
        if (held->context != context)
            continue;
        struct allocation *entry = entry_of(&held->was);
        if (entry)
            allocations_set_held(&process.allocations, entry, false);
        held->was.written = 0;
        shadow_retire(&held->was);
        unlink_held(&plain, held);
        free(held);
    }
}
