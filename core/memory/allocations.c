#include "core/memory/allocations.h"

#include "core/memory/flat_view.h"

#include <utlist.h>

/* Frees and other changes can split a node, and cannot wait for the table to grow. */
enum { FIRST_CAPACITY = 4096, SPARE_NODES = 2 * RANGE_MIN_RESTING };
enum { MAX_FREED = 8192, NEARBY_BYTES = 1 << 16 };

/* Allocations that have left the layers, and that the table still has. */
struct removal {
    struct allocation *gone;
    uint64_t base, end;
    bool is_harmless; /* queued launches will find what they would have */
};

static struct allocation **list_for(struct allocations *all, const struct allocation *allocation)
{
    return allocation_is_live(allocation) ? &all->live : allocation->is_held ? &all->held : &all->freed;
}

static void enlist(struct allocations *all, struct allocation *allocation)
{
    struct allocation **list = list_for(all, allocation);
    DL_APPEND(*list, allocation);
    all->freed_count += list == &all->freed;
}

static void delist(struct allocations *all, struct allocation *allocation)
{
    struct allocation **list = list_for(all, allocation);
    DL_DELETE(*list, allocation);
    all->freed_count -= list == &all->freed;
}

static void free_list(struct allocation *list)
{
    struct allocation *allocation, *next;
    LL_FOREACH_SAFE (list, allocation, next) {
        free(allocation->name);
        free(allocation);
    }
}

void allocations_release(struct allocations *all)
{
    struct allocation *lists[] = {all->live, all->held, all->freed};
    layers_release(&all->layers);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        free_list(lists[i]);
    range_table_release(&all->table);
    free(all->by_node);
    *all = (struct allocations){0};
}

