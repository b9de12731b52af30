/* Each way to build, change and replay a graph. */
#include "rig.h"

#include <pthread.h>

#define SHAPE(kernel, threads, out, value) \
    (&(CUDA_KERNEL_NODE_PARAMS){kernel, 1, 1, 1, threads, 1, 1, 0, (void *[]){&(out), &(unsigned){value}}})

static CUstream stream;
static CUfunction fill, add;
static CUdeviceptr out;

static void start_graphs(void)
{
    start();
    stream = new_stream();
    fill = function("fill");
    add = function("add");
    out = new_buffer();
}

static CUgraph new_graph(void)
{
    CUgraph graph;
    CHECK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUgraphNode add_kernel(CUgraph graph, CUgraphNode after, const CUDA_KERNEL_NODE_PARAMS *shape)
{
    CUgraphNode node;
    CHECK(cuGraphAddKernelNode(&node, graph, &after, after != NULL, shape));
    return node;
}

static CUgraphNode add_child(CUgraph graph, CUgraphNode after, CUgraph child)
{
    CUgraphNode node;
    CHECK(cuGraphAddChildGraphNode(&node, graph, &after, after != NULL, child));
    CHECK(cuGraphDestroy(child));
    return node;
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec exec;
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    return exec;
}

static void replay(CUgraphExec exec, unsigned value)
{
    CHECK(cuGraphLaunch(exec, stream));
    expect_all(out, value);
}

static void begin_capture(void)
{
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

static CUgraph end_capture(void)
{
    CUgraph graph;
    CHECK(cuStreamEndCapture(stream, &graph));
    return graph;
}

/* Leaves `value` + 1. */
static CUgraph fill_then_add(unsigned value, unsigned adders)
{
    CUgraph graph = new_graph();
    add_kernel(graph, add_kernel(graph, NULL, SHAPE(fill, COUNT, out, value)), SHAPE(add, adders, out, 1));
    return graph;
}

/* ---- Building ---- */

/* As the runtime and PyTorch do it: with CUkernels, and the graph destroyed at once. */
static void captured(void)
{
    start_graphs();
    CUlibrary library = new_library();
    begin_capture();
    launch(kernel_of(library, "fill"), COUNT, stream, out, 5);
    launch(kernel_of(library, "add"), risky, stream, out, 1);
    CUgraph graph = end_capture();
    CUgraphExec exec = instantiate(graph), second = instantiate(graph);
    CHECK(cuGraphDestroy(graph));
    CHECK(cuGraphExecDestroy(second));
    replay(exec, 6);
    replay(exec, 6);
    CHECK(cuGraphExecDestroy(exec));
}

static void *first_launch_elsewhere(void *kernel)
{
    CUstream own;
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&own, CU_STREAM_NON_BLOCKING));
    launch(kernel, risky, own, out, 5);
    return NULL;
}

/* gpudbg sets itself up, and loads a clone, while another thread's capture forbids most calls. */
static void beside_a_capture(void)
{
    start();
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    out = new_buffer();
    CHECK(cuCtxSynchronize());
    CUlibrary library = new_library();
    pthread_t thread;
    begin_capture();
    REQUIRE(pthread_create(&thread, NULL, first_launch_elsewhere, kernel_of(library, "fill")) == 0);
    pthread_join(thread, NULL);
    launch(function("add"), COUNT, stream, out, 1);
    CUgraph graph = end_capture();
    CHECK(cuCtxSynchronize());
    CHECK(cuGraphLaunch(instantiate(graph), stream));
    CHECK(cuCtxSynchronize());
    expect_all(out, 6);
}

/* An allocation that fails makes gpudbg look for memory to give back. */
static void short_of_memory_in_a_capture(void)
{
    start_graphs();
    CUdeviceptr huge;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    launch(fill, risky, stream, out, 5);
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&huge, (size_t)1 << 50));
    replay(instantiate(end_capture()), 5);
}

