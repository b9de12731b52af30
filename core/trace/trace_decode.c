#include "core/report/json_text.h"
#include "core/trace/trace_json.h"

static char *required_string(struct decoder *decoder, const json_t *object, const char *key)
{
    char *string = decode_string(decoder, object, key);
    if (!string)
        decode_reject(decoder, key);
    return string;
}

static enum operation_kind decode_kind(struct decoder *decoder, const json_t *object)
{
    AUTO_FREE char *name = required_string(decoder, object, "kind");
    enum operation_kind kind = 0;
    while (kind < OPERATION_OTHER && !(name && same_text(name, operation_kind_name(kind))))
        kind++;
    return kind;
}

static void decode_times(struct decoder *decoder, const json_t *object, struct operation *operation)
{
    operation->start_ns = decode_number(decoder, object, "start_ns");
    operation->duration_ns = decode_number(decoder, object, "duration_ns");
    operation->is_timed = json_is_number(json_object_get(object, "duration_ns"));
}

static void decode_uses(struct decoder *decoder, const json_t *object, bool are_written, struct trace *trace)
{
    const char *key = are_written ? "writes" : "reads";
    const json_t *array = decode_member(decoder, object, key, JSON_ARRAY);
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *stored = json_string_value(json_array_get(array, i));
        AUTO_FREE char *buffer = stored ? bytes_from_json(stored) : NULL;
        if (!stored)
            decode_reject(decoder, key);
        else if (!buffer || !trace_add_use(trace, buffer, !are_written, are_written))
            decoder->out_of_memory = true;
    }
}

void decode_operation(struct decoder *decoder, const json_t *object, struct trace *trace)
{
    struct operation operation = {.id = decode_required_number(decoder, object, "id")};
    if (!operation.id)
        decode_reject(decoder, "id");
    operation.kind = decode_kind(decoder, object);
    operation.graph = decode_number(decoder, object, "graph");
    operation.launch = decode_number(decoder, object, "launch");
    operation.stream = decode_number(decoder, object, "stream");
    decode_index(decoder, object, "grid", operation.grid);
    decode_index(decoder, object, "block", operation.block);
    operation.shared_bytes = decode_number(decoder, object, "shared_bytes");
    operation.bytes = decode_number(decoder, object, "bytes");
    operation.time_ns = decode_number(decoder, object, "time_ns");
    decode_times(decoder, object, &operation);
    operation.is_checked = json_is_true(json_object_get(object, "checked"));
    operation.is_guess = json_is_true(json_object_get(object, "guessed"));
    AUTO_FREE char *name = required_string(decoder, object, "name");
    AUTO_FREE char *part = decode_string(decoder, object, "part");
    if (!name || decoder->bad_key || (trace->count && operation.id <= trace->operations[trace->count - 1].id))
        return;
    if (!trace_add(trace, operation, name, part)) {
        decoder->out_of_memory = true;
        return;
    }
    decode_uses(decoder, object, false, trace);
    decode_uses(decoder, object, true, trace);
}

void decode_timing(struct decoder *decoder, const json_t *object, struct trace *trace)
{
    struct operation *operation = trace_find(trace, decode_required_number(decoder, object, "id"));
    if (operation)
        decode_times(decoder, object, operation);
}

void decode_metadata(struct decoder *decoder, const json_t *object, struct trace *trace)
{
    AUTO_FREE char *key = required_string(decoder, object, "key");
    AUTO_FREE char *value = required_string(decoder, object, "value");
    if (key && value && !trace_set_metadata(trace, key, value))
        decoder->out_of_memory = true;
}
