#include "sim/driver/pool.h"

#include "sim/driver/capture.h"
#include "sim/driver/context.h"
#include "sim/driver/device.h"
#include "sim/driver/queue.h"

#define ATTRIBUTE(name) CU_MEMPOOL_ATTR_##name

static struct list pools;
static CUmemoryPool default_pools[MAX_DEVICES], current_pools[MAX_DEVICES], graph_pools[MAX_DEVICES];

static CUmemoryPool new_pool(CUdevice device)
{
    CUmemoryPool pool = HANDLE_NEW(HANDLE_POOL, struct CUmemPoolHandle_st);
    if (!pool || !list_add(&pools, pool)) {
        handle_delete(pool);
        return NULL;
    }
    pool->heap = (struct heap){.kind = MEMORY_POOL, .device = device, .pool = pool};
    pool->access = (struct access){1U << device, 1U << device};
    for (int i = ATTRIBUTE(REUSE_FOLLOW_EVENT_DEPENDENCIES); i < ATTRIBUTE(RELEASE_THRESHOLD); i++)
        pool->attributes[i] = 1;
    return pool;
}

static CUresult find_builtin(CUmemoryPool *by_device, CUdevice device, CUmemoryPool *pool)
{
    TRY(device_check(device));
    if (!by_device[device])
        by_device[device] = new_pool(device);
    REQUIRE(by_device[device], OUT_OF_MEMORY);
    by_device[device]->is_builtin = true;
    return GIVE(pool, by_device[device]);
}

static void raise_to(uint64_t *high, uint64_t value)
{
    if (*high < value)
        *high = value;
}

static void count_as_used(CUmemoryPool pool, const struct allocation *allocation)
{
    pool->used_bytes += allocation->size;
    raise_to(&pool->attributes[ATTRIBUTE(USED_MEM_HIGH)], pool->used_bytes);
    raise_to(&pool->attributes[ATTRIBUTE(RESERVED_MEM_HIGH)], pool->heap.reserved_bytes);
}

/* ---- Freeing ---- */

static void forget_free(struct allocation *allocation)
{
    op_release(allocation->freed_by);
    allocation->freed_by = NULL;
    allocation->is_freed = false;
}

static void reclaim_finished(CUmemoryPool pool)
{
    size_t kept = 0;
    LIST_EACH (struct allocation, allocation, pool->pending) {
        if (op_is_done(allocation->freed_by)) {
            forget_free(allocation);
            heap_free(allocation);
        } else {
            pool->pending.items[kept++] = allocation;
        }
    }
    pool->pending.count = kept;
}

