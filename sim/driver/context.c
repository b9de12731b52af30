#include "sim/driver/context.h"

#include "sim/driver/capture.h"
#include "sim/driver/device.h"
#include "sim/driver/module.h"
#include "sim/driver/pool.h"
#include "sim/driver/queue.h"

#include <stdio.h>

enum { CONTEXT_API_VERSION = 3020 };

static const size_t default_limits[CU_LIMIT_MAX] = {
    [CU_LIMIT_STACK_SIZE] = 1024,
    [CU_LIMIT_PRINTF_FIFO_SIZE] = 1 << 20,
    [CU_LIMIT_MALLOC_HEAP_SIZE] = 8 << 20,
    [CU_LIMIT_DEV_RUNTIME_PENDING_LAUNCH_COUNT] = 2048,
    [CU_LIMIT_MAX_L2_FETCH_GRANULARITY] = 64,
};

static struct list contexts;
static CUcontext primaries[MAX_DEVICES];

CUcontext context_current(void)
{
    return list_last(&this_thread.contexts);
}

CUresult context_find(CUcontext *context)
{
    if (!*context)
        *context = context_current();
    REQUIRE(handle_is(*context, HANDLE_CONTEXT), INVALID_CONTEXT);
    REQUIRE((*context)->state == CONTEXT_ALIVE, CONTEXT_IS_DESTROYED);
    return CUDA_SUCCESS;
}

CUresult context_find_working(CUcontext *context)
{
    TRY(context_find(context));
    return (*context)->error;
}

void *context_new_part(CUcontext context, enum handle_kind kind, size_t size)
{
    void *part = handle_new(kind, size);
    if (part && list_add(&context->parts, part))
        return part;
    handle_delete(part);
    return NULL;
}

void context_delete_part(CUcontext context, void *part)
{
    list_remove(&context->parts, part);
    handle_delete(part);
}

static void show(struct text *text, FILE *stream)
{
    if (text->length > 0)
        fwrite(text->data, 1, text->length, stream);
    text_release(text);
}

void context_flush_output(CUcontext context)
{
    show(&context->printed, stdout);
    show(&context->assertions, stderr);
}

CUresult context_drain(CUcontext context)
{
    queue_wait_for_context(context);
    context_flush_output(context);
    return context->error;
}

void context_fail(CUcontext context, CUresult error)
{
    if (!context->error)
        context->error = error;
    atomic_store(&context->cancel, true);
}

void context_fail_all(CUresult error)
{
    LIST_EACH (struct CUctx_st, context, contexts)
        context_fail(context, error);
}

/* ---- Creation and destruction ---- */

static CUcontext new_context(CUdevice device, bool is_primary)
{
    CUcontext context = NULL;
    LIST_EACH (struct CUctx_st, old, contexts)
        if (old->state == CONTEXT_DEAD && !old->is_primary && !is_primary)
            context = old;
    if (!context) {
        context = HANDLE_NEW(HANDLE_CONTEXT, struct CUctx_st);
        if (!context || !list_add(&contexts, context)) {
            handle_delete(context);
            return NULL;
        }
    }
    context->device = device;
    context->is_primary = is_primary;
    return context;
}

static void each_heap(CUcontext context,
                      void (*visit)(struct heap *heap, enum memory_kind kind, CUcontext owner))
{
    visit(&context->device_heap, MEMORY_DEVICE, context);
    visit(&context->variable_heap, MEMORY_VARIABLES, context);
    visit(&context->managed_heap, MEMORY_MANAGED, context);
    visit(&context->pinned_heap, MEMORY_PINNED, context);
    visit(&context->registered_heap, MEMORY_REGISTERED, context);
    visit(&context->malloc_heap, MEMORY_MALLOC, context);
    visit(&context->imported_heap, MEMORY_IMPORTED, context);
}

static void open_heap(struct heap *heap, enum memory_kind kind, CUcontext owner)
{
    *heap = (struct heap){.kind = kind, .context = owner, .device = owner->device};
}

static void close_heap(struct heap *heap, enum memory_kind kind, CUcontext owner)
{
    (void)kind, (void)owner;
    heap_release(heap);
}

static void close_context(CUcontext context)
{
    context->state = CONTEXT_CLOSING;
    capture_abandon(context);
    queue_close_context(context);
    context_flush_output(context);
    for (CUevent event; (event = list_last(&context->events));)
        event_destroy(event);
    for (CUmodule module; (module = list_last(&context->modules));)
        module_discard(module);
    LIST_EACH (struct handle, part, context->parts)
        handle_delete(part);
    list_release(&context->parts);
    each_heap(context, close_heap);
    LIST_EACH (struct CUctx_st, other, contexts)
        list_remove(&other->peers, context);
    list_release(&context->peers);
    context->state = CONTEXT_DEAD;
    queue_announce_progress();
}

