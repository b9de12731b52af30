#include "preload/memory/quarantine.h"

#include "preload/memory/driver_pools.h"
#include "preload/memory/guard_zones.h"
#include "preload/memory/shadow.h"
#include "preload/process.h"

#include <utlist.h>

enum { MAX_HELD = 1024, LARGE_BYTES = 1 << 20 };

struct held {
    struct allocation was;
    CUcontext context; /* to release it in; NULL for any */
    CUevent event;     /* after which nothing uses it; or NULL */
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

/* The oldest, of a context if that is not NULL. */
static struct held *take(struct queue *queue, CUcontext context)
{
    HOLD(state_lock);
    struct held *held = queue->items;
    while (held && context && held->context != context)
        held = held->next;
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
    if (held->event)
        driver.cuEventDestroy(held->event);
    free(held);
}

static bool is_unused(const struct held *held)
{
    AUTO_VISIT struct visit visit = driver_visit(held->context);
    return !held->event || driver.cuEventQuery(held->event) != CUDA_ERROR_NOT_READY;
}

static void release(struct held *held)
{
    AUTO_VISIT struct visit visit = driver_visit(held->context);
    if (held->event)
        guard_zones_check(&held->was);
    quarantine_let_go(&held->was);
    if (held->was.kind == ALLOCATION_PINNED)
        driver.cuMemFreeHost((void *)held->was.base);
    else
        driver.cuMemFree(held->was.base);
    shadow_free(held->was.shadow);
    discard(held);
}

static bool release_oldest(struct queue *queue, CUcontext context)
{
    struct held *held = take(queue, context);
    if (!held)
        return false;
    bool can_go = is_unused(held);
    if (can_go)
        release(held);
    else
        put(held, true);
    return can_go;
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
        if (!release_oldest(queue, queue == &plain ? context : NULL))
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
    if (held && (held->event = driver_event_after(stream, &held->context))) {
        put(held, false);
        return true;
    }
    free(held);
    return false;
}

bool quarantine_yield_pooled(void)
{
    bool has_any = false;
    struct held *held, *waiting = NULL, *next;
    while ((held = take(&pooled, NULL))) {
        if (is_unused(held)) {
            release(held);
            has_any = true;
        } else {
            LL_PREPEND(waiting, held);
        }
    }
    LL_FOREACH_SAFE (waiting, held, next)
        put(held, true);
    if (has_any)
        driver_pools_trim();
    return has_any;
}

bool quarantine_yield(CUcontext context)
{
    bool has_any = quarantine_yield_pooled();
    while (release_oldest(&plain, context))
        has_any = true;
    return has_any;
}

/* The driver too makes one stream wait for another's free when memory is short. */
void quarantine_yield_in_stream(CUstream stream)
{
    quarantine_yield_pooled();
    for (struct held *held; (held = take(&pooled, NULL)); discard(held)) {
        if (held->event && driver.cuStreamWaitEvent(stream, held->event, 0)) {
            put(held, true);
            return;
        }
        guard_zones_drop(&held->was);
        quarantine_let_go(&held->was);
        driver.cuMemFreeAsync(held->was.base, stream);
        shadow_free_in_stream(held->was.shadow, stream);
    }
}

uint64_t quarantine_bytes(CUcontext context)
{
    HOLD(state_lock);
    uint64_t bytes = 0;
    for (const struct held *held = plain.items; held; held = held->next)
        if (held->context == context && held->was.kind == ALLOCATION_DEVICE)
            bytes += held->was.size;
    return bytes;
}

void quarantine_end_context(CUcontext context)
{
    struct held *held, *next;
    DL_FOREACH (pooled.items, held)
        if (held->context == context)
            *held = (struct held){.was = held->was, .prev = held->prev, .next = held->next};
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
