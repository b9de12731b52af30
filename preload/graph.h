/* Checked kernels in executable graphs.
 *
 * The program's graph always holds the originals, so capturing and inspecting it work as ever. Once it is
 * instantiated, a copy of it gets the clones, and the executable graph is updated from that copy. */
#pragma once

#include "preload/launch.h"

struct graph_kernel {
    CUgraphNode programs_node; /* in the graph that was instantiated; a child graph's node for its kernels */
    CUgraphNode node;          /* in the copy */
    CUDA_KERNEL_NODE_PARAMS shape;
    struct checked_launch launch;
    bool is_disabled;
};

struct graph {
    CUgraphExec exec;
    CUgraph copy; /* NULL if it is of no further use */
    struct graph_kernel *kernels;
    uint32_t count, slot;
    uint32_t high_word; /* of the launch number in its slot */
    bool has_high_word, is_device_launched;
    UT_hash_handle hh;
};

/* Graphs are not thread-safe objects, so only the table of them is locked. NULL for one we do not have. */
struct graph *graph_find(CUgraphExec exec);
/* Puts clones into `exec`, which the driver has just made or updated from `source`. */
void graph_adopt(CUgraphExec exec, CUgraph source, bool is_device_launched);
/* Brings bounds and variants up to date before a replay. */
void graph_refresh(struct graph *graph);
/* The program has given a kernel node other parameters. */
void graph_set_kernel(struct graph *graph, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *to);
/* The program has changed another node, and an update from the copy would undo that. */
void graph_set_other(struct graph *graph, CUgraphNode node);
/* Drops what refers to a program or a context that is gone. */
void graphs_forget(const struct program *program, CUcontext context);