CUresult pool_free(struct allocation *allocation, CUstream stream)
{
    CUmemoryPool pool = allocation->block->heap->pool;
    if (stream) {
        TRY(queue_add_marker(stream, NULL));
        allocation->freed_by = op_retain(stream->last);
        allocation->freed_in_stream = stream->handle.id;
    }
    allocation->is_freed = true;
    pool->used_bytes -= allocation->size;
    REQUIRE(allocation->is_in_graph || list_add(&pool->pending, allocation), OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

/* Ordinary allocations may be freed this way too. */
CUresult pool_free_async(CUdeviceptr address, CUstream stream)
{
    TRY(stream_find_for_work(&stream));
    if (!address)
        return CUDA_SUCCESS;
    if (stream->capture) {
        struct work *work;
        TRY(work_new_free(address, &work));
        return stream_submit(stream, work);
    }
    struct allocation *allocation = memory_find_base(address);
    REQUIRE(allocation && !allocation->is_freed, INVALID_VALUE);
    if (allocation->block->heap->pool)
        return pool_free(allocation, stream);
    REQUIRE(memory_kind(allocation) == MEMORY_DEVICE, NOT_SUPPORTED);
    struct work *work = work_new(CU_GRAPH_NODE_TYPE_MEM_FREE, 0);
    REQUIRE(work, OUT_OF_MEMORY);
    work->free = (struct free_work){address, allocation->id};
    TRY(stream_submit(stream, work));
    allocation->is_freed = true;
    return CUDA_SUCCESS;
}

void pool_release_unused(void)
{
    for (size_t i = pools.count; i-- > 0;) {
        CUmemoryPool pool = pools.items[i];
        reclaim_finished(pool);
        heap_trim(&pool->heap, pool->attributes[ATTRIBUTE(RELEASE_THRESHOLD)]);
        if (pool->is_destroyed && pool->heap.blocks.count == 0) {
            list_remove_at(&pools, i);
            list_release(&pool->pending);
            heap_release(&pool->heap);
            free(pool);
        }
    }
}

/* ---- Allocating ---- */

/* What a stream has freed is its own to use again at once. */
static struct allocation *reuse_in_stream(CUmemoryPool pool, uint64_t size, CUstream stream)
{
    LIST_EACH (struct allocation, allocation, pool->pending) {
        if (allocation->freed_in_stream != stream->handle.id || allocation->span.size < size)
            continue;
        list_remove(&pool->pending, allocation);
        forget_free(allocation);
        allocation->size = size;
        allocation->id = next_id();
        return allocation;
    }
    return NULL;
}

static CUresult capture_allocation(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    CUDA_MEM_ALLOC_NODE_PARAMS params = {.bytesize = size,
                                         .poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED};
    params.poolProps.location = (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, pool->heap.device};
    struct work *work;
    TRY(work_new_allocation(&params, &work));
    *address = params.dptr;
    return stream_submit(stream, work);
}

CUresult pool_allocate(CUdeviceptr *address, size_t size, CUmemoryPool pool, CUstream stream)
{
    TRY(stream_find_for_work(&stream));
    REQUIRE(address && handle_is(pool, HANDLE_POOL), INVALID_VALUE);
    *address = 0;
    if (size == 0)
        return CUDA_SUCCESS;
    if (stream->capture)
        return capture_allocation(address, size, pool, stream);
    TRY(capture_check_unsafe_call());
    REQUIRE(!pool->max_bytes || size <= pool->max_bytes - pool->used_bytes, OUT_OF_MEMORY);
    reclaim_finished(pool);
    struct allocation *allocation = reuse_in_stream(pool, size, stream);
    if (!allocation)
        allocation = heap_allocate(&pool->heap, size);
    REQUIRE(allocation, OUT_OF_MEMORY);
    count_as_used(pool, allocation);
    *address = allocation->span.address;
    return CUDA_SUCCESS;
}

CUresult pool_allocate_current(CUdeviceptr *address, size_t size, CUstream stream)
{
    TRY(stream_find(&stream));
    CUmemoryPool pool;
    TRY(pool_get_current(&pool, stream->context->device));
    return pool_allocate(address, size, pool, stream);
}

/* ---- The allocations of graphs ---- */

CUresult pool_reserve_for_graph(CUdevice device, uint64_t size, struct allocation **allocation)
{
    CUmemoryPool pool;
    TRY(find_builtin(graph_pools, device, &pool));
    pool->access = (struct access){UINT32_MAX, UINT32_MAX};
    reclaim_finished(pool);
    *allocation = heap_allocate(&pool->heap, size);
    REQUIRE(*allocation, OUT_OF_MEMORY);
    (*allocation)->is_in_graph = (*allocation)->is_freed = true;
    return CUDA_SUCCESS;
}

void pool_revive(struct allocation *allocation)
{
    if (allocation->is_freed)
        count_as_used(allocation->block->heap->pool, allocation);
    forget_free(allocation);
}

void pool_leave_graph(struct allocation *allocation)
{
    /* Without the memory to list it, a freed allocation just keeps its place. */
    allocation->is_in_graph =
        allocation->is_freed && !list_add(&allocation->block->heap->pool->pending, allocation);
}

CUresult pool_trim_graphs(CUdevice device)
{
    CUmemoryPool pool;
    TRY(find_builtin(graph_pools, device, &pool));
    return pool_trim(pool, 0);
}

static CUresult use_graph_attribute(CUresult (*use)(CUmemoryPool, CUmemPool_attribute, void *),
                                    CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    static const CUmemPool_attribute equivalents[] = {
        [CU_GRAPH_MEM_ATTR_USED_MEM_CURRENT] = ATTRIBUTE(USED_MEM_CURRENT),
        [CU_GRAPH_MEM_ATTR_USED_MEM_HIGH] = ATTRIBUTE(USED_MEM_HIGH),
        [CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT] = ATTRIBUTE(RESERVED_MEM_CURRENT),
        [CU_GRAPH_MEM_ATTR_RESERVED_MEM_HIGH] = ATTRIBUTE(RESERVED_MEM_HIGH),
    };
    CUmemoryPool pool;
    TRY(find_builtin(graph_pools, device, &pool));
    REQUIRE((unsigned)attribute < COUNT_OF(equivalents), INVALID_VALUE);
    return use(pool, equivalents[attribute], value);
}

CUresult pool_get_graph_attribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    return use_graph_attribute(pool_get_attribute, device, attribute, value);
}

CUresult pool_set_graph_attribute(CUdevice device, CUgraphMem_attribute attribute, void *value)
{
    return use_graph_attribute(pool_set_attribute, device, attribute, value);
}

/* ---- Pools ---- */

CUresult pool_get_default(CUmemoryPool *pool, CUdevice device)
{
    return find_builtin(default_pools, device, pool);
}

CUresult pool_get_current(CUmemoryPool *pool, CUdevice device)
{
    TRY(device_check(device));
    return current_pools[device] ? GIVE(pool, current_pools[device]) : pool_get_default(pool, device);
}

CUresult pool_set_current(CUdevice device, CUmemoryPool pool)
{
    REQUIRE(handle_is(pool, HANDLE_POOL) && pool->heap.device == device, INVALID_VALUE);
    current_pools[device] = pool;
    return CUDA_SUCCESS;
}

static CUresult check_place(const CUmemLocation *location, CUmemAllocationType type)
{
    REQUIRE(location && type != CU_MEM_ALLOCATION_TYPE_INVALID, INVALID_VALUE);
    REQUIRE(type == CU_MEM_ALLOCATION_TYPE_PINNED && location->type == CU_MEM_LOCATION_TYPE_DEVICE,
            NOT_SUPPORTED);
    return device_check(location->id) ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult pool_get_default_at(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    TRY(check_place(location, type));
    return pool_get_default(pool, location->id);
}

CUresult pool_get_current_at(CUmemoryPool *pool, CUmemLocation *location, CUmemAllocationType type)
{
    TRY(check_place(location, type));
    return pool_get_current(pool, location->id);
}

CUresult pool_set_current_at(CUmemLocation *location, CUmemAllocationType type, CUmemoryPool pool)
{
    TRY(check_place(location, type));
    return pool_set_current(location->id, pool);
}

CUresult pool_create(CUmemoryPool *pool, const CUmemPoolProps *properties)
{
    REQUIRE(pool && properties, INVALID_VALUE);
    TRY(check_place(&properties->location, properties->allocType));
    *pool = new_pool(properties->location.id);
    REQUIRE(*pool, OUT_OF_MEMORY);
    (*pool)->max_bytes = properties->maxSize;
    return CUDA_SUCCESS;
}

/* The pool lingers until its last allocation is freed. */
CUresult pool_destroy(CUmemoryPool pool)
{
    REQUIRE(handle_is(pool, HANDLE_POOL) && !pool->is_builtin, INVALID_VALUE);
    if (current_pools[pool->heap.device] == pool)
        current_pools[pool->heap.device] = NULL;
    handle_retire(pool);
    pool->is_destroyed = true;
    pool->attributes[ATTRIBUTE(RELEASE_THRESHOLD)] = 0;
    pool_release_unused();
    return CUDA_SUCCESS;
}

CUresult pool_trim(CUmemoryPool pool, size_t keep)
{
    REQUIRE(handle_is(pool, HANDLE_POOL), INVALID_VALUE);
    reclaim_finished(pool);
    heap_trim(&pool->heap, keep);
    return CUDA_SUCCESS;
}

static size_t attribute_size(CUmemPool_attribute attribute)
{
    if (attribute < ATTRIBUTE(REUSE_FOLLOW_EVENT_DEPENDENCIES) || attribute > ATTRIBUTE(USED_MEM_HIGH))
        return 0;
    return attribute < ATTRIBUTE(RELEASE_THRESHOLD) ? sizeof(int) : sizeof(uint64_t);
}

CUresult pool_get_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    REQUIRE(handle_is(pool, HANDLE_POOL) && value && attribute_size(attribute), INVALID_VALUE);
    pool->attributes[ATTRIBUTE(RESERVED_MEM_CURRENT)] = pool->heap.reserved_bytes;
    pool->attributes[ATTRIBUTE(USED_MEM_CURRENT)] = pool->used_bytes;
    memcpy(value, &pool->attributes[attribute], attribute_size(attribute));
    return CUDA_SUCCESS;
}

CUresult pool_set_attribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value)
{
    REQUIRE(handle_is(pool, HANDLE_POOL) && value && attribute_size(attribute), INVALID_VALUE);
    uint64_t number = 0;
    memcpy(&number, value, attribute_size(attribute));
    bool is_high_mark = attribute == ATTRIBUTE(RESERVED_MEM_HIGH) || attribute == ATTRIBUTE(USED_MEM_HIGH);
    REQUIRE(attribute <= ATTRIBUTE(RELEASE_THRESHOLD) || (is_high_mark && number == 0), INVALID_VALUE);
    pool->attributes[attribute] = number;
    return CUDA_SUCCESS;
}

CUresult pool_get_access(CUmemAccess_flags *flags, CUmemoryPool pool, CUmemLocation *location)
{
    REQUIRE(handle_is(pool, HANDLE_POOL), INVALID_VALUE);
    return access_query(pool->access, location, flags);
}

CUresult pool_set_access(CUmemoryPool pool, const CUmemAccessDesc *descriptions, size_t count)
{
    REQUIRE(handle_is(pool, HANDLE_POOL), INVALID_VALUE);
    return access_apply(&pool->access, descriptions, count);
}
