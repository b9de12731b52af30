#include "core/report/html.h"
#include "core/report/text_lines.h"

#include <inttypes.h>
#include <time.h>

enum { MOST_PRINTS = 2000, MOST_ROWS = 1000 };

/* page.css */
extern const unsigned char page_style[];

void html_add_between(struct text *out, const char *before, const char *string, const char *after)
{
    text_add(out, before);
    text_add_markup(out, string);
    text_add(out, after);
}

void html_move_between(struct text *out, const char *before, struct text *lines, const char *after)
{
    bool has_any = lines->length;
    text_add(out, has_any ? before : "");
    text_move_markup(out, lines);
    text_add(out, has_any ? after : "");
}

void html_add_kernel(struct text *out, const char *kernel)
{
    struct text name = {0};
    text_add_kernel(&name, kernel);
    html_add_between(out, "<code title=\"", kernel, "\">");
    html_move_between(out, "", &name, "");
    text_add(out, "</code>");
}

/* The page has no need of the program's name on each line. */
static void add_lines(struct text *out, const char *before, struct text *lines, const char *after)
{
    static const char lead[] = "gpudbg: ";
    struct text bare = {.failed = lines->failed};
    for (char *rest = lines->data, *line; (line = strsep(&rest, "\n")) && rest;)
        text_format(&bare, "%s\n", line + (starts_with(line, lead) ? strlen(lead) : 0));
    text_release(lines);
    html_move_between(out, before, &bare, after);
}

/* ---- The top ---- */

