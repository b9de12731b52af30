#include "preload/trace/timers.h"

#include "preload/hooks.h"
#include "preload/inspect/scans.h"
#include "preload/memory/flights.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <time.h>
#include <utlist.h>

enum { MOST_BEHIND_GATE = 64, MOST_PENDING = 1 << 16, NAP_NS = 200000 };
static const uint64_t patience_ns = 2000000000;
/* The driver gives milliseconds as a float, which is finer than a microsecond only up to some seconds. */
static const float anchor_reach_ms = 500;

struct timer {
    CUcontext context;
    CUstream stream;
    unsigned long long stream_id;
    CUevent start, end;
    enum { END_UNMARKED, END_MARKED, END_REFUSED } ending;
    uint64_t queued_ns;
    struct timing timing;
    timer_listener *listener;
    void *owner;
    struct timer *prev, *next;
};

/* A stream's timers complete in order, so only the first is asked. */
struct lane {
    unsigned long long stream_id;
    struct timer *timers;
    UT_hash_handle hh;
};

/* What is kept for a context. */
struct clock {
    CUcontext context;
    CUevent anchor; /* a completed event, whose time is known */
    int64_t anchor_ns;
    int64_t lag_ns; /* by how much that is known to be too early */
    struct lane *lanes;
    struct timer *spares; /* with their events */
    struct clock *next;
};

/* Guards the clocks. It is held across driver calls, but none that waits, and no other lock is taken in it.
 */
static pthread_mutex_t clocks_lock = PTHREAD_MUTEX_INITIALIZER;
static struct clock *clocks;
static atomic_uint pending;

#define HOLD_CLOCKS \
    __attribute__((cleanup(process_unlock), unused)) pthread_mutex_t *held = process_lock(&clocks_lock)

static struct clock *find_clock(CUcontext context)
{
    struct clock *clock;
    LL_SEARCH_SCALAR(clocks, clock, context, context);
    return clock;
}

/* A timer that may lack its events. */
static struct timer *take_timer(CUcontext context)
{
    HOLD_CLOCKS;
    struct clock *clock = find_clock(context);
    if (!clock && (clock = calloc(1, sizeof *clock))) {
        clock->context = context;
        LL_PREPEND(clocks, clock);
    }
    struct timer *timer = clock ? clock->spares : NULL;
    if (timer)
        clock->spares = timer->next;
    else if (clock && (timer = calloc(1, sizeof *timer)))
        timer->context = context;
    return timer;
}

void timer_cancel(struct timer *timer)
{
    if (!timer)
        return;
    HOLD_CLOCKS;
    struct clock *clock = find_clock(timer->context);
    if (clock)
        LL_PREPEND(clock->spares, timer);
    else
        free(timer);
}

/* A program may copy, or run kernels that have no clones, without anything else starting the watch. */
static void start_watch(void)
{
    static atomic_bool is_started;
    if (is_started || pthread_mutex_trylock(&process.device_lock) != 0)
        return;
    watch_start();
    is_started = true;
    pthread_mutex_unlock(&process.device_lock);
}

static bool has_event(CUevent *event)
{
    CUevent made;
    if (!*event && driver.cuEventCreate(&made, CU_EVENT_DEFAULT) == CUDA_SUCCESS)
        *event = made;
    return *event;
}

struct timer *timer_start(CUstream stream)
{
    CUcontext context;
    if (driver.cuStreamGetCtx(stream, &context))
        return NULL;
    start_watch();
    if (pending >= MOST_PENDING)
        timers_collect(context);
    /* Two events for each operation would soon fill the queue behind a gate. */
    bool is_gated = flights_waiting() == WAITS_FOR_HOST;
    if (is_gated && pending >= MOST_BEHIND_GATE)
        timers_poll();
    struct timer *timer = pending < (is_gated ? MOST_BEHIND_GATE : MOST_PENDING) ? take_timer(context) : NULL;
    if (!timer)
        return NULL;
    AUTO_VISIT struct visit visit = driver_visit(context);
    timer->stream = stream;
    timer->stream_id = stream_identity(stream);
    timer->timing = (struct timing){0};
    timer->ending = END_UNMARKED;
    timer->queued_ns = session_time(process.session);
    if (has_event(&timer->start) && has_event(&timer->end) && !driver.cuEventRecord(timer->start, stream))
        return timer;
    timer_cancel(timer);
    return NULL;
}

/* Work never starts before it is queued, which is all that ties the device's clock to the session's. */
static uint64_t place_start(struct clock *clock, struct timer *timer)
{
    float since = 0;
    bool is_tied = clock->anchor && !driver.cuEventElapsedTime(&since, clock->anchor, timer->start);
    int64_t start = is_tied ? clock->anchor_ns + (int64_t)(since * 1e6) : (int64_t)timer->queued_ns;
    if ((int64_t)timer->queued_ns - start > clock->lag_ns)
        clock->lag_ns = (int64_t)timer->queued_ns - start;
    if (!is_tied || since > anchor_reach_ms) {
        CUevent old = clock->anchor;
        clock->anchor = timer->start;
        clock->anchor_ns = start;
        timer->start = old;
    }
    return start > 0 ? start : 0;
}

