#include "preload/memory/flights.h"

#include "preload/coverage.h"
#include "preload/hooks.h"
#include "preload/prints.h"
#include "preload/process.h"

#include <stdatomic.h>
#include <uthash.h>

/* The driver makes a program wait before it has many more than this queued in one stream. */
enum { REMEMBERED = MARKER_SLOTS };
/* A kernel that we cannot read may be a gate too. So once a stream is this far behind, markers are sparse. */
enum { LONG_BACKLOG = 64, SPARSE_STEP = 16 };
/* Behind a likely gate, these few still tell which of the next unchecked launches has faulted. */
enum { MARKERS_BEHIND_GATE = 4 };

struct entry {
    struct flight flight; /* of no launches, for a gate that is not a kernel */
    enum waiting waiting;
    CUcontext context;
    unsigned long long stream;
    const volatile uint32_t *marker; /* becomes the low half of its number when it is done; or NULL */
    bool is_open;
    bool is_blocking; /* the legacy stream waits for its stream */
    bool is_done;     /* as of the latest note_done() */
};

/* Under the state lock. Entries are in the order that they were sent, and `first` is the oldest open one. */
static struct entry ring[REMEMBERED];
static uint64_t first, next;
static atomic_uint open_count[WAITING_KINDS];
/* Stands for the launches from `flight.first` to `flight.number` that left the ring before they were done. */
static struct entry overrun;

#define EACH_OPEN(entry)                       \
    for (uint64_t at = first; at < next; at++) \
        for (struct entry *entry = &ring[at % REMEMBERED]; entry && entry->is_open; entry = NULL)

const char *flights_keep_name(const char *kernel)
{
    static struct name {
        UT_hash_handle hh;
        char text[];
    } * kept;
    struct name *name;
    size_t length = strlen(kernel);
    HASH_FIND(hh, kept, kernel, length, name);
    if (!name && (name = malloc(sizeof *name + length + 1))) {
        memcpy(name->text, kernel, length + 1);
        HASH_ADD_KEYPTR(hh, kept, name->text, length, name);
    }
    return name ? name->text : "a kernel of unknown name";
}

static bool has_passed_marker(const struct entry *entry)
{
    return entry->marker && *entry->marker == (uint32_t)entry->flight.number;
}

static bool share_stream(const struct entry *a, const struct entry *b)
{
    return a->context == b->context && a->stream == b->stream;
}

/* Whether the next marker in its stream has been passed. */
static bool is_behind_marker(uint64_t place)
{
    for (uint64_t at = place; at < next; at++)
        if (ring[at % REMEMBERED].marker && share_stream(&ring[at % REMEMBERED], &ring[place % REMEMBERED]))
            return has_passed_marker(&ring[at % REMEMBERED]);
    return false;
}

static void close_entry(struct entry *entry)
{
    entry->is_open = false;
    open_count[entry->waiting]--;
}

static void skip_closed(void)
{
    while (first < next && !ring[first % REMEMBERED].is_open)
        first++;
}

static void drop_oldest(void)
{
    struct entry *oldest = &ring[first % REMEMBERED];
    bool joins = overrun.is_open && share_stream(&overrun, oldest);
    if (oldest->flight.count && !oldest->flight.is_checked && (joins || !is_behind_marker(first))) {
        uint64_t earliest = overrun.is_open ? overrun.flight.first : oldest->flight.first;
        overrun = *oldest;
        overrun.flight.first = earliest;
    }
    close_entry(oldest);
    skip_closed();
}

static void add_entry(struct entry entry)
{
    if (next - first == REMEMBERED)
        drop_oldest();
    ring[next++ % REMEMBERED] = entry;
    open_count[entry.waiting]++;
}

static struct entry entry_in(CUstream stream, enum waiting waiting)
{
    struct entry entry = {.waiting = waiting, .is_open = true};
    /* The driver no longer tells if this very launch has faulted already. */
    if (driver.cuStreamGetCtx(stream, &entry.context))
        entry.context = driver_context();
    if (driver.cuStreamGetId(stream, &entry.stream))
        entry.stream = (uintptr_t)stream;
    unsigned flags = 0;
    entry.is_blocking =
        (!stream || !driver.cuStreamGetFlags(stream, &flags)) && !(flags & CU_STREAM_NON_BLOCKING);
    return entry;
}

enum waiting flights_waiting(void)
{
    enum waiting waiting = WAITS_FOR_HOST;
    while (waiting && !open_count[waiting])
        waiting--;
    return waiting;
}

/* How many of the stream's latest entries have no marker, and how many are known not to be done. */
struct backlog {
    uint32_t unmarked, unfinished;
};

static struct backlog backlog_of(const struct entry *asked)
{
    struct backlog backlog = {0};
    uint32_t seen = 0;
    HOLD(state_lock);
    for (uint64_t at = next; at-- > first && backlog.unfinished < LONG_BACKLOG;) {
        const struct entry *entry = &ring[at % REMEMBERED];
        if (!share_stream(entry, asked))
            continue;
        if (!entry->is_open || has_passed_marker(entry))
            break;
        seen++;
        backlog.unfinished = entry->marker ? seen : backlog.unfinished;
        backlog.unmarked += !backlog.unfinished;
    }
    return backlog;
}

bool flights_have_room(CUstream stream)
{
    enum waiting waiting = flights_waiting();
    if (waiting != WAITS_UNKNOWN)
        return waiting == WAITS_NEVER;
    struct entry entry = entry_in(stream, WAITS_NEVER);
    return backlog_of(&entry).unfinished < LONG_BACKLOG;
}

