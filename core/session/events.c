#include "core/session/events.h"

#include "core/session/names.h"

static bool is_about_floats(const struct device_event *event)
{
    return event->outcome >= OUTCOME_NAN;
}

static bool is_about_sync(const struct device_event *event)
{
    return event->outcome == OUTCOME_SYNC || event->outcome == OUTCOME_MAYBE_SYNC;
}

bool event_is_sound(const struct device_event *event, const struct kernel_plan *plan)
{
    if (event->site >= plan->sites.count || event->outcome >= OUTCOME_COUNT || event->path > CALL_PATHS ||
        event->owner >= OWNER_FIRST_VARIABLE + plan->owners.count)
        return false;
    for (uint32_t i = 0; i < event->caller_count; i++)
        if (i == MAX_CALLERS || event->callers[i] >= plan->sites.count)
            return false;
    if (is_about_sync(event))
        return event->size % SYNC_SEEN_AT_EXIT < SYNC_FAULT_COUNT;
    enum site_kind kind = plan->sites.items[event->site].kind;
    return is_about_floats(event) == (kind >= SITE_BIRTH) &&
           (kind < SITE_BIRTH || kind >= SITE_STORE || event->value < plan->sites.count);
}

/* The callers are those of the place where a value got out, which may not be where it was born. */
static uint32_t known_callers(const struct sighting *sighting)
{
    const struct site *site = sighting_site(sighting);
    bool is_elsewhere = site->kind >= SITE_BIRTH && site->kind < SITE_STORE &&
                        site->function != sighting->plan->sites.items[sighting->event.value].function;
    return is_elsewhere ? 0 : sighting->event.caller_count;
}

static void add_site_key(struct text *key, const struct site *site)
{
    for (const struct image_location *location = site->location; location; location = location->inlined_at)
        text_format(key, " %s:%u:%u", location->file, location->line, location->column);
    if (!site->location)
        text_format(key, " %u", site->ptx_line);
}

/* The calls that lead back into a function are left out, so a recursion is one finding at any depth. */
static void add_callers_key(struct text *key, const struct sighting *sighting)
{
    const struct site *sites = sighting->plan->sites.items, *inner = sighting_site(sighting);
    const uint32_t *callers = sighting->event.callers;
    for (uint32_t next = 0, count = known_callers(sighting); next < count; next++) {
        for (uint32_t i = next; i < count; i++)
            next = same_text(sites[callers[i]].function, inner->function) ? i + 1 : next;
        if (next < count)
            add_site_key(key, inner = &sites[callers[next]]);
    }
}

void sighting_add_key(struct text *key, const struct sighting *sighting,
                      const struct allocations *allocations)
{
    const struct site *site = sighting_site(sighting);
    if (site->kind == SITE_LOAD) {
        /* Where a buffer's NaN came from is said once, whichever kernels read it. */
        const struct allocation *buffer =
            allocations_at_or_before(allocations, sighting->event.birth.words[0]);
        text_format(key, "NaN in %llu", buffer ? (unsigned long long)buffer->number : 0);
        return;
    }
    /* One overrun reaches the gap after its buffer, and then the neighbour. */
    enum outcome outcome =
        sighting->event.outcome == OUTCOME_CROSSED ? OUTCOME_OUTSIDE : sighting->event.outcome;
    text_format(key, "%s %d", sighting->plan->name, outcome);
    if (is_about_sync(&sighting->event))
        sighting_add_sync_key(key, sighting);
    if (sighting_is_unverified(sighting) || is_about_sync(&sighting->event))
        return;
    text_format(key, " %d %d", site->kind, site->argument);
    if (site->kind == SITE_BIRTH && sighting->plan->sites.items[sighting->event.value].is_unsure)
        text_add(key, " unsure");
    add_site_key(key, site);
    add_callers_key(key, sighting);
}

static uint32_t frame_count(const struct site *site)
{
    uint32_t count = 1;
    for (const struct image_location *at = site->location; at && at->inlined_at; at = at->inlined_at)
        count++;
    return count;
}

static void add_frames(struct stack *stack, const struct site *site)
{
    struct frame *first = stack->frames + stack->count, *frame = first;
    for (const struct image_location *at = site->location; at; at = at->inlined_at)
        *frame++ = (struct frame){.file = strdup(at->file), .line = at->line, .column = at->column};
    first->ptx_line = site->ptx_line;
    first->instruction = strdup(site->instruction);
    stack->count += frame_count(site);
    stack->frames[stack->count - 1].function = demangle(site->function);
}

struct stack sighting_stack(const struct sighting *sighting)
{
    const struct site *sites[1 + MAX_CALLERS] = {sighting_site(sighting)};
    uint32_t depth = 1, count = frame_count(sites[0]);
    for (; depth <= known_callers(sighting); depth++) {
        sites[depth] = &sighting->plan->sites.items[sighting->event.callers[depth - 1]];
        count += frame_count(sites[depth]);
    }
    struct stack stack = {calloc(count, sizeof(struct frame)), 0};
    for (uint32_t i = 0; stack.frames && i < depth; i++)
        add_frames(&stack, sites[i]);
    return stack;
}

struct finding sighting_describe(const struct sighting *sighting, const struct allocations *allocations,
                                 const struct allocation **buffer)
{
    const struct device_event *event = &sighting->event;
    struct finding finding = {
        .kernel = demangle(sighting->plan->name),
        .launch = event->launch,
        .has_thread = true,
        .stack = sighting_stack(sighting),
    };
    memcpy(finding.block, event->block, sizeof finding.block);
    memcpy(finding.thread, event->thread, sizeof finding.thread);
    *buffer = NULL;
    if (is_about_floats(event))
        sighting_describe_float(&finding, sighting, allocations);
    else if (is_about_sync(event))
        sighting_describe_sync(&finding, sighting);
    else
        *buffer = sighting_describe_access(&finding, sighting, allocations);
    if (sighting->follows_skip && event->outcome >= OUTCOME_UNWRITTEN && !finding.remark)
        finding.remark = strdup("this may follow from a bad access that was skipped earlier in the launch");
    return finding;
}
