/* Frees, the quarantine and leaks. */
#include "memory.h"

#include <pthread.h>
#include <unistd.h>

static void reused(void)
{
    start();
    CUdeviceptr old = new_buffer();
    CHECK(cuMemFree(old)); /* reused: */
    CUdeviceptr new = new_buffer();
    run("fill", COUNT, BUG ? old : new, 0);
    expect_all(new, 0);
}

static void after_questions(void)
{
    CUdeviceptr hopeless;
    start();
    CUdeviceptr old = new_buffer();
    CHECK(cuMemFree(old)); /* after_questions: */
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&hopeless, 2 * free_bytes()));
    CUdeviceptr new = new_buffer();
    run("fill", COUNT, BUG ? old : new, 0);
}

static void pooled_after_questions(void)
{
    CUdeviceptr old, new;
    CUmemoryPool pool;
    start();
    CHECK(cuMemAllocAsync(&old, BYTES, NULL));
    CHECK(cuMemFreeAsync(old, NULL)); /* pooled_after_questions: */
    CHECK(cuCtxSynchronize());
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT, &(cuuint64_t){0}));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocAsync(&new, 2 * free_bytes(), NULL));
    CHECK(cuMemAllocAsync(&new, BYTES, NULL));
    run("fill", COUNT, BUG ? old : new, 0);
}

/* An unchecked kernel makes addresses that gpudbg does not know possibly valid, but not those that it holds.
 */
static void beside_unknown_memory(void)
{
    start();
    CUdeviceptr old = new_buffer(), other = new_buffer();
    run("opaque_fill", COUNT, other, 0);
    CHECK(cuMemFree(old)); /* beside_unknown_memory: */
    run("fill", COUNT, BUG ? old : other, 0);
}

/* The address may be valid for all that gpudbg knows, until the device faults. It always has its bug. */
static void unmapped_beside_unknown_memory(void)
{
    start();
    CUdeviceptr page = reserve_pages(1);
    map_page(page);
    run("opaque_fill", COUNT, page, 0);
    CHECK(cuMemUnmap(page, page_size()));
    launch(function("fill"), COUNT, NULL, page, 0);
    EXPECT(CUDA_ERROR_ILLEGAL_ADDRESS, cuCtxSynchronize());
}

static void pinned(void)
{
    void *old, *new;
    start();
    CHECK(cuMemAllocHost(&old, BYTES));
    CHECK(cuMemFreeHost(old)); /* pinned: */
    CHECK(cuMemAllocHost(&new, BYTES));
    run("fill", COUNT, (uintptr_t)(BUG ? old : new), 0);
}

static void pooled_reused(void)
{
    CUdeviceptr old, new;
    start();
    CUstream stream = new_stream();
    CHECK(cuMemAllocAsync(&old, BYTES, stream));
    CHECK(cuMemFreeAsync(old, stream)); /* pooled_reused: */
    CHECK(cuMemAllocAsync(&new, BYTES, stream));
    launch(function("fill"), COUNT, stream, BUG ? old : new, 0);
    CHECK(cuStreamSynchronize(stream));
}

/* The free is held up, so only a launch that waits for it comes after it. */
static void other_stream(void)
{
    CUdeviceptr buffer;
    CUevent freed;
    start();
    CUstream freeing = independent_stream(), using = independent_stream();
    CHECK(cuEventCreate(&freed, 0));
    CHECK(cuMemAllocAsync(&buffer, BYTES, freeing));
    volatile unsigned *gate = close_gate(freeing);
    CHECK(cuMemFreeAsync(buffer, freeing)); /* other_stream: */
    CHECK(cuEventRecord(freed, freeing));
    if (BUG)
        CHECK(cuStreamWaitEvent(using, freed, 0));
    launch(function("fill"), COUNT, using, buffer, 0);
    if (!BUG)
        CHECK(cuStreamSynchronize(using));
    open_gate(gate);
}

static void other_stream_after_waiting(void)
{
    CUdeviceptr buffer;
    start();
    CUstream freeing = independent_stream(), using = independent_stream();
    CHECK(cuMemAllocAsync(&buffer, BYTES, freeing));
    if (BUG)
        CHECK(cuMemFreeAsync(buffer, freeing)); /* other_stream_after_waiting: */
    CHECK(cuStreamSynchronize(freeing));
    launch(function("fill"), COUNT, using, buffer, 0);
    CHECK(cuCtxSynchronize());
}

