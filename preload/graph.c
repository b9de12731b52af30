#include "preload/graph.h"

#include "preload/process.h"

enum { MAX_NESTING = 32 };

static struct graph *graphs;
static uint32_t next_slot;

struct graph *graph_find(CUgraphExec exec)
{
    HOLD(state_lock);
    struct graph *graph;
    HASH_FIND_PTR(graphs, &exec, graph);
    return graph;
}

static void drop_copy(struct graph *graph)
{
    if (graph->copy)
        driver.cuGraphDestroy(graph->copy);
    graph->copy = NULL;
}

static void free_graph(struct graph *graph)
{
    if (!graph)
        return;
    drop_copy(graph);
    for (uint32_t i = 0; i < graph->count; i++)
        launch_release(&graph->kernels[i].launch);
    free(graph->kernels);
    free(graph);
}

static struct graph *take_graph(CUgraphExec exec)
{
    struct graph *graph = graph_find(exec);
    HOLD(state_lock);
    if (graph && graphs)
        HASH_DEL(graphs, graph);
    return graph;
}

void graph_forget(CUgraphExec exec)
{
    free_graph(take_graph(exec));
}

static void prepare(const struct graph *graph, struct graph_kernel *kernel,
                    const CUDA_KERNEL_NODE_PARAMS *shape)
{
    struct request request = {
        .function = shape->func ? (void *)shape->func : (void *)shape->kern,
        .context = shape->func ? NULL : shape->ctx,
        .threads = (uint64_t)shape->blockDimX * shape->blockDimY * shape->blockDimZ,
        .arguments = shape->kernelParams,
        .extra = shape->kernelParams ? NULL : shape->extra,
    };
    launch_release(&kernel->launch);
    kernel->launch = launch_prepare(&request);
    kernel->shape = *shape;
    if (kernel->launch.clone)
        kernel->launch.ours->tag |= LAUNCH_IN_GRAPH | (uint64_t)graph->slot << 32 | (kernel - graph->kernels);
}

static CUDA_KERNEL_NODE_PARAMS checked_shape(const struct graph_kernel *kernel)
{
    CUDA_KERNEL_NODE_PARAMS shape = kernel->shape;
    shape.func = kernel->launch.clone;
    shape.kernelParams = kernel->launch.arguments;
    shape.extra = NULL;
    shape.kern = NULL;
    shape.ctx = NULL;
    return shape;
}

static bool put_in_copy(const struct graph_kernel *kernel)
{
    CUDA_KERNEL_NODE_PARAMS shape = checked_shape(kernel);
    return driver.cuGraphKernelNodeSetParams(kernel->node, &shape) == CUDA_SUCCESS;
}

static void add_kernel(struct graph *graph, CUgraphNode node, CUgraphNode programs_node)
{
    CUDA_KERNEL_NODE_PARAMS shape = {0};
    struct graph_kernel *kernels = reallocarray(graph->kernels, graph->count + 1, sizeof *kernels);
    if (!kernels)
        return;
    graph->kernels = kernels;
    struct graph_kernel *kernel = &kernels[graph->count++];
    *kernel = (struct graph_kernel){.programs_node = programs_node, .node = node};
    if (driver.cuGraphKernelNodeGetParams(node, &shape) == CUDA_SUCCESS)
        prepare(graph, kernel, &shape);
    else
        launch_give_up(&kernel->launch, "the driver does not describe its graph node");
    if (kernel->launch.clone && !graph->copy)
        launch_give_up(&kernel->launch,
                       "its graph allocates memory, has conditional nodes, or is launched from the device");
    if (kernel->launch.clone && !put_in_copy(kernel))
        launch_give_up(&kernel->launch, "the driver refused the checked code in a graph");
}

static void add_nodes(struct graph *graph, CUgraph source, CUgraphNode parent, int depth);

