/* Graphs. An executable graph, here a replay, is a private clone that runs its nodes one after another. */
#pragma once

#include "sim/driver/work.h"

struct CUgraphNode_st {
    struct handle handle;
    CUgraph graph;
    struct work *work;
    struct list before;   /* the nodes that it depends on */
    uint64_t original_id; /* of the node that it is a clone of */
    bool is_disabled;
    bool is_marked; /* scratch, like `index` */
    size_t index;
};

struct CUgraph_st {
    struct handle handle;
    struct list nodes;  /* in the order they were added */
    struct list order;  /* within a replay, an order that respects the edges */
    struct list holds;  /* on user objects */
    CUgraphExec replay; /* the latest made from it, which may be gone; and its id */
    uint64_t replay_id;
    bool is_owned; /* by a parent node, and so not the program's to destroy */
    bool is_body;  /* of a conditional node */
};

struct CUgraphExec_st {
    struct handle handle;
    CUgraph graph;
    uint64_t flags;
    struct op *last_launch;
};

/* Retains `work`. NULL when memory runs out. */
CUgraphNode graph_add_node(CUgraph graph, const struct list *before, struct work *work);
CUresult graph_copy(CUgraph *out, CUgraph graph);
bool graph_has_memory_nodes(CUgraph graph);
void graph_delete(CUgraph graph);
void graph_number_nodes(CUgraph graph);
/* Checks that the nodes are the graph's, each once, and lists them. */
CUresult graph_collect_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count, struct list *list);
/* Marks exactly these nodes and all that come before them. False when memory runs out. */
bool graph_mark_ancestors(CUgraph graph, const struct list *nodes);
/* Answers a query that gives only the count when `out` is NULL. `edges` may be NULL. */
CUresult graph_give_nodes(const struct list *nodes, CUgraphNode *out, CUgraphEdgeData *edges, size_t *count);
/* Fills `order`, in child graphs too. Fails on a cycle, and on a node that its graph may not hold. */
CUresult graph_sort(CUgraph graph);

/* node_params.c: each kind of node's own parameters, in the general form. NULL gives an invalid type. */
CUgraphNodeParams params_of_kernel_v1(const CUDA_KERNEL_NODE_PARAMS_v1 *kernel);
CUgraphNodeParams params_of_kernel(const CUDA_KERNEL_NODE_PARAMS *kernel);
CUgraphNodeParams params_of_copy(const CUDA_MEMCPY3D *copy);
CUgraphNodeParams params_of_fill(const CUDA_MEMSET_NODE_PARAMS *fill);
CUgraphNodeParams params_of_host(const CUDA_HOST_NODE_PARAMS *host);
CUgraphNodeParams params_of_values(const CUDA_BATCH_MEM_OP_NODE_PARAMS *values);
CUgraphNodeParams params_of_child(CUgraph child);
CUgraphNodeParams params_of_record(CUevent event);
CUgraphNodeParams params_of_wait(CUevent event);
/* A kernel keeps the launch attributes of `replaced`, which may be NULL. May wait, to load the kernel. */
CUresult params_to_work(CUgraphNodeParams *params, const struct work *replaced, struct work **work);

/* node.c: replaces the work of any node, a replay's included. */
CUresult node_replace(CUgraphNode node, CUgraphNodeParams params);
