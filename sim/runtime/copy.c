/* The cudaMemcpy calls. */
#include "sim/runtime/runtime.h"

cudaError_t copy(void *to, const void *from, size_t size, enum cudaMemcpyKind kind)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return DRIVER(cuMemcpyHtoD, (uintptr_t)to, from, size);
    case cudaMemcpyDeviceToHost:
        return DRIVER(cuMemcpyDtoH, to, (uintptr_t)from, size);
    case cudaMemcpyDeviceToDevice:
        return DRIVER(cuMemcpyDtoD, (uintptr_t)to, (uintptr_t)from, size);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return DRIVER(cuMemcpy, (uintptr_t)to, (uintptr_t)from, size);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

cudaError_t copy_async(void *to, const void *from, size_t size, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    switch (kind) {
    case cudaMemcpyHostToDevice:
        return DRIVER(cuMemcpyHtoDAsync, (uintptr_t)to, from, size, stream);
    case cudaMemcpyDeviceToHost:
        return DRIVER(cuMemcpyDtoHAsync, to, (uintptr_t)from, size, stream);
    case cudaMemcpyDeviceToDevice:
        return DRIVER(cuMemcpyDtoDAsync, (uintptr_t)to, (uintptr_t)from, size, stream);
    case cudaMemcpyHostToHost:
    case cudaMemcpyDefault:
        return DRIVER(cuMemcpyAsync, (uintptr_t)to, (uintptr_t)from, size, stream);
    default:
        return cudaErrorInvalidMemcpyDirection;
    }
}

cudaError_t copy_locate_symbol(const void *symbol, size_t size, size_t offset, enum cudaMemcpyKind kind,
                               enum cudaMemcpyKind host_kind, void **pointer)
{
    CUdeviceptr address;
    size_t capacity;
    TRY(registry_find_variable(symbol, &address, &capacity));
    REQUIRE(offset <= capacity && size <= capacity - offset, InvalidValue);
    REQUIRE(kind == host_kind || kind == cudaMemcpyDeviceToDevice || kind == cudaMemcpyDefault,
            InvalidMemcpyDirection);
    *pointer = (void *)(address + offset);
    return cudaSuccess;
}

cudaError_t copy_to_symbol(const void *symbol, const void *from, size_t size, size_t offset,
                           enum cudaMemcpyKind kind)
{
    void *to;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyHostToDevice, &to));
    return copy(to, from, size, kind);
}

cudaError_t copy_to_symbol_async(const void *symbol, const void *from, size_t size, size_t offset,
                                 enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *to;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyHostToDevice, &to));
    return copy_async(to, from, size, kind, stream);
}

cudaError_t copy_from_symbol(void *to, const void *symbol, size_t size, size_t offset,
                             enum cudaMemcpyKind kind)
{
    void *from;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyDeviceToHost, &from));
    return copy(to, from, size, kind);
}

cudaError_t copy_from_symbol_async(void *to, const void *symbol, size_t size, size_t offset,
                                   enum cudaMemcpyKind kind, cudaStream_t stream)
{
    void *from;
    TRY(copy_locate_symbol(symbol, size, offset, kind, cudaMemcpyDeviceToHost, &from));
    return copy_async(to, from, size, kind, stream);
}

cudaError_t copy_peer(void *to, int to_device, const void *from, int from_device, size_t size)
{
    CUcontext to_context, from_context;
    TRY(device_primary_context(to_device, &to_context));
    TRY(device_primary_context(from_device, &from_context));
    return DRIVER(cuMemcpyPeer, (uintptr_t)to, to_context, (uintptr_t)from, from_context, size);
}

cudaError_t copy_peer_async(void *to, int to_device, const void *from, int from_device, size_t size,
                            cudaStream_t stream)
{
    CUcontext to_context, from_context;
    TRY(device_primary_context(to_device, &to_context));
    TRY(device_primary_context(from_device, &from_context));
    return DRIVER(cuMemcpyPeerAsync, (uintptr_t)to, to_context, (uintptr_t)from, from_context, size, stream);
}

static const struct direction {
    CUmemorytype from, to;
} directions[] = {
    [cudaMemcpyHostToHost] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_HOST},
    [cudaMemcpyHostToDevice] = {CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE},
    [cudaMemcpyDeviceToHost] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST},
    [cudaMemcpyDeviceToDevice] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE},
    [cudaMemcpyDefault] = {CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_UNIFIED},
};

cudaError_t copy_use_arrays(CUDA_MEMCPY3D *params, cudaArray_const_t to, cudaArray_const_t from)
{
    REQUIRE((!to || params->dstMemoryType != CU_MEMORYTYPE_HOST) &&
                (!from || params->srcMemoryType != CU_MEMORYTYPE_HOST),
            InvalidMemcpyDirection);
    params->dstArray = (CUarray)to;
    params->srcArray = (CUarray)from;
    if (to)
        params->dstMemoryType = CU_MEMORYTYPE_ARRAY;
    if (from)
        params->srcMemoryType = CU_MEMORYTYPE_ARRAY;
    return cudaSuccess;
}

