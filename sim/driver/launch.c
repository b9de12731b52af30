/* Checks a launch and takes a copy of its arguments. */
#include "sim/driver/context.h"
#include "sim/driver/module.h"
#include "sim/driver/queue.h"

static uint64_t volume(const uint32_t *size)
{
    return (uint64_t)size[0] * size[1] * size[2];
}

static bool is_same(const uint32_t *a, const uint32_t *b)
{
    return memcmp(a, b, 3 * sizeof *a) == 0;
}

static bool is_within(const uint32_t *size, uint32_t x, uint32_t y, uint32_t z)
{
    return size[0] && size[1] && size[2] && size[0] <= x && size[1] <= y && size[2] <= z;
}

CUresult launch_shape_apply(struct launch_shape *shape, CUlaunchAttributeID id,
                            const CUlaunchAttributeValue *value)
{
    switch (id) {
    case CU_LAUNCH_ATTRIBUTE_COOPERATIVE:
        shape->cooperative = value->cooperative != 0;
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION:
        memcpy(shape->cluster, &value->clusterDim, sizeof shape->cluster);
        return CUDA_SUCCESS;
    case CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT:
    case CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT:
    case CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE:
        complain("launch attribute %d is not simulated", id);
        return CUDA_ERROR_NOT_SUPPORTED;
    default: /* the rest tune hardware, or allow an overlap that need not happen */
        return (unsigned)id < CU_LAUNCH_ATTRIBUTE_MAX ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult launch_shape_read(const CUlaunchConfig *config, struct launch_shape *shape)
{
    REQUIRE(config && (config->attrs || config->numAttrs == 0), INVALID_VALUE);
    *shape = (struct launch_shape){.grid = {config->gridDimX, config->gridDimY, config->gridDimZ},
                                   .block = {config->blockDimX, config->blockDimY, config->blockDimZ},
                                   .shared_bytes = config->sharedMemBytes};
    for (unsigned i = 0; i < config->numAttrs; i++)
        TRY(launch_shape_apply(shape, config->attrs[i].id, &config->attrs[i].value));
    return CUDA_SUCCESS;
}

CUresult launch_shape_settle_cluster(struct launch_shape *shape, CUfunction function)
{
    uint32_t required[3];
    for (int i = 0; i < 3; i++)
        required[i] = (uint32_t)function_attribute(function, CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH + i);
    if (is_same(shape->cluster, (uint32_t[3]){0}))
        memcpy(shape->cluster, required, sizeof required);
    if (is_same(shape->cluster, (uint32_t[3]){0})) {
        REQUIRE(!function_attribute(function, CU_FUNC_ATTRIBUTE_CLUSTER_SIZE_MUST_BE_SET),
                INVALID_CLUSTER_SIZE);
        return CUDA_SUCCESS;
    }
    bool may_be_large = function_attribute(function, CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED);
    uint32_t limit = settings.arch < FIRST_ARCH_WITH_CLUSTERS ? 1
                     : may_be_large                           ? MAX_CLUSTER_BLOCKS
                                                              : PORTABLE_CLUSTER_BLOCKS;
    REQUIRE(is_within(shape->cluster, limit, limit, limit) && volume(shape->cluster) <= limit,
            INVALID_CLUSTER_SIZE);
    REQUIRE(!required[0] || is_same(shape->cluster, required), INVALID_CLUSTER_SIZE);
    for (int i = 0; i < 3; i++)
        REQUIRE(shape->grid[i] % shape->cluster[i] == 0, INVALID_CLUSTER_SIZE);
    return CUDA_SUCCESS;
}

static CUresult check_shape(CUfunction function, const struct launch_shape *shape)
{
    const struct exec_kernel_info *info = exec_kernel_info(function->code);
    REQUIRE(is_within(shape->grid, MAX_GRID_WIDTH, MAX_GRID_HEIGHT, MAX_GRID_HEIGHT), INVALID_VALUE);
    REQUIRE(is_within(shape->block, MAX_BLOCK_THREADS, MAX_BLOCK_THREADS, MAX_BLOCK_DEPTH), INVALID_VALUE);
    int threads = (int)volume(shape->block);
    REQUIRE(threads <= MAX_BLOCK_THREADS && (!info->max_threads || threads <= (int)info->max_threads),
            INVALID_VALUE);
    REQUIRE(!info->required_block[0] || is_same(shape->block, info->required_block), INVALID_VALUE);
    REQUIRE(shape->shared_bytes <=
                (int64_t)function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES),
            INVALID_VALUE);
    REQUIRE(threads <= function_attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
            LAUNCH_OUT_OF_RESOURCES);
    REQUIRE(!shape->cooperative ||
                volume(shape->grid) <=
                    (uint64_t)SM_COUNT * occupancy_blocks(function, threads, shape->shared_bytes),
            COOPERATIVE_LAUNCH_TOO_LARGE);
    return CUDA_SUCCESS;
}

static CUresult copy_from_extra(const struct exec_kernel_info *info, void **extra, char *buffer)
{
    const void *given = NULL;
    const size_t *size = NULL;
    for (; *extra != CU_LAUNCH_PARAM_END; extra += 2) {
        REQUIRE(*extra == CU_LAUNCH_PARAM_BUFFER_POINTER || *extra == CU_LAUNCH_PARAM_BUFFER_SIZE,
                INVALID_VALUE);
        if (*extra == CU_LAUNCH_PARAM_BUFFER_POINTER)
            given = extra[1];
        else
            size = extra[1];
    }
    if (info->argument_bytes == 0)
        return CUDA_SUCCESS;
    REQUIRE(given && size && *size > 0, INVALID_VALUE);
    REQUIRE(*size <= info->argument_bytes, LAUNCH_OUT_OF_RESOURCES);
    memcpy(buffer, given, *size);
    return CUDA_SUCCESS;
}

static CUresult copy_arguments(const struct exec_kernel_info *info, void **arguments, void **extra,
                               char *buffer)
{
    REQUIRE(!arguments || !extra, INVALID_VALUE);
    if (extra)
        return copy_from_extra(info, extra, buffer);
    for (uint32_t i = 0; i < info->parameter_count; i++) {
        REQUIRE(arguments && arguments[i], INVALID_VALUE);
        memcpy(buffer + info->parameters[i].offset, arguments[i], info->parameters[i].size);
    }
    return CUDA_SUCCESS;
}

CUresult work_new_kernel(CUfunction function, const struct launch_shape *given, void **arguments,
                         void **extra, struct work **out)
{
    struct launch_shape shape = *given;
    const struct exec_kernel_info *info = exec_kernel_info(function->code);
    /* A block of one thread stands for the size that the kernel requires. */
    if (info->required_block[0] && is_same(shape.block, (uint32_t[3]){1, 1, 1}))
        memcpy(shape.block, info->required_block, sizeof shape.block);
    TRY(check_shape(function, &shape));
    TRY(launch_shape_settle_cluster(&shape, function));
    size_t buffer_size = align_up(info->argument_bytes, sizeof(void *));
    struct work *work =
        work_new(CU_GRAPH_NODE_TYPE_KERNEL, buffer_size + info->parameter_count * sizeof(void *));
    REQUIRE(work, OUT_OF_MEMORY);
    work->kernel = (struct kernel_work){function, shape, work->data, (void **)(work->data + buffer_size)};
    function->module->references++;
    for (uint32_t i = 0; i < info->parameter_count; i++)
        work->kernel.pointers[i] = work->data + info->parameters[i].offset;
    CUresult result = copy_arguments(info, arguments, extra, work->data);
    if (result)
        work_release(work);
    else
        *out = work;
    return result;
}

static CUresult launch(CUfunction function, const struct launch_shape *shape, CUstream stream,
                       void **arguments, void **extra)
{
    TRY(stream_find_for_work(&stream));
    TRY(function_find(&function, stream->context));
    TRY(stream_find_for_work(&stream)); /* again, since loading may have waited */
    if (!stream->capture)
        context_grow_stack(stream->context, function_attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES));
    TRY(stream_find_for_work(&stream)); /* and so may that */
    REQUIRE(handle_is(function, HANDLE_FUNCTION), INVALID_HANDLE);
    REQUIRE(function->module->context == stream->context, INVALID_HANDLE);
    struct work *work;
    TRY(work_new_kernel(function, shape, arguments, extra, &work));
    return stream_submit(stream, work);
}

CUresult launch_kernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                       unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                       CUstream stream, void **arguments, void **extra)
{
    struct launch_shape shape = {
        {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, .shared_bytes = shared_bytes};
    return launch(function, &shape, stream, arguments, extra);
}

CUresult launch_cooperative(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                            unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                            CUstream stream, void **arguments)
{
    struct launch_shape shape = {{grid_x, grid_y, grid_z},
                                 {block_x, block_y, block_z},
                                 .shared_bytes = shared_bytes,
                                 .cooperative = true};
    return launch(function, &shape, stream, arguments, NULL);
}

CUresult launch_configured(const CUlaunchConfig *config, CUfunction function, void **arguments, void **extra)
{
    struct launch_shape shape;
    TRY(launch_shape_read(config, &shape));
    return launch(function, &shape, config->hStream, arguments, extra);
}
