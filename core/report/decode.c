#include "core/report/decode.h"

#include "core/report/json_text.h"

void decode_reject(struct decoder *decoder, const char *key)
{
    if (!decoder->bad_key)
        decoder->bad_key = key;
}

const json_t *decode_member(struct decoder *decoder, const json_t *object, const char *key, json_type type)
{
    const json_t *value = json_object_get(object, key);
    if (!value || json_is_null(value))
        return NULL;
    if (json_typeof(value) == type)
        return value;
    decode_reject(decoder, key);
    return NULL;
}

/* Some tools rewrite 24 as 24.0. */
static uint64_t whole_number(struct decoder *decoder, const json_t *value, const char *key)
{
    double real = json_number_value(value);
    if (json_is_number(value) && real >= 0 && real <= 0x1p63 && real == (double)(uint64_t)real)
        return json_is_integer(value) ? (uint64_t)json_integer_value(value) : (uint64_t)real;
    decode_reject(decoder, key);
    return 0;
}

uint64_t decode_required_number(struct decoder *decoder, const json_t *object, const char *key)
{
    return whole_number(decoder, json_object_get(object, key), key);
}

uint64_t decode_number(struct decoder *decoder, const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return value && !json_is_null(value) ? whole_number(decoder, value, key) : 0;
}

char *decode_string(struct decoder *decoder, const json_t *object, const char *key)
{
    const json_t *value = decode_member(decoder, object, key, JSON_STRING);
    char *string = value ? bytes_from_json(json_string_value(value)) : NULL;
    decoder->out_of_memory |= value && !string;
    return string;
}

static bool decode_address(struct decoder *decoder, const json_t *object, const char *key, uint64_t *address)
{
    const char *digits = json_string_value(decode_member(decoder, object, key, JSON_STRING));
    if (!digits)
        return false;
    char *end;
    *address = strtoull(digits, &end, 16);
    if (end == digits || *end)
        decode_reject(decoder, key);
    return true;
}

bool decode_index(struct decoder *decoder, const json_t *object, const char *key, uint32_t index[3])
{
    const json_t *array = decode_member(decoder, object, key, JSON_ARRAY);
    for (size_t i = 0; array && i < 3; i++)
        index[i] = whole_number(decoder, json_array_get(array, i), key);
    return array != NULL;
}

void *decode_room(struct decoder *decoder, const json_t *array, size_t size)
{
    size_t count = json_array_size(array);
    void *room = count ? calloc(count, size) : NULL;
    decoder->out_of_memory |= count && !room;
    return room;
}

struct block_map decode_blocks(struct decoder *decoder, const json_t *object)
{
    const json_t *blocks = decode_member(decoder, object, "blocks", JSON_OBJECT);
    const json_t *ranges = decode_member(decoder, blocks, "hit", JSON_ARRAY);
    struct block_map map = {0};
    decode_index(decoder, blocks, "grid", map.grid);
    for (size_t i = 0; i < json_array_size(ranges) && i < BLOCK_MAP_CELLS; i++) {
        const json_t *range = json_array_get(ranges, i);
        uint64_t first = whole_number(decoder, json_array_get(range, 0), "hit");
        block_map_mark(&map, first, whole_number(decoder, json_array_get(range, 1), "hit"));
    }
    return map;
}

static void decode_frame(struct decoder *decoder, const json_t *object, struct frame *frame)
{
    frame->function = decode_string(decoder, object, "function");
    frame->file = decode_string(decoder, object, "file");
    frame->line = decode_number(decoder, object, "line");
    frame->column = decode_number(decoder, object, "column");
    frame->ptx_line = decode_number(decoder, object, "ptx_line");
    frame->instruction = decode_string(decoder, object, "instruction");
    frame->object = decode_string(decoder, object, "object");
    decode_address(decoder, object, "offset", &frame->offset);
    frame->build_id = decode_string(decoder, object, "build_id");
}

struct stack decode_stack(struct decoder *decoder, const json_t *object, const char *key)
{
    const json_t *array = decode_member(decoder, object, key, JSON_ARRAY);
    struct stack stack = {.frames = decode_room(decoder, array, sizeof(struct frame))};
    for (; stack.frames && stack.count < json_array_size(array); stack.count++)
        decode_frame(decoder, json_array_get(array, stack.count), &stack.frames[stack.count]);
    return stack;
}

static void decode_buffer(struct decoder *decoder, const json_t *object, struct finding_buffer *buffer)
{
    buffer->number = decode_number(decoder, object, "number");
    decode_address(decoder, object, "base", &buffer->base);
    buffer->size = decode_number(decoder, object, "size");
    int32_t argument = (int32_t)decode_number(decoder, object, "argument");
    buffer->argument = json_is_number(json_object_get(object, "argument")) ? argument : -1;
    buffer->allocated_at = decode_stack(decoder, object, "allocated_at");
    buffer->freed_at = decode_stack(decoder, object, "freed_at");
}

