#include "preload/streams.h"

#include "preload/hooks.h"
#include "preload/process.h"

#include <utlist.h>

struct stream {
    CUstream handle; /* NULL once it is destroyed */
    CUevent last;    /* then this follows the work that it still had */
    CUcontext context;
    struct stream *prev, *next;
};

/* No call that is made under it waits. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct stream *streams;

#define HOLD_STREAMS \
    __attribute__((cleanup(process_unlock), unused)) pthread_mutex_t *held = process_lock(&lock)

static CUresult query(const struct stream *stream)
{
    return stream->handle ? driver.cuStreamQuery(stream->handle) : driver.cuEventQuery(stream->last);
}

static void drop(struct stream *stream)
{
    if (stream->last)
        driver.cuEventDestroy(stream->last);
    DL_DELETE(streams, stream);
    free(stream);
}

CUresult stream_created(CUresult result, const CUstream *handle)
{
    struct stream *stream = !result && !driver.records_contexts ? calloc(1, sizeof *stream) : NULL;
    if (!stream)
        return result;
    *stream = (struct stream){.handle = *handle, .context = driver_context()};
    HOLD_STREAMS;
    DL_APPEND(streams, stream);
    return result;
}

void stream_retire(const struct call *call, CUstream handle)
{
    if (driver.records_contexts || !handle)
        return;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    HOLD_STREAMS;
    struct stream *stream, *next;
    DL_FOREACH_SAFE (streams, stream, next) {
        if (stream->handle == handle) {
            stream->handle = NULL;
            stream->last = is_capturing(call, handle) ? NULL : driver_event_after(handle, &(CUcontext){0});
        }
        if (!stream->handle && (!stream->last || query(stream) != CUDA_ERROR_NOT_READY))
            drop(stream);
    }
}

/* The default stream stands for the threads' own default streams too. */
CUresult streams_query_all(CUcontext context)
{
    HOLD_STREAMS;
    CUresult result = driver.cuStreamQuery(CU_STREAM_LEGACY);
    for (const struct stream *stream = streams; stream && !result; stream = stream->next)
        if (stream->context == context)
            result = query(stream);
    return result;
}

void streams_forget(CUcontext context)
{
    HOLD_STREAMS;
    struct stream *stream, *next;
    DL_FOREACH_SAFE (streams, stream, next) {
        if (stream->context != context)
            continue;
        stream->last = NULL;
        drop(stream);
    }
}
