/* gpudbg report: reads logs and prints what they hold. */
#include "cli/cli.h"
#include "cli/report_files.h"
#include "cli/report_follow.h"
#include "cli/report_places.h"
#include "core/report/colour.h"
#include "core/report/log_reader.h"
#include "core/report/render.h"
#include "core/session/selection.h"
#include "core/session/share.h"
#include "core/session/word_list.h"

#include <errno.h>
#include <unistd.h>

/* In the order of the choices of --format. */
static report_renderer *const renderers[] = {render_text_report,  render_json_report, render_sarif_report,
                                             render_junit_report, render_html_report, render_timeline};

enum flag {
    FORMAT,
    KIND,
    KERNEL,
    LAUNCH,
    SEVERITY,
    FAIL_ON,
    REQUIRE_CHECKED,
    SUPPRESSIONS,
    WRITE_SUPPRESSIONS,
    SOURCE_ROOT,
    SYMBOLS,
    COLOUR,
    FLAG_COUNT
};
enum { COLOUR_AUTO, COLOUR_ALWAYS };

/* The first choice is the default. `gpudbg run` has the plural names. */
static const struct flag_row {
    const char *name, *other_name;
    const char *choices;
    bool (*is_valid)(const char *value);
    const char *expected;
} flags[FLAG_COUNT] = {
    [FORMAT] = {"--format", .choices = "text, json, sarif, junit, html, trace"},
    [KIND] = {"--kind", "--kinds", .is_valid = kind_list_valid, .expected = "a list of "},
    [KERNEL] = {"--kernel", "--kernels", .is_valid = kernel_list_valid,
                .expected = "a list of name globs, such as gemm*,!*_ref"},
    [LAUNCH] = {"--launch", "--launches", .is_valid = launch_list_valid,
                .expected = "a list of numbers from 1 and ranges, such as 5,100-200,1000-"},
    [SEVERITY] = {"--severity", .choices = "note, warning, error"},
    [FAIL_ON] = {"--fail-on", .choices = "error, warning"},
    [REQUIRE_CHECKED] = {.name = "--require-checked"},
    [SUPPRESSIONS] = {.name = "--suppressions"},
    [WRITE_SUPPRESSIONS] = {.name = "--write-suppressions"},
    [SOURCE_ROOT] = {.name = "--source-root"},
    [SYMBOLS] = {.name = "--symbols"},
    [COLOUR] = {"--color", "--colour", .choices = "auto, always, never"},
};

struct request {
    char *values[FLAG_COUNT]; /* NULL if it was not given */
    unsigned choices[FLAG_COUNT];
    bool follows;
    char **paths;
    size_t path_count;
};

/* ---- Flags ---- */

static bool take_choice(const char *flag, const char *choices, const char *value, unsigned *choice)
{
    struct word word;
    *choice = 0;
    for (const char *rest = choices; word_list_next(&rest, &word); ++*choice) {
        struct word given = word_trimmed(word_of(value));
        if (given.length == word.length && strncasecmp(given.start, word.start, word.length) == 0)
            return true;
    }
    return complain("%s %s: expected one of %s", flag, value, choices);
}

static bool take_value(struct request *request, enum flag flag, const char *value)
{
    const struct flag_row *row = &flags[flag];
    if (row->choices)
        return take_choice(row->name, row->choices, value, &request->choices[flag]);
    AUTO_TEXT struct text kinds = {0};
    if (flag == KIND)
        kind_list_add_choices(&kinds);
    if (row->is_valid && !row->is_valid(value))
        return complain("%s %s: expected %s%s", row->name, value, row->expected, text_string(&kinds));
    AUTO_FREE char *earlier = request->values[flag];
    request->values[flag] = NULL;
    if (earlier && !row->is_valid)
        return complain("%s is given twice", row->name);
    AUTO_FREE char *demangled = flag == KERNEL ? kernel_list_demangle(value) : NULL;
    request->values[flag] =
        text_new("%s%s%s", earlier ? earlier : "", earlier ? "," : "", demangled ? demangled : value);
    return request->values[flag] || complain("out of memory");
}

static bool take_flag(struct request *request, char ***cursor)
{
    struct word name = {**cursor, flag_length(**cursor)};
    if (same_text(**cursor, "--follow") || same_text(**cursor, "-f"))
        return request->follows = true;
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++) {
        if (!word_is(name, flags[flag].name) &&
            !(flags[flag].other_name && word_is(name, flags[flag].other_name)))
            continue;
        const char *value = flag_value(cursor);
        return value && take_value(request, flag, value);
    }
    return complain("unknown option %.*s for report (see gpudbg --help)", (int)name.length, name.start);
}

/* The paths are gathered in place, since flags may come between them. */
static bool take_arguments(struct request *request, char **arguments)
{
    request->paths = arguments;
    for (bool flags_ended = false; *arguments; arguments++) {
        if (flags_ended || **arguments != '-' || same_text(*arguments, "-"))
            request->paths[request->path_count++] = *arguments;
        else if (same_text(*arguments, "--"))
            flags_ended = true;
        else if (!take_flag(request, &arguments))
            return false;
    }
    return request->path_count || complain("report needs a log or a folder: gpudbg report [OPTIONS] LOG...");
}

static void request_release(struct request *request)
{
    for (enum flag flag = 0; flag < FLAG_COUNT; flag++)
        free(request->values[flag]);
}

