#include "core/memory/layers.h"

#include <search.h>

/* Ranges that overlap are equal. */
static int compare(const void *left, const void *right)
{
    const struct allocation *a = left, *b = right;
    return (a->base >= allocation_end(b)) - (allocation_end(a) <= b->base);
}

bool layers_insert(struct layers *layers, struct allocation *allocation)
{
    return tsearch(allocation, &layers->trees[allocation->layer], compare) != NULL;
}

void layers_remove(struct layers *layers, const struct allocation *allocation)
{
    tdelete(allocation, &layers->trees[allocation->layer], compare);
}

struct allocation *layers_any(const struct layers *layers, int layer, uint64_t base, uint64_t end)
{
    if (layer >= LAYER_COUNT || !layers->trees[layer] || base >= end)
        return NULL;
    struct allocation *const *found =
        tfind(&(struct allocation){.base = base, .size = end - base}, &layers->trees[layer], compare);
    return found ? *found : NULL;
}

struct allocation *layers_first(const struct layers *layers, int layer, uint64_t base, uint64_t end)
{
    struct allocation *first = NULL;
    for (struct allocation *lower; (lower = layers_any(layers, layer, base, end)); end = lower->base)
        first = lower;
    return first;
}

struct allocation *layers_last(const struct layers *layers, int layer, uint64_t base, uint64_t end)
{
    struct allocation *last = NULL;
    for (struct allocation *higher; (higher = layers_any(layers, layer, base, end));
         base = allocation_end(higher))
        last = higher;
    return last;
}

struct allocation *layers_top(const struct layers *layers, uint64_t address, uint64_t *until)
{
    for (int layer = LAYER_COUNT; layer-- > 0;) {
        struct allocation *first = layers_first(layers, layer, address, *until);
        if (first && first->base <= address) {
            *until = allocation_end(first) < *until ? allocation_end(first) : *until;
            return first;
        }
        if (first)
            *until = first->base;
    }
    return NULL;
}
