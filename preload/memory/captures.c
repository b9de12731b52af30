/* Counts the stream captures that are under way. */
#include "preload/hooks.h"

#include <stdatomic.h>

static atomic_int open_captures;

CUresult capture_begun(CUresult result)
{
    open_captures += result == CUDA_SUCCESS;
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
