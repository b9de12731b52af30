/* Streams as queues of operations, each with a thread that runs them in order. */
#pragma once

#include "sim/driver/work.h"

struct op {
    unsigned references;
    struct op *next;
    struct work *work; /* NULL for a marker */
    struct list waits; /* operations of other streams that must finish first */
    bool takes_slot;   /* in its queue; a whole graph takes one */
    bool is_done;
    uint64_t finished_ns;
};

struct CUstream_st {
    struct handle handle;
    CUcontext context;
    unsigned flags;
    int priority;
    uint64_t thread_id; /* of a per-thread default stream, else 0 */
    CUstreamAttrValue attributes[CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN + 1];

    struct op *first, *last; /* the unfinished ones; both NULL when idle */
    unsigned slots_taken;
    pthread_cond_t has_work;
    bool has_worker, is_destroyed;

    struct capture *capture;
    struct list frontier; /* the nodes that the next captured one will follow */
};

/* NULL counts as an operation that is done. */
struct op *op_retain(struct op *op);
void op_release(struct op *op);
bool op_is_done(const struct op *op);
void op_wait(struct op *op);

/* A detached thread of the driver's own. */
bool queue_start_thread(void *(*run)(void *), void *argument);

CUstream queue_new_stream(CUcontext context, unsigned flags);
/* The stream goes once its work is done. */
void queue_destroy_stream(CUstream stream);
bool queue_is_blocking(CUstream stream);

/* None of these waits. The stream retains `work`, and runs it after `after`, which may be NULL. */
CUresult queue_add(CUstream stream, struct work *work, struct op *after, bool takes_slot);
CUresult queue_add_marker(CUstream stream, struct op *after);
/* A marker, retained for the caller, that notes when the stream, or all of the context, gets that far. */
CUresult queue_mark_stream(CUstream stream, struct op **marker);
CUresult queue_mark_context(CUcontext context, struct op **marker);

/* Holds back a caller that has overfilled a queue. */
void queue_wait_for_room(void);
void queue_wait_for_context(CUcontext context);
void queue_close_context(CUcontext context);
void queue_wait_for_progress(void);
void queue_announce_progress(void);

/* Replaces a program's name for a stream, which may be 0 or another special one, by the stream. */
CUresult stream_find(CUstream *stream);
/* The same, and fails if a sticky error or a capture keeps work out of that stream. */
CUresult stream_find_for_work(CUstream *stream);
/* Queues the work, or captures it, and releases it either way. */
CUresult stream_submit(CUstream stream, struct work *work);
/* Waits for the stream's work so far, shows its output, and gives the sticky error. */
CUresult stream_drain(CUstream stream);
