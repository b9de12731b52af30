/* Lets a program tell gpudbg what only it knows. For C and C++, on the host.
 *
 * There is nothing to link. Each function looks for its counterpart in the preload once, by name, and does
 * nothing if that is missing. So a program runs without gpudbg, and with any earlier or later release of it.
 * Define GPUDBG_DISABLE to leave out even the look-up. All of these may be called from any thread.
 *
 * A call takes effect for the launches that are made after it. Those that are queued already are not
 * affected.
 */
#ifndef GPUDBG_GPUDBG_H
#define GPUDBG_GPUDBG_H

#include <stddef.h>
#include <stdint.h>

#ifndef GPUDBG_DISABLE
#include <dlfcn.h>
#endif

/* Goes up when functions are added. */
#define GPUDBG_INTERFACE_VERSION 3

typedef enum gpudbg_status {
    GPUDBG_DONE = 0,
    GPUDBG_ABSENT = 1,  /* gpudbg is not watching, or its release lacks that function */
    GPUDBG_REFUSED = 2, /* the arguments make no sense; a finding says why */
    GPUDBG_FAILED = 3   /* what was to be checked does not hold */
} gpudbg_status;

typedef enum gpudbg_access { GPUDBG_READ_WRITE = 0, GPUDBG_READ_ONLY = 1 } gpudbg_access;

typedef enum gpudbg_type {
    GPUDBG_UNKNOWN_TYPE = 0,
    GPUDBG_F16 = 1,
    GPUDBG_BF16 = 2,
    GPUDBG_F32 = 3,
    GPUDBG_F64 = 4,
    GPUDBG_I8 = 5,
    GPUDBG_I16 = 6,
    GPUDBG_I32 = 7,
    GPUDBG_I64 = 8,
    GPUDBG_U8 = 9,
    GPUDBG_U16 = 10,
    GPUDBG_U32 = 11,
    GPUDBG_U64 = 12
} gpudbg_type;

#define GPUDBG_MAX_RANK 8

typedef struct gpudbg_census {
    uint64_t count;
    uint64_t first; /* the lowest index in C order; 0 if there is none */
} gpudbg_census;

typedef struct gpudbg_statistics {
    gpudbg_type type; /* if it is unknown, nothing was scanned, and the counts are 0 */
    uint64_t count, finite;
    double min, max, mean,
        std; /* of the finite elements, or NaN if there are none; `std` divides by `finite` */
    gpudbg_census nan, plus_inf, minus_inf;
    uint64_t went_bad_at; /* the first launch that was seen to write a NaN or a +Inf there, or 0 */
    uint64_t reserved[8];
} gpudbg_statistics;

/* ERROR and WARN log the driver calls that fail, and the higher ones all calls. */
enum {
    GPUDBG_LOG_OFF = 0,
    GPUDBG_LOG_ERROR = 1,
    GPUDBG_LOG_WARN = 2,
    GPUDBG_LOG_INFO = 3,
    GPUDBG_LOG_DEBUG = 4,
    GPUDBG_LOG_TRACE = 5
};

/* Bits of a mask: the groups that GPUDBG_LOG_MASK names. */
enum {
    GPUDBG_LOG_CONTEXT_CALLS = 0x01,
    GPUDBG_LOG_MODULE_CALLS = 0x02,
    GPUDBG_LOG_MEMORY_CALLS = 0x04,
    GPUDBG_LOG_COPY_CALLS = 0x08,
    GPUDBG_LOG_LAUNCH_CALLS = 0x10,
    GPUDBG_LOG_SYNC_CALLS = 0x20,
    GPUDBG_LOG_STREAM_CALLS = 0x40,
    GPUDBG_LOG_GRAPH_CALLS = 0x80,
    GPUDBG_LOG_ALL_CALLS = 0x7fffffff
};

typedef struct gpudbg_session gpudbg_session;

typedef enum gpudbg_severity { GPUDBG_NOTE = 0, GPUDBG_WARNING = 1, GPUDBG_ERROR = 2 } gpudbg_severity;

typedef enum gpudbg_direction { GPUDBG_READ = 1, GPUDBG_WRITE = 2 } gpudbg_direction;

