/* What gpudbg knows of each executable graph.
 *
 * The program's graphs always hold the originals, so capturing and inspecting them work as ever. Clones go
 * only into the executable graph, just before a replay. The driver names its nodes by those of the graph that
 * was instantiated, so that one is kept for as long as the executable graph is. */
#pragma once

#include "preload/gates.h"
#include "preload/memory/transfer.h"
#include "preload/outline.h"
#include "preload/trace/touches.h"

#include <pthread.h>

struct graph_node {
    struct outline_node outline; /* in the graph that was instantiated */
    bool is_nested, is_disabled;
    bool is_conditional; /* it is in a conditional node's body, which may be a loop */
    bool is_lost;        /* the program has destroyed it, so it cannot be changed any more */
    UT_hash_handle hh;

    /* A child graph that is not nested itself is changed as a whole, from a copy, where it can have one. */
    CUgraph copy;
    CUgraphNode twin; /* of a node inside it, in that copy */

    /* A kernel. */
    CUDA_KERNEL_NODE_PARAMS shape; /* its arguments are in `launch` */
    struct checked_launch launch;
    struct touches touches;
    enum waiting waiting;
    const char *hindrance; /* in the coming replay */
    bool wants_clone, has_clone;
    bool is_stale;              /* the executable graph is behind */
    uint64_t points_generation; /* that its clone was last chosen in */

    /* An allocation, or a free, which has no size. */
    CUdeviceptr address;
    size_t size;

    /* A copy or a fill. */
    struct graph_transfer transfer;
};

struct graph {
    CUgraphExec exec;
    uint64_t number; /* from 1, in the order of instantiation */
    CUgraph source;
    bool owns_source; /* the program thinks that it is destroyed */
    bool is_device_launched;
    bool sets_nested_nodes; /* the program does, which an update from a copy would undo */
    struct graph_node *nodes, *by_handle;
    uint32_t count;
    pthread_mutex_t launch_lock;
    struct {
        uint64_t stream_id;
        uint32_t high_word;
    } numbered; /* what its latest replay left in a slot of device_counters */
    UT_hash_handle hh;
};

#define EACH_NODE(node, graph) \
    for (struct graph_node *node = (graph)->nodes; node < (graph)->nodes + (graph)->count; node++)

/* In a conditional node too, a kernel counts once for each replay, since only the device knows better. */
static inline bool graph_node_launches(const struct graph_node *node)
{
    return node->outline.type == CU_GRAPH_NODE_TYPE_KERNEL && !node->is_disabled;
}

/* ---- graph.c. Graphs are not thread-safe objects, so only the table of them is locked. ---- */

/* NULL for one that we do not have. */
struct graph *graph_find(CUgraphExec exec);
/* The driver has just made `exec` from `source`. */
void graph_adopt(CUgraphExec exec, CUgraph source, bool is_device_launched);
/* Takes it out of the table, before the driver destroys it and may reuse its handle. */
struct graph *graph_take(CUgraphExec exec);
/* `is_alive` says that the driver still has the graphs that it keeps. */
void graph_free(struct graph *graph, bool is_alive);

/* The program has changed the executable graph: all of it, or one node. The second gives that node. */
void graph_update(struct graph *graph, CUgraph from);
struct graph_node *graph_note_change(struct graph *graph, CUgraphNode handle);
void graph_set_kernel(struct graph *graph, struct graph_node *node, const CUDA_KERNEL_NODE_PARAMS *to);
void graph_set_child(struct graph *graph, struct graph_node *node, CUgraph to);
void graph_drop_copy(struct graph_node *node);

/* The program is about to destroy one of these. The first gives true if the graph is to be kept for now. */
bool graphs_keep_source(CUgraph source);
void graphs_lose_node(CUgraphNode node);
/* Drops what refers to a program or a context that is gone. */
void graphs_forget(const struct program *program, CUcontext context);

/* ---- graph_replay.c ---- */

/* Puts in the clones, with their bounds and numbers, for a replay whose first launch has that number. */
void graph_prepare_replay(struct graph *graph, uint64_t first, CUstream stream);

/* ---- graph_memory.c: tell the map of allocations what a replay does, before and after it is sent ---- */

void graph_note_allocations(const struct graph *graph);
/* For the frees that kernels of the same replay come after. Its first launch has that number. */
void graph_note_early_frees(const struct graph *graph, uint64_t first);
void graph_note_frees(const struct graph *graph);
