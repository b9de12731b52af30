/* Programs depend on these calls for good: add, and never change. */
#include "preload/sessions/sessions.h"

#include "core/report/frames.h"
#include "core/report/text_lines.h"
#include "core/session/printable.h"
#include "core/session/selection.h"
#include "core/session/word_list.h"
#include "preload/process.h"
#include "preload/sessions/calls.h"
#include "preload/sessions/events.h"
#include "preload/sessions/repeats.h"

#include <utlist.h>

_Static_assert((int)GPUDBG_NOTE == SEVERITY_NOTE && (int)GPUDBG_ERROR == SEVERITY_ERROR,
               "severities are numbered alike");

struct gpudbg_session {
    struct events events;
    uint32_t allowed; /* a bit for each kind */
    struct gpudbg_session *prev, *next;
};

static struct gpudbg_session *sessions;

const char *sessions_fault(const struct gpudbg_session *session)
{
    for (const struct gpudbg_session *each = sessions; each; each = each->next)
        if (each == session)
            return NULL;
    return "the session is not open";
}

static const char *open_session(const char *kernel, gpudbg_session **out)
{
    if (!out)
        return "it was given nowhere to put the session";
    *out = NULL;
    if (!kernel || !word_trimmed(word_of(kernel)).length)
        return "the kernel name is empty: give a name, or \"*\" for all";
    if (!kernel_list_valid(kernel))
        return "the kernel name is not a list of name globs, such as gemm*,!*_ref";
    calls_catch_up();
    HOLD(state_lock);
    struct gpudbg_session *session = calloc(1, sizeof *session);
    if (session && events_begin(&session->events, kernel)) {
        DL_APPEND(sessions, session);
        *out = session;
        return NULL;
    }
    if (session)
        events_release(&session->events);
    free(session);
    return calls_out_of_memory;
}

static const char *close_session(gpudbg_session *session)
{
    if (!session)
        return NULL;
    calls_catch_up();
    {
        HOLD(state_lock);
        if (sessions_fault(session))
            return sessions_fault(session);
        DL_DELETE(sessions, session);
    }
    /* Or a later repeat would only be counted with the note. */
    if (session->allowed)
        repeats_forget();
    events_release(&session->events);
    free(session);
    return NULL;
}

/* ---- Adding ---- */

const char *sessions_add(struct gpudbg_session *session, struct finding finding, const char *key)
{
    const char *fault = sessions_fault(session);
    if (!fault)
        return events_add(&session->events, finding, key) ? NULL : calls_out_of_memory;
    finding_release(&finding);
    return fault;
}

static char *copy_of(const char *string)
{
    return string ? strdup(string) : NULL;
}

static struct finding finding_of(const gpudbg_event *event, enum finding_kind kind)
{
    struct finding finding = {
        .kind = kind,
        .severity = (enum severity)event->severity,
        .count = event->count ? event->count : 1,
        .message = strdup(event->message ? event->message : finding_kind_name(kind)),
        .detail = copy_of(event->detail),
        .kernel = copy_of(event->kernel),
        .launch = event->launch,
        .has_thread = event->has_thread,
        .has_address = event->address != 0,
        .address = event->address,
    };
    memcpy(finding.block, event->block, sizeof finding.block);
    memcpy(finding.thread, event->thread, sizeof finding.thread);
    if (event->file && (finding.stack.frames = malloc(sizeof(struct frame))))
        finding.stack.frames[finding.stack.count++] =
            (struct frame){.file = strdup(event->file), .line = event->line};
    return finding;
}

static gpudbg_event event_of(const struct finding *finding, uint64_t count)
{
    gpudbg_event event = {
        .kind = finding_kind_name(finding->kind),
        .severity = (gpudbg_severity)finding->severity,
        .message = finding->message,
        .detail = finding->detail,
        .kernel = finding->kernel,
        .has_thread = finding->has_thread,
        .launch = finding->launch,
        .address = finding->address,
        .count = count,
        .time_ns = finding->time_ns,
    };
    memcpy(event.block, finding->block, sizeof event.block);
    memcpy(event.thread, finding->thread, sizeof event.thread);
    const struct frame *frame = finding->stack.count ? finding_place(finding) : NULL;
    if (frame) {
        event.file = frame->file;
        event.line = frame->line;
    }
    return event;
}

void sessions_note_print(const struct finding *print)
{
    gpudbg_event event = event_of(print, 1);
    for (struct gpudbg_session *session = sessions; session; session = session->next)
        if (events_cover(&session->events, print->kernel))
            events_add(&session->events, finding_of(&event, print->kind), NULL);
}

/* NULL gives FINDING_KIND_COUNT. */
static bool find_kind(const char *name, enum finding_kind *kind)
{
    *kind = 0;
    while (*kind < FINDING_KIND_COUNT && !(name && word_is(word_of(name), finding_kind_name(*kind))))
        ++*kind;
    return !name || *kind < FINDING_KIND_COUNT;
}

#define X(name, spelling) " " spelling
static const char unknown_kind[] = "the kind is not one of:" FINDING_KINDS(X);
#undef X