static bool take_required_share(struct report *report, const struct request *request)
{
    const char *flag = request->values[REQUIRE_CHECKED],
               *value = flag ? flag : getenv("GPUDBG_REQUIRE_CHECKED");
    return !value || (!flag && !*value) || share_parse(value, &report->required_share) ||
           complain("%s%s: expected a percentage from 0 to 100, such as 99.5",
                    flag ? "--require-checked " : "GPUDBG_REQUIRE_CHECKED=", value);
}

/* ---- Suppressions ---- */

static bool is_file_name(const char *path)
{
    return path && *path && !word_is(word_of(path), "none") && !same_text(path, "-");
}

/* A file that is being added to is applied too, so that it gets no rule twice. */
static bool load_suppressions(struct report *report, const struct request *request)
{
    const char *path = request->values[SUPPRESSIONS], *written = request->values[WRITE_SUPPRESSIONS];
    path = path ? path : getenv("GPUDBG_SUPPRESSIONS");
    struct diag diag;
    if (is_file_name(written) && access(written, F_OK) == 0) {
        if (!suppressions_load(&report->suppressions, written, &diag))
            return complain_of_file(written, &diag);
    } else if (written && path && same_text(path, written)) {
        return true;
    }
    return !is_file_name(path) || suppressions_load(&report->suppressions, path, &diag) ||
           complain_of_file(path, &diag);
}

static bool write_suppressions(const struct report *report, const char *path)
{
    FILE *file = same_text(path, "-") ? stdout : fopen(path, "ae");
    if (!file)
        return complain("%s: %s", path, strerror(errno));
    AUTO_TEXT struct text rules = {0};
    if (file == stdout || ftell(file) <= 0)
        text_format(&rules, SUPPRESSIONS_FORMAT " %d\n", SUPPRESSIONS_VERSION);
    size_t count = render_new_suppressions(&rules, report);
    if (file == stdout)
        return print_text(&rules);
    bool is_written = !rules.failed && fputs(text_string(&rules), file) >= 0;
    if (fclose(file) != 0 || !is_written)
        return complain("cannot write %s: %s", path, strerror(errno));
    complain("added %zu rule%s to %s", count, count == 1 ? "" : "s", path);
    return true;
}

/* ---- Reading and printing ---- */

static bool read_log(void *report, const char *path)
{
    FILE *log = same_text(path, "-") ? stdin : fopen(path, "rbe");
    if (!log)
        return complain("%s: %s", path, strerror(errno));
    struct diag diag = {0};
    bool good = report_read(report, log, &diag);
    if (log != stdin)
        fclose(log);
    return good || complain_of_file(path, &diag);
}

static bool print_coloured(const struct text *lines)
{
    AUTO_TEXT struct text coloured = {.failed = lines->failed};
    text_add_coloured(&coloured, text_string(lines));
    return print_text(&coloured);
}

static int print_report(const struct report *report, report_renderer *render, line_printer *print)
{
    __attribute__((cleanup(report_totals_release))) struct report_totals totals;
    AUTO_TEXT struct text out = {0};
    if (report_totals(report, &totals))
        render(&out, report, &totals);
    else
        out.failed = true;
    if (!print(&out))
        return EXIT_TROUBLE;
    AUTO_TEXT struct text why = {0};
    bool lacks_coverage = report_lacks_coverage(&why, report, &totals.coverage);
    if (lacks_coverage)
        complain("%s", text_string(&why));
    return lacks_coverage || report_fails(report, &totals.tally) ? EXIT_FOUND_ERRORS : EXIT_CLEAN;
}

/* One bad file among many hides nothing: the rest are still shown. */
static int read_and_print(struct report *report, const struct request *request)
{
    const char *written = request->values[WRITE_SUPPRESSIONS];
    report_renderer *render = renderers[request->choices[FORMAT]];
    unsigned colour = request->choices[COLOUR];
    bool is_text = render == render_text_report && !written;
    line_printer *print =
        is_text && (colour == COLOUR_ALWAYS || (colour == COLOUR_AUTO && wants_colour(STDOUT_FILENO)))
            ? print_coloured
            : print_text;
    report->keeps_operations = render == render_timeline;
    bool are_read =
        !request->follows || follow_logs(report, request->paths, request->path_count, is_text ? print : NULL);
    for (size_t i = 0; i < request->path_count && !request->follows; i++)
        are_read &= for_each_log(request->paths[i], true, read_log, report);
    if (!report->runs)
        return EXIT_TROUBLE;
    report_finish(report);
    int status = written
                     ? (write_suppressions(report, written) ? EXIT_CLEAN : EXIT_TROUBLE)
                     : print_report(report, is_text && request->follows ? render_text_ending : render, print);
    return are_read ? status : EXIT_TROUBLE;
}

int command_report(char **arguments)
{
    if (asks_for_help(arguments))
        return print_help();
    __attribute__((cleanup(request_release))) struct request request = {0};
    __attribute__((cleanup(places_release))) struct places places = {0};
    if (!take_arguments(&request, arguments) ||
        !places_prepare(&places, request.values[SOURCE_ROOT], request.values[SYMBOLS]))
        return EXIT_TROUBLE;
    __attribute__((cleanup(report_release))) struct report report = {
        .filter = {request.values[KIND], request.values[KERNEL], request.values[LAUNCH],
                   request.choices[SEVERITY]},
        .fails_on_warnings = request.choices[FAIL_ON],
        .source_root = places.root,
        .improve = places_improve,
        .context = &places,
    };
    return take_required_share(&report, &request) && load_suppressions(&report, &request)
               ? read_and_print(&report, &request)
               : EXIT_TROUBLE;
}
