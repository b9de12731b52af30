/* The launches, copies and memsets of one process, in the order that it made them. */
#pragma once

#include "core/base/util.h"

#include <uthash.h>

/* A string that a trace holds once, so that its number can index an array. */
struct trace_name {
    uint32_t number;        /* from 0 */
    size_t latest_use;      /* of a buffer: one more than its place among the uses */
    struct name_past *past; /* may be NULL */
    UT_hash_handle hh;
    char text[];
};

enum operation_kind {
    OPERATION_KERNEL,
    OPERATION_COPY,
    OPERATION_MEMSET,
    OPERATION_GRAPH,
    OPERATION_OTHER, /* in a log from a newer version */
};

struct trace_use {
    const struct trace_name *buffer; /* "#3", or the name of a variable */
    bool is_read, is_written;
};

/* The nodes of a graph launch come right after it. They have no times, and it has no uses of its own. */
struct operation {
    uint64_t id;     /* from 1, and rising */
    uint64_t graph;  /* the id of the graph launch that it is a node of, or 0 */
    uint64_t launch; /* of a kernel */
    uint64_t stream, bytes;
    uint64_t time_ns; /* of the call */
    uint64_t start_ns, duration_ns;
    const struct trace_name *name, *part; /* `part` may be NULL */
    size_t first_use;
    uint32_t use_count;
    uint32_t grid[3], block[3], shared_bytes;
    enum operation_kind kind;
    bool is_timed;
    bool is_awaited; /* for the process that makes it: its time is still to come */
    bool is_checked; /* so its time includes the checks */
    bool is_folded;  /* it is counted in the trace's past, and kept only for being slow */
    bool is_guess;   /* its uses may be too many or too few */
};

struct trace_metadata {
    char *value;
    bool is_logged;
    UT_hash_handle hh;
    char key[];
};

/* All zeroes is empty. */
struct trace {
    struct operation *operations;
    size_t count, room;
    struct trace_use *uses;
    size_t use_count, use_room;
    struct trace_name *names;
    struct trace_metadata *metadata; /* in order, through `hh.next` */
    struct trace_past *past;         /* NULL unless it has been folded */
};

#define EACH_USE(use, trace, operation)                                                                \
    for (const struct trace_use *use = (operation)->use_count ? (trace)->uses + (operation)->first_use \
                                                              : NULL;                                  \
         (use) && (use) < (trace)->uses + (operation)->first_use + (operation)->use_count; (use)++)

const char *operation_kind_name(enum operation_kind kind);

/* These four give NULL or false when memory runs out. A `part` may be NULL. */
struct trace_name *trace_intern(struct trace *trace, const char *text);
struct operation *trace_add(struct trace *trace, struct operation operation, const char *name,
                            const char *part);
/* To the latest operation. */
bool trace_add_use(struct trace *trace, const char *buffer, bool is_read, bool is_written);
/* Replaces the key's earlier value. */
bool trace_set_metadata(struct trace *trace, const char *key, const char *value);

/* NULL if it is not there. */
struct operation *trace_find(const struct trace *trace, uint64_t id);
/* How many nodes follow it. */
size_t trace_node_count(const struct trace *trace, const struct operation *operation);

/* Keeps the metadata. */
void trace_drop_operations(struct trace *trace);
void trace_release(struct trace *trace);
