/* Whole graphs: making, copying, listing and ordering them. */
#include "sim/driver/graph.h"

#include "sim/driver/capture.h"
#include "sim/driver/conditional.h"
#include "sim/driver/user_object.h"

CUresult graph_create(CUgraph *graph, unsigned flags)
{
    REQUIRE(flags == 0, INVALID_VALUE);
    TRY(GIVE(graph, HANDLE_NEW(HANDLE_GRAPH, struct CUgraph_st)));
    return *graph ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

static void delete_node(CUgraphNode node)
{
    work_release(node->work);
    list_release(&node->before);
    handle_delete(node);
}

CUgraphNode graph_add_node(CUgraph graph, const struct list *before, struct work *work)
{
    CUgraphNode node = HANDLE_NEW(HANDLE_NODE, struct CUgraphNode_st);
    if (!node)
        return NULL;
    node->graph = graph;
    node->work = work_retain(work);
    if (list_merge(&node->before, before) && list_add(&graph->nodes, node))
        return node;
    delete_node(node);
    return NULL;
}

void graph_delete(CUgraph graph)
{
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        delete_node(node);
    list_release(&graph->nodes);
    list_release(&graph->order);
    user_objects_drop(graph);
    handle_delete(graph);
}

CUresult graph_destroy(CUgraph graph)
{
    REQUIRE(handle_is(graph, HANDLE_GRAPH) && !graph->is_owned && !capture_uses_graph(graph), INVALID_VALUE);
    graph_delete(graph);
    return CUDA_SUCCESS;
}

static bool is_memory_node(CUgraphNode node)
{
    return node->work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC ||
           node->work->type == CU_GRAPH_NODE_TYPE_MEM_FREE;
}

CUresult graph_destroy_node(CUgraphNode node)
{
    REQUIRE(handle_is(node, HANDLE_NODE) && !is_memory_node(node), INVALID_VALUE);
    REQUIRE(!capture_uses_graph(node->graph), ILLEGAL_STATE);
    list_remove(&node->graph->nodes, node);
    LIST_EACH (struct CUgraphNode_st, other, node->graph->nodes)
        list_remove(&other->before, node);
    delete_node(node);
    return CUDA_SUCCESS;
}

void graph_number_nodes(CUgraph graph)
{
    size_t index = 0;
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        node->index = index++;
}

/* Work is shared, except for a child graph or a body, which the program can still change. */
static CUresult copy_node(CUgraph copy, CUgraphNode node)
{
    struct work *work;
    if (node->work->type == CU_GRAPH_NODE_TYPE_GRAPH)
        TRY(work_new_child(node->work->child, &work));
    else if (node->work->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        TRY(work_copy_conditional(node->work, &work));
    else
        work = work_retain(node->work);
    CUgraphNode twin = graph_add_node(copy, &node->before, work);
    work_release(work);
    REQUIRE(twin, OUT_OF_MEMORY);
    twin->original_id = node->handle.id;
    return CUDA_SUCCESS;
}

static CUresult copy_contents(CUgraph copy, CUgraph graph)
{
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        TRY(copy_node(copy, node));
    return user_objects_copy(copy, graph);
}

CUresult graph_copy(CUgraph *out, CUgraph graph)
{
    CUgraph copy;
    TRY(graph_create(&copy, 0));
    CUresult result = copy_contents(copy, graph);
    if (result) {
        graph_delete(copy);
        return result;
    }
    graph_number_nodes(graph);
    LIST_EACH (struct CUgraphNode_st, twin, copy->nodes)
        for (size_t i = 0; i < twin->before.count; i++)
            twin->before.items[i] = copy->nodes.items[((CUgraphNode)twin->before.items[i])->index];
    *out = copy;
    return CUDA_SUCCESS;
}

bool graph_has_memory_nodes(CUgraph graph)
{
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        if (is_memory_node(node))
            return true;
    return false;
}

CUresult graph_clone(CUgraph *clone, CUgraph graph)
{
    REQUIRE(clone && handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        REQUIRE(!is_memory_node(node) && node->work->type != CU_GRAPH_NODE_TYPE_CONDITIONAL, NOT_SUPPORTED);
    return graph_copy(clone, graph);
}

CUresult graph_find_in_clone(CUgraphNode *found, CUgraphNode original, CUgraph clone)
{
    REQUIRE(handle_is(original, HANDLE_NODE) && handle_is(clone, HANDLE_GRAPH), INVALID_VALUE);
    LIST_EACH (struct CUgraphNode_st, node, clone->nodes)
        if (node->original_id == original->handle.id)
            return GIVE(found, node);
    return CUDA_ERROR_INVALID_VALUE;
}

CUresult graph_collect_nodes(CUgraph graph, const CUgraphNode *nodes, size_t count, struct list *list)
{
    REQUIRE(handle_is(graph, HANDLE_GRAPH) && (nodes || count == 0), INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(handle_is(nodes[i], HANDLE_NODE) && nodes[i]->graph == graph && !list_has(list, nodes[i]),
                INVALID_VALUE);
        REQUIRE(list_add(list, nodes[i]), OUT_OF_MEMORY);
    }
    return CUDA_SUCCESS;
}

CUresult graph_give_nodes(const struct list *nodes, CUgraphNode *out, CUgraphEdgeData *edges, size_t *count)
{
    REQUIRE(count, INVALID_VALUE);
    for (size_t i = 0; out && i < *count; i++) {
        out[i] = i < nodes->count ? nodes->items[i] : NULL;
        if (edges)
            edges[i] = (CUgraphEdgeData){0};
    }
    if (!out || *count > nodes->count)
        *count = nodes->count;
    return CUDA_SUCCESS;
}

CUresult graph_get_nodes(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    REQUIRE(handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    return graph_give_nodes(&graph->nodes, nodes, NULL, count);
}

CUresult graph_get_roots(CUgraph graph, CUgraphNode *nodes, size_t *count)
{
    REQUIRE(handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    AUTO_LIST struct list roots = {0};
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        REQUIRE(node->before.count > 0 || list_add(&roots, node), OUT_OF_MEMORY);
    return graph_give_nodes(&roots, nodes, NULL, count);
}

static void clear_marks(CUgraph graph)
{
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        node->is_marked = false;
}

static bool mark_and_list(const struct list *nodes, struct list *marked)
{
    LIST_EACH (struct CUgraphNode_st, node, *nodes) {
        if (!node->is_marked && !list_add(marked, node))
            return false;
        node->is_marked = true;
    }
    return true;
}

bool graph_mark_ancestors(CUgraph graph, const struct list *nodes)
{
    clear_marks(graph);
    AUTO_LIST struct list marked = {0};
    bool has_memory = mark_and_list(nodes, &marked);
    for (size_t i = 0; has_memory && i < marked.count; i++)
        has_memory = mark_and_list(&((CUgraphNode)marked.items[i])->before, &marked);
    return has_memory;
}

static bool is_ready(CUgraphNode node)
{
    LIST_EACH (struct CUgraphNode_st, earlier, node->before)
        if (!earlier->is_marked)
            return false;
    return !node->is_marked;
}

/* One pass is enough unless edges were added from later nodes to earlier ones. */
CUresult graph_sort(CUgraph graph)
{
    clear_marks(graph);
    graph->order.count = 0;
    while (graph->order.count < graph->nodes.count) {
        size_t placed = graph->order.count;
        LIST_EACH (struct CUgraphNode_st, node, graph->nodes) {
            if (!is_ready(node))
                continue;
            REQUIRE(!graph->is_body || conditional_allows(node->work), INVALID_VALUE);
            LIST_EACH (struct CUgraph_st, inner, work_graphs(node->work))
                TRY(graph_sort(inner));
            REQUIRE(list_add(&graph->order, node), OUT_OF_MEMORY);
            node->is_marked = true;
        }
        REQUIRE(graph->order.count > placed, INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}
