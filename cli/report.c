/* gpudbg report: reads logs and prints what they hold. */
#include "cli/cli.h"
#include "core/report/render.h"
#include "core/session/word_list.h"

#include <errno.h>

static const struct format {
    const char *name;
    void (*render)(struct text *out, const struct report *report, const struct report_totals *totals);
} formats[] = {{"text", render_text_report}, {"json", render_json_report}, {"trace", render_timeline}};

static bool take_format(char ***cursor, const struct format **format)
{
    const char *flag = **cursor;
    if (!word_is((struct word){flag, flag_length(flag)}, "--format"))
        return complain("unknown option %s; report takes --format", flag);
    const char *name = flag_value(cursor);
    if (!name)
        return false;
    for (*format = formats; *format < formats + COUNT_OF(formats); ++*format)
        if (word_is(word_trimmed(word_of(name)), (*format)->name))
            return true;
    return complain("--format %s: this version has text, json and trace", name);
}

static bool read_log(struct report *report, const char *path)
{
    FILE *log = same_text(path, "-") ? stdin : fopen(path, "rbe");
    if (!log)
        return complain("%s: %s", path, strerror(errno));
    struct diag diag = {0};
    bool good = report_read(report, log, &diag);
    if (log != stdin)
        fclose(log);
    if (!good && diag.line)
        return complain("%s:%u: %s", path, diag.line, diag.message);
    return good || complain("%s: %s", path, diag.message);
}

static int print_report(const struct report *report, const struct format *format)
{
    struct report_totals totals;
    AUTO_TEXT struct text out = {0};
    if (report_totals(report, &totals))
        format->render(&out, report, &totals);
    else
        out.failed = true;
    free(totals.coverage.gaps);
    if (!print_text(&out))
        return EXIT_TROUBLE;
    return totals.tally.by_severity[SEVERITY_ERROR] ? EXIT_FOUND_ERRORS : EXIT_CLEAN;
}

/* One bad file among many hides nothing: the rest are still shown. */
static int report_on(char **paths, size_t count, const struct format *format)
{
    struct report report = {0};
    size_t readable = 0;
    for (size_t i = 0; i < count; i++)
        readable += read_log(&report, paths[i]);
    int status = readable ? print_report(&report, format) : EXIT_TROUBLE;
    report_release(&report);
    return readable == count ? status : EXIT_TROUBLE;
}

int command_report(char **arguments)
{
    const struct format *format = formats;
    char **paths = arguments; /* gathered in place, since flags may come between them */
    size_t count = 0;
    for (bool flags_ended = false; *arguments; arguments++) {
        if (flags_ended || **arguments != '-' || same_text(*arguments, "-"))
            paths[count++] = *arguments;
        else if (same_text(*arguments, "--"))
            flags_ended = true;
        else if (is_help_flag(*arguments))
            return print_help();
        else if (!take_format(&arguments, &format))
            return EXIT_TROUBLE;
    }
    if (!count) {
        complain("report needs a log: gpudbg report [--format text|json|trace] LOG...");
        return EXIT_TROUBLE;
    }
    return report_on(paths, count, format);
}
