/* The parts of a SARIF 2.1.0 document. Each takes over the JSON that it is given, and gives NULL when memory
 * runs out. */
#pragma once

#include "core/base/text.h"
#include "core/report/encode.h"

/* The text is made printable, but for its newlines. */
json_t *sarif_message(const char *text);
json_t *sarif_rule(const char *identifier, const char *summary);
/* A physical location. A line or a column of 0 is left out. A path under `root`, which may be NULL, is made
 * relative to it. */
json_t *sarif_place(const char *path, uint32_t line, uint32_t column, const char *root);
/* A list of one logical location. */
json_t *sarif_function(const char *name);
/* The caller adds its locations and properties. */
struct encoder sarif_result(const char *rule, size_t rule_index, const char *level, const char *message);

/* A document is its start, any number of results, and its end. `invocation` may be NULL. */
void sarif_add_start(struct text *out, json_t *rules, json_t *invocation, const char *root);
void sarif_add_result(struct text *out, struct encoder result);
void sarif_add_end(struct text *out);
