#include "tests/unit/sim/fixture.h"

static CUstream begin_capture(void)
{
    CUstream stream = new_stream(0);
    OK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

static CUgraph end_capture(CUstream stream)
{
    CUgraph graph;
    OK(cuStreamEndCapture(stream, &graph));
    return graph;
}

static CUgraph graph_that_adds(CUdeviceptr word, uint32_t number)
{
    CUstream stream = begin_capture();
    add(stream, word, number);
    return end_capture(stream);
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec replay;
    OK(cuGraphInstantiate(&replay, graph, 0));
    return replay;
}

static uint32_t run(CUgraphExec replay, CUdeviceptr word)
{
    OK(cuGraphLaunch(replay, NULL));
    return read_word(word);
}

static void follow(CUstream later, CUstream earlier)
{
    CUevent event;
    OK(cuEventCreate(&event, 0));
    OK(cuEventRecord(event, earlier));
    OK(cuStreamWaitEvent(later, event, 0));
}

START_TEST(a_capture_forks_and_joins_and_runs_nothing)
{
    start();
    CUdeviceptr word = new_word(0);
    CUstream side = new_stream(0), stream = begin_capture();
    add(stream, word, 1);
    follow(side, stream);
    add(side, word, 2);
    add(stream, word, 4);
    follow(stream, side);
    OK(launch(find(module, "twice"), stream, word, 0));
    CUgraph graph = end_capture(stream);
    size_t nodes, edges;
    OK(cuGraphGetNodes(graph, NULL, &nodes));
    OK(cuGraphGetEdges(graph, NULL, NULL, NULL, &edges));
    ck_assert(nodes == 4 && edges == 4 && read_word(word) == 0);
    CUgraphExec replay = instantiate(graph);
    OK(cuGraphDestroy(graph));
    ck_assert_int_eq(run(replay, word), 14);
    ck_assert_int_eq(run(replay, word), 42);
}

START_TEST(a_forbidden_call_invalidates_a_capture_unless_relaxed)
{
    start();
    CUstream stream = begin_capture();
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUdeviceptr address;
    CUgraph graph;
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemAlloc(&address, 4));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    add(stream, address, 1);
    FAILS(cuMemAlloc(&address, 4), STREAM_CAPTURE_UNSUPPORTED);
    FAILS(cuStreamEndCapture(stream, &graph), STREAM_CAPTURE_INVALIDATED);
}

START_TEST(edges_and_not_age_order_nodes)
{
    start();
    CUdeviceptr word = new_word(0);
    CUgraph graph;
    CUgraphNode child, fill;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddChildGraphNode(&child, graph, NULL, 0, graph_that_adds(word, 2)));
    OK(cuGraphAddMemsetNode(&fill, graph, NULL, 0, &(CUDA_MEMSET_NODE_PARAMS){word, 0, 40, 4, 1, 1},
                            context));
    OK(cuGraphAddDependencies(graph, &fill, &child, NULL, 1));
    ck_assert_int_eq(run(instantiate(graph), word), 42);
}

START_TEST(changes_reach_only_what_they_name)
{
    start();
    CUdeviceptr word = new_word(0);
    CUgraph graph = graph_that_adds(word, 1);
    CUgraphExec replay = instantiate(graph);
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS params;
    OK(cuGraphGetNodes(graph, &node, &(size_t){1}));
    OK(cuGraphKernelNodeGetParams(node, &params));
    ck_assert(params.func == find(module, "add") && *(CUdeviceptr *)params.kernelParams[0] == word);
    params.kernelParams = (void *[]){&word, &(uint32_t){10}};
    OK(cuGraphKernelNodeSetParams(node, &params));
    ck_assert_int_eq(run(replay, word), 1);
    OK(cuGraphExecKernelNodeSetParams(replay, node, &params));
    ck_assert_int_eq(run(replay, word), 11);
    OK(cuGraphNodeSetEnabled(replay, node, false));
    ck_assert_int_eq(run(replay, word), 11);
}

START_TEST(an_update_leaves_earlier_launches_alone)
{
    start();
    CUdeviceptr word = new_word(0);
    CUgraphExec replay = instantiate(graph_that_adds(word, 1));
    CUgraph later = graph_that_adds(word, 10);
    struct gate *gate = block_stream(NULL);
    OK(cuGraphLaunch(replay, NULL));
    OK(cuGraphExecUpdate(replay, later, &(CUgraphExecUpdateResultInfo){0}));
    OK(cuGraphLaunch(replay, NULL));
    OK(cuGraphExecDestroy(replay));
    gate->is_open = 1;
    ck_assert_int_eq(read_word(word), 11);
}

START_TEST(a_graph_allocates_and_frees)
{
    start();
    CUdeviceptr word = new_word(0), scratch;
    CUstream stream = begin_capture();
    OK(cuMemAllocAsync(&scratch, 4, stream));
    OK(cuMemsetD32Async(scratch, 3, 1, stream));
    add(stream, scratch, 4);
    OK(cuMemcpyDtoDAsync(word, scratch, 4, stream));
    OK(cuMemFreeAsync(scratch, stream));
    CUgraph graph = end_capture(stream);
    CUgraphExec replay = instantiate(graph);
    ck_assert(run(replay, word) == 7 && run(replay, word) == 7);
    OK(cuGraphDestroy(graph));
    OK(cuGraphExecDestroy(replay));
    OK(cuDeviceGraphMemTrim(0));
    cuuint64_t reserved;
    OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &reserved));
    ck_assert_int_eq(reserved, 0);
}

START_TEST(a_graph_that_outlives_its_module_faults)
{
    start();
    CUgraphExec replay = instantiate(graph_that_adds(new_word(0), 1));
    OK(cuModuleUnload(module));
    OK(cuGraphLaunch(replay, NULL));
    FAILS(cuCtxSynchronize(), ILLEGAL_INSTRUCTION);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, a_capture_forks_and_joins_and_runs_nothing);
    tcase_add_test(tests, a_forbidden_call_invalidates_a_capture_unless_relaxed);
    tcase_add_test(tests, edges_and_not_age_order_nodes);
    tcase_add_test(tests, changes_reach_only_what_they_name);
    tcase_add_test(tests, an_update_leaves_earlier_launches_alone);
    tcase_add_test(tests, a_graph_allocates_and_frees);
    tcase_add_test(tests, a_graph_that_outlives_its_module_faults);
}
