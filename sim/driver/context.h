/* A context owns its streams, events, modules and memory. Its struct is never freed, since other threads may
 * still have it current; like the real driver, the simulator gives the address to a later context. */
#pragma once

#include "core/base/text.h"
#include "sim/driver/memory.h"

#include <stdatomic.h>

enum context_state { CONTEXT_DEAD, CONTEXT_ALIVE, CONTEXT_CLOSING };

struct CUctx_st {
    struct handle handle;
    enum context_state state;
    CUdevice device;
    bool is_primary;
    unsigned retained, flags;
    size_t limits[CU_LIMIT_MAX];
    CUfunc_cache cache_config;

    CUresult error; /* sticky: set by the first fault, it fails most later calls */
    atomic_bool cancel;
    struct text printed, assertions; /* by kernels, kept until the next synchronisation */

    struct list streams, events, modules, peers;
    struct list parts; /* its other handles, which need only be freed when it ends */
    CUstream legacy_stream;
    CUstream joining_stream; /* for the markers of cuCtxRecordEvent */
    struct op *barrier;      /* from cuCtxWaitEvent; all later work waits for it */

    struct heap device_heap, variable_heap, managed_heap, pinned_heap, registered_heap, malloc_heap,
        imported_heap;
};

/* NULL if the thread has none. */
CUcontext context_current(void);
/* Checks `*context`, after replacing NULL by the current one. The second also gives the sticky error. */
CUresult context_find(CUcontext *context);
CUresult context_find_working(CUcontext *context);

/* Like handle_new() and handle_delete(), for one of its `parts`. */
void *context_new_part(CUcontext context, enum handle_kind kind, size_t size);
void context_delete_part(CUcontext context, void *part);

/* Waits for the work that has been submitted so far, shows its output, and gives the sticky error. */
CUresult context_drain(CUcontext context);
/* Raises the stack limit for a kernel that needs more, which waits for all of the context's work. */
void context_grow_stack(CUcontext context, size_t bytes);
void context_flush_output(CUcontext context);
/* Ends its kernels; queued work is skipped. */
void context_fail(CUcontext context, CUresult error);
void context_fail_all(CUresult error);
