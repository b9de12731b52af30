/* Launching kernels, and asking about them. */
#include "sim/runtime/compiler_calls.h"

/* An argument of one <<<>>> launch can itself launch a kernel, so configurations nest. */
enum { MAX_NESTED_LAUNCHES = 16 };

static _Thread_local cudaLaunchConfig_t pending[MAX_NESTED_LAUNCHES];
static _Thread_local unsigned pending_count;

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream)
{
    /* Only an exception among the arguments leaves one behind, so the oldest can go. */
    pending[pending_count++ % MAX_NESTED_LAUNCHES] = (cudaLaunchConfig_t){
        .gridDim = grid, .blockDim = block, .dynamicSmemBytes = shared_bytes, .stream = stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared_bytes, cudaStream_t *stream)
{
    if (pending_count == 0)
        return error_note(cudaErrorMissingConfiguration);
    const cudaLaunchConfig_t *config = &pending[--pending_count % MAX_NESTED_LAUNCHES];
    *grid = config->gridDim;
    *block = config->blockDim;
    *shared_bytes = config->dynamicSmemBytes;
    *stream = config->stream;
    return cudaSuccess;
}

/* The caller keeps the answer for good and ignores a failure, so all that can fail is left to each launch. */
cudaError_t __cudaGetKernel(cudaKernel_t *kernel, const void *host_address)
{
    *kernel = (cudaKernel_t)host_address;
    return cudaSuccess;
}

static unsigned narrow(size_t shared_bytes)
{
    return shared_bytes > UINT32_MAX ? UINT32_MAX : (unsigned)shared_bytes;
}

static bool is_within(dim3 size, uint64_t x, uint64_t y, uint64_t z)
{
    return size.x && size.y && size.z && size.x <= x && size.y <= y && size.z <= z;
}

static bool is_possible(dim3 grid, dim3 block)
{
    return is_within(grid, INT32_MAX, UINT16_MAX, UINT16_MAX) && is_within(block, 1024, 1024, 64) &&
           block.x * block.y * block.z <= 1024;
}

cudaError_t launch_kernel(const void *function, dim3 grid, dim3 block, void **arguments, size_t shared_bytes,
                          cudaStream_t stream)
{
    CUkernel kernel;
    TRY(registry_find_launched(function, &kernel));
    cudaError_t result = DRIVER(cuLaunchKernel, (CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y,
                                block.z, narrow(shared_bytes), stream, arguments, NULL);
    bool has_own_error = RUNTIME_MAJOR == 12 && result == cudaErrorInvalidValue && !is_possible(grid, block);
    return has_own_error ? cudaErrorInvalidConfiguration : result;
}

cudaError_t launch_cooperative(const void *function, dim3 grid, dim3 block, void **arguments,
                               size_t shared_bytes, cudaStream_t stream)
{
    CUkernel kernel;
    TRY(registry_find_launched(function, &kernel));
    return DRIVER(cuLaunchCooperativeKernel, (CUfunction)kernel, grid.x, grid.y, grid.z, block.x, block.y,
                  block.z, narrow(shared_bytes), stream, arguments);
}

static cudaError_t translate(const cudaLaunchConfig_t *given, CUlaunchConfig *config)
{
    _Static_assert(sizeof(cudaLaunchAttribute) == sizeof(CUlaunchAttribute), "the layouts match");
    REQUIRE(given, InvalidValue);
    dim3 grid = given->gridDim, block = given->blockDim;
    *config = (CUlaunchConfig){grid.x,
                               grid.y,
                               grid.z,
                               block.x,
                               block.y,
                               block.z,
                               narrow(given->dynamicSmemBytes),
                               given->stream,
                               (CUlaunchAttribute *)given->attrs,
                               given->numAttrs};
    return cudaSuccess;
}

cudaError_t launch_configured(const cudaLaunchConfig_t *given, const void *function, void **arguments)
{
    CUlaunchConfig config;
    CUkernel kernel;
    TRY(translate(given, &config));
    TRY(registry_find_launched(function, &kernel));
    return DRIVER(cuLaunchKernelEx, &config, (CUfunction)kernel, arguments, NULL);
}

cudaError_t kernel_get(cudaKernel_t *kernel, const void *function)
{
    REQUIRE(kernel, InvalidValue);
    return registry_find_kernel(function, kernel);
}

cudaError_t kernel_get_function(cudaFunction_t *out, const void *function)
{
    CUkernel kernel;
    TRY(registry_find_kernel(function, &kernel));
    return DRIVER(cuKernelGetFunction, out, kernel);
}

cudaError_t kernel_get_name(const char **name, const void *function)
{
    CUkernel kernel;
    TRY(registry_find_kernel(function, &kernel));
    return DRIVER(cuKernelGetName, name, kernel);
}

cudaError_t kernel_get_parameter(const void *function, size_t index, size_t *offset, size_t *size)
{
    CUkernel kernel;
    TRY(registry_find_kernel(function, &kernel));
    return DRIVER(cuKernelGetParamInfo, kernel, index, offset, size);
}

cudaError_t kernel_get_attributes(struct cudaFuncAttributes *out, const void *function)
{
    REQUIRE(out, InvalidValue);
    CUfunction loaded;
    TRY(kernel_get_function(&loaded, function));
    int values[CU_FUNC_ATTRIBUTE_MAX];
    for (int i = 0; i < CU_FUNC_ATTRIBUTE_MAX; i++)
        TRY(DRIVER(cuFuncGetAttribute, &values[i], i, loaded));
    *out = (struct cudaFuncAttributes){
        .sharedSizeBytes = values[CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES],
        .constSizeBytes = values[CU_FUNC_ATTRIBUTE_CONST_SIZE_BYTES],
        .localSizeBytes = values[CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES],
        .maxThreadsPerBlock = values[CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK],
        .numRegs = values[CU_FUNC_ATTRIBUTE_NUM_REGS],
        .ptxVersion = values[CU_FUNC_ATTRIBUTE_PTX_VERSION],
        .binaryVersion = values[CU_FUNC_ATTRIBUTE_BINARY_VERSION],
        .cacheModeCA = values[CU_FUNC_ATTRIBUTE_CACHE_MODE_CA],
        .maxDynamicSharedSizeBytes = values[CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES],
        .preferredShmemCarveout = values[CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT],
        .clusterDimMustBeSet = values[CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET],
        .requiredClusterWidth = values[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH],
        .requiredClusterHeight = values[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT],
        .requiredClusterDepth = values[CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH],
        .clusterSchedulingPolicyPreference = values[CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE],
        .nonPortableClusterSizeAllowed = values[CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED],
    };
    return cudaSuccess;
}

cudaError_t kernel_set_attribute_for_device(cudaKernel_t kernel, enum cudaFuncAttribute attribute, int value,
                                            int device)
{
    return DRIVER(cuKernelSetAttribute, (CUfunction_attribute)attribute, value, kernel, device);
}

cudaError_t kernel_set_attribute(const void *function, enum cudaFuncAttribute attribute, int value)
{
    CUkernel kernel;
    int device;
    TRY(registry_find_kernel(function, &kernel));
    TRY(device_get(&device));
    return kernel_set_attribute_for_device(kernel, attribute, value, device);
}

cudaError_t kernel_set_cache_config(const void *function, enum cudaFuncCache config)
{
    CUfunction loaded;
    TRY(kernel_get_function(&loaded, function));
    return DRIVER(cuFuncSetCacheConfig, loaded, (CUfunc_cache)config);
}

cudaError_t occupancy_get_blocks_with_flags(int *blocks, const void *function, int threads,
                                            size_t shared_bytes, unsigned flags)
{
    CUfunction loaded;
    TRY(kernel_get_function(&loaded, function));
    return DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags, blocks, loaded, threads, shared_bytes,
                  flags);
}

cudaError_t occupancy_get_blocks(int *blocks, const void *function, int threads, size_t shared_bytes)
{
    return occupancy_get_blocks_with_flags(blocks, function, threads, shared_bytes, cudaOccupancyDefault);
}

cudaError_t occupancy_get_shared(size_t *bytes, const void *function, int blocks, int threads)
{
    CUfunction loaded;
    TRY(kernel_get_function(&loaded, function));
    return DRIVER(cuOccupancyAvailableDynamicSMemPerBlock, bytes, loaded, blocks, threads);
}

cudaError_t occupancy_get_cluster_size(int *size, const void *function, const cudaLaunchConfig_t *given)
{
    CUlaunchConfig config;
    CUkernel kernel;
    TRY(translate(given, &config));
    TRY(registry_find_kernel(function, &kernel));
    return DRIVER(cuOccupancyMaxPotentialClusterSize, size, (CUfunction)kernel, &config);
}

cudaError_t occupancy_get_clusters(int *clusters, const void *function, const cudaLaunchConfig_t *given)
{
    CUlaunchConfig config;
    CUkernel kernel;
    TRY(translate(given, &config));
    TRY(registry_find_kernel(function, &kernel));
    return DRIVER(cuOccupancyMaxActiveClusters, clusters, (CUfunction)kernel, &config);
}

cudaError_t kernel_set_bank_config(const void *host_address, enum cudaSharedMemConfig config)
{
    CUfunction function;
    TRY(kernel_get_function(&function, host_address));
    return DRIVER(cuFuncSetSharedMemConfig, function, (CUsharedconfig)config);
}
