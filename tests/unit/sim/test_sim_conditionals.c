/* Conditional nodes, user objects, and the drawing of a graph. */
#include "core/base/text.h"
#include "tests/unit/sim/fixture.h"

#include <stdatomic.h>
#include <unistd.h>

/* count_down(p, handle) takes one from the word at p, and makes the rest the condition's value. */
static const char count_down[] =
    PTX_HEADER ".extern .func cudaGraphSetConditional(.param .b64 h, .param .b32 v);\n"
               ".entry count_down(.param .u64 p, .param .u64 handle) { .reg .u64 a, h; .reg .u32 v;\n"
               ".param .b64 first; .param .b32 second; ld.param.u64 a, [p]; ld.param.u64 h, [handle];\n"
               "ld.global.u32 v, [a]; sub.u32 v, v, 1; st.global.u32 [a], v;\n"
               "st.param.b64 [first], h; st.param.b32 [second], v; call cudaGraphSetConditional, (first, "
               "second); ret; }\n";

static CUgraph new_graph(void)
{
    CUgraph graph;
    OK(cuGraphCreate(&graph, 0));
    return graph;
}

static CUDA_CONDITIONAL_NODE_PARAMS add_conditional(CUgraph graph, CUgraphConditionalNodeType type,
                                                    unsigned size, unsigned value)
{
    CUgraphNode node;
    CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL,
                                .conditional = {.type = type, .size = size, .ctx = context}};
    OK(cuGraphConditionalHandleCreate(&params.conditional.handle, graph, context, value,
                                      CU_GRAPH_COND_ASSIGN_DEFAULT));
    OK(cuGraphAddNode(&node, graph, NULL, NULL, 0, &params));
    return params.conditional;
}

static CUstream capture_into(CUgraph graph)
{
    CUstream stream = new_stream(0);
    OK(cuStreamBeginCaptureToGraph(stream, graph, NULL, NULL, 0, CU_STREAM_CAPTURE_MODE_GLOBAL));
    return stream;
}

static void end_capture(CUstream stream)
{
    OK(cuStreamEndCapture(stream, &(CUgraph){NULL}));
}

static CUgraphExec instantiate(CUgraph graph)
{
    CUgraphExec replay;
    OK(cuGraphInstantiate(&replay, graph, 0));
    OK(cuGraphDestroy(graph));
    return replay;
}

/* Body i adds i + 1. */
static const struct {
    CUgraphConditionalNodeType type;
    unsigned size, value, sum;
} choices[] = {
    {CU_GRAPH_COND_TYPE_IF, 1, 0, 0},     {CU_GRAPH_COND_TYPE_IF, 1, 9, 1},
    {CU_GRAPH_COND_TYPE_IF, 2, 0, 2},     {CU_GRAPH_COND_TYPE_SWITCH, 3, 2, 3},
    {CU_GRAPH_COND_TYPE_SWITCH, 3, 3, 0}, {CU_GRAPH_COND_TYPE_WHILE, 1, 0, 0},
};

START_TEST(the_value_chooses_a_body)
{
    start();
    CUdeviceptr sum = new_word(0);
    CUgraph graph = new_graph();
    CUgraph *bodies =
        add_conditional(graph, choices[_i].type, choices[_i].size, choices[_i].value).phGraph_out;
    for (unsigned i = 0; i < choices[_i].size; i++) {
        CUstream stream = capture_into(bodies[i]);
        add(stream, sum, i + 1);
        end_capture(stream);
    }
    FAILS(cuGraphDestroy(bodies[0]), INVALID_VALUE);
    FAILS(cuGraphClone(&(CUgraph){NULL}, graph), NOT_SUPPORTED);
    OK(cuGraphLaunch(instantiate(graph), NULL));
    ck_assert_int_eq(read_word(sum), choices[_i].sum);
}

START_TEST(a_kernel_ends_a_loop_and_the_next_launch_starts_it_again)
{
    start();
    CUfunction function = find(load(count_down), "count_down");
    CUdeviceptr left = new_word(4), sum = new_word(0);
    CUgraph graph = new_graph();
    CUDA_CONDITIONAL_NODE_PARAMS loop = add_conditional(graph, CU_GRAPH_COND_TYPE_WHILE, 1, 1);
    CUstream stream = capture_into(loop.phGraph_out[0]);
    add(stream, sum, 10);
    OK(cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&left, &loop.handle}, NULL));
    end_capture(stream);
    CUgraphExec replay = instantiate(graph);
    OK(cuGraphLaunch(replay, NULL));
    add(NULL, left, 3);
    OK(cuGraphLaunch(replay, NULL));
    OK(cuGraphExecDestroy(replay));
    ck_assert_int_eq(read_word(sum), 70);
}

static void count_call(void *count)
{
    ++*(atomic_int *)count;
}

START_TEST(a_body_cannot_hold_a_host_function)
{
    start();
    CUgraph graph = new_graph();
    CUstream stream = capture_into(add_conditional(graph, CU_GRAPH_COND_TYPE_IF, 1, 1).phGraph_out[0]);
    OK(cuLaunchHostFunc(stream, count_call, NULL));
    end_capture(stream);
    FAILS(cuGraphInstantiate(&(CUgraphExec){NULL}, graph, 0), INVALID_VALUE);
}

START_TEST(a_user_object_lasts_until_its_graph_has_run)
{
    start();
    atomic_int endings = 0;
    CUuserObject object;
    CUgraph graph = new_graph();
    OK(cuUserObjectCreate(&object, &endings, count_call, 2, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 2, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cuGraphReleaseUserObject(graph, object, 1));
    FAILS(cuGraphReleaseUserObject(graph, object, 2), INVALID_VALUE);
    CUgraphExec replay = instantiate(graph);
    struct gate *gate = block_stream(NULL);
    OK(cuGraphLaunch(replay, NULL));
    OK(cuGraphExecDestroy(replay));
    usleep(5000);
    ck_assert_int_eq(endings, 0);
    gate->is_open = 1;
    while (endings == 0)
        usleep(100);
    FAILS(cuUserObjectRetain(object, 1), INVALID_VALUE);
}

START_TEST(a_drawing_has_the_kernels_and_edges)
{
    start();
    CUdeviceptr word = new_word(0);
    CUgraph graph = new_graph();
    CUstream stream = capture_into(graph);
    OK(cuStreamWriteValue32(stream, word, 3, 0));
    add(stream, word, 1);
    end_capture(stream);
    OK(cuGraphDebugDotPrint(graph, "graph.dot", 0));
    AUTO_TEXT struct text drawn = {0};
    ck_assert(text_add_file(&drawn, "graph.dot"));
    ck_assert(strstr(drawn.data, "\"BATCH_MEM_OP\"") && strstr(drawn.data, "\"add\"") &&
              strstr(drawn.data, " -> "));
    OK(cuGraphLaunch(instantiate(graph), NULL));
    ck_assert_int_eq(read_word(word), 4);
}

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, the_value_chooses_a_body, choices);
    tcase_add_test(tests, a_kernel_ends_a_loop_and_the_next_launch_starts_it_again);
    tcase_add_test(tests, a_body_cannot_hold_a_host_function);
    tcase_add_test(tests, a_user_object_lasts_until_its_graph_has_run);
    tcase_add_test(tests, a_drawing_has_the_kernels_and_edges);
}
