/* The calls that CUDA 13 dropped or changed. Only libcudart.so.12 has this file. */
#include "sim/runtime/runtime.h"

/* CUDA 12's cudaDeviceProp is CUDA 13's with eight more integers, and fewer fields at its end. */
enum { OLD_PROPERTIES_BYTES = 1032 };

#define PROPERTY(field) ((struct cudaDeviceProp *)0)->field
#define KEPT(first, last)                                                                                  \
    {                                                                                                      \
        offsetof(struct cudaDeviceProp, first),                                                            \
            offsetof(struct cudaDeviceProp, last) + sizeof PROPERTY(last), __alignof__(PROPERTY(first)), 0 \
    }
#define DROPPED(attribute)                                           \
    {                                                                \
        0, sizeof(int), sizeof(int), CU_DEVICE_ATTRIBUTE_##attribute \
    }

static const struct part {
    size_t start, end, alignment;
    CUdevice_attribute attribute;
} old_properties[] = {
    KEPT(name, maxGridSize),
    DROPPED(CLOCK_RATE),
    KEPT(totalConstMem, texturePitchAlignment),
    DROPPED(GPU_OVERLAP),
    KEPT(multiProcessorCount, multiProcessorCount),
    DROPPED(KERNEL_EXEC_TIMEOUT),
    KEPT(integrated, canMapHostMemory),
    DROPPED(COMPUTE_MODE),
    KEPT(maxTexture1D, maxTexture1DMipmap),
    DROPPED(MAXIMUM_TEXTURE1D_LINEAR_WIDTH),
    KEPT(maxTexture2D, maxSurfaceCubemapLayered),
    KEPT(surfaceAlignment, unifiedAddressing),
    DROPPED(MEMORY_CLOCK_RATE),
    KEPT(memoryBusWidth, localL1CacheSupported),
    KEPT(sharedMemPerMultiprocessor, hostNativeAtomicSupported),
    DROPPED(SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO),
    KEPT(pageableMemoryAccess, cooperativeLaunch),
    DROPPED(COOPERATIVE_MULTI_DEVICE_LAUNCH),
    KEPT(sharedMemPerBlockOptin, unifiedFunctionPointers),
};

cudaError_t device_get_old_properties(void *out, int device)
{
    struct cudaDeviceProp properties;
    REQUIRE(out, InvalidValue);
    TRY(device_get_properties(&properties, device));
    memset(out, 0, OLD_PROPERTIES_BYTES);
    size_t at = 0;
    for (const struct part *part = old_properties; part < old_properties + COUNT_OF(old_properties); part++) {
        at = align_up(at, part->alignment);
        if (part->attribute)
            TRY(DRIVER(cuDeviceGetAttribute, (int *)((char *)out + at), part->attribute, device));
        else
            memcpy((char *)out + at, (char *)&properties + part->start, part->end - part->start);
        at += part->end - part->start;
    }
    return cudaSuccess;
}

cudaError_t node_add_without_edge_data(cudaGraphNode_t *node, cudaGraph_t graph,
                                       const cudaGraphNode_t *before, size_t count,
                                       struct cudaGraphNodeParams *params)
{
    return node_add(node, graph, before, NULL, count, params);
}