static void add_head(struct text *out, const struct report_totals *totals)
{
    text_add(out,
             "<!DOCTYPE html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n"
             "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; style-src "
             "'unsafe-inline'\">\n"
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n<title>gpudbg: ");
    text_add_count(out, totals->tally.by_severity[SEVERITY_ERROR], "error, ", "errors, ");
    text_add_count(out, totals->tally.by_severity[SEVERITY_WARNING], "warning", "warnings");
    text_format(out, "</title>\n<style>\n%s</style>\n</head>\n<body>\n", page_style);
}

static void add_time(struct text *out, const char *lead, uint64_t seconds)
{
    struct tm parts;
    char words[64];
    if (seconds && gmtime_r(&(time_t){(time_t)seconds}, &parts) &&
        strftime(words, sizeof words, "%Y-%m-%d %H:%M:%S UTC", &parts))
        text_format(out, "%s%s", lead, words);
}

static void add_tile(struct text *out, const char *style, uint64_t count, const char *one, const char *many)
{
    text_format(out, "<div class=\"tile %s\"><b>%" PRIu64 "</b>%s</div>\n", count ? style : "", count,
                count == 1 ? one : many);
}

static void add_header(struct text *out, const struct report *report, const struct report_totals *totals)
{
    const uint64_t *found = totals->tally.by_severity;
    const struct coverage *coverage = &totals->coverage;
    const struct run *first = report->runs;
    html_add_between(out, "<header>\n<p class=\"brand\">gpudbg report</p>\n<h1>",
                     first && first->program ? basename(first->program) : "an unknown program",
                     "</h1>\n<p class=\"dim\">");
    text_add_count(out, totals->runs, "process", "processes");
    add_time(out, ", started ", first ? first->start_time : 0);
    if (first && first->checks)
        html_add_between(out, "; checks: ", first->checks, "");
    text_add(out, "</p>\n<div class=\"tiles\">\n");
    add_tile(out, "error", found[SEVERITY_ERROR], "error", "errors");
    add_tile(out, "warning", found[SEVERITY_WARNING], "warning", "warnings");
    add_tile(out, "note", found[SEVERITY_NOTE], "note", "notes");
    text_format(out,
                "<a class=\"tile %s\" href=\"#coverage\"><b>%" PRIu64 " of %" PRIu64
                "</b>launches checked</a>\n",
                coverage->checked && coverage->checked == coverage->launches ? "good" : "warning",
                coverage->checked, coverage->launches);
    text_add(out, "</div>\n</header>\n<main>\n");
}

/* ---- Sections ---- */

static void add_prints(struct text *out, const struct report *report)
{
    struct text lines = {0};
    uint64_t count = 0;
    for (const struct logged_finding *entry = report->findings; entry; entry = entry->next)
        if (entry->finding.kind == FINDING_PRINTF && count++ < MOST_PRINTS)
            render_logged_finding(&lines, report, entry);
    if (count > MOST_PRINTS)
        text_format(&lines, "and %" PRIu64 " more, which the text report has\n", count - MOST_PRINTS);
    add_lines(out, "<section id=\"prints\">\n<h2>Prints</h2>\n<pre class=\"card long\">", &lines,
              "</pre>\n</section>\n");
}

static void add_gaps(struct text *out, const struct coverage *coverage)
{
    text_add(out,
             "<div class=\"long\"><table>\n<tr><th>Kernel<th class=\"number\">Launches<th>Checked<th>Why\n");
    for (const struct coverage_gap *gap = coverage->gaps; gap && gap < coverage->gaps + coverage->gap_count;
         gap++) {
        text_add(out, "<tr><td>");
        html_add_kernel(out, gap->kernel);
        text_format(out, "<td class=\"number\">%" PRIu64 "<td>%s", gap->launches,
                    gap->partial ? "in&nbsp;part" : "no");
        html_add_between(out, "<td>", gap->reason, "\n");
    }
    text_add(out, "</table></div>\n");
}

static void add_coverage(struct text *out, const struct coverage *coverage)
{
    uint64_t seen = coverage->checked + coverage->partial;
    const struct {
        const char *style, *label;
        uint64_t launches;
    } shares[] = {{"good", "checked", coverage->checked},
                  {"note", "checked in part", coverage->partial},
                  {"warning", "unchecked", coverage->launches > seen ? coverage->launches - seen : 0}};
    text_add(out, "<section id=\"coverage\">\n<h2>Coverage</h2>\n<div class=\"card\">\n<div class=\"bar\">");
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        if (shares[i].launches)
            text_format(out, "<i class=\"%s\" style=\"flex:%" PRIu64 "\"></i>", shares[i].style,
                        shares[i].launches);
    text_add(out, "</div>\n<p class=\"legend\">");
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        text_format(out, "<span class=\"%s\">%" PRIu64 " %s</span>", shares[i].style, shares[i].launches,
                    shares[i].label);
    text_add(out, "</p>\n");
    if (coverage->dropped_prints)
        text_format(out, "<p>Prints that the log had no room for: %" PRIu64 "</p>\n",
                    coverage->dropped_prints);
    if (coverage->gap_count)
        add_gaps(out, coverage);
    text_add(out, "</div>\n</section>\n");
}

static void add_run(struct text *out, const struct run *run)
{
    text_add(out, "<tr><td class=\"number\">");
    if (run->rank.is_known)
        text_format(out, "%" PRIu64, run->rank.number);
    html_add_between(out, "<td>", run->host, "");
    text_format(out, "<td class=\"number\">%" PRIu64, run->pid);
    html_add_between(out, "<td><code>", run->program, "</code>");
    text_format(out, "<td class=\"number\">%" PRIu64 " of %" PRIu64 "<td>%s\n", run->coverage.checked,
                run->coverage.launches, run->complete ? "exited" : "<b class=\"warning\">incomplete</b>");
}

static void add_runs(struct text *out, const struct report *report)
{
    text_add(out, "<section id=\"runs\">\n<h2>Processes</h2>\n<div class=\"card long\"><table>\n"
                  "<tr><th class=\"number\">Rank<th>Host<th class=\"number\">Process<th>Program"
                  "<th class=\"number\">Launches checked<th>End\n");
    size_t count = 0;
    for (const struct run *run = report->runs; run; run = run->hh.next)
        if (count++ < MOST_ROWS)
            add_run(out, run);
    if (count > MOST_ROWS)
        text_format(out, "<tr><td colspan=\"6\">and %zu more\n", count - MOST_ROWS);
    text_add(out, "</table></div>\n</section>\n");
}

void render_html_report(struct text *out, const struct report *report, const struct report_totals *totals)
{
    struct text lines = {0};
    add_head(out, totals);
    add_header(out, report, totals);
    render_incomplete_runs(&lines, report, totals);
    add_lines(out, "<pre class=\"card notice warning\" id=\"incomplete\">", &lines, "</pre>\n");
    render_caveats(&lines, report, totals);
    add_lines(out, "<pre class=\"card notice note\">", &lines, "</pre>\n");
    html_add_findings(out, report);
    add_prints(out, report);
    html_add_timelines(out, report);
    html_add_buffers(out, report);
    add_coverage(out, &totals->coverage);
    add_runs(out, report);
    text_add(out, "</main>\n<footer class=\"dim\">gpudbg " GPUDBG_VERSION "</footer>\n</body>\n</html>\n");
}
