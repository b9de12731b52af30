/* A trace as JSON: the log's records, and the summary in the JSON report. */
#pragma once

#include "core/report/decode.h"
#include "core/report/encode.h"
#include "core/trace/trace.h"

/* Each adds its members to `object`. */
void encode_operation(struct encoder *object, const struct trace *trace, const struct operation *operation);
void encode_timing(struct encoder *object, const struct operation *operation);
void encode_metadata(struct encoder *object, const struct trace_metadata *entry);
void encode_trace_summary(struct encoder *object, const struct trace *trace);
/* An object with a member for each key; NULL when memory runs out. */
json_t *trace_metadata_json(const struct trace *trace);

/* Each adds a record to `trace`. An operation that does not come after the latest is a repeat, and ignored.
 */
void decode_operation(struct decoder *decoder, const json_t *object, struct trace *trace);
void decode_timing(struct decoder *decoder, const json_t *object, struct trace *trace);
void decode_metadata(struct decoder *decoder, const json_t *object, struct trace *trace);
