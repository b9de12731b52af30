/* Findings and coverage as JSON. The log and the JSON report share this shape; decode.h reads it. */
#pragma once

#include "core/session/finding.h"

#include <jansson.h>

/* An object or array being built. After a failed allocation `json` is NULL, and stays so. */
struct encoder {
    json_t *json;
};

/* Each takes over `value`, which is NULL if it could not be made. */
void encode_member(struct encoder *object, const char *key, json_t *value);
void encode_element(struct encoder *array, json_t *value);

void encode_number(struct encoder *object, const char *key, uint64_t number);
/* Leaves the member out if `number` is 0. */
void encode_if_known(struct encoder *object, const char *key, uint64_t number);
void encode_index(struct encoder *object, const char *key, const uint32_t index[3]);
/* Leaves the member out if `string` is NULL. */
void encode_string(struct encoder *object, const char *key, const char *string);
/* Leaves the member out if the map is not known. */
void encode_blocks(struct encoder *object, const struct block_map *map);
void encode_stack(struct encoder *object, const char *key, const struct stack *stack);

/* Each adds its members to `object`. */
void encode_finding(struct encoder *object, const struct finding *finding);
void encode_coverage(struct encoder *object, const struct coverage *coverage);
