/* A lane for each stream, with the critical path picked out. */
#include "core/report/html.h"
#include "core/report/text_lines.h"
#include "core/trace/analysis.h"
#include "core/trace/trace_text.h"

#include <inttypes.h>
#include <math.h>

enum { WIDTH = 1040, LEFT = 80, RIGHT = WIDTH - 10, TOP = 16, LANE = 30, BAR = 20, MOST_LANES = 16 };
enum { MOST_TIMELINES = 8, MOST_KERNELS = 20, MOST_MARKS = 200, LETTER_WIDTH = 7 };

struct chart {
    struct text *out;
    const struct trace *trace;
    uint64_t start_ns, end_ns;
    struct lane {
        uint64_t stream;
        double drawn_to[2]; /* off the path and on it */
    } lanes[MOST_LANES];
    size_t lane_count;
    bool has_more_streams; /* which share the last lane */
};

static uint64_t start_of(const struct operation *operation)
{
    return operation->is_timed ? operation->start_ns : operation->time_ns;
}

static bool is_drawn(const struct operation *operation)
{
    return !operation->graph && !operation->is_folded;
}

static size_t lane_of(struct chart *chart, uint64_t stream)
{
    for (size_t i = 0; i < chart->lane_count; i++)
        if (chart->lanes[i].stream == stream)
            return i;
    chart->has_more_streams |= chart->lane_count == MOST_LANES;
    if (chart->lane_count < MOST_LANES)
        chart->lanes[chart->lane_count++].stream = stream;
    return chart->lane_count - 1;
}

static void measure(struct chart *chart)
{
    const struct trace *trace = chart->trace;
    chart->start_ns = UINT64_MAX;
    for (const struct operation *each = trace->operations; each && each < trace->operations + trace->count;
         each++) {
        if (!is_drawn(each))
            continue;
        uint64_t start = start_of(each), end = start + each->duration_ns + 1;
        chart->start_ns = start < chart->start_ns ? start : chart->start_ns;
        chart->end_ns = end > chart->end_ns ? end : chart->end_ns;
        lane_of(chart, each->stream);
    }
}

static double x_of(const struct chart *chart, uint64_t time_ns)
{
    return LEFT +
           (RIGHT - LEFT) * (double)(time_ns - chart->start_ns) / (double)(chart->end_ns - chart->start_ns);
}

static void add_axes(const struct chart *chart)
{
    struct text *out = chart->out;
    uint64_t span = chart->end_ns - chart->start_ns, step = 100;
    for (int i = 0; span / step > 8; i++)
        step = i % 3 == 1 ? step / 2 * 5 : step * 2;
    size_t bottom = TOP + chart->lane_count * LANE;
    for (uint64_t tick = 0; tick <= span / step; tick++) {
        double x = x_of(chart, chart->start_ns + tick * step);
        text_format(out,
                    "<path class=\"rule\" d=\"M%.1f %dV%zu\"/><text x=\"%.1f\" y=\"%zu\" text-anchor=\"%s\">",
                    x, TOP - 4, bottom, x, bottom + 14, x > RIGHT - 30 ? "end" : "middle");
        text_add_duration(out, tick * step);
        text_add(out, "</text>");
    }
    for (size_t i = 0; i < chart->lane_count; i++) {
        text_format(out, "<text x=\"0\" y=\"%zu\">", TOP + i * LANE + 18);
        if (chart->has_more_streams && i == MOST_LANES - 1)
            text_add(out, "the others</text>");
        else
            text_format(out, "stream %" PRIu64 "</text>", chart->lanes[i].stream);
    }
}

/* What an earlier bar covers already is left out, so the picture's size does not follow the trace's. */
static void add_bar(struct chart *chart, const struct operation *operation, bool is_critical)
{
    size_t lane = lane_of(chart, operation->stream), y = TOP + lane * LANE + 4;
    double *drawn_to = &chart->lanes[lane].drawn_to[is_critical], x = x_of(chart, start_of(operation));
    double width = fmax(x_of(chart, start_of(operation) + operation->duration_ns) - x, 2);
    if (x + width < *drawn_to + 1)
        return;
    *drawn_to = x + width;
    struct text name = {0}, *out = chart->out;
    text_format(out, "<rect class=\"%s%s\" x=\"%.1f\" y=\"%zu\" width=\"%.1f\" height=\"%d\"><title>",
                operation_kind_name(operation->kind), is_critical ? " critical" : "", x, y, width, BAR);
    text_add_kernel(&name, operation->name->text);
    if (operation->launch)
        text_format(&name, ", launch %" PRIu64, operation->launch);
    text_add(&name, operation->is_timed ? ": " : ": not seen to complete");
    if (operation->is_timed)
        text_add_duration(&name, operation->duration_ns);
    html_move_between(out, "", &name, "");
    text_add(out, "</title></rect>");
    AUTO_FREE char *label = strndup(operation->name->text, strcspn(operation->name->text, "("));
    if (label && (double)(strlen(label) + 1) * LETTER_WIDTH < width) {
        text_format(out, "<text class=\"inside\" x=\"%.1f\" y=\"%zu\">", x + 4, y + 14);
        html_add_between(out, "", label, "</text>");
    }
}

