/* Look-ups, contexts, and life after a fault. */
#include "facts.h"

#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

static void say_lookup(const char *name, int version, int flags, const char *expected)
{
    void *function = NULL;
    CUdriverProcAddressQueryResult status = 0;
    CUresult result = cuGetProcAddress(name, &function, version, flags, &status);
    void *exported = expected ? dlsym(dlopen("libcuda.so.1", RTLD_NOW), expected) : NULL;
    printf("lookup %s %d flags %d: result %d, status %d, %s\n", name, version, flags, result,
           result ? 0 : status,
           !function              ? "null"
           : function == exported ? expected
                                  : "another pointer");
}

void lookup_facts(void)
{
    int count;
    CUcontext current;
    say("before init, device count", cuDeviceGetCount(&count));
    say("before init, current context", cuCtxGetCurrent(&current));
    say("before init, driver version", cuDriverGetVersion(&count));
    say_lookup("cuMemAlloc", 2000, 0, "cuMemAlloc");
    say_lookup("cuMemAlloc", 13000, 0, "cuMemAlloc_v2");
    say_lookup("cuMemAlloc", 13000, 2, "cuMemAlloc_v2");
    say_lookup("cuMemAlloc", 99000, 0, NULL);
    say_lookup("cuMemAlloc_v2", 13000, 0, NULL);
    say_lookup("cuLaunchKernel", 4000, 2, "cuLaunchKernel");
    say_lookup("cuLaunchKernel", 7000, 1, "cuLaunchKernel");
    say_lookup("cuLaunchKernel", 7000, 2, "cuLaunchKernel_ptsz");
    say_lookup("cuLaunchKernelEx", 11000, 0, NULL);
    say_lookup("cuCtxSynchronize", 13000, 0, "cuCtxSynchronize_v2");
    say_lookup("cuGraphInstantiate", 12000, 0, "cuGraphInstantiate_v2");
    say_lookup("cuNothing", 13000, 0, NULL);
    say("init with flags", cuInit(1));
}

static void no_context_facts(void)
{
    CUdeviceptr address;
    CUdevice device;
    CUcontext popped;
    say("no context, allocate", cuMemAlloc(&address, 4));
    say("no context, get device", cuCtxGetDevice(&device));
    say("no context, synchronize", cuCtxSynchronize());
    say("no context, pop", cuCtxPopCurrent(&popped));
    say("no context, query stream 0", cuStreamQuery(NULL));
    say("no context, free 0", cuMemFree(0));
    say("release primary never retained", cuDevicePrimaryCtxRelease(0));
    say("device 99", cuDeviceGet(&device, 99));
}

static void two_context_facts(void)
{
    CUstream stream = new_stream(0);
    CUevent event = new_event(0);
    CUfunction function = find("store");
    CUdeviceptr address = allocate(4);
    CUcontext other, current;
    MUST(cuCtxCreate(&other, NULL, 0, 0));
    say("other context, launch function", launch(function, NULL, address));
    say("other context, launch function in its own stream", launch(function, stream, address));
    say("other context, record event", cuEventRecord(event, NULL));
    say("other context, wait for event", cuStreamWaitEvent(NULL, event, 0));
    say("other context, synchronize stream", cuStreamSynchronize(stream));
    say("other context, copy", cuMemcpyHtoD(address, "abc", 4));
    say("other context, free", cuMemFree(address));
    MUST(cuCtxDestroy(other));
    MUST(cuCtxGetCurrent(&current));
    say_number("destroy pops the context", current == context);
    say("destroy primary", cuCtxDestroy(context));
}

static void reset_facts(void)
{
    unsigned long long before, after;
    CUdeviceptr address = allocate(4), more;
    CUcontext again;
    MUST(cuCtxGetId(context, &before));
    say("reset", cuDevicePrimaryCtxReset(0));
    MUST(cuCtxGetCurrent(&again));
    say_number("after reset, still current", again == context);
    say("after reset, allocate", cuMemAlloc(&more, 4));
    say("after reset, get id", cuCtxGetId(context, &after));
    MUST(cuDevicePrimaryCtxRetain(&again, 0));
    say_number("after reset, same handle", again == context);
    MUST(cuCtxGetId(again, &after));
    say_number("after reset, same id", before == after);
    say("after reset, free old memory", cuMemFree(address));
}

void context_facts(void)
{
    MUST(cuInit(0));
    no_context_facts();
    start();
    two_context_facts();
    reset_facts();
    if (fork() == 0) {
        int count;
        say("forked child, init", cuInit(0));
        say("forked child, device count", cuDeviceGetCount(&count));
        _exit(EXIT_SUCCESS);
    }
    wait(NULL);
}

void fault_facts(void)
{
    start();
    CUdeviceptr address = allocate(4), more;
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING), spare;
    CUevent event = new_event(0);
    CUfunction function = find("store");
    CUstreamCaptureStatus status;
    CUcontext current;
    int value;
    say("trap, launch", launch(find("trap_now"), NULL, 0));
    say("trap, synchronize", cuCtxSynchronize());
    say("after trap, synchronize again", cuCtxSynchronize());
    say("after trap, allocate", cuMemAlloc(&more, 4));
    say("after trap, copy", cuMemcpyDtoH(&value, address, 4));
    say("after trap, launch", launch(function, stream, address));
    say("after trap, query stream", cuStreamQuery(stream));
    say("after trap, is capturing", cuStreamIsCapturing(stream, &status));
    say("after trap, stream context", cuStreamGetCtx(stream, &current));
    say("after trap, stream id", cuStreamGetId(stream, &(unsigned long long){0}));
    say("after trap, free 0", cuMemFree(0));
    say("after trap, retain", cuDevicePrimaryCtxRetain(&current, 0));
    say("after trap, query event", cuEventQuery(event));
    say("after trap, create stream", cuStreamCreate(&spare, 0));
    say("after trap, function attribute", cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_NUM_REGS, function));
    say("after trap, pointer attribute",
        cuPointerGetAttribute(&value, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address));
    say("after trap, current context", cuCtxGetCurrent(&current));
    say("after trap, get device", cuCtxGetDevice(&value));
    say("after trap, free", cuMemFree(address));
    say("after trap, destroy event", cuEventDestroy(event));
    say("after trap, destroy stream", cuStreamDestroy(stream));
    say("after trap, unload", cuModuleUnload(module));
    say("after trap, reset", cuDevicePrimaryCtxReset(0));
    say("after trap and reset, retain", cuDevicePrimaryCtxRetain(&current, 0));
    say("after trap and reset, allocate", cuMemAlloc(&more, 4));
    say("after trap and reset, create", cuCtxCreate(&current, NULL, 0, 0));
}

/* As numbers, since the driver no longer names them. */
static void ask_after_shutdown(void)
{
    CUcontext current;
    const char *name;
    say_number("after shutdown, current context", cuCtxGetCurrent(&current));
    say_number("after shutdown, synchronize", cuCtxSynchronize());
    say_number("after shutdown, error name", cuGetErrorName(CUDA_ERROR_DEINITIALIZED, &name));
}

static void ask_before_shutdown(void)
{
    say("exit handler from after init, synchronize", cuCtxSynchronize());
}

void exit_facts(void)
{
    atexit(ask_after_shutdown);
    start();
    atexit(ask_before_shutdown);
}
