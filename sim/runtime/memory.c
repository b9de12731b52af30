/* Allocation and fills. Unlike the driver, the runtime gives NULL for a size of 0. */
#include "sim/runtime/runtime.h"

enum { PITCHED_ELEMENT_BYTES = 4 };

cudaError_t memory_allocate(void **pointer, size_t size)
{
    REQUIRE(pointer, InvalidValue);
    *pointer = NULL;
    return size ? DRIVER(cuMemAlloc, (CUdeviceptr *)pointer, size) : cudaSuccess;
}

cudaError_t memory_allocate_managed(void **pointer, size_t size, unsigned flags)
{
    REQUIRE(pointer, InvalidValue);
    *pointer = NULL;
    return size ? DRIVER(cuMemAllocManaged, (CUdeviceptr *)pointer, size, flags) : cudaSuccess;
}

cudaError_t memory_allocate_pinned(void **pointer, size_t size)
{
    return DRIVER(cuMemHostAlloc, pointer, size, 0);
}

cudaError_t memory_allocate_pitched(void **pointer, size_t *pitch, size_t width, size_t height)
{
    REQUIRE(pointer && pitch, InvalidValue);
    *pointer = NULL;
    *pitch = 0;
    if (!width || !height)
        return cudaSuccess;
    return DRIVER(cuMemAllocPitch, (CUdeviceptr *)pointer, pitch, width, height, PITCHED_ELEMENT_BYTES);
}

cudaError_t memory_allocate_3d(struct cudaPitchedPtr *pointer, struct cudaExtent extent)
{
    size_t rows;
    REQUIRE(pointer, InvalidValue);
    REQUIRE(!__builtin_mul_overflow(extent.height, extent.depth, &rows), MemoryAllocation);
    pointer->xsize = extent.width;
    pointer->ysize = extent.height;
    return memory_allocate_pitched(&pointer->ptr, &pointer->pitch, extent.width, rows);
}

cudaError_t memory_describe(struct cudaPointerAttributes *out, const void *pointer)
{
    REQUIRE(out, InvalidValue);
    memset(out, 0, RUNTIME_MAJOR == 12 ? offsetof(struct cudaPointerAttributes, reserved) : sizeof *out);
    unsigned type = 0, is_managed = 0;
    CUpointer_attribute names[] = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_DEVICE_POINTER,
                                   CU_POINTER_ATTRIBUTE_HOST_POINTER};
    void *values[] = {&type, &is_managed, &out->device, &out->devicePointer, &out->hostPointer};
    TRY(DRIVER(cuPointerGetAttributes, COUNT_OF(names), names, values, (uintptr_t)pointer));
    out->type = is_managed ? cudaMemoryTypeManaged : (enum cudaMemoryType)type;
    return cudaSuccess;
}

cudaError_t symbol_get_address(void **address, const void *symbol)
{
    return registry_find_variable(symbol, (CUdeviceptr *)address, NULL);
}

cudaError_t symbol_get_size(size_t *size, const void *symbol)
{
    return registry_find_variable(symbol, NULL, size);
}

cudaError_t fill(void *to, int value, size_t size)
{
    return DRIVER(cuMemsetD8, (uintptr_t)to, (unsigned char)value, size);
}

cudaError_t fill_async(void *to, int value, size_t size, cudaStream_t stream)
{
    return DRIVER(cuMemsetD8Async, (uintptr_t)to, (unsigned char)value, size, stream);
}

cudaError_t fill_2d(void *to, size_t pitch, int value, size_t width, size_t height)
{
    return DRIVER(cuMemsetD2D8, (uintptr_t)to, pitch, (unsigned char)value, width, height);
}

cudaError_t fill_2d_async(void *to, size_t pitch, int value, size_t width, size_t height, cudaStream_t stream)
{
    return DRIVER(cuMemsetD2D8Async, (uintptr_t)to, pitch, (unsigned char)value, width, height, stream);
}

static void *slice(struct cudaPitchedPtr volume, size_t z)
{
    return (char *)volume.ptr + z * volume.ysize * volume.pitch;
}

cudaError_t fill_3d(struct cudaPitchedPtr to, int value, struct cudaExtent extent)
{
    for (size_t z = 0; z < extent.depth; z++)
        TRY(fill_2d(slice(to, z), to.pitch, value, extent.width, extent.height));
    return cudaSuccess;
}

cudaError_t fill_3d_async(struct cudaPitchedPtr to, int value, struct cudaExtent extent, cudaStream_t stream)
{
    for (size_t z = 0; z < extent.depth; z++)
        TRY(fill_2d_async(slice(to, z), to.pitch, value, extent.width, extent.height, stream));
    return cudaSuccess;
}
