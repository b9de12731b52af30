#include "preload/context.h"

#include "core/session/names.h"
#include "preload/breaks/breaks.h"
#include "preload/memory/shadow.h"
#include "preload/process.h"
#include "preload/tool/tools.h"
#include "preload/watch.h"

#include <stdatomic.h>
#include <sys/mman.h>
#include <utlist.h>

/* Host memory that kernels can reach. It is ours, not the driver's, so it outlives a dead context. */
struct pinned {
    void *host;
    size_t size;
    struct pinned *next;
};

struct context *contexts;
static atomic_bool has_unknown_memory;

void *context_pin(struct context *context, size_t size, CUdeviceptr *address, struct diag *diag)
{
    struct pinned *pinned = malloc(sizeof *pinned);
    void *host =
        pinned ? mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) : MAP_FAILED;
    if (host == MAP_FAILED) {
        free(pinned);
        diag_fail(diag, "out of memory");
        return NULL;
    }
    *pinned = (struct pinned){host, size, NULL};
    LL_PREPEND(context->pinned, pinned);
    CUresult result = driver.cuMemHostRegister(host, size, CU_MEMHOSTREGISTER_DEVICEMAP);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemHostGetDevicePointer(address, host, 0);
    if (result != CUDA_SUCCESS)
        diag_fail(diag, "gpudbg could not pin host memory: %s", driver_error_name(result));
    return result == CUDA_SUCCESS ? host : NULL;
}

/* Running kernels may be reading the old mirror, so that stays until the context goes. */
static void pin_mirror(struct context *context, uint32_t capacity, struct diag *diag)
{
    AUTO_VISIT struct visit visit = driver_visit(context->handle);
    context->next_nodes =
        context_pin(context, capacity * sizeof(struct range_node), &context->next_table, diag);
}

/* Without a mirror, kernels know no allocation but those of their arguments. Needs the state lock. */
static void switch_mirror(struct context *context)
{
    context->mirror.nodes = context->next_nodes;
    if (context->mirror.nodes)
        range_table_attach(&process.allocations.table, &context->mirror);
    else
        __atomic_store_n(&context->mailbox->has_unknown_memory, true, __ATOMIC_RELEASE);
    __atomic_store_n(&context->mailbox->table, context->mirror.nodes ? context->next_table : 0,
                     __ATOMIC_RELEASE);
}

static uint32_t needed_capacity(void)
{
    HOLD(state_lock);
    return allocations_needed_capacity(&process.allocations);
}

/* Needs the device lock. */
static bool make_room(void)
{
    uint32_t capacity = needed_capacity();
    if (!capacity)
        return true;
    for (struct context *context = contexts; context; context = context->next)
        pin_mirror(context, capacity, NULL);
    HOLD(state_lock);
    if (!allocations_grow(&process.allocations, capacity))
        return false;
    for (struct context *context = contexts; context; context = context->next)
        switch_mirror(context);
    return true;
}

static bool try_adding(struct allocation allocation)
{
    HOLD(state_lock);
    /* Events are described by the allocations that this one may be about to replace. */
    watch_take_events();
    const struct allocation *added = allocations_add(&process.allocations, allocation, process.launches);
    if (added && added->number)
        process_say(LEVEL_TRACE, "allocation #%llu: %llu bytes at 0x%llx", (unsigned long long)added->number,
                    (unsigned long long)added->size, (unsigned long long)added->base);
    return added;
}

void contexts_make_room(void)
{
    if (!needed_capacity())
        return;
    HOLD(device_lock);
    make_room();
}

void contexts_add_allocation(struct allocation allocation, bool has_device_lock)
{
    if (!allocation.base || !allocation.size || try_adding(allocation))
        return;
    if (!has_device_lock)
        pthread_mutex_lock(&process.device_lock);
    if (!make_room() || !try_adding(allocation))
        contexts_allow_unknown_memory("an allocation found no room in the table");
    if (!has_device_lock)
        pthread_mutex_unlock(&process.device_lock);
}

static bool is_new_variable(CUdeviceptr address, struct program *program)
{
    HOLD(state_lock);
    if (program)
        program->has_variables = true;
    return !allocations_holding(&process.allocations, address);
}

void contexts_add_variable(CUdeviceptr address, size_t size, const char *name, struct program *program,
                           bool has_device_lock)
{
    if (!is_new_variable(address, program))
        return;
    AUTO_FREE char *shown = demangle(name);
    contexts_add_allocation((struct allocation){.base = address,
                                                .size = size,
                                                .kind = ALLOCATION_VARIABLE,
                                                .context = driver_context(),
                                                .program = program,
                                                .name = shown},
                            has_device_lock);
}

