#include "preload/watch.h"

#include "core/session/events.h"
#include "preload/breaks/breaks.h"
#include "preload/completion.h"
#include "preload/coverage.h"
#include "preload/crossings.h"
#include "preload/fatal_signals.h"
#include "preload/host_memory.h"
#include "preload/in_flight.h"
#include "preload/inspect/inspector.h"
#include "preload/memory/faults.h"
#include "preload/memory/flights.h"
#include "preload/memory/guard_zones.h"
#include "preload/own_threads.h"
#include "preload/prints.h"
#include "preload/process.h"
#include "preload/python/arguments.h"
#include "preload/races.h"
#include "preload/rescue.h"
#include "preload/trace/journal.h"
#include "preload/writers.h"

#include <utlist.h>

/* The driver makes a program wait long before it has this many launches in flight. */
enum { REMEMBERED_LAUNCHES = 1 << 16, UNREADY_RUN = 32, POLL_NS = 5000000 };
/* A finding is shown at the next synchronisation, with its count; or after this long, if none comes. */
static const uint64_t patience_ns = 1000000000;

/* One outcome at one site of one instance. */
struct hit {
    struct device_event event;
    struct finding *finding; /* NULL while it is not known whether the access was valid */
    uint64_t count;
    enum outcome verdict; /* on a crossing that the device was unsure of */
    struct hit *next;
};

static struct {
    uint64_t number;
    const struct host_stack *stack;
} launches[REMEMBERED_LAUNCHES];

static uint64_t launch_with_skip;
static bool may_hang;
static atomic_bool has_hits;

void watch_note_launch(uint64_t number, const struct host_stack *stack)
{
    launches[number % REMEMBERED_LAUNCHES].number = number;
    launches[number % REMEMBERED_LAUNCHES].stack = stack;
    arguments_note_launch(number);
}

const struct host_stack *watch_launch_stack(uint64_t number)
{
    return launches[number % REMEMBERED_LAUNCHES].number == number
               ? launches[number % REMEMBERED_LAUNCHES].stack
               : NULL;
}

static struct finding *add_finding(const char *key, struct finding finding)
{
    struct finding *added = session_add(process.session, key, finding);
    if (added)
        session_count(process.session, added, 1);
    if (added && added->severity == SEVERITY_ERROR)
        process_react_to_error();
    return added;
}

static struct finding describe(const struct sighting *sighting)
{
    const struct allocation *buffer;
    struct finding finding = sighting_describe(sighting, &process.allocations, &buffer);
    finding.host_stack = host_stack_resolve(watch_launch_stack(finding.launch));
    if (buffer)
        finding.buffer.allocated_at = host_stack_resolve(buffer->allocated_at);
    if (buffer && finding.kind == FINDING_USE_AFTER_FREE)
        finding.buffer.freed_at = host_stack_resolve(buffer->freed_at);
    if (sighting_site(sighting)->kind == SITE_LOAD) {
        struct writer_story story = writers_tell(sighting->event.birth.words[0], finding.launch);
        free(finding.remark);
        finding.remark = story.text;
        finding.other_stack = host_stack_resolve(story.stack);
    }
    return finding;
}

static const char *host_memory_reached(const struct device_event *event)
{
    bool is_stray = event->outcome == OUTCOME_OUTSIDE || event->outcome == OUTCOME_UNKNOWN;
    return is_stray && event->owner == OWNER_ALLOCATION && !event->end ? host_memory_at(event->value) : NULL;
}

static void report_hit(const struct instance *instance, struct hit *hit, bool has_faulted)
{
    struct sighting sighting = {hit->event,
                                instance->kernel->plan,
                                has_faulted,
                                hit->event.launch == launch_with_skip,
                                hit->event.outcome >= OUTCOME_NAN && writers_may_have_fed(hit->event.launch),
                                arguments_of_launch(hit->event.launch),
                                host_memory_reached(&hit->event)};
    if (crossing_is_unsure(&hit->event))
        sighting.event.outcome = hit->verdict;
    AUTO_TEXT struct text key = {0};
    sighting_add_key(&key, &sighting, &process.allocations);
    hit->count = 1;
    if ((hit->finding = session_find(process.session, text_string(&key))))
        session_count(process.session, hit->finding, 1);
    else
        hit->finding = add_finding(text_string(&key), describe(&sighting));
}

