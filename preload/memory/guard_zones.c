#include "preload/memory/guard_zones.h"

#include "core/session/selection.h"
#include "preload/memory/findings.h"
#include "preload/memory/flights.h"
#include "preload/memory/parameters.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <inttypes.h>

enum { MAX_ZONE = 8192 };

struct suspect {
    uint64_t launch;
    const char *kernel;
};

struct suspects {
    struct suspect first, last;
    uint64_t count;
};

/* A guard, and the launches since it was last read that were given the allocation on each side of it. */
struct watch {
    uint64_t number, base;
    CUcontext context;
    struct suspects below, above;
    uint32_t unsent; /* of those launches */
    UT_hash_handle hh;
};

/* Keeps an allocation from the driver while its guard is read or written. It is taken before the state lock,
 * and nothing that is done under it waits for a kernel. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct watch *watches;
static uint64_t filled_up_to; /* an allocation's number */
static atomic_bool is_in_use, is_given_up;

#define HOLD_ZONES \
    __attribute__((cleanup(process_unlock), unused)) pthread_mutex_t *held = process_lock(&lock)

/* ---- The zones themselves ---- */

/* No program is likely to store this byte. */
enum { PATTERN = 0xa7 };

static size_t zone_size(const struct allocation *allocation)
{
    return allocation->guard < MAX_ZONE ? allocation->guard : MAX_ZONE;
}

/* A copy of the state of the allocation's own context, else of `fallback`; all zeroes if there is none. */
static struct context context_for(const struct allocation *allocation, CUcontext fallback)
{
    HOLD(state_lock);
    const struct context *found =
        context_find(allocation->context ? (CUcontext)allocation->context : fallback);
    return found && !found->has_failed ? *found : (struct context){0};
}

static bool fill(const struct allocation *allocation, CUcontext fallback)
{
    unsigned char zone[MAX_ZONE];
    bool is_on_host = allocation->kind == ALLOCATION_PINNED;
    memset(is_on_host ? (void *)allocation_end(allocation) : zone, PATTERN, zone_size(allocation));
    struct context context = context_for(allocation, fallback);
    if (is_on_host || !context.handle)
        return is_on_host;
    AUTO_VISIT struct visit visit = driver_visit(context.handle);
    return !context_upload(&context, allocation_end(allocation), zone, zone_size(allocation));
}

static bool read_zone(const struct allocation *allocation, CUcontext fallback, unsigned char *zone)
{
    if (allocation->kind == ALLOCATION_PINNED)
        return memcpy(zone, (void *)allocation_end(allocation), zone_size(allocation));
    struct context context = context_for(allocation, fallback);
    AUTO_VISIT struct visit visit = driver_visit(context.handle);
    return context.handle &&
           !context_download(&context, zone, allocation_end(allocation), zone_size(allocation));
}

/* ---- Reading them ---- */

static void describe_suspects(struct text *remark, const struct suspects *suspects)
{
    text_add(remark, "found afterwards, in its guard; ");
    if (!suspects->count)
        text_add(remark, "an unchecked kernel reached it indirectly or from a graph, or the host did");
    else if (suspects->count == 1)
        text_add(remark, "no other unchecked launch was given the buffer since the guard was whole");
    else
        text_format(remark,
                    "any of %" PRIu64 " unchecked launches may have done it, up to launch %" PRIu64 " of %s",
                    suspects->count, suspects->last.launch, suspects->last.kernel);
}

/* Damage that reaches the far end of the zone, and not the near one, came from the next allocation. */
static void report(const struct allocation *owner, size_t from, size_t to, const struct watch *watch)
{
    HOLD(state_lock);
    uint64_t address = allocation_end(owner) + from, zone_end = allocation_end(owner) + owner->guard;
    const struct allocation *entry = allocations_root(&process.allocations, owner->base);
    const struct allocation *after = allocations_holding(&process.allocations, zone_end);
    bool is_before = after && owner->guard - to < from;
    const struct allocation *buffer = is_before                                 ? after
                                      : entry && entry->number == owner->number ? entry
                                                                                : owner;
    struct allocation as_it_was = *buffer;
    as_it_was.last_launch = RANGE_LIVE;
    AUTO_TEXT struct text detail = {0}, remark = {0};
    text_format(&detail, "%zu byte%s changed, %" PRIu64 " bytes %s of ", to - from, plural(to - from),
                is_before ? zone_end - address : from, is_before ? "before the start" : "past the end");
    text_add_buffer(&detail, buffer);
    struct suspects suspects = !watch ? (struct suspects){0} : is_before ? watch->above : watch->below;
    describe_suspects(&remark, &suspects);
    host_finding_add((struct host_finding){
        FINDING_OOB, SEVERITY_ERROR, "out-of-bounds write", text_string(&detail), text_string(&remark),
        .stack = suspects.count ? watch_launch_stack(suspects.first.launch) : buffer->allocated_at,
        .kernel = suspects.first.kernel, .launch = suspects.first.launch, .buffer = &as_it_was,
        .address = address});
}

