/* The Trace Event Format, which Perfetto opens. Each run is a process, and each stream a thread. */
#include "core/report/json_text.h"
#include "core/report/render.h"
#include "core/trace/analysis.h"
#include "core/trace/trace_json.h"

#include <inttypes.h>

/* Perfetto takes thread 0 for the kernel's idle task, and one with its process's number for the main thread.
 */
enum { FIRST_TRACK = 1000000, MOST_NODES_SHOWN = 100 };

struct track {
    uint64_t stream;
    uint64_t number;
    uint64_t busy_until_ns;
    UT_hash_handle hh;
};

/* A finding, and where its launch is on the timeline. */
struct mark {
    const struct occurrence *finding;
    uint64_t track, time_ns;
};

struct timeline {
    struct text *out;
    const char *separator;
    uint64_t process, last_track;
    /* Of the run at hand. */
    const struct trace *trace;
    uint64_t host_track;
    struct track *tracks;
    struct mark *marks; /* by launch */
    size_t mark_count;
};

static json_t *microseconds(uint64_t nanoseconds)
{
    return json_real((double)nanoseconds / 1000);
}

static struct encoder new_event(const struct timeline *timeline, const char *phase, const char *name,
                                uint64_t track)
{
    struct encoder event = {json_object()};
    encode_string(&event, "ph", phase);
    encode_string(&event, "name", name);
    encode_number(&event, "pid", timeline->process);
    encode_number(&event, "tid", track);
    return event;
}

