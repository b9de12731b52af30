/* Changing an executable graph. Launches that are under way keep the work that they were given. */
#include "sim/driver/context.h"
#include "sim/driver/user_object.h"

static bool has_same_edges(CUgraphNode ours, CUgraphNode theirs)
{
    if (ours->before.count != theirs->before.count)
        return false;
    for (size_t i = 0; i < ours->before.count; i++)
        if (((CUgraphNode)ours->before.items[i])->index != ((CUgraphNode)theirs->before.items[i])->index)
            return false;
    return true;
}

/* Nodes are paired by the order in which they were added. */
static CUgraphExecUpdateResult compare(CUgraph ours, CUgraph theirs, CUgraphNode *culprit)
{
    if (ours->nodes.count != theirs->nodes.count)
        return CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
    graph_number_nodes(ours);
    graph_number_nodes(theirs);
    LIST_EACH (struct CUgraphNode_st, node, ours->nodes) {
        CUgraphNode other = theirs->nodes.items[node->index];
        CUgraphExecUpdateResult result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
        bool has_edges = has_same_edges(node, other);
        if (has_edges && node->work->type != other->work->type)
            result = CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED;
        else if (!has_edges || work_graphs(node->work).count != work_graphs(other->work).count)
            result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED;
        for (size_t i = 0; !result && i < work_graphs(node->work).count; i++)
            result = compare(work_graphs(node->work).items[i], work_graphs(other->work).items[i], culprit);
        if (result) {
            *culprit = other;
            return result;
        }
    }
    return CU_GRAPH_EXEC_UPDATE_SUCCESS;
}

static void take_over(CUgraph ours, CUgraph theirs)
{
    LIST_EACH (struct CUgraphNode_st, node, ours->nodes) {
        struct work *old = node->work, *fresh = ((CUgraphNode)theirs->nodes.items[node->index])->work;
        for (size_t i = 0; i < work_graphs(old).count; i++)
            take_over(work_graphs(old).items[i], work_graphs(fresh).items[i]);
        if (old->type == CU_GRAPH_NODE_TYPE_CONDITIONAL) {
            old->conditional.handle = fresh->conditional.handle;
        } else if (old->type != CU_GRAPH_NODE_TYPE_GRAPH) {
            node->work = work_retain(fresh);
            work_release(old);
        }
    }
}

static CUresult update_graph(CUgraph ours, CUgraph theirs, CUgraphExecUpdateResultInfo *info)
{
    REQUIRE(handle_is(theirs, HANDLE_GRAPH), INVALID_VALUE);
    info->result = compare(ours, theirs, &info->errorNode);
    REQUIRE(info->result == CU_GRAPH_EXEC_UPDATE_SUCCESS, GRAPH_EXEC_UPDATE_FAILURE);
    take_over(ours, theirs);
    user_objects_drop(ours);
    return user_objects_copy(ours, theirs);
}

CUresult update_all(CUgraphExec replay, CUgraph graph, CUgraphExecUpdateResultInfo *info)
{
    TRY(GIVE(info, (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR}));
    REQUIRE(handle_is(replay, HANDLE_REPLAY), INVALID_VALUE);
    return update_graph(replay->graph, graph, info);
}

CUresult update_all_v1(CUgraphExec replay, CUgraph graph, CUgraphNode *culprit,
                       CUgraphExecUpdateResult *outcome)
{
    CUgraphExecUpdateResultInfo info;
    CUresult result = update_all(replay, graph, &info);
    if (culprit)
        *culprit = info.errorNode;
    if (outcome)
        *outcome = info.result;
    return result;
}

static CUgraphNode find_clone(CUgraph graph, uint64_t original_id)
{
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes) {
        if (node->original_id == original_id)
            return node;
        LIST_EACH (struct CUgraph_st, inner, work_graphs(node->work)) {
            CUgraphNode found = find_clone(inner, original_id);
            if (found)
                return found;
        }
    }
    return NULL;
}

/* Replaces a node of the graph that was instantiated by the replay's clone of it. */
static CUresult find_in_replay(CUgraphExec replay, CUgraphNode *node)
{
    REQUIRE(handle_is(replay, HANDLE_REPLAY) && handle_is(*node, HANDLE_NODE), INVALID_VALUE);
    *node = find_clone(replay->graph, (*node)->handle.id);
    return *node ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

static CUresult update(CUgraphExec replay, CUgraphNode node, CUgraphNodeParams params)
{
    TRY(find_in_replay(replay, &node));
    if (params.type != CU_GRAPH_NODE_TYPE_GRAPH || node->work->type != CU_GRAPH_NODE_TYPE_GRAPH)
        return node_replace(node, params);
    REQUIRE(!update_graph(node->work->child, params.graph.graph, &(CUgraphExecUpdateResultInfo){0}),
            INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult update_node(CUgraphExec replay, CUgraphNode node, CUgraphNodeParams *params)
{
    return params ? update(replay, node, *params) : CUDA_ERROR_INVALID_VALUE;
}

CUresult update_kernel_v1(CUgraphExec replay, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS_v1 *kernel)
{
    return update(replay, node, params_of_kernel_v1(kernel));
}

CUresult update_kernel(CUgraphExec replay, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *kernel)
{
    return update(replay, node, params_of_kernel(kernel));
}

CUresult update_copy(CUgraphExec replay, CUgraphNode node, const CUDA_MEMCPY3D *copy, CUcontext context)
{
    TRY(context_find(&context));
    return update(replay, node, params_of_copy(copy));
}

CUresult update_fill(CUgraphExec replay, CUgraphNode node, const CUDA_MEMSET_NODE_PARAMS *fill,
                     CUcontext context)
{
    TRY(context_find(&context));
    return update(replay, node, params_of_fill(fill));
}

CUresult update_host(CUgraphExec replay, CUgraphNode node, const CUDA_HOST_NODE_PARAMS *host)
{
    return update(replay, node, params_of_host(host));
}

CUresult update_values(CUgraphExec replay, CUgraphNode node, const CUDA_BATCH_MEM_OP_NODE_PARAMS *values)
{
    return update(replay, node, params_of_values(values));
}

CUresult update_child(CUgraphExec replay, CUgraphNode node, CUgraph child)
{
    return update(replay, node, params_of_child(child));
}

CUresult update_record(CUgraphExec replay, CUgraphNode node, CUevent event)
{
    return update(replay, node, params_of_record(event));
}

CUresult update_wait(CUgraphExec replay, CUgraphNode node, CUevent event)
{
    return update(replay, node, params_of_wait(event));
}

static CUresult find_switchable(CUgraphExec replay, CUgraphNode *node)
{
    TRY(find_in_replay(replay, node));
    CUgraphNodeType type = (*node)->work->type;
    REQUIRE(type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
                type == CU_GRAPH_NODE_TYPE_MEMSET,
            INVALID_VALUE);
    return CUDA_SUCCESS;
}

CUresult update_get_enabled(CUgraphExec replay, CUgraphNode node, unsigned *is_enabled)
{
    TRY(find_switchable(replay, &node));
    return GIVE(is_enabled, !node->is_disabled);
}

CUresult update_set_enabled(CUgraphExec replay, CUgraphNode node, unsigned is_enabled)
{
    TRY(find_switchable(replay, &node));
    node->is_disabled = !is_enabled;
    return CUDA_SUCCESS;
}