static struct watch *watch_of(uint64_t number)
{
    struct watch *watch;
    HASH_FIND(hh, watches, &number, sizeof number, watch);
    return watch;
}

static void drop(struct watch *watch)
{
    if (watch && watches)
        HASH_DEL(watches, watch);
    free(watch);
}

static void check(const struct allocation *allocation)
{
    struct watch *watch = watch_of(allocation->number);
    CUcontext fallback = watch ? watch->context : driver_context();
    unsigned char zone[MAX_ZONE];
    if (allocation->has_filled_guard && !is_given_up && read_zone(allocation, fallback, zone)) {
        size_t from = 0, to = zone_size(allocation);
        while (from < to && zone[from] == PATTERN)
            from++;
        while (from < to && zone[to - 1] == PATTERN)
            to--;
        if (from < to) {
            report(allocation, from, to, watch);
            fill(allocation, fallback);
        }
    }
    drop(watch);
}

void guard_zones_check(const struct allocation *freed)
{
    if (!is_in_use)
        return;
    HOLD_ZONES;
    check(freed);
}

void guard_zones_drop(const struct allocation *freed)
{
    if (!is_in_use)
        return;
    HOLD_ZONES;
    drop(watch_of(freed->number));
}

/* All zeroes unless gpudbg or the program still has that allocation. */
static struct allocation copy_of(uint64_t base, uint64_t number)
{
    HOLD(state_lock);
    const struct allocation *found = allocations_root(&process.allocations, base);
    if (!found || found->number != number || !(allocation_is_live(found) || found->is_held))
        return (struct allocation){0};
    struct allocation copy = *found;
    copy.name = NULL;
    return copy;
}

/* The later launch is quicker to find, and likelier to be in flight. */
static bool have_landed(const struct suspects *suspects)
{
    return !suspects->count ||
           (flight_has_landed(suspects->last.launch) && flight_has_landed(suspects->first.launch));
}

static bool has_landed(const struct watch *watch)
{
    return !watch || (!watch->unsent && have_landed(&watch->below) && have_landed(&watch->above));
}

void guard_zones_check_landed(void)
{
    if (!is_in_use || pthread_mutex_trylock(&lock) != 0)
        return;
    struct watch *watch, *next;
    HASH_ITER (hh, watches, watch, next) {
        if (!has_landed(watch))
            continue;
        struct allocation allocation = copy_of(watch->base, watch->number);
        if (allocation.number)
            check(&allocation);
        else
            drop(watch);
    }
    pthread_mutex_unlock(&lock);
}

struct name {
    uint64_t base, number;
};

/* The live allocations that have a guard and a number above `after`, youngest first; all zeroes ends them. */
static struct name *guarded_since(uint64_t after)
{
    HOLD(state_lock);
    const struct allocation *live = process.allocations.live;
    struct name *names = NULL;
    size_t count = 0, room = 0;
    for (const struct allocation *each = live ? live->prev : NULL;
         each && (!each->number || each->number > after); each = each == live ? NULL : each->prev) {
        if (!each->guard)
            continue;
        struct name *larger =
            count + 2 > room ? reallocarray(names, room = 2 * room + 16, sizeof *names) : names;
        if (!larger)
            break;
        names = larger;
        names[count++] = (struct name){each->base, each->number};
        names[count] = (struct name){0};
    }
    return names;
}

void guard_zones_check_all(CUcontext context)
{
    guard_zones_check_landed();
    if (!is_in_use)
        return;
    HOLD_ZONES;
    AUTO_FREE struct name *names = guarded_since(0);
    for (const struct name *name = names; name && name->number; name++) {
        struct allocation allocation = copy_of(name->base, name->number);
        if ((!context || allocation.context == context) && has_landed(watch_of(name->number)))
            check(&allocation);
    }
}

/* ---- Before a launch ---- */

/* Gives a copy if this call changed it. A free that begins meanwhile sees the flag, and waits for the lock.
 */
static struct allocation set_filled(struct name name, bool is_filled, bool takes_pooled)
{
    HOLD(state_lock);
    struct allocation *found = allocations_holding(&process.allocations, name.base);
    if (!found || found->number != name.number || found->has_filled_guard == is_filled ||
        (found->kind == ALLOCATION_POOLED && !takes_pooled))
        return (struct allocation){0};
    found->has_filled_guard = is_filled;
    return *found;
}

static bool lacks_pooled_fill(struct name name)
{
    struct allocation allocation = copy_of(name.base, name.number);
    return allocation.kind == ALLOCATION_POOLED && !allocation.has_filled_guard;
}

/* Stream-ordered memory may still be another's until its stream gets there. So it is filled only for a launch
 * that is given it: in that launch's stream, or while a gate may hold that, at once if it turns out to be
 * idle. Gives whether a fill was queued. */