static void add_bars(struct chart *chart, const struct trace_analysis *analysis)
{
    const struct trace *trace = chart->trace;
    size_t on_path = 0;
    for (const struct operation *each = trace->operations; each && each < trace->operations + trace->count;
         each++) {
        if (on_path < analysis->path_count && analysis->path[on_path] == each)
            on_path++;
        else if (is_drawn(each))
            add_bar(chart, each, false);
    }
    for (size_t i = 0; i < analysis->path_count; i++)
        if (is_drawn(analysis->path[i]))
            add_bar(chart, analysis->path[i], true);
}

static const struct operation *drawn_launch(const struct trace *trace, uint64_t launch)
{
    for (const struct operation *each = trace->operations; launch && each < trace->operations + trace->count;
         each++) {
        const struct operation *drawn = each->launch != launch ? NULL
                                        : each->graph          ? trace_find(trace, each->graph)
                                                               : each;
        if (drawn)
            return is_drawn(drawn) ? drawn : NULL;
    }
    return NULL;
}

static void add_marks(struct chart *chart, const struct run *run)
{
    size_t count = 0;
    for (const struct occurrence *each = run->occurrences; each && count < MOST_MARKS; each = each->hh.next) {
        const struct finding *finding = &each->merged->finding;
        if (!each->merged->is_listed || finding->severity == SEVERITY_NOTE)
            continue;
        count++;
        const struct operation *launch = drawn_launch(chart->trace, each->launch);
        if (!launch)
            continue;
        text_format(chart->out, "<path class=\"mark %s\" d=\"M%.1f %zul-4 -7h8z\"><title>",
                    severity_name(finding->severity), x_of(chart, start_of(launch) + launch->duration_ns / 2),
                    TOP + lane_of(chart, launch->stream) * LANE + 3);
        html_add_between(chart->out, "", finding->message, "</title></path>");
    }
}

static void add_duration_cell(struct text *out, uint64_t nanoseconds, bool is_known)
{
    text_add(out, "<td class=\"number\">");
    if (is_known)
        text_add_duration(out, nanoseconds);
}

static void add_table(struct text *out, const struct trace_analysis *analysis)
{
    text_add(out, "<table>\n<tr><th>Kernel or operation<th class=\"number\">Count<th class=\"number\">Total"
                  "<th class=\"number\">Mean<th class=\"number\">Max\n");
    for (size_t i = 0; i < analysis->name_count && i < MOST_KERNELS; i++) {
        const struct trace_totals *row = &analysis->names[i];
        text_add(out, "<tr><td>");
        html_add_kernel(out, row->name->text);
        text_format(out, "<td class=\"number\">%" PRIu64, row->count);
        add_duration_cell(out, row->total_ns, row->timed);
        add_duration_cell(out, totals_mean(row), row->timed);
        add_duration_cell(out, row->max_ns, row->timed);
        text_add(out, "\n");
    }
    if (analysis->name_count > MOST_KERNELS)
        text_format(out, "<tr><td colspan=\"5\">and %zu more\n", analysis->name_count - MOST_KERNELS);
    text_add(out, "</table>\n");
}

static void add_timeline(struct text *out, const struct run *run, bool is_open)
{
    AUTO_ANALYSIS struct trace_analysis analysis;
    if (!trace_analyse(&run->trace, (struct trace_filter){0}, &analysis)) {
        out->failed = true;
        return;
    }
    struct text name = {0};
    text_add_run(&name, run);
    text_format(out, "<details class=\"card\"%s><summary>", is_open ? " open" : "");
    html_move_between(out, "<b>", &name, "</b>: ");
    text_add_count(out, analysis.whole.count, "operation takes ", "operations take ");
    text_add_duration(out, analysis.whole.total_ns);
    text_add(out, "; the critical path is ");
    text_add_duration(out, analysis.path_ns);
    text_format(out, ", for a parallelism factor of %.2f</summary>\n", analysis.parallelism);
    struct chart chart = {.out = out, .trace = &run->trace};
    measure(&chart);
    text_format(out,
                "<div class=\"wide\"><svg class=\"timeline\" viewBox=\"0 0 %d %zu\" role=\"img\" "
                "aria-label=\"timeline\">",
                WIDTH, TOP + chart.lane_count * LANE + 20);
    if (chart.start_ns < chart.end_ns) {
        add_axes(&chart);
        add_bars(&chart, &analysis);
        add_marks(&chart, run);
    }
    text_format(
        out,
        "</svg></div>\n<p class=\"legend\"><span class=\"critical\">critical path</span>"
        "<span class=\"kernel\">other kernels</span><span class=\"copy\">other copies and memsets</span>"
        "&#9660; a finding%s%s</p>\n",
        analysis.checked ? ". Times include the checks" : "",
        run->trace.past ? ". Only the latest operations are drawn" : "");
    add_table(out, &analysis);
    text_add(out, "</details>\n");
}

void html_add_timelines(struct text *out, const struct report *report)
{
    size_t count = 0;
    for (const struct run *run = report->runs; run; run = run->hh.next) {
        if (!run->trace.count || ++count > MOST_TIMELINES)
            continue;
        text_add(out, count == 1 ? "<section id=\"timeline\">\n<h2>Timeline</h2>\n" : "");
        add_timeline(out, run, count == 1);
    }
    if (count > MOST_TIMELINES)
        text_format(out, "<p>%zu more are in <code>--format trace</code>.</p>\n", count - MOST_TIMELINES);
    text_add(out, count ? "</section>\n" : "");
}
