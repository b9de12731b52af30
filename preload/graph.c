#include "preload/graph.h"

#include "preload/process.h"

static struct graph *graphs;

struct graph *graph_find(CUgraphExec exec)
{
    HOLD(state_lock);
    struct graph *graph;
    HASH_FIND_PTR(graphs, &exec, graph);
    return graph;
}

static struct graph_node *find_node(const struct graph *graph, CUgraphNode handle)
{
    struct graph_node *node;
    HASH_FIND_PTR(graph->by_handle, &handle, node);
    return node;
}

/* ---- Reading nodes, each time that the program has put its own into the executable graph ---- */

/* Its original is in the executable graph, and stays there. */
static void leave_alone(struct graph_node *node, const char *why)
{
    launch_give_up(&node->launch, why);
    node->wants_clone = node->has_clone = node->is_stale = false;
}

void graph_set_kernel(struct graph *graph, struct graph_node *node, const CUDA_KERNEL_NODE_PARAMS *to)
{
    struct request request = {
        .function = to->func ? (void *)to->func : (void *)to->kern,
        .context = to->func ? NULL : to->ctx,
        .threads = (uint64_t)to->blockDimX * to->blockDimY * to->blockDimZ,
        .arguments = to->kernelParams,
        .extra = to->kernelParams ? NULL : to->extra,
        .shared_bytes = to->sharedMemBytes,
    };
    leave_alone(node, NULL);
    node->launch = launch_prepare(&request);
    touches_release(&node->touches);
    node->touches = touches_of_launch(&node->launch, &request);
    node->shape = *to;
    node->waiting =
        gates_judge(node->launch.kernel, &request, to->gridDimX * to->gridDimY * to->gridDimZ == 1);
    if (node->launch.clone && graph->is_device_launched)
        leave_alone(node, "its graph can be launched from the device: instantiate it without that flag");
    CUkernelNodeAttrValue value = {0};
    if (node->launch.clone && !node->is_lost &&
        !driver.cuGraphKernelNodeGetAttribute(node->outline.handle,
                                              CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE, &value) &&
        value.deviceUpdatableKernelNode.deviceUpdatable)
        leave_alone(node, "its graph node can be updated from the device");
}

static void lose_kernel(struct graph_node *node, const char *why)
{
    leave_alone(node, why);
    node->launch.kernel = NULL;
    node->waiting = WAITS_UNKNOWN;
    touches_release(&node->touches);
    node->touches.is_guess = true;
}

static void read_kernel(struct graph *graph, struct graph_node *node, CUgraphNode from)
{
    CUDA_KERNEL_NODE_PARAMS shape = {0};
    if (driver.cuGraphKernelNodeGetParams(from, &shape)) {
        lose_kernel(node, "the driver does not describe its graph node");
        return;
    }
    /* A node that was given a CUkernel may answer with a CUfunction that the program never had. */
    if (shape.func)
        handles_identify_in(shape.func, shape.ctx);
    graph_set_kernel(graph, node, &shape);
}

static void read_node(struct graph *graph, struct graph_node *node, CUgraphNode from)
{
    CUDA_MEM_ALLOC_NODE_PARAMS allocation = {0};
    CUgraphNodeType type = node->outline.type;
    if (type == CU_GRAPH_NODE_TYPE_HOST || type == CU_GRAPH_NODE_TYPE_BATCH_MEM_OP ||
        type == CU_GRAPH_NODE_TYPE_EXT_SEMAS_WAIT)
        node->waiting = WAITS_FOR_HOST;
    switch (type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        read_kernel(graph, node, from);
        break;
    case CU_GRAPH_NODE_TYPE_MEMCPY:
    case CU_GRAPH_NODE_TYPE_MEMSET:
    case CU_GRAPH_NODE_TYPE_BATCH_MEM_OP:
        node->transfer = graph_transfer_of(from, node->outline.type);
        break;
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        if (driver.cuGraphMemAllocNodeGetParams(from, &allocation))
            contexts_allow_unknown_memory("the driver does not tell what a graph allocates");
        node->address = allocation.dptr;
        node->size = allocation.bytesize;
        break;
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        if (driver.cuGraphMemFreeNodeGetParams(from, &node->address))
            node->address = 0;
        break;
    default:
        break;
    }
}

