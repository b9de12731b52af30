/* Kernels read the table meanwhile. So a new node goes in before the ones that it replaces go out, and an
 * address that is valid before and after a change is valid throughout. */
#include "core/memory/flat_view.h"

static uint64_t end_of(const struct allocations *all, uint32_t node)
{
    return all->table.nodes[node].base + all->table.nodes[node].size;
}

static uint8_t forbidden_by(const struct allocation *allocation)
{
    return !allocation ? 0
                       : (allocation->is_read_only ? ACCESS_WRITES : 0) |
                             (allocation->is_unreadable ? ACCESS_READS : 0);
}

static uint8_t forbidden_in(const struct allocations *all, const struct allocation *owner)
{
    uint8_t forbids = forbidden_by(owner);
    for (int layer = 0; layer < owner->layer; layer++)
        forbids |= forbidden_by(layers_any(&all->layers, layer, owner->base, owner->base + 1));
    return forbids;
}

static struct range_node node_for(const struct allocations *all, const struct allocation *owner,
                                  uint64_t base, uint64_t end)
{
    const struct allocation *root = owner->layer ? allocations_root(all, base) : owner;
    uint32_t guard = root && end == allocation_end(root) ? root->guard : 0;
    /* A block's addresses stay its owner's after it is retired. */
    bool is_held = owner->is_held || owner->layer;
    return (struct range_node){
        .base = base,
        .size = end - base,
        .last_launch = owner->last_launch,
        .written = root && root->written ? root->written + (base - root->base) : 0,
        .guard = !allocation_is_live(owner) ? is_held
                 : guard < UINT16_MAX       ? guard
                                            : UINT16_MAX,
        .adjoins = owner->kind == ALLOCATION_REGISTERED || owner->kind == ALLOCATION_MAPPED,
        .forbids = forbidden_in(all, owner),
    };
}

static uint32_t insert(struct allocations *all, struct allocation *owner, uint64_t base, uint64_t end,
                       struct range_past past)
{
    if (!range_table_room(&all->table)) {
        all->is_incomplete = true;
        return 0;
    }
    struct range_node range = node_for(all, owner, base, end);
    range.made_after = past.launch;
    range.past = past.first;
    uint32_t node = range_table_insert(&all->table, range);
    all->by_node[node] = owner;
    return node;
}

/* Makes [base, end) one node of `owner`, or with NULL a hole. */
static void draw(struct allocations *all, struct allocation *owner, uint64_t base, uint64_t end,
                 struct range_past past)
{
    struct range_table *table = &all->table;
    uint32_t left = range_table_find(table, base - 1), right = range_table_find(table, end - 1);
    if (right && end_of(all, right) > end)
        insert(all, all->by_node[right], end, end_of(all, right), past);
    if (!owner || end_of(all, left) > base)
        range_table_set_past(table, left, past);
    uint32_t added = owner ? insert(all, owner, base, end, past) : 0;
    for (uint32_t node = table->nodes[left].next[0], next; node && table->nodes[node].base < end;
         node = next) {
        next = table->nodes[node].next[0];
        if (node == added)
            continue;
        range_table_remove(table, node);
        all->by_node[node] = NULL;
    }
    if (left && end_of(all, left) > base)
        range_table_update(table, left, node_for(all, all->by_node[left], table->nodes[left].base, base));
}

/* The node of `owner` that holds `address`, or 0. */
static uint32_t piece_at(const struct allocations *all, const struct allocation *owner, uint64_t address)
{
    uint32_t node = allocation_holds(owner, address, 1) ? range_table_find(&all->table, address) : 0;
    return node && all->by_node[node] == owner && address < end_of(all, node) ? node : 0;
}

void flat_view_redraw(struct allocations *all, uint64_t base, uint64_t end)
{
    struct range_past past = range_table_keep_past(&all->table, base - 1, end, all->changed_after);
    for (uint64_t at = base, until; at < end; at = until) {
        until = end;
        struct allocation *owner = layers_top(&all->layers, at, &until);
        if (owner && owner->is_pool)
            owner = NULL;
        uint32_t left = at == base ? piece_at(all, owner, at - 1) : 0;
        uint32_t right = until == end ? piece_at(all, owner, end) : 0;
        draw(all, owner, left ? all->table.nodes[left].base : at, right ? end_of(all, right) : until, past);
    }
}

void flat_view_refresh(struct allocations *all, uint64_t base, uint64_t end)
{
    const struct range_node *nodes = all->table.nodes;
    for (uint32_t node = nodes[range_table_find(&all->table, base - 1)].next[0];
         node && nodes[node].base < end; node = nodes[node].next[0])
        range_table_update(&all->table, node,
                           node_for(all, all->by_node[node], nodes[node].base, end_of(all, node)));
}
