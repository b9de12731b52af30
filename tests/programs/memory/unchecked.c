/* Kernels that gpudbg cannot check. */
#include "memory.h"

static void overrun(void)
{
    start();
    CUdeviceptr other = new_buffer(), buffer = new_buffer();
    launch(function("opaque_poke"), 1, NULL, other, 0);
    launch(function("opaque_fill"), risky, NULL, buffer, 1); /* overrun: */
    launch(function("add"), COUNT, NULL, buffer, 1);
    expect_all(buffer, 2);
}

static void underrun(void)
{
    start();
    CUdeviceptr first = allocate(1000), second = allocate(1000);
    run("opaque_poke", 1, first < second ? second : first, BUG ? -1 : 0); /* underrun: */
}

static void overrun_pooled(void)
{
    CUdeviceptr buffer;
    start();
    CHECK(cuMemAllocAsync(&buffer, BYTES, NULL));
    launch(function("opaque_fill"), risky, NULL, buffer, 1); /* overrun_pooled: */
    CHECK(cuMemFreeAsync(buffer, NULL));
    CHECK(cuCtxSynchronize());
}

static void overrun_pinned(void)
{
    void *buffer;
    start();
    CHECK(cuMemAllocHost(&buffer, BYTES));
    run("opaque_fill", risky, (uintptr_t)buffer, 1); /* overrun_pinned: */
}

static void overrun_then_free(void)
{
    start();
    CUdeviceptr buffer = new_buffer(); /* overrun_then_free: */
    launch(function("opaque_fill_through"), risky, NULL, table_of(buffer), 1);
    CHECK(cuMemFree(buffer));
}

static void overrun_then_exit(void)
{
    start();
    CUdeviceptr buffer = new_buffer(); /* overrun_then_exit: */
    run("opaque_fill_through", risky, table_of(buffer), 1);
}

/* If a launch waited for its guards, the gate would never open. */
static void overrun_behind_a_gate(void)
{
    start();
    CUstream stream = independent_stream(), idle = independent_stream();
    volatile unsigned *gate = close_gate(stream);
    CUdeviceptr buffer = allocate(BYTES);
    launch(function("opaque_fill"), risky, stream, buffer, 1); /* overrun_behind_a_gate: */
    CHECK(cuStreamSynchronize(idle));
    open_gate(gate);
}

static void overrun_pooled_beside_a_gate(void)
{
    CUdeviceptr buffer;
    start();
    CUstream stream = independent_stream();
    volatile unsigned *gate = close_gate(independent_stream());
    CHECK(cuMemAllocAsync(&buffer, BYTES, stream));
    CHECK(cuStreamSynchronize(stream));
    launch(function("opaque_fill"), risky, stream, buffer, 1); /* overrun_pooled_beside_a_gate: */
    open_gate(gate);
}

/* All are queued before any runs. */
static void fault(void)
{
    start();
    CUdeviceptr buffer = new_buffer();
    volatile unsigned *gate = close_gate(NULL);
    launch(function("opaque_fill"), COUNT, NULL, buffer, 1);
    launch(function("opaque_poke"), 1, NULL, BUG ? 0 : buffer, 0); /* fault: */
    launch(function("opaque_fill"), COUNT, NULL, buffer, 1);
    launch(function("add"), COUNT, NULL, buffer, 1);
    *gate = 1;
    EXPECT(BUG ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS, cuCtxSynchronize());
    EXPECT(BUG ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_SUCCESS, cuMemFree(buffer));
}

static void fault_unnoticed(void)
{
    start();
    launch(function("opaque_poke"), 1, NULL, BUG ? 0 : new_buffer(), 0); /* fault_unnoticed: */
}

MAIN(SCENARIO(overrun), SCENARIO(underrun), SCENARIO(overrun_pooled), SCENARIO(overrun_pinned),
     SCENARIO(overrun_then_free), SCENARIO(overrun_then_exit), SCENARIO(overrun_behind_a_gate),
     SCENARIO(overrun_pooled_beside_a_gate), SCENARIO(fault), SCENARIO(fault_unnoticed))
