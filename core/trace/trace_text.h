/* A trace's summary in words. */
#pragma once

#include "core/base/text.h"
#include "core/trace/trace.h"

/* Adds "12.3 ms". */
void text_add_duration(struct text *out, uint64_t nanoseconds);
/* Adds whole lines, with at most `limit` rows for kernels, and as many for parts and for metadata. */
void render_trace(struct text *out, const struct trace *trace, size_t limit);
