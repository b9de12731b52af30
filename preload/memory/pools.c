#include "preload/memory/pools.h"

#include "preload/memory/findings.h"
#include "preload/memory/flights.h"
#include "preload/memory/hooks.h"
#include "preload/memory/shadow.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <inttypes.h>

static struct allocations *const all = &process.allocations;

/* Before the program's first driver call there is no memory to tell of, and it is too early to start. */
bool pools_are_tracked(void)
{
    return driver.cuCtxGetCurrent && process_is_checking() && process.options.pools == POOLS_ON;
}

static bool is_in_layer(int layer, uint64_t address)
{
    if (!pools_are_tracked())
        return false;
    HOLD(state_lock);
    return layers_any(&all->layers, layer, address, address + 1);
}

bool pools_is_device_memory(uint64_t address)
{
    return is_in_layer(0, address);
}

bool pools_is_carved(uint64_t address)
{
    return is_in_layer(1, address);
}

/* Starts a function that changes the map. Events are described by what the change may be about to replace. */
#define BEGIN_CHANGE(stack)                                \
    const struct host_stack *stack = host_stack_capture(); \
    contexts_make_room();                                  \
    HOLD(state_lock);                                      \
    watch_take_events()

static bool complain(const char *call, const char *problem, uint64_t address, const struct allocation *buffer,
                     const struct host_stack *stack)
{
    if (!call)
        return false;
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "%s was given %s", call, problem);
    text_format(&detail, "at 0x%" PRIx64 "%s", address, buffer ? "; see " : "");
    if (buffer)
        text_add_buffer(&detail, buffer);
    host_finding_add((struct host_finding){FINDING_API, SEVERITY_WARNING, text_string(&message),
                                           text_string(&detail), .stack = stack, .buffer = buffer,
                                           .address = address});
    return false;
}

/* A graph goes on using its blocks whatever is given out later, so those that meet become one. */
static void cover_graphs_blocks(struct allocation *wanted)
{
    uint64_t base = wanted->base, end = allocation_end(wanted);
    const struct allocation *old;
    for (uint64_t at = base; (old = layers_first(&all->layers, wanted->layer, at, allocation_end(wanted)));
         at = allocation_end(old)) {
        if (!old->is_in_graph || !allocation_is_live(old))
            continue;
        base = old->base < base ? old->base : base;
        end = allocation_end(old) > end ? allocation_end(old) : end;
        wanted->is_in_graph = true;
    }
    wanted->base = base;
    wanted->size = end - base;
}

/* A block that is missing from a pool would be a false alarm, so the pool ends instead. */
static void add(struct allocation wanted)
{
    wanted.kind = ALLOCATION_BLOCK;
    cover_graphs_blocks(&wanted);
    struct allocation *owner = layers_any(&all->layers, wanted.layer - 1, wanted.base, wanted.base + 1);
    if (!allocations_add(all, wanted, process.launches) && owner)
        allocations_set_pool(all, owner, false, process.launches);
}

static const struct allocation *live_overlap(int layer, uint64_t base, uint64_t size)
{
    const struct allocation *old;
    for (uint64_t at = base; (old = layers_first(&all->layers, layer, at, base + size));
         at = allocation_end(old))
        if (allocation_is_live(old) && !old->is_in_graph && (old->base != base || old->size != size))
            return old;
    return NULL;
}

static bool is_inside_graphs_block(uint64_t base, uint64_t size)
{
    const struct allocation *around = allocations_around(all, base, size);
    return around && around->is_in_graph;
}

bool pools_declare(const char *call, uint64_t base, uint64_t size, const char *name, bool is_pool)
{
    BEGIN_CHANGE(stack);
    if (!size || is_inside_graphs_block(base, size))
        return true;
    int layer = allocations_layer_for(all, base, size, is_pool);
    if (!layer)
        return complain(call, "a range that is not inside one allocation", base, allocations_root(all, base),
                        stack);
    const struct allocation *old = live_overlap(layer, base, size);
    if (old)
        complain(call, "a range that overlaps one in use", base, old, stack);
    /* What a queued kernel writes between the blocks could not be marked. */
    if (is_pool && flights_are_open())
        shadow_distrust_one(allocations_holding(all, base));
    add((struct allocation){.base = base,
                            .size = size,
                            .allocated_at = stack,
                            .name = (char *)name,
                            .is_pool = is_pool,
                            .layer = layer});
    return true;
}

static struct allocation *block_at(uint64_t base)
{
    struct allocation *block = allocations_starting_at(all, base, false);
    const struct allocation *pool = allocations_starting_at(all, base, true);
    return block && block->layer && (!pool || pool->layer < block->layer) ? block : NULL;
}

bool pools_resize_block(const char *call, uint64_t base, uint64_t size)
{
    BEGIN_CHANGE(stack);
    struct allocation *block = block_at(base);
    if (!block || !allocation_holds(layers_any(&all->layers, block->layer - 1, base, base + 1), base, size))
        return complain(call, "no block, or a size that does not fit", base, block, stack);
    if (!size) {
        allocations_forget(all, block, process.launches);
        return true;
    }
    AUTO_FREE char *name = block->name ? strdup(block->name) : NULL;
    add((struct allocation){.base = base,
                            .size = size,
                            .allocated_at = block->allocated_at,
                            .name = name,
                            .is_read_only = block->is_read_only,
                            .is_unreadable = block->is_unreadable,
                            .layer = block->layer});
    return true;
}