static void default_stream(void)
{
    CUdeviceptr buffer;
    start();
    CUstream freeing = new_stream();
    CHECK(cuMemAllocAsync(&buffer, BYTES, freeing));
    volatile unsigned *gate = close_gate(freeing);
    if (BUG)
        CHECK(cuMemFreeAsync(buffer, freeing)); /* default_stream: */
    launch(function("fill"), COUNT, NULL, buffer, 0);
    open_gate(gate);
}

static void within_a_graph(void)
{
    CUdeviceptr buffer;
    CUevent fork, join;
    start();
    CUdeviceptr other = new_buffer();
    CUstream stream = new_stream(), branch = new_stream();
    CHECK(cuEventCreate(&fork, 0));
    CHECK(cuEventCreate(&join, 0));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync(&buffer, BYTES, stream));
    CHECK(cuEventRecord(fork, stream));
    CHECK(cuStreamWaitEvent(branch, fork, 0));
    launch(function("add"), COUNT, branch, buffer, 0);
    CHECK(cuEventRecord(join, branch));
    CHECK(cuStreamWaitEvent(stream, join, 0));
    CHECK(cuMemFreeAsync(buffer, stream));
    launch(function("add"), COUNT, stream, other, 0);
    launch(function("fill"), COUNT, stream, BUG ? buffer : other, 0);
    CUgraphExec exec = end_capture(stream);
    for (int i = 0; i < 2; i++)
        replay(exec, stream); /* within_a_graph: */
}

static void unmapped(void)
{
    start();
    CUdeviceptr base = reserve_pages(3);
    for (int i = 0; i < 3; i++)
        map_page(base + i * page_size());
    CHECK(cuMemUnmap(base + page_size(), page_size())); /* unmapped: */
    run("fill", COUNT, base, 0);
    run("fill", COUNT, base + (BUG ? 1 : 2) * page_size(), 0);
}

/* ---- Bad frees ---- */

static void twice(void)
{
    start();
    CUdeviceptr buffer = new_buffer();
    CHECK(cuMemFree(buffer));
    CHECK(cuMemFree(0));
    if (BUG)
        EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer)); /* twice: */
}

static void twice_in_stream(void)
{
    CUdeviceptr buffer;
    start();
    CHECK(cuMemAllocAsync(&buffer, BYTES, NULL));
    CHECK(cuMemFreeAsync(buffer, NULL));
    CHECK(cuCtxSynchronize());
    if (BUG)
        EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFreeAsync(buffer, NULL)); /* twice_in_stream: */
}

static void twice_pinned(void)
{
    void *buffer;
    start();
    CHECK(cuMemAllocHost(&buffer, BYTES));
    CHECK(cuMemFreeHost(buffer));
    if (BUG)
        EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFreeHost(buffer)); /* twice_pinned: */
}

static void interior(void)
{
    start();
    CUdeviceptr buffer = new_buffer();
    if (BUG)
        EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFree(buffer + 16)); /* interior: */
    CHECK(cuMemFree(buffer));
}

/* The allocation lives on. */
static void wrong_call(void)
{
    start();
    CUdeviceptr buffer = new_buffer();
    if (BUG)
        EXPECT(CUDA_ERROR_INVALID_VALUE, cuMemFreeHost((void *)buffer)); /* wrong_call: */
    run("fill", COUNT, buffer, 1);
    CHECK(cuMemFree(buffer));
}

/* ---- Leaks ---- */

static void leak_at_exit(void)
{
    start();
    for (int i = 0; i < 3; i++) {
        CUdeviceptr buffer = allocate(100); /* leak_at_exit: */
        if (!BUG)
            CHECK(cuMemFree(buffer));
    }
}

static void leak_at_reset(void)
{
    void *buffer;
    start();
    CHECK(cuMemAllocHost(&buffer, 100)); /* leak_at_reset: */
    if (!BUG)
        CHECK(cuMemFreeHost(buffer));
    CHECK(cuDevicePrimaryCtxReset(0));
}

/* ---- The program must not notice the quarantine. These have no bug. ---- */

/* The kernel is captured after the free, but need not run after it. */
static void beside_a_graphs_free(void)
{
    CUdeviceptr buffer;
    CUevent fork, join;
    start();
    CUstream stream = new_stream(), branch = new_stream();
    CHECK(cuEventCreate(&fork, 0));
    CHECK(cuEventCreate(&join, 0));
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemAllocAsync(&buffer, BYTES, stream));
    CHECK(cuEventRecord(fork, stream));
    CHECK(cuStreamWaitEvent(branch, fork, 0));
    CHECK(cuMemFreeAsync(buffer, stream));
    launch(function("fill"), COUNT, branch, buffer, 0);
    CHECK(cuEventRecord(join, branch));
    CHECK(cuStreamWaitEvent(stream, join, 0));
    replay(end_capture(stream), stream);
}

