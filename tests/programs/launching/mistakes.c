/* Launches that are wrong in ways that a finding must name. `mistakes KERNELS.ptx SCENARIO`. */
#include "rig.h"

static void try(unsigned grid_y, unsigned block_x, unsigned block_y, unsigned shared_bytes)
{
    start();
    CUdeviceptr out = new_buffer();
    REQUIRE(cuLaunchKernel((CUfunction)kernel_of(new_library(), "fill"), 1, grid_y, 1, block_x, block_y, 1,
                           shared_bytes, NULL, (void *[]){&out, &risky}, NULL));
}

static void tall_grid(void)
{
    try(65536, 1, 1, 0);
}

static void empty_grid(void)
{
    try(0, 1, 1, 0);
}

static void large_block(void)
{
    try(1, 64, 32, 0);
}

static void unasked_shared_memory(void)
{
    try(1, 1, 1, 50000);
}

static void excessive_shared_memory(void)
{
    try(1, 1, 1, 1000000);
}

static void large_cooperative_grid(void)
{
    start();
    CUdeviceptr out = new_buffer();
    REQUIRE(cuLaunchCooperativeKernel(function("fill"), 1 << 20, 1, 1, 1, 1, 1, 0, NULL,
                                      (void *[]){&out, &risky}));
}

static void fill_on_host(void *pointer)
{
    start();
    new_buffer();
    launch(function("fill"), 1, NULL, (uintptr_t)pointer, 1);
    cuCtxSynchronize();
}

static void on_stack(void)
{
    unsigned word;
    fill_on_host(&word);
}

static void in_global(void)
{
    static unsigned words[1 << 16];
    fill_on_host(&words[1 << 15]);
}

static void from_malloc(size_t size)
{
    void *memory = malloc(size);
    fill_on_host(memory);
    free(memory);
}

static void on_heap(void)
{
    from_malloc(BYTES);
}

static void on_heap_and_large(void)
{
    from_malloc(1 << 26);
}

/* Calls that are later than our cuda.h. Each copies one number too many with `bug`. */
static void copy_with_attributes(void)
{
    CUresult (*copy)(CUdeviceptr, CUdeviceptr, size_t, CUmemcpyAttributes *, CUstream);
    CUresult (*copy_3d)(CUDA_MEMCPY3D_BATCH_OP *, unsigned long long, CUstream);
    CUdeviceptr to[2], from;
    start();
    CHECK(cuGetProcAddress("cuMemcpyWithAttributesAsync", (void **)&copy, 13020, 0, NULL));
    CHECK(cuGetProcAddress("cuMemcpy3DWithAttributesAsync", (void **)&copy_3d, 13020, 0, NULL));
    CHECK(cuMemAlloc(&to[0], BYTES));
    CHECK(cuMemAlloc(&to[1], BYTES));
    CHECK(cuMemAlloc(&from, 2 * (size_t)BYTES));
    CHECK(cuMemsetD8(from, 0, 2 * (size_t)BYTES));
    CUstream stream = new_stream();
    size_t size = risky * sizeof(unsigned);
    copy(to[0], from, size, &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
         stream);
    copy_3d(&(CUDA_MEMCPY3D_BATCH_OP){.src = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = from},
                                      .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, .op.ptr.ptr = to[1]},
                                      .extent = {size, 1, 1},
                                      .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
            0, stream);
    for (int i = 0; i < 2 && risky == COUNT; i++)
        launch(function("add"), COUNT, stream, to[i], 1);
    CHECK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(tall_grid),
        SCENARIO(empty_grid),
        SCENARIO(large_block),
        SCENARIO(unasked_shared_memory),
        SCENARIO(excessive_shared_memory),
        SCENARIO(large_cooperative_grid),
        SCENARIO(on_stack),
        SCENARIO(in_global),
        SCENARIO(on_heap),
        SCENARIO(on_heap_and_large),
        SCENARIO(copy_with_attributes),
    };
    return run_scenario(argc, argv, scenarios, COUNT_OF(scenarios));
}
