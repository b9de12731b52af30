/* The words for a race. */
#include "core/session/race_events.h"

#include "core/session/names.h"

enum { NEEDS_ATOMIC = 2 << RACE_IN_GRID }; /* below it is a bit for each race_distance */

static uint32_t verdict_of(const struct device_event *event)
{
    return event->outcome - RACE_EVENT;
}

bool race_event_is_sound(const struct device_event *event, const struct kernel_plan *plan)
{
    struct device_event as_access = *event;
    as_access.outcome = OUTCOME_OUTSIDE;
    return verdict_of(event) < RACE_VERDICTS && event_is_sound(&as_access, plan) &&
           event->other.pair < RACE_PAIRS && event->other.distance <= RACE_IN_GRID &&
           event->other.site < plan->sites.count &&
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

bool race_is_error(const struct device_event *event)
{
    return verdict_of(event) < RACE_FIRST_NOTE;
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

/* No barrier fits between two threads' runs of one store. */
static bool is_one_store(const struct sighting *sighting)
{
    struct sighting other = other_side(sighting);
    AUTO_FREE char *first = place_of(sighting), *second = place_of(&other);
    return sighting_site(sighting)->kind == SITE_WRITE && sighting_site(&other)->kind == SITE_WRITE &&
           first && second && same_text(first, second);
}

unsigned race_needs(const struct sighting *sighting)
{
    if (verdict_of(&sighting->event) != RACE_UNORDERED)
        return 0;
    return 1U << sighting->event.other.distance | (is_one_store(sighting) ? NEEDS_ATOMIC : 0);
}

static const char *remedy_for(unsigned needs)
{
    if (needs & NEEDS_ATOMIC)
        return "threads write one element from the same line: use an atomic, or give each an element of its "
               "own";
    if (needs >> RACE_IN_GRID & 1)
        return "blocks need atomics, a __threadfence() and a flag, a grid sync or two launches";
    if (needs >> RACE_IN_BLOCK & 1)
        return "warps of a block need a __syncthreads() between the two";
    return "lanes of a warp need a __syncthreads() between the two, or a __syncwarp() if no other warp takes "
           "part";
}

char *race_remark(const struct device_event *event, unsigned needs)
{
    static const char *const reasons[RACE_VERDICTS] = {
        [RACE_SCOPE] = "an atomic whose scope is one block is not atomic for other blocks",
        [RACE_UNWAITED] =
            "the copy's thread has not waited for it: it needs a cp.async.wait_group, and other "
            "threads need a barrier after that",
        [RACE_UNFENCED_LOCK] = "both hold the lock, but one has no fence after taking it: it needs a "
                               "__threadfence() there, or an atomic with acquire order",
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
        [RACE_MAYBE_UNUSED] =
            "unsure: the read is widened or its index is clamped, so the program may drop what it takes",
    };
    const uint32_t *block = event->other.block, *thread = event->other.thread;
    const char *reason = reasons[verdict_of(event)];
    bool reaches_further = !reason && (needs & ~NEEDS_ATOMIC) >> event->other.distance > 1;
    return text_new("the other is by block (%u,%u,%u) thread (%u,%u,%u)%s; %s", block[0], block[1], block[2],
                    thread[0], thread[1], thread[2],
                    !reaches_further            ? ""
                    : needs >> RACE_IN_GRID & 1 ? ", and at other times by another block"
                                                : ", and at other times by another warp",
                    reason ? reason : remedy_for(needs));
}

struct finding race_describe(const struct sighting *sighting, const struct allocations *allocations,
                             const struct allocation **buffer)
{
    const struct device_event *event = &sighting->event;
    struct sighting other = other_side(sighting);
    bool is_error = race_is_error(event);
    bool is_own_copy = event->other.distance == RACE_IN_WARP &&
                       memcmp(event->thread, event->other.thread, sizeof event->thread) == 0;
    struct finding finding = {
        .kind = FINDING_RACE,
        .severity = is_error ? SEVERITY_ERROR : SEVERITY_NOTE,
        .message = text_new("%srace in %s memory: %s after %s %s", is_error ? "" : "possible ",
                            event->other.space == RACE_SHARED ? "shared" : "global",
                            action_of(sighting_site(sighting)), is_own_copy ? "its own" : "another thread's",
                            action_of(sighting_site(&other))),
        .remark = race_remark(event, race_needs(sighting)),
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
