/* The parts of the HTML page. It has no script and loads nothing, so it opens anywhere. */
#pragma once

#include "core/report/markup.h"
#include "core/report/render.h"

/* Adds `string` as text between two pieces of markup. */
void html_add_between(struct text *out, const char *before, const char *string, const char *after);
/* The same for printable lines, which it empties. Nothing if there are none. */
void html_move_between(struct text *out, const char *before, struct text *lines, const char *after);
/* Adds a kernel's short name, with the whole as its tooltip. */
void html_add_kernel(struct text *out, const char *kernel);

/* Each adds a section, if the report has anything for it. */
void html_add_findings(struct text *out, const struct report *report);
void html_add_timelines(struct text *out, const struct report *report);
void html_add_buffers(struct text *out, const struct report *report);

/* Each adds a figure, if the finding has what it needs. */
void html_add_access_figure(struct text *out, const struct finding *finding);
void html_add_blocks_figure(struct text *out, const struct finding *finding);
void html_add_ranks_figure(struct text *out, const struct logged_finding *entry);
