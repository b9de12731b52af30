#include "sim/driver/event.h"

#include "sim/driver/capture.h"
#include "sim/driver/context.h"
#include "sim/driver/ipc.h"
#include "sim/driver/pool.h"

CUresult event_create(CUevent *out, unsigned flags)
{
    const unsigned known = CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING | CU_EVENT_INTERPROCESS;
    REQUIRE(out && !(flags & ~known), INVALID_VALUE);
    REQUIRE(!(flags & CU_EVENT_INTERPROCESS) || (flags & CU_EVENT_DISABLE_TIMING), INVALID_VALUE);
    CUevent event = HANDLE_NEW(HANDLE_EVENT, struct CUevent_st);
    if (!event || !list_add(&context_current()->events, event)) {
        handle_delete(event);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    event->context = context_current();
    event->flags = flags;
    *out = event;
    return CUDA_SUCCESS;
}

static void set_marker(CUevent event, struct op *marker)
{
    op_release(event->marker);
    event->marker = marker;
    event->capture_id = 0;
    list_release(&event->frontier);
}

CUresult event_destroy(CUevent event)
{
    REQUIRE(handle_is(event, HANDLE_EVENT), INVALID_HANDLE);
    CUcontext context = event->context;
    set_marker(event, NULL);
    list_remove(&context->events, event);
    handle_delete(event);
    return context->error;
}

CUresult event_mark(CUevent event, CUstream stream)
{
    struct op *marker;
    TRY(ipc_note_record(event, stream));
    TRY(queue_mark_stream(stream, &marker));
    set_marker(event, marker);
    return CUDA_SUCCESS;
}

static CUresult capture_node(CUstream stream, CUgraphNodeType type, CUevent event)
{
    struct work *work;
    TRY(work_new_event(type, event, &work));
    return stream_submit(stream, work);
}

CUresult event_record_with_flags(CUevent event, CUstream stream, unsigned flags)
{
    TRY(stream_find_for_work(&stream));
    REQUIRE(handle_is(event, HANDLE_EVENT) && event->context == stream->context, INVALID_HANDLE);
    REQUIRE(flags <= CU_EVENT_RECORD_EXTERNAL, INVALID_VALUE);
    REQUIRE(stream->capture || !flags, ILLEGAL_STATE);
    if (!stream->capture)
        return event_mark(event, stream);
    if (flags)
        return capture_node(stream, CU_GRAPH_NODE_TYPE_EVENT_RECORD, event);
    set_marker(event, NULL);
    event->capture_id = stream->capture->id;
    return list_merge(&event->frontier, &stream->frontier) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult event_record(CUevent event, CUstream stream)
{
    return event_record_with_flags(event, stream, CU_EVENT_RECORD_DEFAULT);
}

CUresult event_record_context(CUcontext context, CUevent event)
{
    TRY(context_find_working(&context));
    REQUIRE(handle_is(event, HANDLE_EVENT) && event->context == context, INVALID_HANDLE);
    TRY(capture_check_context(context));
    struct op *marker;
    TRY(ipc_note_record(event, context->joining_stream));
    TRY(queue_mark_context(context, &marker));
    set_marker(event, marker);
    return CUDA_SUCCESS;
}

CUresult event_hold_stream(CUstream stream, CUevent event, unsigned flags)
{
    TRY(stream_find_for_work(&stream));
    REQUIRE(handle_is(event, HANDLE_EVENT), INVALID_HANDLE);
    REQUIRE(flags <= CU_EVENT_WAIT_EXTERNAL, INVALID_VALUE);
    REQUIRE(stream->capture || !flags, ILLEGAL_STATE);
    if (flags)
        return capture_node(stream, CU_GRAPH_NODE_TYPE_WAIT_EVENT, event);
    if (event->capture_id)
        return capture_join(stream, event->capture_id, &event->frontier);
    if (stream->capture && event->marker)
        return capture_spoil(stream->capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    TRY(ipc_hold_stream(event, stream));
    return op_is_done(event->marker) ? CUDA_SUCCESS : queue_add_marker(stream, event->marker);
}

/* The host cannot wait for what was only captured. */
static CUresult check_real(CUevent event)
{
    REQUIRE(handle_is(event, HANDLE_EVENT), INVALID_HANDLE);
    TRY(event->context->error);
    if (!event->capture_id)
        return CUDA_SUCCESS;
    struct capture *capture = capture_find(event->capture_id);
    return capture ? capture_spoil(capture, CUDA_ERROR_CAPTURED_EVENT) : CUDA_ERROR_INVALID_VALUE;
}

CUresult event_hold_context(CUcontext context, CUevent event)
{
    TRY(context_find_working(&context));
    TRY(check_real(event));
    TRY(capture_check_context(context));
    TRY(ipc_hold_stream(event, context->joining_stream));
    TRY(queue_add_marker(context->joining_stream, event->marker));
    op_release(context->barrier);
    context->barrier = op_retain(context->joining_stream->last);
    return CUDA_SUCCESS;
}

CUresult event_query(CUevent event)
{
    TRY(check_real(event));
    TRY(capture_check_unsafe_call());
    return op_is_done(event->marker) && !ipc_is_pending(event) ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult event_synchronize(CUevent event)
{
    TRY(check_real(event));
    TRY(capture_check_unsafe_call());
    CUcontext context = event->context;
    if (event->shared)
        ipc_wait(event);
    else
        op_wait(event->marker);
    context_flush_output(context);
    pool_release_unused();
    return context->error;
}

static CUresult check_timed(CUevent event)
{
    TRY(check_real(event));
    REQUIRE(event->marker && !(event->flags & CU_EVENT_DISABLE_TIMING), INVALID_HANDLE);
    return CUDA_SUCCESS;
}

CUresult event_get_elapsed(float *milliseconds, CUevent start, CUevent end)
{
    TRY(check_timed(start));
    TRY(check_timed(end));
    REQUIRE(start->context == end->context, INVALID_HANDLE);
    REQUIRE(start->marker->is_done && end->marker->is_done, NOT_READY);
    return GIVE(milliseconds, (float)(int64_t)(end->marker->finished_ns - start->marker->finished_ns) / 1e6F);
}
