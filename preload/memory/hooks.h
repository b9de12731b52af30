/* What the rows of memory/hooks.def call, with the same conventions as preload/hooks.h. */
#pragma once

#include "core/memory/allocations.h"
#include "preload/memory/transfer.h"
#include "preload/routes.h"

/* ---- allocate.c. `address` points at a CUdeviceptr or a host pointer. ---- */

/* Makes `real_call`, which asks for `padded` bytes. */
#define ALLOCATING(kind, address, size, real_call)                                      \
    ({                                                                                  \
        size_t padded = padded_size(size, kind);                                        \
        CUresult outcome;                                                               \
        while ((outcome = (real_call)) == CUDA_ERROR_OUT_OF_MEMORY && padded != (size)) \
            padded = (size);                                                            \
        allocated_padded(outcome, address, size, padded, kind);                         \
    })

size_t padded_size(size_t size, enum allocation_kind kind);
void note_free_bytes_told(size_t free_bytes);
CUresult allocated_padded(CUresult result, const void *address, size_t size, size_t padded,
                          enum allocation_kind kind);
CUresult allocated(CUresult result, const void *address, size_t size, enum allocation_kind kind);
CUresult hook_allocate_rows(const struct call *call, CUdeviceptr *address, size_t *pitch, size_t width,
                            size_t height, unsigned element);
/* `pool` points at the call's pool, or is NULL if it has none. */
CUresult hook_allocate_in_stream(const struct call *call, CUdeviceptr *address, size_t size,
                                 const CUmemoryPool *pool, CUstream stream);
CUresult registered(CUresult result, void *address, size_t size, unsigned flags);
CUresult imported(CUresult result, const CUdeviceptr *address);
CUresult got_foreign(CUresult result, const CUdeviceptr *address);
/* Counts a live allocation against budgets and statistics, with `sign` 1, or takes that back. Needs the state
 * lock. */
void memory_count(const struct allocation *allocation, int sign);

/* ---- free.c ---- */

/* A free is noted before it happens, since another thread may be given the address at once. */
struct freeing {
    struct allocation was; /* all zeroes if nothing live starts there */
};

struct freeing begin_free(CUdeviceptr address);
CUresult end_free(const struct freeing *freeing, CUresult result);

#define FREEING(address, real_call)                   \
    ({                                                \
        struct freeing freeing = begin_free(address); \
        end_free(&freeing, real_call);                \
    })

/* `kind` is the one that the call is meant for. */
CUresult hook_free(const struct call *call, CUdeviceptr address, enum allocation_kind kind);
CUresult hook_free_in_stream(const struct call *call, CUdeviceptr address, CUstream stream);
CUresult closed_import(CUresult result, CUdeviceptr address);

/* ---- virtual.c ---- */

CUresult reserved(CUresult result, const CUdeviceptr *address);
CUresult unreserved(CUresult result, CUdeviceptr address);
CUresult created_physical(CUresult result, const CUmemGenericAllocationHandle *handle, size_t size,
                          const CUmemAllocationProp *properties);
CUresult released_physical(CUresult result, CUmemGenericAllocationHandle handle);
CUresult mapped(CUresult result, CUmemGenericAllocationHandle handle);
CUresult access_set(CUresult result, CUdeviceptr address, size_t size);
CUresult unmapped(CUresult result, CUdeviceptr address, size_t size);

/* ---- queries.c: the program sees neither guards nor the quarantine ---- */

/* The address to ask the driver about: for one that only gpudbg holds, one that the driver does not know. */
CUdeviceptr as_unchecked(CUdeviceptr address);
CUresult got_size(CUresult result, size_t *size, CUdeviceptr address);
CUresult got_attributes(CUresult result, unsigned count, const CUpointer_attribute *which, void **data,
                        CUdeviceptr address);
size_t length_to_attach(CUdeviceptr address, size_t length);
CUresult hook_get_free_memory(const struct call *call, size_t *free_bytes, size_t *total_bytes);

/* ---- driver_pools.c ---- */

CUresult hook_get_pool_attribute(const struct call *call, CUmemoryPool pool, CUmemPool_attribute which,
                                 void *value);
CUresult created_pool(CUresult result, const CUmemoryPool *pool, const CUmemPoolProps *properties);
CUresult pool_attribute_set(CUresult result, CUmemoryPool pool, CUmemPool_attribute which);
CUresult hook_trim_pool(const struct call *call, CUmemoryPool pool, size_t keep);
CUresult hook_destroy_pool(const struct call *call, CUmemoryPool pool);

/* ---- shadow.c and stream_order.c ---- */

/* Something that gpudbg does not see can write there from now on. */
CUresult exported(CUresult result, CUdeviceptr address);
CUresult event_recorded(const struct call *call, CUresult result, CUevent event, CUstream handle);
CUresult event_awaited(const struct call *call, CUresult result, CUstream handle, CUevent event);

/* ---- captures.c ---- */

#define CAPTURING(real_call) (capture_announce(), capture_begun(real_call))
void capture_announce(void);
CUresult capture_begun(CUresult result);
CUresult hook_end_capture(const struct call *call, CUstream stream, CUgraph *graph);
/* Whether any stream of the process is capturing. */
bool captures_are_open(void);
/* Work that is captured for a graphics API runs when that API says, where gpudbg cannot see it. */
CUresult cig_capture_begun(const struct call *call, CUresult result, CUstream stream);
CUresult cig_capture_ended(const struct call *call, CUresult result, CUstream stream);
bool captures_to_cig(CUstream stream);
/* cuCtxRecordEvent and streams_query_all() would spoil any capture, in any mode. These give the same error,
 * and leave the capture alone. */
CUresult captures_query_context(CUcontext context);
CUresult captures_record_context(CUcontext context, CUevent event);
