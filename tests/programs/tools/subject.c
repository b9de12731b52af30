/* Launches subject.ptx, the first argument, in the way that the second names; and prints what it wrote. */
#include "../launching/rig.h"

enum { THREADS = 4 };

static void run(CUstream stream, CUdeviceptr out, unsigned bias)
{
    unsigned short low = 0x1122, high = 0x3344;
    void *arguments[] = {&out, &bias, &low, &high};
    CHECK(cuLaunchKernel(function("subject"), 1, 1, 1, THREADS, 1, 1, 0, stream, arguments, NULL));
}

static void show(CUdeviceptr out)
{
    unsigned values[THREADS];
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoH(values, out, sizeof values));
    printf("%llu %u %u %u %u\n", out, values[0], values[1], values[2], values[3]);
}

static CUdeviceptr allocate(void)
{
    CUdeviceptr out;
    start();
    CHECK(cuMemAlloc(&out, BYTES));
    CHECK(cuMemsetD32(out, 0, COUNT));
    return out;
}

static void once(void)
{
    CUdeviceptr out = allocate();
    run(NULL, out, 10);
    show(out);
}

static void with_new_constant(void)
{
    CUdeviceptr out = allocate(), table;
    CHECK(cuModuleGetGlobal(&table, NULL, module, "table"));
    CHECK(cuMemsetD32(table + sizeof(unsigned), 777, 1));
    run(NULL, out, 10);
    show(out);
}

static void in_graph(void)
{
    CUdeviceptr out = allocate();
    CUstream stream = new_stream();
    CUgraph graph;
    CUgraphExec exec;
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    run(stream, out, 10);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    for (int i = 0; i < 3; i++)
        CHECK(cuGraphLaunch(exec, stream));
    show(out);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(once), SCENARIO(with_new_constant),
                                                SCENARIO(in_graph)};
    return run_scenario(argc, argv, scenarios, COUNT_OF(scenarios));
}
