/* Defines a function for each row of hooks.def, and steers the program's look-ups to them. */
#include "preload/routes.h"

#include "preload/hooks.h"
#include "preload/logging/call_log.h"
#include "preload/memory/faults.h"
#include "preload/memory/flights.h"
#include "preload/memory/memory.h"
#include "preload/process.h"
#include "preload/tool/tools.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>

/* A few rows are of calls that are later than our cuda.h, and are taken from the manual of this version. */
enum { LATEST = INT_MAX, LATEST_MANUAL = 13020 };

/* Expands EACH for a row, and again for its per-thread twin. Names are pasted and quoted here, at once,
 * since cuda.h defines many of them as macros. */
#define HOOK(base, suffix, since, until, twin, ...)                                   \
    EACH(hook_##base##suffix, #base #suffix, #base, since, until, false, __VA_ARGS__) \
    WITH_##twin(EACH(hook_##base##suffix##twin, #base #suffix #twin, #base, since, until, true, __VA_ARGS__))
#define WITH_NO_TWIN(...)
#define WITH__ptsz(...) __VA_ARGS__
#define WITH__ptds(...) __VA_ARGS__

enum route_index {
#define EACH(function, ...) function##_index,
#include "preload/hooks.def"
#undef EACH
    ROUTE_COUNT
};

#define EACH(function, name, base, since, until, is_per_thread, parameters, ...) \
    __attribute__((visibility("default"))) CUresult function parameters __asm__(name);
#include "preload/hooks.def"
#undef EACH

static const struct route routes[ROUTE_COUNT] = {
#define EACH(function, name, base, since, until, is_per_thread, ...) \
    {name, base, since, until, is_per_thread, (void *)function},
#include "preload/hooks.def"
#undef EACH
};

/* Where each route leads. */
static void *targets[ROUTE_COUNT];
static __thread bool is_in_hook __attribute__((tls_model("initial-exec")));

const struct route *route_named(const char *name)
{
    for (const struct route *route = routes; route < routes + ROUTE_COUNT; route++)
        if (same_text(route->name, name))
            return route;
    return NULL;
}

/* The newest that is not too new. A function's rows are in order of version. */
static const struct route *latest_route(const char *base_name, int version, bool is_per_thread)
{
    const struct route *found = NULL;
    for (const struct route *route = routes; route < routes + ROUTE_COUNT; route++)
        if (version >= route->since && route->is_per_thread == is_per_thread &&
            same_text(route->base_name, base_name))
            found = route;
    return found;
}

static void *look_up(const struct call *call, const char *name, int version, cuuint64_t flags)
{
    void *found = NULL;
    __typeof__(cuGetProcAddress) *real = call->real;
    return real(name, &found, version, flags, NULL) == CUDA_SUCCESS ? found : NULL;
}

/* Where the table cannot know the ABI, the driver shows it, by giving the same function for a known one. */
static const struct route *route_for(const struct call *call, const char *name, const void *found,
                                     int version, cuuint64_t flags)
{
    const struct route *route = latest_route(name, version, false);
    if (route && flags & CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM &&
        look_up(call, name, version, CU_GET_PROC_ADDRESS_LEGACY_STREAM) != found)
        route = latest_route(name, version, true);
    if (!route)
        return NULL;
    int newest = route->since > CUDA_VERSION ? LATEST_MANUAL : CUDA_VERSION;
    int last_known = route->until <= newest ? route->until - 1 : newest;
    return version <= last_known || look_up(call, name, last_known, flags) == found ? route : NULL;
}

static CUresult looked_up(const struct call *call, CUresult result, const char *name, void **found,
                          int version, cuuint64_t flags)
{
    const struct route *route = result == CUDA_SUCCESS && name && found && *found
                                    ? route_for(call, name, *found, version, flags)
                                    : NULL;
    if (!route || *found == route->hook)
        return result;
    void *unset = NULL;
    __atomic_compare_exchange_n(&targets[route - routes], &unset, *found, false, __ATOMIC_RELEASE,
                                __ATOMIC_RELAXED);
    *found = route->hook;
    return result;
}

/* Another preloaded library may come between us and the driver. */
static void *target_of(const struct route *route)
{
    void *target = __atomic_load_n(&targets[route - routes], __ATOMIC_ACQUIRE);
    if (target)
        return target;
    target = real_dlsym(RTLD_NEXT, route->name);
    if (!target)
        target = driver_symbol(route->name);
    __atomic_store_n(&targets[route - routes], target, __ATOMIC_RELEASE);
    return target;
}

static bool is_look_up(const struct route *route)
{
    return route <= &routes[hook_cuGetProcAddress_v2_index];
}

/* Whether the hook is to do its work. If not, the call goes straight to `call->real`. */
static bool call_begin(struct call *call)
{
    /* The driver, or a library in between, is calling back: only the driver itself ends that. */
    if (is_in_hook) {
        void *drivers = driver_symbol(call->route->name);
        call->real = drivers ? drivers : target_of(call->route);
        return false;
    }
    call->saved_errno = errno;
    is_in_hook = true;
    call->real = target_of(call->route);
    if (!call->real || is_look_up(call->route))
        return call->real;
    if (!process_is_checking())
        return false;
    tools_note_call(call, false, CUDA_SUCCESS);
    return true;
}

static CUresult call_end(const struct call *call, bool is_hooked, bool was_in_hook, CUresult result)
{
    if (is_hooked && !is_look_up(call->route)) {
        if (result == CUDA_SUCCESS)
            process_note_use();
        else
            faults_note(result, call->route->base_name);
        tools_note_call(call, true, result);
    }
    if (!was_in_hook)
        errno = call->saved_errno;
    is_in_hook = was_in_hook;
    return result;
}

#define EACH(function, name, base, since, until, is_per_thread, parameters, arguments, ...)                  \
    CUresult function parameters                                                                             \
    {                                                                                                        \
        struct call *call = &(struct call){&routes[function##_index], NULL, __builtin_return_address(0), 0}; \
        bool was_in_hook = is_in_hook, is_hooked = call_begin(call);                                         \
        __typeof__(function) *real = call->real;                                                             \
        uint64_t began = is_hooked && !is_look_up(call->route) ? call_log_begin(call->route) : 0;            \
        CUresult result;                                                                                     \
        do                                                                                                   \
            result = is_hooked ? (__VA_ARGS__) : real ? real arguments : CUDA_ERROR_NOT_FOUND;               \
        while (result == CUDA_ERROR_OUT_OF_MEMORY && is_hooked && memory_yield());                           \
        if (began)                                                                                           \
            call_log_end(call->route, began, result, (struct argument[]){ARGUMENTS arguments});              \
        return call_end(call, is_hooked, was_in_hook, result);                                               \
    }
#include "preload/hooks.def"
