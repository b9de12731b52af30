#include "core/report/text_lines.h"
#include "core/session/printable.h"

#include <inttypes.h>

enum { MOST_GAPS_SHOWN = 10 };

void text_add_count(struct text *out, uint64_t count, const char *one, const char *many)
{
    text_format(out, "%" PRIu64 " %s", count, count == 1 ? one : many);
}

static void add_kernel(struct text *out, const char *kernel)
{
    text_add_printable_up_to(out, kernel ? kernel : "an unknown kernel", LONGEST_KERNEL_NAME);
}

static const char *gap_name(bool partial)
{
    return partial ? "partly checked" : "unchecked";
}

void render_launch(struct text *out, const struct launch_outcome *outcome)
{
    text_format(out, "gpudbg: launch %" PRIu64 " of ", outcome->launch);
    add_kernel(out, outcome->kernel);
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

static void add_kinds(struct text *out, const struct tally *tally)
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

static void add_gap(struct text *out, const struct coverage_gap *gap)
{
    text_format(out, "gpudbg: %s: ", gap_name(gap->partial));
    add_kernel(out, gap->kernel);
    text_add(out, ", ");
    text_add_count(out, gap->launches, "launch: ", "launches: ");
    text_add_printable(out, gap->reason ? gap->reason : "no reason was recorded");
    text_add(out, "\n");
}

/* The gap with the most launches that comes after `last` in that order. Equals go by position. */
static const struct coverage_gap *next_largest(const struct coverage *coverage,
                                               const struct coverage_gap *last)
{
    const struct coverage_gap *best = NULL;
    for (size_t i = 0; i < coverage->gap_count; i++) {
        const struct coverage_gap *gap = &coverage->gaps[i];
        bool later =
            !last || gap->launches < last->launches || (gap->launches == last->launches && gap > last);
        if (later && (!best || gap->launches > best->launches))
            best = gap;
    }
    return best;
}

static void add_gaps(struct text *out, const struct coverage *coverage)
{
    const struct coverage_gap *gap = NULL;
    for (size_t shown = 0; shown < MOST_GAPS_SHOWN && (gap = next_largest(coverage, gap)); shown++)
        add_gap(out, gap);
    if (coverage->gap_count > MOST_GAPS_SHOWN)
        text_format(
            out, "gpudbg: and %zu more like these; `gpudbg report --format json` lists all that a log has\n",
            coverage->gap_count - MOST_GAPS_SHOWN);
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
    add_kinds(out, tally);
    add_gaps(out, coverage);
    add_verdict(out, tally, coverage);
    if (log_path) {
        text_add(out, "; log in ");
        text_add_printable(out, log_path);
    }
    text_add(out, "\n");
}
