/* The inspector's part of gpudbg.h. Programs depend on these for good: add, and never change. */
#include "preload/interface.h"
#include "core/inspect/npy.h"
#include "preload/inspect/records.h"
#include "preload/inspect/scans.h"
#include "preload/memory/findings.h"
#include "preload/process.h"

#include <inttypes.h>
#include <math.h>

_Static_assert((int)GPUDBG_F16 == ELEMENT_F16 && (int)GPUDBG_U64 == ELEMENT_U64, "types are numbered alike");
_Static_assert(GPUDBG_MAX_RANK == MAX_RANK, "ranks are limited alike");

/* One call of the program's. */
struct query {
    const char *call;
    uint64_t base;
    CUstream stream;
    struct diag diag; /* why it is refused */
};

/* The session must not start before the driver is loaded. */
static bool has_session(void)
{
    return driver.cuCtxGetCurrent && process_is_checking();
}

static bool refuse(const struct query *query)
{
    if (!has_session())
        return false;
    const struct host_stack *stack = host_stack_capture();
    AUTO_FREE char *message = text_new("%s was refused", query->call);
    HOLD(state_lock);
    AUTO_FREE char *key = text_new("%s %p %s", query->call, (const void *)stack, query->diag.message);
    if (message && key)
        host_finding_add_as(key,
                            (struct host_finding){FINDING_API, SEVERITY_WARNING, message, query->diag.message,
                                                  .stack = stack, .address = query->base,
                                                  .buffer = subjects_owner_at(query->base)});
    return false;
}

/* These two need the state lock. */

static const struct allocation *find_owner(struct query *query)
{
    const struct allocation *owner = subjects_owner_at(query->base);
    if (!owner)
        diag_fail(&query->diag, "the address is in no live allocation or block");
    return owner;
}

static struct subject *find_subject(struct query *query, struct layout *layout)
{
    const struct allocation *owner = find_owner(query);
    struct subject *subject = owner ? subject_get(owner, query->base) : NULL;
    if (owner && !subject)
        diag_fail(&query->diag, "out of memory");
    if (!subject)
        return NULL;
    subject->is_singled_out = true;
    *layout = subject_layout(subject, owner);
    return subject;
}

/* ---- Declaring and watching ---- */

static bool make_layout(struct layout *layout, int type, int rank, const size_t *shape, struct diag *diag)
{
    if (type <= ELEMENT_UNKNOWN || type >= ELEMENT_TYPE_COUNT)
        return diag_fail(diag, "%d is no element type", type);
    if (rank < 0 || rank > MAX_RANK || (rank && !shape))
        return diag_fail(diag, "the rank must be from 0 to %d, with a length for each axis", MAX_RANK);
    *layout = (struct layout){.type = type, .is_declared = true, .count = 1, .rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        layout->shape[axis] = shape[axis];
        if (shape[axis] > INT64_MAX || __builtin_mul_overflow(layout->count, shape[axis], &layout->count))
            return diag_fail(diag, "the shape has too many elements");
    }
    return true;
}

static bool declare(struct query *query, int type, int rank, const size_t *shape)
{
    struct layout layout, before;
    if (!make_layout(&layout, type, rank, shape, &query->diag))
        return false;
    HOLD(state_lock);
    const struct allocation *owner = find_owner(query);
    if (!owner)
        return false;
    uint64_t bytes = element_format(layout.type).bytes, room = (allocation_end(owner) - query->base) / bytes;
    if (query->base % bytes)
        return diag_fail(&query->diag, "the address is not aligned for %s", element_name(layout.type));
    if (layout.count > room)
        return diag_fail(&query->diag,
                         "the shape has %" PRIu64 " elements of %s, and the buffer has room for %" PRIu64,
                         layout.count, element_name(layout.type), room);
    struct subject *subject = find_subject(query, &before);
    if (subject)
        subject->declared = layout;
    return subject;
}

static bool set_attention(struct query *query, enum attention attention)
{
    struct layout layout;
    HOLD(state_lock);
    struct subject *subject = find_subject(query, &layout);
    if (!subject)
        return false;
    subject->attention = attention;
    if (attention == ATTENTION_UNWATCHED)
        return true;
    if (!subject->record->scans)
        subject->record->layout = layout;
    records_note(subject->record, true, false);
    subjects_are_watched = true;
    return true;
}

