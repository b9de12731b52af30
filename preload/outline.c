#include "preload/outline.h"

#include "preload/process.h"

#include <uthash.h>

/* An entry outlives its node, and is replaced if another conditional node gets that handle. */
struct bodies {
    CUgraphNode node;
    const CUgraph *graphs; /* the driver's */
    unsigned count;
    UT_hash_handle hh;
};

static struct bodies *all_bodies;

void outline_note_bodies(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *made)
{
    HOLD(state_lock);
    struct bodies *bodies;
    HASH_FIND_PTR(all_bodies, &node, bodies);
    if (!bodies) {
        if (!(bodies = calloc(1, sizeof *bodies)))
            return;
        bodies->node = node;
        HASH_ADD_PTR(all_bodies, node, bodies);
    }
    bodies->graphs = made->phGraph_out;
    bodies->count = made->size;
    if (!bodies->hh.tbl)
        free(bodies);
}

static const struct bodies *find_bodies(CUgraphNode node)
{
    HOLD(state_lock);
    struct bodies *bodies;
    HASH_FIND_PTR(all_bodies, &node, bodies);
    return bodies;
}

struct place {
    CUgraphNode handle;
    size_t index;
};

/* One graph, without what is inside its children. */
/* A node, by its place in its own graph and in the outline. */
struct opening {
    size_t index;
    uint32_t at;
};

struct tier {
    struct opening *open; /* in order, the nodes that all later ones have depended on so far */
    size_t open_count;
    size_t count;
    CUgraphNode *nodes, *dependencies;
    CUgraphEdgeData *edges; /* without a place for these, the driver will not list special edges */
    struct place *places;   /* by handle */
};

static void release_tier(struct tier *tier)
{
    free(tier->nodes);
    free(tier->dependencies);
    free(tier->edges);
    free(tier->places);
    free(tier->open);
}

static int by_handle(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct place *)left)->handle,
              b = (uintptr_t)((const struct place *)right)->handle;
    return (a > b) - (a < b);
}

static bool read_tier(struct tier *tier, CUgraph graph)
{
    if (driver.cuGraphGetNodes(graph, NULL, &tier->count))
        return false;
    if (!tier->count)
        return true;
    tier->nodes = calloc(tier->count, sizeof(CUgraphNode));
    tier->dependencies = calloc(tier->count, sizeof(CUgraphNode));
    tier->edges = calloc(tier->count, sizeof *tier->edges);
    tier->places = calloc(tier->count, sizeof *tier->places);
    tier->open = calloc(tier->count, sizeof *tier->open);
    if (!tier->open || !tier->nodes || !tier->dependencies || !tier->edges || !tier->places ||
        driver.cuGraphGetNodes(graph, tier->nodes, &tier->count))
        return false;
    for (size_t i = 0; i < tier->count; i++)
        tier->places[i] = (struct place){tier->nodes[i], i};
    qsort(tier->places, tier->count, sizeof *tier->places, by_handle);
    return true;
}

/* A node has been read that depends on none from the place `latest` on. */
static void close_unordered(struct outline *outline, struct tier *tier, size_t latest)
{
    while (tier->open_count && tier->open[tier->open_count - 1].index >= latest)
        outline->nodes[tier->open[--tier->open_count].at].precedes_rest = false;
}

/* `*latest` is one more than the place of its last dependency that comes before `index`. */
static bool digest_edges(const struct tier *tier, struct outline_node *node, size_t index, size_t *latest)
{
    const uint64_t prime = 0x100000001b3;
    size_t count = 0;
    if (driver.cuGraphNodeGetDependencies(node->handle, NULL, NULL, &count) || count > tier->count ||
        (count && driver.cuGraphNodeGetDependencies(node->handle, tier->dependencies, tier->edges, &count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct place key = {tier->dependencies[i], 0},
                           *place = bsearch(&key, tier->places, tier->count, sizeof key, by_handle);
        if (!place)
            return false;
        node->edges = (node->edges + place->index + 1) * prime;
        if (place->index < index && place->index >= *latest)
            *latest = place->index + 1;
    }
    return true;
}

static bool append(struct outline *outline, struct outline_node node)
{
    bool is_full = (outline->count & (outline->count - 1)) == 0;
    struct outline_node *nodes =
        is_full ? reallocarray(outline->nodes, 2 * (size_t)outline->count + 1, sizeof node) : outline->nodes;
    if (!nodes)
        return false;
    outline->nodes = nodes;
    nodes[outline->count++] = node;
    return true;
}

bool outline_read(struct outline *outline, CUgraph graph)
{
    __attribute__((cleanup(release_tier))) struct tier tier = {0};
    if (!read_tier(&tier, graph))
        return false;
    for (size_t i = 0; i < tier.count; i++) {
        struct outline_node node = {.handle = tier.nodes[i], .precedes_rest = true};
        uint32_t at = outline->count;
        size_t latest = 0;
        if (driver.cuGraphNodeGetType(node.handle, &node.type) || !digest_edges(&tier, &node, i, &latest) ||
            !append(outline, node) || !outline_read_inside(outline, node.handle, node.type))
            return false;
        outline->nodes[at].descendants = outline->count - at - 1;
        close_unordered(outline, &tier, latest);
        tier.open[tier.open_count++] = (struct opening){i, at};
    }
    return true;
}

bool outline_read_inside(struct outline *outline, CUgraphNode node, CUgraphNodeType type)
{
    CUgraph child;
    if (type == CU_GRAPH_NODE_TYPE_GRAPH)
        return !driver.cuGraphChildGraphNodeGetGraph(node, &child) && outline_read(outline, child);
    if (type != CU_GRAPH_NODE_TYPE_CONDITIONAL)
        return true;
    const struct bodies *bodies = find_bodies(node);
    for (unsigned i = 0; bodies && i < bodies->count; i++)
        if (!outline_read(outline, bodies->graphs[i]))
            return false;
    return bodies;
}

void outline_release(struct outline *outline)
{
    free(outline->nodes);
    *outline = (struct outline){0};
}
