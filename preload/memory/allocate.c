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

/* A guard that takes a page of its own has a budget apart, so that a few hundred such cannot use up the one
 * of the small. Under the state lock. */
static uint64_t guard_costs[2];

static bool has_own_pages(uint64_t size)
{
    return size > LARGE_PAGE / 2;
}

static uint64_t cost_of(uint64_t size, uint64_t guard)
{
    return has_own_pages(size) ? align_up(size + guard, LARGE_PAGE) - align_up(size, LARGE_PAGE) : guard;
}

void memory_count(const struct allocation *allocation, int sign)
{
    guard_costs[has_own_pages(allocation->size)] += sign * cost_of(allocation->size, allocation->guard);
    driver_pools_count(allocation, sign);
    shadow_count_lack(allocation, sign);
}

static bool can_afford(size_t size, size_t guard)
{
    if (!size || size > SIZE_MAX / 2 || !(process.options.checks & CHECK_BOUNDS))
        return false;
    HOLD(state_lock);
    return guard <= GUARD_BUDGET && guard_costs[has_own_pages(size)] + cost_of(size, guard) <= GUARD_BUDGET;
}

size_t padded_size(size_t size)
{
    size_t guard = size < MIN_GUARD ? MIN_GUARD : size > MAX_GUARD ? MAX_GUARD : align_up(size, MIN_GUARD);
    guard += -size % MIN_GUARD; /* up to where the next one can start */
    /* With an odd step, a pointer that is shifted by a few buffers' length is seldom another's start. */
    guard += size >= MIN_GUARD && (size + guard) / MIN_GUARD % 2 == 0 ? MIN_GUARD : 0;
    return can_afford(size, guard) ? size + guard : size;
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
    size_t size, rows = height + (!__builtin_mul_overflow(width, height, &size) && can_afford(size, width));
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
    size_t padded = driver_pool_has_limit(pool) ? size : padded_size(size);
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
