/* Adds the driver's allocations to the map, each with a guard after it where it can have one. */
#include "preload/context.h"
#include "preload/hooks.h"
#include "preload/host_stack.h"
#include "preload/memory/driver_pools.h"
#include "preload/memory/flights.h"
#include "preload/memory/memory.h"
#include "preload/memory/quarantine.h"
#include "preload/memory/shadow.h"
#include "preload/memory/shortage.h"
#include "preload/process.h"

/* The driver packs small allocations side by side, so an overrun would land in a live neighbour, where it
 * cannot be skipped, and a read just before a buffer would look like a use of its neighbour's end. */
enum { MIN_GUARD = 512, MAX_GUARD = 4096, LARGE_PAGE = 2 << 20, GUARD_BUDGET = 256 << 20 };

/* A guard that takes a page of its own, or a good part of one, is costly. Those have a budget apart, so that
 * a few hundred cannot use up the one of the rest. */
enum { MOST_CHEAP_COST = 16 << 10 };
/* A program that asks what is free may share all of it among as many buffers as this. */
enum { MOST_SHARES = 1024 };

/* Under the state lock. */
static uint64_t guard_costs[2];
static _Atomic uint64_t smallest_share = UINT64_MAX;

/* What each of many such allocations takes. A small one never lies in two pages, except in a pool. */
static uint64_t footprint(uint64_t size, enum allocation_kind kind)
{
    uint64_t rounded = align_up(size, MIN_GUARD);
    if (size > LARGE_PAGE)
        return align_up(size, LARGE_PAGE);
    return kind == ALLOCATION_POOLED ? rounded : LARGE_PAGE / (LARGE_PAGE / rounded);
}

static uint64_t cost_of(uint64_t size, uint64_t guard, enum allocation_kind kind)
{
    return guard ? footprint(size + guard, kind) - footprint(size, kind) : 0;
}

void memory_count(const struct allocation *allocation, int sign)
{
    uint64_t cost = cost_of(allocation->size, allocation->guard, allocation->kind);
    guard_costs[cost > MOST_CHEAP_COST] += sign * cost;
    driver_pools_count(allocation, sign);
    shadow_count_lack(allocation, sign);
}

void note_free_bytes_told(size_t free_bytes)
{
    smallest_share = free_bytes / MOST_SHARES;
}

/* A guard cannot be given back, so it must not take memory that the program has been told is its own. */
static bool can_afford(size_t size, size_t guard, enum allocation_kind kind)
{
    if (!size || size > SIZE_MAX / 2 || guard > GUARD_BUDGET || !(process.options.checks & CHECK_BOUNDS))
        return false;
    uint64_t cost = cost_of(size, guard, kind);
    bool is_costly = cost > MOST_CHEAP_COST,
         is_on_device = kind == ALLOCATION_DEVICE || kind == ALLOCATION_POOLED;
    if (is_costly && is_on_device && size >= smallest_share)
        return false;
    HOLD(state_lock);
    return guard_costs[is_costly] + cost <= GUARD_BUDGET;
}

size_t padded_size(size_t size, enum allocation_kind kind)
{
    size_t guard = size < MIN_GUARD ? MIN_GUARD : size > MAX_GUARD ? MAX_GUARD : align_up(size, MIN_GUARD);
    guard += -size % MIN_GUARD; /* up to where the next one can start */
    /* With an odd step, a pointer that is shifted by a few buffers' length is seldom another's start. */
    guard += size >= MIN_GUARD && (size + guard) / MIN_GUARD % 2 == 0 ? MIN_GUARD : 0;
    return can_afford(size, guard, kind) ? size + guard : size;
}

static void note(struct allocation wanted)
{
    if (!wanted.base || !wanted.size)
        return;
    /* Pools belong to the device, and outlive a context. */
    if (wanted.kind != ALLOCATION_POOLED && wanted.kind != ALLOCATION_GRAPH)
        wanted.context = driver_context();
    wanted.lacks_guard = !wanted.guard && wanted.kind <= ALLOCATION_POOLED;
    wanted.allocated_at = host_stack_capture();
    if (wanted.kind == ALLOCATION_DEVICE || wanted.kind == ALLOCATION_POOLED)
        shadow_make(&wanted);
    contexts_add_allocation(wanted, false);
    HOLD(state_lock);
    memory_count(&wanted, 1);
}

