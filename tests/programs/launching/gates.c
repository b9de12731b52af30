/* Correct programs that end only if no call of theirs waits. `gates KERNELS.ptx GATE WORK COUNT` closes a
 * gate in a stream, does the work that many times, and then opens the gate. */
#include "rig.h"

#include <unistd.h>

enum { MOST = 1024, SHARED_BYTES = 40 * 1024 };

static volatile unsigned *flag;
static CUdeviceptr device_flag, out, pooled[MOST];
static CUstream stream, beside;
static CUfunction gate, add, add_or_print, add_deeply;
static CUgraphExec replay;
static unsigned added;

static void wait_for_flag(void *unused)
{
    (void)unused;
    while (!*flag)
        usleep(1000);
}

static void close_gate(const char *kind)
{
    if (!strcmp(kind, "kernel"))
        launch(gate, 1, stream, (uintptr_t)flag, 0);
    else if (!strcmp(kind, "kernel_on_device_flag"))
        launch(gate, 1, stream, device_flag, 0);
    else if (!strcmp(kind, "value"))
        CHECK(cuStreamWaitValue32(stream, (uintptr_t)flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    else
        CHECK(cuLaunchHostFunc(stream, wait_for_flag, NULL));
}

static void work(const char *kind, int round)
{
    if (!strcmp(kind, "free")) {
        CHECK(cuMemFreeAsync(pooled[round], stream));
    } else if (!strcmp(kind, "fill")) {
        CHECK(cuMemsetD32Async(pooled[round], 0, 1, stream));
    } else if (!strcmp(kind, "on_pooled")) {
        launch(add, 1, stream, pooled[round], 1);
    } else {
        if (!strcmp(kind, "graph"))
            CHECK(cuGraphLaunch(replay, stream));
        else if (!strcmp(kind, "new_kernel"))
            launch(function("add_deeply"), 1, stream, out, 1);
        else
            launch(!strcmp(kind, "print") ? add_or_print
                   : strstr(kind, "deep") ? add_deeply
                                          : add,
                   1, stream, out, 1);
        added++;
    }
}

/* The context prefers L1, and the kernel does not, which lets more of its blocks fit. */
static void meet_with_own_cache_config(void)
{
    int each, multiprocessors;
    CUfunction meet = function("meet");
    CHECK(cuCtxSetCacheConfig(CU_FUNC_CACHE_PREFER_L1));
    CHECK(cuFuncSetCacheConfig(meet, CU_FUNC_CACHE_PREFER_SHARED));
    CHECK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet, 1, SHARED_BYTES));
    CHECK(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    unsigned blocks = each * multiprocessors;
    CHECK(cuLaunchKernel(meet, blocks, 1, 1, 1, 1, 1, SHARED_BYTES, stream, (void *[]){&out, &blocks}, NULL));
    added = blocks;
}

static void set_up(const char *kind, int count)
{
    CUgraph graph;
    gate = function("gate");
    add = function("add");
    add_or_print = !strcmp(kind, "print") ? function("add_or_print") : NULL;
    add_deeply = strstr(kind, "deep") ? function("add_deeply") : NULL;
    if (!strcmp(kind, "deep_after_limit")) {
        CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 512));
        CHECK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 1024));
    }
    CHECK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    CHECK(cuStreamCreate(&beside, CU_STREAM_NON_BLOCKING));
    CHECK(cuMemAllocHost((void **)&flag, sizeof *flag));
    *flag = 0;
    out = new_buffer();
    device_flag = new_buffer();
    for (int i = 0; i < count; i++)
        CHECK(cuMemAllocAsync(&pooled[i], BYTES, stream));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    launch(add, 1, stream, out, 1);
    CHECK(cuStreamEndCapture(stream, &graph));
    CHECK(cuGraphInstantiate(&replay, graph, 0));
    CHECK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5);
    ptx_path = argv[1];
    int count = (int)strtol(argv[4], NULL, 10);
    start();
    set_up(argv[3], count);
    if (!strcmp(argv[3], "meet"))
        meet_with_own_cache_config();
    close_gate(argv[2]);
    for (int i = 0; i < count; i++)
        work(argv[3], i);
    *flag = 1;
    CHECK(cuMemsetD32Async(device_flag, 1, 1, beside));
    CHECK(cuCtxSynchronize());

    unsigned sum;
    size_t limit;
    CHECK(cuMemcpyDtoH(&sum, out, sizeof sum));
    CHECK(cuCtxGetLimit(&limit, CU_LIMIT_STACK_SIZE));
    REQUIRE(sum == added && limit == 1024);
    puts("ok");
    return 0;
}
