/* Frees: good ones, which go into the quarantine, and bad ones. */
#include "preload/hooks.h"
#include "preload/inspect/inspector.h"
#include "preload/memory/findings.h"
#include "preload/memory/guard_zones.h"
#include "preload/memory/quarantine.h"
#include "preload/memory/shadow.h"
#include "preload/memory/stream_order.h"
#include "preload/process.h"

#include <inttypes.h>

static struct allocation *starting_at(uint64_t address)
{
    struct allocation *found = allocations_root(&process.allocations, address);
    bool can_be_freed = found && found->kind != ALLOCATION_VARIABLE && found->kind != ALLOCATION_MAPPED;
    return can_be_freed && found->base == address ? found : NULL;
}

/* The shadow goes with the result. Kernels that are queued still find it through `written`. */
static struct freeing begin(CUdeviceptr address, bool is_held)
{
    const struct host_stack *stack = address ? host_stack_capture() : NULL;
    HOLD(state_lock);
    struct allocation *allocation = starting_at(address);
    if (!allocation_is_live(allocation))
        return (struct freeing){0};
    struct freeing freeing = {*allocation};
    freeing.was.name = NULL;
    allocation->shadow = 0;
    memory_count(allocation, -1);
    allocations_set_freed(&process.allocations, allocation, process.launches, stack);
    if (is_held)
        allocations_set_held(&process.allocations, allocation, true);
    return freeing;
}

struct freeing begin_free(CUdeviceptr address)
{
    return begin(address, false);
}

CUresult end_free(const struct freeing *freeing, CUresult result)
{
    /* A global object's destructor may run after the driver has shut down. That is no leak. */
    if (result == CUDA_SUCCESS || result == CUDA_ERROR_DEINITIALIZED || !freeing->was.number)
        return result;
    HOLD(state_lock);
    struct allocation *allocation = starting_at(freeing->was.base);
    if (allocation && allocation->number == freeing->was.number) {
        allocation->shadow = freeing->was.shadow;
        allocations_set_freed(&process.allocations, allocation, RANGE_LIVE, NULL);
        memory_count(allocation, 1);
    }
    return result;
}

/* ---- Bad frees ---- */

static void describe_invalid(struct text *detail, CUdeviceptr address, const struct allocation *buffer)
{
    static const char *const origins[] = {
        [ALLOCATION_DEVICE] = "device memory",         [ALLOCATION_MANAGED] = "managed memory",
        [ALLOCATION_PINNED] = "pinned host memory",    [ALLOCATION_POOLED] = "stream-ordered memory",
        [ALLOCATION_GRAPH] = "a graph's memory",       [ALLOCATION_REGISTERED] = "registered host memory",
        [ALLOCATION_MAPPED] = "mapped virtual memory", [ALLOCATION_FOREIGN] = "imported memory",
        [ALLOCATION_VARIABLE] = "a module's memory",
    };
    text_format(detail, "0x%" PRIx64 " is ", (uint64_t)address);
    if (!buffer)
        text_add(detail, "in no allocation");
    else if (address != buffer->base)
        text_format(detail, "%" PRIu64 " bytes from the start of ", (uint64_t)address - buffer->base);
    else
        text_format(detail, "%s, which this call does not free: ", origins[buffer->kind]);
    if (buffer)
        text_add_buffer(detail, buffer);
}

static CUresult judge(const struct call *call, CUdeviceptr address, CUresult result)
{
    if (!address || (result != CUDA_ERROR_INVALID_VALUE && result != CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED))
        return result;
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    const struct allocation *buffer = allocations_root_or_guard(&process.allocations, address);
    bool is_double = buffer && buffer->base == address && !allocation_is_live(buffer);
    /* A destructor that runs after a reset does this, and no harm comes of it. */
    bool is_late = is_double && buffer->has_ended_with_context;
    /* Libraries unregister in case it is registered. */
    if (!buffer && result == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED)
        return result;
    AUTO_TEXT struct text message = {0}, detail = {0};
    text_format(&message, "%s free by %s", is_double ? "double" : "invalid", call->route->base_name);
    if (is_double)
        text_add_buffer(&detail, buffer);
    else
        describe_invalid(&detail, address, buffer);
    host_finding_add((struct host_finding){
        is_double ? FINDING_DOUBLE_FREE : FINDING_API, is_late ? SEVERITY_WARNING : SEVERITY_ERROR,
        text_string(&message), text_string(&detail), is_late ? "it had gone with its context" : NULL, stack,
        .buffer = buffer, .address = address});
    return result;
}

