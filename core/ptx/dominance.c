/* Dominators by Lengauer and Tarjan's algorithm. Nothing recurses, since a function may be of any length. */
#include "core/ptx/flow.h"

/* Frontiers grow with the square of the depth of loops. This is enough for over a thousand. */
enum { FRONTIER_ROOM = 1 << 21, FRONTIER_ROOM_PER_BLOCK = 64 };

/* Nodes are numbered from 1 in the order found, so 0 is none. */
struct node {
    struct ptx_block *block;
    uint32_t parent, next_edge;
    uint32_t semi, dominator;
    uint32_t ancestor, best;         /* the forest of finished nodes, whose paths are compressed */
    uint32_t bucket, next_in_bucket; /* the nodes whose semidominator this is */
};

struct search {
    struct arena *arena;
    struct ptx_flow *flow;
    enum ptx_direction direction;
    struct node *nodes;
    uint32_t count;
    uint32_t *number_of, *path;
    uint64_t frontier_room;
};

static const ptx_blocks *edges_from(const struct search *search, const struct ptx_block *block)
{
    return search->direction == PTX_FORWARD ? &block->successors : &block->predecessors;
}

static const ptx_blocks *edges_to(const struct search *search, const struct ptx_block *block)
{
    return search->direction == PTX_FORWARD ? &block->predecessors : &block->successors;
}

static uint32_t add_node(struct search *search, struct ptx_block *block, uint32_t parent)
{
    uint32_t number = search->number_of[block->index] = ++search->count;
    search->nodes[number] = (struct node){.block = block, .parent = parent, .semi = number, .best = number};
    return number;
}

static void number_nodes(struct search *search, struct ptx_block *root)
{
    ptx_blocks postorder = {0};
    for (uint32_t at = add_node(search, root, 0); at;) {
        struct node *node = &search->nodes[at];
        const ptx_blocks *edges = edges_from(search, node->block);
        if (node->next_edge == edges->count) {
            VEC_PUSH(search->arena, postorder, node->block);
            at = node->parent;
        } else {
            struct ptx_block *next = edges->items[node->next_edge++];
            at = search->number_of[next->index] ? at : add_node(search, next, at);
        }
    }
    while (search->direction == PTX_FORWARD && postorder.count)
        VEC_PUSH(search->arena, search->flow->order, postorder.items[--postorder.count]);
}

/* The node with the least semidominator on the forest's path down to `start`. */
static uint32_t least_above(struct search *search, uint32_t start)
{
    struct node *nodes = search->nodes;
    uint32_t depth = 0;
    for (uint32_t at = start; nodes[nodes[at].ancestor].ancestor; at = nodes[at].ancestor)
        search->path[depth++] = at;
    while (depth) {
        struct node *node = &nodes[search->path[--depth]], *ancestor = &nodes[node->ancestor];
        if (nodes[ancestor->best].semi < nodes[node->best].semi)
            node->best = ancestor->best;
        node->ancestor = ancestor->ancestor;
    }
    return nodes[start].best;
}

static void find_semidominator(struct search *search, uint32_t at)
{
    struct node *nodes = search->nodes, *node = &nodes[at];
    VEC_EACH (source, *edges_to(search, node->block)) {
        uint32_t from = search->number_of[(*source)->index];
        uint32_t semi = from ? nodes[least_above(search, from)].semi : at;
        node->semi = semi < node->semi ? semi : node->semi;
    }
    node->next_in_bucket = nodes[node->semi].bucket;
    nodes[node->semi].bucket = at;
    node->ancestor = node->parent;
    for (uint32_t waiting = nodes[node->parent].bucket; waiting; waiting = nodes[waiting].next_in_bucket) {
        uint32_t least = least_above(search, waiting);
        nodes[waiting].dominator = nodes[least].semi < nodes[waiting].semi ? least : node->parent;
    }
    nodes[node->parent].bucket = 0;
}

static struct ptx_dominance *place_of(const struct search *search, uint32_t number)
{
    return &search->nodes[number].block->dominance[search->direction];
}

/* A dominator's number is less than those below it, so sizes add up backward and times go out forward. */
static void build_tree(struct search *search)
{
    struct node *nodes = search->nodes;
    for (uint32_t at = 2; at <= search->count; at++)
        if (nodes[at].dominator != nodes[at].semi)
            nodes[at].dominator = nodes[nodes[at].dominator].dominator;
    uint32_t *below = ARENA_ARRAY(search->arena, uint32_t, search->count + 1), *clock = search->path;
    for (uint32_t at = search->count; at > 1; at--)
        below[nodes[at].dominator] += below[at] + 1;
    clock[0] = 1;
    for (uint32_t at = 1; at <= search->count; at++) {
        struct ptx_dominance *place = place_of(search, at);
        uint32_t above = nodes[at].dominator;
        place->enter = clock[above];
        place->leave = place->enter + 2 * below[at] + 1;
        clock[above] = place->leave + 1;
        clock[at] = place->enter + 1;
        place->parent = nodes[above].block;
        if (above)
            VEC_PUSH(search->arena, place_of(search, above)->children, nodes[at].block);
    }
}

static void add_to_frontiers(struct search *search, struct ptx_block *join)
{
    const struct ptx_block *stop = join->dominance[search->direction].parent;
    VEC_EACH (source, *edges_to(search, join)) {
        for (struct ptx_block *at = *source; at && at != stop;) {
            struct ptx_dominance *place = &at->dominance[search->direction];
            uint32_t count = place->frontier.count;
            if (!place->enter || (count && place->frontier.items[count - 1] == join))
                break;
            if (!search->frontier_room--)
                arena_fail(search->arena, 0, 0, "loops are nested more than 1000 deep");
            VEC_PUSH(search->arena, place->frontier, join);
            at = place->parent;
        }
    }
}

void ptx_find_dominance(struct arena *arena, struct ptx_flow *flow, enum ptx_direction direction)
{
    struct search search = {
        .arena = arena,
        .flow = flow,
        .direction = direction,
        .nodes = ARENA_ARRAY(arena, struct node, flow->count + 2),
        .number_of = ARENA_ARRAY(arena, uint32_t, flow->count + 1),
        .path = ARENA_ARRAY(arena, uint32_t, flow->count + 2),
        .frontier_room = FRONTIER_ROOM + (uint64_t)FRONTIER_ROOM_PER_BLOCK * flow->count,
    };
    number_nodes(&search, direction == PTX_FORWARD ? flow->blocks : flow->exit);
    for (uint32_t at = search.count; at > 1; at--)
        find_semidominator(&search, at);
    build_tree(&search);
    for (uint32_t at = 1; at <= search.count; at++)
        add_to_frontiers(&search, search.nodes[at].block);
}

bool ptx_dominates(const struct ptx_block *by, const struct ptx_block *block, enum ptx_direction direction)
{
    const struct ptx_dominance *outer = &by->dominance[direction], *inner = &block->dominance[direction];
    return outer->enter && outer->enter <= inner->enter && inner->leave <= outer->leave;
}
