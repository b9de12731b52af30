#include "core/trace/trace_text.h"

#include "core/report/text_lines.h"
#include "core/session/printable.h"
#include "core/trace/analysis.h"

#include <inttypes.h>

enum { PATH_ENDS_SHOWN = 5, SLOWEST_SHOWN = 5, COLUMN = 10 };

/* In whole numbers, since the program's locale decides how printf() writes a fraction. */
static void add_decimal(struct text *out, uint64_t hundredths)
{
    unsigned fraction = hundredths % 100;
    text_format(out, "%" PRIu64, hundredths / 100);
    if (fraction)
        text_format(out, ".%0*u", fraction % 10 ? 2 : 1, fraction % 10 ? fraction : fraction / 10);
}

void text_add_duration(struct text *out, uint64_t nanoseconds)
{
    static const struct unit {
        const char *name;
        uint64_t hundredth; /* in nanoseconds */
    } units[] = {{"s", 10000000}, {"ms", 10000}, {"us", 10}};
    const struct unit *unit = units;
    while (unit < units + COUNT_OF(units) - 1 && nanoseconds / 100 < unit->hundredth)
        unit++;
    add_decimal(out, nanoseconds / unit->hundredth + (nanoseconds % unit->hundredth >= unit->hundredth / 2));
    text_format(out, " %s", unit->name);
}

static void add_cell(struct text *out, uint64_t nanoseconds, bool is_known)
{
    AUTO_TEXT struct text cell = {0};
    text_add_duration(&cell, nanoseconds);
    text_format(out, " %*s", COLUMN, is_known ? text_string(&cell) : "-");
}

static void add_heading(struct text *out, const struct trace_totals *whole)
{
    const struct {
        const char *label;
        uint64_t nanoseconds;
    } figures[] = {{", total ", whole->total_ns},
                   {", mean ", totals_mean(whole)},
                   {", min ", whole->min_ns},
                   {", max ", whole->max_ns}};
    text_add(out, "gpudbg: trace: ");
    text_add_count(out, whole->count, "operation", "operations");
    for (size_t i = 0; i < COUNT_OF(figures) && whole->timed; i++) {
        text_add(out, figures[i].label);
        text_add_duration(out, figures[i].nanoseconds);
    }
    text_add(out, "\n");
}

static void add_caveats(struct text *out, const struct trace_analysis *analysis)
{
    if (analysis->checked)
        text_add(out, "  times include the checks; GPUDBG_CHECKS=none gives plain ones\n");
    if (analysis->whole.timed < analysis->whole.count) {
        text_add(out, "  no time for ");
        text_add_count(out, analysis->whole.count - analysis->whole.timed, "operation", "operations");
        text_add(out, " that had not been seen to complete\n");
    }
    if (analysis->guessed) {
        text_add(out, "  the buffers of ");
        text_add_count(out, analysis->guessed, "operation", "operations");
        text_add(out, " are a guess: a kernel has no PTX, or loads pointers from memory\n");
    }
}

static void add_more(struct text *out, size_t count, size_t limit)
{
    if (count > limit)
        text_format(out, "    ... and %zu more\n", count - limit);
}

static void add_metadata(struct text *out, const struct trace *trace, size_t limit)
{
    size_t shown = 0;
    for (const struct trace_metadata *entry = trace->metadata; entry && shown++ < limit;
         entry = entry->hh.next) {
        text_add(out, "  ");
        text_add_printable(out, entry->key);
        text_add(out, " = ");
        text_add_printable(out, entry->value);
        text_add(out, "\n");
    }
    add_more(out, HASH_COUNT(trace->metadata), limit);
}

static void add_table(struct text *out, const char *subject, const struct trace_totals *rows, size_t count,
                      size_t limit)
{
    if (count)
        text_format(out, "  %8s %*s %*s %*s %*s  %s\n", "count", COLUMN, "total", COLUMN, "mean", COLUMN,
                    "min", COLUMN, "max", subject);
    for (size_t i = 0; i < count && i < limit; i++) {
        const struct trace_totals *row = &rows[i];
        text_format(out, "  %8" PRIu64, row->count);
        add_cell(out, row->total_ns, row->timed);
        add_cell(out, totals_mean(row), row->timed);
        add_cell(out, row->min_ns, row->timed);
        add_cell(out, row->max_ns, row->timed);
        text_add(out, "  ");
        text_add_printable_up_to(out, row->name->text, LONGEST_KERNEL_NAME);
        if (row->in_graphs)
            text_format(out, " (%" PRIu64 " in graphs, with no time of their own)", row->in_graphs);
        text_add(out, "\n");
    }
    add_more(out, count, limit);
}

static void add_operation(struct text *out, const struct trace *trace, const struct operation *operation)
{
    text_add(out, " ");
    add_cell(out, operation->duration_ns, operation->is_timed);
    text_add(out, "  ");
    text_add_printable_up_to(out, operation->name->text, LONGEST_KERNEL_NAME);
    text_add(out, ", ");
    if (operation->kind == OPERATION_KERNEL)
        text_format(out, "launch %" PRIu64, operation->launch);
    else if (operation->kind == OPERATION_GRAPH)
        text_add_count(out, trace_node_count(trace, operation), "node", "nodes");
    else
        text_add_count(out, operation->bytes, "byte", "bytes");
    text_format(out, ", stream %" PRIu64 "\n", operation->stream);
}

static void add_path(struct text *out, const struct trace *trace, const struct trace_analysis *analysis)
{
    size_t count = analysis->path_count, ends = PATH_ENDS_SHOWN;
    uint64_t hundredths = (uint64_t)(analysis->parallelism * 200 + 1) / 2;
    text_add(out, "  critical path: ");
    text_add_duration(out, analysis->path_ns);
    text_add(out, " in ");
    text_add_count(out, count + analysis->path_folded, "operation", "operations");
    text_format(out, ", parallelism factor %" PRIu64 ".%02" PRIu64 "\n", hundredths / 100, hundredths % 100);
    if (analysis->path_folded)
        text_format(out, "    ... %" PRIu64 " earlier ...\n", analysis->path_folded);
    for (size_t i = 0; i < count; i++) {
        if (i < ends || i + ends >= count)
            add_operation(out, trace, analysis->path[i]);
        else if (i == ends)
            text_format(out, "    ... %zu more ...\n", count - 2 * ends);
    }
}

void render_trace(struct text *out, const struct trace *trace, size_t limit)
{
    AUTO_ANALYSIS struct trace_analysis analysis;
    if (!trace_analyse(trace, (struct trace_filter){0}, &analysis)) {
        text_add(out, "gpudbg: trace: out of memory for its summary\n");
        return;
    }
    add_heading(out, &analysis.whole);
    add_caveats(out, &analysis);
    add_metadata(out, trace, limit);
    add_table(out, "kernel or operation", analysis.names, analysis.name_count, limit);
    add_table(out, "part", analysis.parts, analysis.part_count, limit);
    if (analysis.slowest_count)
        text_add(out, "  slowest:\n");
    for (size_t i = 0; i < analysis.slowest_count && i < SLOWEST_SHOWN; i++)
        add_operation(out, trace, analysis.slowest[i]);
    add_path(out, trace, &analysis);
}
