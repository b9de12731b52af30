/* JUnit XML: a test case for each finding, which fails if the report's exit status does for it. */
#include "core/report/frames.h"
#include "core/report/markup.h"
#include "core/report/render.h"
#include "core/report/text_lines.h"
#include "core/session/printable.h"

#include <inttypes.h>

struct suite {
    struct text cases;
    uint64_t tests, failures, skipped;
};

/* Empties `name`. */
static void open_case(struct suite *suite, const char *group, struct text *name)
{
    suite->tests++;
    text_add(&suite->cases, "    <testcase classname=\"gpudbg.");
    text_add_markup(&suite->cases, group);
    text_add(&suite->cases, "\" name=\"");
    text_move_markup(&suite->cases, name);
    text_add(&suite->cases, "\" time=\"0\">\n");
}

/* `message` may be NULL. Empties `lines`. */
static void close_case(struct suite *suite, const char *element, const char *message, struct text *lines)
{
    text_format(&suite->cases, "      <%s", element);
    if (message) {
        text_add(&suite->cases, " message=\"");
        text_add_markup(&suite->cases, message);
        text_add(&suite->cases, "\"");
    }
    text_add(&suite->cases, ">");
    text_move_markup(&suite->cases, lines);
    text_format(&suite->cases, "</%s>\n    </testcase>\n", element);
    suite->failures += same_text(element, "failure");
    suite->skipped += same_text(element, "skipped");
}

/* CI systems show only one of the cases that have one name. */
static void add_case_name(struct text *name, const struct logged_finding *entry)
{
    const struct finding *finding = &entry->finding;
    const struct frame *place = finding_place(finding);
    text_add_printable(name, finding->message ? finding->message : finding_kind_spelling(finding));
    if (finding->kernel) {
        text_add(name, " in ");
        text_add_kernel(name, finding->kernel);
    }
    if (place && !has_source_line(place) && place->ptx_line) {
        text_format(name, " at PTX line %u", place->ptx_line);
    } else if (place) {
        text_add(name, " at ");
        text_add_frame(name, place);
    }
    if (entry->key.nth)
        text_format(name, " (%" PRIu64 ")", entry->key.nth + 1);
}

static void add_finding(struct suite *suite, const struct report *report, const struct logged_finding *entry)
{
    const struct finding *finding = &entry->finding;
    struct text text = {0};
    add_case_name(&text, entry);
    open_case(suite, finding_kind_spelling(finding), &text);
    render_logged_finding(&text, report, entry);
    if (report_fails_on(report, finding->severity))
        close_case(suite, "failure", finding->message ? finding->message : "", &text);
    else
        close_case(suite, "system-out", NULL, &text);
}

static void add_gap(struct suite *suite, const struct coverage_gap *gap)
{
    struct text text = {0};
    text_add_kernel(&text, gap->kernel);
    open_case(suite, gap->partial ? "partly-checked" : "unchecked", &text);
    text_add_count(&text, gap->launches, "launch", "launches");
    close_case(suite, "skipped", gap->reason ? gap->reason : "", &text);
}

static void add_incomplete_runs(struct suite *suite, const struct report *report,
                                const struct report_totals *totals)
{
    struct text text = {0};
    text_add(&text, "the end of the run");
    open_case(suite, "incomplete", &text);
    render_incomplete_runs(&text, report, totals);
    close_case(suite, "skipped", "a process did not exit normally", &text);
}

/* It is always there, so that a clean run is a test that passed and not an empty report. */
static void add_summary(struct suite *suite, const struct report *report, const struct report_totals *totals)
{
    struct text text = {0};
    text_add(&text, "summary");
    open_case(suite, "run", &text);
    for (const struct logged_finding *entry = report->findings; entry; entry = entry->next)
        if (entry->finding.severity == SEVERITY_NOTE)
            render_logged_finding(&text, report, entry);
    render_text_ending(&text, report, totals);
    if (report_fails(report, &report->unlisted))
        close_case(suite, "failure", "there are more findings than can be listed", &text);
    else if (report_lacks_coverage(&text, report, &totals->coverage))
        close_case(suite, "failure", "too few launches were checked", &text);
    else
        close_case(suite, "system-out", NULL, &text);
}

void render_junit_report(struct text *out, const struct report *report, const struct report_totals *totals)
{
    struct suite suite = {0};
    for (const struct logged_finding *entry = report->findings; entry; entry = entry->next)
        if (entry->finding.severity > SEVERITY_NOTE)
            add_finding(&suite, report, entry);
    for (size_t i = 0; i < totals->coverage.gap_count; i++)
        add_gap(&suite, &totals->coverage.gaps[i]);
    if (totals->incomplete_runs)
        add_incomplete_runs(&suite, report, totals);
    add_summary(&suite, report, totals);

    AUTO_TEXT struct text counts = {0};
    text_format(&counts,
                "name=\"gpudbg\" tests=\"%" PRIu64 "\" failures=\"%" PRIu64 "\" errors=\"0\" time=\"0\"",
                suite.tests, suite.failures);
    text_format(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites %s>\n", text_string(&counts));
    text_format(out, "  <testsuite %s skipped=\"%" PRIu64 "\">\n", text_string(&counts), suite.skipped);
    text_add(out, text_string(&suite.cases));
    text_add(out, "  </testsuite>\n</testsuites>\n");
    out->failed |= suite.cases.failed || counts.failed;
    text_release(&suite.cases);
}
