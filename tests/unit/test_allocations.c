#include "core/memory/allocations.h"
#include "suite.h"

enum { SPACE = 400, STEPS = 4000, SHADOWS = 1 << 20, MILLION = 1000000 };

static struct allocations all;

static struct allocation *add(struct allocation wanted, uint64_t launch)
{
    uint32_t capacity = allocations_needed_capacity(&all);
    struct allocation *added =
        !capacity || allocations_grow(&all, capacity) ? allocations_add(&all, wanted, launch) : NULL;
    if (!added)
        ck_abort_msg("no room");
    return added;
}

/* ---- A plain model: in each layer, an owner for each byte ---- */

struct thing {
    uint64_t base, end, last_launch, written;
    int layer;
    bool is_pool, is_read_only;
};

static struct thing things[STEPS + 1], *owners[LAYER_COUNT][SPACE + 1];
static unsigned seed;
static uint64_t launches;

static uint64_t below(uint64_t limit)
{
    return rand_r(&seed) % limit;
}

static void paint(struct thing *owner, int layer, uint64_t base, uint64_t end)
{
    for (uint64_t at = base; at < end; at++)
        owners[layer][at] = owner;
}

static void erase(int layer, uint64_t base, uint64_t end)
{
    for (uint64_t at = base; at < end && layer < LAYER_COUNT; at++) {
        const struct thing *old = owners[layer][at];
        if (!old)
            continue;
        erase(layer + 1, old->base, old->end);
        paint(NULL, layer, old->base, old->end);
    }
}

static struct thing *top_at(uint64_t address)
{
    for (int layer = LAYER_COUNT; layer-- > 0;)
        if (owners[layer][address])
            return owners[layer][address];
    return NULL;
}

static struct allocation *twin_of(const struct thing *thing)
{
    return layers_any(&all.layers, thing->layer, thing->base, thing->base + 1);
}

static void add_both(struct thing *thing)
{
    thing->last_launch = RANGE_LIVE;
    erase(thing->layer, thing->base, thing->end);
    paint(thing, thing->layer, thing->base, thing->end);
    add((struct allocation){.base = thing->base,
                            .size = thing->end - thing->base,
                            .kind = thing->layer ? ALLOCATION_BLOCK : ALLOCATION_DEVICE,
                            .written = thing->written,
                            .is_pool = thing->is_pool,
                            .layer = thing->layer},
        launches);
}

static void add_root(struct thing *fresh, uint64_t step)
{
    uint64_t size = 1 + below(80), base = 1 + below(SPACE - size);
    *fresh = (struct thing){base, base + size, .written = below(2) * step * SHADOWS};
    add_both(fresh);
}

static void add_block(struct thing *fresh, const struct thing *owner)
{
    uint64_t size = 1 + below(owner->end - owner->base) / (1 + below(3));
    uint64_t base = owner->base + below(owner->end - owner->base - size + 1);
    *fresh = (struct thing){base, base + size, .layer = owner->layer + 1, .is_pool = below(4) == 0};
    add_both(fresh);
}

static void split(struct thing *fresh, struct thing *lower, uint64_t address)
{
    if (lower->layer || address == lower->base || (owners[1][address] && owners[1][address]->base < address))
        return;
    ck_assert(allocations_split(&all, twin_of(lower), address));
    *fresh = *lower;
    fresh->written = 0;
    fresh->base = lower->end = address;
    paint(fresh, 0, fresh->base, fresh->end);
}

static void join(struct thing *lower)
{
    const struct thing *upper = owners[0][lower->end];
    if (lower->layer || !upper || upper->last_launch != RANGE_LIVE ||
        upper->is_read_only != lower->is_read_only)
        return;
    allocations_join(&all, twin_of(lower), twin_of(upper), launches);
    lower->end = upper->end;
    lower->written = 0;
    lower->is_pool |= upper->is_pool;
    paint(lower, 0, lower->base, lower->end);
}

