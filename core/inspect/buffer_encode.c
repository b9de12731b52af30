#include "core/inspect/buffer_json.h"

#include <inttypes.h>

static json_t *numbers_json(const uint64_t *numbers, uint32_t count)
{
    struct encoder array = {json_array()};
    for (uint32_t i = 0; i < count; i++)
        encode_element(&array, json_integer((json_int_t)numbers[i]));
    return array.json;
}

static struct encoder census_json(struct census census, const struct layout *layout)
{
    struct encoder object = {json_object()};
    uint64_t indices[MAX_RANK];
    layout_unravel(layout, census.first, indices);
    encode_number(&object, "count", census.count);
    if (census.count)
        encode_number(&object, "first", census.first);
    if (census.count && layout->rank)
        encode_member(&object, "first_indices", numbers_json(indices, layout->rank));
    return object;
}

/* The JSON library has no integer beyond the signed ones. */
static json_t *extreme_json(double value, uint64_t exact, enum element_kind kind)
{
    if (kind == ELEMENT_IS_FLOAT)
        return json_real(value);
    return kind == ELEMENT_IS_UNSIGNED && exact > INT64_MAX ? json_sprintf("%" PRIu64, exact)
                                                            : json_integer((json_int_t)exact);
}

static json_t *statistics_json(const struct statistics *statistics, const struct layout *layout)
{
    static const char *const keys[NOT_FINITE_KINDS] = NOT_FINITE_KEYS;
    enum element_kind kind = element_format(layout->type).kind;
    struct encoder object = {json_object()};
    encode_number(&object, "count", layout->count);
    encode_number(&object, "finite", statistics->finite);
    if (statistics->finite) {
        encode_member(&object, "min", extreme_json(statistics->min, statistics->exact_min, kind));
        encode_member(&object, "max", extreme_json(statistics->max, statistics->exact_max, kind));
        encode_member(&object, "mean", json_real(statistics->mean));
        encode_member(&object, "std", json_real(statistics->deviation));
    }
    for (int i = 0; i < NOT_FINITE_KINDS; i++)
        encode_member(&object, keys[i], census_json(statistics->not_finite[i], layout).json);
    return object.json;
}

static json_t *onset_json(const struct onset *onset, const struct layout *layout)
{
    struct encoder object = census_json(onset->elements, layout);
    if (onset->launch)
        encode_number(&object, "launch", onset->launch);
    if (onset->last_launch > onset->launch)
        encode_number(&object, "last_launch", onset->last_launch);
    encode_string(&object, "kernel", onset->kernel);
    encode_member(&object, "unsure", json_boolean(onset->is_unsure));
    return object.json;
}

static json_t *onsets_json(const struct buffer_record *record)
{
    struct encoder object = {json_object()};
    for (int trouble = 0; trouble < TROUBLE_KINDS; trouble++)
        if (record->onsets[trouble].elements.count)
            encode_member(&object, trouble_name(trouble),
                          onset_json(&record->onsets[trouble], &record->layout));
    return object.json;
}

static void encode_layout(struct encoder *object, const struct layout *layout)
{
    encode_string(object, "element", element_name(layout->type));
    encode_member(object, "declared", json_boolean(layout->is_declared));
    if (layout->lacks_sign)
        encode_member(object, "sign_unknown", json_true());
    if (layout->rank)
        encode_member(object, "shape", numbers_json(layout->shape, layout->rank));
}

void encode_buffer_record(struct encoder *object, const struct buffer_record *record)
{
    encode_number(object, "id", record->id);
    encode_string(object, "label", record->label);
    encode_string(object, "name", record->name);
    if (record->number)
        encode_number(object, "number", record->number);
    encode_member(object, "base", json_sprintf("0x%" PRIx64, record->base));
    encode_number(object, "size", record->size);
    encode_member(object, "host", json_boolean(record->is_on_host));
    encode_layout(object, &record->layout);
    encode_number(object, "scans", record->scans);
    if (record->launch)
        encode_number(object, "launch", record->launch);
    if (record->scans)
        encode_member(object, "statistics", statistics_json(&record->statistics, &record->layout));
    if (record_is_problem(record))
        encode_member(object, "went_bad", onsets_json(record));
}

void encode_inspection_gaps(struct encoder *object, const struct inspection_gaps *gaps)
{
    encode_number(object, "unlisted_buffers", gaps->unlisted_buffers);
    encode_number(object, "missed_scans", gaps->missed_scans);
}
