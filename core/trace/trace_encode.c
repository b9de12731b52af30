#include "core/report/json_text.h"
#include "core/trace/analysis.h"
#include "core/trace/trace_json.h"

/* The timeline marks all of a longer one. */
enum { LONGEST_LISTED_PATH = 1000 };

static json_t *buffers_json(const struct trace *trace, const struct operation *operation, bool are_written)
{
    struct encoder buffers = {json_array()};
    EACH_USE (use, trace, operation)
        if (are_written ? use->is_written : use->is_read)
            encode_element(&buffers, json_from_bytes(use->buffer->text));
    return buffers.json;
}

static void encode_flag(struct encoder *object, const char *key, bool is_set)
{
    if (is_set)
        encode_member(object, key, json_true());
}

static void encode_times(struct encoder *object, const struct operation *operation)
{
    encode_number(object, "start_ns", operation->start_ns);
    encode_number(object, "duration_ns", operation->duration_ns);
}

void encode_operation(struct encoder *object, const struct trace *trace, const struct operation *operation)
{
    encode_number(object, "id", operation->id);
    encode_string(object, "kind", operation_kind_name(operation->kind));
    encode_string(object, "name", operation->name->text);
    encode_if_known(object, "graph", operation->graph);
    encode_if_known(object, "launch", operation->launch);
    encode_number(object, "stream", operation->stream);
    if (operation->grid[0]) {
        encode_index(object, "grid", operation->grid);
        encode_index(object, "block", operation->block);
    }
    encode_if_known(object, "shared_bytes", operation->shared_bytes);
    encode_if_known(object, "bytes", operation->bytes);
    encode_number(object, "time_ns", operation->time_ns);
    if (operation->is_timed)
        encode_times(object, operation);
    if (operation->kind != OPERATION_GRAPH) {
        encode_member(object, "reads", buffers_json(trace, operation, false));
        encode_member(object, "writes", buffers_json(trace, operation, true));
    }
    encode_string(object, "part", operation->part ? operation->part->text : NULL);
    encode_flag(object, "checked", operation->is_checked);
    encode_flag(object, "guessed", operation->is_guess);
}

void encode_timing(struct encoder *object, const struct operation *operation)
{
    encode_number(object, "id", operation->id);
    encode_times(object, operation);
}

void encode_metadata(struct encoder *object, const struct trace_metadata *entry)
{
    encode_string(object, "key", entry->key);
    encode_string(object, "value", entry->value);
}

json_t *trace_metadata_json(const struct trace *trace)
{
    struct encoder object = {json_object()};
    for (const struct trace_metadata *entry = trace->metadata; entry; entry = entry->hh.next) {
        json_auto_t *key = json_from_bytes(entry->key);
        encode_string(&object, json_string_value(key), entry->value);
    }
    return object.json;
}

static void encode_totals(struct encoder *object, const struct trace_totals *totals)
{
    encode_string(object, "name", totals->name ? totals->name->text : NULL);
    encode_number(object, "count", totals->count);
    encode_number(object, "timed", totals->timed);
    encode_if_known(object, "in_graphs", totals->in_graphs);
    encode_number(object, "total_ns", totals->total_ns);
    encode_number(object, "mean_ns", totals_mean(totals));
    encode_number(object, "min_ns", totals->min_ns);
    encode_number(object, "max_ns", totals->max_ns);
}

static json_t *totals_json(const struct trace_totals *list, size_t count)
{
    struct encoder array = {json_array()};
    for (size_t i = 0; i < count; i++) {
        struct encoder object = {json_object()};
        encode_totals(&object, &list[i]);
        encode_element(&array, object.json);
    }
    return array.json;
}

static json_t *operations_json(const struct trace *trace, const struct operation *const *list, size_t count)
{
    struct encoder array = {json_array()};
    for (size_t i = 0; i < count && i < LONGEST_LISTED_PATH; i++) {
        struct encoder object = {json_object()};
        encode_operation(&object, trace, list[i]);
        encode_element(&array, object.json);
    }
    return array.json;
}

static json_t *path_json(const struct trace *trace, const struct trace_analysis *analysis)
{
    struct encoder path = {json_object()};
    encode_number(&path, "length_ns", analysis->path_ns);
    encode_number(&path, "count", analysis->path_count + analysis->path_folded);
    encode_if_known(&path, "earlier", analysis->path_folded);
    encode_member(&path, "operations", operations_json(trace, analysis->path, analysis->path_count));
    return path.json;
}

void encode_trace_summary(struct encoder *object, const struct trace *trace)
{
    AUTO_ANALYSIS struct trace_analysis analysis;
    bool is_analysed = trace_analyse(trace, (struct trace_filter){0}, &analysis);
    encode_totals(object, &analysis.whole);
    encode_member(object, "includes_checks", json_boolean(analysis.checked));
    encode_number(object, "guessed", analysis.guessed);
    encode_member(object, "parallelism", is_analysed ? json_real(analysis.parallelism) : NULL);
    encode_member(object, "critical_path", path_json(trace, &analysis));
    encode_member(object, "kernels", totals_json(analysis.names, analysis.name_count));
    encode_member(object, "parts", totals_json(analysis.parts, analysis.part_count));
    encode_member(object, "slowest", operations_json(trace, analysis.slowest, analysis.slowest_count));
    encode_member(object, "metadata", trace_metadata_json(trace));
}
