#include "sim/driver/capture.h"

#include "sim/driver/context.h"
#include "sim/driver/graph.h"

static struct list captures;

struct capture *capture_find(uint64_t id)
{
    LIST_EACH (struct capture, capture, captures)
        if (capture->id == id)
            return capture;
    return NULL;
}

bool capture_uses_graph(CUgraph graph)
{
    LIST_EACH (struct capture, capture, captures)
        if (capture->graph == graph)
            return true;
    return false;
}

/* ---- The rules ---- */

CUresult capture_spoil(struct capture *capture, CUresult error)
{
    capture->is_spoiled = true;
    return error;
}

static bool restricts_this_thread(const struct capture *capture)
{
    if (this_thread.capture_mode == CU_STREAM_CAPTURE_MODE_RELAXED)
        return false;
    if (capture->thread_id == this_thread.id)
        return capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED;
    return capture->mode == CU_STREAM_CAPTURE_MODE_GLOBAL &&
           this_thread.capture_mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
}

CUresult capture_check_unsafe_call(void)
{
    CUresult result = CUDA_SUCCESS;
    LIST_EACH (struct capture, capture, captures)
        if (restricts_this_thread(capture))
            result = capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

CUresult capture_check_context(CUcontext context)
{
    CUresult result = CUDA_SUCCESS;
    LIST_EACH (struct CUstream_st, stream, context->streams)
        if (stream->capture)
            result = capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return result;
}

/* For the legacy stream, a capture in one of the streams that it would wait for; else NULL. */
static struct capture *implicit_capture(CUstream stream)
{
    if (captures.count == 0 || stream != stream->context->legacy_stream)
        return NULL;
    LIST_EACH (struct CUstream_st, other, stream->context->streams)
        if (other->capture && queue_is_blocking(other))
            return other->capture;
    return NULL;
}

CUresult capture_check_stream(CUstream stream)
{
    struct capture *implicit = implicit_capture(stream);
    if (implicit)
        return capture_spoil(implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    REQUIRE(!stream->capture || !stream->capture->is_spoiled, STREAM_CAPTURE_INVALIDATED);
    return CUDA_SUCCESS;
}

CUresult capture_forbid(CUstream stream)
{
    return stream->capture ? capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                           : CUDA_SUCCESS;
}

CUresult capture_exchange_mode(CUstreamCaptureMode *mode)
{
    REQUIRE(mode && (unsigned)*mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
    CUstreamCaptureMode before = this_thread.capture_mode;
    this_thread.capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

/* ---- Growing the graph ---- */

CUresult capture_add(CUstream stream, struct work *work)
{
    CUgraphNode node = graph_add_node(stream->capture->graph, &stream->frontier, work);
    stream->frontier.count = 0;
    if (!node || !list_add(&stream->frontier, node))
        return capture_spoil(stream->capture, CUDA_ERROR_OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult capture_join(CUstream stream, uint64_t id, const struct list *frontier)
{
    struct capture *capture = capture_find(id);
    REQUIRE(capture, INVALID_VALUE);
    REQUIRE(!capture->is_spoiled, STREAM_CAPTURE_INVALIDATED);
    if (stream == stream->context->legacy_stream)
        return capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->capture && stream->capture != capture)
        return capture_spoil(capture, capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_MERGE));
    REQUIRE(stream->capture || list_add(&capture->streams, stream), OUT_OF_MEMORY);
    stream->capture = capture;
    return list_merge(&stream->frontier, frontier) ? CUDA_SUCCESS
                                                   : capture_spoil(capture, CUDA_ERROR_OUT_OF_MEMORY);
}

CUresult capture_set_frontier(CUstream stream, CUgraphNode *nodes, const CUgraphEdgeData *edges, size_t count,
                              unsigned flags)
{
    (void)edges;
    TRY(stream_find_for_work(&stream));
    REQUIRE(stream->capture, ILLEGAL_STATE);
    REQUIRE(flags <= CU_STREAM_SET_CAPTURE_DEPENDENCIES, INVALID_VALUE);
    AUTO_LIST struct list given = {0};
    TRY(graph_collect_nodes(stream->capture->graph, nodes, count, &given));
    if (flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES)
        stream->frontier.count = 0;
    return list_merge(&stream->frontier, &given) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult capture_set_frontier_v1(CUstream stream, CUgraphNode *nodes, size_t count, unsigned flags)
{
    return capture_set_frontier(stream, nodes, NULL, count, flags);
}

/* ---- Beginning and ending ---- */

static void close_capture(struct capture *capture)
{
    LIST_EACH (struct CUstream_st, stream, capture->streams) {
        stream->capture = NULL;
        stream->frontier.count = 0;
    }
    if (capture->owns_graph)
        graph_delete(capture->graph);
    list_remove(&captures, capture);
    list_release(&capture->streams);
    free(capture);
}

static CUresult open_capture(CUstream stream, CUgraph graph, const struct list *frontier,
                             CUstreamCaptureMode mode)
{
    REQUIRE((unsigned)mode <= CU_STREAM_CAPTURE_MODE_RELAXED, INVALID_VALUE);
    REQUIRE(stream != stream->context->legacy_stream, STREAM_CAPTURE_UNSUPPORTED);
    REQUIRE(!stream->capture && !capture_uses_graph(graph), ILLEGAL_STATE);
    TRY(stream->context->error);
    struct capture *capture = malloc(sizeof *capture);
    REQUIRE(capture, OUT_OF_MEMORY);
    *capture = (struct capture){next_id(), this_thread.id, mode, stream, .graph = graph};
    if (list_add(&captures, capture) && !capture_join(stream, capture->id, frontier))
        return CUDA_SUCCESS;
    close_capture(capture);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult capture_begin_into(CUstream stream, CUgraph graph, const CUgraphNode *nodes,
                            const CUgraphEdgeData *edges, size_t count, CUstreamCaptureMode mode)
{
    (void)edges;
    TRY(stream_find(&stream));
    AUTO_LIST struct list frontier = {0};
    TRY(graph_collect_nodes(graph, nodes, count, &frontier));
    return open_capture(stream, graph, &frontier, mode);
}

CUresult capture_begin(CUstream stream, CUstreamCaptureMode mode)
{
    TRY(stream_find(&stream));
    CUgraph graph;
    TRY(graph_create(&graph, 0));
    CUresult result = open_capture(stream, graph, &(struct list){0}, mode);
    if (result)
        graph_delete(graph);
    else
        stream->capture->owns_graph = true;
    return result;
}

CUresult capture_begin_v1(CUstream stream)
{
    return capture_begin(stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
}

/* Whatever the other streams did must come before the end of the origin. */
static CUresult check_joined(const struct capture *capture)
{
    REQUIRE(graph_mark_ancestors(capture->graph, &capture->origin->frontier), OUT_OF_MEMORY);
    LIST_EACH (struct CUstream_st, stream, capture->streams)
        LIST_EACH (struct CUgraphNode_st, node, stream->frontier)
            REQUIRE(node->is_marked, STREAM_CAPTURE_UNJOINED);
    return CUDA_SUCCESS;
}

CUresult capture_end(CUstream stream, CUgraph *graph)
{
    TRY(stream_find(&stream));
    struct capture *capture = stream->capture;
    if (graph)
        *graph = NULL;
    REQUIRE(capture, ILLEGAL_STATE);
    if (stream != capture->origin)
        return capture_spoil(capture, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    CUresult result = capture->is_spoiled ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : check_joined(capture);
    if (capture->mode != CU_STREAM_CAPTURE_MODE_RELAXED && capture->thread_id != this_thread.id)
        result = CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
    if (!result && graph) {
        *graph = capture->graph;
        capture->owns_graph = false;
    }
    close_capture(capture);
    return result;
}

void capture_forget_stream(CUstream stream)
{
    struct capture *capture = stream->capture;
    if (capture && stream == capture->origin)
        close_capture(capture);
    else if (capture)
        list_remove(&capture->streams, stream);
    stream->capture = NULL;
}

void capture_abandon(CUcontext context)
{
    LIST_EACH (struct CUstream_st, stream, context->streams)
        capture_forget_stream(stream);
}

/* ---- Queries ---- */

CUresult capture_get_status(CUstream stream, CUstreamCaptureStatus *status)
{
    TRY(stream_find(&stream));
    TRY(stream->context->error);
    REQUIRE(!implicit_capture(stream), STREAM_CAPTURE_IMPLICIT);
    if (!stream->capture)
        return GIVE(status, CU_STREAM_CAPTURE_STATUS_NONE);
    return GIVE(status, stream->capture->is_spoiled ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                                    : CU_STREAM_CAPTURE_STATUS_ACTIVE);
}

CUresult capture_get_info(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                          const CUgraphNode **nodes, const CUgraphEdgeData **edges, size_t *count)
{
    static const CUgraphEdgeData plain_edges[1024];
    TRY(stream_find(&stream));
    TRY(capture_get_status(stream, status));
    if (*status != CU_STREAM_CAPTURE_STATUS_ACTIVE)
        return CUDA_SUCCESS;
    REQUIRE(!edges || stream->frontier.count <= COUNT_OF(plain_edges), NOT_SUPPORTED);
    if (id)
        *id = stream->capture->id;
    if (graph)
        *graph = stream->capture->graph;
    if (nodes)
        *nodes = (const CUgraphNode *)stream->frontier.items;
    if (edges)
        *edges = plain_edges;
    if (count)
        *count = stream->frontier.count;
    return CUDA_SUCCESS;
}

CUresult capture_get_info_v2(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id, CUgraph *graph,
                             const CUgraphNode **nodes, size_t *count)
{
    return capture_get_info(stream, status, id, graph, nodes, NULL, count);
}

CUresult capture_get_info_v1(CUstream stream, CUstreamCaptureStatus *status, cuuint64_t *id)
{
    return capture_get_info(stream, status, id, NULL, NULL, NULL, NULL);
}