static bool judge_missing_block(const char *call, uint64_t base, const struct host_stack *stack)
{
    const struct allocation *found = allocations_at_or_before(all, base);
    if (!allocation_holds(found, base, 1))
        found = NULL;
    if (!found || !found->layer || found->base != base || allocation_is_live(found))
        return is_inside_graphs_block(base, 1) ||
               complain(call, "an address at which no block starts", base, found, stack);
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "double free by %s", call);
    text_add_buffer(&detail, found);
    host_finding_add((struct host_finding){FINDING_DOUBLE_FREE, SEVERITY_ERROR, text_string(&message),
                                           text_string(&detail), .stack = stack, .buffer = found,
                                           .address = base});
    return false;
}

static void retire(struct allocation *block, const struct host_stack *stack)
{
    block->is_in_graph |= captures_are_open();
    if (!block->is_in_graph)
        allocations_set_freed(all, block, process.launches, stack);
}

bool pools_retire_block(const char *call, uint64_t base, bool only_in_pool)
{
    BEGIN_CHANGE(stack);
    struct allocation *block = block_at(base);
    if (!block)
        return !base || judge_missing_block(call, base, stack);
    if (only_in_pool && !layers_any(&all->layers, block->layer - 1, base, base + 1)->is_pool)
        allocations_forget(all, block, process.launches);
    else
        retire(block, stack);
    return true;
}

static struct allocation *declared_pool(const char *call, uint64_t base, const struct host_stack *stack)
{
    struct allocation *pool = allocations_starting_at(all, base, true);
    if (pool && pool->layer)
        return pool;
    complain(call, "an address at which no pool starts", base, NULL, stack);
    return NULL;
}

bool pools_reset(const char *call, uint64_t base)
{
    BEGIN_CHANGE(stack);
    const struct allocation *pool = declared_pool(call, base, stack);
    struct allocation *block;
    for (uint64_t at = base;
         pool && (block = layers_first(&all->layers, pool->layer + 1, at, allocation_end(pool)));
         at = allocation_end(block))
        if (allocation_is_live(block))
            retire(block, stack);
    return pool;
}

/* Its allocation may have been freed first. */
bool pools_retire(const char *call, uint64_t base)
{
    BEGIN_CHANGE(stack);
    if (!allocations_holding(all, base))
        return true;
    struct allocation *pool = declared_pool(call, base, stack);
    if (!pool)
        return false;
    allocations_forget(all, pool, process.launches);
    return true;
}

static struct allocation *innermost(const char *call, uint64_t base, const struct host_stack *stack)
{
    struct allocation *found = allocations_around(all, base, 1);
    if (found && found->base == base)
        return found;
    complain(call, "an address at which nothing starts", base, found, stack);
    return NULL;
}

bool pools_set_name(const char *call, uint64_t base, const char *name)
{
    BEGIN_CHANGE(stack);
    struct allocation *found = innermost(call, base, stack);
    if (found && (name || found->kind != ALLOCATION_VARIABLE)) {
        free(found->name);
        found->name = name ? strdup(name) : NULL;
    }
    return found;
}

static void protect(struct allocation *allocation, uint8_t forbids)
{
    allocations_set_read_only(all, allocation, forbids & ACCESS_WRITES, process.launches);
    allocations_set_unreadable(all, allocation, forbids & ACCESS_READS, process.launches);
}

bool pools_protect(const char *call, uint64_t base, uint8_t forbids)
{
    BEGIN_CHANGE(stack);
    struct allocation *found = innermost(call, base, stack);
    if (found)
        protect(found, forbids);
    return found;
}

static bool is_protected_by_driver(const struct allocation *allocation)
{
    return allocation->is_read_only &&
           (allocation->kind == ALLOCATION_MAPPED || allocation->kind == ALLOCATION_REGISTERED);
}

void pools_unprotect_all(void)
{
    HOLD(state_lock);
    for (struct allocation *each = all->live; each; each = each->next)
        protect(each, is_protected_by_driver(each) ? ACCESS_WRITES : 0);
}

void pools_mark_written(uint64_t base, uint64_t size)
{
    struct box box = box_of_rows(base, 0, size, 1);
    shadow_mark_now(&box);
}

void pools_note_cached_block(uint64_t base, uint64_t size)
{
    BEGIN_CHANGE(stack);
    struct allocation *root = allocations_holding(all, base);
    if (!allocation_holds(root, base, size))
        return;
    allocations_set_pool(all, root, true, process.launches);
    add((struct allocation){
        .base = base, .size = size, .allocated_at = stack, .is_in_graph = captures_are_open(), .layer = 1});
}

void pools_note_cached_free(uint64_t base)
{
    BEGIN_CHANGE(stack);
    struct allocation *block = layers_any(&all->layers, 1, base, base + 1);
    if (allocation_is_live(block) && block->base == base)
        retire(block, stack);
}
