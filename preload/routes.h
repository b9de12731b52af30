/* The driver functions that gpudbg stands in for. hooks.def lists them. */
#pragma once

#include "preload/driver.h"

struct route {
    const char *name, *base_name; /* "cuMemcpyHtoD_v2_ptds" and "cuMemcpyHtoD" */
    int since, until;             /* the versions for which cuGetProcAddress gives this ABI */
    bool is_per_thread;           /* stream 0 means the calling thread's */
    void *hook;
};

/* NULL if we have no hook of that name. */
const struct route *route_named(const char *name);

/* One call of the program's. */
struct call {
    const struct route *route;
    void *real;         /* the function that it would have reached without us */
    const void *caller; /* the return address */
    int saved_errno;
};

static inline CUstream call_stream(const struct call *call, CUstream stream)
{
    return !stream && call->route->is_per_thread ? CU_STREAM_PER_THREAD : stream;
}
