#include "core/inspect/buffer_json.h"

static bool is_set(const json_t *object, const char *key)
{
    return json_is_true(json_object_get(object, key));
}

static struct census decode_census(struct decoder *decoder, const json_t *object)
{
    return (struct census){decode_number(decoder, object, "count"), decode_number(decoder, object, "first")};
}

static double decode_extreme(const json_t *value, uint64_t *exact)
{
    *exact = json_is_string(value) ? strtoull(json_string_value(value), NULL, 10)
                                   : (uint64_t)json_integer_value(value);
    return json_is_string(value) ? (double)*exact : json_number_value(value);
}

static struct statistics decode_statistics(struct decoder *decoder, const json_t *object)
{
    static const char *const keys[NOT_FINITE_KINDS] = NOT_FINITE_KEYS;
    struct statistics statistics = {.finite = decode_number(decoder, object, "finite"),
                                    .mean = json_number_value(json_object_get(object, "mean")),
                                    .deviation = json_number_value(json_object_get(object, "std"))};
    statistics.min = decode_extreme(json_object_get(object, "min"), &statistics.exact_min);
    statistics.max = decode_extreme(json_object_get(object, "max"), &statistics.exact_max);
    for (int i = 0; i < NOT_FINITE_KINDS; i++)
        statistics.not_finite[i] = decode_census(decoder, json_object_get(object, keys[i]));
    return statistics;
}

static struct layout decode_layout(struct decoder *decoder, const json_t *object)
{
    const char *name = json_string_value(json_object_get(object, "element"));
    const json_t *shape = json_object_get(object, "shape");
    struct layout layout = {.type = name ? element_named(name) : ELEMENT_UNKNOWN,
                            .is_declared = is_set(object, "declared"),
                            .lacks_sign = is_set(object, "sign_unknown"),
                            .count = decode_number(decoder, json_object_get(object, "statistics"), "count"),
                            .rank = json_array_size(shape) <= MAX_RANK ? json_array_size(shape) : 0};
    for (uint32_t axis = 0; axis < layout.rank; axis++)
        layout.shape[axis] = json_integer_value(json_array_get(shape, axis));
    return layout;
}

static struct onset decode_onset(struct decoder *decoder, const json_t *object)
{
    return (struct onset){decode_census(decoder, object), decode_number(decoder, object, "launch"),
                          decode_number(decoder, object, "last_launch"),
                          decode_string(decoder, object, "kernel"), is_set(object, "unsure")};
}

void decode_buffer_record(struct decoder *decoder, const json_t *object, struct ledger *ledger)
{
    struct buffer_record *record = malloc(sizeof *record);
    if (!record) {
        decoder->out_of_memory = true;
        return;
    }
    const char *base = json_string_value(json_object_get(object, "base"));
    *record = (struct buffer_record){
        .id = decode_required_number(decoder, object, "id"),
        .label = decode_string(decoder, object, "label"),
        .name = decode_string(decoder, object, "name"),
        .number = decode_number(decoder, object, "number"),
        .base = base ? strtoull(base, NULL, 16) : 0,
        .size = decode_number(decoder, object, "size"),
        .is_on_host = is_set(object, "host"),
        .layout = decode_layout(decoder, object),
        .scans = decode_number(decoder, object, "scans"),
        .launch = decode_number(decoder, object, "launch"),
        .statistics = decode_statistics(decoder, json_object_get(object, "statistics")),
    };
    for (int trouble = 0; trouble < TROUBLE_KINDS; trouble++)
        record->onsets[trouble] = decode_onset(
            decoder, json_object_get(json_object_get(object, "went_bad"), trouble_name(trouble)));
    if (ledger_put(ledger, record))
        return;
    decoder->out_of_memory = true;
    record_free(record);
}

struct inspection_gaps decode_inspection_gaps(struct decoder *decoder, const json_t *object)
{
    return (struct inspection_gaps){decode_number(decoder, object, "unlisted_buffers"),
                                    decode_number(decoder, object, "missed_scans")};
}