/* Loading now spares a later launch the wait for kernels that may be waiting for it. */
static bool watch(struct query *query)
{
    if (!set_attention(query, ATTENTION_WATCHED))
        return false;
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    scanner_current();
    return true;
}

/* ---- Calls that wait for a stream ---- */

static CUcontext home_of(uint64_t base)
{
    HOLD(state_lock);
    const struct allocation *root = allocations_holding(&process.allocations, base);
    return root ? (CUcontext)root->context : NULL;
}

/* A default stream is that of the buffer's own context, where it has one. */
static CUcontext context_for(const struct query *query)
{
    CUcontext context;
    bool is_default =
        !query->stream || query->stream == CU_STREAM_LEGACY || query->stream == CU_STREAM_PER_THREAD;
    return !is_default && !driver.cuStreamGetCtx(query->stream, &context) ? context : home_of(query->base);
}

static bool succeeded(struct query *query, CUresult result)
{
    return !result || diag_fail(&query->diag, "the driver gave %s", driver_error_name(result));
}

static bool may_wait(struct query *query)
{
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result = driver.cuStreamIsCapturing(query->stream, &status);
    if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT || status != CU_STREAM_CAPTURE_STATUS_NONE)
        return diag_fail(&query->diag, "a stream is being captured: call it after the graph's launch");
    return succeeded(query, result);
}

static void export_statistics(gpudbg_statistics *out, const struct layout *layout,
                              const struct statistics *from)
{
    if (!out)
        return;
    *out = (gpudbg_statistics){.type = (gpudbg_type)layout->type,
                               .count = layout->count,
                               .finite = from->finite,
                               .min = from->finite ? from->min : NAN,
                               .max = from->finite ? from->max : NAN,
                               .mean = from->finite ? from->mean : NAN,
                               .std = from->finite ? from->deviation : NAN};
    gpudbg_census *counts[NOT_FINITE_KINDS] = {&out->nan, &out->plus_inf, &out->minus_inf};
    for (int kind = 0; kind < NOT_FINITE_KINDS; kind++)
        *counts[kind] = (gpudbg_census){from->not_finite[kind].count,
                                        from->not_finite[kind].count ? from->not_finite[kind].first : 0};
}

/* Gives no scan, and true, for a buffer of unknown type. */
static bool begin_scan(struct query *query, struct scan **scan)
{
    struct layout layout;
    HOLD(state_lock);
    struct subject *subject = find_subject(query, &layout);
    if (subject && !layout.type)
        records_note(subject->record, true, false);
    if (!subject || !layout.type)
        return subject;
    if (!(*scan = scan_new(subject)))
        return diag_fail(&query->diag, "out of memory");
    (*scan)->layout = layout;
    return true;
}

static void take_answer(const struct scan *scan, const struct host_stack *stack, gpudbg_statistics *out)
{
    struct buffer_record *record = scan->subject->record;
    struct statistics statistics = statistics_of_sums(&scan->slot->sums, scan->layout.type);
    /* Scans that came before it in the stream can tell which launch is to blame. */
    inspector_take_results();
    records_set_statistics(record, &scan->layout, &statistics, 0);
    records_note(record, true, records_judge_contents(record, &scan->subject->owner, stack));
    export_statistics(out, &scan->layout, &statistics);
    if (out)
        out->went_bad_at = record_first_bad_launch(record);
}

static bool inspect(struct query *query, gpudbg_statistics *out)
{
    struct scan *scan = NULL;
    AUTO_VISIT struct visit visit = driver_visit(context_for(query));
    if (!may_wait(query) || !begin_scan(query, &scan))
        return false;
    if (!scan) {
        export_statistics(out, &(struct layout){0}, &(struct statistics){0});
        return true;
    }
    scan->scanner = scanner_current();
    bool is_done = scan_send(scan, query->stream)
                       ? succeeded(query, driver.cuStreamSynchronize(query->stream))
                       : diag_fail(&query->diag, "no scan of the buffer could be launched in that stream");
    const struct host_stack *stack = host_stack_capture();
    HOLD(state_lock);
    if (is_done)
        take_answer(scan, stack, out);
    scan_free(scan);
    return is_done;
}

