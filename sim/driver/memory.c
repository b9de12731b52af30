#include "sim/driver/memory.h"

#include "sim/driver/context.h"
#include "sim/driver/device.h"
#include "sim/driver/pool.h"
#include "sim/exec/exec.h"

#define MAX_ALLOCATION (UINT64_C(1) << 40)
#define SMALL (BLOCK_BYTES / 2)

static const struct layout {
    uint64_t granule;
    uint64_t block_size;   /* blocks are multiples of this; 0 if the heap does not grow by itself */
    uint64_t shared_up_to; /* larger allocations get a block of their own */
    bool host_visible, keeps_empty_blocks, is_adopted;
} layouts[] = {
    [MEMORY_DEVICE] = {512, BLOCK_BYTES, SMALL, .host_visible = false},
    [MEMORY_VARIABLES] = {256, BLOCK_BYTES, SMALL, .host_visible = false},
    [MEMORY_MALLOC] = {16, 0, UINT64_MAX, .keeps_empty_blocks = true},
    [MEMORY_POOL] = {512, 16 * BLOCK_BYTES, UINT64_MAX, .keeps_empty_blocks = true},
    [MEMORY_MAPPED] = {.is_adopted = true},
    [MEMORY_IMPORTED] = {.host_visible = false},
    [MEMORY_MANAGED] = {512, BLOCK_BYTES, SMALL, .host_visible = true},
    [MEMORY_PINNED] = {512, BLOCK_BYTES, SMALL, .host_visible = true},
    [MEMORY_REGISTERED] = {.host_visible = true, .is_adopted = true},
};

static struct span_set blocks;
static uint64_t used_bytes[MAX_DEVICES];

uint64_t memory_free_bytes(CUdevice device)
{
    return DEVICE_MEMORY_BYTES - used_bytes[device];
}

bool memory_charge(CUdevice device, uint64_t size)
{
    if (size > memory_free_bytes(device))
        return false;
    used_bytes[device] += size;
    return true;
}

void memory_refund(CUdevice device, uint64_t size)
{
    used_bytes[device] -= size;
}

/* ---- Blocks ---- */

static uint64_t device_cost(const struct heap *heap, uint64_t size)
{
    return layouts[heap->kind].host_visible || heap->kind == MEMORY_IMPORTED ? 0 : size;
}

static bool map_block(struct block *block)
{
    uint64_t cost = device_cost(block->heap, block->span.size);
    if (!memory_charge(block->device, cost))
        return false;
    if (address_space_reserve(&block->span, BLOCK_BYTES, layouts[block->heap->kind].host_visible)) {
        if (address_space_commit(block->span))
            return true;
        address_space_release(&block->span);
    }
    memory_refund(block->device, cost);
    return false;
}

static void unmap_block(struct block *block)
{
    address_space_decommit(block->span);
    address_space_destroy_shared(block->export);
    address_space_release(&block->span);
    memory_refund(block->heap->device, device_cost(block->heap, block->span.size));
}

static struct block *add_block(struct heap *heap, struct span span)
{
    bool is_adopted = layouts[heap->kind].is_adopted;
    struct block *block = malloc(sizeof *block);
    if (!block)
        return NULL;
    *block = (struct block){.span = span, .heap = heap, .device = heap->device};
    if (is_adopted || map_block(block)) {
        if (list_add(&heap->blocks, block) && span_insert(&blocks, &block->span)) {
            heap->reserved_bytes += span.size;
            return block;
        }
        list_remove(&heap->blocks, block);
        if (!is_adopted)
            unmap_block(block);
    }
    free(block);
    return NULL;
}

static void delete_allocation(struct allocation *allocation)
{
    free(allocation->hints);
    free(allocation);
}