static void *open_later(void *gate)
{
    usleep(100000);
    *(volatile unsigned *)gate = 1;
    return NULL;
}

static void free_waits(void)
{
    pthread_t thread;
    start();
    CUdeviceptr buffer = new_buffer();
    volatile unsigned *gate = close_gate(independent_stream());
    REQUIRE(pthread_create(&thread, NULL, open_later, (void *)gate) == 0);
    CHECK(cuMemFree(buffer));
    REQUIRE(*gate == 1);
    pthread_join(thread, NULL);
}

static void questions_do_not_wait(void)
{
    start();
    CHECK(cuMemFree(allocate(64 * MIB)));
    volatile unsigned *gate = close_gate(independent_stream());
    REQUIRE(free_bytes() > 0);
    open_gate(gate);
}

static void freed_is_unknown(void)
{
    CUdeviceptr base;
    CUmemorytype type;
    size_t size;
    start();
    CUdeviceptr buffer = allocate(100);
    CHECK(cuMemGetAddressRange(&base, &size, buffer + 99));
    REQUIRE(base == buffer && size == 100);
    CHECK(cuMemFree(buffer));
    printf("%d\n", cuMemGetAddressRange(&base, &size, buffer));
    printf("%d\n", cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, buffer));
}

static void free_memory_comes_back(void)
{
    static const size_t sizes[] = {1, 3000, MIB, MIB + 1, 2 * MIB, 64 * MIB};
    CUdeviceptr plain[COUNT_OF(sizes)], pooled[COUNT_OF(sizes)];
    start();
    run("fill", 1, plain[0] = allocate(BYTES), 0);
    CHECK(cuMemFree(plain[0]));
    size_t before = free_bytes();
    for (int round = 0; round < 3; round++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            plain[i] = allocate(sizes[i]);
            CHECK(cuMemAllocAsync(&pooled[i], sizes[i], NULL));
        }
        REQUIRE(free_bytes() < before - 128 * MIB);
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            CHECK(cuMemFree(plain[i]));
            CHECK(cuMemFreeAsync(pooled[i], NULL));
        }
        CHECK(cuCtxSynchronize());
        REQUIRE(free_bytes() == before);
    }
}

/* The kernel waits for the program, so no call may wait for the kernel. */
static void runs_short_beside_a_kernel(void)
{
    CUdeviceptr address;
    CUmemGenericAllocationHandle handle;
    void *host;
    const size_t too_much = 1ULL << 41;
    start();
    CHECK(cuMemAllocHost(&host, BYTES));
    CHECK(cuMemFreeHost(host));
    CHECK(cuMemAllocManaged(&address, BYTES, CU_MEM_ATTACH_GLOBAL));
    CHECK(cuMemFree(address));
    new_buffer(); /* so that small shadows do not share the large one's pages */
    CHECK(cuMemFree(allocate(400 * MIB)));
    volatile unsigned *gate = close_gate(independent_stream());
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAlloc(&address, too_much));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocPitch(&address, &(size_t){0}, MIB, too_much / MIB, 4));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocManaged(&address, too_much, CU_MEM_ATTACH_GLOBAL));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocHost(&host, too_much));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemAllocAsync(&address, too_much, independent_stream()));
    EXPECT(CUDA_ERROR_OUT_OF_MEMORY, cuMemCreate(&handle, too_much, &on_device, 0));
    allocate(free_bytes() - 128 * MIB);
    open_gate(gate);
}

/* Memory that is free already will do, so the stream must not wait for the free behind the gate. */
static void pool_runs_short_beside_a_kernel(void)
{
    CUdeviceptr held_up, large;
    start();
    CUstream gated = independent_stream(), other = independent_stream();
    new_buffer();
    CHECK(cuMemFree(allocate(400 * MIB)));
    CHECK(cuMemAllocAsync(&held_up, BYTES, gated));
    volatile unsigned *gate = close_gate(gated);
    CHECK(cuMemFreeAsync(held_up, gated));
    CHECK(cuMemAllocAsync(&large, free_bytes() - 256 * MIB, other));
    CHECK(cuStreamSynchronize(other));
    open_gate(gate);
}

/* The launch comes after the free, by a long chain of events. */
static void after_many_streams(void)
{
    CUdeviceptr buffer;
    start();
    CUstream stream = independent_stream();
    CHECK(cuMemAllocAsync(&buffer, BYTES, stream));
    volatile unsigned *gate = close_gate(stream);
    if (BUG)
        CHECK(cuMemFreeAsync(buffer, stream)); /* after_many_streams: */
    for (int i = 0; i < 40; i++) {
        CUevent event;
        CHECK(cuEventCreate(&event, 0));
        CHECK(cuEventRecord(event, stream));
        CHECK(cuStreamWaitEvent(stream = independent_stream(), event, 0));
    }
    launch(function("fill"), COUNT, stream, buffer, 0);
    open_gate(gate);
}