static void take_event(struct device_event event)
{
    struct instance *instance = instance_with_id(event.kernel);
    if (instance && event.outcome >= RACE_EVENT) {
        races_take_event(instance, &event);
        has_hits = instance->has_run = true;
    }
    if (!instance || !event_is_sound(&event, instance->kernel->plan))
        return;
    instance->kernel->needs_origins |= event.outcome >= OUTCOME_NAN;
    if (event.outcome == OUTCOME_NAN || event.outcome == OUTCOME_INF)
        writers_note_not_finite(instance, &event);
    if (OUTCOMES_SKIPPED >> event.outcome & 1)
        launch_with_skip = event.launch;
    if (event.outcome == OUTCOME_SYNC && event.size % SYNC_SEEN_AT_EXIT != SYNC_INACTIVE_LANE)
        may_hang = true;
    struct hit *hit = event.outcome == OUTCOME_PASSED_ON ? NULL : calloc(1, sizeof *hit);
    if (!hit)
        return;
    hit->event = event;
    LL_PREPEND(instance->hits, hit);
    has_hits = instance->has_run = true;
    if (event.outcome != OUTCOME_UNKNOWN && !crossing_is_unsure(&event))
        report_hit(instance, hit, false);
}

void watch_follow_count(struct instance *instance, uint32_t site, uint32_t which, struct finding *finding)
{
    struct hit *hit = malloc(sizeof *hit);
    if (!hit)
        return;
    *hit = (struct hit){.event = {.site = site, .outcome = which}, .finding = finding, .count = 1};
    LL_PREPEND(instance->hits, hit);
    has_hits = instance->has_run = true;
}

/* Slots are filled out of order. A thread that dies with its context may leave its own empty for good, so
 * once the context has failed every slot is looked at. */
static void take_events_of(struct context *context)
{
    prints_take(context);
    coverage_take_gaps(context);
    struct mailbox *mailbox = context->mailbox;
    uint32_t first = mailbox->events_taken, patience = context->has_failed ? MAILBOX_EVENTS : UNREADY_RUN;
    for (uint32_t ticket = first, unready = 0; ticket - first < MAILBOX_EVENTS && unready < patience;
         ticket++) {
        struct device_event *event = &mailbox->events[ticket % MAILBOX_EVENTS];
        uint32_t state = __atomic_load_n(&event->state, __ATOMIC_ACQUIRE);
        unready = state == EVENT_EMPTY ? unready + 1 : 0;
        if (state == EVENT_READY) {
            event->state = EVENT_TAKEN;
            take_event(*event);
        }
        if (state != EVENT_EMPTY && ticket == mailbox->events_taken) {
            event->state = EVENT_EMPTY;
            __atomic_store_n(&mailbox->events_taken, ticket + 1, __ATOMIC_RELEASE);
        }
    }
    if (process.options.on_error != ON_ERROR_TRAP)
        return;
    mailbox->has_error = session_tally(process.session, 0).by_severity[SEVERITY_ERROR] > 0;
    __atomic_store_n(&mailbox->sweeps, mailbox->sweeps + 1, __ATOMIC_RELEASE);
}

void watch_take_events(void)
{
    for (struct context *context = contexts; context; context = context->next)
        take_events_of(context);
    breaks_take_hits();
}

/* An access to unknown memory was valid if the context lives on, and is the likely cause if it does not. */
static bool settle_unknown(const struct instance *instance, bool has_faulted)
{
    bool has_any = false;
    for (struct hit *hit = instance->hits; hit; hit = hit->next) {
        if (hit->count || hit->event.outcome != OUTCOME_UNKNOWN)
            continue;
        report_hit(instance, hit, has_faulted);
        has_any = true;
    }
    return has_any;
}

/* With no `sites`, there will be no more evidence. */
static void settle_crossings(struct instance *instance, const struct device_site *sites)
{
    for (struct hit *hit = instance->hits; hit; hit = hit->next) {
        if (hit->count || !crossing_is_unsure(&hit->event))
            continue;
        hit->verdict = crossing_judge(&hit->event, instance->kernel->plan, sites);
        if (hit->verdict == OUTCOME_COUNT)
            instance->has_run = true;
        else
            report_hit(instance, hit, false);
    }
}