CUresult allocated_padded(CUresult result, const void *address, size_t size, size_t padded,
                          enum allocation_kind kind)
{
    struct allocation wanted = {.size = size, .guard = padded - size, .kind = kind};
    if (result == CUDA_SUCCESS) {
        memcpy(&wanted.base, address, sizeof wanted.base);
        note(wanted);
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        shortage_note(size, kind == ALLOCATION_DEVICE ? ON_THIS_DEVICE : ON_THE_HOST);
    return result;
}

CUresult allocated(CUresult result, const void *address, size_t size, enum allocation_kind kind)
{
    return allocated_padded(result, address, size, size, kind);
}

/* The guard is one more row. */
CUresult hook_allocate_rows(const struct call *call, CUdeviceptr *address, size_t *pitch, size_t width,
                            size_t height, unsigned element)
{
    __typeof__(cuMemAllocPitch) *real = call->real;
    size_t size, rows = height + (!__builtin_mul_overflow(width, height, &size) &&
                                  can_afford(size, width, ALLOCATION_DEVICE));
    CUresult result = real(address, pitch, width, rows, element);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && rows != height)
        result = real(address, pitch, width, rows = height, element);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        shortage_note(size, ON_THIS_DEVICE);
    return result ? result
                  : allocated_padded(result, address, *pitch * height, *pitch * rows, ALLOCATION_DEVICE);
}

static CUresult ask_pool(const struct call *call, CUdeviceptr *address, size_t size, const CUmemoryPool *pool,
                         CUstream stream)
{
    return pool ? ((__typeof__(cuMemAllocFromPoolAsync) *)call->real)(address, size, *pool, stream)
                : ((__typeof__(cuMemAllocAsync) *)call->real)(address, size, stream);
}

static enum shortage_place place_of(const CUmemoryPool *pool, CUstream stream)
{
    CUcontext context;
    return !pool && !driver.cuStreamGetCtx(stream, &context) && context == driver_context() ? ON_THIS_DEVICE
                                                                                            : ON_ANY_DEVICE;
}

CUresult hook_allocate_in_stream(const struct call *call, CUdeviceptr *address, size_t size,
                                 const CUmemoryPool *pool, CUstream stream)
{
    /* A graph's allocations enter the map when it is launched. */
    if (is_capturing(call, stream))
        return ask_pool(call, address, size, pool, stream);
    size_t padded = driver_pool_has_limit(pool) ? size : padded_size(size, ALLOCATION_POOLED);
    CUresult result = ask_pool(call, address, padded, pool, stream);
    if (result == CUDA_ERROR_OUT_OF_MEMORY &&
        shortage_note(size, place_of(pool, call_stream(call, stream)))) {
        bool is_gated = flights_waiting() > WAITS_UNKNOWN && !driver_pool_has_limit(pool);
        do
            result = ask_pool(call, address, padded = size, pool, stream);
        while (result == CUDA_ERROR_OUT_OF_MEMORY &&
               (is_gated ? memory_yield() : quarantine_yield_at_once()));
        /* This comes last, since it makes the stream wait for frees that other streams have yet to reach. */
        if (result == CUDA_ERROR_OUT_OF_MEMORY) {
            quarantine_yield_in_stream(call_stream(call, stream));
            result = ask_pool(call, address, size, pool, stream);
        }
    }
    if (result != CUDA_SUCCESS || !size)
        return result;
    struct allocation wanted = {
        .base = *address, .size = size, .guard = padded - size, .kind = ALLOCATION_POOLED};
    if (driver.cuPointerGetAttribute(&wanted.pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, *address))
        wanted.pool = NULL;
    note(wanted);
    return result;
}

CUresult registered(CUresult result, void *address, size_t size, unsigned flags)
{
    if (result == CUDA_SUCCESS)
        note((struct allocation){.base = (uintptr_t)address,
                                 .size = size,
                                 .kind = ALLOCATION_REGISTERED,
                                 .is_read_only = flags & CU_MEMHOSTREGISTER_READ_ONLY});
    return result;
}

/* ---- Memory that comes from elsewhere ---- */

static bool is_known(CUdeviceptr address)
{
    HOLD(state_lock);
    return allocations_holding(&process.allocations, address);
}

CUresult got_foreign(CUresult result, const CUdeviceptr *address)
{
    if (result == CUDA_SUCCESS && address && !is_known(*address))
        contexts_allow_unknown_memory("the program maps memory from elsewhere");
    return result;
}

CUresult imported(CUresult result, const CUdeviceptr *address)
{
    CUdeviceptr base;
    size_t size;
    if (result == CUDA_SUCCESS && address && !is_known(*address) &&
        !driver.cuMemGetAddressRange(&base, &size, *address))
        allocated(result, &base, size, ALLOCATION_FOREIGN);
    return got_foreign(result, address);
}
