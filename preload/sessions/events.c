#include "preload/sessions/events.h"

#include "core/report/text_lines.h"
#include "core/session/selection.h"
#include "preload/process.h"

#include <uthash.h>

struct own_event {
    struct finding finding;
    char *key;
    UT_hash_handle hh;
};

static const struct finding *next_finding(const struct finding *finding)
{
    return process.session ? session_next(process.session, finding) : NULL;
}

static size_t finding_count(void)
{
    size_t count = 0;
    for (const struct finding *finding = NULL; (finding = next_finding(finding));)
        count++;
    return count;
}

bool events_begin(struct events *events, const char *kernels)
{
    /* Findings have only the demangled name. */
    *events = (struct events){kernels ? kernel_list_demangle(kernels) : NULL,
                              calloc(finding_count() + 1, sizeof(uint64_t)), 0, NULL};
    for (const struct finding *finding = NULL; events->before && (finding = next_finding(finding));)
        events->before[events->before_count++] = finding->count;
    return events->before && (!kernels || events->kernels);
}

static struct own_event *new_event(struct events *events, const char *key)
{
    struct own_event *event = calloc(1, sizeof *event);
    if (event && (event->key = key ? strdup(key) : text_new("%u", HASH_COUNT(events->own))))
        HASH_ADD_KEYPTR(hh, events->own, event->key, strlen(event->key), event);
    if (event && event->hh.tbl)
        return event;
    free(event ? event->key : NULL);
    free(event);
    return NULL;
}

bool events_add(struct events *events, struct finding finding, const char *key)
{
    struct own_event *event = NULL;
    if (key)
        HASH_FIND_STR(events->own, key, event);
    if (event) {
        event->finding.count += finding.count;
    } else if ((event = new_event(events, key))) {
        event->finding = finding;
        event->finding.time_ns = process.session ? session_time(process.session) : 0;
        return true;
    }
    finding_release(&finding);
    return event;
}

void events_release(struct events *events)
{
    struct own_event *event = events->own;
    HASH_CLEAR(hh, events->own);
    for (struct own_event *next; event; event = next) {
        next = event->hh.next;
        finding_release(&event->finding);
        free(event->key);
        free(event);
    }
    free(events->kernels);
    free(events->before);
    *events = (struct events){0};
}

bool events_cover(const struct events *events, const char *kernel)
{
    return kernel_list_selects(events->kernels, kernel ? kernel : "");
}

static void add_if_wanted(struct event_list *list, struct event event, enum finding_kind kind)
{
    if (kind == FINDING_KIND_COUNT || event.finding->kind == kind)
        list->items[list->count++] = event;
}

struct event_list events_list(const struct events *events, enum finding_kind kind)
{
    struct event_list list = {calloc(finding_count() + HASH_COUNT(events->own) + 1, sizeof *list.items), 0};
    const struct own_event *own = events->own;
    const struct finding *found = next_finding(NULL);
    for (size_t index = 0; list.items && (own || found);) {
        if (own && (!found || own->finding.time_ns < found->time_ns)) {
            add_if_wanted(&list, (struct event){&own->finding, own->finding.count}, kind);
            own = own->hh.next;
            continue;
        }
        uint64_t before = index < events->before_count ? events->before[index] : 0;
        if (found->count > before && events_cover(events, found->kernel))
            add_if_wanted(&list, (struct event){found, found->count - before}, kind);
        found = next_finding(found);
        index++;
    }
    return list;
}

/* It owns nothing. */
static struct finding as_counted(struct event event)
{
    struct finding finding = *event.finding;
    finding.count = event.count;
    return finding;
}

struct tally events_tally(struct event_list list)
{
    struct tally tally = {0};
    for (size_t i = 0; i < list.count; i++) {
        struct finding finding = as_counted(list.items[i]);
        tally_add(&tally, &finding);
    }
    return tally;
}

void events_render(struct text *out, struct event_list list)
{
    out->failed |= !list.items;
    for (size_t i = 0; list.items && i < list.count; i++) {
        struct finding finding = as_counted(list.items[i]);
        render_finding(out, &finding);
    }
}