static bool fetch(void *context, uint64_t offset, void *into, size_t size, struct diag *diag)
{
    const struct query *query = context;
    CUresult result = driver.cuMemcpyAsync((uintptr_t)into, query->base + offset, size, query->stream);
    if (result == CUDA_SUCCESS)
        result = driver.cuStreamSynchronize(query->stream);
    return !result || diag_fail(diag, "the driver gave %s", driver_error_name(result));
}

static bool find_saved_layout(struct query *query, struct layout *layout)
{
    HOLD(state_lock);
    const struct subject *subject = find_subject(query, layout);
    if (subject && !layout->type)
        layout->count = subject->record->size;
    return subject;
}

static bool save(struct query *query, const char *path)
{
    struct layout layout;
    struct diag cause;
    if (!path || !*path)
        return diag_fail(&query->diag, "it was given no path");
    AUTO_VISIT struct visit visit = driver_visit(context_for(query));
    if (!may_wait(query) || !find_saved_layout(query, &layout))
        return false;
    if (!npy_save(path, &layout, fetch, query, &cause))
        return diag_fail(&query->diag, "cannot write %.150s: %s", path, cause.message);
    if (!layout.type)
        process_say(LEVEL_WARN, "%s holds plain bytes, since the buffer's type is unknown", path);
    return true;
}

/* ---- Host arrays ---- */

static bool is_device_only(uint64_t address)
{
    if (!has_session())
        return false;
    HOLD(state_lock);
    const struct allocation *root = allocations_holding(&process.allocations, address);
    return root && (root->kind == ALLOCATION_DEVICE || root->kind == ALLOCATION_POOLED ||
                    root->kind == ALLOCATION_GRAPH);
}

static bool scan_array(struct query *query, size_t count, enum element_type type, const char *name,
                       gpudbg_statistics *out)
{
    if (count && !query->base)
        return diag_fail(&query->diag, "it was given a null pointer");
    if (count && is_device_only(query->base))
        return diag_fail(&query->diag, "the array is in device memory: use gpudbg_inspect_buffer");
    struct layout layout = {.type = type, .is_declared = true, .count = count};
    struct statistics statistics = statistics_of_array((const void *)query->base, count, type);
    export_statistics(out, &layout, &statistics);
    if (driver.cuCtxGetCurrent && !has_session())
        return true;
    const struct host_stack *stack = has_session() ? host_stack_capture() : NULL;
    HOLD(state_lock);
    records_note_array(query->base, name, &layout, &statistics, stack);
    return true;
}

#define ANSWER(address, in_stream, action)                                         \
    ({                                                                             \
        struct query query = {call, (uintptr_t)(address), in_stream, .diag = {0}}; \
        (action) || refuse(&query);                                                \
    })

/* clang-format off */
DEFINE_CALL(declare_buffer, (const void *base, gpudbg_type type, int rank, const size_t *shape), has_session(),
            ANSWER(base, NULL, declare(&query, type, rank, shape)))
DEFINE_CALL(watch_buffer, (const void *base), has_session(), ANSWER(base, NULL, watch(&query)))
DEFINE_CALL(unwatch_buffer, (const void *base), has_session(),
            ANSWER(base, NULL, set_attention(&query, ATTENTION_UNWATCHED)))
DEFINE_CALL(inspect_buffer, (const void *base, void *stream, gpudbg_statistics *out), has_session(),
            ANSWER(base, stream, inspect(&query, out)))
DEFINE_CALL(save_buffer, (const void *base, void *stream, const char *path), has_session(),
            ANSWER(base, stream, save(&query, path)))
DEFINE_CALL(scan_f32, (const float *values, size_t count, const char *name, gpudbg_statistics *out), true,
            ANSWER(values, NULL, scan_array(&query, count, ELEMENT_F32, name, out)))
DEFINE_CALL(scan_f64, (const double *values, size_t count, const char *name, gpudbg_statistics *out), true,
            ANSWER(values, NULL, scan_array(&query, count, ELEMENT_F64, name, out)))
/* clang-format on */
