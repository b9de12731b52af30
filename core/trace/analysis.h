/* What a trace adds up to. It takes time in proportion to the operations and their uses. */
#pragma once

#include "core/trace/trace.h"

enum { SLOWEST_KEPT = 10 };

struct trace_totals {
    const struct trace_name *name; /* of the kernel or the part; NULL for the whole */
    uint64_t count, timed;
    uint64_t in_graphs; /* of `count`; they are not among the `timed` */
    uint64_t total_ns, min_ns, max_ns;
};

/* It points into the trace. A graph launch is one operation, which uses all that its nodes do. */
struct trace_analysis {
    struct trace_totals whole;
    struct trace_totals *names; /* by falling total; the nodes of graphs are counted here too */
    struct trace_totals *parts; /* in order of appearance */
    size_t name_count, part_count;
    const struct operation *slowest[SLOWEST_KEPT];
    size_t slowest_count;
    /* The longest chain in which each reads a buffer that the one before it was the latest to write. */
    const struct operation **path;
    size_t path_count;
    uint64_t path_folded; /* how many more came before those */
    uint64_t path_ns;
    double parallelism;        /* total over `path_ns`; 1 if that is 0 */
    uint64_t checked, guessed; /* how many have `is_checked` and `is_guess` */
};

/* All zeroes chooses everything. */
struct trace_filter {
    const char *kernels; /* for kernel_list_selects(); it finds those inside graphs too */
    const char *part;
};

/* For each operation, whether it is chosen. The caller frees it. NULL when memory runs out. */
bool *trace_choose(const struct trace *trace, struct trace_filter filter);

/* False when memory runs out. Release it either way. */
bool trace_analyse(const struct trace *trace, struct trace_filter filter, struct trace_analysis *analysis);
void trace_analysis_release(struct trace_analysis *analysis);

/* Drops all but about the latest `kept` operations. An analysis without a filter then gives the same figures,
 * but lists only the end of the path. False when memory runs out, and the trace is then of no use. */
bool trace_fold(struct trace *trace, size_t kept);

#define AUTO_ANALYSIS __attribute__((cleanup(trace_analysis_release)))

static inline uint64_t totals_mean(const struct trace_totals *totals)
{
    return totals->timed ? totals->total_ns / totals->timed : 0;
}