static void exit_in_a_capture(void)
{
    start_graphs();
    launch(fill, risky, stream, out, 5);
    expect_all(out, 5);
    begin_capture();
}

/* What the program reads from a node stays its own, and valid. */
static void hand_built(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUDA_KERNEL_NODE_PARAMS *shape = SHAPE(NULL, COUNT, out, 5), before, after;
    shape->kern = kernel_of(new_library(), "fill");
    CUgraphNode node = add_kernel(graph, add_kernel(graph, NULL, shape), SHAPE(add, risky, out, 1));
    CHECK(cuGraphKernelNodeGetParams(node, &before));
    replay(instantiate(graph), 6);
    CHECK(cuGraphKernelNodeGetParams(node, &after));
    REQUIRE(after.func == add && after.kernelParams == before.kernelParams);
    REQUIRE(*(CUdeviceptr *)before.kernelParams[0] == out);
}

static void children(void)
{
    start_graphs();
    CUgraph graph = new_graph(), middle = new_graph();
    add_child(middle, NULL, fill_then_add(5, risky));
    add_kernel(graph, add_child(graph, NULL, middle), SHAPE(add, COUNT, out, 10));
    replay(instantiate(graph), 16);
}

static void conditional(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUgraphNode node;
    CUgraphNodeParams choice = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                .conditional = {.type = CU_GRAPH_COND_TYPE_IF, .size = 1, .ctx = context}};
    CHECK(cuGraphConditionalHandleCreate(&choice.conditional.handle, graph, context, 1,
                                         CU_GRAPH_COND_ASSIGN_DEFAULT));
    CHECK(cuGraphAddNode(&node, graph, NULL, NULL, 0, &choice));
    add_kernel(choice.conditional.phGraph_out[0], NULL, SHAPE(fill, risky, out, 5));
    add_kernel(graph, node, SHAPE(add, COUNT, out, 1));
    CUgraphExec exec = instantiate(graph);
    CHECK(cuGraphDestroy(graph));
    replay(exec, 6);
}

/* The parent takes with it the nodes that name the executable graph's. */
/* ---- Changing ---- */

static void updated(void)
{
    start_graphs();
    CUgraph first = fill_then_add(5, COUNT);
    CUgraphExec exec = instantiate(first);
    CHECK(cuGraphDestroy(first));
    replay(exec, 6);
    out = new_buffer();
    CUgraph second = fill_then_add(7, risky);
    CHECK(cuGraphExecUpdate(exec, second, &(CUgraphExecUpdateResultInfo){0}));
    CHECK(cuGraphDestroy(second));
    replay(exec, 8);
}

/* A driver may pair nodes by their edges. To pair them in the order they were added would swap the kernels.
 */
static void updated_in_another_order(void)
{
    start_graphs();
    CUgraphExec exec = instantiate(fill_then_add(5, COUNT));
    CUgraph other = new_graph();
    CUgraphNode second = add_kernel(other, NULL, SHAPE(add, COUNT, out, 1));
    CUgraphNode first = add_kernel(other, NULL, SHAPE(fill, COUNT, out, 7));
    CHECK(cuGraphAddDependencies(other, &first, &second, NULL, 1));
    replay(exec, cuGraphExecUpdate(exec, other, &(CUgraphExecUpdateResultInfo){0}) ? 6 : 8);
}

static void failed_update(void)
{
    start_graphs();
    CUgraphExec exec = instantiate(fill_then_add(5, risky));
    EXPECT(CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE,
           cuGraphExecUpdate(exec, new_graph(), &(CUgraphExecUpdateResultInfo){0}));
    replay(exec, 6);
}

