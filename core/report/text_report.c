#include "core/inspect/buffer_text.h"
#include "core/report/render.h"
#include "core/report/text_lines.h"
#include "core/session/printable.h"
#include "core/trace/trace_text.h"

#include <inttypes.h>

enum { MOST_STATES_SHOWN = 100 };

/* ---- Naming runs ---- */

void text_add_run(struct text *out, const struct run *run)
{
    if (run->rank.is_known) {
        text_format(out, "rank %" PRIu64, run->rank.number);
        return;
    }
    text_format(out, "process %" PRIu64 " on ", run->pid);
    text_add_printable(out, run->host ? run->host : "an unknown host");
}

/* Gives how many of the runs are of that sort. */
static size_t add_runs_of_sort(struct text *out, const struct run *const *runs, size_t count, bool have_rank,
                               const char *lead)
{
    AUTO_FREE uint64_t *numbers = calloc(count + 1, sizeof *numbers);
    out->failed |= !numbers;
    size_t found = 0;
    for (size_t i = 0; numbers && i < count; i++)
        if (runs[i]->rank.is_known == have_rank)
            numbers[found++] = have_rank ? runs[i]->rank.number : runs[i]->pid;
    if (!found)
        return 0;
    size_t distinct = numbers_sort(numbers, found);
    text_format(out, "%s%s%s ", lead, have_rank ? "rank" : "process",
                distinct == 1 ? ""
                : have_rank   ? "s"
                              : "es");
    text_add_ranges(out, numbers, distinct);
    return found;
}

void text_add_runs(struct text *out, const struct run *const *runs, size_t count)
{
    if (count == 1)
        text_add_run(out, runs[0]);
    else
        add_runs_of_sort(out, runs, count, false,
                         add_runs_of_sort(out, runs, count, true, "") ? " and " : "");
}

void text_add_runs_of(struct text *out, const struct logged_finding *entry)
{
    AUTO_FREE const struct run **runs = calloc(entry->run_count, sizeof(struct run *));
    out->failed |= !runs;
    size_t count = 0;
    for (const struct occurrence *each = entry->occurrences; runs && each; each = each->next)
        runs[count++] = each->run;
    text_add_runs(out, runs, count);
}

/* ---- Findings ---- */

static void add_prints_of_run(struct text *out, const struct logged_finding *entry)
{
    static const char lead[] = "gpudbg: printf: ";
    AUTO_TEXT struct text lines = {0};
    render_finding(&lines, &entry->finding);
    out->failed |= lines.failed;
    for (char *rest = lines.data, *line; (line = strsep(&rest, "\n")) && starts_with(line, lead);) {
        text_add(out, lead);
        text_add_run(out, entry->occurrences->run);
        text_format(out, ", %s\n", line + strlen(lead));
    }
}

void render_logged_finding(struct text *out, const struct report *report, const struct logged_finding *entry)
{
    size_t runs = HASH_COUNT(report->runs);
    bool names_runs = runs > 1 || entry->occurrences->run->rank.world > 1;
    if (names_runs && entry->finding.kind == FINDING_PRINTF) {
        add_prints_of_run(out, entry);
        return;
    }
    render_finding(out, &entry->finding);
    if (!names_runs)
        return;
    text_add(out, "  in ");
    text_add_runs_of(out, entry);
    if (entry->run_count > 1) {
        text_format(out, " (%" PRIu64 " of %zu runs); shown as ", entry->run_count, runs);
        text_add_run(out, entry->occurrences->run);
        text_add(out, " saw it");
    }
    text_add(out, "\n");
}

/* ---- Runs ---- */

static void add_run_heading(struct text *out, const struct run *run)
{
    text_add(out, "gpudbg: ");
    text_add_run(out, run);
    text_add(out, ", ");
    text_add_printable(out, run->program ? run->program : "an unknown program");
    text_add(out, ":\n");
}

static void add_run_tables(struct text *out, const struct report *report)
{
    for (const struct run *run = report->runs; run; run = run->hh.next) {
        if (HASH_COUNT(report->runs) > 1 && (run->buffers.records || run->trace.count))
            add_run_heading(out, run);
        render_ledger(out, &run->buffers, SIZE_MAX);
        if (run->trace.count)
            render_trace(out, &run->trace, SIZE_MAX);
    }
}

