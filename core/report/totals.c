#include "core/report/log_reader.h"

static int compare_strings(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "");
}

static int compare_gaps(const void *first, const void *second)
{
    const struct coverage_gap *a = first, *b = second;
    int order = compare_strings(a->kernel, b->kernel);
    order = order ? order : compare_strings(a->reason, b->reason);
    return order ? order : a->partial - b->partial;
}

static void merge_equal_gaps(struct coverage *coverage)
{
    struct coverage_gap *gaps = coverage->gaps;
    qsort(gaps, coverage->gap_count, sizeof *gaps, compare_gaps);
    size_t kept = 0;
    for (size_t i = 0; i < coverage->gap_count; i++) {
        if (kept && compare_gaps(&gaps[kept - 1], &gaps[i]) == 0)
            gaps[kept - 1].launches += gaps[i].launches;
        else
            gaps[kept++] = gaps[i];
    }
    coverage->gap_count = kept;
}

static void add_run(struct report_totals *totals, const struct run *run)
{
    totals->runs++;
    totals->incomplete_runs += !run->complete;
    for (const struct logged_finding *entry = run->findings; entry; entry = entry->hh.next)
        tally_add(&totals->tally, &entry->finding);
    struct coverage *sum = &totals->coverage;
    sum->launches += run->coverage.launches;
    sum->checked += run->coverage.checked;
    sum->partial += run->coverage.partial;
    sum->dropped_prints += run->coverage.dropped_prints;
    sum->dropped_per_thread += run->coverage.dropped_per_thread;
    for (size_t i = 0; i < run->coverage.gap_count; i++)
        sum->gaps[sum->gap_count++] = run->coverage.gaps[i];
}

bool report_totals(const struct report *report, struct report_totals *totals)
{
    size_t gap_count = 0;
    for (const struct run *run = report->runs; run; run = run->hh.next)
        gap_count += run->coverage.gap_count;
    *totals = (struct report_totals){.coverage.gaps = calloc(gap_count + 1, sizeof(struct coverage_gap))};
    if (!totals->coverage.gaps)
        return false;
    for (const struct run *run = report->runs; run; run = run->hh.next)
        add_run(totals, run);
    merge_equal_gaps(&totals->coverage);
    return true;
}
