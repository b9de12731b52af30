#include "core/memory/allocations.h"

#include <utlist.h>

enum { FIRST_CAPACITY = 4096, MAX_FREED = 1024, NEARBY_BYTES = 1 << 16 };

static void forget(struct allocations *all, struct allocation *allocation)
{
    if (allocation->last_launch != RANGE_LIVE) {
        DL_DELETE(all->freed, allocation);
        all->freed_count--;
    }
    range_table_remove(&all->table, allocation->node);
    all->by_node[allocation->node] = NULL;
    free(allocation->name);
    free(allocation);
}

void allocations_release(struct allocations *all)
{
    all->table.mirrors = NULL;
    for (uint32_t node = 1; node < all->table.used; node++)
        if (all->by_node[node])
            forget(all, all->by_node[node]);
    range_table_release(&all->table);
    free(all->by_node);
    *all = (struct allocations){0};
}

uint32_t allocations_needed_capacity(const struct allocations *all)
{
    if (!range_table_is_full(&all->table))
        return 0;
    return all->table.capacity ? all->table.capacity * 2 : FIRST_CAPACITY;
}

bool allocations_grow(struct allocations *all, uint32_t capacity)
{
    struct allocation **by_node = reallocarray(all->by_node, capacity, sizeof(struct allocation *));
    if (!by_node)
        return false;
    all->by_node = by_node;
    for (uint32_t node = all->table.capacity; node < capacity; node++)
        by_node[node] = NULL;
    return range_table_grow(&all->table, capacity);
}

struct allocation *allocations_at_or_before(const struct allocations *all, uint64_t address)
{
    uint32_t node = range_table_find(&all->table, address);
    return node ? all->by_node[node] : NULL;
}

struct allocation *allocations_after(const struct allocations *all, uint64_t address)
{
    return all->table.nodes ? all->by_node[all->table.nodes[range_table_find(&all->table, address)].next[0]]
                            : NULL;
}

static bool is_live(const struct allocation *allocation)
{
    return allocation && allocation->last_launch == RANGE_LIVE;
}

struct allocation *allocations_holding(const struct allocations *all, uint64_t address)
{
    struct allocation *found = allocations_at_or_before(all, address);
    return is_live(found) && address - found->base < found->size ? found : NULL;
}

struct device_bounds allocations_bounds_for(const struct allocations *all, uint64_t pointer)
{
    const struct allocation *found = allocations_at_or_before(all, pointer);
    if (!is_live(found) || pointer - found->base > found->size) {
        found = allocations_after(all, pointer);
        if (!is_live(found) || found->base - pointer > NEARBY_BYTES)
            return (struct device_bounds){0};
    }
    return (struct device_bounds){found->base, found->base + found->size};
}

/* A kernel that has yet to run may still use a pooled block that the table has no more room for. */
static void evict(struct allocations *all, struct allocation *allocation)
{
    if (allocation->kind == ALLOCATION_POOLED && !is_live(allocation)) {
        uint64_t end = allocation->base + allocation->size;
        if (!all->reused_end || allocation->base < all->reused_base)
            all->reused_base = allocation->base;
        all->reused_end = end > all->reused_end ? end : all->reused_end;
        if (allocation->last_launch > all->reused_launch)
            all->reused_launch = allocation->last_launch;
        if (all->on_reuse)
            all->on_reuse(all);
    }
    all->frees += is_live(allocation);
    forget(all, allocation);
}

struct allocation *allocations_add(struct allocations *all, struct allocation wanted)
{
    if (!wanted.base || !wanted.size || range_table_is_full(&all->table))
        return NULL;
    struct allocation *added = malloc(sizeof *added), *old;
    if (!added)
        return NULL;
    uint64_t last = wanted.base + wanted.size + wanted.guard - 1;
    while ((old = allocations_at_or_before(all, last)) && old->base + old->size > wanted.base)
        evict(all, old);
    while (all->freed && all->freed_count > MAX_FREED)
        evict(all, all->freed);

    *added = wanted;
    added->name = wanted.name ? strdup(wanted.name) : NULL;
    added->number = wanted.kind == ALLOCATION_VARIABLE ? 0 : ++all->numbered;
    added->last_launch = RANGE_LIVE;
    added->node =
        range_table_insert(&all->table, (struct range_node){.base = wanted.base,
                                                            .size = wanted.size,
                                                            .last_launch = RANGE_LIVE,
                                                            .guard = wanted.guard,
                                                            .adjoins = wanted.kind == ALLOCATION_ADJOINING});
    all->by_node[added->node] = added;
    return added;
}

void allocations_set_freed(struct allocations *all, struct allocation *allocation, uint64_t last_launch,
                           const void *freed_at)
{
    if (!is_live(allocation)) {
        DL_DELETE(all->freed, allocation);
        all->freed_count--;
    }
    allocation->last_launch = last_launch;
    allocation->freed_at = freed_at;
    all->frees++;
    if (!is_live(allocation)) {
        DL_APPEND(all->freed, allocation);
        all->freed_count++;
    }
    range_table_set_last_launch(&all->table, allocation->node, last_launch);
}

void allocations_free_owned(struct allocations *all, const void *owner, uint64_t last_launch,
                            const void *freed_at)
{
    for (uint32_t node = 1; node < all->table.used; node++) {
        struct allocation *allocation = all->by_node[node];
        if (is_live(allocation) && (allocation->context == owner || allocation->program == owner))
            allocations_set_freed(all, allocation, last_launch, freed_at);
    }
}
