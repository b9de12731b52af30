/* Reads what encode.h writes. Unknown members are ignored, and a missing or null one is "not known". */
#pragma once

#include "core/session/finding.h"

#include <jansson.h>

/* All zeroes to start with. The caller looks at it once, at the end. */
struct decoder {
    bool out_of_memory;
    const char *bad_key; /* the first member that is missing though required, or has the wrong type */
};

void decode_reject(struct decoder *decoder, const char *key);
/* NULL if it is missing, or of another type. */
const json_t *decode_member(struct decoder *decoder, const json_t *object, const char *key, json_type type);
/* Gives whether it is there. */
bool decode_index(struct decoder *decoder, const json_t *object, const char *key, uint32_t index[3]);
uint64_t decode_number(struct decoder *decoder, const json_t *object, const char *key);
uint64_t decode_required_number(struct decoder *decoder, const json_t *object, const char *key);
/* The caller frees it. */
char *decode_string(struct decoder *decoder, const json_t *object, const char *key);
/* Zeroed room for each element of `array`. NULL if it has none. */
void *decode_room(struct decoder *decoder, const json_t *array, size_t size);

/* The caller releases the result, also after a failure. */
struct block_map decode_blocks(struct decoder *decoder, const json_t *object);
struct stack decode_stack(struct decoder *decoder, const json_t *object, const char *key);
struct finding decode_finding(struct decoder *decoder, const json_t *object);
struct coverage decode_coverage(struct decoder *decoder, const json_t *object);
enum severity decode_severity(struct decoder *decoder, const json_t *object);
