#include "core/memory/range_table.h"

#include <utlist.h>

/* Stores to one member of a node, in the table and in its mirrors. */
#define PUBLISH(table, node, member, value)                                                               \
    do {                                                                                                  \
        (table)->nodes[node].member = (value);                                                            \
        for (struct range_mirror *mirror = (table)->mirrors; mirror; mirror = mirror->next)               \
            __atomic_store_n(&mirror->nodes[node].member, (table)->nodes[node].member, __ATOMIC_RELEASE); \
    } while (0)

void range_table_release(struct range_table *table)
{
    free(table->nodes);
    free(table->resting);
    address_index_release(&table->index);
    *table = (struct range_table){0};
}

uint32_t range_table_room(const struct range_table *table)
{
    return table->capacity - table->used + table->resting_count;
}

bool range_table_grow(struct range_table *table, uint32_t capacity)
{
    struct range_table larger = *table;
    larger.capacity = capacity;
    larger.nodes = calloc(capacity, sizeof *larger.nodes);
    larger.resting = calloc(capacity, sizeof *larger.resting);
    if (!larger.nodes || !larger.resting) {
        free(larger.nodes);
        free(larger.resting);
        return false;
    }
    if (table->nodes)
        memcpy(larger.nodes, table->nodes, table->used * sizeof *table->nodes);
    for (uint32_t i = 0; i < table->resting_count; i++)
        larger.resting[i] = table->resting[(table->resting_first + i) % table->capacity];
    larger.resting_first = 0;
    larger.used = table->used ? table->used : 1;
    larger.mirrors = NULL;
    free(table->nodes);
    free(table->resting);
    *table = larger;
    return true;
}

void range_table_attach(struct range_table *table, struct range_mirror *mirror)
{
    memcpy(mirror->nodes, table->nodes, table->used * sizeof *table->nodes);
    LL_PREPEND(table->mirrors, mirror);
}

void range_table_detach(struct range_table *table, struct range_mirror *mirror)
{
    struct range_mirror **link = &table->mirrors;
    while (*link && *link != mirror)
        link = &(*link)->next;
    if (*link)
        *link = mirror->next;
}

/* At each level, the last node that starts at or before `address`. */
static void find_path(const struct range_table *table, uint64_t address, uint32_t path[RANGE_LEVELS])
{
    const struct range_node *nodes = table->nodes;
    uint32_t at = 0;
    for (int level = RANGE_LEVELS; level-- > 0;) {
        while (nodes && nodes[at].next[level] && nodes[nodes[at].next[level]].base <= address)
            at = nodes[at].next[level];
        path[level] = at;
    }
}

uint32_t range_table_find(const struct range_table *table, uint64_t address)
{
    if (!table->has_lost_index)
        return address_index_at_or_before(&table->index, address);
    uint32_t path[RANGE_LEVELS];
    find_path(table, address, path);
    return path[0];
}

/* One node in four reaches each next level. */
static int random_height(struct range_table *table)
{
    table->random = table->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    int height = 1 + __builtin_clzll(table->random | 1) / 2;
    return height < RANGE_LEVELS ? height : RANGE_LEVELS;
}

static uint32_t take_node(struct range_table *table)
{
    if (table->resting_count <= RANGE_MIN_RESTING && table->used < table->capacity)
        return table->used++;
    uint32_t node = table->resting[table->resting_first];
    table->resting_first = (table->resting_first + 1) % table->capacity;
    table->resting_count--;
    return node;
}

static void put_node(struct range_table *table, uint32_t node, struct range_node range)
{
    table->nodes[node] = range;
    for (struct range_mirror *mirror = table->mirrors; mirror; mirror = mirror->next)
        mirror->nodes[node] = range;
}

static void rest(struct range_table *table, uint32_t node)
{
    table->resting[(table->resting_first + table->resting_count++) % table->capacity] = node;
}

uint32_t range_table_insert(struct range_table *table, struct range_node range)
{
    uint32_t path[RANGE_LEVELS], node = take_node(table);
    int height = random_height(table);
    if (height == 1)
        path[0] = range_table_find(table, range.base);
    else
        find_path(table, range.base, path);
    if (!table->has_lost_index)
        table->has_lost_index = !address_index_put(&table->index, range.base, node);
    for (int level = 0; level < RANGE_LEVELS; level++)
        range.next[level] = level < height ? table->nodes[path[level]].next[level] : 0;
    put_node(table, node, range);
    for (int level = 0; level < height; level++)
        PUBLISH(table, path[level], next[level], node);
    if (height > table->nodes[0].guard)
        PUBLISH(table, 0, guard, height);
    return node;
}

void range_table_remove(struct range_table *table, uint32_t node)
{
    uint32_t path[RANGE_LEVELS];
    find_path(table, table->nodes[node].base - 1, path);
    for (int level = RANGE_LEVELS; level-- > 0;)
        if (table->nodes[path[level]].next[level] == node)
            PUBLISH(table, path[level], next[level], table->nodes[node].next[level]);
    address_index_remove(&table->index, table->nodes[node].base, node);
    rest(table, node);
}

void range_table_update(struct range_table *table, uint32_t node, struct range_node range)
{
    PUBLISH(table, node, size, range.size);
    PUBLISH(table, node, guard, range.guard);
    PUBLISH(table, node, last_launch, range.last_launch);
    PUBLISH(table, node, written, range.written);
    PUBLISH(table, node, forbids, range.forbids);
}

/* ---- The past. A copy has no use for the higher levels, so two of them say when it was made. ---- */

static void forget_up_to(struct range_table *table, uint64_t launch)
{
    if (launch > table->nodes[0].written)
        PUBLISH(table, 0, written, launch);
}

static void forget_oldest_copy(struct range_table *table)
{
    uint32_t node = table->oldest_copy;
    const uint32_t *links = table->nodes[node].next;
    forget_up_to(table, (uint64_t)links[3] << 32 | links[2]);
    table->oldest_copy = links[1];
    table->copy_count--;
    rest(table, node);
}

static uint32_t add_copy(struct range_table *table, uint32_t of, uint64_t launch)
{
    if (table->copy_count == RANGE_MAX_COPIES)
        forget_oldest_copy(table);
    struct range_node copy = table->nodes[of];
    memcpy(copy.next, (uint32_t[RANGE_LEVELS]){0, 0, launch, launch >> 32}, sizeof copy.next);
    uint32_t node = take_node(table);
    put_node(table, node, copy);
    if (table->copy_count++)
        table->nodes[table->newest_copy].next[1] = node;
    else
        table->oldest_copy = node;
    return table->newest_copy = node;
}

struct range_past range_table_keep_past(struct range_table *table, uint64_t base, uint64_t end,
                                        uint64_t launch)
{
    struct range_past past = {launch, 0};
    if (!launch)
        return past;
    uint32_t node = range_table_find(table, base), previous = 0;
    do {
        /* The change itself needs the rest. */
        if (range_table_room(table) <= RANGE_MIN_RESTING) {
            forget_up_to(table, launch);
            break;
        }
        uint32_t copy = add_copy(table, node, launch);
        if (previous)
            PUBLISH(table, previous, next[0], copy);
        else
            past.first = copy;
        previous = copy;
    } while ((node = table->nodes[node].next[0]) && table->nodes[node].base <= end);
    return past;
}

void range_table_set_past(struct range_table *table, uint32_t node, struct range_past past)
{
    PUBLISH(table, node, past, past.first);
    PUBLISH(table, node, made_after, past.launch);
}