/* A finding, as a session has it. What is not known is NULL or 0. */
typedef struct gpudbg_event {
    const char *kind; /* as in the log: "oob", "nan", "assert", "printf" and so on */
    gpudbg_severity severity;
    const char *message, *detail, *kernel, *file;
    uint32_t line;
    int has_thread;
    uint32_t block[3], thread[3];
    uint64_t launch, address;
    uint64_t count; /* how often it happened while the session was open */
    uint64_t time_ns;
    uint64_t reserved[8];
} gpudbg_event;

typedef struct gpudbg_counts {
    uint64_t total, errors, warnings, notes;
    uint64_t times; /* the sum of the events' counts */
    uint64_t reserved[4];
} gpudbg_counts;

/* Features are bits, which may be combined. */
#define GPUDBG_TRACING 1U
#define GPUDBG_INSPECTION 2U
#define GPUDBG_BREAKPOINTS 4U
#define GPUDBG_ALL_FEATURES (~0U)

/* A launch, copy or memset in the trace. Its strings last as long as the process. */
typedef struct gpudbg_operation {
    const char *kind; /* "kernel", "copy", "memset" or "graph" */
    const char *name, *part;
    uint64_t id;
    uint64_t graph; /* for a node, the id of its graph launch; else 0 */
    uint64_t launch, stream, bytes;
    uint32_t grid[3], block[3], shared_bytes;
    int is_timed;
    uint64_t start_ns, duration_ns;
    uint64_t reserved[8];
} gpudbg_operation;

typedef struct gpudbg_times {
    uint64_t count, timed;
    uint64_t total_ns, mean_ns, min_ns, max_ns; /* of the `timed` */
    uint64_t critical_path_ns, critical_path_count;
    double parallelism;
    uint64_t checked; /* how many have times that include the checks */
    uint64_t reserved[8];
} gpudbg_times;

typedef enum gpudbg_watch {
    GPUDBG_WATCH_READS = 1,
    GPUDBG_WATCH_WRITES = 2,
    GPUDBG_WATCH_BOTH = 3
} gpudbg_watch;

/* A breakpoint or a watchpoint. */
typedef struct gpudbg_point {
    unsigned id;
    int is_watchpoint, is_enabled;
    uint64_t hits;    /* complete for the work that the program has waited for */
    const char *text; /* as GPUDBG_BREAK or GPUDBG_WATCH spells it; it lasts as long as the process */
    uint64_t reserved[4];
} gpudbg_point;

#ifdef GPUDBG_DISABLE
#define GPUDBG_FUNCTION_(name, parameters, arguments)            \
    static inline gpudbg_status gpudbg_##name parameters         \
    {                                                            \
        (void)sizeof(((gpudbg_status(*) parameters)0)arguments); \
        return GPUDBG_ABSENT;                                    \
    }
#else
/* Weak, because an older C library keeps these in libdl. */
static void *gpudbg_dlsym_(void *, const char *) __attribute__((weakref("dlsym")));
static char *gpudbg_dlerror_(void) __attribute__((weakref("dlerror")));

/* `*cache` is 0 at first, and itself once the name is known to be missing. */
static inline void *gpudbg_find_(void **cache, const char *name)
{
    void *found = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (!found && gpudbg_dlsym_ && !(found = gpudbg_dlsym_(NULL, name)))
        gpudbg_dlerror_();
    __atomic_store_n(cache, found ? found : (void *)cache, __ATOMIC_RELAXED);
    return found == (void *)cache ? NULL : found;
}

