#include "core/report/frames.h"
#include "core/report/html.h"
#include "core/report/source.h"
#include "core/report/text_lines.h"
#include "core/session/printable.h"

#include <inttypes.h>

enum { MOST_CARDS = 500, LINES_AROUND = 3, LONGEST_LINE = 240 };

/* ---- Source ---- */

static void add_place(struct text *out, const struct frame *frame)
{
    struct text words = {0};
    if (frame->ptx_line && !has_source_line(frame))
        text_format(&words, "PTX line %u", frame->ptx_line);
    else
        text_add_frame(&words, frame);
    html_add_between(out, "<code title=\"", frame->file ? frame->file : frame->object, "\">");
    html_move_between(out, "", &words, "");
    text_add(out, "</code>");
}

static void add_source_line(struct text *out, uint32_t number, const char *line, bool is_marked)
{
    struct text printable = {0};
    text_add_printable_up_to(&printable, line, LONGEST_LINE);
    text_format(out, "<span%s><i>%u</i>", is_marked ? " class=\"here\"" : "", number);
    text_move_markup(out, &printable);
    text_add(out, "</span>");
}

static void add_excerpt(struct text *out, const char *label, const struct frame *frame, uint32_t around)
{
    text_format(out, "<div class=\"source\"><p>%s ", label);
    add_place(out, frame);
    text_add(out, "</p>");
    uint32_t number = frame->line > around ? frame->line - around : 1;
    AUTO_FREE char *lines =
        has_source_line(frame) ? source_lines(frame->file, number, frame->line - number + 1 + around) : NULL;
    if (lines || frame->instruction)
        text_add(out, "<pre>");
    for (char *rest = lines, *line; (line = strsep(&rest, "\n")) && rest; number++)
        add_source_line(out, number, line, number == frame->line);
    if (!lines && frame->instruction)
        add_source_line(out, frame->ptx_line, frame->instruction, true);
    text_add(out, lines || frame->instruction ? "</pre></div>\n" : "</div>\n");
}

/* Each side of the finding gets its surroundings, and the calls on the host a line each. */
static void add_excerpts(struct text *out, const struct finding *finding, const struct labelled_stack *stacks,
                         size_t count)
{
    for (const struct labelled_stack *each = stacks; each < stacks + count; each++) {
        const struct frame *python = users_python_frame(each->stack);
        bool is_side = each == stacks || is_device_stack(finding, each->stack);
        add_excerpt(out, each->label, each->place, is_side ? LINES_AROUND : 0);
        if (python && python != each->place)
            add_excerpt(out, "from Python at", python, 0);
    }
}

static void add_stacks(struct text *out, const struct finding *finding, const struct labelled_stack *stacks,
                       size_t count)
{
    text_add(out, "<details><summary>Whole stacks</summary>\n");
    if (finding->kernel)
        html_add_between(out, "<h4>kernel</h4><p><code>", finding->kernel, "</code></p>\n");
    for (const struct labelled_stack *each = stacks; each < stacks + count; each++) {
        text_format(out, "<h4>%s</h4><ol>\n", each->label);
        for (const struct frame *frame = each->stack->frames;
             frame && frame < each->stack->frames + each->stack->count; frame++) {
            text_add(out, frame == each->place ? "<li class=\"own\">" : "<li>");
            add_place(out, frame);
            html_add_between(out, " <span class=\"dim\">",
                             frame->instruction ? frame->instruction : frame->file, "</span>\n");
        }
        text_add(out, "</ol>\n");
    }
    text_add(out, "</details>\n");
}

/* ---- A card ---- */

static const char *title_of(const struct finding *finding)
{
    return finding->message ? finding->message : finding_kind_spelling(finding);
}

static void add_badge(struct text *out, const struct finding *finding)
{
    text_format(out, "<span class=\"badge %s\">%s</span>", severity_name(finding->severity),
                severity_name(finding->severity));
}

