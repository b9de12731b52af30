#include "core/memory/allocations.h"

#include "core/memory/flat_view.h"

#include <utlist.h>

/* Frees and other changes can split a node, and cannot wait for the table to grow. */
enum { FIRST_CAPACITY = 4096, SPARE_NODES = 2 * RANGE_MIN_RESTING };
enum { MAX_FREED = 8192, MAX_GONE = 16384, NEARBY_BYTES = 1 << 16 };

/* Allocations that have left the layers, and that the table still has. */
struct removal {
    struct allocation *gone;
    uint64_t base, end;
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
    struct allocation *lists[] = {all->live, all->held, all->freed, all->gone};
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

const struct allocation *allocations_seen_by(const struct allocations *all, uint64_t address, uint64_t launch)
{
    const struct allocation *seen = allocations_at_or_before(all, address), *gone;
    if (launch > all->changed_after)
        return seen;
    bool is_old_enough = allocation_holds(seen, address, 1) && seen->made_after < launch;
    DL_FOREACH (all->gone, gone) {
        if (gone->made_after < launch && launch <= gone->gone_after && !gone->is_pool &&
            allocation_holds(gone, address, 1) && (!is_old_enough || gone->layer > seen->layer)) {
            seen = gone;
            is_old_enough = true;
        }
    }
    return seen;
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
    return found->forbids ? (struct device_bounds){0}
                          : (struct device_bounds){found->base, found->base + found->size};
}

/* ---- Changing ---- */

static void begin_change(struct allocations *all, uint64_t launch)
{
    all->changed_after = launch > all->changed_after ? launch : all->changed_after;
}

static void take_out_one(struct allocations *all, struct removal *removal, struct allocation *allocation)
{
    all->frees += allocation_is_live(allocation);
    removal->base = allocation->base < removal->base ? allocation->base : removal->base;
    removal->end = allocation_end(allocation) > removal->end ? allocation_end(allocation) : removal->end;
    layers_remove(&all->layers, allocation);
    delist(all, allocation);
    LL_PREPEND(removal->gone, allocation);
}

/* Takes out all that overlaps a range in one layer, and the blocks inside those. */
static void take_out(struct allocations *all, struct removal *removal, int layer, uint64_t base, uint64_t end)
{
    for (struct allocation *old; (old = layers_any(&all->layers, layer, base, end));) {
        take_out(all, removal, layer + 1, old->base, allocation_end(old));
        take_out_one(all, removal, old);
    }
}

/* A finding in a launch that is still queued may have to name it. */
static void remember_gone(struct allocations *all, struct allocation *allocation)
{
    allocation->gone_after = all->changed_after;
    DL_APPEND(all->gone, allocation);
    if (++all->gone_count <= MAX_GONE)
        return;
    struct allocation *oldest = all->gone;
    DL_DELETE(all->gone, oldest);
    all->gone_count--;
    oldest->next = NULL;
    free_list(oldest);
}

static void finish(struct allocations *all, struct removal *removal)
{
    flat_view_redraw(all, removal->base, removal->end);
    struct allocation *gone, *next;
    LL_FOREACH_SAFE (removal->gone, gone, next)
        remember_gone(all, gone);
}

void allocations_forget(struct allocations *all, struct allocation *allocation, uint64_t launch)
{
    begin_change(all, launch);
    struct removal removal = {.base = allocation->base, .end = allocation_end(allocation)};
    take_out(all, &removal, allocation->layer, removal.base, removal.end);
    finish(all, &removal);
}

/* Kernels have taken all of a block's owner for one buffer, unless that is a pool. */
static bool splits_a_buffer(const struct allocations *all, const struct allocation *block)
{
    const struct allocation *owner =
        block->layer ? layers_any(&all->layers, block->layer - 1, block->base, block->base + 1) : NULL;
    return owner && !owner->is_pool;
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
    begin_change(all, launch);
    all->frees += splits_a_buffer(all, &wanted);
    struct removal removal = {NULL, wanted.base, allocation_end(&wanted)};
    take_out(all, &removal, wanted.layer, wanted.base, end);
    *added = wanted;
    added->made_after = launch;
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
    take_out(all, &removal, allocation->layer + 1, removal.base, removal.end);
    bool changes_shape = removal.gone || allocation->is_pool;
    if (changes_shape && last_launch != RANGE_LIVE)
        begin_change(all, last_launch);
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

/* Queued launches keep a right that is taken away, and get one that is given. */
static void set_protection(struct allocations *all, struct allocation *allocation, bool *protection,
                           bool is_on, uint64_t launch)
{
    if (*protection == is_on)
        return;
    *protection = is_on;
    if (is_on) {
        begin_change(all, launch);
        flat_view_redraw(all, allocation->base, allocation_end(allocation));
    }
    allocations_refresh(all, allocation);
}

void allocations_set_read_only(struct allocations *all, struct allocation *allocation, bool is_read_only,
                               uint64_t launch)
{
    set_protection(all, allocation, &allocation->is_read_only, is_read_only, launch);
}

void allocations_set_unreadable(struct allocations *all, struct allocation *allocation, bool is_unreadable,
                                uint64_t launch)
{
    set_protection(all, allocation, &allocation->is_unreadable, is_unreadable, launch);
}

void allocations_set_pool(struct allocations *all, struct allocation *allocation, bool is_pool,
                          uint64_t launch)
{
    if (allocation->is_pool == is_pool)
        return;
    begin_change(all, launch);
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
