#include "preload/memory/memory.h"

#include "preload/context.h"
#include "preload/host_stack.h"
#include "preload/memory/flights.h"
#include "preload/memory/hooks.h"
#include "preload/memory/leaks.h"
#include "preload/memory/pools.h"
#include "preload/memory/quarantine.h"
#include "preload/memory/shadow.h"
#include "preload/memory/stream_order.h"
#include "preload/process.h"
#include "preload/writers.h"

static bool is_map_complete;

void memory_trust_map(void)
{
    is_map_complete = true;
}

/* Gives false if the driver may know more. */
static bool find_bounds(uint64_t pointer, struct device_bounds *bounds)
{
    HOLD(state_lock);
    *bounds = allocations_bounds_for(&process.allocations, pointer);
    if ((pointer >= bounds->base && pointer <= bounds->end) || pointer < NULL_PAGE_BYTES)
        return true;
    const struct allocation *root = allocations_root_or_guard(&process.allocations, pointer);
    return allocation_is_live(root) || (root && root->is_held);
}

/* The driver may still have memory that a graph or a stream has freed. */
static bool overlaps_known(uint64_t base, uint64_t size)
{
    HOLD(state_lock);
    const struct allocation *known = layers_any(&process.allocations.layers, 0, base, base + size);
    return known && (allocation_is_live(known) || known->base == base || known->kind == ALLOCATION_GRAPH);
}

/* Memory that the driver knows and we missed is no error. */
struct device_bounds memory_bounds_of(uint64_t pointer)
{
    struct device_bounds bounds;
    CUdeviceptr base;
    size_t size;
    if (process.allocations.is_incomplete)
        contexts_allow_unknown_memory("an allocation found no room in the table");
    if (find_bounds(pointer, &bounds) || is_map_complete ||
        driver.cuMemGetAddressRange(&base, &size, pointer) || overlaps_known(base, size))
        return bounds;
    /* A graph's memory has its address before it is first allocated. */
    CUmemoryPool pool = NULL;
    if (driver.cuPointerGetAttribute(&pool, CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE, pointer) || !pool)
        contexts_allow_unknown_memory("the driver knows memory that no call of the program's allocated");
    return (struct device_bounds){base, base + size};
}

bool memory_has_neighbour_at(uint64_t end)
{
    HOLD(state_lock);
    const struct allocation *next = allocations_at_or_before(&process.allocations, end);
    return allocation_is_live(next) && next != allocations_at_or_before(&process.allocations, end - 1);
}

void memory_note_launch(const struct checked_launch *launch, uint64_t number, CUstream stream)
{
    stream_order_note_launch(launch, number, stream);
    HOLD(state_lock);
    writers_note_launch(launch, number);
}

void memory_note_unchecked_writes(void)
{
    shadows_distrust_all();
    HOLD(state_lock);
    writers_note_launch(NULL, process.launches);
}

const char *memory_gap(void)
{
    return shadows_are_lacking() ? "init leaves out allocations that there is no device memory to shadow"
                                 : nvtx_gap();
}

void memory_end_context(CUcontext context)
{
    const struct host_stack *stack = host_stack_capture();
    stream_order_end_context(context);
    HOLD(state_lock);
    flights_end_context(context);
    leaks_report(context);
    quarantine_end_context(context);
    for (struct allocation *each = process.allocations.live; each; each = each->next) {
        if (each->context != context)
            continue;
        memory_count(each, -1);
        shadow_retire(each);
    }
    allocations_free_owned(&process.allocations, context, process.launches, stack);
}

void memory_end_process(void)
{
    leaks_report(NULL);
}