static void add_facts(struct text *out, const struct report *report, const struct logged_finding *entry)
{
    const struct finding *finding = &entry->finding;
    const uint32_t *block = finding->block, *thread = finding->thread;
    struct text words = {0};
    html_add_between(out, "<dl><div><dt>Kind<dd>", finding_kind_spelling(finding), "</div>");
    text_format(out, "<div><dt>Times<dd>%" PRIu64 "</div>", finding->count);
    if (finding->launch)
        text_format(out, "<div><dt>First launch<dd>%" PRIu64 "</div>", finding->launch);
    if (finding->has_thread)
        text_format(out, "<div><dt>Block<dd>(%u,%u,%u)</div><div><dt>Thread<dd>(%u,%u,%u)</div>", block[0],
                    block[1], block[2], thread[0], thread[1], thread[2]);
    if (finding->has_address)
        text_format(out, "<div><dt>Address<dd>0x%" PRIx64 "</div>", finding->address);
    for (const struct finding_value *value = finding->values;
         value && value < finding->values + finding->value_count; value++) {
        html_add_between(out, "<div><dt>", value->name, "");
        html_add_between(out, "<dd>", value->value, "</div>");
    }
    if (HASH_COUNT(report->runs) > 1)
        text_add_runs_of(&words, entry);
    html_move_between(out, "<div><dt>In<dd>", &words, "</div>");
    if (entry->run_count > 1)
        text_add_run(&words, entry->occurrences->run);
    html_move_between(out, "<div><dt>Shown for<dd>", &words, "</div>");
    text_add(out, "</dl>\n");
}

static void add_card(struct text *out, const struct report *report, const struct logged_finding *entry,
                     size_t number)
{
    const struct finding *finding = &entry->finding;
    text_format(out, "<article class=\"card finding %s\" id=\"finding-%zu\">\n<h3>",
                severity_name(finding->severity), number);
    add_badge(out, finding);
    html_add_between(out, " ", title_of(finding), finding->kernel ? " <span class=\"dim\">in</span> " : "");
    if (finding->kernel)
        html_add_kernel(out, finding->kernel);
    text_add(out, "</h3>\n");
    if (finding->detail)
        html_add_between(out, "<p>", finding->detail, "</p>\n");
    if (finding->remark)
        html_add_between(out, "<p class=\"dim\">", finding->remark, "</p>\n");
    add_facts(out, report, entry);
    struct labelled_stack stacks[FINDING_STACKS];
    size_t count = finding_stacks(finding, stacks);
    text_add(out, "<div class=\"columns\"><div>\n");
    add_excerpts(out, finding, stacks, count);
    text_add(out, "</div><div class=\"figures\">");
    html_add_access_figure(out, finding);
    html_add_blocks_figure(out, finding);
    html_add_ranks_figure(out, entry);
    text_add(out, "</div></div>\n");
    if (count)
        add_stacks(out, finding, stacks, count);
    text_add(out, "</article>\n");
}

/* ---- The section ---- */

static void add_row(struct text *out, const struct report *report, const struct logged_finding *entry,
                    size_t number)
{
    const struct finding *finding = &entry->finding;
    const struct frame *place = finding_place(finding);
    struct text runs = {0};
    text_add(out, "<tr><td>");
    add_badge(out, finding);
    text_format(out, "<td><a href=\"#finding-%zu\">", number);
    html_add_between(out, "", title_of(finding), "</a><td>");
    if (finding->kernel)
        html_add_kernel(out, finding->kernel);
    text_add(out, "<td>");
    if (place)
        add_place(out, place);
    text_format(out, "<td class=\"number\">%" PRIu64, finding->count);
    if (HASH_COUNT(report->runs) > 1)
        text_add_runs_of(&runs, entry);
    html_move_between(out, "<td>", &runs, "");
    text_add(out, "\n");
}

/* The gravest first. Gives how many there are, whether shown or not. */
static size_t add_each(struct text *out, const struct report *report, __typeof__(add_row) *add)
{
    size_t count = 0;
    for (enum severity severity = SEVERITY_COUNT; severity--;)
        for (const struct logged_finding *entry = report->findings; entry; entry = entry->next)
            if (entry->finding.severity == severity && entry->finding.kind != FINDING_PRINTF &&
                ++count <= MOST_CARDS)
                add(out, report, entry, count);
    return count;
}

void html_add_findings(struct text *out, const struct report *report)
{
    AUTO_TEXT struct text rows = {0};
    size_t count = add_each(&rows, report, add_row);
    out->failed |= rows.failed;
    text_add(out, "<section id=\"findings\">\n<h2>Findings</h2>\n");
    if (!count)
        text_add(out, "<p class=\"card\">None.</p>\n");
    if (count > 1)
        text_format(out,
                    "<div class=\"card long\"><table>\n<tr><th>Severity<th>Finding<th>Kernel<th>Place"
                    "<th class=\"number\">Times%s\n%s</table></div>\n",
                    HASH_COUNT(report->runs) > 1 ? "<th>In" : "", text_string(&rows));
    if (count > MOST_CARDS)
        text_format(
            out, "<p>These are the first %d of %zu; choose others with --kind, --kernel or --launch.</p>\n",
            MOST_CARDS, count);
    add_each(out, report, add_card);
    text_add(out, "</section>\n");
}
