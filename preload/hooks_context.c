/* Synchronisation, and the end of a context. */
#include "preload/completion.h"
#include "preload/handles.h"
#include "preload/inspect/inspector.h"
#include "preload/memory/guard_zones.h"
#include "preload/memory/memory.h"
#include "preload/process.h"
#include "preload/stack_limit.h"
#include "preload/trace/timers.h"
#include "preload/trace/tracing.h"
#include "preload/watch.h"

CUresult synchronised(CUresult result)
{
    tracing_synchronised(result);
    if (result == CUDA_SUCCESS) {
        watch_synchronised();
        guard_zones_check_landed();
    }
    if (result != CUDA_ERROR_NOT_READY)
        completion_report();
    return result;
}

static void last_look(CUcontext handle, bool waits)
{
    {
        HOLD(device_lock);
        struct context *context = context_find(handle);
        if (context)
            watch_last_look(context, waits);
    }
    if (handle)
        (waits ? timers_finish : timers_collect)(handle);
    if (handle && waits)
        guard_zones_check_all(handle);
    completion_report();
}

/* Needs the device lock. */
static void forget(CUcontext handle)
{
    handles_drop_context(handle);
    stack_limit_forget(handle);
    completion_forget(handle);
    timers_forget(handle);
    inspector_end_context(handle);
    struct context *context = context_find(handle);
    if (context)
        context_drop(context);
    memory_end_context(handle);
}

CUresult hook_destroy_context(const struct call *call, CUcontext handle)
{
    __typeof__(cuCtxDestroy) *real = call->real;
    last_look(handle, true);
    HOLD(device_lock);
    CUresult result = real(handle);
    if (result == CUDA_SUCCESS && handle)
        forget(handle);
    return result;
}

/* This destroys the current context unless it is attached again, and then another is current. */
CUresult hook_detach_context(const struct call *call, CUcontext handle)
{
    CUresult (*real)(CUcontext) = call->real;
    last_look(handle, false);
    HOLD(device_lock);
    CUresult result = real(handle);
    if (result == CUDA_SUCCESS && handle && driver_context() != handle)
        forget(handle);
    return result;
}

static bool is_active(CUdevice device)
{
    unsigned flags;
    int active = 0;
    return driver.cuDevicePrimaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active;
}

static CUcontext primary_context(CUdevice device)
{
    CUcontext handle;
    if (!is_active(device) || driver.cuDevicePrimaryCtxRetain(&handle, device))
        return NULL;
    driver.cuDevicePrimaryCtxRelease(device);
    return handle;
}

CUresult hook_release_primary(const struct call *call, CUdevice device, bool is_reset)
{
    __typeof__(cuDevicePrimaryCtxRelease) *real = call->real;
    CUcontext handle = primary_context(device);
    /* A release is seldom the last, and must not wait for the kernels of those who still use the context. */
    last_look(handle, is_reset);
    HOLD(device_lock);
    CUresult result = real(device);
    if (result == CUDA_SUCCESS && handle && (is_reset || !is_active(device)))
        forget(handle);
    return result;
}
