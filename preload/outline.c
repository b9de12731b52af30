#include "preload/outline.h"

struct place {
    CUgraphNode handle;
    size_t index;
};

/* One graph, without what is inside its children. */
struct level {
    size_t count;
    CUgraphNode *nodes, *dependencies;
    CUgraphEdgeData *edges; /* without a place for these, the driver will not list special edges */
    struct place *places;   /* by handle */
};

static void release_level(struct level *level)
{
    free(level->nodes);
    free(level->dependencies);
    free(level->edges);
    free(level->places);
}

static int by_handle(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)((const struct place *)left)->handle,
              b = (uintptr_t)((const struct place *)right)->handle;
    return (a > b) - (a < b);
}

static bool read_level(struct level *level, CUgraph graph)
{
    if (driver.cuGraphGetNodes(graph, NULL, &level->count))
        return false;
    if (!level->count)
        return true;
    level->nodes = calloc(level->count, sizeof(CUgraphNode));
    level->dependencies = calloc(level->count, sizeof(CUgraphNode));
    level->edges = calloc(level->count, sizeof *level->edges);
    level->places = calloc(level->count, sizeof *level->places);
    if (!level->nodes || !level->dependencies || !level->edges || !level->places ||
        driver.cuGraphGetNodes(graph, level->nodes, &level->count))
        return false;
    for (size_t i = 0; i < level->count; i++)
        level->places[i] = (struct place){level->nodes[i], i};
    qsort(level->places, level->count, sizeof *level->places, by_handle);
    return true;
}

static bool digest_edges(const struct level *level, struct outline_node *node)
{
    const uint64_t prime = 0x100000001b3;
    size_t count = 0;
    if (driver.cuGraphNodeGetDependencies(node->handle, NULL, NULL, &count) || count > level->count ||
        (count && driver.cuGraphNodeGetDependencies(node->handle, level->dependencies, level->edges, &count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct place key = {level->dependencies[i], 0},
                           *place = bsearch(&key, level->places, level->count, sizeof key, by_handle);
        if (!place)
            return false;
        node->edges = (node->edges + place->index + 1) * prime;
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
    __attribute__((cleanup(release_level))) struct level level = {0};
    if (!read_level(&level, graph))
        return false;
    for (size_t i = 0; i < level.count; i++) {
        struct outline_node node = {.handle = level.nodes[i]};
        uint32_t at = outline->count;
        CUgraph child;
        if (driver.cuGraphNodeGetType(node.handle, &node.type) || !digest_edges(&level, &node) ||
            !append(outline, node))
            return false;
        if (node.type == CU_GRAPH_NODE_TYPE_GRAPH &&
            (driver.cuGraphChildGraphNodeGetGraph(node.handle, &child) || !outline_read(outline, child)))
            return false;
        outline->nodes[at].descendants = outline->count - at - 1;
    }
    return true;
}

void outline_release(struct outline *outline)
{
    free(outline->nodes);
    *outline = (struct outline){0};
}
