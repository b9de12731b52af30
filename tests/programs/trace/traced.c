/* Programs that know nothing of the trace. */
#include "../launching/rig.h"

#include <pthread.h>
#include <signal.h>
#include <unistd.h>

static void work(CUstream stream, CUdeviceptr left, CUdeviceptr right, CUdeviceptr out, unsigned milliseconds)
{
    void *arguments[] = {&left, &right, &out, &milliseconds};
    CHECK(cuLaunchKernel(function("work"), 1, 1, 1, COUNT, 1, 1, 0, stream, arguments, NULL));
}

static CUdeviceptr allocate(void)
{
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, BYTES));
    return buffer;
}

/* A feeds B and C, which feed D. */
static void diamond(void)
{
    start();
    CUdeviceptr in = allocate(), a = allocate(), b = allocate(), c = allocate(), d = allocate();
    CUstream left = new_stream(), right = new_stream();
    CHECK(cuMemsetD32(in, 1, COUNT));
    work(NULL, in, in, a, 10);
    work(left, a, a, b, 20);
    work(right, a, a, c, 30);
    work(NULL, b, c, d, 40);
    expect_all(d, 8);
}

static void overrun(void)
{
    start();
    CUdeviceptr buffer = allocate();
    launch(function("fill"), COUNT, NULL, buffer, 1);
    launch(function("fill"), COUNT + 1, new_stream(), buffer, 2);
    expect_all(buffer, 2);
}

static void transfers(void)
{
    start();
    unsigned host[COUNT] = {0};
    CUdeviceptr first = allocate(), second = allocate(), third = allocate(), factor, total;
    CUstream stream = new_stream();
    CHECK(cuMemcpyHtoD(first, host, BYTES));
    CHECK(cuMemcpyDtoDAsync(second + 8, first, 16, stream));
    CHECK(cuMemsetD2D8Async(third, 32, 0, 16, 3, stream));
    CUmemcpyAttributes how = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CHECK(cuMemcpyBatchAsync((CUdeviceptr[]){second, third}, (CUdeviceptr[]){first, first}, (size_t[]){4, 8},
                             2, &how, (size_t[]){0}, 1, stream));
    EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemcpyHtoD(first + 4, host, BYTES));
    CHECK(cuModuleGetGlobal(&factor, NULL, module, "factor"));
    CHECK(cuModuleGetGlobal(&total, NULL, module, "total"));
    CHECK(cuMemcpyHtoD(factor, &(unsigned){3}, sizeof *host));
    CHECK(cuLaunchKernel(function("accumulate"), 2, 3, 1, 4, 1, 2, 64, NULL, NULL, NULL));
    CHECK(cuMemcpyDtoH(host, total, sizeof *host));
    REQUIRE(host[0] == 3 * 48);
}

static void *launch_elsewhere(void *buffer)
{
    CUstream stream;
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    launch(function("fill"), COUNT, stream, *(CUdeviceptr *)buffer, 5);
    return NULL;
}

/* Timed work is pending when the capture begins, and another thread adds more in the midst of it. */
static void graph(void)
{
    start();
    CUdeviceptr in = allocate(), middle = allocate(), out = allocate(), other = allocate();
    CUstream stream = new_stream();
    CUgraph captured;
    CUgraphExec exec;
    pthread_t thread;
    launch(function("fill"), COUNT, stream, in, 1);
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemsetD32Async(middle, 2, COUNT, stream));
    work(stream, in, middle, middle, 5);
    REQUIRE(!pthread_create(&thread, NULL, launch_elsewhere, &other) && !pthread_join(thread, NULL));
    CHECK(cuMemcpyDtoDAsync(out, middle, BYTES, stream));
    CHECK(cuStreamEndCapture(stream, &captured));
    size_t nodes;
    CHECK(cuGraphGetNodes(captured, NULL, &nodes));
    REQUIRE(nodes == 3);
    CHECK(cuGraphInstantiate(&exec, captured, 0));
    CHECK(cuGraphLaunch(exec, stream));
    CHECK(cuGraphLaunch(exec, stream));
    expect_all(out, 3);
}

/* Gives the flag that lets the stream go on. */
static volatile unsigned *block_stream(CUstream stream, CUdeviceptr buffer)
{
    unsigned *flag;
    CHECK(cuMemAllocHost((void **)&flag, sizeof *flag));
    *flag = 0;
    launch(function("fill"), COUNT, stream, buffer, 0);
    CHECK(cuLaunchKernel(function("gate"), 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&flag}, NULL));
    return flag;
}

/* It would hang if anything waited for the gate. Its first operations reach the log before their times. */
static void gated(void)
{
    start();
    CUdeviceptr buffer = allocate();
    CUstream stream = new_stream();
    volatile unsigned *flag = block_stream(stream, buffer);
    for (unsigned i = 1; i <= 50; i++)
        launch(function("fill"), COUNT, stream, buffer, i);
    usleep(1200000);
    *flag = 1;
    expect_all(buffer, 50);
}

static bool log_has(const char *words)
{
    char content[1 << 14] = "";
    const char *path = getenv("GPUDBG_LOG");
    FILE *log = path ? fopen(path, "r") : NULL;
    REQUIRE(log);
    bool has_content = fread(content, 1, sizeof content - 1, log);
    fclose(log);
    return has_content && strstr(content, words);
}

static void hang(void)
{
    start();
    block_stream(new_stream(), allocate());
    for (int tenths = 0; tenths < 600 && !log_has("\"name\":\"gate\""); tenths++)
        usleep(100000);
    raise(SIGKILL);
}

/* Neither launch is waited for. */
static void unfinished(void)
{
    start();
    CUdeviceptr buffer = new_buffer();
    work(NULL, buffer, buffer, buffer, 5);
    CHECK(cuDevicePrimaryCtxReset(0));
    start();
    buffer = new_buffer();
    work(NULL, buffer, buffer, buffer, 5);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {SCENARIO(diamond),   SCENARIO(overrun), SCENARIO(transfers),
                                                SCENARIO(graph),     SCENARIO(gated),   SCENARIO(hang),
                                                SCENARIO(unfinished)};
    return run_scenario(argc, argv, scenarios, COUNT_OF(scenarios));
}
