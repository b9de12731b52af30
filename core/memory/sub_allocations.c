/* Where the blocks of a program's own allocator go in the map. */
#include "core/memory/allocations.h"

/* The innermost at `address` unless that is a pool. A launch has just had this part of the table in the
 * cache. */
static struct allocation *shown_at(const struct allocations *all, uint64_t address)
{
    uint32_t node = all->is_incomplete ? 0 : range_table_find(&all->table, address);
    return node && address - all->table.nodes[node].base < all->table.nodes[node].size ? all->by_node[node]
                                                                                       : NULL;
}

struct allocation *allocations_around(const struct allocations *all, uint64_t base, uint64_t size)
{
    struct allocation *shown = shown_at(all, base);
    if (allocation_is_live(shown) && allocation_holds(shown, base, size))
        return shown;
    for (int layer = LAYER_COUNT; layer-- > 0;) {
        struct allocation *found = layers_any(&all->layers, layer, base, base + 1);
        if (allocation_is_live(found) && allocation_holds(found, base, size))
            return found;
    }
    return NULL;
}

struct allocation *allocations_starting_at(const struct allocations *all, uint64_t base, bool is_pool)
{
    for (int layer = LAYER_COUNT; layer-- > 0;) {
        struct allocation *found = layers_any(&all->layers, layer, base, base + 1);
        if (allocation_is_live(found) && found->base == base && found->is_pool == is_pool)
            return found;
    }
    return NULL;
}

int allocations_layer_for(const struct allocations *all, uint64_t base, uint64_t size, bool is_pool)
{
    const struct allocation *around = size ? allocations_around(all, base, size) : NULL;
    if (!around)
        return 0;
    /* A pool that is declared again replaces itself, and not the block that fills it. */
    const struct allocation *same = allocations_starting_at(all, base, is_pool);
    if (same && same->layer && same->size == size && (is_pool || same == around))
        return same->layer;
    return around->layer + 1 < LAYER_COUNT ? around->layer + 1 : around->layer;
}
