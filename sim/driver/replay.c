/* Executable graphs. A launch puts the nodes into the stream, in an order that respects the edges. */
#include "sim/driver/capture.h"
#include "sim/driver/conditional.h"
#include "sim/driver/context.h"
#include "sim/driver/graph.h"
#include "sim/driver/ipc.h"
#include "sim/driver/module.h"
#include "sim/driver/pool.h"
#include "sim/driver/user_object.h"

CUresult replay_create(CUgraphExec *out, CUgraph graph, unsigned long long flags)
{
    REQUIRE(out && handle_is(graph, HANDLE_GRAPH), INVALID_VALUE);
    bool has_replay = handle_is(graph->replay, HANDLE_REPLAY) && graph->replay->handle.id == graph->replay_id;
    REQUIRE(!has_replay || !graph_has_memory_nodes(graph), NOT_SUPPORTED);
    CUgraphExec replay = HANDLE_NEW(HANDLE_REPLAY, struct CUgraphExec_st);
    REQUIRE(replay, OUT_OF_MEMORY);
    replay->flags = flags & ~(uint64_t)CUDA_GRAPH_INSTANTIATE_FLAG_UPLOAD;
    CUresult result = graph_copy(&replay->graph, graph);
    if (!result)
        result = graph_sort(replay->graph);
    if (result) {
        replay_destroy(replay);
        return result;
    }
    *out = graph->replay = replay;
    graph->replay_id = replay->handle.id;
    return CUDA_SUCCESS;
}

CUresult replay_create_v1(CUgraphExec *replay, CUgraph graph, CUgraphNode *culprit, char *log,
                          size_t log_size)
{
    if (culprit)
        *culprit = NULL;
    if (log && log_size > 0)
        log[0] = '\0';
    return replay_create(replay, graph, 0);
}

CUresult replay_create_with_params(CUgraphExec *replay, CUgraph graph, CUDA_GRAPH_INSTANTIATE_PARAMS *params)
{
    REQUIRE(params, INVALID_VALUE);
    CUresult result = replay_create(replay, graph, params->flags);
    params->hErrNode_out = NULL;
    params->result_out = result ? CUDA_GRAPH_INSTANTIATE_ERROR : CUDA_GRAPH_INSTANTIATE_SUCCESS;
    return result;
}

CUresult replay_destroy(CUgraphExec replay)
{
    REQUIRE(handle_is(replay, HANDLE_REPLAY), INVALID_VALUE);
    if (replay->graph)
        graph_delete(replay->graph);
    op_release(replay->last_launch);
    handle_delete(replay);
    return CUDA_SUCCESS;
}

CUresult replay_get_flags(CUgraphExec replay, cuuint64_t *flags)
{
    REQUIRE(handle_is(replay, HANDLE_REPLAY), INVALID_VALUE);
    return GIVE(flags, replay->flags);
}

CUresult replay_upload(CUgraphExec replay, CUstream stream)
{
    REQUIRE(handle_is(replay, HANDLE_REPLAY), INVALID_VALUE);
    return stream_find_for_work(&stream);
}

static CUresult enqueue_free(const struct free_work *work, CUstream stream)
{
    struct allocation *allocation = memory_find_base(work->address);
    REQUIRE(allocation && allocation->id == work->allocation_id && !allocation->is_freed, INVALID_VALUE);
    return pool_free(allocation, stream);
}

static CUresult enqueue_graph(CUgraph graph, CUstream stream);

static CUresult enqueue(struct work *work, CUstream stream)
{
    switch (work->type) {
    case CU_GRAPH_NODE_TYPE_EMPTY:
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_GRAPH:
        return enqueue_graph(work->child, stream);
    case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
        REQUIRE(handle_is(work->event, HANDLE_EVENT), INVALID_VALUE);
        return event_mark(work->event, stream);
    case CU_GRAPH_NODE_TYPE_WAIT_EVENT:
        REQUIRE(handle_is(work->event, HANDLE_EVENT), INVALID_VALUE);
        TRY(ipc_hold_stream(work->event, stream));
        return queue_add_marker(stream, work->event->marker);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        pool_revive(work->alloc.allocation);
        return CUDA_SUCCESS;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return enqueue_free(&work->free, stream);
    default:
        return queue_add(stream, work, NULL, false);
    }
}

static CUresult enqueue_graph(CUgraph graph, CUstream stream)
{
    LIST_EACH (struct CUgraphNode_st, node, graph->order)
        if (!node->is_disabled)
            TRY(enqueue(node->work, stream));
    return user_objects_keep(graph, stream);
}

static bool has_live_allocation(CUgraph graph)
{
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes)
        if (node->work->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC && !node->work->alloc.allocation->is_freed)
            return true;
    return false;
}

static size_t stack_bytes(CUgraph graph)
{
    size_t most = 0;
    LIST_EACH (struct CUgraphNode_st, node, graph->nodes) {
        const struct work *work = node->work;
        size_t bytes = work->type == CU_GRAPH_NODE_TYPE_GRAPH    ? stack_bytes(work->child)
                       : work->type == CU_GRAPH_NODE_TYPE_KERNEL ? work->kernel.function->needs.stack_bytes
                                                                 : 0;
        most = bytes > most ? bytes : most;
    }
    return most;
}

CUresult replay_launch(CUgraphExec replay, CUstream stream)
{
    TRY(stream_find_for_work(&stream));
    if (!stream->capture && handle_is(replay, HANDLE_REPLAY))
        context_grow_stack(stream->context, stack_bytes(replay->graph));
    TRY(stream_find_for_work(&stream));
    REQUIRE(handle_is(replay, HANDLE_REPLAY), INVALID_VALUE);
    TRY(capture_forbid(stream));
    REQUIRE((replay->flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) ||
                !has_live_allocation(replay->graph),
            INVALID_VALUE);
    /* Launches of one graph never overlap, whatever their streams. */
    TRY(queue_add_marker(stream, replay->last_launch));
    TRY(conditional_reset(replay->graph, stream));
    TRY(enqueue_graph(replay->graph, stream));
    op_release(replay->last_launch);
    return queue_mark_stream(stream, &replay->last_launch);
}
