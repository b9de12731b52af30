#include "core/inspect/buffer_text.h"
#include "core/report/render.h"
#include "core/report/text_lines.h"
#include "core/session/printable.h"
#include "core/trace/trace_text.h"

#include <inttypes.h>

static void add_run_heading(struct text *out, const struct run *run, uint64_t number)
{
    text_format(out, "gpudbg: run %" PRIu64 ": ", number);
    text_add_printable(out, run->program ? run->program : "an unknown program");
    text_format(out, ", process %" PRIu64 " on ", run->pid);
    text_add_printable(out, run->host ? run->host : "an unknown host");
    text_add(out, run->complete ? "\n" : ", incomplete\n");
}

static void add_caveats(struct text *out, const struct report *report, const struct report_totals *totals)
{
    if (totals->runs > 1)
        text_format(out, "gpudbg: this report covers %" PRIu64 " runs\n", totals->runs);
    if (totals->incomplete_runs) {
        text_add(out, "gpudbg: incomplete: ");
        if (totals->runs > 1)
            text_add_count(out, totals->incomplete_runs, "run", "runs");
        else
            text_add(out, "the run");
        text_add(out, " had not exited normally when the log ended, so counts are lower bounds\n");
    }
    if (report->damaged_lines) {
        text_add(out, "gpudbg: skipped ");
        text_add_count(out, report->damaged_lines, "cut or damaged line\n", "cut or damaged lines\n");
    }
    if (report->unknown_records) {
        text_add(out, "gpudbg: ignored ");
        text_add_count(out, report->unknown_records, "record", "records");
        text_add(out, " of a type that this version does not know\n");
    }
}

void render_text_report(struct text *out, const struct report *report, const struct report_totals *totals)
{
    uint64_t number = 1;
    for (const struct run *run = report->runs; run; run = run->hh.next, number++) {
        if (totals->runs > 1 && (run->findings || run->buffers.records || run->trace.count || !run->complete))
            add_run_heading(out, run, number);
        for (const struct logged_finding *entry = run->findings; entry; entry = entry->hh.next)
            render_finding(out, &entry->finding);
        render_ledger(out, &run->buffers, SIZE_MAX);
        if (run->trace.count)
            render_trace(out, &run->trace, SIZE_MAX);
    }
    add_caveats(out, report, totals);
    render_summary(out, &totals->tally, &totals->coverage, NULL);
}