static void change_both(uint64_t step)
{
    uint64_t address = below(SPACE);
    struct thing *fresh = &things[step], *old = below(2) ? top_at(address) : owners[below(2)][address];
    unsigned choice = below(16);
    if (!old || old->last_launch != RANGE_LIVE) {
        if (choice < 6)
            add_root(fresh, step);
    } else if (choice < 7 && old->layer + 1 < LAYER_COUNT) {
        add_block(fresh, old);
    } else if (choice < 8) {
        allocations_set_freed(&all, twin_of(old), old->last_launch = step, NULL);
        erase(old->layer + 1, old->base, old->end);
        old->is_pool = false;
    } else if (choice < 9) {
        allocations_forget(&all, twin_of(old), launches);
        erase(old->layer, old->base, old->end);
    } else if (choice < 10) {
        allocations_set_pool(&all, twin_of(old), old->is_pool = !old->is_pool, launches);
    } else if (choice < 11) {
        allocations_set_read_only(&all, twin_of(old), old->is_read_only = below(3) == 0, launches);
    } else if (choice < 13) {
        split(fresh, old, address);
    } else {
        join(old);
    }
}

/* What a kernel should find for an access; all zeroes for nothing. */
static struct range_node expected_at(uint64_t address)
{
    const struct thing *top = top_at(address), *root = owners[0][address];
    if (!top || top->is_pool)
        return (struct range_node){0};
    uint64_t base = address, end = address;
    while (top_at(base - 1) == top)
        base--;
    while (top_at(end) == top)
        end++;
    struct range_node node = {.base = base, .size = end - base, .last_launch = top->last_launch};
    node.written = root->written ? root->written + base - root->base : 0;
    for (int layer = 0; layer <= top->layer; layer++)
        node.forbids |= owners[layer][address]->is_read_only ? ACCESS_WRITES : 0;
    return node;
}

static bool agrees_at(uint64_t address)
{
    struct range_node wanted = expected_at(address);
    struct range_node found = all.table.nodes[range_table_find(&all.table, address)];
    const struct allocation *root = allocations_root(&all, address);
    if ((root ? root->base : 0) != (owners[0][address] ? owners[0][address]->base : 0))
        return false;
    if (address - found.base >= found.size)
        return !wanted.size;
    struct device_bounds bounds = allocations_bounds_for(&all, address);
    bool has_bounds = bounds.base <= address && address < bounds.end;
    return found.base == wanted.base && found.size == wanted.size &&
           found.last_launch == wanted.last_launch && found.written == wanted.written &&
           found.forbids == wanted.forbids &&
           has_bounds == (wanted.last_launch == RANGE_LIVE && !wanted.forbids) &&
           allocations_at_or_before(&all, address) == twin_of(top_at(address));
}

START_TEST(agrees_with_an_owner_for_each_byte)
{
    seed = _i;
    launches = 0;
    add_root(&things[0], 0);
    for (uint64_t step = 1; step <= STEPS; step++) {
        launches = step;
        change_both(step);
        for (uint64_t address = 1 + below(7); address < SPACE; address += 7)
            if (!agrees_at(address))
                ck_abort_msg("step %d, address %d", (int)step, (int)address);
    }
    ck_assert(!all.is_incomplete);
    allocations_release(&all);
}

/* As a kernel goes back in time; see find.cuh. */
static struct range_node seen_by(uint64_t launch, uint64_t address)
{
    const struct range_node *nodes = all.table.nodes, *at = &nodes[range_table_find(&all.table, address)];
    while (launch <= at->made_after)
        for (at = &nodes[at->past]; at->next[0] && nodes[at->next[0]].base <= address;)
            at = &nodes[at->next[0]];
    return address - at->base < at->size ? *at : (struct range_node){0};
}

/* Blocks come and go in a pool, and in a plain buffer beside it. */
START_TEST(shows_each_queued_launch_the_blocks_of_its_time)
{
    enum { QUEUED = 50 };
    static struct range_node views[QUEUED][SPACE];
    seed = _i;
    launches = 0;
    things[0] = (struct thing){1, SPACE / 2, .is_pool = true};
    things[1] = (struct thing){SPACE / 2, SPACE, .is_pool = false};
    add_both(&things[0]);
    add_both(&things[1]);
    for (uint64_t step = 2; step <= STEPS; step++) {
        struct thing *old = owners[1][below(SPACE)];
        if (old && old->last_launch == RANGE_LIVE && below(2)) {
            allocations_set_freed(&all, twin_of(old), old->last_launch = launches, NULL);
        } else if (old && below(2)) {
            allocations_forget(&all, twin_of(old), launches);
            erase(1, old->base, old->end);
        } else {
            uint64_t size = 1 + below(30), base = things[below(2)].base + below(SPACE / 2 - size);
            things[step] = (struct thing){base, base + size, .layer = 1};
            add_both(&things[step]);
        }
        if (below(3))
            continue;
        launches++;
        for (uint64_t address = 1; address < SPACE; address++)
            views[launches % QUEUED][address] = expected_at(address);
        uint64_t launch = launches - below(launches < QUEUED ? launches : QUEUED);
        for (uint64_t address = 1; address < SPACE; address++) {
            struct range_node wanted = views[launch % QUEUED][address], seen = seen_by(launch, address);
            if (seen.base != wanted.base || seen.size != wanted.size ||
                (launch <= seen.last_launch) != (launch <= wanted.last_launch))
                ck_abort_msg("step %d, launch %d, address %d", (int)step, (int)launch, (int)address);
        }
    }
    allocations_release(&all);
}

