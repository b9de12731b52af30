#include "core/memory/layers.h"

void layers_release(struct layers *layers)
{
    for (int layer = 0; layer < LAYER_COUNT; layer++)
        address_index_release(&layers->by_base[layer]);
}

bool layers_insert(struct layers *layers, struct allocation *allocation)
{
    return address_index_put(&layers->by_base[allocation->layer], allocation->base, (uintptr_t)allocation);
}

void layers_remove(struct layers *layers, const struct allocation *allocation)
{
    address_index_remove(&layers->by_base[allocation->layer], allocation->base, (uintptr_t)allocation);
}

static bool may_have_any(const struct layers *layers, int layer, uint64_t base, uint64_t end)
{
    return layer < LAYER_COUNT && layers->by_base[layer].count && base < end;
}

struct allocation *layers_last(const struct layers *layers, int layer, uint64_t base, uint64_t end)
{
    if (!may_have_any(layers, layer, base, end))
        return NULL;
    struct allocation *last = (void *)address_index_at_or_before(&layers->by_base[layer], end - 1);
    return last && allocation_end(last) > base ? last : NULL;
}

struct allocation *layers_any(const struct layers *layers, int layer, uint64_t base, uint64_t end)
{
    return layers_last(layers, layer, base, end);
}

struct allocation *layers_first(const struct layers *layers, int layer, uint64_t base, uint64_t end)
{
    if (!may_have_any(layers, layer, base, end))
        return NULL;
    struct allocation *first = layers_last(layers, layer, base, base + 1);
    if (!first)
        first = (void *)address_index_after(&layers->by_base[layer], base);
    return first && first->base < end ? first : NULL;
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