/* In a context, or with NULL in every one. */
static void settle_last_crossings(CUcontext handle)
{
    for (uint32_t id = 0; id < instance_ids() && has_hits; id++) {
        struct instance *instance = instance_with_id(id);
        if (instance && (!handle || instance->handle == handle))
            settle_crossings(instance, NULL);
    }
}

void watch_forget(struct instance *instance)
{
    settle_unknown(instance, false);
    settle_crossings(instance, NULL);
    races_forget(instance);
    struct hit *hit, *next;
    LL_FOREACH_SAFE (instance->hits, hit, next)
        free(hit);
}

/* ---- Counts, which stay on the device until they are asked for ---- */

static struct instance *next_to_count(uint32_t *id, const struct context *context, bool is_last)
{
    HOLD(state_lock);
    while (*id < instance_ids()) {
        struct instance *instance = instance_with_id((*id)++);
        if (!instance || (!instance->hits && !instance->race_hits) || !instance->context ||
            instance->context->has_failed || (context && instance->context != context) ||
            (!instance->has_run && !is_last))
            continue;
        instance->has_run = false;
        return instance;
    }
    return NULL;
}

static bool has_call_paths(const struct instance *instance)
{
    HOLD(state_lock);
    const struct hit *hit = instance->hits;
    while (hit && !hit->event.path)
        hit = hit->next;
    return hit;
}

static void read_counts(struct instance *instance)
{
    size_t count = instance->kernel->plan->sites.count;
    AUTO_FREE struct device_site *sites = calloc(count, sizeof *sites);
    AUTO_VISIT struct visit visit = driver_visit(instance->handle);
    races_read_counts(instance);
    if (!sites || context_download(instance->context, sites, instance->state + sizeof(struct device_kernel),
                                   count * sizeof *sites))
        return;
    AUTO_FREE struct call_path *paths = has_call_paths(instance) ? calloc(CALL_PATHS, sizeof *paths) : NULL;
    if (paths &&
        context_download(instance->context, paths, instance->state + offsetof(struct device_kernel, paths),
                         CALL_PATHS * sizeof *paths))
        return;
    HOLD(state_lock);
    settle_crossings(instance, sites);
    settle_unknown(instance, false);
    for (struct hit *hit = instance->hits; hit; hit = hit->next) {
        uint64_t now = !hit->event.path ? sites[hit->event.site].counts[hit->event.outcome]
                       : paths          ? paths[hit->event.path - 1].count
                                        : 0;
        if (hit->finding)
            session_add_blocks(process.session, hit->finding,
                               block_map_of(&sites[hit->event.site].blocks, hit->event.outcome));
        if (!hit->finding || now <= hit->count)
            continue;
        session_count(process.session, hit->finding, now - hit->count);
        hit->count = now;
    }
}

static void take_events(void)
{
    HOLD(state_lock);
    watch_take_events();
    inspector_take_results();
}

static void read_all_counts(const struct context *context, bool is_last)
{
    uint32_t id = 0;
    for (struct instance *instance; has_hits && (instance = next_to_count(&id, context, is_last));)
        read_counts(instance);
}

static void show(void)
{
    HOLD(state_lock);
    session_show(process.session, 0);
}

/* Another thread's load may be waiting for a kernel that waits for this thread. Counts can wait. */
static void try_reading_counts(void)
{
    if (has_hits && pthread_mutex_trylock(&process.device_lock) == 0) {
        read_all_counts(NULL, false);
        pthread_mutex_unlock(&process.device_lock);
    }
}

void watch_synchronised(void)
{
    {
        HOLD(state_lock);
        watch_take_events();
        prints_synchronised();
    }
    try_reading_counts();
    if (has_hits)
        show();
    breaks_synchronised();
}

void watch_last_look(struct context *context, bool waits)
{
    for (struct context *each = contexts; each && waits; each = each->next) {
        if ((context && each != context) || each->has_failed)
            continue;
        CUresult result = completion_wait_for_context(each);
        faults_note(result, "the end of the context");
        if (result == CUDA_ERROR_NOT_READY)
            flights_doubt_unfinished(each->handle);
    }
    take_events();
    read_all_counts(context, true);
    breaks_read_counts(context, true);
    HOLD(state_lock);
    if (waits)
        settle_last_crossings(context ? context->handle : NULL);
    session_show(process.session, 0);
}

