/* Synchronisation, and the end of a context. */
#include "preload/completion.h"
#include "preload/handles.h"
#include "preload/inspect/inspector.h"
#include "preload/memory/guard_zones.h"
#include "preload/memory/memory.h"
#include "preload/process.h"
#include "preload/stack_limit.h"
#include "preload/streams.h"
#include "preload/trace/timers.h"
#include "preload/trace/tracing.h"
#include "preload/watch.h"

CUresult initialised(CUresult result)
{
    static atomic_flag has_looked = ATOMIC_FLAG_INIT;
    int version;
    if (!result && !atomic_flag_test_and_set(&has_looked) && !driver.cuDriverGetVersion(&version) &&
        version < OLDEST_DRIVER)
        process_say(LEVEL_WARN, "the driver is for CUDA %d.%d, but " OLDEST_DRIVER_ADVICE, version / 1000,
                    version % 1000 / 10);
    return result;
}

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
    streams_forget(handle);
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

/* What was allocated or loaded under a green context lives on in the primary one, and so does what we pinned.
 */
static void bequeath(CUcontext green, CUcontext primary)
{
    handles_move_context(green, primary);
    HOLD(state_lock);
    struct context *context = context_find(green);
    if (context)
        context->pinned = NULL;
    for (struct allocation *each = process.allocations.live; each; each = each->next)
        if (each->context == green)
            each->context = primary;
}

/* It releases the primary context too. */
CUresult hook_destroy_green(const struct call *call, CUgreenCtx green)
{
    __typeof__(cuGreenCtxDestroy) *real = call->real;
    CUcontext handle;
    CUdevice device;
    if (driver.cuCtxFromGreenCtx(&handle, green))
        return real(green);
    {
        AUTO_VISIT struct visit visit = driver_visit(handle);
        driver_capability(&device);
    }
    CUcontext primary = primary_context(device);
    last_look(handle, true);
    HOLD(device_lock);
    CUresult result = real(green);
    if (result != CUDA_SUCCESS || !primary)
        return result;
    if (handle != primary) {
        bequeath(handle, primary);
        forget(handle);
    }
    if (!is_active(device))
        forget(primary);
    return result;
}
