/* Each way to come by a kernel, and to launch it. */
#include "rig.h"

#include <dlfcn.h>
#include <pthread.h>

static void fill_once(void *kernel, unsigned threads)
{
    CUdeviceptr out = new_buffer();
    launch(kernel, threads, NULL, out, 5);
    expect_all(out, 5);
}

/* ---- Ways to the driver ---- */

static void linked(void)
{
    start();
    fill_once(function("fill"), risky);
}

static void launch_through(void *found)
{
    REQUIRE(found);
    start();
    CUdeviceptr out = new_buffer();
    __typeof__(cuLaunchKernel) *send = found;
    CHECK(send(function("fill"), 1, 1, 1, risky, 1, 1, 0, NULL, (void *[]){&out, &(unsigned){5}}, NULL));
    expect_all(out, 5);
}

static void by_handle(void)
{
    launch_through(dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel"));
}

static void by_default_handle(void)
{
    launch_through(dlsym(RTLD_DEFAULT, "cuLaunchKernel"));
}

static void *look_up(const char *name, int version, cuuint64_t flags)
{
    __typeof__(cuGetProcAddress) *first = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuGetProcAddress_v2"),
                                 *second;
    void *found;
    CHECK(first("cuGetProcAddress", (void **)&second, 12000, 0, NULL));
    CHECK(second(name, &found, version, flags, NULL));
    return found;
}

static void by_version(void)
{
    launch_through(look_up("cuLaunchKernel", 4000, CU_GET_PROC_ADDRESS_DEFAULT));
}

static void by_old_look_up(void)
{
    CUresult (*old)(const char *, void **, int, cuuint64_t) = look_up("cuGetProcAddress", 11030, 0);
    void *found;
    CHECK(old("cuLaunchKernel", &found, 11030, CU_GET_PROC_ADDRESS_LEGACY_STREAM));
    launch_through(found);
}

/* Only the per-thread stream can be captured, so this shows that stream 0 meant that one. */
static void per_thread(void)
{
    void *found = look_up("cuLaunchKernel", 7000, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM);
    launch_through(found);
    __typeof__(cuLaunchKernel) *send = found;
    CUdeviceptr out = new_buffer();
    CUfunction fill = function("fill");
    CUgraph graph;
    size_t count;
    CHECK(cuStreamBeginCapture(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(send(fill, 1, 1, 1, COUNT, 1, 1, 0, NULL, (void *[]){&out, &(unsigned){5}}, NULL));
    CHECK(cuStreamEndCapture(CU_STREAM_PER_THREAD, &graph));
    CHECK(cuGraphGetNodes(graph, NULL, &count));
    REQUIRE(count == 1);
    expect_all(out, 0);
}

/* ---- Handles ---- */

static void library_kernel(void)
{
    start();
    fill_once(kernel_of(new_library(), "fill"), risky);
}

static CUfunction function_of(CUkernel kernel)
{
    CUfunction found;
    CHECK(cuKernelGetFunction(&found, kernel));
    return found;
}

static void kernels_function(void)
{
    start();
    fill_once(function_of(kernel_of(new_library(), "fill")), risky);
}

static void librarys_module(void)
{
    start();
    CHECK(cuLibraryGetModule(&module, new_library()));
    fill_once(function("fill"), risky);
}

/* Another library has a kernel of the same name, and goes away. */
static void functions_module(void)
{
    start();
    CUlibrary library = new_library(), other = new_library();
    kernel_of(other, "fill");
    CHECK(cuFuncGetModule(&module, function_of(kernel_of(library, "add"))));
    fill_once(function("fill"), COUNT);
    CHECK(cuLibraryUnload(other));
    fill_once(function("fill"), risky);
}

static void listed_function(void)
{
    start();
    CUfunction functions[8];
    unsigned count;
    CHECK(cuModuleGetFunctionCount(&count, module));
    REQUIRE(count == 4);
    CHECK(cuModuleEnumerateFunctions(functions, count, module));
    for (unsigned i = 0; i < count; i++) {
        const char *name;
        CHECK(cuFuncGetName(&name, functions[i]));
        CHECK(cuFuncLoad(functions[i]));
        if (strcmp(name, "fill") == 0)
            fill_once(functions[i], risky);
    }
}

static void listed_kernel(void)
{
    start();
    CUkernel kernels[4];
    CHECK(cuLibraryEnumerateKernels(kernels, COUNT_OF(kernels), new_library()));
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        const char *name;
        CHECK(cuKernelGetName(&name, kernels[i]));
        if (strcmp(name, "fill") == 0)
            fill_once(kernels[i], risky);
    }
}

/* ---- Forms of launch ---- */

static void extra_buffer(void)
{
    start();
    struct {
        CUdeviceptr out;
        unsigned value;
    } arguments = {new_buffer(), 5};
    size_t size = sizeof arguments.out + sizeof arguments.value;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, &arguments,
                     CU_LAUNCH_PARAM_END};
    CHECK(cuLaunchKernel(function("fill"), 1, 1, 1, risky, 1, 1, 0, NULL, NULL, extra));
    expect_all(arguments.out, 5);
}

static void long_extra_buffer(void)
{
    start();
    CUdeviceptr arguments[2] = {new_buffer(), 5};
    size_t size = sizeof arguments;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_SIZE, &size, CU_LAUNCH_PARAM_BUFFER_POINTER, arguments,
                     CU_LAUNCH_PARAM_END};
    EXPECT(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES,
           cuLaunchKernel(function("fill"), 1, 1, 1, COUNT, 1, 1, 0, NULL, NULL, extra));
    launch(function("fill"), risky, NULL, arguments[0], 5);
    expect_all(arguments[0], 5);
}

