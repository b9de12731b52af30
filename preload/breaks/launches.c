/* The breakpoints between launches. */
#include "core/session/selection.h"
#include "preload/breaks/breaks.h"
#include "preload/breaks/points.h"
#include "preload/process.h"
#include "preload/trace/timers.h"
#include "preload/watch.h"

#include <inttypes.h>

/* The device cannot time a graph's kernels singly, so its replay is one. */
struct timed {
    uint64_t first, count;
    const struct host_stack *stack;
    char kernel[];
};

static bool has_enabled(enum point_kind kind)
{
    HOLD(state_lock);
    EACH_ENABLED_POINT(point)
    if (point->kind == kind)
        return true;
    return false;
}

struct passage passage_start(CUstream stream)
{
    return (struct passage){stream, .timer = points_exist() && has_enabled(POINT_SLOWER) ? timer_start(stream)
                                                                                         : NULL};
}

static void judge_time(void *owner, struct timing timing)
{
    AUTO_FREE struct timed *timed = owner;
    HOLD(state_lock);
    EACH_ENABLED_POINT(point)
    {
        if (point->kind != POINT_SLOWER || !timing.is_known ||
            timing.duration_ns <= point->spec->nanoseconds ||
            !point_passes(point, (struct condition_facts){.launch = timed->first}))
            continue;
        struct finding hit = {.kernel = strdup(timed->kernel),
                              .launch = timed->first,
                              .detail =
                                  text_new("%s took %" PRIu64 ".%03" PRIu64 " ms on the device%s",
                                           timed->count > 1 ? "the graph that it starts" : "it",
                                           timing.duration_ns / 1000000, timing.duration_ns / 1000 % 1000,
                                           process.options.checks ? ", with the checks" : "")};
        hits_add(point, timed->kernel, hit, timed->stack, 1);
    }
}

static void add_to_timed(struct passage *passage, const struct launch_record *record)
{
    size_t size = strlen(record->kernel) + 1;
    if (!passage->timed && (passage->timed = malloc(sizeof *passage->timed + size))) {
        *passage->timed = (struct timed){record->number, 0, watch_launch_stack(record->number)};
        memcpy(passage->timed->kernel, record->kernel, size);
    }
    if (passage->timed)
        passage->timed->count++;
}

static bool selects(const struct point *point, const struct kernel *kernel, uint64_t number)
{
    if (point->kind == POINT_KERNEL)
        return kernel && kernel_list_selects(point->spec->target, kernel->name);
    return point->kind == POINT_LAUNCH && launch_list_selects(point->spec->target, number);
}

static void note_blind_spots(const struct kernel *kernel, const struct launch_record *record, bool is_clone)
{
    const struct kernel_plan *plan = kernel ? kernel->plan : NULL;
    /* With no check and every breakpoint left out, the original runs, but that is not the cause. */
    bool is_all_left_out = plan && plan->lapses.count && !plan->has_probes;
    plan = is_clone || is_all_left_out ? plan : NULL;
    bool has_stops = kernel && kernel->probes && kernel->probes->count;
    EACH_ENABLED_POINT(point)
    {
        if (!plan && (point->kind == POINT_WATCH || point->kind == POINT_NONFINITE || has_stops))
            hits_note(record->kernel, "breakpoints and watchpoints do not see inside a launch (%s)",
                      record->gap);
        else if (plan && point->kind == POINT_WATCH && plan->has_unwatched_accesses)
            hits_note(record->kernel,
                      "watchpoints do not see accesses through textures, surfaces, tensor maps and the like");
    }
    for (uint32_t i = 0; plan && i < plan->lapses.count; i++) {
        const struct point *point = point_with_id(plan->lapses.items[i].point);
        if (point && point->is_enabled)
            hits_note(record->kernel,
                      "breakpoint %u (%s) is left out where `%s` has no value (a variable's name needs a "
                      "build with -G)",
                      point->id, point->text, plan->lapses.items[i].name);
    }
}

void passage_add(struct passage *passage, const struct checked_launch *launch,
                 const struct launch_record *record, bool is_clone)
{
    if (!points_exist())
        return;
    if (passage->timer)
        timer_mark_end(passage->timer);
    HOLD(state_lock);
    if (passage->timer)
        add_to_timed(passage, record);
    passage->may_hit |= passage->timer || (is_clone && launch->kernel->plan->has_probes);
    note_blind_spots(launch->kernel, record, is_clone);
    EACH_ENABLED_POINT(point)
    {
        if (!selects(point, launch->kernel, record->number) ||
            !point_passes(point, (struct condition_facts){.launch = record->number}))
            continue;
        hits_add(point, record->kernel,
                 (struct finding){.kernel = strdup(record->kernel), .launch = record->number},
                 watch_launch_stack(record->number), 1);
        passage->may_hit = true;
    }
}

void passage_finish(struct passage *passage)
{
    if (passage->timed)
        timer_stop(passage->timer, judge_time, passage->timed);
    else if (passage->timer)
        timer_cancel(passage->timer);
    if (passage->may_hit)
        pause_after(passage->stream);
}