static CUresult open_context(CUcontext context)
{
    context->handle.id = next_id();
    context->error = CUDA_SUCCESS;
    context->cache_config = CU_FUNC_CACHE_PREFER_NONE;
    atomic_store(&context->cancel, false);
    memcpy(context->limits, default_limits, sizeof default_limits);
    each_heap(context, open_heap);
    context->state = CONTEXT_ALIVE;
    context->legacy_stream = queue_new_stream(context, CU_STREAM_DEFAULT);
    context->joining_stream = queue_new_stream(context, CU_STREAM_NON_BLOCKING);
    if (context->legacy_stream && context->joining_stream)
        return CUDA_SUCCESS;
    close_context(context);
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult context_create(CUcontext *out, unsigned flags, CUdevice device)
{
    TRY(device_check(device));
    REQUIRE(out && !(flags & ~CU_CTX_FLAGS_MASK), INVALID_VALUE);
    CUcontext context = new_context(device, false);
    REQUIRE(context, OUT_OF_MEMORY);
    context->flags = flags;
    TRY(open_context(context));
    *out = context;
    return context_push(context);
}

CUresult context_create_v3(CUcontext *out, CUexecAffinityParam *affinity, int count, unsigned flags,
                           CUdevice device)
{
    REQUIRE(!affinity || count == 0, NOT_SUPPORTED);
    return context_create(out, flags, device);
}

CUresult context_create_v4(CUcontext *out, CUctxCreateParams *params, unsigned flags, CUdevice device)
{
    if (!params)
        return context_create(out, flags, device);
    REQUIRE(!params->cigParams, NOT_SUPPORTED);
    return context_create_v3(out, params->execAffinityParams, params->numExecAffinityParams, flags, device);
}

CUresult context_destroy(CUcontext context)
{
    REQUIRE(context, INVALID_VALUE);
    REQUIRE(!context_find(&context) && !context->is_primary, INVALID_CONTEXT);
    if (context == context_current())
        context_pop(NULL);
    close_context(context);
    return CUDA_SUCCESS;
}

/* ---- Primary contexts ---- */

static CUresult find_primary(CUdevice device, CUcontext *context)
{
    TRY(device_check(device));
    if (!primaries[device])
        primaries[device] = new_context(device, true);
    *context = primaries[device];
    REQUIRE(*context, OUT_OF_MEMORY);
    while ((*context)->state == CONTEXT_CLOSING)
        queue_wait_for_progress();
    return CUDA_SUCCESS;
}

CUresult primary_retain(CUcontext *out, CUdevice device)
{
    REQUIRE(out, INVALID_VALUE);
    CUcontext context;
    TRY(find_primary(device, &context));
    /* A fault outlasts a reset. */
    if (context->state == CONTEXT_DEAD)
        TRY(context->error ? context->error : open_context(context));
    context->retained++;
    *out = context;
    return CUDA_SUCCESS;
}

CUresult primary_reset(CUdevice device)
{
    CUcontext context;
    TRY(find_primary(device, &context));
    if (context->state == CONTEXT_ALIVE)
        close_context(context);
    context->flags = 0;
    return CUDA_SUCCESS;
}

CUresult primary_release(CUdevice device)
{
    CUcontext context;
    TRY(find_primary(device, &context));
    REQUIRE(context->retained > 0, INVALID_CONTEXT);
    return --context->retained ? CUDA_SUCCESS : primary_reset(device);
}

CUresult primary_set_flags(CUdevice device, unsigned flags)
{
    CUcontext context;
    TRY(find_primary(device, &context));
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK), INVALID_VALUE);
    context->flags = flags;
    return CUDA_SUCCESS;
}

CUresult primary_get_state(CUdevice device, unsigned *flags, int *active)
{
    CUcontext context;
    TRY(find_primary(device, &context));
    TRY(GIVE(flags, context->flags));
    return GIVE(active, context->state == CONTEXT_ALIVE);
}

/* ---- Each thread's stack ---- */

