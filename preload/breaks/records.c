/* Takes the hits that kernels have sent. */
#include "core/breaks/value_text.h"
#include "core/session/events.h"
#include "core/session/names.h"
#include "preload/breaks/channel.h"
#include "preload/breaks/points.h"
#include "preload/process.h"
#include "preload/watch.h"

static const char *access_name(unsigned flags)
{
    return !(flags & PROBE_WRITES) ? "read" : flags & PROBE_READS ? "atomic update" : "write";
}

static void describe_values(struct finding *hit, const struct point *point, const struct site *site,
                            const struct probe_record *record)
{
    if (point->kind == POINT_WATCH || point->kind == POINT_NONFINITE) {
        hit->message = point->kind == POINT_NONFINITE
                           ? strdup("a value that is not finite is stored")
                           : text_new("%s of %u byte%s", access_name(record->flags), record->event.size,
                                      record->event.size == 1 ? "" : "s");
        hit_describe_access(hit, record->event.value, record->flags, record->values, site->values.items->type,
                            site->values.items->bytes);
        return;
    }
    bool has_variable = false;
    for (uint32_t i = 0; i < site->values.count; i++) {
        finding_add_value(hit, &site->values.items[i], record->values[i]);
        has_variable |= site->values.items[i].variable != NULL;
    }
    if (!has_variable)
        hit->remark = strdup("no register here has a variable's name: only a build with -G records those");
}

/* Unrolled copies of a line are one place, and so is all of a breakpoint in one kernel. */
static void add_place(struct text *place, const struct kernel_plan *plan, const struct site *site,
                      const struct point *point)
{
    text_format(place, "%s %u", plan->name, site->access.flags);
    for (const struct image_location *at = site->location; at && point->kind == POINT_WATCH;
         at = at->inlined_at)
        text_format(place, " %s:%u", at->file, at->line);
    if (!site->location)
        text_format(place, " %u", site->ptx_line);
}

static void take_record(struct channel *channel, struct slot *slot, const struct probe_record *record)
{
    const struct device_event *event = &record->event;
    const struct instance *instance = instance_with_id(event->kernel);
    const struct kernel_plan *plan = instance ? instance->kernel->plan : NULL;
    struct point *point = point_with_id(record->point);
    if (!plan || !point || point->has_fired || !event_is_sound(event, plan))
        return;
    const struct site *site = &plan->sites.items[event->site];
    if (site->kind != SITE_PROBE ||
        (site->access.flags != 0) != (point->kind == POINT_WATCH || point->kind == POINT_NONFINITE))
        return;
    channel->may_have_more = true;
    if (slot->counted && !pause_is_wanted())
        return;
    struct finding hit = {.kernel = demangle(plan->name),
                          .launch = event->launch,
                          .has_thread = true,
                          .stack = sighting_stack(&(struct sighting){.event = *event, .plan = plan})};
    memcpy(hit.block, event->block, sizeof hit.block);
    memcpy(hit.thread, event->thread, sizeof hit.thread);
    describe_values(&hit, point, site, record);
    AUTO_TEXT struct text place = {0};
    add_place(&place, plan, site, point);
    struct finding *finding =
        hits_add(point, text_string(&place), hit, watch_launch_stack(event->launch), !slot->counted);
    if (point->kind == POINT_NONFINITE) {
        point_set_enabled(point, false);
        point->has_fired = true;
    } else if (!slot->counted) {
        *slot = (struct slot){finding, point, 1};
        channel->has_hits = true;
    }
}

static int compare_ages(const void *a, const void *b, void *records)
{
    const struct device_event *first = &((const struct probe_record *)records)[*(const uint16_t *)a].event;
    const struct device_event *second = &((const struct probe_record *)records)[*(const uint16_t *)b].event;
    if (first->launch != second->launch)
        return first->launch < second->launch ? -1 : 1;
    return (first->site > second->site) - (first->site < second->site);
}

void records_take(struct channel *channel)
{
    struct probe_inbox *inbox = channel->inbox;
    uint16_t ready[PROBE_SLOTS];
    uint32_t count = 0;
    for (uint32_t i = 0; i < PROBE_SLOTS; i++)
        if (__atomic_load_n(&inbox->ready[i], __ATOMIC_ACQUIRE) != inbox->taken[i])
            ready[count++] = i;
    qsort_r(ready, count, sizeof *ready, compare_ages, inbox->records);
    for (const uint16_t *i = ready; i < ready + count; i++) {
        take_record(channel, &channel->slots[*i], &inbox->records[*i]);
        __atomic_store_n(&inbox->taken[*i], inbox->ready[*i], __ATOMIC_RELEASE);
    }
    if (__atomic_load_n(&inbox->overflowed, __ATOMIC_RELAXED))
        hits_note(NULL,
                  "breakpoints and watchpoints were hit in too many places; hits in further ones are lost");
}
