/* A small chart for each inspected buffer: its range and mean at each scan that the log has. */
#include "core/inspect/buffer_text.h"
#include "core/report/html.h"

#include <inttypes.h>
#include <math.h>

enum {
    WIDTH = 320,
    HEIGHT = 120,
    LEFT = 58,
    RIGHT = WIDTH - 8,
    TOP = 16,
    BOTTOM = HEIGHT - 20,
    MOST_CHARTS = 120
};

enum { PADDING = 10, OPEN_CHARTS = 6 };

struct chart {
    const struct buffer_history *history;
    double low, high;
};

/* Scans are evenly spaced, since the log has ever fewer of the later ones. */
static double x_of(const struct chart *chart, size_t index)
{
    size_t count = chart->history->count;
    return LEFT + PADDING +
           (RIGHT - LEFT - 2 * PADDING) * (count > 1 ? (double)index / (double)(count - 1) : 0.5);
}

/* In halves, since the difference of two doubles may not be one. */
static double y_of(const struct chart *chart, double value)
{
    double span = chart->high / 2 - chart->low / 2;
    return BOTTOM - (BOTTOM - TOP) * (span > 0 ? fmin(fmax((value / 2 - chart->low / 2) / span, 0), 1) : 0.5);
}

static void add_sample(struct text *out, const struct chart *chart, size_t index)
{
    const struct buffer_sample *sample = &chart->history->samples[index];
    double x = x_of(chart, index), width = fmin((RIGHT - LEFT) * 0.7 / (double)chart->history->count, 14);
    text_format(out, sample->launch ? "<g><title>after launch %" PRIu64 ": " : "<g><title>", sample->launch);
    if (sample->finite)
        text_format(out, "min %g, mean %g, max %g, ", sample->min, sample->mean, sample->max);
    text_format(out, "%" PRIu64 " NaN, %" PRIu64 " Inf</title>", sample->nans, sample->infinities);
    if (sample->finite)
        text_format(out,
                    "<rect class=\"range\" x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\"/>"
                    "<circle class=\"mean\" cx=\"%.1f\" cy=\"%.1f\" r=\"2\"/>",
                    x - width / 2, y_of(chart, sample->max), width,
                    fmax(y_of(chart, sample->min) - y_of(chart, sample->max), 1), x,
                    y_of(chart, sample->mean));
    if (sample->nans || sample->infinities)
        text_format(out, "<path class=\"mark %s\" d=\"M%.1f %dl-3 -6h6z\"/>",
                    sample->nans ? "error" : "warning", x, TOP - 5);
    text_add(out, "</g>");
}

static void add_scan_label(struct text *out, const struct buffer_sample *sample, int x, const char *anchor)
{
    text_format(out, "<text x=\"%d\" y=\"%d\" text-anchor=\"%s\">%s %" PRIu64 "</text>", x, HEIGHT - 4,
                anchor, sample->launch ? "launch" : "scan", sample->launch ? sample->launch : sample->scans);
}

static void add_chart(struct text *out, const struct buffer_history *history)
{
    struct chart chart = {history, INFINITY, -INFINITY};
    const struct buffer_sample *samples = history->samples;
    for (size_t i = 0; i < history->count; i++) {
        chart.low = samples[i].finite ? fmin(chart.low, samples[i].min) : chart.low;
        chart.high = samples[i].finite ? fmax(chart.high, samples[i].max) : chart.high;
    }
    text_format(out, "<svg viewBox=\"0 0 %d %d\" role=\"img\" aria-label=\"statistics\">", WIDTH, HEIGHT);
    for (int end = 0; end < 2 && chart.low <= chart.high && !(end && chart.low == chart.high); end++) {
        double value = end ? chart.high : chart.low, y = y_of(&chart, value);
        text_format(out,
                    "<path class=\"rule\" d=\"M%d %.1fH%d\"/><text x=\"%d\" y=\"%.1f\" "
                    "text-anchor=\"end\">%.3g</text>",
                    LEFT, y, RIGHT, LEFT - 4, y + 4, value);
    }
    for (size_t i = 0; i < history->count; i++)
        add_sample(out, &chart, i);
    text_add(out, "<polyline class=\"mean\" points=\"");
    for (size_t i = 0; i < history->count; i++)
        if (samples[i].finite)
            text_format(out, "%.1f,%.1f ", x_of(&chart, i), y_of(&chart, samples[i].mean));
    text_add(out, "\"/>");
    if (history->count > 1) {
        add_scan_label(out, samples, LEFT, "start");
        add_scan_label(out, samples + history->count - 1, RIGHT, "end");
    }
    text_add(out, "</svg>");
}

static void add_buffer(struct text *out, const struct run *run, const struct buffer_record *record,
                       bool names_run)
{
    const struct buffer_history *history = buffer_history_find(run->histories, record->id);
    struct text words = {0};
    text_format(out, "<figure class=\"card statistics%s\">",
                record_is_problem(record) ? " finding error" : "");
    html_add_between(out, "<h3>", record->label ? record->label : "a buffer", "");
    if (names_run)
        text_add_run(&words, run);
    html_move_between(out, " <span class=\"dim\">", &words, "</span>");
    text_add(out, "</h3>");
    if (history && history->count)
        add_chart(out, history);
    text_add(out, "<figcaption>");
    if (record_first_bad_launch(record))
        text_format(out, "<b class=\"error\">Went bad at launch %" PRIu64 ".</b> ",
                    record_first_bad_launch(record));
    text_add_buffer_contents(&words, record);
    html_move_between(out, "", &words, "");
    text_add(out, "</figcaption></figure>\n");
}

void html_add_buffers(struct text *out, const struct report *report)
{
    size_t count = 0;
    for (int wants_problems = 1; wants_problems >= 0; wants_problems--) {
        for (const struct run *run = report->runs; run; run = run->hh.next) {
            for (const struct buffer_record *each = run->buffers.records; each; each = each->hh.next) {
                if (record_is_problem(each) != wants_problems || ++count > MOST_CHARTS)
                    continue;
                if (count == 1)
                    text_add(
                        out,
                        "<section id=\"buffers\">\n<h2>Buffers</h2>\n<p class=\"legend\">"
                        "<span class=\"range\">min to max</span><span class=\"kernel\">mean</span>"
                        "<span class=\"error\">has NaN</span><span class=\"warning\">has Inf</span></p>\n"
                        "<div class=\"charts\">\n");
                if (count == OPEN_CHARTS + 1)
                    text_add(out,
                             "</div>\n<details><summary>More buffers</summary>\n<div class=\"charts\">\n");
                add_buffer(out, run, each, HASH_COUNT(report->runs) > 1);
            }
        }
    }
    text_add(out, count > OPEN_CHARTS ? "</div></details>\n" : count ? "</div>\n" : "");
    if (count > MOST_CHARTS)
        text_format(out, "<p>The text report has %zu more.</p>\n", count - MOST_CHARTS);
    text_add(out, count ? "</section>\n" : "");
}