static bool has_room_for_marker(const struct entry *entry, bool is_unchecked)
{
    enum waiting waiting = flights_waiting() > entry->waiting ? flights_waiting() : entry->waiting;
    if (waiting == WAITS_NEVER)
        return true;
    if (waiting != WAITS_UNKNOWN)
        return is_unchecked && backlog_of(entry).unfinished < MARKERS_BEHIND_GATE;
    struct backlog backlog = backlog_of(entry);
    return backlog.unfinished < LONG_BACKLOG || backlog.unmarked + 1 >= SPARSE_STEP;
}

static const volatile uint32_t *send_marker(uint64_t number, CUcontext handle, CUstream stream)
{
    static atomic_uint slots_used;
    AUTO_VISIT struct visit visit = driver_visit(handle);
    const struct context *context = context_current();
    uint32_t slot = slots_used++ % MARKER_SLOTS;
    if (!context ||
        driver.cuMemsetD32Async(context->markers_address + slot * sizeof(uint32_t), number, 1, stream))
        return NULL;
    return &context->markers[slot];
}

void flights_add(const struct launch_record *records, size_t count, CUstream stream, enum waiting waiting)
{
    if (!count && !waiting)
        return;
    struct entry entry = entry_in(stream, waiting);
    const struct launch_record *named = records;
    while (count && !named->gap && named < records + count - 1)
        named++;
    named = !count || named->gap ? named : records;
    if (count && (prints_want_marker() || (named->gap && process.options.checks & CHECK_BOUNDS)) &&
        has_room_for_marker(&entry, named->gap && !named->is_partial))
        entry.marker = send_marker(named->number, entry.context, stream);
    HOLD(state_lock);
    if (count)
        entry.flight = (struct flight){named->number, count,           flights_keep_name(named->kernel),
                                       !named->gap,   records->number, entry.stream};
    add_entry(entry);
}

CUresult flights_gated(const struct call *call, CUresult result, CUstream stream)
{
    if (result == CUDA_SUCCESS && !is_capturing(call, stream))
        flights_add(NULL, 0, call_stream(call, stream), WAITS_FOR_HOST);
    return result;
}

bool flight_has_landed(uint64_t number)
{
    HOLD(state_lock);
    for (uint64_t at = next; at-- > first;) {
        const struct entry *entry = &ring[at % REMEMBERED];
        if (entry->flight.number == number)
            return !entry->is_open || is_behind_marker(at);
    }
    return !overrun.is_open || number < overrun.flight.first || number > overrun.flight.number;
}

bool flights_are_open(void)
{
    return first < next;
}

bool flights_are_open_beside(CUcontext context, const CUstream *own)
{
    unsigned long long id = 0;
    bool has_own = own && !driver.cuStreamGetId(*own, &id);
    HOLD(state_lock);
    EACH_OPEN(entry)
    if (entry->context == context && !(has_own && entry->stream == id))
        return true;
    return false;
}

uint64_t flights_latest(void)
{
    HOLD(state_lock);
    return next;
}

/* Whether a wait for that stream, or with NULL for the context, covers the entry. */
static bool is_awaited(const struct entry *entry, CUcontext context, const CUstream *stream,
                       unsigned long long id)
{
    return entry->context == context && (!stream || entry->stream == id ||
                                         (entry->is_blocking && (!*stream || *stream == CU_STREAM_LEGACY)));
}

CUresult flights_landed(CUresult result, const CUstream *stream, uint64_t latest)
{
    unsigned long long id = 0;
    if (result != CUDA_SUCCESS || (stream && driver.cuStreamGetId(*stream, &id)))
        return result;
    CUcontext context = driver_context();
    HOLD(state_lock);
    EACH_OPEN(entry)
    if (at < latest && is_awaited(entry, context, stream, id))
        close_entry(entry);
    overrun.is_open &= !is_awaited(&overrun, context, stream, id);
    skip_closed();
    return result;
}

/* It is done if a marker after it in its stream was passed, and has not begun if one before it was not. */
static bool may_be_running(const struct entry *asked, uint64_t place)
{
    EACH_OPEN(entry)
    if (entry->marker && share_stream(entry, asked) && has_passed_marker(entry) == (at >= place))
        return false;
    return true;
}

size_t flights_running(CUcontext context, struct flight *found, size_t room)
{
    size_t count = 0;
    EACH_OPEN(entry)
    if (entry->context == context && entry->flight.count && count < room && may_be_running(entry, at))
        found[count++] = entry->flight;
    return count;
}

/* One that is followed by a marker is done when that has been passed, and so are those before it. */
static void note_done(void)
{
    enum { MOST_STREAMS = 16 };
    const struct entry *passed[MOST_STREAMS];
    size_t count = 0;
    for (uint64_t at = next; at-- > first;) {
        struct entry *entry = &ring[at % REMEMBERED];
        size_t i = 0;
        while (i < count && !share_stream(passed[i], entry))
            i++;
        entry->is_done = !entry->is_open || i < count || has_passed_marker(entry);
        if (entry->is_open && entry->is_done && i == count && count < MOST_STREAMS)
            passed[count++] = entry;
    }
}

void flights_each_unfinished(void (*visit)(void *context, const struct flight *flight), void *context)
{
    note_done();
    EACH_OPEN(entry)
    if (!entry->is_done && entry->flight.count)
        visit(context, &entry->flight);
}

void flights_doubt_unfinished(CUcontext context)
{
    HOLD(state_lock);
    note_done();
    EACH_OPEN(entry)
    for (uint32_t i = 0; entry->context == context && !entry->is_done && i < entry->flight.count; i++)
        coverage_mark_partial(
            entry->flight.first + i,
            "it may still have been running when the process or its context ended: synchronise first");
}

void flights_end_context(CUcontext context)
{
    EACH_OPEN(entry)
    if (entry->context == context)
        close_entry(entry);
    overrun.is_open &= overrun.context != context;
    skip_closed();
}
