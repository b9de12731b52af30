#include "sim/driver/device.h"

#include <stdio.h>
#include <strings.h>

#define KIB 1024

const struct model models[] = {
    {75, 1024, 16, 64 * KIB, 0},     {80, 2048, 32, 164 * KIB, KIB},  {86, 1536, 16, 100 * KIB, KIB},
    {87, 1536, 16, 164 * KIB, KIB},  {89, 1536, 24, 100 * KIB, KIB},  {90, 2048, 32, 228 * KIB, KIB},
    {100, 2048, 32, 228 * KIB, KIB}, {103, 2048, 32, 228 * KIB, KIB}, {110, 1536, 24, 228 * KIB, KIB},
    {120, 1536, 24, 100 * KIB, KIB}, {121, 1536, 24, 100 * KIB, KIB}, {0},
};

#define ATTRIBUTE(name) CU_DEVICE_ATTRIBUTE_##name

/* An attribute that is neither here nor in device_get_attribute() is 0: the feature is absent. */
static const int fixed_attributes[ATTRIBUTE(MAX)] = {
    [ATTRIBUTE(MAX_THREADS_PER_BLOCK)] = MAX_BLOCK_THREADS,
    [ATTRIBUTE(MAX_BLOCK_DIM_X)] = MAX_BLOCK_THREADS,
    [ATTRIBUTE(MAX_BLOCK_DIM_Y)] = MAX_BLOCK_THREADS,
    [ATTRIBUTE(MAX_BLOCK_DIM_Z)] = MAX_BLOCK_DEPTH,
    [ATTRIBUTE(MAX_GRID_DIM_X)] = MAX_GRID_WIDTH,
    [ATTRIBUTE(MAX_GRID_DIM_Y)] = MAX_GRID_HEIGHT,
    [ATTRIBUTE(MAX_GRID_DIM_Z)] = MAX_GRID_HEIGHT,
    [ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK)] = DEFAULT_SHARED_BYTES,
    [ATTRIBUTE(TOTAL_CONSTANT_MEMORY)] = 64 * KIB,
    [ATTRIBUTE(WARP_SIZE)] = WARP_SIZE,
    [ATTRIBUTE(MAX_PITCH)] = INT32_MAX,
    [ATTRIBUTE(MAX_REGISTERS_PER_BLOCK)] = SM_REGISTERS,
    [ATTRIBUTE(MAX_REGISTERS_PER_MULTIPROCESSOR)] = SM_REGISTERS,
    [ATTRIBUTE(MULTIPROCESSOR_COUNT)] = SM_COUNT,
    [ATTRIBUTE(CLOCK_RATE)] = 1000000,
    [ATTRIBUTE(MEMORY_CLOCK_RATE)] = 1000000,
    [ATTRIBUTE(GLOBAL_MEMORY_BUS_WIDTH)] = 128,
    [ATTRIBUTE(L2_CACHE_SIZE)] = 4 * KIB * KIB,
    [ATTRIBUTE(MAX_PERSISTING_L2_CACHE_SIZE)] = 2 * KIB * KIB,
    [ATTRIBUTE(MAX_ACCESS_POLICY_WINDOW_SIZE)] = 128 * KIB * KIB,
    [ATTRIBUTE(TEXTURE_ALIGNMENT)] = PITCH_ALIGNMENT,
    [ATTRIBUTE(SURFACE_ALIGNMENT)] = PITCH_ALIGNMENT,
    [ATTRIBUTE(TEXTURE_PITCH_ALIGNMENT)] = IMAGE_PITCH_ALIGNMENT,
    [ATTRIBUTE(MAXIMUM_TEXTURE1D_LINEAR_WIDTH)] = MAX_LINEAR_IMAGE_WIDTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE1D_WIDTH)] = MAX_IMAGE_WIDTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE2D_WIDTH)] = MAX_IMAGE_WIDTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE2D_HEIGHT)] = MAX_IMAGE_HEIGHT,
    [ATTRIBUTE(MAXIMUM_TEXTURE3D_WIDTH)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE3D_HEIGHT)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE3D_DEPTH)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_WIDTH)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_HEIGHT)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE2D_LAYERED_LAYERS)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_SURFACE1D_WIDTH)] = MAX_IMAGE_WIDTH,
    [ATTRIBUTE(MAXIMUM_SURFACE2D_WIDTH)] = MAX_IMAGE_WIDTH,
    [ATTRIBUTE(MAXIMUM_SURFACE2D_HEIGHT)] = MAX_IMAGE_HEIGHT,
    [ATTRIBUTE(MAXIMUM_SURFACE3D_WIDTH)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_SURFACE3D_HEIGHT)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_SURFACE3D_DEPTH)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_WIDTH)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_HEIGHT)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_SURFACE2D_LAYERED_LAYERS)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_WIDTH)] = MAX_IMAGE_WIDTH,
    [ATTRIBUTE(MAXIMUM_TEXTURE2D_LINEAR_HEIGHT)] = MAX_IMAGE_HEIGHT,
    [ATTRIBUTE(MAXIMUM_TEXTURECUBEMAP_WIDTH)] = MAX_IMAGE_DEPTH,
    [ATTRIBUTE(ASYNC_ENGINE_COUNT)] = 2,
    [ATTRIBUTE(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)] = 2,
    [ATTRIBUTE(MEM_SYNC_DOMAIN_COUNT)] = 1,
    [ATTRIBUTE(NUMA_ID)] = -1,
    [ATTRIBUTE(GPU_OVERLAP)] = 1,
    [ATTRIBUTE(CAN_MAP_HOST_MEMORY)] = 1,
    [ATTRIBUTE(CONCURRENT_KERNELS)] = 1,
    [ATTRIBUTE(UNIFIED_ADDRESSING)] = 1,
    [ATTRIBUTE(STREAM_PRIORITIES_SUPPORTED)] = 1,
    [ATTRIBUTE(GLOBAL_L1_CACHE_SUPPORTED)] = 1,
    [ATTRIBUTE(LOCAL_L1_CACHE_SUPPORTED)] = 1,
    [ATTRIBUTE(MANAGED_MEMORY)] = 1,
    [ATTRIBUTE(CONCURRENT_MANAGED_ACCESS)] = 1,
    [ATTRIBUTE(COMPUTE_PREEMPTION_SUPPORTED)] = 1,
    [ATTRIBUTE(CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM)] = 1,
    [ATTRIBUTE(COOPERATIVE_LAUNCH)] = 1,
    [ATTRIBUTE(HOST_REGISTER_SUPPORTED)] = 1,
    [ATTRIBUTE(READ_ONLY_HOST_REGISTER_SUPPORTED)] = 1,
    [ATTRIBUTE(VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED)] = 1,
    [ATTRIBUTE(MEMORY_POOLS_SUPPORTED)] = 1,
    [ATTRIBUTE(IPC_EVENT_SUPPORTED)] = 1,
    [ATTRIBUTE(HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED)] = 1,
    [ATTRIBUTE(CAN_USE_64_BIT_STREAM_MEM_OPS)] = 1,
    [ATTRIBUTE(CAN_USE_STREAM_WAIT_VALUE_NOR)] = 1,
};