cudaError_t copy_translate(const struct cudaMemcpy3DParms *given, CUDA_MEMCPY3D *params)
{
    REQUIRE(given && !(given->srcArray && given->srcPtr.ptr) && !(given->dstArray && given->dstPtr.ptr),
            InvalidValue);
    REQUIRE((unsigned)given->kind < COUNT_OF(directions), InvalidMemcpyDirection);
    struct cudaPitchedPtr from = given->srcPtr, to = given->dstPtr;
    size_t from_unit, to_unit;
    TRY(array_element_bytes(given->srcArray, &from_unit));
    TRY(array_element_bytes(given->dstArray, &to_unit));
    struct cudaExtent extent = given->extent;
    extent.width *= given->srcArray ? from_unit : to_unit;
    REQUIRE((extent.height <= 1 && extent.depth <= 1) || ((given->srcArray || from.pitch >= extent.width) &&
                                                          (given->dstArray || to.pitch >= extent.width)),
            InvalidPitchValue);
    *params = (CUDA_MEMCPY3D){.srcXInBytes = given->srcPos.x * from_unit,
                              .srcY = given->srcPos.y,
                              .srcZ = given->srcPos.z,
                              .srcMemoryType = directions[given->kind].from,
                              .srcHost = from.ptr,
                              .srcDevice = (uintptr_t)from.ptr,
                              .srcPitch = from.pitch,
                              .srcHeight = from.ysize,
                              .dstXInBytes = given->dstPos.x * to_unit,
                              .dstY = given->dstPos.y,
                              .dstZ = given->dstPos.z,
                              .dstMemoryType = directions[given->kind].to,
                              .dstHost = to.ptr,
                              .dstDevice = (uintptr_t)to.ptr,
                              .dstPitch = to.pitch,
                              .dstHeight = to.ysize,
                              .WidthInBytes = extent.width,
                              .Height = extent.height,
                              .Depth = extent.depth};
    return copy_use_arrays(params, given->dstArray, given->srcArray);
}

static void *pointer_of(CUmemorytype type, const void *host, CUdeviceptr device)
{
    return type == CU_MEMORYTYPE_HOST ? (void *)host : (void *)device;
}

struct cudaMemcpy3DParms copy_translate_back(const CUDA_MEMCPY3D *params)
{
    enum cudaMemcpyKind kind = cudaMemcpyHostToHost;
    while (kind < cudaMemcpyDefault &&
           (directions[kind].from != params->srcMemoryType || directions[kind].to != params->dstMemoryType))
        kind++;
    cudaArray_t from = params->srcMemoryType == CU_MEMORYTYPE_ARRAY ? (cudaArray_t)params->srcArray : NULL;
    cudaArray_t to = params->dstMemoryType == CU_MEMORYTYPE_ARRAY ? (cudaArray_t)params->dstArray : NULL;
    size_t from_unit = 1, to_unit = 1;
    array_element_bytes(from, &from_unit);
    array_element_bytes(to, &to_unit);
    return (struct cudaMemcpy3DParms){
        .srcArray = from,
        .dstArray = to,
        .srcPos = {params->srcXInBytes / from_unit, params->srcY, params->srcZ},
        .srcPtr = {pointer_of(params->srcMemoryType, params->srcHost, params->srcDevice), params->srcPitch,
                   params->WidthInBytes, params->srcHeight},
        .dstPos = {params->dstXInBytes / to_unit, params->dstY, params->dstZ},
        .dstPtr = {pointer_of(params->dstMemoryType, params->dstHost, params->dstDevice), params->dstPitch,
                   params->WidthInBytes, params->dstHeight},
        .extent = {params->WidthInBytes / (from ? from_unit : to_unit), params->Height, params->Depth},
        .kind = kind,
    };
}

cudaError_t copy_3d(const struct cudaMemcpy3DParms *given)
{
    CUDA_MEMCPY3D params;
    TRY(copy_translate(given, &params));
    return DRIVER(cuMemcpy3D, &params);
}

cudaError_t copy_3d_async(const struct cudaMemcpy3DParms *given, cudaStream_t stream)
{
    CUDA_MEMCPY3D params;
    TRY(copy_translate(given, &params));
    return DRIVER(cuMemcpy3DAsync, &params, stream);
}

static cudaError_t translate_peer(const struct cudaMemcpy3DPeerParms *given, CUDA_MEMCPY3D_PEER *peer)
{
    REQUIRE(given, InvalidValue);
    CUDA_MEMCPY3D params;
    TRY(copy_translate(&(struct cudaMemcpy3DParms){given->srcArray, given->srcPos, given->srcPtr,
                                                   given->dstArray, given->dstPos, given->dstPtr,
                                                   given->extent, cudaMemcpyDeviceToDevice},
                       &params));
    _Static_assert(sizeof *peer == sizeof params, "one has contexts where the other has reserved fields");
    memcpy(peer, &params, sizeof params);
    TRY(device_primary_context(given->srcDevice, &peer->srcContext));
    return device_primary_context(given->dstDevice, &peer->dstContext);
}

cudaError_t copy_3d_peer(const struct cudaMemcpy3DPeerParms *given)
{
    CUDA_MEMCPY3D_PEER params;
    TRY(translate_peer(given, &params));
    return DRIVER(cuMemcpy3DPeer, &params);
}

cudaError_t copy_3d_peer_async(const struct cudaMemcpy3DPeerParms *given, cudaStream_t stream)
{
    CUDA_MEMCPY3D_PEER params;
    TRY(translate_peer(given, &params));
    return DRIVER(cuMemcpy3DPeerAsync, &params, stream);
}

struct cudaMemcpy3DParms copy_of_rows(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                      size_t width, size_t height, enum cudaMemcpyKind kind)
{
    return (struct cudaMemcpy3DParms){.srcPtr = {(void *)from, from_pitch, width, height},
                                      .dstPtr = {to, to_pitch, width, height},
                                      .extent = {width, height, 1},
                                      .kind = kind};
}

cudaError_t copy_2d(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                    size_t height, enum cudaMemcpyKind kind)
{
    struct cudaMemcpy3DParms params = copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind);
    return copy_3d(&params);
}

cudaError_t copy_2d_async(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t width,
                          size_t height, enum cudaMemcpyKind kind, cudaStream_t stream)
{
    struct cudaMemcpy3DParms params = copy_of_rows(to, to_pitch, from, from_pitch, width, height, kind);
    return copy_3d_async(&params, stream);
}