static bool fill_once(struct name name, const CUstream *stream)
{
    bool may_queue = flights_waiting() <= WAITS_UNKNOWN;
    struct allocation allocation = set_filled(
        name, true, stream && (may_queue || (lacks_pooled_fill(name) && !driver.cuStreamQuery(*stream))));
    if (!allocation.number)
        return false;
    bool queues = stream && may_queue && allocation.kind == ALLOCATION_POOLED;
    bool is_filled = queues ? !driver.cuMemsetD8Async(allocation_end(&allocation), PATTERN,
                                                      zone_size(&allocation), *stream)
                            : fill(&allocation, driver_context());
    if (!is_filled)
        set_filled(name, false, true);
    return is_filled && queues;
}

static uint64_t latest_number(void)
{
    HOLD(state_lock);
    return process.allocations.numbered;
}

static void fill_new(void)
{
    uint64_t latest = latest_number();
    AUTO_FREE struct name *names = guarded_since(filled_up_to);
    for (const struct name *name = names; name && name->number; name++)
        fill_once(*name, NULL);
    filled_up_to = latest;
}

/* What the launch that this thread is making has done to the watches. */
static __thread struct prepared {
    struct name name;
    bool has_queued_fill;
} * prepared __attribute__((tls_model("initial-exec")));

static bool watch(struct name name, bool is_above, struct suspect suspect, CUcontext context)
{
    struct watch *found = watch_of(name.number);
    if (!found && (found = calloc(1, sizeof *found))) {
        *found = (struct watch){.number = name.number, .base = name.base, .context = context};
        HASH_ADD(hh, watches, number, sizeof name.number, found);
    }
    if (!found || !found->hh.tbl) {
        free(found);
        return false;
    }
    found->unsent++;
    struct suspects *suspects = is_above ? &found->above : &found->below;
    if (!suspects->count)
        suspects->first = suspect;
    suspects->count += suspects->last.launch != suspect.launch;
    suspects->last = suspect;
    return true;
}

/* The allocation that a pointer is in, and the one whose guard lies just before that. */
static void guards_near(uint64_t pointer, struct name *own, struct name *before)
{
    HOLD(state_lock);
    const struct allocation *found = allocations_holding(&process.allocations, pointer);
    const struct allocation *lower =
        found ? allocations_root_or_guard(&process.allocations, found->base - 1) : NULL;
    *own = found && found->guard ? (struct name){found->base, found->number} : (struct name){0};
    *before = allocation_is_live(lower) && lower->has_filled_guard ? (struct name){lower->base, lower->number}
                                                                   : (struct name){0};
}

static struct suspect suspect_for(const struct launch_record *record)
{
    HOLD(state_lock);
    return (struct suspect){record->number, flights_keep_name(record->kernel)};
}

static void check_at_exit(void)
{
    if (process_is_checking())
        guard_zones_check_all(NULL);
}

/* The user wants no findings of it, and its marks could not be told from another's. */
static bool is_left_out(const struct launch_record *record)
{
    return starts_with(record->gap, "GPUDBG_KERNELS") ||
           !launch_list_selects(process.options.launches, record->number);
}

void guard_zones_prepare(const struct request *request, const struct launch_record *record)
{
    if (is_left_out(record))
        is_given_up = true;
    if (!(process.options.checks & CHECK_BOUNDS) || is_given_up)
        return;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    const struct context *context = context_current();
    if (!context)
        return;
    if (!atomic_exchange(&is_in_use, true) && atexit(check_at_exit) != 0)
        process_say(LEVEL_WARN, "out of memory; guards are not read at exit");
    struct words words = {0};
    if (request)
        parameters_read_words(&words, request);
    struct suspect suspect = suspect_for(record);
    HOLD_ZONES;
    fill_new();
    struct prepared *next = words.count ? prepared = calloc(2 * words.count + 1, sizeof *next) : NULL;
    for (size_t i = 0; next && i < words.count; i++) {
        struct name own, before;
        guards_near(words.items[i], &own, &before);
        if (own.number && watch(own, false, suspect, context->handle))
            *next++ = (struct prepared){own, fill_once(own, &request->stream)};
        if (before.number && watch(before, true, suspect, context->handle))
            *next++ = (struct prepared){before, false};
    }
}

/* Nothing will tell when the fills before a refused launch are done, so those guards count as unfilled. */
void guard_zones_finish(bool is_sent)
{
    if (!prepared)
        return;
    HOLD_ZONES;
    for (const struct prepared *each = prepared; each->name.number; each++) {
        struct watch *found = watch_of(each->name.number);
        if (found && found->unsent)
            found->unsent--;
        if (each->has_queued_fill && !is_sent)
            set_filled(each->name, false, true);
    }
    free(prepared);
    prepared = NULL;
}
