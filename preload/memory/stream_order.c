#include "preload/memory/stream_order.h"

#include "preload/hooks.h"
#include "preload/memory/flights.h"
#include "preload/process.h"

#include <stdatomic.h>
#include <utlist.h>

enum { MAX_PENDING = 1024 };

struct stream {
    unsigned long long id;
    bool is_legacy, is_blocking;
};

struct followers {
    uint64_t *items;
    uint32_t count;
};

/* A free that its stream had not reached when last asked. */
struct pending {
    uint64_t base, size, number;
    struct shared_event *done;
    struct followers streams, events; /* whose later work comes after it */
    bool precedes_legacy, precedes_blocking;
    struct pending *prev, *next;
};

/* No call that is made under this lock waits. It is taken before the state lock. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct pending *pendings;
static atomic_uint pending_count;

#define HOLD_PENDINGS \
    __attribute__((cleanup(process_unlock), unused)) pthread_mutex_t *held = process_lock(&lock)

static struct stream identify(CUstream handle)
{
    struct stream stream = {.is_legacy = !handle || handle == CU_STREAM_LEGACY};
    unsigned flags;
    if (driver.cuStreamGetId(handle, &stream.id))
        stream.id = (uintptr_t)handle;
    stream.is_blocking = !driver.cuStreamGetFlags(handle, &flags) && !(flags & CU_STREAM_NON_BLOCKING);
    return stream;
}

static uint32_t place_of(const struct followers *followers, uint64_t item)
{
    uint32_t place = 0;
    while (place < followers->count && followers->items[place] != item)
        place++;
    return place;
}

static bool has(const struct followers *followers, uint64_t item)
{
    return place_of(followers, item) < followers->count;
}

static void set(struct followers *followers, uint64_t item, bool is_in)
{
    uint32_t place = place_of(followers, item);
    if (!is_in && place < followers->count)
        followers->items[place] = followers->items[--followers->count];
    uint64_t *items =
        is_in && place == followers->count ? reallocarray(followers->items, place + 1, sizeof *items) : NULL;
    if (items) {
        followers->items = items;
        items[followers->count++] = item;
    }
}

static void add_follower(struct pending *pending, struct stream stream)
{
    set(&pending->streams, stream.id, true);
    pending->precedes_legacy |= stream.is_blocking;
    pending->precedes_blocking |= stream.is_legacy;
}

static bool precedes(const struct pending *pending, struct stream stream)
{
    return has(&pending->streams, stream.id) || (stream.is_legacy && pending->precedes_legacy) ||
           (stream.is_blocking && pending->precedes_blocking);
}

static void drop(struct pending *pending, bool has_context)
{
    shared_event_release(pending->done, has_context);
    DL_DELETE(pendings, pending);
    pending_count--;
    free(pending->streams.items);
    free(pending->events.items);
    free(pending);
}

static bool is_done(const struct pending *pending)
{
    return driver.cuEventQuery(pending->done->event) != CUDA_ERROR_NOT_READY;
}

static void drop_done(void)
{
    while (pendings && (pending_count >= MAX_PENDING || is_done(pendings)))
        drop(pendings, true);
}

void stream_order_note_free(const struct allocation *freed, CUstream stream, struct shared_event *done)
{
    struct pending *pending = process.options.checks & CHECK_BOUNDS ? malloc(sizeof *pending) : NULL;
    if (!pending)
        return;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    *pending = (struct pending){.base = freed->base, .size = freed->size, .number = freed->number};
    pending->done = done                        ? shared_event_retain(done)
                    : flights_have_room(stream) ? shared_event_after(stream)
                                                : NULL;
    if (!pending->done) {
        free(pending);
        return;
    }
    add_follower(pending, identify(stream));
    HOLD_PENDINGS;
    drop_done();
    DL_APPEND(pendings, pending);
    pending_count++;
}

static bool can_reach(const struct checked_launch *launch, const struct pending *pending)
{
    if (!launch || launch->kernel->plan->caches_bounds)
        return true;
    VEC_EACH (argument, launch->kernel->plan->pointers)
        if (launch_pointer(launch, argument->argument, argument->offset) - pending->base <= pending->size)
            return true;
    return false;
}

static void lengthen(const struct pending *pending, uint64_t last_launch)
{
    HOLD(state_lock);
    struct allocation *freed = allocations_root(&process.allocations, pending->base);
    if (freed && freed->number == pending->number && freed->last_launch < last_launch) {
        freed->last_launch = last_launch;
        allocations_refresh(&process.allocations, freed);
    }
}

void stream_order_note_launch(const struct checked_launch *launch, uint64_t number, CUstream handle)
{
    if (!pending_count)
        return;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    struct stream stream = identify(handle);
    HOLD_PENDINGS;
    drop_done();
    struct pending *pending, *next;
    DL_FOREACH_SAFE (pendings, pending, next) {
        if (precedes(pending, stream))
            add_follower(pending, stream);
        else if (!can_reach(launch, pending))
            continue;
        else if (is_done(pending))
            drop(pending, true);
        else
            lengthen(pending, number);
    }
}

CUresult event_recorded(const struct call *call, CUresult result, CUevent event, CUstream handle)
{
    if (result != CUDA_SUCCESS || !pending_count || is_capturing(call, handle))
        return result;
    struct stream stream = identify(call_stream(call, handle));
    HOLD_PENDINGS;
    for (struct pending *pending = pendings; pending; pending = pending->next)
        set(&pending->events, (uintptr_t)event, precedes(pending, stream));
    return result;
}

CUresult event_awaited(const struct call *call, CUresult result, CUstream handle, CUevent event)
{
    if (result != CUDA_SUCCESS || !pending_count || is_capturing(call, handle))
        return result;
    struct stream stream = identify(call_stream(call, handle));
    HOLD_PENDINGS;
    for (struct pending *pending = pendings; pending; pending = pending->next)
        if (has(&pending->events, (uintptr_t)event))
            add_follower(pending, stream);
    return result;
}

void stream_order_end_context(CUcontext context)
{
    HOLD_PENDINGS;
    struct pending *pending, *next;
    DL_FOREACH_SAFE (pendings, pending, next)
        if (pending->done->context == context)
            drop(pending, false);
}
