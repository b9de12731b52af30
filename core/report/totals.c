#include "core/report/report.h"
#include "core/session/selection.h"
#include "core/session/share.h"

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
    struct coverage *sum = &totals->coverage;
    sum->launches += run->coverage.launches;
    sum->checked += run->coverage.checked;
    sum->partial += run->coverage.partial;
    sum->dropped_prints += run->coverage.dropped_prints;
    sum->dropped_per_thread += run->coverage.dropped_per_thread;
    for (size_t i = 0; i < run->coverage.gap_count; i++)
        sum->gaps[sum->gap_count++] = run->coverage.gaps[i];
}

/* ---- Suppressions ---- */

/* Runs most often share one file, so the same place is tried first. */
static struct suppression *find_rule(const struct suppressions *all, const char *text, size_t place)
{
    for (size_t i = 0; i < all->count; i++)
        if (!compare_strings(all->rules[(place + i) % all->count].text, text))
            return &all->rules[(place + i) % all->count];
    return NULL;
}

/* Ranks mostly have the same findings, so a rule gets the largest of its counts, and not their sum. */
static void merge_rules(struct suppressions *all, const struct suppressions *more)
{
    for (size_t i = 0; i < more->count; i++) {
        const struct suppression *rule = &more->rules[i];
        struct suppression *known = rule->findings ? find_rule(all, rule->text, i) : NULL;
        if (rule->findings && !known)
            all->rules[all->count++] = *rule;
        else if (known && known->findings < rule->findings)
            known->findings = rule->findings;
    }
}

/* Only the rules of the report's own file, or else of the first run's, can be called unused. */
static bool total_suppressions(const struct report *report, struct suppressions *all)
{
    const struct suppressions *own = &report->suppressions, *first = own;
    size_t used = 0;
    for (const struct run *run = report->runs; run; run = run->hh.next) {
        first = first->path ? first : &run->suppressions;
        for (size_t i = 0; i < run->suppressions.count; i++)
            used += run->suppressions.rules[i].findings > 0;
    }
    *all = (struct suppressions){first->path, calloc(first->count + used + 1, sizeof *all->rules), 0};
    if (!all->rules)
        return false;
    for (; all->count < first->count; all->count++) {
        all->rules[all->count] = first->rules[all->count];
        all->rules[all->count].findings = 0;
    }
    for (const struct run *run = report->runs; run; run = run->hh.next)
        merge_rules(all, &run->suppressions);
    for (size_t i = 0; i < own->count; i++)
        all->rules[i].findings += own->rules[i].findings;
    return true;
}

bool report_totals(const struct report *report, struct report_totals *totals)
{
    size_t gap_count = 0;
    for (const struct run *run = report->runs; run; run = run->hh.next)
        gap_count += run->coverage.gap_count;
    *totals = (struct report_totals){.tally = report->unlisted,
                                     .coverage.gaps = calloc(gap_count + 1, sizeof(struct coverage_gap))};
    if (!totals->coverage.gaps)
        return false;
    for (const struct run *run = report->runs; run; run = run->hh.next)
        add_run(totals, run);
    for (const struct logged_finding *entry = report->findings; entry; entry = entry->next)
        tally_add(&totals->tally, &entry->finding);
    merge_equal_gaps(&totals->coverage);
    return total_suppressions(report, &totals->suppressions);
}

bool report_lacks_coverage(struct text *why, const struct report *report, const struct coverage *coverage)
{
    uint64_t left_out = 0;
    for (size_t i = 0; i < coverage->gap_count; i++)
        left_out +=
            compare_strings(coverage->gaps[i].reason, LEFT_OUT_REASON) ? 0 : coverage->gaps[i].launches;
    if (!report->fails_on_warnings || !left_out || left_out < coverage->launches)
        return share_falls_short(why, report->required_share, coverage->checked, coverage->launches);
    text_add(why, "--kernels left out every kernel that was launched");
    return true;
}

void report_totals_release(struct report_totals *totals)
{
    free(totals->coverage.gaps);
    free(totals->suppressions.rules);
    *totals = (struct report_totals){0};
}