/* Moves the runs that stopped where the first did to the front, and gives how many they are. */
static size_t gather_alike(const struct run **runs, size_t count)
{
    size_t alike = 1;
    for (size_t i = 1; i < count; i++) {
        const struct run *run = runs[i];
        if (!in_flight_is_like(&runs[0]->in_flight, &run->in_flight))
            continue;
        runs[i] = runs[alike];
        runs[alike++] = run;
    }
    return alike;
}

/* Those that stopped at the same launches go together, so that the odd one stands out. */
void render_incomplete_runs(struct text *out, const struct report *report, const struct report_totals *totals)
{
    AUTO_FREE const struct run **runs = calloc(totals->incomplete_runs + 1, sizeof(struct run *));
    out->failed |= !runs;
    size_t count = 0;
    for (const struct run *run = report->runs; runs && run; run = run->hh.next)
        if (!run->complete)
            runs[count++] = run;
    for (size_t first = 0, alike, shown = 1; first < count; first += alike, shown++) {
        alike = shown < MOST_STATES_SHOWN ? gather_alike(runs + first, count - first) : count - first;
        text_add(out, "gpudbg: incomplete: ");
        if (totals->runs > 1)
            text_add_runs(out, runs + first, alike);
        else
            text_add(out, "the run");
        text_add(out, " had not exited normally when the log ended, so counts are lower bounds\n");
        if (shown < MOST_STATES_SHOWN)
            render_in_flight(out, &runs[first]->in_flight);
    }
}

static void add_missing_ranks(struct text *out, const struct report *report,
                              const struct report_totals *totals)
{
    AUTO_FREE uint64_t *ranks = calloc(totals->runs + 1, sizeof *ranks);
    uint64_t world = 0;
    size_t count = 0;
    for (const struct run *run = report->runs; ranks && run; run = run->hh.next) {
        if (run->rank.is_known && run->rank.number < run->rank.world)
            ranks[count++] = run->rank.number;
        world = run->rank.is_known && run->rank.world > world ? run->rank.world : world;
    }
    if (!ranks || (count = numbers_sort(ranks, count)) == world)
        return;
    text_format(out, "gpudbg: no log from rank%s ", world - count > 1 ? "s" : "");
    text_add_other_ranges(out, ranks, count, world);
    text_format(out, " of %" PRIu64 "; without GPUDBG_LOG, only a process that finds something leaves one\n",
                world);
}

static void add_count_line(struct text *out, const char *lead, uint64_t count, const char *one,
                           const char *many, const char *rest)
{
    if (!count)
        return;
    text_format(out, "gpudbg: %s ", lead);
    text_add_count(out, count, one, many);
    text_format(out, "%s\n", rest);
}

void render_caveats(struct text *out, const struct report *report, const struct report_totals *totals)
{
    add_missing_ranks(out, report, totals);
    add_count_line(out, "skipped", report->damaged_lines, "cut or damaged line", "cut or damaged lines", "");
    add_count_line(out, "ignored", report->unknown_records, "record", "records",
                   " of a type that this version does not know");
    add_count_line(out, "the filters leave out", report->filtered, "finding", "findings", "");
    add_count_line(out, "there is no room to list", tally_total(&report->unlisted), "more finding",
                   "more findings", "; choose some with --kind, --kernel or --launch");
    render_suppressions(out, &totals->suppressions, SIZE_MAX);
}

void render_text_ending(struct text *out, const struct report *report, const struct report_totals *totals)
{
    add_run_tables(out, report);
    if (totals->runs > 1)
        text_format(out, "gpudbg: this report covers %" PRIu64 " runs\n", totals->runs);
    render_incomplete_runs(out, report, totals);
    render_caveats(out, report, totals);
    render_summary(out, &totals->tally, &totals->coverage, NULL);
}

void render_text_report(struct text *out, const struct report *report, const struct report_totals *totals)
{
    /* One run's findings are in the order of time. Those of several are not, and would be lost among prints.
     */
    for (const struct logged_finding *entry = report->findings; entry; entry = entry->next)
        if (totals->runs == 1 || is_runs_own(&entry->finding))
            render_logged_finding(out, report, entry);
    for (const struct logged_finding *entry = report->findings; entry && totals->runs > 1;
         entry = entry->next)
        if (!is_runs_own(&entry->finding))
            render_logged_finding(out, report, entry);
    render_text_ending(out, report, totals);
}
