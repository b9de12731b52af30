/* How many blocks fit on a multiprocessor, by the hardware's rules for registers and shared memory. */
#include "sim/driver/module.h"
#include "sim/driver/work.h"

enum { SM_PARTITIONS = 4, WARP_REGISTER_GRANULE = 256, SHARED_GRANULE = 128, LEAST_CARVEOUT = 32 * 1024 };

static int least(int a, int b)
{
    return a < b ? a : b;
}

int occupancy_warps_by_registers(unsigned registers)
{
    int of_warp = (int)align_up((uint64_t)registers * WARP_SIZE, WARP_REGISTER_GRANULE);
    return SM_REGISTERS / SM_PARTITIONS / of_warp * SM_PARTITIONS;
}

static int fixed_shared_bytes(CUfunction function)
{
    return function_attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) +
           device_model()->reserved_shared_bytes;
}

static size_t max_dynamic_shared_bytes(CUfunction function)
{
    return (size_t)function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
}

int occupancy_blocks(CUfunction function, int threads, size_t dynamic_shared_bytes)
{
    const struct model *model = device_model();
    if (threads > MAX_BLOCK_THREADS || dynamic_shared_bytes > max_dynamic_shared_bytes(function))
        return 0;
    int warps = least(model->sm_threads / WARP_SIZE,
                      occupancy_warps_by_registers(function_attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS)));
    int blocks = least(model->sm_blocks, warps / ((threads + WARP_SIZE - 1) / WARP_SIZE));
    int shared = (int)align_up(fixed_shared_bytes(function) + dynamic_shared_bytes, SHARED_GRANULE);
    int carveout = model->sm_shared_bytes;
    if (function_cache_config(function) == CU_FUNC_CACHE_PREFER_L1 &&
        function_attribute(function, CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT) < 0)
        carveout = shared > LEAST_CARVEOUT ? shared : LEAST_CARVEOUT;
    return shared ? least(blocks, carveout / shared) : blocks;
}

CUresult occupancy_get_blocks(int *blocks, CUfunction function, int threads, size_t shared_bytes)
{
    TRY(function_find(&function, NULL));
    REQUIRE(threads > 0, INVALID_VALUE);
    return GIVE(blocks, occupancy_blocks(function, threads, shared_bytes));
}

CUresult occupancy_get_blocks_with_flags(int *blocks, CUfunction function, int threads, size_t shared_bytes,
                                         unsigned flags)
{
    REQUIRE(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE, INVALID_VALUE);
    return occupancy_get_blocks(blocks, function, threads, shared_bytes);
}

/* The program's callback runs without the lock. */
static size_t ask_shared_bytes(CUoccupancyB2DSize callback, int threads)
{
    pthread_mutex_unlock(&driver_lock);
    size_t bytes = callback(threads);
    pthread_mutex_lock(&driver_lock);
    return bytes;
}

CUresult occupancy_get_block_size(int *grid, int *block, CUfunction function, CUoccupancyB2DSize callback,
                                  size_t shared_bytes, int limit)
{
    TRY(function_find(&function, NULL));
    REQUIRE(grid && block && limit >= 0, INVALID_VALUE);
    limit = least(limit ? limit : MAX_BLOCK_THREADS,
                  function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK));
    int best_blocks = 0, best_threads = 0;
    for (int threads = limit; threads > 0; threads = (threads - 1) / WARP_SIZE * WARP_SIZE) {
        int blocks;
        TRY(occupancy_get_blocks(&blocks, function, threads,
                                 callback ? ask_shared_bytes(callback, threads) : shared_bytes));
        if (blocks * threads > best_blocks * best_threads) {
            best_blocks = blocks;
            best_threads = threads;
        }
    }
    *grid = best_blocks * SM_COUNT;
    *block = best_threads;
    return CUDA_SUCCESS;
}

CUresult occupancy_get_block_size_with_flags(int *grid, int *block, CUfunction function,
                                             CUoccupancyB2DSize callback, size_t shared_bytes, int limit,
                                             unsigned flags)
{
    REQUIRE(flags <= CU_OCCUPANCY_DISABLE_CACHING_OVERRIDE, INVALID_VALUE);
    return occupancy_get_block_size(grid, block, function, callback, shared_bytes, limit);
}

CUresult occupancy_get_shared(size_t *bytes, CUfunction function, int blocks, int threads)
{
    TRY(function_find(&function, NULL));
    REQUIRE(threads > 0 && blocks > 0 && blocks <= occupancy_blocks(function, threads, 0), INVALID_VALUE);
    int share = device_model()->sm_shared_bytes / blocks / SHARED_GRANULE * SHARED_GRANULE;
    return GIVE(bytes,
                (size_t)least(share - fixed_shared_bytes(function), (int)max_dynamic_shared_bytes(function)));
}

static CUresult count_resident_blocks(CUfunction *function, const CUlaunchConfig *config, int *blocks)
{
    TRY(function_find(function, NULL));
    REQUIRE(settings.arch >= FIRST_ARCH_WITH_CLUSTERS, NOT_SUPPORTED);
    REQUIRE(config, INVALID_VALUE);
    int threads = (int)(config->blockDimX * config->blockDimY * config->blockDimZ);
    TRY(occupancy_get_blocks(blocks, *function, threads, config->sharedMemBytes));
    *blocks *= SM_COUNT;
    return CUDA_SUCCESS;
}

CUresult occupancy_get_cluster_size(int *size, CUfunction function, const CUlaunchConfig *config)
{
    int blocks;
    TRY(count_resident_blocks(&function, config, &blocks));
    bool may_be_large = function_attribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
    return GIVE(size, least(blocks, may_be_large ? MAX_CLUSTER_BLOCKS : PORTABLE_CLUSTER_BLOCKS));
}

CUresult occupancy_get_clusters(int *clusters, CUfunction function, const CUlaunchConfig *config)
{
    int blocks;
    TRY(count_resident_blocks(&function, config, &blocks));
    struct launch_shape shape;
    TRY(launch_shape_read(config, &shape));
    TRY(launch_shape_settle_cluster(&shape, function));
    REQUIRE(shape.cluster[0], INVALID_CLUSTER_SIZE);
    return GIVE(clusters, blocks / (int)(shape.cluster[0] * shape.cluster[1] * shape.cluster[2]));
}