static void remove_block(struct block *block)
{
    struct heap *heap = block->heap;
    LIST_EACH (struct allocation, allocation, block->allocations.sorted)
        delete_allocation(allocation);
    list_release(&block->allocations.sorted);
    span_remove(&blocks, &block->span);
    list_remove(&heap->blocks, block);
    heap->reserved_bytes -= block->span.size;
    if (!layouts[heap->kind].is_adopted)
        unmap_block(block);
    free(block);
}

/* ---- Heaps ---- */

static struct allocation *add_allocation(struct block *block, struct span span, uint64_t size)
{
    struct allocation *allocation = malloc(sizeof *allocation);
    if (!allocation)
        return NULL;
    *allocation = (struct allocation){.span = span, .size = size, .id = next_id(), .block = block};
    if (span_insert(&block->allocations, &allocation->span))
        return allocation;
    free(allocation);
    return NULL;
}

static struct allocation *first_allocation(struct block *block, uint64_t offset, uint64_t rounded,
                                           uint64_t size)
{
    if (!block)
        return NULL;
    struct allocation *allocation =
        add_allocation(block, (struct span){block->span.address + offset, rounded}, size);
    if (!allocation)
        remove_block(block);
    return allocation;
}

static uint64_t find_room(struct block *block, uint64_t size)
{
    if (!block->is_shared || (block->no_room_for && size >= block->no_room_for))
        return 0;
    uint64_t address = span_find_room(&block->allocations, block->span, size, 1);
    if (!address)
        block->no_room_for = size;
    return address;
}

struct allocation *heap_allocate(struct heap *heap, uint64_t size)
{
    const struct layout *layout = &layouts[heap->kind];
    if (size > MAX_ALLOCATION)
        return NULL;
    uint64_t rounded = align_up(size ? size : 1, layout->granule);
    bool is_shared = rounded <= layout->shared_up_to;
    for (size_t i = 0; is_shared && i < heap->blocks.count; i++) {
        uint64_t address = find_room(heap->blocks.items[i], rounded);
        if (address)
            return add_allocation(heap->blocks.items[i], (struct span){address, rounded}, size);
    }
    if (!layout->block_size)
        return NULL;
    struct block *block = add_block(heap, (struct span){.size = align_up(rounded, layout->block_size)});
    if (block)
        block->is_shared = is_shared;
    return first_allocation(block, 0, rounded, size);
}

struct allocation *heap_adopt(struct heap *heap, struct span span)
{
    return first_allocation(add_block(heap, span), 0, span.size, span.size);
}

struct allocation *heap_place(struct heap *heap, uint64_t block_size, uint64_t offset, uint64_t size)
{
    return first_allocation(add_block(heap, (struct span){.size = block_size}), offset, size, size);
}

bool heap_grow(struct heap *heap, uint64_t size)
{
    struct block *block = add_block(heap, (struct span){.size = align_up(size ? size : 1, BLOCK_BYTES)});
    if (block)
        block->is_shared = true;
    return block != NULL;
}

void heap_free(struct allocation *allocation)
{
    struct block *block = allocation->block;
    span_remove(&block->allocations, &allocation->span);
    delete_allocation(allocation);
    block->no_room_for = 0;
    if (block->allocations.sorted.count == 0 && !layouts[block->heap->kind].keeps_empty_blocks)
        remove_block(block);
}

void heap_trim(struct heap *heap, uint64_t keep)
{
    for (size_t i = heap->blocks.count; i-- > 0;) {
        struct block *block = heap->blocks.items[i];
        if (block->allocations.sorted.count == 0 && heap->reserved_bytes - block->span.size >= keep)
            remove_block(block);
    }
}

void heap_release(struct heap *heap)
{
    while (heap->blocks.count > 0)
        remove_block(list_last(&heap->blocks));
    list_release(&heap->blocks);
}

/* ---- Look-ups ---- */

struct block *memory_find_block(uint64_t address, uint64_t size)
{
    return span_find(&blocks, address, size);
}

