/* Devices, and the primary contexts that the runtime works in. */
#include "sim/runtime/runtime.h"

#include <pthread.h>

enum { MAX_DEVICES = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct primary {
    CUcontext context;
    bool is_retained; /* false after a reset, though threads still have it current */
} primaries[MAX_DEVICES];

cudaError_t device_primary_context(int device, CUcontext *context)
{
    REQUIRE(device >= 0 && device < MAX_DEVICES, InvalidDevice);
    struct primary *primary = &primaries[device];
    pthread_mutex_lock(&lock);
    cudaError_t result =
        primary->is_retained ? cudaSuccess : DRIVER(cuDevicePrimaryCtxRetain, &primary->context, device);
    primary->is_retained = result == cudaSuccess;
    *context = primary->context;
    pthread_mutex_unlock(&lock);
    return result;
}

/* The device whose primary context this is, or -1. */
static int device_of_primary(CUcontext context)
{
    int device = 0;
    pthread_mutex_lock(&lock);
    while (device < MAX_DEVICES && primaries[device].context != context)
        device++;
    pthread_mutex_unlock(&lock);
    return device < MAX_DEVICES ? device : -1;
}

cudaError_t device_set(int device)
{
    CUcontext context;
    TRY(device_primary_context(device, &context));
    return DRIVER(cuCtxSetCurrent, context);
}

cudaError_t device_init(int device, unsigned device_flags, unsigned flags)
{
    CUcontext context;
    REQUIRE(flags <= cudaInitDeviceFlagsAreValid, InvalidValue);
    TRY(device_primary_context(device, &context));
    return flags ? DRIVER(cuDevicePrimaryCtxSetFlags, device, device_flags & ~cudaDeviceMapHost)
                 : cudaSuccess;
}

cudaError_t device_enter_context(void)
{
    CUcontext context;
    TRY(DRIVER(cuCtxGetCurrent, &context));
    if (!context)
        return device_set(0);
    int device = device_of_primary(context);
    return device < 0 ? cudaSuccess : device_primary_context(device, &context);
}

cudaError_t device_get(int *device)
{
    REQUIRE(device, InvalidValue);
    CUcontext context;
    TRY(DRIVER(cuCtxGetCurrent, &context));
    *device = context ? device_of_primary(context) : 0;
    return *device >= 0 ? cudaSuccess : DRIVER(cuCtxGetDevice, device);
}

cudaError_t device_reset(void)
{
    int device;
    CUcontext context;
    TRY(device_get(&device));
    /* A library may have made it current, and later calls must know it for the one to start again. */
    TRY(device_primary_context(device, &context));
    pthread_mutex_lock(&lock);
    cudaError_t result = DRIVER(cuDevicePrimaryCtxReset, device);
    if (!result && primaries[device].is_retained) {
        result = DRIVER(cuDevicePrimaryCtxRelease, device);
        primaries[device].is_retained = false;
    }
    pthread_mutex_unlock(&lock);
    return result;
}

cudaError_t device_count(int *count)
{
    REQUIRE(count, InvalidValue);
    *count = 0;
    TRY(runtime_enter(NEEDS_DRIVER, false));
    return DRIVER(cuDeviceGetCount, count);
}

/* The devices are all alike. */
cudaError_t device_choose(int *device, const struct cudaDeviceProp *wanted)
{
    REQUIRE(device && wanted, InvalidValue);
    *device = 0;
    return cudaSuccess;
}

cudaError_t device_get_flags(unsigned *flags)
{
    int device, is_active;
    TRY(device_get(&device));
    TRY(DRIVER(cuDevicePrimaryCtxGetState, device, flags, &is_active));
    *flags |= cudaDeviceMapHost;
    return cudaSuccess;
}

cudaError_t device_set_flags(unsigned flags)
{
    int device;
    TRY(device_get(&device));
    return DRIVER(cuDevicePrimaryCtxSetFlags, device, flags & ~cudaDeviceMapHost);
}

cudaError_t device_enable_peer(int device, unsigned flags)
{
    CUcontext peer;
    TRY(device_primary_context(device, &peer));
    return DRIVER(cuCtxEnablePeerAccess, peer, flags);
}

cudaError_t device_disable_peer(int device)
{
    CUcontext peer;
    TRY(device_primary_context(device, &peer));
    return DRIVER(cuCtxDisablePeerAccess, peer);
}

#define PROPERTY(field, attribute)                                                           \
    {                                                                                        \
        offsetof(struct cudaDeviceProp, field), sizeof(((struct cudaDeviceProp *)0)->field), \
            CU_DEVICE_ATTRIBUTE_##attribute                                                  \
    }

/* Those of features that the simulator lacks are left at 0. */
static const struct property {
    size_t offset, size;
    CUdevice_attribute attribute;
} properties[] = {
    PROPERTY(sharedMemPerBlock, MAX_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(regsPerBlock, MAX_REGISTERS_PER_BLOCK),
    PROPERTY(warpSize, WARP_SIZE),
    PROPERTY(memPitch, MAX_PITCH),
    PROPERTY(maxThreadsPerBlock, MAX_THREADS_PER_BLOCK),
    PROPERTY(maxThreadsDim[0], MAX_BLOCK_DIM_X),
    PROPERTY(maxThreadsDim[1], MAX_BLOCK_DIM_Y),
    PROPERTY(maxThreadsDim[2], MAX_BLOCK_DIM_Z),
    PROPERTY(maxGridSize[0], MAX_GRID_DIM_X),
    PROPERTY(maxGridSize[1], MAX_GRID_DIM_Y),
    PROPERTY(maxGridSize[2], MAX_GRID_DIM_Z),
    PROPERTY(totalConstMem, TOTAL_CONSTANT_MEMORY),
    PROPERTY(major, COMPUTE_CAPABILITY_MAJOR),
    PROPERTY(minor, COMPUTE_CAPABILITY_MINOR),
    PROPERTY(textureAlignment, TEXTURE_ALIGNMENT),
    PROPERTY(texturePitchAlignment, TEXTURE_PITCH_ALIGNMENT),
    PROPERTY(surfaceAlignment, SURFACE_ALIGNMENT),
    PROPERTY(maxTexture1D, MAXIMUM_TEXTURE1D_WIDTH),
    PROPERTY(maxTexture2D[0], MAXIMUM_TEXTURE2D_WIDTH),
    PROPERTY(maxTexture2D[1], MAXIMUM_TEXTURE2D_HEIGHT),
    PROPERTY(maxTexture3D[0], MAXIMUM_TEXTURE3D_WIDTH),
    PROPERTY(maxTexture3D[1], MAXIMUM_TEXTURE3D_HEIGHT),
    PROPERTY(maxTexture3D[2], MAXIMUM_TEXTURE3D_DEPTH),
    PROPERTY(maxTexture2DLayered[0], MAXIMUM_TEXTURE2D_LAYERED_WIDTH),
    PROPERTY(maxTexture2DLayered[1], MAXIMUM_TEXTURE2D_LAYERED_HEIGHT),
    PROPERTY(maxTexture2DLayered[2], MAXIMUM_TEXTURE2D_LAYERED_LAYERS),
    PROPERTY(maxSurface1D, MAXIMUM_SURFACE1D_WIDTH),
    PROPERTY(maxSurface2D[0], MAXIMUM_SURFACE2D_WIDTH),
    PROPERTY(maxSurface2D[1], MAXIMUM_SURFACE2D_HEIGHT),
    PROPERTY(maxSurface3D[0], MAXIMUM_SURFACE3D_WIDTH),
    PROPERTY(maxSurface3D[1], MAXIMUM_SURFACE3D_HEIGHT),
    PROPERTY(maxSurface3D[2], MAXIMUM_SURFACE3D_DEPTH),
    PROPERTY(maxSurface2DLayered[0], MAXIMUM_SURFACE2D_LAYERED_WIDTH),
    PROPERTY(maxSurface2DLayered[1], MAXIMUM_SURFACE2D_LAYERED_HEIGHT),
    PROPERTY(maxSurface2DLayered[2], MAXIMUM_SURFACE2D_LAYERED_LAYERS),
    PROPERTY(maxTexture2DLinear[0], MAXIMUM_TEXTURE2D_LINEAR_WIDTH),
    PROPERTY(maxTexture2DLinear[1], MAXIMUM_TEXTURE2D_LINEAR_HEIGHT),
    PROPERTY(maxTextureCubemap, MAXIMUM_TEXTURECUBEMAP_WIDTH),
    PROPERTY(multiProcessorCount, MULTIPROCESSOR_COUNT),
    PROPERTY(canMapHostMemory, CAN_MAP_HOST_MEMORY),
    PROPERTY(concurrentKernels, CONCURRENT_KERNELS),
    PROPERTY(pciBusID, PCI_BUS_ID),
    PROPERTY(asyncEngineCount, ASYNC_ENGINE_COUNT),
    PROPERTY(unifiedAddressing, UNIFIED_ADDRESSING),
    PROPERTY(memoryBusWidth, GLOBAL_MEMORY_BUS_WIDTH),
    PROPERTY(l2CacheSize, L2_CACHE_SIZE),
    PROPERTY(persistingL2CacheMaxSize, MAX_PERSISTING_L2_CACHE_SIZE),
    PROPERTY(maxThreadsPerMultiProcessor, MAX_THREADS_PER_MULTIPROCESSOR),
    PROPERTY(streamPrioritiesSupported, STREAM_PRIORITIES_SUPPORTED),
    PROPERTY(globalL1CacheSupported, GLOBAL_L1_CACHE_SUPPORTED),
    PROPERTY(localL1CacheSupported, LOCAL_L1_CACHE_SUPPORTED),
    PROPERTY(sharedMemPerMultiprocessor, MAX_SHARED_MEMORY_PER_MULTIPROCESSOR),
    PROPERTY(regsPerMultiprocessor, MAX_REGISTERS_PER_MULTIPROCESSOR),
    PROPERTY(managedMemory, MANAGED_MEMORY),
    PROPERTY(multiGpuBoardGroupID, MULTI_GPU_BOARD_GROUP_ID),
    PROPERTY(concurrentManagedAccess, CONCURRENT_MANAGED_ACCESS),
    PROPERTY(computePreemptionSupported, COMPUTE_PREEMPTION_SUPPORTED),
    PROPERTY(canUseHostPointerForRegisteredMem, CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM),
    PROPERTY(cooperativeLaunch, COOPERATIVE_LAUNCH),
    PROPERTY(sharedMemPerBlockOptin, MAX_SHARED_MEMORY_PER_BLOCK_OPTIN),
    PROPERTY(maxBlocksPerMultiProcessor, MAX_BLOCKS_PER_MULTIPROCESSOR),
    PROPERTY(accessPolicyMaxWindowSize, MAX_ACCESS_POLICY_WINDOW_SIZE),
    PROPERTY(reservedSharedMemPerBlock, RESERVED_SHARED_MEMORY_PER_BLOCK),
    PROPERTY(hostRegisterSupported, HOST_REGISTER_SUPPORTED),
    PROPERTY(hostRegisterReadOnlySupported, READ_ONLY_HOST_REGISTER_SUPPORTED),
    PROPERTY(memoryPoolsSupported, MEMORY_POOLS_SUPPORTED),
    PROPERTY(ipcEventSupported, IPC_EVENT_SUPPORTED),
    PROPERTY(clusterLaunch, CLUSTER_LAUNCH),
    PROPERTY(deviceNumaId, NUMA_ID),
};

cudaError_t device_get_properties(struct cudaDeviceProp *out, int device)
{
    REQUIRE(out, InvalidValue);
    memset(out, 0, sizeof *out);
    TRY(DRIVER(cuDeviceGetName, out->name, sizeof out->name, device));
    TRY(DRIVER(cuDeviceGetUuid, &out->uuid, device));
    TRY(DRIVER(cuDeviceTotalMem, &out->totalGlobalMem, device));
    for (const struct property *property = properties; property < properties + COUNT_OF(properties);
         property++) {
        int value;
        TRY(DRIVER(cuDeviceGetAttribute, &value, property->attribute, device));
        memcpy((char *)out + property->offset, &(int64_t){value}, property->size);
    }
    return cudaSuccess;
}
