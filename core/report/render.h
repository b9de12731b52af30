/* Whole reports, from logs that have been read. A failed allocation sets `out->failed`. */
#pragma once

#include "core/base/text.h"
#include "core/report/report.h"

typedef void report_renderer(struct text *out, const struct report *report,
                             const struct report_totals *totals);

report_renderer render_text_report, render_json_report, render_sarif_report, render_junit_report,
    render_html_report;
/* core/trace/timeline.c */
report_renderer render_timeline;
/* A rule for each error and warning, to add to a file of suppressions. Gives how many. */
size_t render_new_suppressions(struct text *out, const struct report *report);

/* ---- Parts of the text report, which the others use too ---- */

/* With the runs that had it, if the report has several. */
void render_logged_finding(struct text *out, const struct report *report, const struct logged_finding *entry);
/* All that follows the findings. */
report_renderer render_text_ending;
/* The runs that did not end, with what they had in flight. */
report_renderer render_incomplete_runs;
/* What was skipped or left out. */
report_renderer render_caveats;

/* Adds "rank 3", or "process 4711 on node1". */
void text_add_run(struct text *out, const struct run *run);
/* Adds "ranks 0-3, 7", or "processes 4711-4712". */
void text_add_runs(struct text *out, const struct run *const *runs, size_t count);
void text_add_runs_of(struct text *out, const struct logged_finding *entry);

/* Sorted. NULL when memory runs out. */
json_t *finding_ranks_json(const struct logged_finding *entry);
