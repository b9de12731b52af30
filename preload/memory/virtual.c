/* Virtual memory. A range enters the map when a device is given access to it, and joins its neighbours. */
#include "preload/context.h"
#include "preload/host_stack.h"
#include "preload/memory/hooks.h"
#include "preload/memory/shadow.h"
#include "preload/memory/shortage.h"
#include "preload/process.h"

#include <stdatomic.h>
#include <uthash.h>

struct member {
    uint64_t key;
    UT_hash_handle hh;
};

/* Under the state lock: the handles of physical memory that has never been mapped and that no other process
 * can have, and where reservations start. */
static struct member *fresh, *reservations;
/* Some mapped memory may have been written through another address, so none has a shadow. */
static atomic_bool has_aliases;

static void set_add(struct member **set, uint64_t key)
{
    struct member *added = calloc(1, sizeof *added);
    if (!added)
        return;
    added->key = key;
    HOLD(state_lock);
    HASH_ADD(hh, *set, key, sizeof key, added);
    if (!added->hh.tbl)
        free(added);
}

static struct member *set_find(struct member *set, uint64_t key)
{
    struct member *found;
    HASH_FIND(hh, set, &key, sizeof key, found);
    return found;
}

static bool set_take(struct member **set, uint64_t key)
{
    HOLD(state_lock);
    struct member *found = set_find(*set, key);
    if (!found || !*set)
        return false;
    HASH_DEL(*set, found);
    free(found);
    return true;
}

CUresult reserved(CUresult result, const CUdeviceptr *address)
{
    if (result == CUDA_SUCCESS)
        set_add(&reservations, *address);
    return result;
}

CUresult unreserved(CUresult result, CUdeviceptr address)
{
    if (result == CUDA_SUCCESS)
        set_take(&reservations, address);
    return result;
}

CUresult created_physical(CUresult result, const CUmemGenericAllocationHandle *handle, size_t size,
                          const CUmemAllocationProp *properties)
{
    if (result == CUDA_SUCCESS && !properties->requestedHandleTypes &&
        properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE)
        set_add(&fresh, *handle);
    if (result == CUDA_ERROR_OUT_OF_MEMORY)
        shortage_note(size,
                      properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE ? ON_ANY_DEVICE : ON_THE_HOST);
    return result;
}

CUresult released_physical(CUresult result, CUmemGenericAllocationHandle handle)
{
    if (result == CUDA_SUCCESS)
        set_take(&fresh, handle);
    return result;
}

CUresult mapped(CUresult result, CUmemGenericAllocationHandle handle)
{
    if (result == CUDA_SUCCESS && !set_take(&fresh, handle) && !atomic_exchange(&has_aliases, true))
        shadows_distrust_kind(ALLOCATION_MAPPED);
    return result;
}

/* ---- Runs of mappings. These need the state lock. ---- */

static struct allocation *run_at(uint64_t address)
{
    struct allocation *found = allocations_holding(&process.allocations, address);
    return found && found->kind == ALLOCATION_MAPPED ? found : NULL;
}

static void split_at(uint64_t address)
{
    struct allocation *run = run_at(address);
    if (run && run->base != address)
        allocations_split(&process.allocations, run, address);
}

/* Two reservations may be neighbours by chance, so they stay apart; kernels may still go from one to the
 * other.
 */
static void join_at(uint64_t address)
{
    struct allocation *lower = run_at(address - 1), *upper = run_at(address);
    if (!lower || !upper || lower == upper || lower->is_read_only != upper->is_read_only ||
        set_find(reservations, address))
        return;
    memory_count(upper, -1);
    shadow_retire(upper);
    allocations_join(&process.allocations, lower, upper, process.launches);
}

/* The lowest live run in a range. */
static struct allocation *first_run(uint64_t base, uint64_t end)
{
    struct allocation *found;
    while ((found = layers_first(&process.allocations.layers, 0, base, end)) && found != run_at(found->base))
        base = allocation_end(found);
    return found;
}

/* ---- Access ---- */

/* The most that any device may do there. */
static unsigned long long access_at(CUdeviceptr address)
{
    unsigned long long all = 0;
    int devices = 0;
    if (driver.cuDeviceGetCount(&devices))
        return CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    for (int device = 0; device < devices; device++) {
        unsigned long long flags = 0;
        if (!driver.cuMemGetAccess(&flags, &(CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, device}, address))
            all |= flags;
    }
    return all;
}

/* Gives where the part that starts at `base` ends. `*is_missing` says that the map does not have it yet. */
static uint64_t update_part(uint64_t base, uint64_t end, bool is_read_only, bool *is_missing)
{
    HOLD(state_lock);
    struct allocation *run = first_run(base, end);
    if ((*is_missing = !run || run->base > base))
        return run ? run->base : end;
    if (run->is_read_only != is_read_only) {
        split_at(base);
        split_at(end);
        run = run_at(base);
        allocations_set_read_only(&process.allocations, run, is_read_only, process.launches);
    }
    return allocation_end(run) < end ? allocation_end(run) : end;
}

static bool stands_alone(uint64_t base, uint64_t end)
{
    HOLD(state_lock);
    return (!run_at(base - 1) || set_find(reservations, base)) &&
           (!run_at(end) || set_find(reservations, end));
}

static void add_part(uint64_t base, uint64_t end, bool is_read_only)
{
    struct allocation wanted = {.base = base,
                                .size = end - base,
                                .kind = ALLOCATION_MAPPED,
                                .allocated_at = host_stack_capture(),
                                .is_read_only = is_read_only};
    if (!has_aliases && stands_alone(base, end))
        shadow_make(&wanted);
    contexts_add_allocation(wanted, false);
    HOLD(state_lock);
    memory_count(&wanted, 1);
}

/* A range that no device may use any more stays as it was: its contents are still there. */
CUresult access_set(CUresult result, CUdeviceptr address, size_t size)
{
    uint64_t end = address + size;
    unsigned long long access = result == CUDA_SUCCESS ? access_at(address) | access_at(end - 1) : 0;
    bool is_read_only = access == CU_MEM_ACCESS_FLAGS_PROT_READ, is_missing;
    for (uint64_t at = address, until; access && at < end; at = until) {
        contexts_make_room();
        until = update_part(at, end, is_read_only, &is_missing);
        if (is_missing)
            add_part(at, until, is_read_only);
        HOLD(state_lock);
        join_at(at);
        if (until == end)
            join_at(end);
    }
    return result;
}

CUresult unmapped(CUresult result, CUdeviceptr address, size_t size)
{
    if (result != CUDA_SUCCESS)
        return result;
    const struct host_stack *stack = host_stack_capture();
    contexts_make_room();
    HOLD(state_lock);
    split_at(address);
    split_at(address + size);
    for (struct allocation *run; (run = first_run(address, address + size));) {
        memory_count(run, -1);
        shadow_retire(run);
        allocations_set_freed(&process.allocations, run, process.launches, stack);
    }
    return result;
}
