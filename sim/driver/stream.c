/* The calls on streams. */
#include "sim/driver/capture.h"
#include "sim/driver/context.h"
#include "sim/driver/pool.h"
#include "sim/driver/queue.h"

enum { LEAST_PRIORITY = 0, GREATEST_PRIORITY = -5 };

static CUstream per_thread_stream(CUcontext context)
{
    LIST_EACH (struct CUstream_st, stream, context->streams)
        if (stream->thread_id == this_thread.id)
            return stream;
    CUstream stream = queue_new_stream(context, CU_STREAM_DEFAULT);
    if (stream)
        stream->thread_id = this_thread.id;
    return stream;
}

CUresult stream_find(CUstream *stream)
{
    if (!*stream)
        *stream = this_thread.per_thread_default ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (*stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD)
        return handle_is(*stream, HANDLE_STREAM) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    CUcontext context = NULL;
    TRY(context_find(&context));
    *stream = *stream == CU_STREAM_LEGACY ? context->legacy_stream : per_thread_stream(context);
    return *stream ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult stream_find_for_work(CUstream *stream)
{
    TRY(stream_find(stream));
    TRY((*stream)->context->error);
    return capture_check_stream(*stream);
}

CUresult stream_submit(CUstream stream, struct work *work)
{
    CUresult result = stream->capture ? capture_add(stream, work) : queue_add(stream, work, NULL, true);
    work_release(work);
    return result;
}

CUresult stream_drain(CUstream stream)
{
    CUcontext context = stream->context;
    if (stream == context->legacy_stream)
        TRY(queue_add_marker(stream, NULL));
    op_wait(stream->last);
    context_flush_output(context);
    return context->error;
}

CUresult stream_get_priority_range(int *least, int *greatest)
{
    if (least)
        *least = LEAST_PRIORITY;
    if (greatest)
        *greatest = GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult stream_create_with_priority(CUstream *stream, unsigned flags, int priority)
{
    REQUIRE(stream && flags <= CU_STREAM_NON_BLOCKING, INVALID_VALUE);
    *stream = queue_new_stream(context_current(), flags);
    REQUIRE(*stream, OUT_OF_MEMORY);
    if (priority < LEAST_PRIORITY)
        (*stream)->priority = priority > GREATEST_PRIORITY ? priority : GREATEST_PRIORITY;
    return CUDA_SUCCESS;
}

CUresult stream_create(CUstream *stream, unsigned flags)
{
    return stream_create_with_priority(stream, flags, LEAST_PRIORITY);
}

CUresult stream_destroy(CUstream stream)
{
    REQUIRE(handle_is(stream, HANDLE_STREAM), INVALID_HANDLE);
    CUresult error = stream->context->error;
    capture_forget_stream(stream);
    queue_destroy_stream(stream);
    return error;
}

CUresult stream_get_priority(CUstream stream, int *priority)
{
    TRY(stream_find(&stream));
    return GIVE(priority, stream->priority);
}

CUresult stream_get_flags(CUstream stream, unsigned *flags)
{
    TRY(stream_find(&stream));
    return GIVE(flags, stream->flags);
}

CUresult stream_get_id(CUstream stream, unsigned long long *id)
{
    TRY(stream_find(&stream));
    return GIVE(id, stream->handle.id);
}

CUresult stream_get_device(CUstream stream, CUdevice *device)
{
    TRY(stream_find(&stream));
    return GIVE(device, stream->context->device);
}

CUresult stream_get_context_v1(CUstream stream, CUcontext *context)
{
    TRY(stream_find(&stream));
    TRY(stream->context->error);
    return GIVE(context, stream->context);
}

CUresult stream_get_context(CUstream stream, CUcontext *context, CUgreenCtx *green)
{
    if (green)
        *green = NULL;
    return stream_get_context_v1(stream, context);
}

/* Attributes only tune hardware, so they are kept and no more. */
CUresult stream_get_attribute(CUstream stream, CUstreamAttrID id, CUstreamAttrValue *value)
{
    TRY(stream_find(&stream));
    REQUIRE((unsigned)id < COUNT_OF(stream->attributes), INVALID_VALUE);
    stream->attributes[CU_LAUNCH_ATTRIBUTE_PRIORITY].priority = stream->priority;
    return GIVE(value, stream->attributes[id]);
}

CUresult stream_set_attribute(CUstream stream, CUstreamAttrID id, const CUstreamAttrValue *value)
{
    TRY(stream_find(&stream));
    REQUIRE((unsigned)id < COUNT_OF(stream->attributes) && value, INVALID_VALUE);
    stream->attributes[id] = *value;
    if (id == CU_LAUNCH_ATTRIBUTE_PRIORITY)
        stream->priority = value->priority;
    return CUDA_SUCCESS;
}

CUresult stream_copy_attributes(CUstream to, CUstream from)
{
    TRY(stream_find(&to));
    TRY(stream_find(&from));
    REQUIRE(to->context == from->context, INVALID_VALUE);
    memmove(to->attributes, from->attributes, sizeof to->attributes);
    to->priority = from->priority;
    return CUDA_SUCCESS;
}

static CUresult find_for_waiting(CUstream *stream)
{
    TRY(stream_find_for_work(stream));
    TRY(capture_forbid(*stream));
    return capture_check_unsafe_call();
}

CUresult stream_query(CUstream stream)
{
    TRY(find_for_waiting(&stream));
    CUcontext context = stream->context;
    LIST_EACH (struct CUstream_st, other, context->streams) {
        bool counts = other == stream || (stream == context->legacy_stream && queue_is_blocking(other));
        REQUIRE(!counts || !other->first, NOT_READY);
    }
    return CUDA_SUCCESS;
}

CUresult stream_synchronize(CUstream stream)
{
    TRY(find_for_waiting(&stream));
    CUresult result = stream_drain(stream);
    pool_release_unused();
    return result;
}

CUresult stream_add_host_function(CUstream stream, CUhostFn function, void *data)
{
    TRY(stream_find_for_work(&stream));
    struct work *work;
    TRY(work_new_host((struct host_work){.params = {function, data}}, &work));
    return stream_submit(stream, work);
}

CUresult stream_add_callback(CUstream stream, CUstreamCallback callback, void *data, unsigned flags)
{
    struct host_work host = {.params.userData = data, .callback = callback, .stream = stream};
    TRY(stream_find_for_work(&stream));
    TRY(capture_forbid(stream));
    REQUIRE(flags == 0, INVALID_VALUE);
    struct work *work;
    TRY(work_new_host(host, &work));
    return stream_submit(stream, work);
}
