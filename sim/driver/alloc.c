/* The calls that allocate and free at once, outside any stream. */
#include "sim/driver/capture.h"
#include "sim/driver/context.h"
#include "sim/driver/device.h"
#include "sim/driver/pool.h"

#include <sys/mman.h>

CUresult alloc_get_info(size_t *free_bytes, size_t *total_bytes)
{
    if (free_bytes)
        *free_bytes = memory_free_bytes(context_current()->device);
    if (total_bytes)
        *total_bytes = DEVICE_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

static CUresult allocate(struct heap *heap, CUdeviceptr *address, size_t size)
{
    REQUIRE(address && size > 0, INVALID_VALUE);
    const struct allocation *allocation = heap_allocate(heap, size);
    REQUIRE(allocation, OUT_OF_MEMORY);
    *address = allocation->span.address;
    return CUDA_SUCCESS;
}

CUresult alloc_device(CUdeviceptr *address, size_t size)
{
    return allocate(&context_current()->device_heap, address, size);
}

CUresult alloc_pitched(CUdeviceptr *address, size_t *pitch, size_t width, size_t height,
                       unsigned element_size)
{
    REQUIRE(pitch && (element_size == 4 || element_size == 8 || element_size == 16), INVALID_VALUE);
    size_t row = align_up(width, PITCH_ALIGNMENT), size;
    REQUIRE(row >= width && !__builtin_mul_overflow(row, height, &size), OUT_OF_MEMORY);
    TRY(alloc_device(address, size));
    *pitch = row;
    return CUDA_SUCCESS;
}

CUresult alloc_managed(CUdeviceptr *address, size_t size, unsigned flags)
{
    REQUIRE(flags == CU_MEM_ATTACH_GLOBAL || flags == CU_MEM_ATTACH_HOST, INVALID_VALUE);
    return allocate(&context_current()->managed_heap, address, size);
}

CUresult alloc_pinned_with_flags(void **pointer, size_t size, unsigned flags)
{
    const unsigned known =
        CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP | CU_MEMHOSTALLOC_WRITECOMBINED;
    REQUIRE(pointer && !(flags & ~known), INVALID_VALUE);
    *pointer = NULL;
    if (size == 0)
        return CUDA_SUCCESS;
    struct allocation *allocation = heap_allocate(&context_current()->pinned_heap, size);
    REQUIRE(allocation, OUT_OF_MEMORY);
    allocation->host_flags = flags | CU_MEMHOSTALLOC_DEVICEMAP;
    *pointer = (void *)allocation->span.address;
    return CUDA_SUCCESS;
}

CUresult alloc_pinned(void **pointer, size_t size)
{
    return alloc_pinned_with_flags(pointer, size, 0);
}

/* msync() fails on a range with a hole in it, and does nothing else here. */
static bool is_mapped_on_host(uint64_t address, uint64_t size)
{
    uint64_t first_page = address / PAGE_BYTES * PAGE_BYTES;
    return size <= UINT64_MAX - address &&
           msync((void *)first_page, address + size - first_page, MS_ASYNC) == 0;
}

CUresult alloc_register(void *pointer, size_t size, unsigned flags)
{
    const unsigned known = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP |
                           CU_MEMHOSTREGISTER_IOMEMORY | CU_MEMHOSTREGISTER_READ_ONLY;
    struct span span = {(uintptr_t)pointer, size};
    REQUIRE(pointer && size > 0 && !(flags & ~known) && !address_space_owns(span.address), INVALID_VALUE);
    REQUIRE(!memory_find_block(span.address, size), HOST_MEMORY_ALREADY_REGISTERED);
    REQUIRE(is_mapped_on_host(span.address, size), INVALID_VALUE);
    struct allocation *allocation = heap_adopt(&context_current()->registered_heap, span);
    REQUIRE(allocation, OUT_OF_MEMORY);
    allocation->host_flags = (flags & CU_MEMHOSTREGISTER_PORTABLE) | CU_MEMHOSTALLOC_DEVICEMAP;
    allocation->block->access =
        (struct access){UINT32_MAX, flags & CU_MEMHOSTREGISTER_READ_ONLY ? 0 : UINT32_MAX};
    return CUDA_SUCCESS;
}

/* Waits for the owner's work first, as the real driver does. */
static CUresult free_when_idle(const struct allocation *allocation)
{
    uint64_t address = allocation->span.address, id = allocation->id;
    TRY(context_drain(allocation->block->heap->context));
    struct allocation *still_there = memory_find_base(address);
    REQUIRE(still_there && still_there->id == id, INVALID_VALUE);
    heap_free(still_there);
    return CUDA_SUCCESS;
}

CUresult alloc_free(CUdeviceptr address)
{
    if (!address)
        return CUDA_SUCCESS;
    TRY(context_find_working(&(CUcontext){NULL}));
    TRY(capture_check_unsafe_call());
    struct allocation *allocation = memory_find_base(address);
    REQUIRE(allocation && !allocation->is_freed && !allocation->is_variable, INVALID_VALUE);
    const struct heap *heap = allocation->block->heap;
    if (heap->pool)
        return pool_free(allocation, NULL);
    REQUIRE(heap->context && (heap->kind == MEMORY_DEVICE || heap->kind == MEMORY_MANAGED), INVALID_VALUE);
    return free_when_idle(allocation);
}

CUresult alloc_free_pinned(void *pointer)
{
    if (!pointer)
        return CUDA_SUCCESS;
    const struct allocation *allocation = memory_find_base((uintptr_t)pointer);
    REQUIRE(allocation && memory_kind(allocation) == MEMORY_PINNED, INVALID_VALUE);
    return free_when_idle(allocation);
}

CUresult alloc_unregister(void *pointer)
{
    REQUIRE(pointer, INVALID_VALUE);
    const struct allocation *allocation = memory_find((uintptr_t)pointer);
    REQUIRE(allocation, HOST_MEMORY_NOT_REGISTERED);
    REQUIRE(memory_kind(allocation) == MEMORY_REGISTERED && allocation->span.address == (uintptr_t)pointer,
            INVALID_VALUE);
    return free_when_idle(allocation);
}
