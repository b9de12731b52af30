#include "preload/record/graph_steps.h"

#include "preload/memory/flights.h"
#include "preload/record/recorder.h"
#include "preload/record/settings.h"

struct step {
    const struct launch_record *record; /* of a node that launches */
    bool is_placed;
};

struct stepping {
    const struct call *call;
    const struct graph *graph;
    CUstream stream;
    struct step *steps; /* by node */
    uint32_t *order;    /* each node after those that it depends on */
    uint32_t sent;      /* of that order */
};

/* ---- The order ---- */

static bool can_be_disabled(const struct graph_node *node)
{
    CUgraphNodeType type = node->outline.type;
    return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMCPY ||
           type == CU_GRAPH_NODE_TYPE_MEMSET;
}

static bool is_ready(const struct stepping *stepping, const struct graph_node *node)
{
    size_t count = 0;
    if (driver.cuGraphNodeGetDependencies(node->outline.handle, NULL, NULL, &count))
        return false;
    AUTO_FREE CUgraphNode *earlier = calloc(count + 1, sizeof(CUgraphNode));
    AUTO_FREE CUgraphEdgeData *edges = calloc(count + 1, sizeof *edges);
    if (!earlier || !edges ||
        (count && driver.cuGraphNodeGetDependencies(node->outline.handle, earlier, edges, &count)))
        return false;
    for (size_t i = 0; i < count; i++) {
        const struct graph_node *found;
        HASH_FIND_PTR(stepping->graph->by_handle, &earlier[i], found);
        if (!found || !stepping->steps[found - stepping->graph->nodes].is_placed)
            return false;
    }
    return true;
}

/* Gives why there is none, or NULL. */
static const char *find_order(struct stepping *stepping)
{
    const struct graph *graph = stepping->graph;
    EACH_NODE (node, graph)
        if (node->is_lost || !(can_be_disabled(node) || node->outline.type == CU_GRAPH_NODE_TYPE_EMPTY))
            return "its graph has nodes other than kernels, copies and fills";
    for (uint32_t placed = 0, before = UINT32_MAX; placed < graph->count;) {
        if (placed == before)
            return "the driver does not describe its graph";
        before = placed;
        for (uint32_t i = 0; i < graph->count; i++)
            if (!stepping->steps[i].is_placed &&
                (stepping->steps[i].is_placed = is_ready(stepping, &graph->nodes[i])))
                stepping->order[placed++] = i;
    }
    return NULL;
}

/* ---- The steps ---- */

/* Those that the program has disabled stay so. */
static CUresult enable(const struct stepping *stepping, uint32_t from, uint32_t to, bool is_enabled)
{
    CUresult first_failure = CUDA_SUCCESS;
    for (uint32_t i = from; i < to; i++) {
        const struct graph_node *node = &stepping->graph->nodes[stepping->order[i]];
        CUresult result =
            can_be_disabled(node) && !node->is_disabled
                ? driver.cuGraphNodeSetEnabled(stepping->graph->exec, node->outline.handle, is_enabled)
                : CUDA_SUCCESS;
        first_failure = first_failure ? first_failure : result;
    }
    return first_failure;
}

static CUresult send_whole(const struct stepping *stepping)
{
    return ((__typeof__(cuGraphLaunch) *)stepping->call->real)(stepping->graph->exec, stepping->stream);
}

static CUresult send_up_to(struct stepping *stepping, uint32_t end)
{
    uint32_t from = stepping->sent;
    CUresult result = from == end ? CUDA_SUCCESS : enable(stepping, from, end, true);
    if (from == end || result || (result = send_whole(stepping)))
        return result;
    stepping->sent = end;
    return enable(stepping, from, end, false);
}

static CUresult send_recorded(struct stepping *stepping, uint32_t place)
{
    const struct graph_node *node = &stepping->graph->nodes[stepping->order[place]];
    const struct launch_record *record = stepping->steps[stepping->order[place]].record;
    const CUDA_KERNEL_NODE_PARAMS *shape = &node->shape;
    CUlaunchAttribute attributes[MAX_LAUNCH_ATTRIBUTES];
    CUlaunchConfig config = {shape->gridDimX,
                             shape->gridDimY,
                             shape->gridDimZ,
                             shape->blockDimX,
                             shape->blockDimY,
                             shape->blockDimZ,
                             shape->sharedMemBytes,
                             NULL,
                             attributes,
                             settings_of_node(node->outline.handle, attributes)};
    struct request request = {.function = shape->func ? (void *)shape->func : (void *)shape->kern,
                              .stream = call_stream(stepping->call, stepping->stream),
                              .arguments = node->launch.arguments};
    struct take *take =
        recorder_begin(&(struct subject){&request, &config, false, &node->launch, record->number});
    CUresult result = send_up_to(stepping, place + 1);
    if (take && stepping->sent > place)
        flights_add(record, 1, request.stream, node->waiting);
    recorder_end(take, stepping->sent > place);
    return result;
}

static CUresult send_in_steps(struct stepping *stepping)
{
    uint32_t count = stepping->graph->count;
    CUresult result = CUDA_SUCCESS;
    for (uint32_t place = 0; place < count && result == CUDA_SUCCESS; place++) {
        const struct launch_record *record = stepping->steps[stepping->order[place]].record;
        if (record && recorder_wants(record->number) && !(result = send_up_to(stepping, place)))
            result = send_recorded(stepping, place);
    }
    if (result == CUDA_SUCCESS)
        result = send_up_to(stepping, count);
    /* A kernel's fault is no failure of the call that launched it. */
    bool has_faulted = result && stepping->sent &&
                       driver.cuStreamQuery(call_stream(stepping->call, stepping->stream)) == result;
    enable(stepping, 0, count, true);
    return has_faulted ? CUDA_SUCCESS : result;
}

static const char *prepare(struct stepping *stepping, const struct launch_record *records)
{
    const struct graph *graph = stepping->graph;
    if (!stepping->steps || !stepping->order)
        return "out of memory";
    EACH_NODE (node, graph)
        stepping->steps[node - graph->nodes].record = graph_node_launches(node) ? records++ : NULL;
    const char *hindrance =
        graph->is_device_launched ? "its graph can be launched from the device" : find_order(stepping);
    if (hindrance || enable(stepping, 0, graph->count, false) == CUDA_SUCCESS)
        return hindrance;
    enable(stepping, 0, graph->count, true);
    return "the driver does not let its graph run in steps";
}

CUresult graph_steps_launch(const struct call *call, const struct graph *graph, CUstream stream,
                            const struct launch_record *records)
{
    struct stepping stepping = {call, graph, .stream = stream};
    const struct launch_record *wanted = records;
    while (wanted->number && !recorder_wants(wanted->number))
        wanted++;
    if (!wanted->number)
        return send_whole(&stepping);
    AUTO_FREE struct step *steps = stepping.steps = calloc(graph->count, sizeof *steps);
    AUTO_FREE uint32_t *order = stepping.order = calloc(graph->count, sizeof *order);
    const char *hindrance = prepare(&stepping, records);
    if (!hindrance)
        return send_in_steps(&stepping);
    EACH_NODE (node, graph)
        if (graph_node_launches(node))
            recorder_refuse(node->launch.kernel, (records++)->number, hindrance);
    return send_whole(&stepping);
}