uint32_t allocations_needed_capacity(const struct allocations *all)
{
    if (range_table_room(&all->table) > SPARE_NODES)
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

/* ---- Looking up ---- */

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

struct allocation *allocations_root(const struct allocations *all, uint64_t address)
{
    return layers_any(&all->layers, 0, address, address + 1);
}

struct allocation *allocations_holding(const struct allocations *all, uint64_t address)
{
    struct allocation *found = allocations_root(all, address);
    return allocation_is_live(found) ? found : NULL;
}

struct allocation *allocations_root_or_guard(const struct allocations *all, uint64_t address)
{
    struct allocation *found = allocations_root(all, address);
    if (found)
        return found;
    found = layers_last(&all->layers, 0, address > UINT16_MAX ? address - UINT16_MAX : 0, address);
    bool has_guard = found && (allocation_is_live(found) || found->is_held);
    return has_guard && address - allocation_end(found) < found->guard ? found : NULL;
}

struct device_bounds allocations_bounds_for(const struct allocations *all, uint64_t pointer)
{
    const struct range_node *nodes = all->table.nodes;
    if (!nodes)
        return (struct device_bounds){0};
    const struct range_node *found = &nodes[range_table_find(&all->table, pointer)];
    if (found->last_launch != RANGE_LIVE || pointer - found->base > found->size) {
        found = &nodes[found->next[0]];
        if (found->last_launch != RANGE_LIVE || found->base - pointer > NEARBY_BYTES)
            return (struct device_bounds){0};
    }
    return found->is_read_only ? (struct device_bounds){0}
                               : (struct device_bounds){found->base, found->base + found->size};
}

/* ---- Changing ---- */

/* Launches up to `launch` may use that range in ways that the table is about to forbid. */
static void excuse(struct allocations *all, const struct allocation *range, uint64_t launch)
{
    if (!launch)
        return;
    if (!all->reused_end || range->base < all->reused_base)
        all->reused_base = range->base;
    if (allocation_end(range) > all->reused_end)
        all->reused_end = allocation_end(range);
    if (launch > all->reused_launch)
        all->reused_launch = launch;
    if (all->on_reuse)
        all->on_reuse(all);
}

/* The driver's other frees wait for the kernels that are queued. */
static bool is_freed_without_waiting(const struct allocation *allocation)
{
    return allocation->layer || allocation->kind == ALLOCATION_POOLED || allocation->kind == ALLOCATION_GRAPH;
}

static void take_out_one(struct allocations *all, struct removal *removal, struct allocation *allocation,
                         uint64_t launch)
{
    if (is_freed_without_waiting(allocation) && !removal->is_harmless)
        excuse(all, allocation, allocation_is_live(allocation) ? launch : allocation->last_launch);
    all->frees += allocation_is_live(allocation);
    removal->base = allocation->base < removal->base ? allocation->base : removal->base;
    removal->end = allocation_end(allocation) > removal->end ? allocation_end(allocation) : removal->end;
    layers_remove(&all->layers, allocation);
    delist(all, allocation);
    LL_PREPEND(removal->gone, allocation);
}

/* Takes out all that overlaps a range in one layer, and the blocks inside those. */
static void take_out(struct allocations *all, struct removal *removal, int layer, uint64_t base, uint64_t end,
                     uint64_t launch)
{
    for (struct allocation *old; (old = layers_any(&all->layers, layer, base, end));) {
        take_out(all, removal, layer + 1, old->base, allocation_end(old), launch);
        take_out_one(all, removal, old, launch);
    }
}

static void finish(struct allocations *all, struct removal *removal)
{
    flat_view_redraw(all, removal->base, removal->end);
    free_list(removal->gone);
}

void allocations_forget(struct allocations *all, struct allocation *allocation, uint64_t launch)
{
    struct removal removal = {.base = allocation->base, .end = allocation_end(allocation)};
    take_out(all, &removal, allocation->layer, removal.base, removal.end, launch);
    finish(all, &removal);
}

/* Queued launches may take all of a block's owner for one buffer. */
static void excuse_owner(struct allocations *all, const struct allocation *block, uint64_t launch)
{
    const struct allocation *owner = layers_any(&all->layers, block->layer - 1, block->base, block->base + 1);
    if (!owner || owner->is_pool)
        return;
    excuse(all, owner, launch);
    all->frees++;
}

/* A caching allocator mostly gives out the very blocks that it took back. */
static bool replaces_its_like(const struct allocations *all, const struct allocation *wanted)
{
    const struct allocation *old = layers_any(&all->layers, wanted->layer, wanted->base, wanted->base + 1);
    return old && old->base == wanted->base && old->size == wanted->size && !wanted->written &&
           !wanted->is_pool && !wanted->is_read_only;
}

struct allocation *allocations_add(struct allocations *all, struct allocation wanted, uint64_t launch)
{
    uint64_t end = wanted.base + wanted.size + wanted.guard;
    if (!wanted.base || !wanted.size || end <= wanted.base || allocations_needed_capacity(all))
        return NULL;
    struct allocation *added = malloc(sizeof *added);
    if (!added)
        return NULL;
    while (all->freed && all->freed_count > MAX_FREED)
        allocations_forget(all, all->freed, launch);
    if (wanted.layer)
        excuse_owner(all, &wanted, launch);
    struct removal removal = {NULL, wanted.base, allocation_end(&wanted), replaces_its_like(all, &wanted)};
    take_out(all, &removal, wanted.layer, wanted.base, end, launch);
    *added = wanted;
    added->last_launch = RANGE_LIVE;
    if (layers_insert(&all->layers, added)) {
        added->name = wanted.name ? strdup(wanted.name) : NULL;
        added->number = wanted.kind == ALLOCATION_VARIABLE ? 0 : ++all->numbered;
        enlist(all, added);
    } else {
        free(added);
        added = NULL;
    }
    finish(all, &removal);
    return added;
}

void allocations_refresh(struct allocations *all, const struct allocation *allocation)
{
    all->frees++;
    flat_view_refresh(all, allocation->base, allocation_end(allocation));
}

void allocations_set_freed(struct allocations *all, struct allocation *allocation, uint64_t last_launch,
                           const void *freed_at)
{
    struct removal removal = {.base = allocation->base, .end = allocation_end(allocation)};
    take_out(all, &removal, allocation->layer + 1, removal.base, removal.end, 0);
    bool changes_shape = removal.gone || allocation->is_pool;
    delist(all, allocation);
    allocation->last_launch = last_launch;
    allocation->freed_at = freed_at;
    allocation->is_pool = false;
    allocation->is_held &= last_launch != RANGE_LIVE;
    enlist(all, allocation);
    if (changes_shape)
        finish(all, &removal);
    allocations_refresh(all, allocation);
}

void allocations_set_held(struct allocations *all, struct allocation *allocation, bool is_held)
{
    delist(all, allocation);
    allocation->is_held = is_held;
    enlist(all, allocation);
    flat_view_refresh(all, allocation->base, allocation_end(allocation));
}

/* Freeing one takes its blocks, which are younger, off the list too. */
void allocations_free_owned(struct allocations *all, const void *owner, uint64_t last_launch,
                            const void *freed_at)
{
    for (struct allocation *kept = NULL, *next; (next = kept ? kept->next : all->live);) {
        if (next->context == owner || next->program == owner) {
            next->has_ended_with_context = next->context == owner;
            allocations_set_freed(all, next, last_launch, freed_at);
        } else {
            kept = next;
        }
    }
}

void allocations_set_read_only(struct allocations *all, struct allocation *allocation, bool is_read_only,
                               uint64_t launch)
{
    if (allocation->is_read_only == is_read_only)
        return;
    if (is_read_only)
        excuse(all, allocation, launch);
    allocation->is_read_only = is_read_only;
    allocations_refresh(all, allocation);
}

void allocations_set_pool(struct allocations *all, struct allocation *allocation, bool is_pool,
                          uint64_t launch)
{
    if (allocation->is_pool == is_pool)
        return;
    excuse(all, allocation, launch);
    allocation->is_pool = is_pool;
    all->frees++;
    flat_view_redraw(all, allocation->base, allocation_end(allocation));
}

struct allocation *allocations_split(struct allocations *all, struct allocation *lower, uint64_t address)
{
    struct allocation *upper = malloc(sizeof *upper);
    if (!upper)
        return NULL;
    *upper = *lower;
    upper->base = address;
    upper->size = allocation_end(lower) - address;
    upper->name = NULL;
    upper->written = upper->shadow = upper->lacks_shadow = 0;
    lower->size -= upper->size;
    if (!layers_insert(&all->layers, upper)) {
        lower->size += upper->size;
        free(upper);
        return NULL;
    }
    DL_APPEND_ELEM(all->live, lower, upper);
    if (!upper->is_pool)
        flat_view_redraw(all, address, allocation_end(upper));
    allocations_refresh(all, upper);
    return upper;
}

void allocations_join(struct allocations *all, struct allocation *lower, struct allocation *upper,
                      uint64_t launch)
{
    allocations_set_pool(all, lower, lower->is_pool || upper->is_pool, launch);
    layers_remove(&all->layers, upper);
    delist(all, upper);
    lower->size += upper->size;
    bool had_shadow = lower->written || upper->written;
    lower->written = 0;
    if (had_shadow)
        allocations_refresh(all, lower);
    if (!upper->is_pool)
        flat_view_redraw(all, upper->base, allocation_end(upper));
    upper->next = NULL;
    free_list(upper);
}