/* ---- Single cases ---- */

START_TEST(gives_a_neighbours_bounds_to_end_and_one_based_pointers)
{
    const uint64_t base = 1 << 20;
    add((struct allocation){.base = base, .size = 100, .guard = 28}, 0);
    ck_assert_uint_eq(allocations_bounds_for(&all, base + 100).base, base);
    ck_assert_uint_eq(allocations_bounds_for(&all, base - 4).end, base + 100);
    ck_assert_uint_eq(allocations_bounds_for(&all, base + 101).end, 0);
    ck_assert_ptr_nonnull(allocations_root_or_guard(&all, base + 127));
    ck_assert_ptr_null(allocations_root_or_guard(&all, base + 128));
    allocations_release(&all);
}

START_TEST(names_a_replaced_block_for_the_launches_that_had_it)
{
    struct allocation *old =
        add((struct allocation){.base = 1000, .size = 500, .kind = ALLOCATION_POOLED}, 0);
    allocations_set_freed(&all, old, 7, NULL);
    add((struct allocation){.base = 1100, .size = 10, .kind = ALLOCATION_POOLED}, 9);
    ck_assert_uint_eq(allocations_seen_by(&all, 1100, 7)->size, 500);
    ck_assert_uint_eq(allocations_seen_by(&all, 1100, 10)->size, 10);
    allocations_release(&all);
}

START_TEST(forgets_old_frees_but_not_those_that_are_held)
{
    enum { MANY = 20000 };
    for (uint64_t i = 1; i <= MANY; i++) {
        struct allocation *added = add((struct allocation){.base = 16 * i, .size = 8}, 0);
        allocations_set_freed(&all, added, 0, NULL);
        allocations_set_held(&all, added, i == 1);
    }
    ck_assert(allocations_root(&all, 16)->is_held);
    ck_assert_uint_ne(all.table.nodes[range_table_find(&all.table, 16)].guard, 0);
    ck_assert_ptr_null(allocations_root(&all, 32));
    ck_assert_uint_lt(all.table.capacity, MANY);
    allocations_release(&all);
}

static uint32_t nodes_changed(const struct range_node *before, const struct range_node *after)
{
    uint32_t count = 0;
    for (uint32_t node = 0; node < all.table.capacity; node++)
        count += memcmp(&before[node], &after[node], sizeof *before) != 0;
    return count;
}

START_TEST(holds_a_million_and_changes_only_a_few_nodes_for_one_more)
{
    for (uint64_t i = 1; i <= MILLION; i++)
        add((struct allocation){.base = 16 * i, .size = 8}, 0);
    ck_assert_uint_eq(allocations_holding(&all, 16 * 777777 + 7)->number, 777777);
    size_t bytes = all.table.capacity * sizeof(struct range_node);
    AUTO_FREE struct range_node *before = calloc(1, bytes), *mirrored = calloc(1, bytes);
    struct range_mirror mirror = {mirrored, NULL};
    range_table_attach(&all.table, &mirror);
    memcpy(before, mirrored, bytes);
    allocations_set_freed(&all, add((struct allocation){.base = 16 * 5000 + 8, .size = 8}, 0), 3, NULL);
    uint32_t changed = nodes_changed(before, mirrored);
    ck_assert(changed >= 2 && changed <= 2 + RANGE_LEVELS);
    allocations_release(&all);
}

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, agrees_with_an_owner_for_each_byte, 1, 9);
    tcase_add_test(tests, gives_a_neighbours_bounds_to_end_and_one_based_pointers);
    tcase_add_loop_test(tests, shows_each_queued_launch_the_blocks_of_its_time, 1, 5);
    tcase_add_test(tests, names_a_replaced_block_for_the_launches_that_had_it);
    tcase_add_test(tests, forgets_old_frees_but_not_those_that_are_held);
    tcase_add_test(tests, holds_a_million_and_changes_only_a_few_nodes_for_one_more);
}