static void kernel_set(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUgraphNode node = add_kernel(graph, NULL, SHAPE(fill, COUNT, out, 5));
    CUgraphExec exec = instantiate(graph);
    replay(exec, 5);
    CHECK(cuGraphExecKernelNodeSetParams(exec, node, SHAPE(add, COUNT, out, 1)));
    replay(exec, 6);
    CUgraphNodeParams any = {.type = CU_GRAPH_NODE_TYPE_KERNEL,
                             .kernel = {fill, 1, 1, 1, risky, 1, 1, 0, (void *[]){&out, &(unsigned){9}}}};
    CHECK(cuGraphExecNodeSetParams(exec, node, &any));
    replay(exec, 9);
}

/* The change to the other node must last, through gpudbg's own changes to the kernel's. */
static void other_node_set(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUDA_MEMSET_NODE_PARAMS values = {.dst = out, .value = 1, .elementSize = 4, .width = COUNT, .height = 1};
    CUgraphNode node;
    CHECK(cuGraphAddMemsetNode(&node, graph, NULL, 0, &values, context));
    add_kernel(graph, node, SHAPE(add, risky, out, 1));
    CUgraphExec exec = instantiate(graph);
    values.value = 20;
    CHECK(cuGraphExecMemsetNodeSetParams(exec, node, &values, context));
    replay(exec, 21);
    stream = new_stream();
    replay(exec, 21);
}

static void child_set(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUgraphNode node = add_child(graph, NULL, fill_then_add(5, COUNT));
    CUgraphExec exec = instantiate(graph);
    replay(exec, 6);
    CUgraph other = fill_then_add(7, risky);
    CHECK(cuGraphExecChildGraphNodeSetParams(exec, node, other));
    CHECK(cuGraphDestroy(other));
    replay(exec, 8);
}

static void nested_kernel_set(void)
{
    start_graphs();
    CUgraph graph = new_graph(), inner;
    CUgraphNode first;
    CHECK(cuGraphChildGraphNodeGetGraph(add_child(graph, NULL, fill_then_add(5, COUNT)), &inner));
    CHECK(cuGraphGetRootNodes(inner, &first, &(size_t){1}));
    CUgraphExec exec = instantiate(graph);
    replay(exec, 6);
    CHECK(cuGraphExecKernelNodeSetParams(exec, first, SHAPE(fill, risky, out, 7)));
    stream = new_stream();
    replay(exec, 8);
}

static void disabled(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUgraphNode first = add_kernel(graph, NULL, SHAPE(fill, COUNT, out, 5));
    CUgraphNode second = add_kernel(graph, first, SHAPE(add, risky, out, 1));
    CUgraphExec exec = instantiate(graph);
    CHECK(cuGraphNodeSetEnabled(exec, second, false));
    replay(exec, 5);
    CHECK(cuGraphNodeSetEnabled(exec, first, false));
    CHECK(cuGraphNodeSetEnabled(exec, second, true));
    replay(exec, 6);
}

static void node_destroyed(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUgraphNode node = add_kernel(graph, NULL, SHAPE(add, risky, out, 1));
    CUgraphExec exec = instantiate(graph);
    replay(exec, 1);
    CHECK(cuGraphDestroyNode(node));
    stream = new_stream();
    replay(exec, 2);
}

/* ---- Memory ---- */

static void allocating(void)
{
    start_graphs();
    CUdeviceptr scratch;
    begin_capture();
    CHECK(cuMemAllocAsync(&scratch, BYTES, stream));
    launch(fill, COUNT, stream, scratch, 5);
    launch(add, risky, stream, scratch, 1);
    CHECK(cuMemcpyDtoDAsync(out, scratch, BYTES, stream));
    CHECK(cuMemFreeAsync(scratch, stream));
    CUgraph graph = end_capture();
    CUgraphExec exec = instantiate(graph);
    CHECK(cuGraphDestroy(graph));
    CHECK(cuGraphLaunch(exec, stream));
    CHECK(cuGraphLaunch(exec, stream));
    replay(exec, 6);
}

