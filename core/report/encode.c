#include "core/report/encode.h"

#include "core/report/json_text.h"

#include <inttypes.h>

static void give_up(struct encoder *encoder)
{
    json_decref(encoder->json);
    encoder->json = NULL;
}

void encode_member(struct encoder *object, const char *key, json_t *value)
{
    if (json_object_set_new(object->json, key, value) != 0)
        give_up(object);
}

void encode_element(struct encoder *array, json_t *value)
{
    if (json_array_append_new(array->json, value) != 0)
        give_up(array);
}

void encode_number(struct encoder *object, const char *key, uint64_t number)
{
    encode_member(object, key, json_integer(number > INT64_MAX ? INT64_MAX : (int64_t)number));
}

void encode_string(struct encoder *object, const char *key, const char *string)
{
    if (string)
        encode_member(object, key, json_from_bytes(string));
}

void encode_if_known(struct encoder *object, const char *key, uint64_t number)
{
    if (number)
        encode_number(object, key, number);
}

/* As a string, since many JSON readers keep only 53 bits of a number. */
static void encode_address(struct encoder *object, const char *key, uint64_t address)
{
    encode_member(object, key, json_sprintf("0x%" PRIx64, address));
}

void encode_index(struct encoder *object, const char *key, const uint32_t index[3])
{
    encode_member(object, key,
                  json_pack("[III]", (json_int_t)index[0], (json_int_t)index[1], (json_int_t)index[2]));
}

void encode_blocks(struct encoder *object, const struct block_map *map)
{
    uint64_t count = block_map_blocks(map), step = block_map_step(map);
    if (!count)
        return;
    struct encoder blocks = {json_object()}, ranges = {json_array()};
    for (uint32_t first = 0, end; first < BLOCK_MAP_CELLS; first = end + 1) {
        for (end = first; end < BLOCK_MAP_CELLS && block_map_has(map, end);)
            end++;
        uint64_t last = end > (count - 1) / step ? count - 1 : end * step - 1;
        if (end > first)
            encode_element(&ranges, json_pack("[II]", (json_int_t)(first * step), (json_int_t)last));
    }
    encode_index(&blocks, "grid", map->grid);
    encode_number(&blocks, "step", step);
    encode_member(&blocks, "hit", ranges.json);
    encode_member(object, "blocks", blocks.json);
}

static json_t *frame_json(const struct frame *frame)
{
    struct encoder object = {json_object()};
    encode_string(&object, "function", frame->function);
    encode_string(&object, "file", frame->file);
    encode_if_known(&object, "line", frame->line);
    encode_if_known(&object, "column", frame->column);
    encode_if_known(&object, "ptx_line", frame->ptx_line);
    encode_string(&object, "instruction", frame->instruction);
    encode_string(&object, "object", frame->object);
    if (frame->offset)
        encode_address(&object, "offset", frame->offset);
    encode_string(&object, "build_id", frame->build_id);
    return object.json;
}

void encode_stack(struct encoder *object, const char *key, const struct stack *stack)
{
    struct encoder frames = {json_array()};
    for (uint32_t i = 0; i < stack->count; i++)
        encode_element(&frames, frame_json(&stack->frames[i]));
    encode_member(object, key, frames.json);
}

static json_t *buffer_json(const struct finding_buffer *buffer)
{
    struct encoder object = {json_object()};
    encode_if_known(&object, "number", buffer->number);
    encode_address(&object, "base", buffer->base);
    encode_number(&object, "size", buffer->size);
    if (buffer->argument >= 0)
        encode_number(&object, "argument", buffer->argument);
    encode_stack(&object, "allocated_at", &buffer->allocated_at);
    encode_stack(&object, "freed_at", &buffer->freed_at);
    return object.json;
}

static json_t *values_json(const struct finding *finding)
{
    struct encoder values = {json_array()};
    for (uint32_t i = 0; i < finding->value_count; i++) {
        struct encoder object = {json_object()};
        encode_string(&object, "name", finding->values[i].name);
        encode_string(&object, "register", finding->values[i].holder);
        encode_string(&object, "type", finding->values[i].type);
        encode_string(&object, "value", finding->values[i].value);
        encode_element(&values, object.json);
    }
    return values.json;
}

void encode_finding(struct encoder *object, const struct finding *finding)
{
    encode_number(object, "id", finding->id);
    encode_string(object, "kind", finding_kind_spelling(finding));
    encode_string(object, "severity", severity_name(finding->severity));
    encode_number(object, "count", finding->count);
    encode_string(object, "kernel", finding->kernel);
    encode_if_known(object, "launch", finding->launch);
    if (finding->has_thread) {
        encode_index(object, "block", finding->block);
        encode_index(object, "thread", finding->thread);
    }
    encode_blocks(object, &finding->blocks);
    encode_number(object, "time_ns", finding->time_ns);
    encode_string(object, "message", finding->message);
    if (finding->is_unterminated)
        encode_member(object, "unterminated", json_true());
    encode_string(object, "detail", finding->detail);
    encode_string(object, "remark", finding->remark);
    if (finding->has_address)
        encode_address(object, "address", finding->address);
    if (finding->has_buffer)
        encode_member(object, "buffer", buffer_json(&finding->buffer));
    encode_if_known(object, "point", finding->point);
    if (finding->value_count)
        encode_member(object, "values", values_json(finding));
    encode_stack(object, "stack", &finding->stack);
    encode_stack(object, "host_stack", &finding->host_stack);
    encode_stack(object, "other_stack", &finding->other_stack);
}

static json_t *gap_json(const struct coverage_gap *gap)
{
    struct encoder object = {json_object()};
    encode_string(&object, "kernel", gap->kernel);
    encode_string(&object, "reason", gap->reason);
    encode_member(&object, "partial", json_boolean(gap->partial));
    encode_number(&object, "launches", gap->launches);
    return object.json;
}

void encode_coverage(struct encoder *object, const struct coverage *coverage)
{
    encode_number(object, "launches", coverage->launches);
    encode_number(object, "checked", coverage->checked);
    encode_number(object, "partial", coverage->partial);
    encode_if_known(object, "dropped_prints", coverage->dropped_prints);
    encode_if_known(object, "dropped_per_thread", coverage->dropped_per_thread);
    if (!coverage->gap_count)
        return;
    struct encoder gaps = {json_array()};
    for (size_t i = 0; i < coverage->gap_count; i++)
        encode_element(&gaps, gap_json(&coverage->gaps[i]));
    encode_member(object, "gaps", gaps.json);
}
