/* Counts the stream captures that are under way. */
#include "preload/hooks.h"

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
