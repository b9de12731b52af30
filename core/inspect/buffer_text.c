#include "core/inspect/buffer_text.h"

#include "core/report/text_lines.h"
#include "core/session/printable.h"

#include <inttypes.h>

static const char *const spellings[NOT_FINITE_KINDS] = {"NaN", "+Inf", "-Inf"};

static void add_numbers(struct text *out, const uint64_t *numbers, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        text_format(out, "%s%" PRIu64 "%s", i ? ", " : "[", numbers[i], i + 1 == count ? "]" : "");
}

static void add_census(struct text *out, struct census census, enum census_kind kind,
                       const struct layout *layout)
{
    text_format(out, "%" PRIu64 " %s%s at element %" PRIu64, census.count, spellings[kind],
                census.count > 1 ? ", the first" : "", census.first);
    if (layout->rank < 2)
        return;
    uint64_t indices[MAX_RANK];
    layout_unravel(layout, census.first, indices);
    text_add(out, " ");
    add_numbers(out, indices, layout->rank);
}

void text_add_onset(struct text *out, const struct buffer_record *record, enum trouble trouble)
{
    add_census(out, record->onsets[trouble].elements, trouble_census(trouble), &record->layout);
}

static void add_finite(struct text *out, const struct statistics *statistics, enum element_kind kind)
{
    if (kind == ELEMENT_IS_FLOAT)
        text_format(out, "min %g, max %g", statistics->min, statistics->max);
    else if (kind == ELEMENT_IS_SIGNED)
        text_format(out, "min %" PRId64 ", max %" PRId64, (int64_t)statistics->exact_min,
                    (int64_t)statistics->exact_max);
    else
        text_format(out, "min %" PRIu64 ", max %" PRIu64, statistics->exact_min, statistics->exact_max);
    text_format(out, ", mean %g, std %g", statistics->mean, statistics->deviation);
}

static void add_statistics(struct text *out, const struct buffer_record *record)
{
    const struct layout *layout = &record->layout;
    const struct statistics *statistics = &record->statistics;
    text_add(out, element_name(layout->type));
    add_numbers(out, layout->rank ? layout->shape : &layout->count, layout->rank ? layout->rank : 1);
    if (layout->lacks_sign && statistics->min < 0)
        text_add(out, " (or unsigned)");
    if (record->launch)
        text_format(out, " after launch %" PRIu64, record->launch);
    text_add(out, statistics->finite ? ": " : ": no finite element");
    if (statistics->finite)
        add_finite(out, statistics, element_format(layout->type).kind);
    for (int kind = 0; kind < NOT_FINITE_KINDS; kind++) {
        if (!statistics->not_finite[kind].count)
            continue;
        text_add(out, "; ");
        add_census(out, statistics->not_finite[kind], kind, layout);
    }
}

void text_add_buffer_contents(struct text *out, const struct buffer_record *record)
{
    if (record->scans && record->layout.type)
        add_statistics(out, record);
    else
        text_format(out, "%" PRIu64 " bytes%s", record->size,
                    record->layout.type ? ", not scanned" : " of unknown type, not scanned");
}

void text_add_buffer_record(struct text *out, const struct buffer_record *record)
{
    text_add_printable_up_to(out, record->label ? record->label : "a buffer", LONGEST_KERNEL_NAME);
    text_add(out, ": ");
    text_add_buffer_contents(out, record);
}

static void render_onset(struct text *out, const struct buffer_record *record, enum trouble trouble)
{
    const struct onset *onset = &record->onsets[trouble];
    text_add(out, "      ");
    if (onset->last_launch > onset->launch)
        text_format(out, "went bad in a graph, at one of launches %" PRIu64 " to %" PRIu64, onset->launch,
                    onset->last_launch);
    else if (onset->launch)
        text_format(out, "went bad at launch %" PRIu64, onset->launch);
    else
        text_add(out, "was bad when the program inspected it");
    if (onset->kernel && onset->last_launch <= onset->launch) {
        text_add(out, ", ");
        text_add_printable_up_to(out, onset->kernel, LONGEST_KERNEL_NAME);
    }
    text_add(out, onset->is_unsure ? ", unless other work wrote it meanwhile: " : ": ");
    text_add_onset(out, record, trouble);
    text_add(out, "\n");
}

static void render_record(struct text *out, const struct buffer_record *record)
{
    text_add(out, "    ");
    text_add_buffer_record(out, record);
    text_add(out, "\n");
    for (int trouble = 0; trouble < TROUBLE_KINDS; trouble++)
        if (record->onsets[trouble].elements.count)
            render_onset(out, record, trouble);
}

/* Problems by launch, then those that hold what no launch is blamed for, the other scanned ones, the rest. */
static uint64_t rank_of(const struct buffer_record *record)
{
    const struct census *held = record->statistics.not_finite;
    if (!record_is_problem(record))
        return UINT64_MAX - !!record->scans - (held[CENSUS_NAN].count || held[CENSUS_PLUS_INF].count);
    uint64_t launch = record_first_bad_launch(record);
    return launch ? launch : UINT64_MAX - 3;
}

static int by_rank(const void *left, const void *right)
{
    const struct buffer_record *a = *(const struct buffer_record *const *)left,
                               *b = *(const struct buffer_record *const *)right;
    if (rank_of(a) != rank_of(b))
        return rank_of(a) < rank_of(b) ? -1 : 1;
    return (a->id > b->id) - (a->id < b->id);
}

static void render_group(struct text *out, const struct buffer_record *const *records, size_t count,
                         size_t limit, const char *adjective)
{
    if (count)
        text_format(out, "gpudbg: %zu %s buffer%s:\n", count, adjective, count == 1 ? "" : "s");
    for (size_t i = 0; i < count && i < limit; i++)
        render_record(out, records[i]);
    if (count > limit)
        text_format(out, "    and %zu more, which `gpudbg report` lists\n", count - limit);
}

static void render_gaps(struct text *out, const struct inspection_gaps *gaps)
{
    if (gaps->unlisted_buffers) {
        text_add(out, "gpudbg: the list of inspected buffers is full, and leaves out ");
        text_add_count(out, gaps->unlisted_buffers, "buffer\n", "buffers\n");
    }
    if (gaps->missed_scans) {
        text_add(out, "gpudbg: the inspector missed ");
        text_add_count(out, gaps->missed_scans, "scan", "scans");
        text_add(out, " that could not be queued or did not finish\n");
    }
}

void render_ledger(struct text *out, const struct ledger *ledger, size_t limit)
{
    size_t count = 0, problems = 0;
    AUTO_FREE const struct buffer_record **sorted =
        calloc(HASH_COUNT(ledger->records) + 1, sizeof(struct buffer_record *));
    if (!sorted) {
        out->failed = true;
        return;
    }
    for (const struct buffer_record *record = ledger->records; record; record = record->hh.next) {
        sorted[count++] = record;
        problems += record_is_problem(record);
    }
    qsort(sorted, count, sizeof(struct buffer_record *), by_rank);
    render_group(out, sorted, problems, limit, "problem");
    render_group(out, sorted + problems, count - problems, limit, problems ? "other inspected" : "inspected");
    render_gaps(out, &ledger->gaps);
}
