#include "sim/driver/virtual.h"

#include "sim/driver/device.h"

#include <fcntl.h>
#include <unistd.h>

struct physical {
    struct handle handle;
    struct backing shared;
    CUmemAllocationProp properties;
    unsigned references; /* by handles and by mappings */
    bool is_imported;    /* and so charged to another process */
};

/* The file of shareable memory starts with this, so that its descriptor alone tells an importer all. */
struct file_header {
    uint64_t magic, size;
    CUmemAllocationProp properties;
};

#define FILE_MAGIC UINT64_C(0x73696d2d766d6d31)

static struct span_set reservations;
static struct heap mappings = {.kind = MEMORY_MAPPED};

static bool is_whole_blocks(uint64_t size)
{
    return size > 0 && size % BLOCK_BYTES == 0;
}

struct span *virtual_find_reservation(uint64_t address)
{
    return span_find(&reservations, address, 1);
}

CUresult virtual_reserve(CUdeviceptr *address, size_t size, size_t alignment, CUdeviceptr hint,
                         unsigned long long flags)
{
    REQUIRE(address && is_whole_blocks(size) && !(alignment & (alignment - 1)) && flags == 0, INVALID_VALUE);
    REQUIRE(hint % PAGE_BYTES == 0, INVALID_VALUE);
    struct span *span = malloc(sizeof *span);
    REQUIRE(span, OUT_OF_MEMORY);
    *span = (struct span){hint, size};
    alignment = alignment > BLOCK_BYTES ? alignment : BLOCK_BYTES;
    if ((hint && hint % alignment == 0 && address_space_reserve_at(span)) ||
        address_space_reserve(span, alignment, false)) {
        if (span_insert(&reservations, span))
            return GIVE(address, span->address);
        address_space_release(span);
    }
    free(span);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult virtual_unreserve(CUdeviceptr address, size_t size)
{
    struct span *span = virtual_find_reservation(address);
    REQUIRE(span && span->address == address && span->size == size, INVALID_VALUE);
    REQUIRE(!memory_find_block(address, size), INVALID_VALUE);
    span_remove(&reservations, span);
    address_space_release(span);
    free(span);
    return CUDA_SUCCESS;
}

static CUresult check_properties(const CUmemAllocationProp *properties)
{
    REQUIRE(properties && properties->type == CU_MEM_ALLOCATION_TYPE_PINNED, INVALID_VALUE);
    REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, NOT_SUPPORTED);
    return device_check(properties->location.id);
}

CUresult virtual_get_granularity(size_t *granularity, const CUmemAllocationProp *properties,
                                 CUmemAllocationGranularity_flags which)
{
    TRY(check_properties(properties));
    REQUIRE((unsigned)which <= CU_MEM_ALLOC_GRANULARITY_RECOMMENDED, INVALID_VALUE);
    return GIVE(granularity, BLOCK_BYTES);
}

static bool create_backing(uint64_t size, const CUmemAllocationProp *properties, struct backing *backing)
{
    if (!properties->requestedHandleTypes)
        return address_space_create_shared(size, backing);
    if (!address_space_create_file(PAGE_BYTES + size, backing))
        return false;
    *backing = (struct backing){backing->file, PAGE_BYTES, size};
    struct file_header header = {FILE_MAGIC, size, *properties};
    if (write(backing->file, &header, sizeof header) == sizeof header)
        return true;
    address_space_destroy_shared(*backing);
    return false;
}

