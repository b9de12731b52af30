/* The words for a misused barrier or collective. */
#include "core/session/events.h"
#include "core/session/names.h"

/* The sites of one side, innermost first. */
struct place {
    uint32_t sites[SYNC_PLACE_SITES], count;
};

static enum sync_fault fault_of(const struct device_event *event)
{
    return event->size % SYNC_SEEN_AT_EXIT;
}

/* Another block may have been writing the same record, so its numbers are not trusted. */
static struct place other_place(const struct sighting *sighting)
{
    const uint64_t words[] = {sighting->event.value, sighting->event.base};
    struct place place = {0};
    memcpy(place.sites, words, sizeof place.sites);
    while (place.count < SYNC_PLACE_SITES && --place.sites[place.count] < sighting->plan->sites.count)
        place.count++;
    return place;
}

static struct place own_place(const struct device_event *event)
{
    struct place place = {{event->site}, 1};
    for (; place.count < SYNC_PLACE_SITES && place.count <= event->caller_count; place.count++)
        place.sites[place.count] = event->callers[place.count - 1];
    return place;
}

static void add_place_key(struct text *key, const struct kernel_plan *plan, struct place place)
{
    for (uint32_t i = 0; i < place.count; i++) {
        const struct site *site = &plan->sites.items[place.sites[i]];
        for (const struct image_location *at = site->location; at; at = at->inlined_at)
            text_format(key, " %s:%u:%u", at->file, at->line, at->column);
        if (!site->location)
            text_format(key, " %u", site->ptx_line);
    }
}

/* Either side may be the one that sees it. An undefined value or a skip is one finding, whatever follows. */
void sighting_add_sync_key(struct text *key, const struct sighting *sighting)
{
    AUTO_TEXT struct text own = {0}, other = {0};
    if (fault_of(&sighting->event) != SYNC_INACTIVE_LANE && fault_of(&sighting->event) != SYNC_SKIPPED)
        add_place_key(&own, sighting->plan, own_place(&sighting->event));
    add_place_key(&other, sighting->plan, other_place(sighting));
    bool is_first = strcmp(text_string(&own), text_string(&other)) < 0;
    text_format(key, "%s |%s", text_string(is_first ? &own : &other), text_string(is_first ? &other : &own));
}

static struct stack other_stack(const struct sighting *sighting)
{
    struct place place = other_place(sighting);
    if (!place.count)
        return (struct stack){0};
    struct sighting other = *sighting;
    other.event.site = place.sites[0];
    /* A taint has no calls of its own. Within one function, they are those of its use. */
    if (fault_of(&sighting->event) != SYNC_INACTIVE_LANE ||
        sighting_site(&other)->function != sighting_site(sighting)->function) {
        other.event.caller_count = place.count - 1;
        memcpy(other.event.callers, place.sites + 1, sizeof place.sites - sizeof *place.sites);
    }
    return sighting_stack(&other);
}

static void add_users_line(struct text *text, const struct stack *stack)
{
    uint32_t own = 0;
    while (own + 1 < stack->count && is_toolkit_file(stack->frames[own].file))
        own++;
    if (stack->count && stack->frames[own].file)
        text_format(text, " at %s:%u", basename(stack->frames[own].file), stack->frames[own].line);
    else if (stack->count)
        text_format(text, " at PTX line %u", stack->frames[0].ptx_line);
}

/* For an event that is at what follows from the fault, which is at its other place. */
static void move_to_cause(struct finding *finding)
{
    if (!finding->other_stack.count)
        return;
    stack_release(&finding->stack);
    finding->stack = finding->other_stack;
    finding->other_stack = (struct stack){0};
}

static void describe_inactive_lane(struct finding *finding, uint32_t taint)
{
    AUTO_TEXT struct text detail = {0};
    text_format(&detail, "lane %u %s; the undefined value is %s", taint >> TAINT_LANE_SHIFT & 31,
                taint & TAINT_OUTSIDE_MASK ? "is not in the mask"
                                           : "has exited, or is past the end of the block",
                finding->severity == SEVERITY_ERROR ? "used" : "passed on");
    add_users_line(&detail, &finding->stack);
    finding->detail = text_take(&detail);
    move_to_cause(finding);
}