static void yields(void)
{
    CUmemGenericAllocationHandle handle;
    CUdeviceptr pooled;
    start();
    size_t nearly_all = (free_bytes() - 128 * MIB) / page_size() * page_size();
    CHECK(cuMemFree(allocate(256 * MIB)));
    CHECK(cuMemFree(allocate(nearly_all)));
    CHECK(cuMemAllocAsync(&pooled, 256 * MIB, NULL));
    CHECK(cuMemFreeAsync(pooled, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuMemCreate(&handle, nearly_all, &on_device, 0));
}

static void full_pool(void)
{
    CUmemoryPool pool;
    CUdeviceptr buffer;
    cuuint64_t used, high;
    start();
    CHECK(cuMemPoolCreate(
        &pool,
        &(CUmemPoolProps){.allocType = on_device.type, .location = on_device.location, .maxSize = 32 * MIB}));
    volatile unsigned *gate = close_gate(NULL);
    for (int i = 0; i < 3; i++) {
        CHECK(cuMemAllocFromPoolAsync(&buffer, 32 * MIB, pool, NULL));
        CHECK(cuMemFreeAsync(buffer, NULL));
    }
    open_gate(gate);
    CHECK(cuDeviceGetDefaultMemPool(&pool, 0));
    CHECK(cuMemAllocAsync(&buffer, 4096, NULL));
    CHECK(cuMemFreeAsync(buffer, NULL));
    CHECK(cuMemAllocAsync(&buffer, 1024, NULL));
    CHECK(cuCtxSynchronize());
    CHECK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    CHECK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &high));
    printf("%llu %llu\n", (unsigned long long)used, (unsigned long long)high);
}

static void *churn(void *unused)
{
    CHECK(cuCtxSetCurrent(context));
    CUstream stream = independent_stream();
    for (unsigned i = 0; i < 400; i++) {
        CUdeviceptr pooled, plain = allocate(BYTES + i);
        CHECK(cuMemAllocAsync(&pooled, BYTES + i % 7 * 1000, stream));
        launch(function("fill"), COUNT, stream, pooled, i);
        CHECK(cuMemcpyDtoDAsync(plain, pooled, BYTES, stream));
        CHECK(cuMemFreeAsync(pooled, stream));
        launch(function("add"), COUNT, stream, plain, 1);
        CHECK(cuStreamSynchronize(stream));
        CHECK(cuMemFree(plain));
    }
    return unused;
}

/* More frees than the quarantine holds. */
static void many_threads(void)
{
    pthread_t threads[4];
    start();
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        REQUIRE(pthread_create(&threads[i], NULL, churn, NULL) == 0);
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
}

static void across_a_reset(void)
{
    for (int i = 0; i < 3; i++) {
        CUdeviceptr pooled;
        start();
        CHECK(cuMemFree(new_buffer()));
        CHECK(cuMemAllocAsync(&pooled, BYTES, NULL));
        CHECK(cuMemFreeAsync(pooled, NULL));
        run("add", COUNT, new_buffer(), 1);
        CHECK(cuDevicePrimaryCtxReset(0));
    }
}

MAIN(SCENARIO(reused), SCENARIO(unmapped_beside_unknown_memory), SCENARIO(after_many_streams),
     SCENARIO(pool_runs_short_beside_a_kernel), SCENARIO(after_questions), SCENARIO(pooled_after_questions),
     SCENARIO(runs_short_beside_a_kernel), SCENARIO(beside_unknown_memory), SCENARIO(pinned),
     SCENARIO(pooled_reused), SCENARIO(other_stream), SCENARIO(other_stream_after_waiting),
     SCENARIO(default_stream), SCENARIO(within_a_graph), SCENARIO(unmapped), SCENARIO(twice),
     SCENARIO(twice_in_stream), SCENARIO(twice_pinned), SCENARIO(interior), SCENARIO(wrong_call),
     SCENARIO(leak_at_exit), SCENARIO(leak_at_reset), SCENARIO(beside_a_graphs_free), SCENARIO(free_waits),
     SCENARIO(questions_do_not_wait), SCENARIO(freed_is_unknown), SCENARIO(free_memory_comes_back),
     SCENARIO(yields), SCENARIO(full_pool), SCENARIO(many_threads), SCENARIO(across_a_reset))
