#include "core/inspect/buffer_json.h"
#include "core/report/encode.h"
#include "core/report/json_text.h"
#include "core/report/render.h"
#include "core/report/suppressions_json.h"
#include "core/trace/trace_json.h"

static void encode_run_name(struct encoder *object, const struct run *run)
{
    encode_string(object, "session", run->session);
    if (run->rank.is_known)
        encode_number(object, "rank", run->rank.number);
}

static json_t *occurrences_json(const struct logged_finding *entry)
{
    struct encoder list = {json_array()};
    for (const struct occurrence *each = entry->occurrences; each; each = each->next) {
        struct encoder object = {json_object()};
        encode_run_name(&object, each->run);
        encode_number(&object, "id", each->id);
        encode_number(&object, "count", each->count);
        encode_if_known(&object, "launch", each->launch);
        encode_element(&list, object.json);
    }
    return list.json;
}

json_t *finding_ranks_json(const struct logged_finding *entry)
{
    AUTO_FREE uint64_t *ranks = calloc(entry->run_count, sizeof *ranks);
    struct encoder list = {ranks ? json_array() : NULL};
    size_t count = 0;
    for (const struct occurrence *each = entry->occurrences; ranks && each; each = each->next)
        if (each->run->rank.is_known)
            ranks[count++] = each->run->rank.number;
    count = ranks ? numbers_sort(ranks, count) : 0;
    for (size_t i = 0; i < count; i++)
        encode_element(&list, json_integer((json_int_t)(ranks[i] & INT64_MAX)));
    return list.json;
}

/* One at a time, since a JSON tree takes many times the room of its text. */
static void add_findings(struct text *out, const struct report *report)
{
    text_add(out, "  \"findings\": [");
    for (const struct logged_finding *entry = report->findings; entry; entry = entry->next) {
        struct encoder object = {json_object()};
        encode_finding(&object, &entry->finding);
        encode_string(&object, "session", entry->occurrences->run->session);
        encode_member(&object, "ranks", finding_ranks_json(entry));
        encode_member(&object, "runs", occurrences_json(entry));
        text_add(out, entry == report->findings ? "\n    " : ",\n    ");
        text_add_json(out, object.json, JSON_ENSURE_ASCII);
        json_decref(object.json);
    }
    text_add(out, report->findings ? "\n  ]," : "],");
}

static void encode_buffers(struct encoder *whole, const struct report *report)
{
    struct encoder buffers = {json_array()}, inspection = {json_object()};
    struct inspection_gaps gaps = {0};
    for (const struct run *run = report->runs; run; run = run->hh.next) {
        for (const struct buffer_record *record = run->buffers.records; record; record = record->hh.next) {
            struct encoder object = {json_object()};
            encode_buffer_record(&object, record);
            encode_string(&object, "session", run->session);
            encode_element(&buffers, object.json);
        }
        gaps.unlisted_buffers += run->buffers.gaps.unlisted_buffers;
        gaps.missed_scans += run->buffers.gaps.missed_scans;
    }
    encode_inspection_gaps(&inspection, &gaps);
    encode_member(whole, "buffers", buffers.json);
    encode_member(whole, "inspection", inspection.json);
}

static json_t *traces_json(const struct report *report)
{
    struct encoder traces = {json_array()};
    for (const struct run *run = report->runs; run; run = run->hh.next) {
        struct encoder object = {json_object()};
        encode_string(&object, "session", run->session);
        encode_trace_summary(&object, &run->trace);
        encode_element(&traces, object.json);
    }
    return traces.json;
}

static json_t *runs_json(const struct report *report)
{
    struct encoder runs = {json_array()};
    for (const struct run *run = report->runs; run; run = run->hh.next) {
        struct encoder object = {json_object()};
        encode_run_name(&object, run);
        encode_string(&object, "program", run->program);
        encode_number(&object, "pid", run->pid);
        encode_string(&object, "host", run->host);
        encode_member(&object, "complete", json_boolean(run->complete));
        if (!run->complete && run->in_flight.latest) {
            struct encoder in_flight = {json_object()};
            encode_in_flight(&in_flight, &run->in_flight);
            encode_member(&object, "in_flight", in_flight.json);
        }
        encode_element(&runs, object.json);
    }
    return runs.json;
}

void render_json_report(struct text *out, const struct report *report, const struct report_totals *totals)
{
    struct encoder whole = {json_object()}, coverage = {json_object()};
    encode_coverage(&coverage, &totals->coverage);
    encode_member(&whole, "coverage", coverage.json);
    encode_buffers(&whole, report);
    encode_member(&whole, "traces", traces_json(report));
    encode_member(&whole, "complete", json_boolean(!totals->incomplete_runs));
    encode_member(&whole, "runs", runs_json(report));
    encode_number(&whole, "damaged_lines", report->damaged_lines);
    encode_number(&whole, "unknown_records", report->unknown_records);
    encode_number(&whole, "filtered", report->filtered);
    encode_number(&whole, "unlisted", tally_total(&report->unlisted));
    if (totals->suppressions.path) {
        struct encoder suppressions = {json_object()};
        encode_suppressions(&suppressions, &totals->suppressions);
        encode_member(&whole, "suppressions", suppressions.json);
    }
    text_add(out, "{\n");
    add_findings(out, report);
    /* ASCII, so that no control character reaches a terminal. */
    text_add_json(out, whole.json, JSON_INDENT(2) | JSON_ENSURE_ASCII | JSON_EMBED);
    text_add(out, "}\n");
    json_decref(whole.json);
}