/* Reads `graph`, and gives whether its nodes are paired with these in order. */
static bool read_alike(struct outline *outline, CUgraph graph, const struct graph_node *nodes, uint32_t count)
{
    bool is_alike = outline_read(outline, graph) && outline->count == count;
    for (uint32_t i = 0; is_alike && i < count; i++)
        is_alike = outline_nodes_are_alike(&outline->nodes[i], &nodes[i].outline);
    return is_alike;
}

void graph_drop_copy(struct graph_node *node)
{
    if (node->copy)
        driver.cuGraphDestroy(node->copy);
    node->copy = NULL;
}

static void copy_child(const struct graph *graph, struct graph_node *node, CUgraph child)
{
    AUTO_OUTLINE struct outline twins = {0};
    graph_drop_copy(node);
    if (node->is_nested || graph->sets_nested_nodes || driver.cuGraphClone(&node->copy, child))
        node->copy = NULL;
    else if (!read_alike(&twins, node->copy, node + 1, node->outline.descendants))
        graph_drop_copy(node);
    for (uint32_t i = 0; node->copy && i < twins.count; i++)
        node[1 + i].twin = twins.nodes[i].handle;
}

static void read_nodes(struct graph *graph, struct graph_node *nodes, const struct outline *from)
{
    for (uint32_t i = 0; i < from->count; i++) {
        CUgraph child;
        read_node(graph, &nodes[i], from->nodes[i].handle);
        graph_drop_copy(&nodes[i]);
        if (from->nodes[i].type == CU_GRAPH_NODE_TYPE_GRAPH &&
            !driver.cuGraphChildGraphNodeGetGraph(from->nodes[i].handle, &child))
            copy_child(graph, &nodes[i], child);
    }
}

/* To guess which node became which might put a kernel in another's place. */
static bool update_nodes(struct graph *graph, struct graph_node *nodes, uint32_t count, CUgraph from)
{
    AUTO_OUTLINE struct outline outline = {0};
    if (read_alike(&outline, from, nodes, count)) {
        read_nodes(graph, nodes, &outline);
        return true;
    }
    for (uint32_t i = 0; i < count; i++) {
        graph_drop_copy(&nodes[i]);
        lose_kernel(&nodes[i], "its graph was updated from one whose nodes were added in another order: "
                               "add them in the same order, or instantiate it again");
        nodes[i].address = 0;
    }
    contexts_allow_unknown_memory("gpudbg lost track of a graph");
    return false;
}

void graph_update(struct graph *graph, CUgraph from)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    update_nodes(graph, graph->nodes, graph->count, from);
}

void graph_set_child(struct graph *graph, struct graph_node *node, CUgraph to)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    graph_drop_copy(node);
    if (update_nodes(graph, node + 1, node->outline.descendants, to))
        copy_child(graph, node, to);
}

struct graph_node *graph_note_change(struct graph *graph, CUgraphNode handle)
{
    struct graph_node *found = find_node(graph, handle);
    if (!found || !found->is_nested || graph->sets_nested_nodes)
        return found;
    graph->sets_nested_nodes = true;
    EACH_NODE (node, graph)
        graph_drop_copy(node);
    return found;
}

/* ---- Coming and going ---- */

