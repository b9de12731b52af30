/* Questions about a pointer. */
#include "sim/driver/device.h"
#include "sim/driver/virtual.h"

CUresult pointer_get_range(CUdeviceptr *base, size_t *size, CUdeviceptr address)
{
    const struct allocation *allocation = memory_find(address);
    REQUIRE(allocation, NOT_FOUND);
    if (base)
        *base = allocation->span.address;
    if (size)
        *size = allocation->size;
    return CUDA_SUCCESS;
}

CUresult pointer_get_mapped(CUdeviceptr *address, void *pointer, unsigned flags)
{
    const struct allocation *allocation = memory_find((uintptr_t)pointer);
    REQUIRE(allocation && flags == 0, INVALID_VALUE);
    REQUIRE(memory_is_host(memory_kind(allocation)) || memory_kind(allocation) == MEMORY_MANAGED,
            INVALID_VALUE);
    return GIVE(address, (uintptr_t)pointer);
}

CUresult pointer_get_host_flags(unsigned *flags, void *pointer)
{
    const struct allocation *allocation = memory_find((uintptr_t)pointer);
    REQUIRE(allocation && memory_is_host(memory_kind(allocation)), INVALID_VALUE);
    return GIVE(flags, allocation->host_flags);
}

#define ATTRIBUTE(name) CU_POINTER_ATTRIBUTE_##name

/* By attribute; a size of 0 means that the attribute is not supported. */
struct answer {
    uint64_t value;
    size_t size;
};

enum { ATTRIBUTE_COUNT = ATTRIBUTE(IS_HW_DECOMPRESS_CAPABLE) + 1 };

static struct answer describe(const struct allocation *allocation, uint64_t address,
                              CUpointer_attribute attribute)
{
    const struct block *block = allocation->block;
    enum memory_kind kind = block->heap->kind;
    bool host_can_use = memory_is_host(kind) || kind == MEMORY_MANAGED;
    struct span range = {allocation->span.address, allocation->size};
    if (kind == MEMORY_MAPPED)
        range = *virtual_find_reservation(address);
    const struct answer answers[ATTRIBUTE_COUNT] = {
        [ATTRIBUTE(CONTEXT)] = {(uintptr_t)block->heap->context, 8},
        [ATTRIBUTE(MEMORY_TYPE)] = {memory_is_host(kind) ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE, 4},
        [ATTRIBUTE(DEVICE_POINTER)] = {address, 8},
        [ATTRIBUTE(HOST_POINTER)] = {host_can_use ? address : 0, 8},
        [ATTRIBUTE(SYNC_MEMOPS)] = {kind == MEMORY_MANAGED || allocation->syncs_copies, 4},
        [ATTRIBUTE(BUFFER_ID)] = {allocation->id, 8},
        [ATTRIBUTE(IS_MANAGED)] = {kind == MEMORY_MANAGED, 4},
        [ATTRIBUTE(DEVICE_ORDINAL)] = {(uint64_t)block->device, 4},
        [ATTRIBUTE(IS_LEGACY_CUDA_IPC_CAPABLE)] = {kind == MEMORY_DEVICE && allocation->size > 0, 4},
        [ATTRIBUTE(RANGE_START_ADDR)] = {range.address, 8},
        [ATTRIBUTE(RANGE_SIZE)] = {range.size, 8},
        [ATTRIBUTE(MAPPED)] = {allocation->size > 0, 4},
        [ATTRIBUTE(ALLOWED_HANDLE_TYPES)] = {0, 8},
        [ATTRIBUTE(IS_GPU_DIRECT_RDMA_CAPABLE)] = {0, 4},
        [ATTRIBUTE(ACCESS_FLAGS)] = {allocation->size ? ATTRIBUTE(ACCESS_FLAG_READWRITE) : 0, 4},
        [ATTRIBUTE(MEMPOOL_HANDLE)] = {(uintptr_t)block->heap->pool, 8},
        [ATTRIBUTE(MAPPING_SIZE)] = {block->span.size, 8},
        [ATTRIBUTE(MAPPING_BASE_ADDR)] = {block->span.address, 8},
        [ATTRIBUTE(MEMORY_BLOCK_ID)] = {block->span.address / BLOCK_BYTES, 8},
        [ATTRIBUTE(IS_HW_DECOMPRESS_CAPABLE)] = {0, 4},
    };
    return (unsigned)attribute < ATTRIBUTE_COUNT ? answers[attribute] : (struct answer){0};
}

static struct answer describe_unknown(uint64_t address, CUpointer_attribute attribute)
{
    struct heap no_heap = {0};
    struct block no_block = {.heap = &no_heap, .device = CU_DEVICE_INVALID};
    struct answer answer = describe(&(struct allocation){.block = &no_block}, 0, attribute);
    if (attribute == ATTRIBUTE(MEMORY_TYPE))
        answer.value = 0;
    if (attribute == ATTRIBUTE(HOST_POINTER))
        answer.value = address;
    return answer;
}

static CUresult give_answer(void *out, struct answer answer)
{
    REQUIRE(out && answer.size > 0, INVALID_VALUE);
    memcpy(out, &answer.value, answer.size);
    return CUDA_SUCCESS;
}

CUresult pointer_get_attribute(void *out, CUpointer_attribute attribute, CUdeviceptr address)
{
    const struct allocation *allocation = memory_find(address);
    REQUIRE(allocation, INVALID_VALUE);
    struct answer answer = describe(allocation, address, attribute);
    REQUIRE(attribute != ATTRIBUTE(HOST_POINTER) || answer.value, INVALID_VALUE);
    return give_answer(out, answer);
}

/* Unlike the call for one attribute, this succeeds for any pointer. */
CUresult pointer_get_attributes(unsigned count, CUpointer_attribute *attributes, void **out,
                                CUdeviceptr address)
{
    REQUIRE(count > 0 && attributes && out, INVALID_VALUE);
    const struct allocation *allocation = memory_find(address);
    for (unsigned i = 0; i < count; i++)
        TRY(give_answer(out[i], allocation ? describe(allocation, address, attributes[i])
                                           : describe_unknown(address, attributes[i])));
    return CUDA_SUCCESS;
}

CUresult pointer_set_attribute(const void *value, CUpointer_attribute attribute, CUdeviceptr address)
{
    struct allocation *allocation = memory_find(address);
    REQUIRE(allocation && value && attribute == ATTRIBUTE(SYNC_MEMOPS), INVALID_VALUE);
    allocation->syncs_copies = *(const unsigned *)value;
    return CUDA_SUCCESS;
}
