/* Strings in JSON, which must be UTF-8 although paths and names need not be.
 *
 * A byte 0xNN that is not part of a character is stored as the private-use character U+EFNN. So are the
 * bytes of a real U+EF80 to U+EFFF, which makes the round trip exact. */
#pragma once

#include "core/base/text.h"

#include <jansson.h>

/* NULL when memory runs out. */
json_t *json_from_bytes(const char *bytes);
/* The caller frees it. NULL when memory runs out. */
char *bytes_from_json(const char *string);

void text_add_json(struct text *text, const json_t *value, size_t flags);