CUresult context_push(CUcontext context)
{
    REQUIRE(context, INVALID_VALUE);
    REQUIRE(handle_is(context, HANDLE_CONTEXT), INVALID_CONTEXT);
    REQUIRE(list_add(&this_thread.contexts, context), OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult context_pop(CUcontext *popped)
{
    if (popped)
        *popped = context_current();
    REQUIRE(context_current(), INVALID_CONTEXT);
    this_thread.contexts.count--;
    return CUDA_SUCCESS;
}

CUresult context_set_current(CUcontext context)
{
    REQUIRE(!context || handle_is(context, HANDLE_CONTEXT), INVALID_CONTEXT);
    context_pop(NULL);
    return context ? context_push(context) : CUDA_SUCCESS;
}

CUresult context_get_current(CUcontext *context)
{
    return GIVE(context, context_current());
}

/* ---- Properties ---- */

CUresult context_get_device(CUdevice *device, CUcontext context)
{
    TRY(context_find(&context));
    return GIVE(device, context->device);
}

CUresult context_get_device_v1(CUdevice *device)
{
    return context_get_device(device, NULL);
}

CUresult context_get_flags(unsigned *flags)
{
    return GIVE(flags, context_current()->flags);
}

CUresult context_set_flags(unsigned flags)
{
    REQUIRE(!(flags & ~CU_CTX_FLAGS_MASK), INVALID_VALUE);
    context_current()->flags = flags;
    return CUDA_SUCCESS;
}

CUresult context_get_id(CUcontext context, unsigned long long *id)
{
    TRY(context_find(&context));
    return GIVE(id, context->handle.id);
}

CUresult context_get_api_version(CUcontext context, unsigned *version)
{
    TRY(context_find(&context));
    return GIVE(version, CONTEXT_API_VERSION);
}

CUresult context_get_limit(size_t *value, CUlimit limit)
{
    REQUIRE((unsigned)limit < CU_LIMIT_MAX, INVALID_VALUE);
    return GIVE(value, context_current()->limits[limit]);
}

CUresult context_set_limit(CUlimit limit, size_t value)
{
    CUcontext context = context_current();
    REQUIRE((unsigned)limit < CU_LIMIT_MAX, INVALID_VALUE);
    REQUIRE(limit != CU_LIMIT_MALLOC_HEAP_SIZE || context->malloc_heap.blocks.count == 0, INVALID_VALUE);
    REQUIRE(value <= DEVICE_MEMORY_BYTES, OUT_OF_MEMORY);
    if (limit == CU_LIMIT_STACK_SIZE && value != context->limits[limit])
        queue_wait_for_context(context);
    context->limits[limit] = value;
    return CUDA_SUCCESS;
}

void context_grow_stack(CUcontext context, size_t bytes)
{
    if (bytes <= context->limits[CU_LIMIT_STACK_SIZE])
        return;
    context->limits[CU_LIMIT_STACK_SIZE] = bytes;
    queue_wait_for_context(context);
}

CUresult context_get_cache_config(CUfunc_cache *config)
{
    return GIVE(config, context_current()->cache_config);
}

CUresult context_set_cache_config(CUfunc_cache config)
{
    REQUIRE((unsigned)config <= CU_FUNC_CACHE_PREFER_EQUAL, INVALID_VALUE);
    context_current()->cache_config = config;
    return CUDA_SUCCESS;
}

/* Every device that CUDA 13 supports has banks of a fixed size. */
CUresult context_get_bank_config(CUsharedconfig *config)
{
    return GIVE(config, CU_SHARED_MEM_CONFIG_FOUR_BYTE_BANK_SIZE);
}

CUresult context_set_bank_config(CUsharedconfig config)
{
    return (unsigned)config <= CU_SHARED_MEM_CONFIG_EIGHT_BYTE_BANK_SIZE ? CUDA_SUCCESS
                                                                         : CUDA_ERROR_INVALID_VALUE;
}

CUresult context_enable_peer(CUcontext peer, unsigned flags)
{
    CUcontext context = context_current();
    REQUIRE(peer && !context_find(&peer), INVALID_CONTEXT);
    REQUIRE(flags == 0, INVALID_VALUE);
    REQUIRE(peer->device != context->device, PEER_ACCESS_UNSUPPORTED);
    REQUIRE(!list_has(&context->peers, peer), PEER_ACCESS_ALREADY_ENABLED);
    REQUIRE(list_add(&context->peers, peer), OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

CUresult context_disable_peer(CUcontext peer)
{
    REQUIRE(list_remove(&context_current()->peers, peer), PEER_ACCESS_NOT_ENABLED);
    return CUDA_SUCCESS;
}

CUresult context_synchronize(CUcontext context)
{
    TRY(context_find(&context));
    TRY(capture_check_context(context));
    CUresult result = context_drain(context);
    pool_release_unused();
    return result;
}

CUresult context_synchronize_v1(void)
{
    return context_synchronize(NULL);
}