static const char *add_event(gpudbg_session *session, const gpudbg_event *event)
{
    enum finding_kind kind;
    if (!event)
        return "it was given no event";
    if (!event->kind || !find_kind(event->kind, &kind))
        return unknown_kind;
    if ((unsigned)event->severity >= SEVERITY_COUNT)
        return "the severity is not a gpudbg_severity";
    calls_catch_up();
    HOLD(state_lock);
    return sessions_add(session, finding_of(event, kind), NULL);
}

/* ---- Allowing ---- */

static bool is_allowed(const struct finding *finding)
{
    for (const struct gpudbg_session *each = sessions; each; each = each->next)
        if (each->allowed >> finding->kind & 1 && events_cover(&each->events, finding->kernel))
            return true;
    return false;
}

static const char *allow_events(gpudbg_session *session, const char *kind_name)
{
    enum finding_kind kind;
    if (!kind_name || !find_kind(kind_name, &kind))
        return unknown_kind;
    if (!process_has_session())
        return calls_out_of_memory;
    repeats_forget();
    HOLD(state_lock);
    if (sessions_fault(session))
        return sessions_fault(session);
    session->allowed |= 1U << kind;
    session_set_allowance(process.session, is_allowed);
    return NULL;
}

/* ---- Asking ---- */

/* Needs the state lock. */
static const char *find_events(const gpudbg_session *session, const char *kind_name, struct event_list *list)
{
    enum finding_kind kind;
    if (!find_kind(kind_name, &kind))
        return unknown_kind;
    if (sessions_fault(session))
        return sessions_fault(session);
    *list = events_list(&session->events, kind);
    return list->items ? NULL : calls_out_of_memory;
}

static const char *list_events(const gpudbg_session *session, const char *kind, gpudbg_event *out,
                               size_t room, size_t *count)
{
    if (!count || (room && !out))
        return "it was given nowhere to put the events or their count";
    calls_catch_up();
    HOLD(state_lock);
    struct event_list list = {0};
    const char *fault = find_events(session, kind, &list);
    for (size_t i = 0; i < list.count && i < room; i++)
        out[i] = event_of(list.items[i].finding, list.items[i].count);
    *count = list.count;
    free(list.items);
    return fault;
}

static const char *count_events(const gpudbg_session *session, const char *kind, gpudbg_counts *out)
{
    if (!out)
        return "it was given nowhere to put the counts";
    calls_catch_up();
    HOLD(state_lock);
    struct event_list list = {0};
    const char *fault = find_events(session, kind, &list);
    struct tally tally = events_tally(list);
    *out = (gpudbg_counts){.total = list.count,
                           .errors = tally.by_severity[SEVERITY_ERROR],
                           .warnings = tally.by_severity[SEVERITY_WARNING],
                           .notes = tally.by_severity[SEVERITY_NOTE]};
    for (size_t i = 0; i < list.count; i++)
        out->times += list.items[i].count;
    free(list.items);
    return fault;
}

static void render_counts(struct text *out, const char *kernels, struct event_list list)
{
    struct tally tally = events_tally(list);
    render_kinds(out, &tally);
    text_add(out, "gpudbg: session on ");
    text_add_printable(out, kernels);
    text_add(out, ": ");
    text_add_count(out, list.count, "event: ", "events: ");
    text_add_count(out, tally.by_severity[SEVERITY_ERROR], "error, ", "errors, ");
    text_add_count(out, tally.by_severity[SEVERITY_WARNING], "warning, ", "warnings, ");
    text_add_count(out, tally.by_severity[SEVERITY_NOTE], "note\n", "notes\n");
}

static const char *report_session(const gpudbg_session *session, char **out)
{
    calls_catch_up();
    HOLD(state_lock);
    struct event_list list = {0};
    const char *fault = find_events(session, NULL, &list);
    if (fault)
        return fault;
    AUTO_TEXT struct text text = {0};
    events_render(&text, list);
    render_counts(&text, session->events.kernels, list);
    free(list.items);
    return calls_give_text(&text, out);
}

/* clang-format off */
DEFINE_ANSWER(open_session, (const char *kernel, gpudbg_session **session),
              calls_refuse_if(call, open_session(kernel, session)))
DEFINE_ANSWER(allow_events, (gpudbg_session *session, const char *kind),
              calls_refuse_if(call, allow_events(session, kind)))
DEFINE_ANSWER(close_session, (gpudbg_session *session), calls_refuse_if(call, close_session(session)))
DEFINE_ANSWER(add_event, (gpudbg_session *session, const gpudbg_event *event),
              calls_refuse_if(call, add_event(session, event)))
DEFINE_ANSWER(list_events,
              (const gpudbg_session *session, const char *kind, gpudbg_event *events, size_t room, size_t *count),
              calls_refuse_if(call, list_events(session, kind, events, room, count)))
DEFINE_ANSWER(count_events, (const gpudbg_session *session, const char *kind, gpudbg_counts *counts),
              calls_refuse_if(call, count_events(session, kind, counts)))
DEFINE_ANSWER(report_session, (const gpudbg_session *session, char **text),
              calls_refuse_if(call, report_session(session, text)))
/* clang-format on */
