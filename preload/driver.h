/* The driver, for gpudbg's own calls. These never pass through a hook. */
#pragma once

#include "core/base/limits.h"
#include "core/base/util.h"

#include <cuda.h>

/* A call that the driver is too old for gives CUDA_ERROR_NOT_SUPPORTED. */
struct driver {
#define DRIVER_CALL(name) __typeof__(name) *name;
#include "preload/driver_calls.def"
#undef DRIVER_CALL
    bool records_contexts, describes_parameters; /* it has cuCtxRecordEvent; cuFuncGetParamInfo */
};

extern struct driver driver;

void driver_resolve(void);
/* NULL unless the program has loaded the driver, and it has this symbol. */
void *driver_symbol(const char *name);
const char *driver_error_name(CUresult result);
/* The current context, or NULL. */
CUcontext driver_context(void);
/* 90 for 9.0, of the current context's device or else the first; 0 if it cannot be had. */
unsigned driver_capability(CUdevice *device);

/* Between these two, calls act on `context`, and do not disturb a stream capture. */
struct visit {
    bool is_pushed, is_relaxed;
    CUstreamCaptureMode mode;
};

#define AUTO_VISIT __attribute__((cleanup(driver_leave), unused))

/* `context` may be NULL, to stay in the current one. */
struct visit driver_visit(CUcontext context);
void driver_leave(struct visit *visit);

/* A new event, recorded in `stream`; or NULL. Also gives its context. */
CUevent driver_event_after(CUstream stream, CUcontext *context);

/* The same, for several owners, so that it takes one place in the stream's queue. */
struct shared_event {
    CUevent event;
    CUcontext context;
    _Atomic unsigned owners;
};

struct shared_event *shared_event_after(CUstream stream);
struct shared_event *shared_event_retain(struct shared_event *shared);
/* It may be NULL. Unless `has_context`, the driver has destroyed the event already. */
void shared_event_release(struct shared_event *shared, bool has_context);

/* dlsym.c: libc's own. */
void *real_dlsym(void *handle, const char *name);