#define GPUDBG_FUNCTION_(name, parameters, arguments)           \
    static inline gpudbg_status gpudbg_##name parameters        \
    {                                                           \
        static void *cache;                                     \
        void *found = gpudbg_find_(&cache, "gpudbg_v1_" #name); \
        gpudbg_status(*function) parameters;                    \
        __builtin_memcpy(&function, &found, sizeof function);   \
        return found ? function arguments : GPUDBG_ABSENT;      \
    }
#endif

/* clang-format off */

/* GPUDBG_DONE if the preload is there. */
GPUDBG_FUNCTION_(probe, (void), ())

/* ---- Pools. Names are copied, and may be NULL. ---- */

/* From now on, kernels may use only the blocks that are declared in this part of an allocation. */
GPUDBG_FUNCTION_(declare_pool, (const void *base, size_t size, const char *name), (base, size, name))
/* Retires all of its blocks. */
GPUDBG_FUNCTION_(reset_pool, (const void *base), (base))
/* Makes it plain memory again. Freeing its allocation does that too. */
GPUDBG_FUNCTION_(retire_pool, (const void *base), (base))

/* Gives part of a pool, an allocation or another block its own bounds. */
GPUDBG_FUNCTION_(declare_block, (const void *base, size_t size, const char *name), (base, size, name))
/* To use it is a use after free, until a block is declared there again. One that is retired during a stream
 * capture stays valid, since the graph has yet to run. */
GPUDBG_FUNCTION_(retire_block, (const void *base), (base))

/* ---- For the innermost block, pool or allocation that starts at `base` ---- */

GPUDBG_FUNCTION_(set_name, (const void *base, const char *name), (base, name))
/* A kernel's write to read-only memory is an error. Copies and fills may still write there. */
GPUDBG_FUNCTION_(protect, (const void *base, gpudbg_access access), (base, access))

/* ---- The `init` check ---- */

/* Something that gpudbg cannot see, such as a network card, writes these bytes. */
GPUDBG_FUNCTION_(mark_written, (const void *base, size_t size), (base, size))

/* ---- The buffer inspector. A buffer runs from `base` to the end of its allocation or block, unless it is
 * declared with a shape. ---- */

/* `shape` has `rank` lengths, in C order. With rank 0 it may be NULL, and only the type is declared. */
GPUDBG_FUNCTION_(declare_buffer, (const void *base, gpudbg_type type, int rank, const size_t *shape),
                 (base, type, rank, shape))
/* Takes its statistics after each launch that may use it, or stops that, whatever GPUDBG_INSPECT says. */
GPUDBG_FUNCTION_(watch_buffer, (const void *base), (base))
GPUDBG_FUNCTION_(unwatch_buffer, (const void *base), (base))

/* These two take the buffer as the work so far in `stream` leaves it, and wait for that. `stream` is a
 * cudaStream_t or a CUstream that is not being captured; NULL is the legacy default stream. `out` may be NULL. */
GPUDBG_FUNCTION_(inspect_buffer, (const void *base, void *stream, gpudbg_statistics *out), (base, stream, out))
/* As a NumPy .npy file. bf16 becomes f32, and a buffer of unknown type becomes bytes. */
GPUDBG_FUNCTION_(save_buffer, (const void *base, void *stream, const char *path), (base, stream, path))

/* The same statistics for an array on the host. `name` and `out` may be NULL. */
GPUDBG_FUNCTION_(scan_f32, (const float *values, size_t count, const char *name, gpudbg_statistics *out),
                 (values, count, name, out))
GPUDBG_FUNCTION_(scan_f64, (const double *values, size_t count, const char *name, gpudbg_statistics *out),
                 (values, count, name, out))

/* ---- The live log of driver calls, on stderr ---- */

/* Prints nothing, and enables nothing. `size` caps the bytes that are logged from now on; 0 is no cap. */
GPUDBG_FUNCTION_(set_logging_params, (int level, size_t size, unsigned mask), (level, size, mask))
/* For the calls that any thread begins from now on. These do not nest. */
GPUDBG_FUNCTION_(enable_logging, (void), ())
GPUDBG_FUNCTION_(disable_logging, (void), ())

/* ---- Sessions, for a program's own tests. These and the rest work before the first CUDA call. Only the
 * first waits for the device. ---- */

/* Waits for the launches of every context, and takes in their findings. It gives GPUDBG_FAILED, after some
 * seconds, if a kernel does not end. */
GPUDBG_FUNCTION_(synchronise, (void), ())
/* Each error and warning so far is a new finding, with its own launch and buffer, when it next happens. */
GPUDBG_FUNCTION_(forget_repeats, (void), ())

/* It gathers the findings of those kernels from now on. `kernel` is as in GPUDBG_KERNELS, and not empty; "*"
 * also gathers those of the host. */
GPUDBG_FUNCTION_(open_session, (const char *kernel, gpudbg_session **session), (kernel, session))
/* While the session is open, its findings of that kind are notes, which do not fail the run. */
GPUDBG_FUNCTION_(allow_events, (gpudbg_session *session, const char *kind), (session, kind))
/* It takes NULL. */
GPUDBG_FUNCTION_(close_session, (gpudbg_session *session), (session))
/* Copies it. It needs a `kind`, and belongs to the session alone: it is not logged, and does not fail the run. */
GPUDBG_FUNCTION_(add_event, (gpudbg_session *session, const gpudbg_event *event), (session, event))
/* In these two a NULL `kind` is every kind. `count` gets the number of events, of which the first `room` are
 * stored, oldest first. Their strings last until the session is closed. */
GPUDBG_FUNCTION_(list_events,
                 (const gpudbg_session *session, const char *kind, gpudbg_event *events, size_t room, size_t *count),
                 (session, kind, events, room, count))
GPUDBG_FUNCTION_(count_events, (const gpudbg_session *session, const char *kind, gpudbg_counts *counts),
                 (session, kind, counts))
/* The caller gives `text` to free(). */
GPUDBG_FUNCTION_(report_session, (const gpudbg_session *session, char **text), (session, text))

/* ---- Checks on the host. One that fails gives GPUDBG_FAILED, and is an error in `session` alone; or with
 * NULL, an error of the run. `what` names the value, and may be NULL. ---- */

/* Whether a kernel may read or write those bytes. */
GPUDBG_FUNCTION_(check_access, (gpudbg_session *session, const void *address, size_t size, gpudbg_direction direction),
                 (session, address, size, direction))
/* The twins of the assertions in device.h. */
GPUDBG_FUNCTION_(assert_index, (gpudbg_session *session, int64_t index, int64_t length, const char *what),
                 (session, index, length, what))
GPUDBG_FUNCTION_(assert_not_nan, (gpudbg_session *session, double value, const char *what), (session, value, what))
GPUDBG_FUNCTION_(assert_finite, (gpudbg_session *session, double value, const char *what), (session, value, what))
GPUDBG_FUNCTION_(assert_positive, (gpudbg_session *session, double value, const char *what), (session, value, what))

/* ---- Tracing, inspection and breakpoints, singly or together ---- */

/* These two override the environment, and keep what has been gathered. */
GPUDBG_FUNCTION_(enable, (unsigned features), (features))
GPUDBG_FUNCTION_(disable, (unsigned features), (features))
/* Forgets the trace; the buffers' statistics and problems; the breakpoints and their hits. Findings stay. */
GPUDBG_FUNCTION_(clear, (unsigned features), (features))
/* The trace's summary, the problem buffers and the breakpoints' hits. The caller gives `text` to free(). */
GPUDBG_FUNCTION_(report, (char **text), (text))

/* ---- The trace. Strings are copied. ---- */

/* Every thread's operations belong to this part from now on; with NULL, to none. */
GPUDBG_FUNCTION_(begin_trace_part, (const char *label), (label))
GPUDBG_FUNCTION_(set_trace_metadata, (const char *key, const char *value), (key, value))
/* `kernel` is as in GPUDBG_KERNELS, and `part` a label. NULL leaves nothing out. The second stores the first
 * `room` of `count` operations. */
GPUDBG_FUNCTION_(query_trace, (const char *kernel, const char *part, gpudbg_times *times), (kernel, part, times))
GPUDBG_FUNCTION_(list_operations,
                 (const char *kernel, const char *part, gpudbg_operation *operations, size_t room, size_t *count),
                 (kernel, part, operations, room, count))

/* ---- Breakpoints and watchpoints. Their ids count from 1, after those of the environment, and are never used
 * again. `id` may be NULL. ---- */

/* `place` is one item as in GPUDBG_BREAK, with its condition. */
GPUDBG_FUNCTION_(add_breakpoint, (const char *place, unsigned *id), (place, id))
/* `condition` is what would follow `if`, or NULL. */
GPUDBG_FUNCTION_(add_watchpoint,
                 (const void *base, size_t size, gpudbg_watch accesses, const char *condition, unsigned *id),
                 (base, size, accesses, condition, id))
GPUDBG_FUNCTION_(enable_point, (unsigned id), (id))
GPUDBG_FUNCTION_(disable_point, (unsigned id), (id))
GPUDBG_FUNCTION_(remove_point, (unsigned id), (id))
/* Removes them all. */
GPUDBG_FUNCTION_(clear_points, (void), ())
/* Sets `*count` to how many there are, and fills in the first `room` of them, by id. */
GPUDBG_FUNCTION_(list_points, (gpudbg_point *out, size_t room, size_t *count), (out, room, count))

/* clang-format on */

#undef GPUDBG_FUNCTION_

#endif
