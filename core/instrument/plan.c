#include "core/instrument/plan.h"

void plan_release(struct plan *plan)
{
    arena_release(&plan->arena);
    free(plan->ptx);
    *plan = (struct plan){0};
}

struct device_bounds pointer_limits(const struct pointer_argument *argument, uint64_t pointer,
                                    struct device_bounds bounds)
{
    if (pointer % argument->alignment)
        bounds = (struct device_bounds){0};
    return (struct device_bounds){bounds.base - argument->before, bounds.end - argument->after};
}