/* No GPU holds that many blocks at once, so the refusal shows that the attribute arrived. */
static void attributes(void)
{
    start();
    CUdeviceptr out = new_buffer();
    void *arguments[] = {&out, &(unsigned){5}};
    CUlaunchAttribute cooperative = {.id = CU_LAUNCH_ATTRIBUTE_COOPERATIVE, .value.cooperative = 1};
    CUlaunchConfig config = {1 << 16, 1, 1, COUNT, 1, 1, 0, new_stream(), &cooperative, 1};
    EXPECT(CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
           cuLaunchKernelEx(&config, function("fill"), arguments, NULL));
    config.gridDimX = 1;
    config.blockDimX = risky;
    CHECK(cuLaunchKernelEx(&config, function("fill"), arguments, NULL));
    expect_all(out, 5);
}

/* As many blocks as the driver says will fit. */
static void cooperative(void)
{
    start();
    CUdeviceptr out = new_buffer(), flag = new_buffer();
    int per_multiprocessor, multiprocessors;
    CHECK(cuMemsetD32(flag, 1, 1));
    CHECK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, function("await"), COUNT + 1, 0));
    CHECK(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    CHECK(cuLaunchCooperativeKernel(function("await"), per_multiprocessor * multiprocessors, 1, 1, risky, 1,
                                    1, 0, NULL, (void *[]){&out, &flag}));
    expect_all(out, 1);
}

static void large_shared_memory(void)
{
    enum { SHARED_BYTES = 60 * 1024 };
    start();
    CUdeviceptr out = new_buffer();
    void *arguments[] = {&out, &(unsigned){5}};
    CUkernel kernel = kernel_of(new_library(), "fill");
    CUfunction fill = function("fill");
    EXPECT(CUDA_ERROR_INVALID_VALUE,
           cuLaunchKernel(fill, 1, 1, 1, 1, 1, 1, SHARED_BYTES, NULL, arguments, NULL));
    CHECK(cuFuncSetAttribute(fill, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, SHARED_BYTES));
    CHECK(cuLaunchKernel(fill, 1, 1, 1, COUNT, 1, 1, SHARED_BYTES, NULL, arguments, NULL));
    CHECK(cuKernelSetAttribute(CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, SHARED_BYTES, kernel, 0));
    CHECK(cuLaunchKernel((CUfunction)kernel, 1, 1, 1, risky, 1, 1, SHARED_BYTES, NULL, arguments, NULL));
    expect_all(out, 5);
}

/* The first kernel ends only when the second has run. */
static void kernels_that_wait(void)
{
    start();
    CUdeviceptr out = new_buffer(), flag = new_buffer();
    CUfunction await = function("await"), fill = function("fill");
    CUstream first = new_stream(), second = new_stream();
    CHECK(cuLaunchKernel(await, 1, 1, 1, COUNT, 1, 1, 0, first, (void *[]){&out, &flag}, NULL));
    launch(fill, risky, second, flag, 1);
    expect_all(out, 1);
}

/* The driver need not wait to find or launch a second kernel, but it would to load a clone. */
static void waits_for_a_new_kernel(void)
{
    start();
    CUdeviceptr out = new_buffer(), flag = new_buffer();
    CUlibrary library = new_library();
    CUstream first = new_stream(), second = new_stream();
    CHECK(cuLaunchKernel((CUfunction)kernel_of(library, "await"), 1, 1, 1, COUNT, 1, 1, 0, first,
                         (void *[]){&out, &flag}, NULL));
    CUfunction add = function("add");
    launch(kernel_of(library, "fill"), COUNT, second, flag, 1);
    expect_all(out, 1);
    launch(kernel_of(library, "fill"), risky, second, out, 5);
    launch(add, COUNT, second, out, 1);
    expect_all(out, 6);
}

/* ---- Contexts and modules that come and go ---- */

static void two_contexts_on(CUdevice device)
{
    start();
    CUkernel fill = kernel_of(new_library(), "fill");
    CUcontext other;
    fill_once(fill, COUNT);
    CHECK(cuCtxCreate(&other, NULL, 0, device));
    CUdeviceptr out = new_buffer();
    CUstream stream = new_stream();
    /* A CUkernel runs in its stream's context, whichever is current. */
    CHECK(cuCtxSetCurrent(context));
    launch(fill, risky, stream, out, 5);
    CHECK(cuCtxSetCurrent(other));
    expect_all(out, 5);
    CHECK(cuCtxDestroy(other));
    CHECK(cuCtxSetCurrent(context));
    fill_once(fill, COUNT);
}

