/* Loading the driver, and each call's way in and out. */
#include "sim/runtime/runtime.h"

#include <dlfcn.h>
#include <pthread.h>

enum { FIRST_PER_THREAD_VERSION = 7000 };

_Thread_local const struct driver *driver;
static _Thread_local cudaError_t last_error;

static struct driver legacy_calls, per_thread_calls;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static cudaError_t load_result;
static int driver_version;

static const struct wanted {
    const char *name;
    int version;
    size_t offset;
} wanted[] = {
#define X(name, version) {#name, version, offsetof(struct driver, name)},
#include "sim/runtime/driver_calls.def"
#define CALL(...)
#define FORWARD(name, needs, call, version, ...) {#call, version, offsetof(struct driver, for_##name)},
#define TWIN(twin, kind, name, needs, call, ...) kind##_NAMED(name, #call, __VA_ARGS__)
#define CALL_NAMED(...)
#define FORWARD_NAMED(name, call, version, ...) {call, version, offsetof(struct driver, for_##name)},
#define LACK(name)
#include "sim/runtime/calls.def"
};

static cudaError_t lacking_call(void)
{
    return cudaErrorCallRequiresNewerDriver;
}

static bool look_up(PFN_cuGetProcAddress_v12000 find, const struct wanted *call)
{
    void **legacy = (void **)((char *)&legacy_calls + call->offset);
    void **per_thread = (void **)((char *)&per_thread_calls + call->offset);
    if (call->version > driver_version)
        return (*legacy = *per_thread = lacking_call);
    if (find(call->name, legacy, call->version, CU_GET_PROC_ADDRESS_DEFAULT, NULL) || !*legacy)
        return false;
    int version = call->version < FIRST_PER_THREAD_VERSION ? FIRST_PER_THREAD_VERSION : call->version;
    return !find(call->name, per_thread, version, CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, NULL) &&
           *per_thread;
}

static cudaError_t load_driver(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    PFN_cuGetProcAddress_v12000 find = library ? dlsym(library, "cuGetProcAddress_v2") : NULL;
    REQUIRE(find && !find("cuGetProcAddress", (void **)&find, 12000, CU_GET_PROC_ADDRESS_DEFAULT, NULL) &&
                find,
            InsufficientDriver);
    PFN_cuDriverGetVersion_v2020 get_version = dlsym(library, "cuDriverGetVersion");
    REQUIRE(get_version && !get_version(&driver_version) && driver_version / 1000 >= RUNTIME_MAJOR,
            InsufficientDriver);
    for (size_t i = 0; i < COUNT_OF(wanted); i++)
        REQUIRE(look_up(find, &wanted[i]), InsufficientDriver);
    return DRIVER(cuInit, 0);
}

static void load_once(void)
{
    load_result = load_driver();
}

cudaError_t runtime_enter(enum needs needs, bool per_thread_default)
{
    driver = per_thread_default ? &per_thread_calls : &legacy_calls;
    if (needs == NEEDS_NOTHING)
        return cudaSuccess;
    pthread_once(&once, load_once);
    TRY(load_result);
    cudaError_t result = needs == NEEDS_DRIVER ? cudaSuccess : device_enter_context();
    return needs == NEEDS_CONTEXT_OR_EXIT && result == cudaErrorCudartUnloading ? cudaSuccess : result;
}

cudaError_t error_note(cudaError_t result)
{
    if (result != cudaSuccess && result != cudaErrorNotReady)
        last_error = result;
    return result;
}

EXPORT cudaError_t cudaPeekAtLastError(void)
{
    return last_error;
}

EXPORT cudaError_t cudaGetLastError(void)
{
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

static const struct error {
    cudaError_t code;
    const char *name, *text;
} errors[] = {
#define RUNTIME(name, text) {name, #name, text},
#define BOTH(driver_name, name, text) {name, #name, text},
#include "sim/errors.def"
};

static const struct error *find_error(cudaError_t code)
{
    static const struct error unknown = {cudaErrorUnknown, "unrecognized error code",
                                         "unrecognized error code"};
    for (size_t i = 0; i < COUNT_OF(errors); i++)
        if (errors[i].code == code)
            return &errors[i];
    return &unknown;
}

EXPORT const char *cudaGetErrorName(cudaError_t error)
{
    return find_error(error)->name;
}

EXPORT const char *cudaGetErrorString(cudaError_t error)
{
    return find_error(error)->text;
}

cudaError_t runtime_get_version(int *version)
{
    REQUIRE(version, InvalidValue);
    *version = RUNTIME_VERSION;
    return cudaSuccess;
}

/* 0 when there is no driver. */
cudaError_t runtime_get_driver_version(int *version)
{
    REQUIRE(version, InvalidValue);
    pthread_once(&once, load_once);
    *version = driver_version;
    return cudaSuccess;
}

cudaError_t runtime_find_entry_by_version(const char *name, void **function, unsigned version,
                                          unsigned long long flags,
                                          enum cudaDriverEntryPointQueryResult *status)
{
    if (flags == cudaEnableDefault && driver == &per_thread_calls)
        flags = cudaEnablePerThreadDefaultStream;
    return DRIVER(cuGetProcAddress, name, function, (int)version, flags,
                  (CUdriverProcAddressQueryResult *)status);
}

cudaError_t runtime_find_entry(const char *name, void **function, unsigned long long flags,
                               enum cudaDriverEntryPointQueryResult *status)
{
    return runtime_find_entry_by_version(
        name, function, RUNTIME_VERSION < driver_version ? RUNTIME_VERSION : driver_version, flags, status);
}

cudaError_t stream_create(cudaStream_t *stream)
{
    return DRIVER(cuStreamCreate, stream, CU_STREAM_DEFAULT);
}

cudaError_t event_create(cudaEvent_t *event)
{
    return DRIVER(cuEventCreate, event, CU_EVENT_DEFAULT);
}