const struct model *device_model(void)
{
    const struct model *model = models;
    while (model->arch != settings.arch)
        model++;
    return model;
}

int device_max_shared_bytes(void)
{
    return device_model()->sm_shared_bytes - device_model()->reserved_shared_bytes;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < settings.device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

static int bus_number(CUdevice device)
{
    return device + 1;
}

static int attribute_value(CUdevice_attribute attribute, CUdevice device)
{
    switch (attribute) {
    case ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR):
        return (int)settings.arch / 10;
    case ATTRIBUTE(COMPUTE_CAPABILITY_MINOR):
        return (int)settings.arch % 10;
    case ATTRIBUTE(MAX_THREADS_PER_MULTIPROCESSOR):
        return device_model()->sm_threads;
    case ATTRIBUTE(MAX_BLOCKS_PER_MULTIPROCESSOR):
        return device_model()->sm_blocks;
    case ATTRIBUTE(MAX_SHARED_MEMORY_PER_MULTIPROCESSOR):
        return device_model()->sm_shared_bytes;
    case ATTRIBUTE(RESERVED_SHARED_MEMORY_PER_BLOCK):
        return device_model()->reserved_shared_bytes;
    case ATTRIBUTE(MAX_SHARED_MEMORY_PER_BLOCK_OPTIN):
        return device_max_shared_bytes();
    case ATTRIBUTE(CLUSTER_LAUNCH):
    case ATTRIBUTE(TENSOR_MAP_ACCESS_SUPPORTED):
        return settings.arch >= FIRST_ARCH_WITH_CLUSTERS;
    case ATTRIBUTE(PCI_BUS_ID):
        return bus_number(device);
    case ATTRIBUTE(MULTI_GPU_BOARD_GROUP_ID):
        return device;
    default:
        return fixed_attributes[attribute];
    }
}