static bool add_nodes(struct graph *graph, const struct outline *outline)
{
    if (!(graph->nodes = calloc(outline->count + 1, sizeof *graph->nodes)))
        return false;
    for (uint32_t next_outer = 0, next_unconditional = 0; graph->count < outline->count; graph->count++) {
        struct graph_node *node = &graph->nodes[graph->count];
        node->outline = outline->nodes[graph->count];
        node->is_nested = graph->count < next_outer;
        if (!node->is_nested)
            next_outer = graph->count + 1 + node->outline.descendants;
        node->is_conditional = graph->count < next_unconditional;
        if (!node->is_conditional && node->outline.type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
            next_unconditional = graph->count + 1 + node->outline.descendants;
        HASH_ADD_PTR(graph->by_handle, outline.handle, node);
        if (!node->hh.tbl)
            return false;
    }
    read_nodes(graph, graph->nodes, outline);
    return true;
}

static bool enlist(struct graph *graph)
{
    static uint64_t numbered;
    HOLD(state_lock);
    graph->number = ++numbered;
    HASH_ADD_PTR(graphs, exec, graph);
    return graph->hh.tbl;
}

void graph_adopt(CUgraphExec exec, CUgraph source, bool is_device_launched)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    graph_free(graph_take(exec), false);
    struct graph *graph = malloc(sizeof *graph);
    if (!graph)
        return;
    *graph = (struct graph){.exec = exec,
                            .source = source,
                            .is_device_launched = is_device_launched,
                            .launch_lock = PTHREAD_MUTEX_INITIALIZER,
                            .numbered.stream_id = UINT64_MAX};
    AUTO_OUTLINE struct outline outline = {0};
    if (!outline_read(&outline, source) || !add_nodes(graph, &outline) || !enlist(graph))
        graph_free(graph, true);
}

struct graph *graph_take(CUgraphExec exec)
{
    struct graph *graph = graph_find(exec);
    HOLD(state_lock);
    if (graph && graphs)
        HASH_DEL(graphs, graph);
    return graph;
}

void graph_free(struct graph *graph, bool is_alive)
{
    if (!graph)
        return;
    if (is_alive && graph->owns_source && !graphs_keep_source(graph->source))
        driver.cuGraphDestroy(graph->source);
    HASH_CLEAR(hh, graph->by_handle);
    EACH_NODE (node, graph) {
        if (is_alive)
            graph_drop_copy(node);
        launch_release(&node->launch);
        touches_release(&node->touches);
    }
    free(graph->nodes);
    free(graph);
}

static bool has_graphs(void)
{
    HOLD(state_lock);
    return graphs;
}

static void mark_lost(CUgraphNode handle)
{
    HOLD(state_lock);
    for (struct graph *graph = graphs; graph; graph = graph->hh.next) {
        struct graph_node *node = find_node(graph, handle);
        if (node)
            node->is_lost = true;
    }
}

static void lose_inside(CUgraphNode node, CUgraphNodeType type)
{
    AUTO_OUTLINE struct outline inside = {0};
    outline_read_inside(&inside, node, type);
    for (uint32_t i = 0; i < inside.count; i++)
        mark_lost(inside.nodes[i].handle);
}

/* A child graph can be instantiated by itself, and goes away with its parent. */
static void lose_children(CUgraph graph)
{
    AUTO_OUTLINE struct outline outline = {0};
    outline_read(&outline, graph);
    for (uint32_t i = 0; i < outline.count; i += 1 + outline.nodes[i].descendants)
        lose_inside(outline.nodes[i].handle, outline.nodes[i].type);
}

static bool take_over_source(CUgraph source)
{
    HOLD(state_lock);
    bool is_needed = false;
    for (struct graph *graph = graphs; graph; graph = graph->hh.next)
        if (graph->source == source)
            is_needed = graph->owns_source = true;
    return is_needed;
}

bool graphs_keep_source(CUgraph source)
{
    if (take_over_source(source))
        return true;
    if (has_graphs())
        lose_children(source);
    return false;
}

void graphs_lose_node(CUgraphNode node)
{
    CUgraphNodeType type;
    if (driver.cuGraphNodeGetType(node, &type) == CUDA_SUCCESS)
        lose_inside(node, type);
    mark_lost(node);
}

void graphs_forget(const struct program *program, CUcontext context)
{
    static const char why[] = "a module or a context went away after its graph was instantiated";
    HOLD(state_lock);
    for (struct graph *graph = graphs; graph; graph = graph->hh.next) {
        EACH_NODE (node, graph) {
            const struct checked_launch *launch = &node->launch;
            if (program && launch->kernel && launch->kernel->program == program)
                lose_kernel(node, why);
            else if (context && launch->context == context)
                leave_alone(node, why);
        }
    }
}
