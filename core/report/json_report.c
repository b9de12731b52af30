#include "core/inspect/buffer_json.h"
#include "core/report/encode.h"
#include "core/report/json_text.h"
#include "core/report/render.h"
#include "core/trace/trace_json.h"

static json_t *findings_json(const struct report *report)
{
    struct encoder findings = {json_array()};
    for (const struct run *run = report->runs; run; run = run->hh.next) {
        for (const struct logged_finding *entry = run->findings; entry; entry = entry->hh.next) {
            struct encoder object = {json_object()};
            encode_finding(&object, &entry->finding);
            encode_string(&object, "session", run->session);
            encode_element(&findings, object.json);
        }
    }
    return findings.json;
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
        encode_string(&object, "session", run->session);
        encode_string(&object, "program", run->program);
        encode_number(&object, "pid", run->pid);
        encode_string(&object, "host", run->host);
        encode_member(&object, "complete", json_boolean(run->complete));
        encode_element(&runs, object.json);
    }
    return runs.json;
}

void render_json_report(struct text *out, const struct report *report, const struct report_totals *totals)
{
    struct encoder whole = {json_object()}, coverage = {json_object()};
    encode_coverage(&coverage, &totals->coverage);
    encode_member(&whole, "findings", findings_json(report));
    encode_member(&whole, "coverage", coverage.json);
    encode_buffers(&whole, report);
    encode_member(&whole, "traces", traces_json(report));
    encode_member(&whole, "complete", json_boolean(!totals->incomplete_runs));
    encode_member(&whole, "runs", runs_json(report));
    encode_number(&whole, "damaged_lines", report->damaged_lines);
    encode_number(&whole, "unknown_records", report->unknown_records);
    /* ASCII, so that no control character reaches a terminal. */
    text_add_json(out, whole.json, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    text_add(out, "\n");
    json_decref(whole.json);
}