/* The graph allocates, and launches outside it use the memory and free it. */
static void allocation_outlives_replay(void)
{
    start_graphs();
    begin_capture();
    CHECK(cuMemAllocAsync(&out, BYTES, stream));
    launch(fill, COUNT, stream, out, 5);
    CUgraphExec exec = instantiate(end_capture());
    for (int round = 1; round <= 2; round++) {
        CHECK(cuGraphLaunch(exec, stream));
        launch(add, round == 2 ? risky : COUNT, stream, out, 1);
        expect_all(out, 6);
        CHECK(cuMemFreeAsync(out, stream));
    }
}

/* Here the bug is a replay after the free. */
static void freed_between_replays(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    add_kernel(graph, NULL, SHAPE(fill, COUNT, out, 5));
    CUgraphExec exec = instantiate(graph);
    replay(exec, 5);
    if (risky > COUNT)
        CHECK(cuMemFree(out));
    CHECK(cuGraphLaunch(exec, stream));
    CHECK(cuCtxSynchronize());
}

/* ---- Numbering ---- */

/* Nothing runs until all are queued, and replays go to two streams. The risky one is the 12th. */
static void queued_replays(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUgraphNode node =
        add_kernel(graph, add_kernel(graph, NULL, SHAPE(add, COUNT, out, 1)), SHAPE(fill, COUNT, out, 0));
    CUgraphExec exec = instantiate(graph);
    CUstream streams[] = {stream, new_stream()};
    CUdeviceptr other = new_buffer(), flag;
    volatile unsigned *host_flag;
    CHECK(cuMemHostAlloc((void **)&host_flag, sizeof *host_flag, CU_MEMHOSTALLOC_DEVICEMAP));
    CHECK(cuMemHostGetDevicePointer(&flag, (void *)host_flag, 0));
    *host_flag = 0;
    CHECK(cuLaunchKernel(function("await"), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&other, &flag}, NULL));
    for (int round = 1; round <= 20; round++) {
        CHECK(cuGraphExecKernelNodeSetParams(exec, node,
                                             SHAPE(fill, round == 12 ? risky : COUNT, other, round)));
        CHECK(cuGraphLaunch(exec, streams[round / 5 % 2]));
    }
    *host_flag = 1;
    expect_all(out, 20);
    expect_all(other, 20);
}

static void two_contexts(void)
{
    start_graphs();
    CUgraph graph = new_graph();
    CUgraphNode first = add_kernel(graph, NULL, SHAPE(fill, COUNT, out, 5));
    CUcontext other;
    CHECK(cuCtxCreate(&other, NULL, 0, 0));
    CUdeviceptr theirs = new_buffer();
    CHECK(cuCtxSynchronize());
    CUDA_KERNEL_NODE_PARAMS *shape = SHAPE(NULL, risky, theirs, 1);
    shape->kern = kernel_of(new_library(), "add");
    shape->ctx = other;
    CHECK(cuCtxSetCurrent(context));
    add_kernel(graph, first, shape);
    replay(instantiate(graph), 5);
    CHECK(cuCtxSetCurrent(other));
    expect_all(theirs, 1);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(captured),
        SCENARIO(beside_a_capture),
        SCENARIO(short_of_memory_in_a_capture),
        SCENARIO(exit_in_a_capture),
        SCENARIO(hand_built),
        SCENARIO(children),
        SCENARIO(conditional),
        SCENARIO(updated_in_another_order),
        SCENARIO(updated),
        SCENARIO(failed_update),
        SCENARIO(kernel_set),
        SCENARIO(other_node_set),
        SCENARIO(child_set),
        SCENARIO(nested_kernel_set),
        SCENARIO(disabled),
        SCENARIO(node_destroyed),
        SCENARIO(allocating),
        SCENARIO(allocation_outlives_replay),
        SCENARIO(freed_between_replays),
        SCENARIO(queued_replays),
        SCENARIO(two_contexts),
    };
    return run_scenario(argc, argv, scenarios, COUNT_OF(scenarios));
}