void contexts_allow_unknown_memory(const char *why)
{
    if (has_unknown_memory)
        return;
    HOLD(state_lock);
    for (struct context *context = contexts; context; context = context->next)
        __atomic_store_n(&context->mailbox->has_unknown_memory, true, __ATOMIC_RELEASE);
    has_unknown_memory = true;
    process_say(LEVEL_TRACE, "addresses in no known allocation may be valid from now on: %s", why);
}

CUresult context_upload(const struct context *context, CUdeviceptr to, const void *from, size_t size)
{
    CUresult result = driver.cuMemcpyHtoDAsync(to, from, size, context->stream);
    return result ? result : driver.cuStreamSynchronize(context->stream);
}

CUresult context_download(const struct context *context, void *to, CUdeviceptr from, size_t size)
{
    CUresult result = driver.cuMemcpyDtoHAsync(to, from, size, context->stream);
    return result ? result : driver.cuStreamSynchronize(context->stream);
}

static void release(struct context *context, bool is_alive)
{
    AUTO_VISIT struct visit visit = driver_visit(is_alive ? context->handle : NULL);
    if (is_alive && context->stream)
        driver.cuStreamDestroy(context->stream);
    if (is_alive && context->counters)
        driver.cuMemFree(context->counters);
    struct pinned *pinned, *next;
    LL_FOREACH_SAFE (context->pinned, pinned, next) {
        if (is_alive)
            driver.cuMemHostUnregister(pinned->host);
        munmap(pinned->host, pinned->size);
        free(pinned);
    }
    free(context);
}

static bool set_up(struct context *context, struct diag *diag)
{
    const char zeroes[offsetof(struct device_counters, first_launch)] = {0};
    CUresult result = driver.cuCtxGetDevice(&context->device);
    if (result == CUDA_SUCCESS)
        result = driver.cuStreamCreate(&context->stream, CU_STREAM_NON_BLOCKING);
    if (result == CUDA_SUCCESS)
        result = driver.cuMemAlloc(&context->counters, sizeof(struct device_counters));
    if (result == CUDA_SUCCESS)
        result = context_upload(context, context->counters, zeroes, sizeof zeroes);
    if (result != CUDA_SUCCESS)
        return diag_fail(diag, "gpudbg could not set itself up on the device: %s", driver_error_name(result));
    if (!make_room())
        return diag_fail(diag, "out of memory");
    context->markers = context_pin(context, MARKER_SLOTS * sizeof(uint32_t), &context->markers_address, diag);
    if (context->markers)
        context->mailbox = context_pin(context, sizeof(struct mailbox), &context->mailbox_address, diag);
    if (context->mailbox)
        pin_mirror(context, process.allocations.table.capacity, diag);
    return context->next_nodes;
}

struct context *context_find(CUcontext handle)
{
    struct context *context;
    LL_SEARCH_SCALAR(contexts, context, handle, handle);
    return context;
}

static void enlist(struct context *context)
{
    HOLD(state_lock);
    context->mailbox->has_unknown_memory = has_unknown_memory;
    LL_PREPEND(contexts, context);
    switch_mirror(context);
}

struct context *context_get(struct diag *diag)
{
    CUcontext handle = driver_context();
    struct context *context = context_find(handle);
    if (context)
        return context;
    if (!(context = calloc(1, sizeof *context))) {
        diag_fail(diag, "out of memory");
        return NULL;
    }
    context->handle = handle;
    if (!set_up(context, diag)) {
        release(context, true);
        return NULL;
    }
    enlist(context);
    shadows_share();
    int reaches_host = 0;
    if (!driver.cuDeviceGetAttribute(&reaches_host, CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS,
                                     context->device) &&
        reaches_host)
        contexts_allow_unknown_memory("this device can use any of the host's memory");
    watch_start();
    return context;
}

static struct context *known_context(CUcontext handle)
{
    HOLD(state_lock);
    return context_find(handle);
}

struct context *context_current(void)
{
    CUcontext handle = driver_context();
    struct context *context = known_context(handle);
    if (context || !handle)
        return context;
    struct diag diag;
    HOLD(device_lock);
    return context_get(&diag);
}

static void delist(struct context *context)
{
    HOLD(state_lock);
    breaks_end_context(context);
    range_table_detach(&process.allocations.table, &context->mirror);
    LL_DELETE(contexts, context);
}

void context_drop(struct context *context)
{
    tools_end_context(context);
    delist(context);
    release(context, false);
}