/* Gives false while the work is not over. */
static bool read_timer(struct clock *clock, struct timer *timer)
{
    float elapsed;
    CUresult result = driver.cuEventQuery(timer->end);
    if (result == CUDA_SUCCESS && !driver.cuEventElapsedTime(&elapsed, timer->start, timer->end))
        timer->timing = (struct timing){true, place_start(clock, timer), elapsed > 0 ? elapsed * 1e6 : 0};
    return result != CUDA_ERROR_NOT_READY;
}

static void take_completed(struct clock *clock, struct lane *lane, struct timer **done)
{
    AUTO_VISIT struct visit visit = driver_visit(clock->context);
    for (struct timer *first; (first = lane->timers) && read_timer(clock, first);) {
        DL_DELETE(lane->timers, first);
        DL_APPEND(*done, first);
    }
    if (lane->timers || !clock->lanes)
        return;
    HASH_DEL(clock->lanes, lane);
    free(lane);
    /* Only while nothing is pending, so that streams keep their true order. */
    if (!clock->lanes) {
        clock->anchor_ns += clock->lag_ns;
        clock->lag_ns = 0;
    }
}

static void tell(struct timer *done, bool keeps_events)
{
    for (struct timer *next; done; done = next) {
        next = done->next;
        pending--;
        done->listener(done->owner, done->timing);
        if (keeps_events)
            timer_cancel(done);
        else
            free(done);
    }
}

static struct lane *lane_for(struct clock *clock, unsigned long long stream_id)
{
    struct lane *lane;
    HASH_FIND(hh, clock->lanes, &stream_id, sizeof stream_id, lane);
    if (lane || !(lane = calloc(1, sizeof *lane)))
        return lane;
    lane->stream_id = stream_id;
    HASH_ADD(hh, clock->lanes, stream_id, sizeof stream_id, lane);
    if (lane->hh.tbl)
        return lane;
    free(lane);
    return NULL;
}

void timer_mark_end(struct timer *timer)
{
    if (!timer || timer->ending != END_UNMARKED)
        return;
    AUTO_VISIT struct visit visit = driver_visit(timer->context);
    timer->ending = driver.cuEventRecord(timer->end, timer->stream) ? END_REFUSED : END_MARKED;
}

static bool enqueue(struct timer *timer, struct timer **done)
{
    timer_mark_end(timer);
    if (timer->ending != END_MARKED)
        return false;
    HOLD_CLOCKS;
    struct clock *clock = find_clock(timer->context);
    struct lane *lane = clock ? lane_for(clock, timer->stream_id) : NULL;
    if (!lane)
        return false;
    DL_APPEND(lane->timers, timer);
    pending++;
    if (!captures_are_open())
        take_completed(clock, lane, done);
    return true;
}

void timer_stop(struct timer *timer, timer_listener *listener, void *owner)
{
    struct timer *done = NULL;
    if (timer) {
        timer->listener = listener;
        timer->owner = owner;
    }
    if (timer && enqueue(timer, &done)) {
        tell(done, true);
        return;
    }
    timer_cancel(timer);
    listener(owner, (struct timing){0});
}

/* Gives whether any are still running. */
static bool collect(CUcontext context)
{
    struct timer *done = NULL;
    bool has_more = false;
    pthread_mutex_lock(&clocks_lock);
    for (struct clock *clock = clocks; clock; clock = clock->next) {
        if (context && clock->context != context)
            continue;
        struct lane *lane, *next;
        HASH_ITER (hh, clock->lanes, lane, next)
            take_completed(clock, lane, &done);
        has_more |= clock->lanes != NULL;
    }
    pthread_mutex_unlock(&clocks_lock);
    tell(done, true);
    return has_more;
}

void timers_collect(CUcontext context)
{
    if (pending)
        collect(context);
}

/* Other contexts are left alone, since their threads may be destroying them. */
void timers_poll(void)
{
    CUcontext context = pending && !captures_are_open() ? driver_context() : NULL;
    if (context)
        collect(context);
}

void timers_finish(CUcontext context)
{
    uint64_t start = session_time(process.session);
    while (pending && collect(context) && session_time(process.session) - start < patience_ns)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
}

static struct clock *take_clock(CUcontext context)
{
    HOLD_CLOCKS;
    struct clock *clock = find_clock(context);
    if (clock)
        LL_DELETE(clocks, clock);
    return clock;
}

void timers_forget(CUcontext context)
{
    struct clock *clock = take_clock(context);
    if (!clock)
        return;
    struct lane *lane = clock->lanes;
    HASH_CLEAR(hh, clock->lanes);
    for (struct lane *next; lane; lane = next) {
        next = lane->hh.next;
        tell(lane->timers, false);
        free(lane);
    }
    struct timer *spare, *next;
    LL_FOREACH_SAFE (clock->spares, spare, next)
        free(spare);
    free(clock);
}
