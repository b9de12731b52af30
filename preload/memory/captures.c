/* Counts the stream captures that are under way. */
#include "preload/hooks.h"
#include "preload/memory/memory.h"
#include "preload/streams.h"

#include <pthread.h>
#include <stdatomic.h>

static atomic_int open_captures;
/* No capture begins while this is held. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void capture_announce(void)
{
    pthread_mutex_lock(&lock);
    open_captures++;
    pthread_mutex_unlock(&lock);
}

CUresult capture_begun(CUresult result)
{
    open_captures -= result != CUDA_SUCCESS;
    return result;
}

/* A call that fails may end the capture too. */
CUresult hook_end_capture(const struct call *call, CUstream stream, CUgraph *graph)
{
    __typeof__(cuStreamEndCapture) *real = call->real;
    bool was_capturing = is_capturing(call, stream);
    CUresult result = real(stream, graph);
    open_captures -= was_capturing && !is_capturing(call, stream);
    return result;
}

/* Any beyond these are taken for what the driver says that they are. */
static _Atomic(CUstream) cig_streams[16];

static bool exchange_cig_stream(CUstream from, CUstream to)
{
    for (size_t i = 0; i < COUNT_OF(cig_streams); i++)
        if (atomic_compare_exchange_strong(&cig_streams[i], &(CUstream){from}, to))
            return true;
    return false;
}

CUresult cig_capture_begun(const struct call *call, CUresult result, CUstream stream)
{
    if (result == CUDA_SUCCESS) {
        exchange_cig_stream(NULL, call_stream(call, stream));
        memory_note_unchecked_writes();
    }
    return result;
}

CUresult cig_capture_ended(const struct call *call, CUresult result, CUstream stream)
{
    if (result == CUDA_SUCCESS) {
        exchange_cig_stream(call_stream(call, stream), NULL);
        open_captures--;
    }
    return result;
}

bool captures_to_cig(CUstream stream)
{
    return stream && captures_are_open() && exchange_cig_stream(stream, stream);
}

bool captures_are_open(void)
{
    return open_captures > 0;
}

CUresult captures_record_context(CUcontext context, CUevent event)
{
    pthread_mutex_lock(&lock);
    CUresult result =
        captures_are_open() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : driver.cuCtxRecordEvent(context, event);
    pthread_mutex_unlock(&lock);
    return result;
}

CUresult captures_query_context(CUcontext context)
{
    pthread_mutex_lock(&lock);
    CUresult result =
        captures_are_open() ? CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED : streams_query_all(context);
    pthread_mutex_unlock(&lock);
    return result;
}
