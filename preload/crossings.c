#include "preload/crossings.h"

#include "preload/coverage.h"
#include "preload/memory/flights.h"
#include "preload/process.h"

/* What all the accesses through one pointer have done. */
struct evidence {
    bool has_stayed, has_reached[2], spares_first_block, is_repeated;
};

/* An overrun begins inside its buffer, so as a rule the grid's first block has no part in it. */
static bool spares_first_block(const struct device_event *event, const struct device_blocks *blocks)
{
    return blocks->outcome == event->outcome + 1 && !(blocks->cells[0] & 1);
}

static struct evidence gather(const struct device_event *event, const struct kernel_plan *plan,
                              const struct device_site *sites)
{
    struct evidence evidence = {.spares_first_block = spares_first_block(event, &sites[event->site].blocks),
                                .is_repeated = sites[event->site].counts[event->outcome] > 1};
    uint64_t pointer = sites[event->site].strayed;
    for (uint32_t i = 0; pointer && i < plan->sites.count; i++) {
        const struct site *site = &plan->sites.items[i];
        if (site->kind > SITE_ATOMIC || site->argument != plan->sites.items[event->site].argument)
            continue;
        evidence.has_stayed |= sites[i].stayed == pointer;
        for (int end = 0; end < 2 && sites[i].strayed == pointer; end++)
            evidence.has_reached[end] |= sites[i].has_reached[end];
    }
    return evidence;
}

/* A boundary kernel or a halo exchange touches little of its partition, but it touches an end, with several
 * threads. As a rule every block takes part, and partitions are much of a size. */
static bool may_be_partition(const struct device_event *event, const struct allocation *reached,
                             struct evidence evidence)
{
    uint64_t own_size = event->end - event->base;
    bool is_alike = reached && own_size < 2 * reached->size && reached->size < 2 * own_size;
    return evidence.is_repeated && (evidence.has_reached[0] || evidence.has_reached[1]) &&
           (is_alike || !evidence.spares_first_block);
}

/* Makes `*launch` 0 if it is among the flight's. */
static void strike_out(void *launch, const struct flight *flight)
{
    if (*(uint64_t *)launch - flight->first < flight->count)
        *(uint64_t *)launch = 0;
}

static bool may_be_running(uint64_t launch)
{
    flights_each_unfinished(strike_out, &launch);
    return !launch;
}

/* A shifted pointer never reaches the allocation that it lies in, and covers the one that it is meant for. */
enum outcome crossing_judge(const struct device_event *event, const struct kernel_plan *plan,
                            const struct device_site *sites)
{
    struct evidence evidence = sites ? gather(event, plan, sites) : (struct evidence){0};
    const struct allocation *reached = allocations_seen_by(&process.allocations, event->value, event->launch);
    bool is_adjacent = reached && reached->base == event->end;
    bool looks_shifted =
        evidence.has_reached[0] && evidence.has_reached[1] && !(is_adjacent && evidence.spares_first_block);
    if (evidence.has_stayed)
        return OUTCOME_CROSSED;
    if (looks_shifted)
        return OUTCOME_MAYBE_CROSSED;
    if (sites && may_be_running(event->launch))
        return OUTCOME_COUNT;
    /* What comes straight after a buffer is where its overruns land. */
    bool runs_over = is_adjacent && (!sites || evidence.has_reached[0]);
    if (event->outcome == OUTCOME_MAYBE_SHIFTED)
        return runs_over || !may_be_partition(event, reached, evidence) ? OUTCOME_CROSSED
                                                                        : OUTCOME_MAYBE_CROSSED;
    const struct allocation *own =
        is_adjacent ? allocations_seen_by(&process.allocations, event->base, event->launch) : NULL;
    if (own && own->lacks_guard)
        coverage_mark_partial(event->launch, "not checked: overruns of a buffer that has no guard, as guards "
                                             "have used up their memory");
    return OUTCOME_MAYBE_CROSSED;
}