/* ---- Faults ---- */

bool watch_explains_fault(CUresult result, CUcontext handle)
{
    bool has_cause = false;
    watch_take_events();
    settle_last_crossings(handle);
    for (uint32_t id = 0; id < instance_ids(); id++) {
        const struct instance *instance = instance_with_id(id);
        if (instance && instance->handle == handle && result == CUDA_ERROR_ILLEGAL_ADDRESS)
            has_cause |= settle_unknown(instance, true);
    }
    /* A kernel that hangs at a barrier is ended by a watchdog, if there is one. */
    has_cause |= result == CUDA_ERROR_LAUNCH_TIMEOUT && may_hang;
    bool has_errors = session_tally(process.session, 0).by_severity[SEVERITY_ERROR];
    return has_cause || (process.options.on_error == ON_ERROR_TRAP && has_errors);
}

/* ---- The end of the process ---- */

/* The latest launch that the end of the process has waited for. */
static _Atomic uint64_t waited_for;

static uint64_t latest_launch(void)
{
    HOLD(state_lock);
    return process.launches;
}

static void doubt_if_late(void *unused, const struct flight *flight)
{
    (void)unused;
    for (uint64_t number = flight->first; number > waited_for && number < flight->first + flight->count;
         number++)
        coverage_mark_partial(number, "the process ended before it could be waited for: synchronise first");
}

void watch_end_process(void)
{
    watch_take_events();
    if (contexts)
        flights_each_unfinished(doubt_if_late, NULL);
}

static void look_at_all_contexts(void)
{
    if (!process_is_checking() || pthread_mutex_trylock(&process.device_lock) != 0)
        return;
    waited_for = latest_launch();
    watch_last_look(NULL, true);
    pthread_mutex_unlock(&process.device_lock);
    timers_finish(NULL);
    completion_report();
}

static void look_before_exit(void)
{
    if (!process_is_checking())
        return;
    look_at_all_contexts();
    guard_zones_check_landed();
    HOLD(state_lock);
    process.is_exiting = true;
}

static void flush(enum rescue wanted, bool is_last)
{
    HOLD(state_lock);
    if (!process_is_checking())
        return;
    watch_take_events();
    if (is_last)
        settle_last_crossings(NULL);
    if (is_last && wanted == RESCUE_VERDICT) {
        watch_end_process();
        process_judge_coverage();
    }
    inspector_take_results();
    journal_flush();
    in_flight_update(true);
    session_flush(process.session);
}

/* What is already known is saved first, since the driver may never answer. */
static void serve_rescue(enum rescue wanted)
{
    flush(wanted, false);
    /* A search of the PATH may try exec() many times. */
    if (wanted != RESCUE_FINDINGS && latest_launch() > waited_for) {
        look_at_all_contexts();
        guard_zones_check_all(NULL);
    } else if (process_is_checking()) {
        try_reading_counts();
        guard_zones_check_landed();
    }
    flush(wanted, true);
}

/* ---- In the background ---- */

static bool look_once(void)
{
    HOLD(state_lock);
    if (!process_is_checking())
        return false;
    watch_take_events();
    inspector_take_results();
    prints_watch_for_hang();
    session_show(process.session, patience_ns);
    journal_flush();
    in_flight_update(false);
    session_checkpoint(process.session);
    return true;
}

/* Until the process is ending it makes no CUDA call, so nothing that the driver does can hold it up. */
static void *keep_watch(void *unused)
{
    do {
        rescue_wait(POLL_NS, serve_rescue);
        own_threads_watch_program();
    } while (look_once());
    rescue_close();
    return unused;
}

void watch_start(void)
{
    static bool is_started;
    if (is_started)
        return;
    is_started = true;
    /* Registered after the driver's and the runtime's handlers, it runs while they still work. */
    if (atexit(look_before_exit) != 0)
        process_say(LEVEL_WARN, "out of memory; counts will be as of the last synchronisation");
    rescue_open();
    if (own_threads_start(keep_watch)) {
        fatal_signals_catch();
        return;
    }
    rescue_close();
    process_say(LEVEL_WARN,
                "cannot start a thread; findings will reach the log only when the program synchronises");
}
