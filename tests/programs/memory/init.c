/* Whatever writes from the host counts, and counts for no more than it wrote: each bug is one element short.
 */
#include "memory.h"

#include <gpudbg/gpudbg.h>

#define WRITTEN (COUNT - BUG)

static unsigned host[COUNT];

static CUdeviceptr start_fresh(void)
{
    start();
    return allocate(BYTES);
}

static void use(CUdeviceptr buffer)
{
    CHECK(cuCtxSynchronize());
    run("add", COUNT, buffer, 1);
}

static void copied(void)
{
    CUdeviceptr buffer = start_fresh();
    CHECK(cuMemcpyHtoD(buffer, host, 4 * WRITTEN));
    use(buffer);
}

/* To copy what was never written is no error, and the copy is as unwritten. */
static void copied_within(void)
{
    CUdeviceptr buffer = start_fresh(), source = allocate(BYTES);
    CHECK(cuMemsetD32(buffer, 0, COUNT));
    CHECK(cuMemcpyHtoD(source, host, 4 * WRITTEN));
    CHECK(cuCtxSynchronize());
    CHECK(cuMemcpyDtoDAsync(buffer, source, BYTES, independent_stream()));
    use(buffer);
}

static void copied_in_rows(void)
{
    CUdeviceptr buffer = start_fresh();
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = host,
                          .srcPitch = 32,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = buffer,
                          .dstPitch = 32,
                          .WidthInBytes = 32 - 4 * BUG,
                          .Height = 4};
    CHECK(cuMemcpy2DUnaligned(&copy));
    CHECK(cuMemsetD32(buffer + BYTES - 4, 0, 1));
    use(buffer);
}

static void copied_in_slices(void)
{
    CUdeviceptr buffer = start_fresh();
    CUDA_MEMCPY3D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = host,
                          .srcPitch = 16,
                          .srcHeight = 4,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = buffer,
                          .dstPitch = 16,
                          .dstHeight = 4,
                          .WidthInBytes = 16,
                          .Height = 4 - BUG,
                          .Depth = 2};
    CHECK(cuMemcpy3D(&copy));
    CHECK(cuMemsetD32(buffer + BYTES - 16, 0, 4));
    use(buffer);
}

static void copied_in_a_batch(void)
{
    CUdeviceptr buffer = start_fresh(), to[] = {buffer, buffer + 64}, from[] = {new_buffer(), new_buffer()};
    size_t sizes[] = {64, 4 * WRITTEN - 64}, first = 0;
    CUmemcpyAttributes how = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    CHECK(cuMemcpyBatchAsync(to, from, sizes, 2, &how, &first, 1, new_stream()));
    use(buffer);
}

static void copied_from_an_array(void)
{
    CUarray array;
    CUdeviceptr buffer = start_fresh();
    CHECK(cuArrayCreate(&array, &(CUDA_ARRAY_DESCRIPTOR){COUNT, 0, CU_AD_FORMAT_UNSIGNED_INT32, 1}));
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_ARRAY,
                          .srcArray = array,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = buffer,
                          .dstPitch = BYTES,
                          .WidthInBytes = 4 * WRITTEN,
                          .Height = 1};
    CHECK(cuMemcpy2DUnaligned(&copy));
    use(buffer);
}

static void copied_from_a_peer(void)
{
    CUcontext other;
    CUdeviceptr buffer = start_fresh();
    CHECK(cuDevicePrimaryCtxRetain(&other, 1));
    CHECK(cuCtxPushCurrent(other));
    CHECK(cuMemcpyPeer(buffer, context, new_buffer(), other, 4 * WRITTEN));
    CHECK(cuCtxPopCurrent(&other));
    use(buffer);
}

static void stream_values(void)
{
    CUdeviceptr buffer = start_fresh();
    CUstream stream = new_stream();
    CHECK(cuMemsetD16(buffer, 0, 2 * (COUNT - 3)));
    CHECK(cuStreamWriteValue64(stream, buffer + BYTES - 8, 0, 0));
    if (!BUG)
        CHECK(cuStreamWriteValue32(stream, buffer + BYTES - 12, 0, 0));
    use(buffer);
}

/* The kernel comes before the fill in its stream, although both are queued before either runs. */
static void filled_too_late(void)
{
    start();
    volatile unsigned *gate = close_gate(NULL);
    CUdeviceptr buffer = allocate(BYTES);
    launch(function(BUG ? "add" : "fill"), COUNT, NULL, buffer, 1);
    CHECK(cuMemsetD32Async(buffer, 0, COUNT, NULL));
    open_gate(gate);
}

static void in_a_graph(void)
{
    CUdeviceptr buffer = start_fresh(), source = new_buffer();
    CUstream stream = new_stream();
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemsetD32Async(buffer, 0, COUNT / 2, stream));
    CHECK(cuMemcpyDtoDAsync(buffer + BYTES / 2, source, 4 * WRITTEN - BYTES / 2, stream));
    launch(function("add"), COUNT, stream, buffer, 1);
    replay(end_capture(stream), stream);
}

