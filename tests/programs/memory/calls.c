/* Copies, fills and launches that the host gets wrong. Each prints what the driver answered. */
#include "memory.h"

#define SHOW(call) printf("%d\n", call)

static unsigned host[4 * COUNT];

static void copy_in(void)
{
    start();
    SHOW(cuMemcpyHtoD(new_buffer(), host, risky * sizeof *host)); /* copy_in: */
}

static void copy_out(void)
{
    start();
    SHOW(cuMemcpyDtoHAsync(host, new_buffer() + 4 * BUG, BYTES, NULL)); /* copy_out: */
}

static void copy_from_the_end(void)
{
    start();
    SHOW(cuMemcpyDtoH(host, new_buffer() + 4 * (risky - 1), 4)); /* copy_from_the_end: */
}

static void copy_to_pinned(void)
{
    void *pinned;
    start();
    CHECK(cuMemAllocHost(&pinned, BYTES));
    SHOW(cuMemcpyDtoH(pinned, allocate(2 * BYTES), risky * 4)); /* copy_to_pinned: */
}

static void copy_freed(void)
{
    start();
    CUdeviceptr buffer = new_buffer();
    if (BUG)
        CHECK(cuMemFree(buffer));
    SHOW(cuMemcpyDtoH(host, buffer, BYTES)); /* copy_freed: */
}

static void copy_to_null(void)
{
    start();
    SHOW(cuMemcpyHtoD(BUG ? 0 : new_buffer(), host, BYTES)); /* copy_to_null: */
}

static void copy_rows(void)
{
    start();
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = host,
                          .srcPitch = 16,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = allocate(3 * 32 + 16),
                          .dstPitch = 32,
                          .dstY = BUG,
                          .WidthInBytes = 16,
                          .Height = 4};
    SHOW(cuMemcpy2DUnaligned(&copy)); /* copy_rows: */
}

static void copy_slices(void)
{
    start();
    CUDA_MEMCPY3D copy = {.dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = host,
                          .dstPitch = 16,
                          .dstHeight = 2,
                          .srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = new_buffer(),
                          .srcPitch = 16,
                          .srcHeight = 2,
                          .WidthInBytes = 16,
                          .Height = 2,
                          .Depth = 4 + BUG};
    SHOW(cuMemcpy3DAsync(&copy, NULL)); /* copy_slices: */
}

static void copy_peer(void)
{
    start();
    SHOW(cuMemcpyPeer(new_buffer(), context, allocate(2 * BYTES), context, risky * 4)); /* copy_peer: */
}

static void copy_batch(void)
{
    start();
    CUdeviceptr to[] = {new_buffer(), new_buffer()}, from[] = {allocate(2 * BYTES), allocate(2 * BYTES)};
    size_t sizes[] = {BYTES, risky * 4}, first = 0;
    CUmemcpyAttributes how = {.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    SHOW(cuMemcpyBatchAsync(to, from, sizes, 2, &how, &first, 1, new_stream())); /* copy_batch: */
}

static void fill(void)
{
    start();
    SHOW(cuMemsetD32(new_buffer(), 0, risky)); /* fill: */
}

static void fill_rows(void)
{
    CUdeviceptr rows;
    size_t pitch;
    start();
    CHECK(cuMemAllocPitch(&rows, &pitch, 100, COUNT, 4));
    SHOW(cuMemsetD2D8(rows, pitch, 0, 100, risky)); /* fill_rows: */
}

static void fill_pooled(void)
{
    CUdeviceptr buffer;
    start();
    CHECK(cuMemAllocAsync(&buffer, BYTES, NULL));
    SHOW(cuMemsetD32Async(buffer, 0, risky, NULL)); /* fill_pooled: */
}

/* Unchecked, it may fault. */
static void graph_fills_freed(void)
{
    start();
    CUstream stream = new_stream();
    CUdeviceptr buffer = new_buffer();
    CHECK(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    CHECK(cuMemsetD32Async(buffer, 0, COUNT, stream));
    CUgraphExec exec = end_capture(stream);
    replay(exec, stream);
    if (BUG)
        CHECK(cuMemFree(buffer));
    CHECK(cuGraphLaunch(exec, stream)); /* graph_fills_freed: */
    cuStreamSynchronize(stream);
}

static void block_too_large(void)
{
    unsigned value = 0, threads = BUG ? 2048 : COUNT;
    start();
    CUdeviceptr out = new_buffer();
    void *arguments[] = {&out, &value};
    CUfunction kernel = function("fill");
    SHOW(cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, NULL, arguments, NULL)); /* block_too_large: */
}

/* The failures that libraries bring about on purpose. */
static void probing(void)
{
    CUdeviceptr address;
    CUfunction missing;
    CUmodule other;
    CUmemorytype type;
    start();
    SHOW(cuMemAlloc(&address, (size_t)1 << 50));
    SHOW(cuModuleGetFunction(&missing, module, "missing"));
    SHOW(cuModuleLoadData(&other, "no image"));
    SHOW(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (uintptr_t)host));
    SHOW(cuMemHostUnregister(host));
    SHOW(cuMemcpyHtoD(new_buffer() + BYTES, host, 0));
}

MAIN(SCENARIO(copy_in), SCENARIO(copy_out), SCENARIO(copy_from_the_end), SCENARIO(copy_to_pinned),
     SCENARIO(copy_freed), SCENARIO(copy_to_null), SCENARIO(copy_rows), SCENARIO(copy_slices),
     SCENARIO(copy_peer), SCENARIO(copy_batch), SCENARIO(fill), SCENARIO(fill_rows), SCENARIO(fill_pooled),
     SCENARIO(graph_fills_freed), SCENARIO(block_too_large), SCENARIO(probing))
