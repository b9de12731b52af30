/* What every part of the simulated driver shares.
 *
 * One lock guards all state. Each exported call takes it, and so does a stream's worker between operations.
 * It is released only to wait and to run an operation, so after any call that may wait, a handle that was
 * looked up before may have been destroyed by another thread. */
#pragma once

#include "sim/driver/list.h"
#include "sim/entry_point.h"

/* Declares every version of every call, under its exported name. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
#include <pthread.h>

/* The implementations of the exported calls. */
#define CALL(base, suffix, version, needs, function, ...) CUresult function TYPE_LIST(__VA_ARGS__);
#define TWIN(twin, ...) CALL(__VA_ARGS__)
#define LACK(base, suffix, version)
#include "sim/driver/calls.def"
#undef CALL
#undef TWIN
#undef LACK

enum { MAX_DEVICES = 16 };

struct settings {
    unsigned arch, seed;
    int device_count, driver_version;
    const char *stats_path, *ptxas; /* NULL when not set */
};

/* Fixed once cuInit has succeeded. The version is read earlier, as the library is loaded. */
extern struct settings settings;
void settings_read(void);
void settings_read_version(void);

struct statistics {
    uint64_t warp_instructions, launches, bytes_copied, modules_loaded, host_reads, host_writes;
};

extern struct statistics statistics;

struct thread_state {
    uint64_t id;
    struct list contexts; /* the last is current */
    CUstreamCaptureMode capture_mode;
    bool per_thread_default; /* the call in progress is a per-thread twin */
    bool is_worker;          /* and so is running a host function, which may not call the driver */
};

extern _Thread_local struct thread_state this_thread;

enum needs { NEEDS_NOTHING, NEEDS_INIT, NEEDS_CONTEXT, NEEDS_NO_CAPTURE };

/* These two bracket each exported call. When driver_enter() fails, the lock is not held. */
CUresult driver_enter(enum needs needs, bool per_thread_default);
CUresult driver_leave(CUresult result);

extern pthread_mutex_t driver_lock;

/* One line on stderr. */
void complain(const char *format, ...) PRINTF_LIKE(1, 2);
/* Never 0, and never the same twice. */
uint64_t next_id(void);

enum handle_kind {
    HANDLE_CONTEXT,
    HANDLE_STREAM,
    HANDLE_EVENT,
    HANDLE_MODULE,
    HANDLE_FUNCTION,
    HANDLE_LIBRARY,
    HANDLE_KERNEL,
    HANDLE_LINK,
    HANDLE_POOL,
    HANDLE_PHYSICAL,
    HANDLE_GRAPH,
    HANDLE_NODE,
    HANDLE_REPLAY,
    HANDLE_CONDITION,
    HANDLE_USER_OBJECT,
    HANDLE_ARRAY,
    HANDLE_VIEW, /* a texture or surface object */
};

/* The first member of each object that a program can name. A stale or wild handle is an error, not a crash.
 */
struct handle {
    enum handle_kind kind;
    uint64_t id;
};

/* A zeroed object from malloc(), or NULL. */
void *handle_new(enum handle_kind kind, size_t size);
#define HANDLE_NEW(kind, type) ((type *)handle_new(kind, sizeof(type)))
bool handle_is(const void *object, enum handle_kind kind);
/* Makes the handle invalid, and leaves the memory. It may be invalid already. */
void handle_retire(void *object);
void handle_delete(void *object);

/* Ends a call whose one output is `*out`. */
#define GIVE(out, value) ((out) ? (*(out) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)
/* Returns `error` unless the condition holds. */
#define REQUIRE(condition, error)      \
    do {                               \
        if (!(condition))              \
            return CUDA_ERROR_##error; \
    } while (0)
