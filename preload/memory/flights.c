#include "preload/memory/flights.h"

#include "preload/prints.h"
#include "preload/process.h"

#include <stdatomic.h>
#include <uthash.h>

/* The driver makes a program wait before it has many more than this queued in one stream. */
enum { REMEMBERED = MARKER_SLOTS };

struct entry {
    struct flight flight;
    CUcontext context;
    unsigned long long stream;
    const volatile uint32_t *marker; /* becomes the low half of its number when it is done; or NULL */
    bool is_open;
    bool is_done; /* as of the latest note_done() */
    bool is_doubted;
};

/* Under the state lock. Entries are in the order that they were sent, and `first` is the oldest open one. */
static struct entry ring[REMEMBERED];
static uint64_t first, next;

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

static void skip_closed(void)
{
    while (first < next && (next - first > REMEMBERED || !ring[first % REMEMBERED].is_open))
        first++;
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

void flights_add(const struct launch_record *records, size_t count, CUstream stream)
{
    struct entry entry = {.is_open = true};
    if (!count)
        return;
    /* The driver no longer tells if this very launch has faulted already. */
    if (driver.cuStreamGetCtx(stream, &entry.context))
        entry.context = driver_context();
    if (driver.cuStreamGetId(stream, &entry.stream))
        entry.stream = (uintptr_t)stream;
    const struct launch_record *named = records;
    while (!named->gap && named < records + count - 1)
        named++;
    named = named->gap ? named : records;
    if (prints_want_marker() || (named->gap && process.options.checks & CHECK_BOUNDS))
        entry.marker = send_marker(named->number, entry.context, stream);
    HOLD(state_lock);
    entry.flight = (struct flight){named->number, count,           flights_keep_name(named->kernel),
                                   !named->gap,   records->number, entry.stream};
    ring[next++ % REMEMBERED] = entry;
    skip_closed();
}

bool flight_has_landed(uint64_t number)
{
    HOLD(state_lock);
    for (uint64_t at = next; at-- > first;) {
        const struct entry *entry = &ring[at % REMEMBERED];
        if (entry->flight.number == number)
            return !entry->is_open || has_passed_marker(entry);
    }
    return true;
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

CUresult flights_landed(CUresult result, const CUstream *stream, uint64_t latest)
{
    unsigned long long id = 0;
    if (result != CUDA_SUCCESS || (stream && driver.cuStreamGetId(*stream, &id)))
        return result;
    CUcontext context = driver_context();
    HOLD(state_lock);
    EACH_OPEN(entry)
    if (at < latest && entry->context == context && (!stream || entry->stream == id))
        entry->is_open = false;
    skip_closed();
    return result;
}

/* It is done if a marker after it in its stream was passed, and has not begun if one before it was not. */
static bool may_be_running(const struct entry *asked, uint64_t place)
{
    EACH_OPEN(entry)
    if (entry->marker && entry->context == asked->context && entry->stream == asked->stream &&
        has_passed_marker(entry) == (at >= place))
        return false;
    return true;
}

size_t flights_running(CUcontext context, struct flight *found, size_t room)
{
    size_t count = 0;
    EACH_OPEN(entry)
    if (entry->context == context && count < room && may_be_running(entry, at))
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
        while (i < count && (passed[i]->context != entry->context || passed[i]->stream != entry->stream))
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
    if (!entry->is_done)
        visit(context, &entry->flight);
}

void flights_doubt_unfinished(CUcontext context)
{
    HOLD(state_lock);
    note_done();
    EACH_OPEN(entry)
    if (entry->context == context && !entry->is_done && entry->flight.is_checked && !entry->is_doubted) {
        entry->is_doubted = true;
        session_doubt_launches(
            process.session, entry->flight.kernel,
            "it may still have been running when the process or its context ended: synchronise first",
            entry->flight.count);
    }
}

void flights_end_context(CUcontext context)
{
    EACH_OPEN(entry)
    entry->is_open = entry->context != context;
    skip_closed();
}
