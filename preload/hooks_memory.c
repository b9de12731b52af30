/* Keeps the map of allocations, and hides the guards that follow them. */
#include "preload/context.h"
#include "preload/hooks.h"
#include "preload/host_stack.h"
#include "preload/process.h"

/* The driver packs small allocations side by side, so an overrun would land in a live neighbour, where it
 * cannot be skipped, and a read just before a buffer would look like a use of its neighbour's end. */
enum { MIN_GUARD = 512, MAX_GUARD = 4096, LARGE_PAGE = 2 << 20, GUARD_BUDGET = 256 << 20 };

static uint64_t guard_cost; /* under the state lock */

static uint64_t cost_of(uint64_t size, uint32_t guard)
{
    bool has_own_pages = size > LARGE_PAGE / 2;
    return has_own_pages ? align_up(size + guard, LARGE_PAGE) - align_up(size, LARGE_PAGE) : guard;
}

static uint32_t choose_guard(size_t size)
{
    if (!size || size > SIZE_MAX / 2 || !(process.options.checks & CHECK_BOUNDS))
        return 0;
    uint32_t guard = size < MIN_GUARD ? MIN_GUARD : size > MAX_GUARD ? MAX_GUARD : align_up(size, MIN_GUARD);
    HOLD(state_lock);
    return guard_cost + cost_of(size, guard) <= GUARD_BUDGET ? guard : 0;
}

static void note(uint64_t base, size_t size, uint32_t guard, enum allocation_kind kind)
{
    /* Pools and address ranges belong to the device or the process, and outlive a context. */
    contexts_add_allocation(
        (struct allocation){.base = base,
                            .size = size,
                            .guard = guard,
                            .kind = kind,
                            .context = kind == ALLOCATION_DEVICE ? driver_context() : NULL,
                            .allocated_at = host_stack_capture()},
        false);
}

CUresult hook_allocate(const struct call *call, CUdeviceptr *address, size_t size)
{
    __typeof__(cuMemAlloc) *real = call->real;
    uint32_t guard = choose_guard(size);
    CUresult result = real(address, size + guard);
    if (result == CUDA_ERROR_OUT_OF_MEMORY && guard)
        result = real(address, size + (guard = 0));
    if (result != CUDA_SUCCESS)
        return result;
    note(*address, size, guard, ALLOCATION_DEVICE);
    HOLD(state_lock);
    guard_cost += cost_of(size, guard);
    return result;
}

CUresult allocated(CUresult result, const void *address, size_t size, enum allocation_kind kind)
{
    uint64_t base;
    if (result == CUDA_SUCCESS)
        note(*(uint64_t *)memcpy(&base, address, sizeof base), size, 0, kind);
    return result;
}

CUresult allocated_rows(CUresult result, const CUdeviceptr *address, const size_t *pitch, size_t height)
{
    return result == CUDA_SUCCESS ? allocated(result, address, *pitch * height, ALLOCATION_DEVICE) : result;
}

CUresult allocated_in_stream(const struct call *call, CUresult result, const CUdeviceptr *address,
                             size_t size, CUstream stream)
{
    if (result != CUDA_SUCCESS || !is_capturing(call, stream))
        return allocated(result, address, size, ALLOCATION_POOLED);
    contexts_allow_unknown_memory("a graph allocates memory");
    return result;
}

CUresult got_foreign(CUresult result, const CUdeviceptr *address)
{
    if (result != CUDA_SUCCESS || !address)
        return result;
    pthread_mutex_lock(&process.state_lock);
    bool is_known = allocations_holding(&process.allocations, *address);
    pthread_mutex_unlock(&process.state_lock);
    if (!is_known)
        contexts_allow_unknown_memory("the program maps memory from elsewhere");
    return result;
}

static struct allocation *starting_at(uint64_t address)
{
    struct allocation *found = allocations_at_or_before(&process.allocations, address);
    return found && found->base == address && found->kind != ALLOCATION_VARIABLE ? found : NULL;
}

struct freeing begin_free(CUdeviceptr address)
{
    const struct host_stack *stack = address ? host_stack_capture() : NULL;
    HOLD(state_lock);
    struct allocation *allocation = starting_at(address);
    if (!allocation || allocation->last_launch != RANGE_LIVE)
        return (struct freeing){0};
    allocations_set_freed(&process.allocations, allocation, process.launches, stack);
    guard_cost -= cost_of(allocation->size, allocation->guard);
    return (struct freeing){address, allocation->number};
}

CUresult end_free(struct freeing freeing, CUresult result)
{
    if (result == CUDA_SUCCESS || !freeing.number)
        return result;
    HOLD(state_lock);
    struct allocation *allocation = starting_at(freeing.address);
    if (allocation && allocation->number == freeing.number) {
        allocations_set_freed(&process.allocations, allocation, RANGE_LIVE, NULL);
        guard_cost += cost_of(allocation->size, allocation->guard);
    }
    return result;
}

bool reaches_guard(CUdeviceptr address, size_t size)
{
    if (!address || !size)
        return false;
    HOLD(state_lock);
    const struct allocation *found = allocations_at_or_before(&process.allocations, address);
    if (!found || !found->guard || found->last_launch != RANGE_LIVE)
        return false;
    uint64_t offset = address - found->base;
    return offset < found->size + found->guard && (offset >= found->size || size > found->size - offset);
}

CUresult got_size(CUresult result, size_t *size, CUdeviceptr address)
{
    if (result != CUDA_SUCCESS || !size)
        return result;
    HOLD(state_lock);
    const struct allocation *found = allocations_holding(&process.allocations, address);
    if (found && found->guard)
        *size = found->size;
    return result;
}

CUresult got_attributes(CUresult result, unsigned count, const CUpointer_attribute *which, void **data,
                        CUdeviceptr address)
{
    for (unsigned i = 0; result == CUDA_SUCCESS && i < count; i++)
        if (which[i] == CU_POINTER_ATTRIBUTE_RANGE_SIZE)
            got_size(result, data[i], address);
    return result;
}