static void decode_values(struct decoder *decoder, const json_t *object, struct finding *finding)
{
    const json_t *array = decode_member(decoder, object, "values", JSON_ARRAY);
    finding->values = decode_room(decoder, array, sizeof *finding->values);
    for (; finding->values && finding->value_count < json_array_size(array); finding->value_count++) {
        const json_t *value = json_array_get(array, finding->value_count);
        finding->values[finding->value_count] = (struct finding_value){
            decode_string(decoder, value, "name"), decode_string(decoder, value, "register"),
            decode_string(decoder, value, "type"), decode_string(decoder, value, "value")};
    }
}

static void decode_kind(struct decoder *decoder, const json_t *object, struct finding *finding)
{
    AUTO_FREE char *spelling = decode_string(decoder, object, "kind");
    if (!spelling) {
        decode_reject(decoder, "kind");
        return;
    }
    while (finding->kind < FINDING_KIND_COUNT && !same_text(spelling, finding_kind_name(finding->kind)))
        finding->kind++;
    if (finding->kind == FINDING_KIND_COUNT) {
        finding->newer_kind = spelling;
        spelling = NULL;
    }
}

/* One that we do not know counts as an error, so that a run is never passed by mistake. */
enum severity decode_severity(struct decoder *decoder, const json_t *object)
{
    const char *name = json_string_value(decode_member(decoder, object, "severity", JSON_STRING));
    for (enum severity severity = 0; name && severity < SEVERITY_COUNT; severity++)
        if (same_text(name, severity_name(severity)))
            return severity;
    return SEVERITY_ERROR;
}

struct finding decode_finding(struct decoder *decoder, const json_t *object)
{
    struct finding finding = {.id = decode_required_number(decoder, object, "id")};
    decode_kind(decoder, object, &finding);
    finding.severity = decode_severity(decoder, object);
    finding.count = decode_number(decoder, object, "count");
    finding.kernel = decode_string(decoder, object, "kernel");
    finding.launch = decode_number(decoder, object, "launch");
    finding.has_thread = decode_index(decoder, object, "block", finding.block) &&
                         decode_index(decoder, object, "thread", finding.thread);
    finding.blocks = decode_blocks(decoder, object);
    finding.time_ns = decode_number(decoder, object, "time_ns");
    finding.message = decode_string(decoder, object, "message");
    finding.is_unterminated = json_is_true(json_object_get(object, "unterminated"));
    finding.detail = decode_string(decoder, object, "detail");
    finding.remark = decode_string(decoder, object, "remark");
    finding.has_address = decode_address(decoder, object, "address", &finding.address);
    const json_t *buffer = decode_member(decoder, object, "buffer", JSON_OBJECT);
    finding.has_buffer = buffer != NULL;
    decode_buffer(decoder, buffer, &finding.buffer);
    finding.point = decode_number(decoder, object, "point");
    decode_values(decoder, object, &finding);
    finding.stack = decode_stack(decoder, object, "stack");
    finding.host_stack = decode_stack(decoder, object, "host_stack");
    finding.other_stack = decode_stack(decoder, object, "other_stack");
    return finding;
}

static void decode_gap(struct decoder *decoder, const json_t *object, struct coverage_gap *gap)
{
    gap->kernel = decode_string(decoder, object, "kernel");
    gap->reason = decode_string(decoder, object, "reason");
    gap->partial = json_is_true(json_object_get(object, "partial"));
    gap->launches = decode_number(decoder, object, "launches");
}

struct coverage decode_coverage(struct decoder *decoder, const json_t *object)
{
    struct coverage coverage = {0};
    coverage.launches = decode_required_number(decoder, object, "launches");
    coverage.checked = decode_required_number(decoder, object, "checked");
    coverage.partial = decode_number(decoder, object, "partial");
    coverage.dropped_prints = decode_number(decoder, object, "dropped_prints");
    coverage.dropped_per_thread = decode_number(decoder, object, "dropped_per_thread");
    const json_t *gaps = decode_member(decoder, object, "gaps", JSON_ARRAY);
    coverage.gaps = decode_room(decoder, gaps, sizeof(struct coverage_gap));
    for (; coverage.gaps && coverage.gap_count < json_array_size(gaps); coverage.gap_count++)
        decode_gap(decoder, json_array_get(gaps, coverage.gap_count), &coverage.gaps[coverage.gap_count]);
    return coverage;
}