static void describe_skip(struct finding *finding)
{
    AUTO_TEXT struct text detail = {0};
    text_add(&detail, "this thread waits here, while another goes past and writes memory");
    if (finding->stack.count && !is_toolkit_file(finding->stack.frames[finding->stack.count - 1].file))
        add_users_line(&detail, &finding->stack);
    finding->detail = text_take(&detail);
    finding->remark =
        strdup("every thread that has not returned must reach it: move it out of the branch, or "
               "give the loop the same length in all threads");
    move_to_cause(finding);
}

static char *describe_waits(const struct device_event *event, uint32_t detail)
{
    uint32_t mask = (uint32_t)event->end, other_mask = event->end >> 32;
    switch (fault_of(event)) {
    case SYNC_NOT_IN_MASK:
        return text_new("lane %u is not in mask 0x%08x", detail, mask);
    case SYNC_LANE_ELSEWHERE:
        return text_new("this thread waits for lanes 0x%08x, while lane %u waits elsewhere for lanes 0x%08x",
                        mask, detail, other_mask);
    case SYNC_SPLIT_WARP:
        return text_new("lane %u of the same warp waits at another barrier", detail);
    case SYNC_OTHER_BARRIER:
        return text_new("warp %u of the block waits at another barrier", detail);
    case SYNC_DEADLOCK:
        return text_new("every warp waits, and no barrier has enough of them; warp %u is at another", detail);
    default:
        return text_new("every running warp (%u) waits here, and the barrier expects more", detail);
    }
}

void sighting_describe_sync(struct finding *finding, const struct sighting *sighting)
{
    static const char copies[] = "unsure: they may be the compiler's copies of one barrier; add -lineinfo";
    static const struct {
        const char *message, *doubt;
    } words[SYNC_FAULT_COUNT] = {
        [SYNC_NOT_IN_MASK] = {"a collective's mask leaves out its caller", NULL},
        [SYNC_LANE_ELSEWHERE] = {"a collective waits for a lane that never comes", NULL},
        [SYNC_SPLIT_WARP] = {"a barrier in divergent code", copies},
        [SYNC_OTHER_BARRIER] = {"threads of a block wait at different barriers", copies},
        [SYNC_DEADLOCK] = {"warps of a block wait for each other at different barriers", NULL},
        [SYNC_TOO_FEW] = {"a barrier waits for more threads than the block has", NULL},
        [SYNC_ABANDONED] = {"a barrier counts on threads that have exited",
                            "the kernel hangs unless the GPU releases the barrier"},
        [SYNC_INACTIVE_LANE] = {"a shuffle reads an inactive lane",
                                "the value is not followed further, and may come to nothing"},
        [SYNC_SKIPPED] = {"a barrier that some threads of the block skip", NULL},
    };
    const struct device_event *event = &sighting->event;
    enum sync_fault fault = fault_of(event);
    uint32_t detail = event->size >> SYNC_DETAIL_SHIFT;
    finding->kind = FINDING_SYNC;
    finding->severity = event->outcome == OUTCOME_SYNC ? SEVERITY_ERROR : SEVERITY_NOTE;
    finding->message = strdup(words[fault].message);
    finding->other_stack = other_stack(sighting);
    if (finding->severity == SEVERITY_NOTE && words[fault].doubt)
        finding->remark = strdup(words[fault].doubt);
    for (int axis = 0; axis < 3 && event->size & SYNC_SEEN_AT_EXIT; axis++)
        finding->thread[axis] = (uint16_t)(event->end >> 16 * axis);
    if (fault == SYNC_INACTIVE_LANE)
        describe_inactive_lane(finding, detail << TAINT_LANE_SHIFT);
    else if (fault == SYNC_SKIPPED)
        describe_skip(finding);
    else
        finding->detail = describe_waits(event, detail);
}
