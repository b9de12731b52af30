/* A graph's edges. Edge data only permits overlap, so every edge is taken as a full dependency. */
#include "sim/driver/graph.h"

CUresult edges_get(CUgraph graph, CUgraphNode *from, CUgraphNode *to, CUgraphEdgeData *edges, size_t *count)
{
    REQUIRE(handle_is(graph, HANDLE_GRAPH) && count && !from == !to, INVALID_VALUE);
    AUTO_LIST struct list sources = {0}, targets = {0};
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        LIST_EACH (struct CUgraphNode_st, earlier, node->before)
            REQUIRE(list_add(&sources, earlier) && list_add(&targets, node), OUT_OF_MEMORY);
    size_t capacity = from ? *count : 0;
    TRY(graph_give_nodes(&sources, from, edges, &capacity));
    return graph_give_nodes(&targets, to, NULL, count);
}

CUresult edges_get_before(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *edges, size_t *count)
{
    REQUIRE(handle_is(node, HANDLE_NODE), INVALID_VALUE);
    return graph_give_nodes(&node->before, nodes, edges, count);
}

CUresult edges_get_after(CUgraphNode node, CUgraphNode *nodes, CUgraphEdgeData *edges, size_t *count)
{
    REQUIRE(handle_is(node, HANDLE_NODE), INVALID_VALUE);
    AUTO_LIST struct list after = {0};
    LIST_EACH (struct CUgraphNode_st, other, node->graph->nodes)
        REQUIRE(!list_has(&other->before, node) || list_add(&after, other), OUT_OF_MEMORY);
    return graph_give_nodes(&after, nodes, edges, count);
}

static CUresult check_edges(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count,
                            bool exist)
{
    REQUIRE(handle_is(graph, HANDLE_GRAPH) && ((from && to) || count == 0), INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        AUTO_LIST struct list ends = {0};
        TRY(graph_collect_nodes(graph, (CUgraphNode[]){from[i], to[i]}, 2, &ends));
        REQUIRE(list_has(&to[i]->before, from[i]) == exist, INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}

CUresult edges_add(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                   const CUgraphEdgeData *edges, size_t count)
{
    (void)edges;
    TRY(check_edges(graph, from, to, count, false));
    for (size_t i = 0; i < count; i++)
        REQUIRE(list_has(&to[i]->before, from[i]) || list_add(&to[i]->before, from[i]), OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult edges_remove(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to,
                      const CUgraphEdgeData *edges, size_t count)
{
    (void)edges;
    TRY(check_edges(graph, from, to, count, true));
    for (size_t i = 0; i < count; i++)
        list_remove(&to[i]->before, from[i]);
    return CUDA_SUCCESS;
}

CUresult edges_get_v1(CUgraph graph, CUgraphNode *from, CUgraphNode *to, size_t *count)
{
    return edges_get(graph, from, to, NULL, count);
}

CUresult edges_get_before_v1(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return edges_get_before(node, nodes, NULL, count);
}

CUresult edges_get_after_v1(CUgraphNode node, CUgraphNode *nodes, size_t *count)
{
    return edges_get_after(node, nodes, NULL, count);
}

CUresult edges_add_v1(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count)
{
    return edges_add(graph, from, to, NULL, count);
}

CUresult edges_remove_v1(CUgraph graph, const CUgraphNode *from, const CUgraphNode *to, size_t count)
{
    return edges_remove(graph, from, to, NULL, count);
}
