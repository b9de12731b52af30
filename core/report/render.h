/* Whole reports, from logs that have been read. A failed allocation sets `out->failed`. */
#pragma once

#include "core/base/text.h"
#include "core/report/log_reader.h"

void render_text_report(struct text *out, const struct report *report, const struct report_totals *totals);
void render_json_report(struct text *out, const struct report *report, const struct report_totals *totals);
/* core/trace/timeline.c */
void render_timeline(struct text *out, const struct report *report, const struct report_totals *totals);