static void two_contexts(void)
{
    two_contexts_on(0);
}

static void two_devices(void)
{
    two_contexts_on(1);
}

static void reset(void)
{
    start();
    CUkernel fill = kernel_of(new_library(), "fill");
    fill_once(fill, COUNT);
    fill_once(function("add"), COUNT);
    CHECK(cuDevicePrimaryCtxReset(0));
    start();
    fill_once(function("fill"), COUNT);
    launch(fill, risky, NULL, new_buffer(), 5);
    CHECK(cuDevicePrimaryCtxReset(0));
}

static void release(void)
{
    start();
    CUkernel fill = kernel_of(new_library(), "fill");
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    fill_once(fill, COUNT);
    CHECK(cuDevicePrimaryCtxRelease(0));
    fill_once(fill, COUNT);
    CHECK(cuDevicePrimaryCtxRelease(0));
    start();
    fill_once(fill, risky);
}

/* As PyCUDA ends a context. */
static void detach(void)
{
    CUresult (*detach_context)(CUcontext) = look_up("cuCtxDetach", 2000, 0);
    CHECK(cuInit(0));
    CUkernel fill = NULL;
    for (int round = 1; round <= 3; round++) {
        CHECK(cuCtxCreate(&context, NULL, 0, 0));
        fill = fill ? fill : kernel_of(new_library(), "fill");
        fill_once(fill, round == 3 ? risky : COUNT);
        CHECK(detach_context(context));
    }
}

/* The second module's handles may well be the first's, for other kernels. */
static void unload(void)
{
    start();
    fill_once(function("add"), COUNT);
    CHECK(cuModuleUnload(module));
    CHECK(cuModuleLoad(&module, ptx_path));
    launch(function("fill"), risky, NULL, new_buffer(), 5);
    CHECK(cuModuleUnload(module));
    CUlibrary library = new_library();
    fill_once(kernel_of(library, "add"), COUNT);
    CHECK(cuLibraryUnload(library));
}

/* ---- Many at once ---- */

enum { WORKERS = 8, ROUNDS = 50, MANY = 5000, BAD_LAUNCH = 3456 };

static pthread_barrier_t gate;
static CUlibrary shared_library;

/* Sizes vary, so an address that one thread frees comes back to another with other bounds. */
static void *work(void *is_risky)
{
    pthread_barrier_wait(&gate);
    CHECK(cuCtxSetCurrent(context));
    CUstream stream = new_stream();
    CUkernel add = kernel_of(shared_library, "add");
    for (unsigned round = 0; round < ROUNDS; round++) {
        unsigned threads = COUNT + ((uintptr_t)stream + round * 37) % 200;
        CUdeviceptr out;
        CHECK(cuMemAlloc(&out, threads * sizeof(unsigned)));
        CHECK(cuMemsetD32Async(out, round, threads, stream));
        launch(add, threads, stream, out, 1);
        expect_all(out, round + 1);
        CHECK(cuMemFree(out));
    }
    if (is_risky)
        fill_once(kernel_of(shared_library, "fill"), risky);
    return NULL;
}

static void host_threads(void)
{
    start();
    shared_library = new_library();
    pthread_t workers[WORKERS];
    pthread_barrier_init(&gate, NULL, WORKERS);
    for (int i = 0; i < WORKERS; i++)
        REQUIRE(pthread_create(&workers[i], NULL, work, i == 3 ? &gate : NULL) == 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

static void risky_launch(CUfunction add, CUdeviceptr out)
{
    launch(add, risky, NULL, out, 1);
}

static void many(void)
{
    start();
    CUdeviceptr out = new_buffer();
    CUfunction add = function("add");
    for (int number = 1; number <= MANY; number++) {
        if (number == BAD_LAUNCH)
            risky_launch(add, out);
        else
            launch(add, COUNT, NULL, out, 1);
    }
    expect_all(out, MANY);
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(linked),
        SCENARIO(by_handle),
        SCENARIO(by_default_handle),
        SCENARIO(by_version),
        SCENARIO(by_old_look_up),
        SCENARIO(per_thread),
        SCENARIO(library_kernel),
        SCENARIO(kernels_function),
        SCENARIO(librarys_module),
        SCENARIO(functions_module),
        SCENARIO(listed_function),
        SCENARIO(listed_kernel),
        SCENARIO(extra_buffer),
        SCENARIO(long_extra_buffer),
        SCENARIO(attributes),
        SCENARIO(cooperative),
        SCENARIO(large_shared_memory),
        SCENARIO(kernels_that_wait),
        SCENARIO(waits_for_a_new_kernel),
        SCENARIO(two_contexts),
        SCENARIO(two_devices),
        SCENARIO(reset),
        SCENARIO(release),
        SCENARIO(detach),
        SCENARIO(unload),
        SCENARIO(host_threads),
        SCENARIO(many),
    };
    return run_scenario(argc, argv, scenarios, COUNT_OF(scenarios));
}