/* ---- Good frees ---- */

static CUresult send(const struct call *call, CUdeviceptr address, enum allocation_kind kind)
{
    return kind == ALLOCATION_DEVICE ? ((__typeof__(cuMemFree) *)call->real)(address)
                                     : ((__typeof__(cuMemFreeHost) *)call->real)((void *)address);
}

static CUdeviceptr allocate_decoy(const struct allocation *like)
{
    AUTO_VISIT struct visit visit = driver_visit((CUcontext)like->context);
    CUdeviceptr decoy;
    void *host;
    if (like->kind == ALLOCATION_PINNED)
        return driver.cuMemAllocHost(&host, 1) ? 0 : (uintptr_t)host;
    return driver.cuMemAlloc(&decoy, 1) ? 0 : decoy;
}

static bool can_hold(const struct allocation *freed, enum allocation_kind kind)
{
    if (kind != ALLOCATION_DEVICE)
        return kind == ALLOCATION_PINNED && freed->kind == kind;
    return freed->kind == kind || freed->kind == ALLOCATION_MANAGED || freed->kind == ALLOCATION_POOLED;
}

/* Not after a fault or in a host function, and perhaps not during a capture. */
static bool would_free_pooled(void)
{
    CUcontext context;
    return !captures_are_open() && driver.cuStreamGetCtx(NULL, &context) == CUDA_SUCCESS;
}

/* A byte is freed in its place, so the call waits and fails exactly as the program's would. A pool's memory
 * is freed without waiting. Gives whether the allocation needs nothing more. */
static bool hold(const struct call *call, const struct allocation *freed, enum allocation_kind kind,
                 CUresult *result)
{
    bool is_wanted = quarantine_wants(freed);
    if (!is_wanted && !freed->has_filled_guard)
        return false;
    CUdeviceptr decoy = freed->kind == ALLOCATION_POOLED ? 0 : allocate_decoy(freed);
    if (freed->kind == ALLOCATION_POOLED ? !would_free_pooled() : !decoy)
        return false;
    if ((*result = send(call, decoy, kind)))
        return true;
    guard_zones_check(freed);
    return is_wanted && quarantine_add(freed);
}

CUresult hook_free(const struct call *call, CUdeviceptr address, enum allocation_kind kind)
{
    struct freeing freeing = begin(address, true);
    const struct allocation *freed = &freeing.was;
    if (!freed->number)
        return judge(call, address, send(call, as_unchecked(address), kind));
    inspector_note_free();
    CUresult result;
    if (!can_hold(freed, kind) || !hold(call, freed, kind, &result)) {
        guard_zones_drop(freed);
        quarantine_let_go(freed);
        if ((result = send(call, address, kind)) == CUDA_SUCCESS)
            shadow_free(freed->shadow);
    }
    return judge(call, address, end_free(&freeing, result));
}

CUresult hook_free_in_stream(const struct call *call, CUdeviceptr address, CUstream stream)
{
    __typeof__(cuMemFreeAsync) *real = call->real;
    /* A graph's frees reach the map when it is launched. */
    if (is_capturing(call, stream))
        return real(address, stream);
    struct freeing freeing = begin(address, true);
    const struct allocation *freed = &freeing.was;
    if (!freed->number)
        return judge(call, address, real(as_unchecked(address), stream));
    CUresult result = CUDA_SUCCESS;
    if (freed->kind != ALLOCATION_POOLED || !quarantine_wants(freed) ||
        !quarantine_add_in_stream(freed, call_stream(call, stream))) {
        stream_order_note_free(freed, call_stream(call, stream), NULL);
        guard_zones_drop(freed);
        quarantine_let_go(freed);
        if ((result = real(address, stream)) == CUDA_SUCCESS)
            shadow_free_in_stream(freed->shadow, call_stream(call, stream));
    }
    return judge(call, address, end_free(&freeing, result));
}

/* A handle may have been opened more than once. */
CUresult closed_import(CUresult result, CUdeviceptr address)
{
    CUdeviceptr base;
    size_t size;
    if (result == CUDA_SUCCESS && driver.cuMemGetAddressRange(&base, &size, address))
        begin_free(address);
    return result;
}
