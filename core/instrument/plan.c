#include "core/instrument/plan.h"

#include "core/session/names.h"

void plan_release(struct plan *plan)
{
    arena_release(&plan->arena);
    free(plan->ptx);
    *plan = (struct plan){0};
}

/* As signed numbers. Those for a 32-bit index have it in their low halves. */
static struct device_bounds index_limits(const struct pointer_argument *argument,
                                         struct device_bounds offsets, struct device_bounds previous)
{
    struct device_bounds range =
        argument->index_type == PTX_S32   ? (struct device_bounds){INT32_MIN, INT32_MAX}
        : argument->index_type == PTX_U32 ? (struct device_bounds){0, UINT32_MAX}
                                          : (struct device_bounds){INT64_MIN, INT64_MAX};
    if (argument->shares_index)
        range = previous;
    int64_t low = (int64_t)(offsets.base + (1U << argument->index_shift) - 1) >> argument->index_shift;
    int64_t high = (int64_t)offsets.end >> argument->index_shift;
    low = low > (int64_t)range.base ? low : (int64_t)range.base;
    high = high < (int64_t)range.end ? high : (int64_t)range.end;
    return low <= high ? (struct device_bounds){low, high} : (struct device_bounds){1, 0};
}

struct device_bounds pointer_limits(const struct pointer_argument *argument, uint64_t pointer,
                                    struct device_bounds bounds, struct device_bounds previous)
{
    if (pointer % argument->alignment)
        bounds = (struct device_bounds){0};
    bounds = (struct device_bounds){bounds.base - argument->before, bounds.end - argument->after};
    return argument->index_type
               ? index_limits(argument, (struct device_bounds){bounds.base - pointer, bounds.end - pointer},
                              previous)
               : bounds;
}

bool location_is_users(const struct image_location *location)
{
    while (location && is_toolkit_file(location->file))
        location = location->inlined_at;
    return location;
}
