/* Instantiating, changing and launching graphs. */
#include "preload/graph.h"
#include "preload/process.h"

CUresult instantiated(CUresult result, const CUgraphExec *exec, CUgraph graph, unsigned long long flags)
{
    if (result == CUDA_SUCCESS) {
        graph_forget(*exec);
        graph_adopt(*exec, graph, flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH);
    }
    return result;
}

CUresult graph_updated(CUresult result, CUgraphExec exec, CUgraph graph)
{
    if (result == CUDA_SUCCESS)
        graph_adopt(exec, graph, false);
    return result;
}

static struct graph *changed_graph(CUresult result, CUgraphExec exec)
{
    return result == CUDA_SUCCESS ? graph_find(exec) : NULL;
}

CUresult kernel_node_set(CUresult result, CUgraphExec exec, CUgraphNode node,
                         const CUDA_KERNEL_NODE_PARAMS *to)
{
    struct graph *graph = changed_graph(result, exec);
    if (graph)
        graph_set_kernel(graph, node, to);
    return result;
}

/* Each version of a kernel node's parameters starts with the one before. */
CUresult old_kernel_node_set(CUresult result, CUgraphExec exec, CUgraphNode node,
                             const CUDA_KERNEL_NODE_PARAMS_v1 *to)
{
    CUDA_KERNEL_NODE_PARAMS shape = {0};
    return result ? result : kernel_node_set(result, exec, node, memcpy(&shape, to, sizeof *to));
}

CUresult any_node_set(CUresult result, CUgraphExec exec, CUgraphNode node, const CUgraphNodeParams *to)
{
    CUDA_KERNEL_NODE_PARAMS shape;
    if (result != CUDA_SUCCESS || to->type != CU_GRAPH_NODE_TYPE_KERNEL)
        return other_node_set(result, exec, node);
    return kernel_node_set(result, exec, node, memcpy(&shape, &to->kernel, sizeof shape));
}

CUresult other_node_set(CUresult result, CUgraphExec exec, CUgraphNode node)
{
    struct graph *graph = changed_graph(result, exec);
    if (graph)
        graph_set_other(graph, node);
    return result;
}

CUresult node_enabled(CUresult result, CUgraphExec exec, CUgraphNode node, bool is_enabled)
{
    struct graph *graph = changed_graph(result, exec);
    for (uint32_t i = 0; graph && i < graph->count; i++)
        if (graph->kernels[i].programs_node == node)
            graph->kernels[i].is_disabled = !is_enabled;
    return result;
}

/* In stream order, so that each of many queued replays sees its own. If this fails, findings have the
 * number of an earlier replay. */
static void send_first_number(struct graph *graph, uint64_t first, CUstream stream)
{
    const struct context *done = NULL;
    bool sends_high_word = !graph->has_high_word || graph->high_word != first >> 32;
    for (uint32_t i = 0; i < graph->count; i++) {
        const struct instance *instance = graph->kernels[i].launch.instance;
        if (!instance || instance->context == done)
            continue;
        done = instance->context;
        CUdeviceptr slot =
            done->counters + offsetof(struct device_counters, first_launch) + graph->slot * sizeof first;
        driver.cuMemsetD32Async(slot, (uint32_t)first, 1, stream);
        if (sends_high_word)
            graph->has_high_word =
                driver.cuMemsetD32Async(slot + sizeof(uint32_t), first >> 32, 1, stream) == CUDA_SUCCESS;
    }
    graph->high_word = first >> 32;
}

CUresult hook_launch_graph(const struct call *call, CUgraphExec exec, CUstream stream)
{
    __typeof__(cuGraphLaunch) *real = call->real;
    struct graph *graph = graph_find(exec);
    AUTO_FREE struct launch_record *records =
        graph && graph->count ? calloc(graph->count, sizeof *records) : NULL;
    if (!records || is_capturing(call, stream))
        return real(exec, stream);
    graph_refresh(graph);
    uint64_t first = launch_take_numbers(graph->count);
    size_t count = 0;
    for (uint32_t i = 0; i < graph->count; i++)
        if (!graph->kernels[i].is_disabled)
            records[count++] = launch_count(&graph->kernels[i].launch, first + i);
    send_first_number(graph, first, call_stream(call, stream));
    CUresult result = real(exec, stream);
    if (result == CUDA_SUCCESS) {
        completion_expect(records, count, call_stream(call, stream));
        return result;
    }
    while (count)
        launch_take_back(&records[--count]);
    launch_return_numbers(first, graph->count);
    return result;
}
