/* What is left of the operations that trace_fold() has dropped. */
#pragma once

#include "core/trace/analysis.h"

struct path_length {
    uint64_t ns, operations;
};

/* The `name` of the totals is not kept. */
struct name_past {
    struct trace_totals as_name, as_part;
    struct path_length written; /* of a buffer: the longest chain that ends in its latest writer */
};

struct trace_past {
    struct trace_totals whole;
    uint64_t checked, guessed;
    struct path_length longest;
};

/* Analyses the first `count` operations, and notes the outcome in the `past` of the trace and its names. Of
 * the `analysis`, only `slowest` is then of use. False when memory runs out. */
bool trace_sum_up(struct trace *trace, size_t count, struct trace_analysis *analysis);