static void in_a_changed_graph(void)
{
    CUgraph graph;
    CUgraphNode node;
    CUgraphExec exec;
    CUdeviceptr first = start_fresh(), second = allocate(BYTES);
    CUDA_MEMSET_NODE_PARAMS fill = {.dst = first, .elementSize = 4, .width = COUNT, .height = 1};
    CHECK(cuGraphCreate(&graph, 0));
    CHECK(cuGraphAddMemsetNode(&node, graph, NULL, 0, &fill, context));
    CHECK(cuGraphInstantiate(&exec, graph, 0));
    fill.dst = second;
    CHECK(cuGraphExecMemsetNodeSetParams(exec, node, &fill, context));
    replay(exec, NULL);
    use(BUG ? first : second);
}

/* The second has the first's shadow, if not its address. */
static void pooled(void)
{
    CUdeviceptr buffer;
    start();
    for (int i = 0; i < 2; i++) {
        CHECK(cuMemAllocAsync(&buffer, BYTES, NULL));
        CHECK(cuMemsetD32Async(buffer, 0, i ? WRITTEN : COUNT, NULL));
        launch(function("add"), COUNT, NULL, buffer, 1);
        CHECK(cuMemFreeAsync(buffer, NULL));
        CHECK(cuCtxSynchronize());
        free_bytes();
    }
}

static void mapped(void)
{
    start();
    CUdeviceptr page = reserve_pages(1);
    map_page(page);
    CHECK(cuMemsetD32(page, 0, WRITTEN));
    use(page);
}

static void by_an_unchecked_kernel(void)
{
    CUdeviceptr buffer = start_fresh();
    run("opaque_fill_through", COUNT, table_of(buffer), 0);
    use(BUG ? allocate(BYTES) : buffer);
}

static void said_to_be_written(void)
{
    CUdeviceptr buffer = start_fresh();
    gpudbg_mark_written((void *)buffer, 4 * WRITTEN);
    use(buffer);
}

/* ---- These have no bug ---- */

static void through_an_alias(void)
{
    start();
    CUdeviceptr first = reserve_pages(1), second = reserve_pages(1);
    CHECK(cuMemMap(second, page_size(), 0, map_page(first), 0));
    set_access(second, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    CHECK(cuMemsetD32(second, 0, COUNT));
    use(first);
}

static void by_the_host(void)
{
    CUdeviceptr managed;
    void *pinned;
    start();
    CHECK(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
    CHECK(cuMemAllocHost(&pinned, BYTES));
    memset((void *)managed, 0, BYTES);
    memset(pinned, 0, BYTES);
    use(managed);
    use((uintptr_t)pinned);
}

/* By the time that the kernel runs, blocks on both sides of its own have been replaced. */
static void beside_reused_blocks(void)
{
    start();
    volatile unsigned *gate = close_gate(NULL);
    CUdeviceptr arena = allocate(8 * BYTES);
    gpudbg_declare_block((void *)(arena + 2 * BYTES), BYTES, NULL);
    for (int i = 0; i < 2; i++) {
        gpudbg_declare_block((void *)arena, BYTES >> i, NULL);
        gpudbg_declare_block((void *)(arena + 4 * BYTES), BYTES >> i, NULL);
        if (i == 0)
            launch(function("fill"), COUNT, NULL, arena + 2 * BYTES, 1);
        gpudbg_retire_block((void *)arena);
        gpudbg_retire_block((void *)(arena + 4 * BYTES));
    }
    open_gate(gate);
    use(arena + 2 * BYTES);
}

static void before_its_pool(void)
{
    start();
    volatile unsigned *gate = close_gate(NULL);
    CUdeviceptr arena = allocate(BYTES);
    launch(function("fill"), COUNT, NULL, arena, 1);
    gpudbg_declare_pool((void *)arena, BYTES, NULL);
    open_gate(gate);
    gpudbg_declare_block((void *)arena, BYTES, NULL);
    use(arena);
}

/* The first's shadow takes the room that the second needs. */
static void no_room(void)
{
    CUdeviceptr small = start_fresh();
    size_t all = free_bytes();
    allocate(64 * MIB);
    CUdeviceptr large = allocate(all - 96 * MIB);
    run("fill", COUNT, large, 0);
    CHECK(cuMemcpyDtoD(small, large, BYTES));
    use(small);
}

MAIN(SCENARIO(copied), SCENARIO(copied_within), SCENARIO(copied_in_rows), SCENARIO(copied_in_slices),
     SCENARIO(copied_in_a_batch), SCENARIO(copied_from_an_array), SCENARIO(copied_from_a_peer),
     SCENARIO(stream_values), SCENARIO(filled_too_late), SCENARIO(in_a_graph), SCENARIO(in_a_changed_graph),
     SCENARIO(pooled), SCENARIO(mapped), SCENARIO(by_an_unchecked_kernel), SCENARIO(through_an_alias),
     SCENARIO(by_the_host), SCENARIO(beside_reused_blocks), SCENARIO(before_its_pool),
     SCENARIO(said_to_be_written), SCENARIO(no_room))
