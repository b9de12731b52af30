/* The words for a race. */
#include "core/session/race_events.h"

#include "core/session/names.h"

static uint32_t verdict_of(const struct device_event *event)
{
    return event->outcome - RACE_EVENT;
}

bool race_event_is_sound(const struct device_event *event, const struct kernel_plan *plan)
{
    struct device_event as_access = *event;
    as_access.outcome = OUTCOME_OUTSIDE;
    return verdict_of(event) < RACE_VERDICTS && event_is_sound(&as_access, plan) &&
           event->other.pair < RACE_PAIRS && event->other.site < plan->sites.count &&
           sighting_site(&(struct sighting){.event = *event, .plan = plan})->kind <= SITE_ATOMIC &&
           plan->sites.items[event->other.site].kind <= SITE_ATOMIC;
}

/* It has the user's call, unless several have that number. */
static struct sighting other_side(const struct sighting *sighting)
{
    struct sighting other = {.event = {.site = sighting->event.other.site}, .plan = sighting->plan};
    const struct site *sites = sighting->plan->sites.items;
    uint32_t matches = 0;
    for (uint32_t i = 0; sighting->event.other.caller && i < sighting->plan->sites.count; i++) {
        if (sites[i].kind == SITE_CALL && sites[i].access.race_traits == sighting->event.other.caller) {
            other.event.callers[0] = i;
            matches++;
        }
    }
    other.event.caller_count = matches == 1;
    return other;
}

/* The access, or if that is in one of the toolkit's functions, the call that led there. */
static const struct site *users_site(const struct sighting *side)
{
    const struct site *site = sighting_site(side);
    for (uint32_t i = 0; !location_is_users(site->location) && i < side->event.caller_count; i++)
        site = &side->plan->sites.items[side->event.callers[i]];
    return location_is_users(site->location) ? site : sighting_site(side);
}

/* The read and the write of `x += 1` are one place. */
static char *place_of(const struct sighting *side)
{
    struct text place = {0};
    const struct site *site = users_site(side);
    for (const struct image_location *at = site->location; at; at = at->inlined_at)
        text_format(&place, " %s:%u", at->file, at->line);
    if (!site->location)
        text_format(&place, " %u", site->ptx_line);
    return text_take(&place);
}

void race_add_key(struct text *key, const struct sighting *sighting)
{
    struct sighting other = other_side(sighting);
    AUTO_FREE char *first = place_of(sighting), *second = place_of(&other);
    if (!first || !second)
        return;
    bool is_in_order = strcmp(first, second) <= 0;
    text_format(key, "%s race%s and%s", sighting->plan->name, is_in_order ? first : second,
                is_in_order ? second : first);
}

/* In the guard after a buffer, in a freed one, or near a null pointer. */
static bool is_stray(const struct device_event *event, const struct allocations *allocations)
{
    const struct allocation *before = allocations_at_or_before(allocations, event->value);
    uint64_t offset = before ? event->value - before->base : 0;
    return event->other.space == RACE_GLOBAL &&
           (event->value < NULL_PAGE_BYTES || (before && offset < before->size + before->guard &&
                                               (offset >= before->size || before->freed_at)));
}

/* Such as a selection in place, whose blocks publish their progress with no fence. */
static bool is_in_librarys_look_back(const struct sighting *sighting)
{
    const struct kernel_plan *plan = sighting->plan;
    const struct site *own = sighting_site(sighting), *other = &plan->sites.items[sighting->event.other.site];
    if (sighting->event.other.distance != RACE_IN_GRID || location_is_users(own->location) ||
        location_is_users(other->location) ||
        (!starts_with(plan->name, "_ZN3cub") && !starts_with(plan->name, "_ZN6thrust")))
        return false;
    VEC_EACH (site, plan->sites)
        if (site->kind == SITE_READ && site->access.race_traits & RACE_STRONG)
            return true;
    return false;
}

/* Why what the device takes for an error is none, or NULL. */
static const char *excuse_for(const struct sighting *sighting, const struct allocations *allocations,
                              bool checks_bounds)
{
    if (checks_bounds && is_stray(&sighting->event, allocations))
        return "both are bad accesses, which were skipped";
    return is_in_librarys_look_back(sighting)
               ? "unsure: both are in the library's own code, which orders its blocks by flags with no fence"
               : NULL;
}

