/* A log, through the reader and each kind of report. */
#include "core/report/log_reader.h"
#include "core/report/render.h"
#include "tests/fuzz/fuzz.h"

static void render(const struct report *report)
{
    static report_renderer *const renderers[] = {render_text_report,  render_json_report, render_sarif_report,
                                                 render_junit_report, render_html_report, render_timeline};
    struct report_totals totals;
    REQUIRE(report_totals(report, &totals));
    AUTO_TEXT struct text out = {0};
    for (size_t i = 0; i < COUNT_OF(renderers); i++)
        renderers[i](&out, report, &totals);
    render_new_suppressions(&out, report);
    REQUIRE(fuzz_is_harmless(text_string(&out)));
    report_totals_release(&totals);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    FILE *log = fmemopen((void *)data, size, "rb");
    REQUIRE(log);
    struct report report = {.keeps_operations = size % 2};
    struct diag diag = {0};
    REQUIRE(report_read(&report, log, &diag) || *diag.message);
    /* What was read before a fault is shown too. */
    if (report.runs) {
        report_finish(&report);
        render(&report);
    }
    report_release(&report);
    fclose(log);
    return 0;
}
