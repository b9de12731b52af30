/* Driver calls to log. Each size is used once, so that the test can tell the calls apart. */
#include <cuda.h>
#include <gpudbg/gpudbg.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char ptx[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry _Z4idlei(.param .u32 a) { ret; }\n";
static CUcontext context;

static CUdeviceptr allocate(size_t size)
{
    CUdeviceptr address = 0;
    cuMemAlloc(&address, size);
    return address;
}

static void call_each_group(void)
{
    CUmodule module;
    CUfunction function;
    CUstream stream;
    CUgraph graph;
    char host[64] = {0};
    CUdeviceptr address = allocate(sizeof host);
    printf("0x%llx\n", address);
    cuMemcpyHtoD(address, host, sizeof host);
    cuModuleLoadData(&module, ptx);
    cuModuleGetFunction(&function, module, "no\nsuch");
    cuModuleGetFunction(&function, module, "_Z4idlei");
    cuStreamCreate(&stream, 0);
    cuLaunchKernel(function, 3, 1, 1, 32, 1, 1, 0, NULL, (void *[]){host}, NULL);
    cuLaunchKernelEx(&(CUlaunchConfig){4, 2, 1, 64, 1, 1, 16, CU_STREAM_LEGACY, NULL, 0}, function,
                     (void *[]){host}, NULL);
    cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
    cuStreamEndCapture(stream, &graph);
    cuCtxSetCurrent(context);
    cuCtxSynchronize();
}

static void *switch_on(void *unused)
{
    gpudbg_enable_logging();
    return unused;
}

static void *allocate_many(void *first)
{
    cuCtxSetCurrent(context);
    for (size_t i = 0; i < 50; i++)
        allocate((size_t)first + i);
    return NULL;
}

static void cycle(void)
{
    for (size_t i = 0; i < 20; i++) {
        pthread_t thread;
        allocate(1000 + i);
        pthread_create(&thread, NULL, switch_on, NULL);
        pthread_join(thread, NULL);
        allocate(2000 + i);
        gpudbg_disable_logging();
    }
}

static void use_threads(void)
{
    pthread_t threads[4];
    gpudbg_enable_logging();
    for (size_t i = 0; i < 4; i++)
        pthread_create(&threads[i], NULL, allocate_many, (void *)(1000 + 50 * i));
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
}

static void use_signal(void)
{
    for (size_t i = 0; i < 4; i++) {
        allocate(1000 + i);
        raise(SIGUSR2);
    }
}

/* SCENARIO [LEVEL SIZE MASK] */
int main(int count, char **arguments)
{
    const char *name = arguments[1];
    if (count > 4 &&
        gpudbg_set_logging_params((int)strtol(arguments[2], NULL, 0), strtoul(arguments[3], NULL, 0),
                                  strtoul(arguments[4], NULL, 0)) == GPUDBG_REFUSED)
        return 3;
    if (strcmp(name, "signal") == 0)
        raise(SIGUSR2);
    if (cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context))
        return 1;
    if (strcmp(name, "enabled") == 0)
        gpudbg_enable_logging();
    if (strcmp(name, "cycles") == 0)
        cycle();
    else if (strcmp(name, "threads") == 0)
        use_threads();
    else if (strcmp(name, "signal") == 0)
        use_signal();
    else
        call_each_group();
    return 0;
}
