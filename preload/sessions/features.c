/* The calls of gpudbg.h that steer the trace, and those for it, the inspector and breakpoints together.
 * Programs depend on these for good: add, and never change. */
#include "core/report/text_lines.h"
#include "core/session/selection.h"
#include "core/trace/analysis.h"
#include "preload/breaks/breaks.h"
#include "preload/inspect/inspector.h"
#include "preload/inspect/records.h"
#include "preload/memory/flights.h"
#include "preload/process.h"
#include "preload/sessions/calls.h"
#include "preload/sessions/events.h"
#include "preload/trace/journal.h"

static void clear_trace(void)
{
    HOLD(state_lock);
    journal_clear();
}

static void clear_inspection(void)
{
    HOLD(state_lock);
    records_clear();
}

static void render_whole_trace(struct text *out)
{
    journal_render(out, SIZE_MAX);
}

/* The run's findings since the breakpoints were cleared. */
static struct events since_clearing;

static void clear_breakpoints(void)
{
    breakpoints_clear();
    HOLD(state_lock);
    events_release(&since_clearing);
    events_begin(&since_clearing, NULL);
}

static void render_hits(struct text *out)
{
    struct event_list list = events_list(&since_clearing, FINDING_KIND_COUNT), hits = {list.items, 0};
    uint64_t times = 0;
    for (size_t i = 0; i < list.count; i++) {
        if (!list.items[i].finding->point)
            continue;
        times += list.items[i].count;
        hits.items[hits.count++] = list.items[i];
    }
    text_add(out, "gpudbg: ");
    text_add_count(out, times, "hit", "hits");
    text_add(out, " of breakpoints and watchpoints\n");
    events_render(out, hits);
    free(list.items);
}

static const struct feature {
    unsigned bit;
    void (*set_enabled)(bool is_enabled);
    void (*clear)(void);
    void (*render)(struct text *out); /* with the state lock */
} features[] = {
    {GPUDBG_TRACING, journal_set_on, clear_trace, render_whole_trace},
    {GPUDBG_INSPECTION, inspector_set_enabled, clear_inspection, records_render},
    {GPUDBG_BREAKPOINTS, breakpoints_set_enabled, clear_breakpoints, render_hits},
};

enum action { ENABLE, DISABLE, CLEAR };

/* Unknown bits are those of a later release. */
static const char *act(unsigned chosen, enum action action)
{
    if (!chosen)
        return "it was given no feature";
    if (action == CLEAR)
        calls_catch_up();
    for (const struct feature *feature = features; feature < features + COUNT_OF(features); feature++) {
        if (chosen & feature->bit && action == CLEAR)
            feature->clear();
        else if (chosen & feature->bit)
            feature->set_enabled(action == ENABLE);
    }
    return NULL;
}

static const char *report(char **out)
{
    calls_catch_up();
    AUTO_TEXT struct text text = {0};
    HOLD(state_lock);
    for (const struct feature *feature = features; feature < features + COUNT_OF(features); feature++)
        feature->render(&text);
    return calls_give_text(&text, out);
}

/* ---- The trace ---- */

static const char *begin_part(const char *label)
{
    if (label && !*label)
        return "the label is empty: give NULL to end a part";
    HOLD(state_lock);
    return journal_begin_part(label) ? NULL : calls_out_of_memory;
}

static const char *set_metadata(const char *key, const char *value)
{
    if (!key || !*key || !value)
        return "it needs a key and a value";
    HOLD(state_lock);
    return journal_set_metadata(key, value) ? NULL : calls_out_of_memory;
}

/* The trace has only demangled names. The caller frees `*list`. */
static const char *read_kernels(const char *kernel, char **list)
{
    if (kernel && !kernel_list_valid(kernel))
        return "the kernel name is empty: give a name, or NULL for every operation";
    return kernel && !(*list = kernel_list_demangle(kernel)) ? calls_out_of_memory : NULL;
}

static const char *query_trace(const char *kernel, const char *part, gpudbg_times *out)
{
    AUTO_FREE char *kernels = NULL;
    const char *fault = out ? read_kernels(kernel, &kernels) : "it was given nowhere to put the times";
    if (fault)
        return fault;
    calls_catch_up();
    HOLD(state_lock);
    AUTO_ANALYSIS struct trace_analysis analysis;
    if (!trace_analyse(journal_trace(), (struct trace_filter){kernels, part}, &analysis))
        return calls_out_of_memory;
    const struct trace_totals *whole = &analysis.whole;
    *out = (gpudbg_times){.count = whole->count,
                          .timed = whole->timed,
                          .total_ns = whole->total_ns,
                          .mean_ns = totals_mean(whole),
                          .min_ns = whole->min_ns,
                          .max_ns = whole->max_ns,
                          .critical_path_ns = analysis.path_ns,
                          .critical_path_count = analysis.path_count,
                          .parallelism = analysis.parallelism,
                          .checked = analysis.checked};
    return NULL;
}

static gpudbg_operation operation_of(const struct operation *from)
{
    gpudbg_operation operation = {.kind = operation_kind_name(from->kind),
                                  .name = flights_keep_name(from->name->text),
                                  .part = from->part ? flights_keep_name(from->part->text) : NULL,
                                  .id = from->id,
                                  .graph = from->graph,
                                  .launch = from->launch,
                                  .stream = from->stream,
                                  .bytes = from->bytes,
                                  .shared_bytes = from->shared_bytes,
                                  .is_timed = from->is_timed,
                                  .start_ns = from->start_ns,
                                  .duration_ns = from->duration_ns};
    memcpy(operation.grid, from->grid, sizeof operation.grid);
    memcpy(operation.block, from->block, sizeof operation.block);
    return operation;
}

static const char *list_operations(const char *kernel, const char *part, gpudbg_operation *out, size_t room,
                                   size_t *count)
{
    if (!count || (room && !out))
        return "it was given nowhere to put the operations or their count";
    AUTO_FREE char *kernels = NULL;
    const char *fault = read_kernels(kernel, &kernels);
    *count = 0;
    if (fault)
        return fault;
    calls_catch_up();
    HOLD(state_lock);
    const struct trace *trace = journal_trace();
    AUTO_FREE bool *chosen = trace_choose(trace, (struct trace_filter){kernels, part});
    for (size_t i = 0; chosen && i < trace->count; i++) {
        if (chosen[i] && *count < room)
            out[*count] = operation_of(&trace->operations[i]);
        *count += chosen[i];
    }
    return chosen ? NULL : calls_out_of_memory;
}

/* clang-format off */
DEFINE_ANSWER(enable, (unsigned chosen), calls_refuse_if(call, act(chosen, ENABLE)))
DEFINE_ANSWER(disable, (unsigned chosen), calls_refuse_if(call, act(chosen, DISABLE)))
DEFINE_ANSWER(clear, (unsigned chosen), calls_refuse_if(call, act(chosen, CLEAR)))
DEFINE_ANSWER(report, (char **text), calls_refuse_if(call, report(text)))
DEFINE_ANSWER(begin_trace_part, (const char *label), calls_refuse_if(call, begin_part(label)))
DEFINE_ANSWER(set_trace_metadata, (const char *key, const char *value),
              calls_refuse_if(call, set_metadata(key, value)))
DEFINE_ANSWER(query_trace, (const char *kernel, const char *part, gpudbg_times *times),
              calls_refuse_if(call, query_trace(kernel, part, times)))
DEFINE_ANSWER(list_operations,
              (const char *kernel, const char *part, gpudbg_operation *operations, size_t room, size_t *count),
              calls_refuse_if(call, list_operations(kernel, part, operations, room, count)))
/* clang-format on */