CUresult device_get_attribute(int *value, CUdevice_attribute attribute, CUdevice device)
{
    TRY(device_check(device));
    REQUIRE(attribute > 0 && attribute < ATTRIBUTE(MAX), INVALID_VALUE);
    return GIVE(value, attribute_value(attribute, device));
}

CUresult device_get(CUdevice *device, int ordinal)
{
    TRY(device_check(ordinal));
    return GIVE(device, ordinal);
}

CUresult device_get_count(int *count)
{
    return GIVE(count, settings.device_count);
}

CUresult device_get_name(char *name, int size, CUdevice device)
{
    TRY(device_check(device));
    REQUIRE(name && size > 0, INVALID_VALUE);
    snprintf(name, size, "gpudbg simulator (sm_%u)", settings.arch);
    return CUDA_SUCCESS;
}

CUresult device_get_uuid(CUuuid *uuid, CUdevice device)
{
    TRY(device_check(device));
    CUuuid value = {"simulated-gpu"};
    value.bytes[sizeof value.bytes - 1] = (char)device;
    return GIVE(uuid, value);
}

CUresult device_get_memory(size_t *bytes, CUdevice device)
{
    TRY(device_check(device));
    return GIVE(bytes, DEVICE_MEMORY_BYTES);
}

CUresult device_get_capability(int *major, int *minor, CUdevice device)
{
    TRY(device_get_attribute(major, ATTRIBUTE(COMPUTE_CAPABILITY_MAJOR), device));
    return device_get_attribute(minor, ATTRIBUTE(COMPUTE_CAPABILITY_MINOR), device);
}

CUresult device_get_bus_id(char *id, int size, CUdevice device)
{
    TRY(device_check(device));
    REQUIRE(id && size > 0, INVALID_VALUE);
    snprintf(id, size, "0000:%02X:00.0", bus_number(device));
    return CUDA_SUCCESS;
}

CUresult device_find_by_bus_id(CUdevice *found, const char *id)
{
    REQUIRE(id, INVALID_VALUE);
    for (CUdevice device = 0; device < settings.device_count; device++) {
        char own[32];
        TRY(device_get_bus_id(own, sizeof own, device));
        if (strcasecmp(id, own) == 0)
            return GIVE(found, device);
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

CUresult device_can_access_peer(int *can, CUdevice device, CUdevice peer)
{
    TRY(device_check(device));
    TRY(device_check(peer));
    return GIVE(can, device != peer);
}

CUresult device_get_peer_attribute(int *value, CUdevice_P2PAttribute attribute, CUdevice from, CUdevice to)
{
    REQUIRE(!device_check(from) && !device_check(to) && from != to, INVALID_DEVICE);
    return GIVE(value, attribute == CU_DEVICE_P2P_ATTRIBUTE_ACCESS_SUPPORTED ||
                           attribute == CU_DEVICE_P2P_ATTRIBUTE_NATIVE_ATOMIC_SUPPORTED);
}