static void add_node(struct graph *graph, CUgraphNode node, CUgraphNode programs_node, int depth)
{
    CUgraphNodeType type;
    CUgraph child;
    if (driver.cuGraphNodeGetType(node, &type))
        return;
    if (type == CU_GRAPH_NODE_TYPE_KERNEL)
        add_kernel(graph, node, programs_node);
    else if (type == CU_GRAPH_NODE_TYPE_GRAPH && depth < MAX_NESTING &&
             !driver.cuGraphChildGraphNodeGetGraph(node, &child))
        add_nodes(graph, child, programs_node, depth + 1);
    else if (type == CU_GRAPH_NODE_TYPE_CONDITIONAL)
        add_kernel(graph, NULL, programs_node);
    else if (type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
        contexts_allow_unknown_memory("a graph allocates memory");
}

static void add_nodes(struct graph *graph, CUgraph source, CUgraphNode parent, int depth)
{
    size_t count = 0;
    AUTO_FREE CUgraphNode *nodes =
        driver.cuGraphGetNodes(source, NULL, &count) ? NULL : calloc(count + 1, sizeof(CUgraphNode));
    if (!nodes || !count || driver.cuGraphGetNodes(source, nodes, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        CUgraphNode node = nodes[i];
        if (parent || !graph->copy ||
            driver.cuGraphNodeFindInClone(&node, nodes[i], graph->copy) == CUDA_SUCCESS)
            add_node(graph, node, parent ? parent : nodes[i], depth);
    }
}

static bool update_from_copy(const struct graph *graph)
{
    CUgraphExecUpdateResultInfo why;
    return driver.cuGraphExecUpdate(graph->exec, graph->copy, &why) == CUDA_SUCCESS;
}

static bool has_clones(const struct graph *graph)
{
    for (uint32_t i = 0; i < graph->count; i++)
        if (graph->kernels[i].launch.clone)
            return true;
    return false;
}

static void put_in_exec(struct graph *graph)
{
    if (graph->copy && has_clones(graph) && update_from_copy(graph))
        return;
    drop_copy(graph);
    for (uint32_t i = 0; i < graph->count; i++)
        if (graph->kernels[i].launch.clone)
            launch_give_up(&graph->kernels[i].launch, "the driver refused the checked code in a graph");
}

/* The program goes on naming nodes by the graph that it instantiated. */
static void inherit(struct graph *graph, const struct graph *earlier)
{
    for (uint32_t i = 0; i < graph->count && i < earlier->count; i++) {
        graph->kernels[i].programs_node = earlier->kernels[i].programs_node;
        graph->kernels[i].is_disabled = earlier->kernels[i].is_disabled;
    }
}

void graph_adopt(CUgraphExec exec, CUgraph source, bool is_device_launched)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    struct graph *earlier = take_graph(exec), *graph = calloc(1, sizeof *graph);
    if (graph) {
        graph->exec = exec;
        graph->slot =
            earlier ? earlier->slot : __atomic_fetch_add(&next_slot, 1, __ATOMIC_RELAXED) % GRAPH_SLOTS;
        graph->is_device_launched = earlier ? earlier->is_device_launched : is_device_launched;
        if (graph->is_device_launched || driver.cuGraphClone(&graph->copy, source))
            graph->copy = NULL;
        add_nodes(graph, source, NULL, 0);
        put_in_exec(graph);
        if (earlier)
            inherit(graph, earlier);
        HOLD(state_lock);
        HASH_ADD_PTR(graphs, exec, graph);
    }
    free_graph(earlier);
    if (graph && !graph->hh.tbl)
        free_graph(graph);
}

/* Without an update the old bounds stay, which costs only findings: a failed test consults the table. */
void graph_refresh(struct graph *graph)
{
    bool has_changed = false;
    for (uint32_t i = 0; i < graph->count && graph->copy; i++) {
        struct graph_kernel *kernel = &graph->kernels[i];
        if (kernel->launch.clone && launch_refresh(&kernel->launch))
            has_changed |= put_in_copy(kernel);
    }
    if (has_changed && !update_from_copy(graph))
        drop_copy(graph);
}

void graph_set_kernel(struct graph *graph, CUgraphNode node, const CUDA_KERNEL_NODE_PARAMS *to)
{
    for (struct graph_kernel *kernel = graph->kernels; kernel < graph->kernels + graph->count; kernel++) {
        if (kernel->programs_node != node)
            continue;
        prepare(graph, kernel, to);
        CUDA_KERNEL_NODE_PARAMS shape = checked_shape(kernel);
        if (kernel->launch.clone &&
            (graph->is_device_launched || driver.cuGraphExecKernelNodeSetParams(graph->exec, node, &shape)))
            launch_give_up(&kernel->launch, "the driver refused the checked code in a graph");
        if (graph->copy && kernel->launch.clone && put_in_copy(kernel))
            return;
    }
    drop_copy(graph);
}

void graph_set_other(struct graph *graph, CUgraphNode node)
{
    drop_copy(graph);
    for (uint32_t i = 0; i < graph->count; i++)
        if (graph->kernels[i].programs_node == node)
            launch_give_up(&graph->kernels[i].launch, "its child graph was replaced after instantiation");
}

static bool belongs_to(const struct checked_launch *launch, const struct program *program, CUcontext context)
{
    if (program)
        return launch->kernel && launch->kernel->program == program;
    /* The reason for a gap may be the instance's, whichever context that was in. */
    return !launch->instance || launch->instance->handle == context;
}

void graphs_forget(const struct program *program, CUcontext context)
{
    HOLD(state_lock);
    for (struct graph *graph = graphs; graph; graph = graph->hh.next) {
        for (uint32_t i = 0; i < graph->count; i++) {
            struct checked_launch *launch = &graph->kernels[i].launch;
            if (!belongs_to(launch, program, context))
                continue;
            launch_give_up(launch, "a module or a context went away after its graph was instantiated");
            launch->kernel = program ? NULL : launch->kernel;
        }
    }
}
