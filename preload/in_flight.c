#include "preload/in_flight.h"

#include "core/report/frames.h"
#include "core/report/in_flight.h"
#include "core/report/text_lines.h"
#include "preload/memory/flights.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <stdatomic.h>

static const uint64_t pause_ns = 50000000;
/* Naming a host frame can take seconds in a large program, and a default log should not come and go. */
static const uint64_t long_wait_ns = 2000000000;

static atomic_uint waits_begun, waits_ended;

void in_flight_begin_wait(void)
{
    atomic_fetch_add_explicit(&waits_begun, 1, memory_order_relaxed);
}

void in_flight_end_wait(void)
{
    atomic_fetch_add_explicit(&waits_ended, 1, memory_order_relaxed);
}

/* Asking again and again is waiting too. */
static bool has_waited_since_last_look(void)
{
    static unsigned ended_before;
    unsigned ended = waits_ended;
    bool has_waited = waits_begun != ended_before;
    ended_before = ended;
    return has_waited;
}

/* The groups' kernels are the kept names, until they are shortened for the log. */
static void add_flight(void *context, const struct flight *flight)
{
    struct in_flight *now = context;
    struct flight_group *group = now->groups, *end = group + now->group_count;
    while (group < end && (group->kernel != flight->kernel || group->stream != flight->stream ||
                           group->is_graph != (flight->count > 1)))
        group++;
    now->launches += flight->count;
    if (group == now->groups + MOST_FLIGHT_GROUPS)
        return;
    if (group == end)
        now->groups[now->group_count++] = (struct flight_group){(char *)flight->kernel, flight->stream,
                                                                flight->first, .is_graph = flight->count > 1};
    group->last = flight->first + flight->count - 1;
    group->launches += flight->count;
}

static struct stack launch_place(const struct flight_group *group)
{
    struct stack stack = host_stack_resolve(watch_launch_stack(group->first));
    struct frame *place = (struct frame *)users_host_place(&stack, group->kernel);
    struct frame *kept = place ? malloc(sizeof *kept) : NULL;
    if (kept) {
        *kept = *place;
        *place = (struct frame){0};
    }
    stack_release(&stack);
    return (struct stack){kept, kept != NULL};
}

static void write_record(const struct in_flight *now)
{
    bool is_long = now->waited_ns >= long_wait_ns;
    __attribute__((cleanup(in_flight_release))) struct in_flight record = *now;
    record.groups = calloc(MOST_FLIGHT_GROUPS, sizeof *record.groups);
    record.group_count = record.groups ? now->group_count : 0;
    for (size_t i = 0; i < record.group_count; i++) {
        struct text name = {0};
        text_add_kernel(&name, now->groups[i].kernel);
        record.groups[i] = now->groups[i];
        record.groups[i].kernel = text_take(&name);
        record.groups[i].from = is_long ? launch_place(&now->groups[i]) : (struct stack){0};
    }
    session_log_in_flight(process.session, &record, is_long);
}

void in_flight_update(bool is_urgent)
{
    static const uint64_t second = 1000000000;
    static uint64_t next_look, unchanged_since;
    static struct state {
        uint64_t latest, launches, is_waiting, has_log;
    } before;
    static uint64_t seconds_before;
    uint64_t time = session_time(process.session);
    if (time < next_look && !is_urgent)
        return;
    next_look = time + pause_ns;

    struct flight_group groups[MOST_FLIGHT_GROUPS];
    struct in_flight now = {.time_ns = time, .latest = process.launches, .groups = groups};
    flights_each_unfinished(add_flight, &now);
    struct state state = {now.latest, now.launches, has_waited_since_last_look() && now.launches,
                          session_has_log(process.session)};
    bool has_changed = memcmp(&state, &before, offsetof(struct state, has_log)) != 0;
    unchanged_since = has_changed ? time : unchanged_since;
    now.waited_ns = state.is_waiting ? time - unchanged_since + 1 : 0;
    bool is_news = has_changed || state.has_log != before.has_log || now.waited_ns / second != seconds_before;
    before = state;
    seconds_before = now.waited_ns / second;
    if (is_news && now.latest && (state.has_log || now.waited_ns >= long_wait_ns))
        write_record(&now);
}
