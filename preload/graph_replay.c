/* Brings an executable graph up to date before a replay. Launches that are queued keep what they had. */
#include "preload/breaks/breaks.h"
#include "preload/graph.h"
#include "preload/memory/flights.h"
#include "preload/process.h"
#include "preload/tool/tools.h"

/* So that a replay need not change every node, kernels add their place in the graph to a number that they
 * read from a slot in device memory. That is written in stream order, and each stream has its own. */
struct numbering {
    uint64_t first, stream_id, slot;
    CUstream stream;
    CUcontext context; /* the stream's; NULL if there is no slot, or no room in the queue to write it */
    bool is_sent;
};

/* A stream takes the slot that has gone longest without a replay. */
static uint32_t slot_of(uint64_t stream_id)
{
    static struct {
        uint64_t stream_id, last_use;
    } slots[GRAPH_SLOTS];
    static uint64_t uses;
    HOLD(state_lock);
    uint32_t chosen = 0;
    for (uint32_t slot = 0; slot < GRAPH_SLOTS; slot++) {
        bool is_it = !slots[slot].last_use || slots[slot].stream_id == stream_id;
        if (is_it || slots[slot].last_use < slots[chosen].last_use)
            chosen = slot;
        if (is_it)
            break;
    }
    slots[chosen].stream_id = stream_id;
    slots[chosen].last_use = ++uses;
    return chosen;
}

static bool send_first_number(struct graph *graph, const struct numbering *numbering,
                              const struct context *context)
{
    CUdeviceptr slot = context->counters + offsetof(struct device_counters, first_launch) +
                       numbering->slot * sizeof numbering->first;
    uint32_t high_word = numbering->first >> 32;
    if ((graph->numbered.stream_id != numbering->stream_id || graph->numbered.high_word != high_word) &&
        driver.cuMemsetD32Async(slot + sizeof high_word, high_word, 1, numbering->stream))
        return false;
    graph->numbered.stream_id = numbering->stream_id;
    graph->numbered.high_word = high_word;
    return driver.cuMemsetD32Async(slot, (uint32_t)numbering->first, 1, numbering->stream) == CUDA_SUCCESS;
}

static uint64_t tag_for(struct graph *graph, const struct instance *instance, struct numbering *numbering,
                        uint32_t place)
{
    if (instance->handle == numbering->context && !numbering->is_sent &&
        !(numbering->is_sent = send_first_number(graph, numbering, instance->context)))
        numbering->context = NULL;
    return instance->handle == numbering->context ? LAUNCH_IN_GRAPH | numbering->slot << 32 | place
                                                  : numbering->first + place;
}

/* Breakpoints and watchpoints have changed, so another clone may be called for. If there is none to be had,
 * the old one stays, and its table turns its probes off. */
static void choose_again(struct graph_node *node)
{
    const CUDA_KERNEL_NODE_PARAMS *shape = &node->shape;
    struct checked_launch fresh = launch_prepare(
        &(struct request){.function = shape->func ? (void *)shape->func : (void *)shape->kern,
                          .context = node->launch.context,
                          .threads = (uint64_t)shape->blockDimX * shape->blockDimY * shape->blockDimZ,
                          .arguments = node->launch.arguments,
                          .shared_bytes = shape->sharedMemBytes});
    bool is_other = fresh.clone && fresh.kernel != node->launch.kernel;
    launch_release(is_other ? &node->launch : &fresh);
    if (is_other)
        node->launch = fresh;
    node->is_stale |= is_other;
}

static void refresh(struct graph *graph, struct graph_node *node, struct numbering *numbering, uint32_t place)
{
    struct checked_launch *launch = &node->launch;
    if (launch->clone && !node->is_lost && node->points_generation != breaks_generation()) {
        node->points_generation = breaks_generation();
        choose_again(node);
    }
    node->hindrance = launch->clone ? launch_hindrance(launch, numbering->first + place) : NULL;
    node->wants_clone = launch->clone && !node->hindrance;
    if (node->wants_clone) {
        node->is_stale |= launch_refresh(launch);
        uint64_t repeats = node->is_conditional || graph->is_device_launched ? LAUNCH_MAY_REPEAT : 0;
        node->is_stale |=
            launch_set_number(launch, tag_for(graph, launch->instance, numbering, place) | repeats);
    }
    node->is_stale |=
        tools_before_launch(launch, node->wants_clone,
                            tools_node_shape(numbering->first + place, &node->shape, numbering->stream));
    node->is_stale |= node->wants_clone != node->has_clone;
}

/* The original takes the same arguments as the clone, less the last. */
static CUDA_KERNEL_NODE_PARAMS wanted_shape(const struct graph_node *node)
{
    CUDA_KERNEL_NODE_PARAMS shape = node->shape;
    shape.func = node->wants_clone ? node->launch.clone : node->launch.instance->original;
    shape.kernelParams = node->launch.arguments;
    shape.extra = NULL;
    shape.kern = NULL;
    shape.ctx = NULL;
    return shape;
}

static void note_installed(struct graph_node *node)
{
    if (node->is_stale)
        node->has_clone = node->wants_clone;
    node->is_stale = false;
}

static bool install_through_copy(const struct graph *graph, struct graph_node *child)
{
    struct graph_node *first = child + 1, *end = first + child->outline.descendants;
    bool has_changed = false;
    for (const struct graph_node *node = first; node < end; node++) {
        if (!node->is_stale)
            continue;
        CUDA_KERNEL_NODE_PARAMS shape = wanted_shape(node);
        if (driver.cuGraphKernelNodeSetParams(node->twin, &shape))
            return false;
        has_changed = true;
    }
    if (has_changed && (child->is_lost || driver.cuGraphExecChildGraphNodeSetParams(
                                              graph->exec, child->outline.handle, child->copy)))
        return false;
    for (struct graph_node *node = first; node < end; node++)
        note_installed(node);
    return true;
}

/* A clone that cannot be changed keeps its old bounds, which costs only findings: a failed test consults the
 * table. */
static void install(const struct graph *graph, struct graph_node *node)
{
    CUDA_KERNEL_NODE_PARAMS shape = wanted_shape(node);
    if (!node->is_lost && !driver.cuGraphExecKernelNodeSetParams(graph->exec, node->outline.handle, &shape))
        note_installed(node);
    else if (!node->has_clone)
        launch_give_up(&node->launch, node->is_lost ? "its graph node was destroyed before the first replay"
                                                    : "the driver refused the checked code in a graph");
    node->is_stale &= node->has_clone;
}

void graph_prepare_replay(struct graph *graph, uint64_t first, CUstream stream)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    struct numbering numbering = {.first = first, .stream = stream};
    unsigned long long id = 0;
    if (driver.cuStreamGetCtx(stream, &numbering.context) || driver.cuStreamGetId(stream, &id) ||
        !flights_have_room(stream))
        numbering.context = NULL;
    numbering.stream_id = id;
    numbering.slot = slot_of(id);
    uint32_t place = 0;
    EACH_NODE (node, graph)
        if (graph_node_launches(node))
            refresh(graph, node, &numbering, place++);
    EACH_NODE (node, graph) {
        if (node->copy && !install_through_copy(graph, node))
            graph_drop_copy(node);
        if (node->is_stale)
            install(graph, node);
    }
}