struct allocation *memory_find(uint64_t address)
{
    const struct block *block = memory_find_block(address, 1);
    if (!block || block->heap->kind == MEMORY_MALLOC)
        return NULL;
    struct allocation *allocation = span_find(&block->allocations, address, 1);
    if (!allocation || address - allocation->span.address >= allocation->size)
        return NULL;
    return allocation->is_freed && !allocation->is_in_graph ? NULL : allocation;
}

struct allocation *memory_find_base(uint64_t address)
{
    struct allocation *allocation = memory_find(address);
    return allocation && allocation->span.address == address ? allocation : NULL;
}

bool memory_covers(uint64_t address, uint64_t size)
{
    for (const struct allocation *allocation; (allocation = memory_find(address));) {
        uint64_t available = allocation->span.address + allocation->size - address;
        bool is_mapped = memory_kind(allocation) == MEMORY_MAPPED;
        if (is_mapped && !allocation->block->access.read)
            return false;
        if (size <= available || !is_mapped)
            return size <= available;
        address += available;
        size -= available;
    }
    return false;
}

enum memory_kind memory_kind(const struct allocation *allocation)
{
    return allocation->block->heap->kind;
}

bool memory_is_host(enum memory_kind kind)
{
    return kind == MEMORY_PINNED || kind == MEMORY_REGISTERED;
}

/* ---- Access ---- */

static struct access access_from(CUcontext context, const struct block *block)
{
    const struct heap *heap = block->heap;
    if (layouts[heap->kind].is_adopted)
        return block->access;
    if (heap->pool)
        return heap->pool->access;
    bool allowed = layouts[heap->kind].host_visible || heap->context == context ||
                   list_has(&context->peers, heap->context);
    return allowed ? (struct access){UINT32_MAX, UINT32_MAX} : (struct access){0};
}

bool memory_translate(CUcontext context, uint64_t address, struct exec_range *range)
{
    /* Registered memory need not fill its pages, but all of them are mapped. */
    const struct block *block = memory_find_block(address / PAGE_BYTES * PAGE_BYTES, PAGE_BYTES);
    if (!block)
        return false;
    struct access access = access_from(context, block);
    range->address = block->span.address / PAGE_BYTES * PAGE_BYTES;
    range->size = align_up(span_end(block->span), PAGE_BYTES) - range->address;
    range->host = address_space_bytes(range->address);
    range->read_only = !(access.write >> context->device & 1);
    range->is_host_memory = block->heap->kind == MEMORY_PINNED || block->heap->kind == MEMORY_REGISTERED;
    range->is_managed = block->heap->kind == MEMORY_MANAGED;
    return access.read >> context->device & 1;
}

static CUresult check_location(const CUmemLocation *location)
{
    REQUIRE(location && location->type == CU_MEM_LOCATION_TYPE_DEVICE, INVALID_VALUE);
    return device_check(location->id);
}

CUresult access_apply(struct access *access, const CUmemAccessDesc *descriptions, size_t count)
{
    REQUIRE(descriptions && count > 0, INVALID_VALUE);
    for (const CUmemAccessDesc *description = descriptions; description < descriptions + count;
         description++) {
        TRY(check_location(&description->location));
        uint32_t bit = 1U << description->location.id;
        access->read = (access->read & ~bit) | (description->flags & CU_MEM_ACCESS_FLAGS_PROT_READ ? bit : 0);
        access->write =
            (access->write & ~bit) | (description->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE ? bit : 0);
    }
    return CUDA_SUCCESS;
}

CUresult access_query(struct access access, const CUmemLocation *location, CUmemAccess_flags *flags)
{
    TRY(check_location(location));
    if (access.write >> location->id & 1)
        return GIVE(flags, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
    return GIVE(flags, access.read >> location->id & 1 ? CU_MEM_ACCESS_FLAGS_PROT_READ
                                                       : CU_MEM_ACCESS_FLAGS_PROT_NONE);
}
