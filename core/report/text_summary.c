#include "core/report/text_lines.h"
#include "core/session/names.h"
#include "core/session/printable.h"

#include <inttypes.h>

enum { GAPS_IN_FULL = 10, MOST_NAMES_IN_A_LINE = 200 };

void text_add_count(struct text *out, uint64_t count, const char *one, const char *many)
{
    text_format(out, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

/* Puts "..." for what lies deeper than `depth` brackets. */
static void add_shallow(struct text *out, const char *name, size_t depth)
{
    for (size_t level = 0; *name; name++) {
        level -= level && strchr(">)", *name);
        if (level <= depth)
            text_append(out, name, 1);
        if (strchr("<(", *name) && level++ == depth && name[1] && !strchr(">)", name[1]))
            text_add(out, "...");
    }
}

void text_add_kernel(struct text *out, const char *kernel)
{
    enum { SHORT_NAME = 100, DEEPEST = 3 };
    kernel = kernel ? kernel : "an unknown kernel";
    AUTO_TEXT struct text name = {0};
    text_add(&name, kernel);
    for (size_t depth = DEEPEST; name.length > SHORT_NAME && depth--;) {
        name.length = 0;
        add_shallow(&name, name_parts(kernel).instance.start, depth);
    }
    text_add_printable_up_to(out, name.length ? name.data : kernel, LONGEST_KERNEL_NAME);
}

static const char *gap_name(bool partial)
{
    return partial ? "partly checked" : "unchecked";
}

void render_launch(struct text *out, const struct launch_outcome *outcome)
{
    text_format(out, "gpudbg: launch %" PRIu64 " of ", outcome->launch);
    text_add_kernel(out, outcome->kernel);
    text_format(out, ": %s", outcome->gap ? gap_name(outcome->partial) : "checked");
    if (outcome->gap) {
        text_add(out, " (");
        text_add_printable(out, outcome->gap);
        text_add(out, ")");
    }
    /* "0 new errors" would be false comfort for a launch that nobody looked at. */
    if (!outcome->gap || outcome->partial || outcome->new_errors || outcome->new_warnings) {
        text_add(out, "; ");
        text_add_count(out, outcome->new_errors, "new error, ", "new errors, ");
        text_add_count(out, outcome->new_warnings, "new warning", "new warnings");
    }
    text_add(out, "\n");
}

const char *kind_summary(const char *kind)
{
    static const char *const summaries[][2] = {
        {"oob", "An access lies outside the buffer that its pointer belongs to."},
        {"use-after-free", "Memory is used after it was freed."},
        {"misaligned", "An address is not a multiple of the size of its access."},
        {"race", "Two threads use the same memory with nothing to order them, and one writes."},
        {"uninit", "Memory is read before anything has written it."},
        {"sync", "A barrier or a warp operation is not reached by the threads that it names."},
        {"assert", "An assertion failed."},
        {"double-free", "Memory is freed twice."},
        {"api", "A CUDA call failed or was misused."},
        {"nan", "A NaN is made and gets out of the kernel."},
        {"inf", "An infinity is made and gets out of the kernel."},
        {"leak", "Device memory is never freed."},
        {"printf", "A kernel printed this."},
        {"breakpoint", "A breakpoint was hit."},
        {"watchpoint", "Watched memory was used."},
    };
    for (size_t i = 0; i < COUNT_OF(summaries); i++)
        if (same_text(kind, summaries[i][0]))
            return summaries[i][1];
    return "A finding of another kind.";
}

void render_kinds(struct text *out, const struct tally *tally)
{
    bool any = false;
    for (enum finding_kind kind = 0; kind <= FINDING_KIND_COUNT; kind++) {
        uint64_t findings = tally->by_kind[kind].findings, times = tally->by_kind[kind].times;
        if (!findings)
            continue;
        text_format(out, "%s%" PRIu64 " %s", any ? ", " : "gpudbg: by kind: ", findings,
                    finding_kind_name(kind));
        if (times > findings)
            text_format(out, " (%" PRIu64 " times)", times);
        any = true;
    }
    text_add(out, any ? "\n" : "");
}

typedef const struct coverage_gap *gap_pointer;

static const char *reason_of(gap_pointer gap)
{
    return gap->reason ? gap->reason : "no reason was recorded";
}

/* Without parameters or template arguments. */
static struct word short_name_of(gap_pointer gap)
{
    return name_parts(gap->kernel ? gap->kernel : "an unknown kernel").qualified;
}

static int compare_reasons(gap_pointer a, gap_pointer b)
{
    return a->partial != b->partial ? a->partial - b->partial : strcmp(reason_of(a), reason_of(b));
}

static int compare_short_names(gap_pointer a, gap_pointer b)
{
    struct word left = short_name_of(a), right = short_name_of(b);
    int order = memcmp(left.start, right.start, left.length < right.length ? left.length : right.length);
    return order ? order : (left.length > right.length) - (left.length < right.length);
}

/* Equals go by position. */
static int by_most_launches(const void *left, const void *right)
{
    gap_pointer a = *(const gap_pointer *)left, b = *(const gap_pointer *)right;
    return a->launches != b->launches ? (a->launches > b->launches ? -1 : 1) : (a > b) - (a < b);
}

static int by_reason_and_name(const void *left, const void *right)
{
    gap_pointer a = *(const gap_pointer *)left, b = *(const gap_pointer *)right;
    int order = compare_reasons(a, b);
    return order ? order : compare_short_names(a, b);
}

static void add_short_names(struct text *out, const gap_pointer *gaps, size_t count)
{
    size_t names = 0;
    for (size_t i = 0; i < count; i++) {
        if ((i && !compare_short_names(gaps[i - 1], gaps[i])) || ++names > MOST_NAMES_IN_A_LINE)
            continue;
        struct word word = short_name_of(gaps[i]);
        AUTO_FREE char *name = strndup(word.start, word.length);
        text_add(out, i ? ", " : "");
        text_add_kernel(out, name);
    }
    if (names > MOST_NAMES_IN_A_LINE)
        text_format(out, " and %zu more", names - MOST_NAMES_IN_A_LINE);
}

/* One line, for gaps that have one reason. */
static void add_gap_line(struct text *out, const gap_pointer *gaps, size_t count)
{
    uint64_t launches = 0;
    for (size_t i = 0; i < count; i++)
        launches += gaps[i]->launches;
    text_format(out, "gpudbg: %s: ", gap_name(gaps[0]->partial));
    if (count == 1)
        text_add_kernel(out, gaps[0]->kernel);
    else
        add_short_names(out, gaps, count);
    text_add(out, ", ");
    text_add_count(out, launches, "launch: ", "launches: ");
    text_add_printable(out, reason_of(gaps[0]));
    text_add(out, "\n");
}

/* The largest get a line each. The rest, of which a framework has hundreds, get one for each reason. */
static void add_gaps(struct text *out, const struct coverage *coverage)
{
    size_t count = coverage->gap_count, in_full = count < GAPS_IN_FULL ? count : GAPS_IN_FULL;
    AUTO_FREE gap_pointer *gaps = calloc(count + 1, sizeof(gap_pointer));
    if (!gaps)
        return;
    for (size_t i = 0; i < count; i++)
        gaps[i] = &coverage->gaps[i];
    qsort(gaps, count, sizeof(gap_pointer), by_most_launches);
    qsort(gaps + in_full, count - in_full, sizeof(gap_pointer), by_reason_and_name);
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (first >= in_full && end < count && !compare_reasons(gaps[first], gaps[end]))
            end++;
        add_gap_line(out, gaps + first, end - first);
    }
}

static void add_dropped_prints(struct text *out, const struct coverage *coverage)
{
    if (!coverage->dropped_prints)
        return;
    text_add(out, "gpudbg: dropped ");
    text_add_count(out, coverage->dropped_prints, "print", "prints");
    text_format(out,
                " from the log: %" PRIu64 " beyond GPUDBG_PRINT_PER_THREAD, %" PRIu64
                " beyond GPUDBG_PRINT_BUFFER\n",
                coverage->dropped_per_thread, coverage->dropped_prints - coverage->dropped_per_thread);
}

static void add_verdict(struct text *out, const struct tally *tally, const struct coverage *coverage)
{
    const uint64_t *found = tally->by_severity;
    text_add(out, "gpudbg: ");
    text_add_count(out, found[SEVERITY_ERROR], "error, ", "errors, ");
    text_add_count(out, found[SEVERITY_WARNING], "warning", "warnings");
    if (found[SEVERITY_NOTE]) {
        text_add(out, ", ");
        text_add_count(out, found[SEVERITY_NOTE], "note", "notes");
    }
    if (!coverage->checked && !coverage->partial && !found[SEVERITY_ERROR] && !found[SEVERITY_WARNING])
        text_add(out, ", but nothing was checked");
    text_format(out, "; %" PRIu64 " of %" PRIu64 " launches checked", coverage->checked, coverage->launches);
    if (coverage->partial)
        text_format(out, ", %" PRIu64 " more in part", coverage->partial);
}

void render_summary(struct text *out, const struct tally *tally, const struct coverage *coverage,
                    const char *log_path)
{
    render_kinds(out, tally);
    add_gaps(out, coverage);
    add_dropped_prints(out, coverage);
    add_verdict(out, tally, coverage);
    if (log_path) {
        text_add(out, "; log in ");
        text_add_printable(out, log_path);
    }
    text_add(out, "\n");
}
