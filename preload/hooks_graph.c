/* Instantiating, changing, launching and destroying graphs. */
#include "preload/breaks/breaks.h"
#include "preload/graph.h"
#include "preload/inspect/inspector.h"
#include "preload/memory/flights.h"
#include "preload/memory/guard_zones.h"
#include "preload/memory/memory.h"
#include "preload/process.h"
#include "preload/record/graph_steps.h"
#include "preload/tool/tools.h"
#include "preload/trace/tracing.h"

CUresult node_added(CUresult result, const CUgraphNode *node, const CUgraphNodeParams *made)
{
    if (result == CUDA_SUCCESS && made->type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        outline_note_bodies(*node, &made->conditional);
    return result;
}

CUresult instantiated(CUresult result, const CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    if (result == CUDA_SUCCESS)
        graph_adopt(*exec, graph, flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
    return result;
}

static struct graph *changed_graph(CUresult result, CUgraphExec exec)
{
    return result == CUDA_SUCCESS ? graph_find(exec) : NULL;
}

CUresult graph_updated(CUresult result, CUgraphExec exec, CUgraph from)
{
    struct graph *graph = changed_graph(result, exec);
    if (graph)
        graph_update(graph, from);
    return result;
}

CUresult kernel_node_set(CUresult result, CUgraphExec exec, CUgraphNode node,
                         const CUDA_KERNEL_NODE_PARAMS *to)
{
    struct graph *graph = changed_graph(result, exec);
    struct graph_node *changed = graph ? graph_note_change(graph, node) : NULL;
    if (changed)
        graph_set_kernel(graph, changed, to);
    return result;
}

/* Each version of a kernel node's parameters starts with the one before. */
CUresult old_kernel_node_set(CUresult result, CUgraphExec exec, CUgraphNode node,
                             const CUDA_KERNEL_NODE_PARAMS_v1 *to)
{
    CUDA_KERNEL_NODE_PARAMS shape = {0};
    return result ? result : kernel_node_set(result, exec, node, memcpy(&shape, to, sizeof *to));
}

CUresult child_node_set(CUresult result, CUgraphExec exec, CUgraphNode node, CUgraph to)
{
    struct graph *graph = changed_graph(result, exec);
    struct graph_node *changed = graph ? graph_note_change(graph, node) : NULL;
    if (changed)
        graph_set_child(graph, changed, to);
    return result;
}

CUresult other_node_set(CUresult result, CUgraphExec exec, CUgraphNode node)
{
    struct graph *graph = changed_graph(result, exec);
    if (graph)
        graph_note_change(graph, node);
    return result;
}

CUresult transfer_node_set(CUresult result, CUgraphExec exec, CUgraphNode node, struct transfer to)
{
    struct graph *graph = changed_graph(result, exec);
    struct graph_node *changed = graph ? graph_note_change(graph, node) : NULL;
    if (changed)
        changed->transfer = (struct graph_transfer){.transfer = to};
    return result;
}

CUresult batch_node_set(CUresult result, CUgraphExec exec, CUgraphNode node,
                        const CUDA_BATCH_MEM_OP_NODE_PARAMS *to)
{
    if (result == CUDA_SUCCESS)
        note_stream_writes(to->paramArray, to->count);
    return other_node_set(result, exec, node);
}

CUresult any_node_set(CUresult result, CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams *to)
{
    CUDA_KERNEL_NODE_PARAMS shape;
    if (result == CUDA_SUCCESS && to->type == CU_GRAPH_NODE_TYPE_KERNEL)
        return kernel_node_set(result, exec, node, memcpy(&shape, &to->kernel, sizeof shape));
    if (result == CUDA_SUCCESS && to->type == CU_GRAPH_NODE_TYPE_GRAPH)
        return child_node_set(result, exec, node, to->graph.graph);
    if (result == CUDA_SUCCESS && to->type == CU_GRAPH_NODE_TYPE_MEMCPY)
        return transfer_node_set(result, exec, node, transfer_3d(&to->memcpy.copyParams));
    if (result == CUDA_SUCCESS && to->type == CU_GRAPH_NODE_TYPE_MEMSET)
        return transfer_node_set(result, exec, node, transfer_of_fill_node((const void *)&to->memset));
    if (result == CUDA_SUCCESS && to->type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP)
        note_stream_writes(to->memOp.paramArray, to->memOp.count);
    return other_node_set(result, exec, node);
}

CUresult node_enabled(CUresult result, CUgraphExec exec, CUgraphNode node, bool is_enabled)
{
    struct graph *graph = changed_graph(result, exec);
    struct graph_node *changed = graph ? graph_note_change(graph, node) : NULL;
    if (changed)
        changed->is_disabled = !is_enabled;
    return result;
}

CUresult hook_destroy_graph(const struct call *call, CUgraph graph)
{
    __typeof__(cuGraphDestroy) *real = call->real;
    return graph && graphs_keep_source(graph) ? CUDA_SUCCESS : real(graph);
}

CUresult hook_destroy_node(const struct call *call, CUgraphNode node)
{
    __typeof__(cuGraphDestroyNode) *real = call->real;
    if (node)
        graphs_lose_node(node);
    return real(node);
}

CUresult hook_destroy_exec(const struct call *call, CUgraphExec exec)
{
    __typeof__(cuGraphExecDestroy) *real = call->real;
    struct graph *graph = graph_take(exec);
    CUresult result = real(exec);
    graph_free(graph, result == CUDA_SUCCESS);
    return result;
}

static struct launch_record count_node(const struct graph_node *node, uint64_t number)
{
    struct checked_launch launch = node->launch;
    if (launch.clone && !node->has_clone)
        launch = (struct checked_launch){.kernel = launch.kernel, .gap = node->hindrance};
    return launch_count(&launch, number);
}

static struct inspection prepare_inspection(const struct graph *graph, uint64_t number, CUstream stream)
{
    struct inspection inspection = {.stream = stream, .is_replay = true};
    EACH_NODE (node, graph)
        if (graph_node_launches(node))
            inspection_add_launch(&inspection, &node->launch, NULL, number++);
    inspection_prepare(&inspection);
    EACH_NODE (node, graph)
        if (!node->is_disabled)
            inspection_add_transfer(&inspection, node->transfer.transfer.to.address);
    return inspection;
}

static void note_passage(struct passage *passage, const struct graph *graph,
                         const struct launch_record *records)
{
    EACH_NODE (node, graph) {
        if (graph_node_launches(node))
            passage_add(passage, &node->launch, records++, node->has_clone && node->launch.clone);
        else if (!node->is_disabled)
            passage->may_hit |= breaks_note_graph_transfer(&node->transfer.transfer);
    }
}

static void tell_tools(const struct graph *graph, uint64_t number, CUstream stream)
{
    EACH_NODE (node, graph)
        if (graph_node_launches(node))
            tools_after_launch(&node->launch, node->has_clone && node->launch.clone,
                               tools_node_shape(number++, &node->shape, stream));
}

static enum waiting waiting_of(const struct graph *graph)
{
    enum waiting waiting = WAITS_NEVER;
    EACH_NODE (node, graph)
        if (!node->is_disabled && node->waiting > waiting)
            waiting = node->waiting;
    return waiting;
}

static CUresult replay(const struct call *call, struct graph *graph, CUstream stream,
                       struct launch_record *records)
{
    size_t count = 0, counted = 0;
    EACH_NODE (node, graph)
        count += graph_node_launches(node);
    graph_note_allocations(graph);
    uint64_t first = launch_take_numbers(count);
    memory_note_launch(NULL, first + count - 1, call_stream(call, stream));
    EACH_NODE (node, graph)
        if (!node->is_disabled)
            graph_transfer_replay(&node->transfer, call_stream(call, stream));
    graph_note_early_frees(graph, first);
    graph_prepare_replay(graph, first, call_stream(call, stream));
    EACH_NODE (node, graph) {
        if (!graph_node_launches(node))
            continue;
        records[counted] = count_node(node, first + counted);
        if (records[counted].gap)
            guard_zones_prepare(NULL, &records[counted]);
        counted++;
    }
    struct inspection inspection = prepare_inspection(graph, first, call_stream(call, stream));
    struct passage passage = passage_start(call_stream(call, stream));
    struct tracing tracing = tracing_of_graph(call_stream(call, stream));
    CUresult result = TRACED(&tracing, graph_steps_launch(call, graph, stream, records));
    tracing_end_graph(&tracing, result, graph, records);
    if (result == CUDA_SUCCESS) {
        note_passage(&passage, graph, records);
        graph_note_frees(graph);
        flights_add(records, counted, call_stream(call, stream), waiting_of(graph));
        tell_tools(graph, first, call_stream(call, stream));
    }
    inspection_finish(&inspection, result == CUDA_SUCCESS);
    passage_finish(&passage);
    if (result == CUDA_SUCCESS)
        return result;
    while (counted)
        launch_take_back(&records[--counted]);
    launch_return_numbers(first, count);
    return result;
}

CUresult hook_launch_graph(const struct call *call, CUgraphExec exec, CUstream stream)
{
    __typeof__(cuGraphLaunch) *real = call->real;
    if (is_capturing(call, stream))
        return real(exec, stream);
    struct graph *graph = graph_find(exec);
    AUTO_FREE struct launch_record *records = graph ? calloc(graph->count + 1, sizeof *records) : NULL;
    if (!records)
        return launched_unchecked(real(exec, stream), NULL, "gpudbg could not read its graph");
    pthread_mutex_lock(&graph->launch_lock);
    CUresult result = replay(call, graph, stream, records);
    pthread_mutex_unlock(&graph->launch_lock);
    size_t count = 0;
    while (result == CUDA_SUCCESS && records[count].number)
        count++;
    completion_expect(records, count, call_stream(call, stream));
    return result;
}