/* Takes over both. */
static void add_event(struct timeline *timeline, struct encoder event, json_t *arguments)
{
    encode_member(&event, "args", arguments);
    text_add(timeline->out, timeline->separator);
    timeline->separator = ",\n";
    text_add_json(timeline->out, event.json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(event.json);
}

static void add_instant(struct timeline *timeline, const char *category, const char *name, uint64_t track,
                        uint64_t time_ns, json_t *arguments)
{
    struct encoder event = new_event(timeline, "i", name, track);
    encode_string(&event, "cat", category);
    encode_string(&event, "s", "t");
    encode_member(&event, "ts", microseconds(time_ns));
    add_event(timeline, event, arguments);
}

/* `which` is "process_name" or "thread_name". Frees `name`. */
static void add_name(struct timeline *timeline, const char *which, uint64_t track, char *name)
{
    add_event(timeline, new_event(timeline, "M", which, track),
              name ? json_pack("{so}", "name", json_from_bytes(name)) : NULL);
    free(name);
}

static struct track *track_for(struct timeline *timeline, uint64_t stream)
{
    struct track *track;
    HASH_FIND(hh, timeline->tracks, &stream, sizeof stream, track);
    if (track || !(track = calloc(1, sizeof *track)))
        return track;
    *track = (struct track){.stream = stream, .number = ++timeline->last_track};
    HASH_ADD(hh, timeline->tracks, stream, sizeof stream, track);
    if (!track->hh.tbl) {
        free(track);
        return NULL;
    }
    add_name(timeline, "thread_name", track->number, text_new("stream %" PRIu64, stream));
    return track;
}

static void release_tracks(struct timeline *timeline)
{
    struct track *track = timeline->tracks;
    HASH_CLEAR(hh, timeline->tracks);
    for (struct track *next; track; track = next) {
        next = track->hh.next;
        free(track);
    }
}

/* ---- Findings ---- */

static int by_launch(const void *left, const void *right)
{
    const struct occurrence *a = ((const struct mark *)left)->finding,
                            *b = ((const struct mark *)right)->finding;
    return (a->launch > b->launch) - (a->launch < b->launch);
}

static bool list_marks(struct timeline *timeline, const struct run *run)
{
    timeline->mark_count = 0;
    if (!(timeline->marks = calloc(HASH_COUNT(run->occurrences) + 1, sizeof *timeline->marks)))
        return false;
    for (const struct occurrence *each = run->occurrences; each; each = each->hh.next)
        if (each->merged->is_listed)
            timeline->marks[timeline->mark_count++] =
                (struct mark){each, timeline->host_track, each->time_ns};
    qsort(timeline->marks, timeline->mark_count, sizeof *timeline->marks, by_launch);
    return true;
}

/* The host learns of a finding some time after the launch, so its mark is moved there. */
static void place_marks(struct timeline *timeline, uint64_t launch, uint64_t track, uint64_t time_ns)
{
    const struct mark wanted = {.finding = &(struct occurrence){.launch = launch}};
    struct mark *all = timeline->marks, *end = all + timeline->mark_count;
    struct mark *mark = launch ? bsearch(&wanted, all, timeline->mark_count, sizeof *all, by_launch) : NULL;
    while (mark && mark > all && mark[-1].finding->launch == launch)
        mark--;
    for (; mark && mark < end && mark->finding->launch == launch; mark++)
        *mark = (struct mark){mark->finding, track, time_ns};
}

static void add_mark(struct timeline *timeline, const struct mark *mark)
{
    const struct finding seen = occurrence_finding(mark->finding), *finding = &seen;
    AUTO_TEXT struct text name = {0};
    text_format(&name, "%s: %s", severity_name(finding->severity),
                finding->message ? finding->message : finding_kind_spelling(finding));
    struct encoder arguments = {json_object()};
    encode_finding(&arguments, finding);
    add_instant(timeline, "finding", text_string(&name), mark->track, mark->time_ns, arguments.json);
}

/* ---- Operations ---- */

static json_t *operation_arguments(const struct trace *trace, const struct operation *operation,
                                   size_t node_count, bool is_critical)
{
    struct encoder arguments = {json_object()};
    encode_operation(&arguments, trace, operation);
    encode_member(&arguments, "critical", json_boolean(is_critical));
    if (!node_count)
        return arguments.json;
    struct encoder nodes = {json_array()};
    for (size_t i = 1; i <= node_count && i <= MOST_NODES_SHOWN; i++) {
        struct encoder node = {json_object()};
        encode_operation(&node, trace, operation + i);
        encode_element(&nodes, node.json);
    }
    encode_number(&arguments, "node_count", node_count);
    encode_member(&arguments, "nodes", nodes.json);
    return arguments.json;
}

/* A thread's slices may not overlap, as times may by their rounding, or when threads share a stream. */
static void add_operation(struct timeline *timeline, const struct operation *operation, size_t node_count,
                          bool is_critical)
{
    struct track *track = track_for(timeline, operation->stream);
    if (!track) {
        timeline->out->failed = true;
        return;
    }
    uint64_t start = operation->is_timed ? operation->start_ns : operation->time_ns;
    uint64_t end = start + operation->duration_ns;
    start = start > track->busy_until_ns ? start : track->busy_until_ns;
    end = track->busy_until_ns = end > start ? end : start;
    struct encoder event = new_event(timeline, "X", operation->name->text, track->number);
    encode_string(&event, "cat", operation_kind_name(operation->kind));
    encode_member(&event, "ts", microseconds(start));
    encode_member(&event, "dur", microseconds(end - start));
    add_event(timeline, event, operation_arguments(timeline->trace, operation, node_count, is_critical));
    for (size_t i = 0; i <= node_count; i++)
        place_marks(timeline, operation[i].launch, track->number, start + (end - start) / 2);
}

static void add_operations(struct timeline *timeline, const struct trace_analysis *analysis)
{
    const struct trace *trace = timeline->trace;
    const struct trace_name *part = NULL;
    for (size_t i = 0, on_path = 0, node_count; i < trace->count; i += 1 + node_count) {
        const struct operation *operation = &trace->operations[i];
        bool is_critical = on_path < analysis->path_count && analysis->path[on_path] == operation;
        on_path += is_critical;
        if (operation->part && operation->part != part)
            add_instant(timeline, "part", operation->part->text, timeline->host_track, operation->time_ns,
                        json_object());
        part = operation->part;
        node_count = trace_node_count(trace, operation);
        add_operation(timeline, operation, node_count, is_critical);
    }
}

static void add_run(struct timeline *timeline, const struct run *run)
{
    timeline->process++;
    timeline->trace = &run->trace;
    timeline->host_track = ++timeline->last_track;
    AUTO_ANALYSIS struct trace_analysis analysis;
    if (!trace_analyse(&run->trace, (struct trace_filter){0}, &analysis) || !list_marks(timeline, run)) {
        timeline->out->failed = true;
        return;
    }
    add_name(timeline, "process_name", timeline->host_track,
             text_new("%s, process %" PRIu64 " on %s%s", run->program ? run->program : "an unknown program",
                      run->pid, run->host ? run->host : "an unknown host",
                      analysis.checked ? " (times include the checks)" : ""));
    add_name(timeline, "thread_name", timeline->host_track, strdup("host"));
    if (run->trace.metadata)
        add_instant(timeline, "metadata", "metadata", timeline->host_track, 0,
                    trace_metadata_json(&run->trace));
    add_operations(timeline, &analysis);
    for (size_t i = 0; i < timeline->mark_count; i++)
        add_mark(timeline, &timeline->marks[i]);
    free(timeline->marks);
    release_tracks(timeline);
}

void render_timeline(struct text *out, const struct report *report, const struct report_totals *totals)
{
    (void)totals;
    struct timeline timeline = {.out = out, .separator = "\n", .last_track = FIRST_TRACK};
    text_add(out, "{\"traceEvents\":[");
    for (const struct run *run = report->runs; run; run = run->hh.next)
        add_run(&timeline, run);
    text_add(out, "\n],\"displayTimeUnit\":\"ns\"}\n");
}
