#include "preload/driver.h"

#include <dlfcn.h>

#define SPELLING(name) #name

struct driver driver;

void *driver_symbol(const char *name)
{
    static void *library;
    void *handle = __atomic_load_n(&library, __ATOMIC_ACQUIRE);
    if (!handle && (handle = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD)))
        __atomic_store_n(&library, handle, __ATOMIC_RELEASE);
    void *symbol = handle ? real_dlsym(handle, name) : NULL;
    /* Programs test dlerror() after calls that succeeded. */
    dlerror();
    return symbol;
}

static CUresult not_supported(void)
{
    return CUDA_ERROR_NOT_SUPPORTED;
}

static void *symbol_or_stub(const char *name)
{
    void *symbol = driver_symbol(name);
    return symbol ? symbol : (void *)not_supported;
}

static CUresult (*get_plain_dependencies)(CUgraphNode, CUgraphNode *, size_t *);

/* Before 12.3, every edge is of the plain kind. */
static CUresult get_dependencies(CUgraphNode node, CUgraphNode *found, CUgraphEdgeData *edges, size_t *count)
{
    if (edges)
        memset(edges, 0, *count * sizeof *edges);
    return get_plain_dependencies(node, found, count);
}

void driver_resolve(void)
{
#define DRIVER_CALL(name) driver.name = symbol_or_stub(SPELLING(name));
#include "preload/driver_calls.def"
#undef DRIVER_CALL
    driver.records_contexts = driver_symbol("cuCtxRecordEvent");
    driver.describes_parameters = driver_symbol("cuFuncGetParamInfo");
    if (!driver_symbol("cuEventElapsedTime_v2"))
        driver.cuEventElapsedTime = symbol_or_stub("cuEventElapsedTime");
    get_plain_dependencies = symbol_or_stub("cuGraphNodeGetDependencies");
    if (!driver_symbol("cuGraphNodeGetDependencies_v2"))
        driver.cuGraphNodeGetDependencies = get_dependencies;
}

const char *driver_error_name(CUresult result)
{
    /* Once the driver has shut down it names nothing, and these are all that its calls give. */
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED)
        return result ? "CUDA_ERROR_DEINITIALIZED" : "CUDA_SUCCESS";
    const char *name = NULL;
    return driver.cuGetErrorName(result, &name) == CUDA_SUCCESS && name ? name : "an unknown error";
}

CUcontext driver_context(void)
{
    CUcontext context = NULL;
    return driver.cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : NULL;
}

unsigned driver_capability(CUdevice *device)
{
    int major, minor;
    if (driver.cuCtxGetDevice(device) != CUDA_SUCCESS)
        *device = 0;
    if (driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, *device) ||
        driver.cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, *device))
        return 0;
    return major * 10 + minor;
}

struct visit driver_visit(CUcontext context)
{
    struct visit visit = {.mode = CU_STREAM_CAPTURE_MODE_RELAXED};
    visit.is_relaxed = driver.cuThreadExchangeStreamCaptureMode(&visit.mode) == CUDA_SUCCESS;
    visit.is_pushed =
        context && context != driver_context() && driver.cuCtxPushCurrent(context) == CUDA_SUCCESS;
    return visit;
}

void driver_leave(struct visit *visit)
{
    CUcontext popped;
    if (visit->is_pushed)
        driver.cuCtxPopCurrent(&popped);
    if (visit->is_relaxed)
        driver.cuThreadExchangeStreamCaptureMode(&visit->mode);
}

CUevent driver_event_after(CUstream stream, CUcontext *context)
{
    if (driver.cuStreamGetCtx(stream, context))
        return NULL;
    AUTO_VISIT struct visit visit = driver_visit(*context);
    CUevent event;
    if (driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING))
        return NULL;
    if (driver.cuEventRecord(event, stream) == CUDA_SUCCESS)
        return event;
    driver.cuEventDestroy(event);
    return NULL;
}

struct shared_event *shared_event_after(CUstream stream)
{
    struct shared_event *shared = calloc(1, sizeof *shared);
    if (shared && (shared->event = driver_event_after(stream, &shared->context)))
        return shared_event_retain(shared);
    free(shared);
    return NULL;
}

struct shared_event *shared_event_retain(struct shared_event *shared)
{
    shared->owners++;
    return shared;
}

void shared_event_release(struct shared_event *shared, bool has_context)
{
    if (!shared || --shared->owners)
        return;
    if (has_context)
        driver.cuEventDestroy(shared->event);
    free(shared);
}