CUresult virtual_create(CUmemGenericAllocationHandle *handle, size_t size,
                        const CUmemAllocationProp *properties, unsigned long long flags)
{
    TRY(check_properties(properties));
    REQUIRE(handle && is_whole_blocks(size) && flags == 0, INVALID_VALUE);
    REQUIRE(properties->requestedHandleTypes <= CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    REQUIRE(memory_charge(properties->location.id, size), OUT_OF_MEMORY);
    struct physical *physical = HANDLE_NEW(HANDLE_PHYSICAL, struct physical);
    struct backing shared;
    if (!physical || !create_backing(size, properties, &shared)) {
        handle_delete(physical);
        memory_refund(properties->location.id, size);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    *physical = (struct physical){physical->handle, shared, *properties, 1, false};
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

static struct physical *find_physical(CUmemGenericAllocationHandle handle)
{
    return handle_is((void *)handle, HANDLE_PHYSICAL) ? (struct physical *)handle : NULL;
}

CUresult virtual_release(CUmemGenericAllocationHandle handle)
{
    struct physical *physical = find_physical(handle);
    REQUIRE(physical, INVALID_VALUE);
    if (--physical->references == 0) {
        address_space_destroy_shared(physical->shared);
        memory_refund(physical->properties.location.id, physical->is_imported ? 0 : physical->shared.size);
        handle_delete(physical);
    }
    return CUDA_SUCCESS;
}

CUresult virtual_get_properties(CUmemAllocationProp *properties, CUmemGenericAllocationHandle handle)
{
    const struct physical *physical = find_physical(handle);
    REQUIRE(physical, INVALID_VALUE);
    return GIVE(properties, physical->properties);
}

CUresult virtual_export(void *out, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType type,
                        unsigned long long flags)
{
    const struct physical *physical = find_physical(handle);
    REQUIRE(out && physical && type && type == physical->properties.requestedHandleTypes && flags == 0,
            INVALID_VALUE);
    *(int *)out = fcntl(physical->shared.file, F_DUPFD_CLOEXEC, 0);
    return *(int *)out >= 0 ? CUDA_SUCCESS : CUDA_ERROR_OPERATING_SYSTEM;
}

CUresult virtual_import(CUmemGenericAllocationHandle *handle, void *shared, CUmemAllocationHandleType type)
{
    REQUIRE(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, NOT_SUPPORTED);
    int file = (int)(intptr_t)shared;
    struct file_header header;
    REQUIRE(handle && pread(file, &header, sizeof header, 0) == sizeof header && header.magic == FILE_MAGIC,
            INVALID_VALUE);
    TRY(check_properties(&header.properties));
    struct physical *physical = HANDLE_NEW(HANDLE_PHYSICAL, struct physical);
    REQUIRE(physical, OUT_OF_MEMORY);
    struct backing backing = {fcntl(file, F_DUPFD_CLOEXEC, 0), PAGE_BYTES, header.size};
    if (backing.file < 0) {
        handle_delete(physical);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    *physical = (struct physical){physical->handle, backing, header.properties, 1, true};
    *handle = (uintptr_t)physical;
    return CUDA_SUCCESS;
}

static bool is_reserved(uint64_t address, uint64_t size)
{
    for (const struct span *span; (span = virtual_find_reservation(address));) {
        if (span_holds(*span, address, size))
            return true;
        size -= span_end(*span) - address;
        address = span_end(*span);
    }
    return false;
}

CUresult virtual_map(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                     unsigned long long flags)
{
    struct physical *physical = find_physical(handle);
    REQUIRE(physical && flags == 0 && is_whole_blocks(address) && is_whole_blocks(size), INVALID_VALUE);
    REQUIRE(offset == 0 && size == physical->shared.size, NOT_SUPPORTED);
    REQUIRE(is_reserved(address, size) && !memory_find_block(address, size), INVALID_VALUE);
    struct span span = {address, size};
    REQUIRE(address_space_map_shared(span, physical->shared), OUT_OF_MEMORY);
    struct allocation *allocation = heap_adopt(&mappings, span);
    REQUIRE(allocation, OUT_OF_MEMORY);
    allocation->block->device = physical->properties.location.id;
    allocation->block->physical = physical;
    physical->references++;
    return CUDA_SUCCESS;
}

static struct block *find_mapping(uint64_t address)
{
    struct block *block = memory_find_block(address, 1);
    return block && block->heap == &mappings ? block : NULL;
}

static bool is_whole_mappings(uint64_t address, uint64_t size)
{
    uint64_t done = 0;
    for (const struct block *block; done < size; done += block->span.size) {
        block = find_mapping(address + done);
        if (!block || block->span.address != address + done)
            return false;
    }
    return size > 0 && done == size;
}

CUresult virtual_unmap(CUdeviceptr address, size_t size)
{
    REQUIRE(is_whole_mappings(address, size), INVALID_VALUE);
    for (uint64_t end = address + size; address < end;) {
        struct allocation *allocation = memory_find(address);
        struct physical *physical = allocation->block->physical;
        address += allocation->size;
        address_space_decommit(allocation->span);
        heap_free(allocation);
        virtual_release((uintptr_t)physical);
    }
    return CUDA_SUCCESS;
}

CUresult virtual_set_access(CUdeviceptr address, size_t size, const CUmemAccessDesc *descriptions,
                            size_t count)
{
    REQUIRE(is_whole_mappings(address, size), INVALID_VALUE);
    for (uint64_t end = address + size; address < end; address += find_mapping(address)->span.size)
        TRY(access_apply(&find_mapping(address)->access, descriptions, count));
    return CUDA_SUCCESS;
}

CUresult virtual_get_access(unsigned long long *out, const CUmemLocation *location, CUdeviceptr address)
{
    const struct block *block = find_mapping(address);
    REQUIRE(block, INVALID_VALUE);
    CUmemAccess_flags flags;
    TRY(access_query(block->access, location, &flags));
    return GIVE(out, flags);
}

CUresult virtual_retain(CUmemGenericAllocationHandle *handle, void *address)
{
    const struct block *block = find_mapping((uintptr_t)address);
    REQUIRE(block && handle, INVALID_VALUE);
    block->physical->references++;
    *handle = (uintptr_t)block->physical;
    return CUDA_SUCCESS;
}