bool race_is_error(const struct sighting *sighting, const struct allocations *allocations, bool checks_bounds)
{
    return verdict_of(&sighting->event) < RACE_FIRST_NOTE &&
           !excuse_for(sighting, allocations, checks_bounds);
}

static const char *action_of(const struct site *site)
{
    static const char *const plain[] = {[SITE_READ] = "read", [SITE_WRITE] = "write"};
    static const char *const volatiles[] = {[SITE_READ] = "volatile read", [SITE_WRITE] = "volatile write"};
    static const char *const atomic[] = {
        [SITE_READ] = "atomic read", [SITE_WRITE] = "atomic write", [SITE_ATOMIC] = "atomic update"};
    uint32_t traits = site->access.race_traits;
    if (traits & RACE_ASYNC)
        return "asynchronous copy";
    bool is_atomic = site->kind == SITE_ATOMIC || traits & RACE_STRONG;
    return (is_atomic ? atomic : traits & RACE_VOLATILE ? volatiles : plain)[site->kind];
}

static const char *missing_order(const struct device_event *event)
{
    static const char *const remedies[] = {
        [RACE_IN_WARP] = "lanes of a warp need a __syncwarp() or a __syncthreads() between the two",
        [RACE_IN_BLOCK] = "warps of a block need a __syncthreads() between the two",
        [RACE_IN_GRID] = "blocks need atomics, a __threadfence() and a flag, a grid sync or two launches",
    };
    return remedies[event->other.distance < COUNT_OF(remedies) ? event->other.distance : RACE_IN_GRID];
}

static char *remark_on(const struct device_event *event)
{
    static const char *const reasons[RACE_VERDICTS] = {
        [RACE_SCOPE] = "an atomic whose scope is one block is not atomic for other blocks",
        [RACE_UNWAITED] =
            "the copy's thread has not waited for it: it needs a cp.async.wait_group, and other "
            "threads need a barrier after that",
        [RACE_SAME_VALUE] = "both seem to write the same value, which does no harm in practice",
        [RACE_UNFENCED] =
            "unsure: a flag orders the two, but no fence or acquire follows the flag's read, so "
            "the data may be stale",
        [RACE_AFTER_SHUFFLE] =
            "unsure: only a shuffle, a vote or the like lies between the two; those promise "
            "no order for memory, as __syncwarp() does",
        [RACE_AFTER_ATOMIC] = "unsure: an atomic read of the same word came first, and may have shown that "
                              "the others are done",
        [RACE_MAYBE_FLAG] = "unsure: both are volatile, which is right if this is a flag",
        [RACE_MAYBE_UNUSED] = "unsure: one of them may take more bytes than the program uses",
    };
    const uint32_t *block = event->other.block, *thread = event->other.thread;
    return text_new("the other is by block (%u,%u,%u) thread (%u,%u,%u); %s", block[0], block[1], block[2],
                    thread[0], thread[1], thread[2],
                    reasons[verdict_of(event)] ? reasons[verdict_of(event)] : missing_order(event));
}

struct finding race_describe(const struct sighting *sighting, const struct allocations *allocations,
                             bool is_error, const struct allocation **buffer)
{
    const struct device_event *event = &sighting->event;
    struct sighting other = other_side(sighting);
    bool is_own_copy = event->other.distance == RACE_IN_WARP &&
                       memcmp(event->thread, event->other.thread, sizeof event->thread) == 0;
    struct finding finding = {
        .kind = FINDING_RACE,
        .severity = is_error ? SEVERITY_ERROR : SEVERITY_NOTE,
        .message = text_new("%srace in %s memory: %s after %s %s", is_error ? "" : "possible ",
                            event->other.space == RACE_SHARED ? "shared" : "global",
                            action_of(sighting_site(sighting)), is_own_copy ? "its own" : "another thread's",
                            action_of(sighting_site(&other))),
        .remark = is_error || verdict_of(event) >= RACE_FIRST_NOTE
                      ? remark_on(event)
                      : strdup(excuse_for(sighting, allocations, true)),
        .kernel = demangle(sighting->plan->name),
        .launch = event->launch,
        .has_thread = true,
        .stack = sighting_stack(sighting),
        .other_stack = sighting_stack(&other),
    };
    memcpy(finding.block, event->block, sizeof finding.block);
    memcpy(finding.thread, event->thread, sizeof finding.thread);
    *buffer = sighting_describe_place(&finding, sighting, allocations, event->other.space == RACE_GLOBAL);
    return finding;
}
