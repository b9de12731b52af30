#include "sim/driver/queue.h"

#include "sim/driver/context.h"

#include <signal.h>
#include <time.h>

enum { QUEUE_SLOTS = 1024, WORKER_IDLE_SECONDS = 1 };

static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;
/* What this thread must wait for before its call returns. */
static _Thread_local struct op *backlog;

void queue_wait_for_progress(void)
{
    pthread_cond_wait(&progress, &driver_lock);
}

void queue_announce_progress(void)
{
    pthread_cond_broadcast(&progress);
}

/* ---- Operations ---- */

struct op *op_retain(struct op *op)
{
    if (op)
        op->references++;
    return op;
}

static void empty_op(struct op *op)
{
    LIST_EACH (struct op, earlier, op->waits)
        op_release(earlier);
    list_release(&op->waits);
    work_release(op->work);
    op->work = NULL;
}

void op_release(struct op *op)
{
    if (!op || --op->references > 0)
        return;
    empty_op(op);
    free(op);
}

bool op_is_done(const struct op *op)
{
    return !op || op->is_done;
}

void op_wait(struct op *op)
{
    op_retain(op);
    while (!op_is_done(op))
        queue_wait_for_progress();
    op_release(op);
}

static void finish(struct op *op)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    op->finished_ns = (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
    op->is_done = true;
    empty_op(op);
}

static bool add_wait(struct op *op, struct op *earlier)
{
    if (op_is_done(earlier))
        return true;
    if (!list_add(&op->waits, earlier))
        return false;
    op_retain(earlier);
    return true;
}

/* ---- Workers ---- */

static void delete_stream(CUstream stream)
{
    list_remove(&stream->context->streams, stream);
    list_release(&stream->frontier);
    pthread_cond_destroy(&stream->has_work);
    free(stream);
    queue_announce_progress();
}

/* An idle worker ends, so that a program with many streams does not keep as many threads. */
static bool wait_for_work(CUstream stream)
{
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += WORKER_IDLE_SECONDS;
    while (!stream->first && !stream->is_destroyed)
        if (pthread_cond_timedwait(&stream->has_work, &driver_lock, &deadline) != 0)
            break;
    return stream->first != NULL;
}

static void run_first(CUstream stream)
{
    struct op *op = stream->first;
    LIST_EACH (struct op, earlier, op->waits)
        op_wait(earlier);
    if (op->work)
        work_run(op->work, stream->context);
    finish(op);
    stream->first = op->next;
    if (!stream->first)
        stream->last = NULL;
    stream->slots_taken -= op->takes_slot;
    if (op->references > 1)
        queue_announce_progress();
    op_release(op);
}

static void *serve(void *argument)
{
    CUstream stream = argument;
    this_thread.is_worker = true;
    pthread_mutex_lock(&driver_lock);
    while (wait_for_work(stream))
        run_first(stream);
    stream->has_worker = false;
    if (stream->is_destroyed)
        delete_stream(stream);
    pthread_mutex_unlock(&driver_lock);
    return NULL;
}

/* The program's signals are for its own threads; only those of a fault are let through. */
bool queue_start_thread(void *(*run)(void *), void *argument)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP};
    sigset_t blocked, before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_SETMASK, &blocked, &before);
    pthread_t thread;
    bool has_started = pthread_create(&thread, NULL, run, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (has_started)
        pthread_detach(thread);
    return has_started;
}

/* ---- Streams ---- */

CUstream queue_new_stream(CUcontext context, unsigned flags)
{
    CUstream stream = HANDLE_NEW(HANDLE_STREAM, struct CUstream_st);
    if (!stream || !list_add(&context->streams, stream)) {
        handle_delete(stream);
        return NULL;
    }
    stream->context = context;
    stream->flags = flags;
    pthread_cond_init(&stream->has_work, NULL);
    return stream;
}

void queue_destroy_stream(CUstream stream)
{
    handle_retire(stream);
    stream->is_destroyed = true;
    if (stream->has_worker)
        pthread_cond_signal(&stream->has_work);
    else
        delete_stream(stream);
}

bool queue_is_blocking(CUstream stream)
{
    return !(stream->flags & CU_STREAM_NON_BLOCKING);
}

/* The legacy stream and the blocking ones wait for each other. */
static bool add_implicit_waits(struct op *op, CUstream stream)
{
    CUcontext context = stream->context;
    if (!add_wait(op, context->barrier))
        return false;
    if (stream != context->legacy_stream && stream != context->joining_stream)
        return !queue_is_blocking(stream) || add_wait(op, context->legacy_stream->last);
    LIST_EACH (struct CUstream_st, other, context->streams) {
        bool counts = other != stream && (stream == context->joining_stream || queue_is_blocking(other));
        if (counts && !add_wait(op, other->last))
            return false;
    }
    return true;
}

static void append(CUstream stream, struct op *op)
{
    if (stream->first)
        stream->last->next = op;
    else
        stream->first = op;
    stream->last = op;
    op->references++;
    stream->slots_taken += op->takes_slot;
    if (stream->slots_taken > QUEUE_SLOTS && !backlog) {
        struct op *oldest = stream->first;
        while (!oldest->takes_slot && oldest->next)
            oldest = oldest->next;
        backlog = op_retain(oldest);
    }
    pthread_cond_signal(&stream->has_work);
}

/* Gives the operation, retained, or NULL when memory or threads run out. */
static struct op *add_op(CUstream stream, struct work *work, struct op *after, bool takes_slot)
{
    struct op *op = malloc(sizeof *op);
    if (!op)
        return NULL;
    *op = (struct op){.references = 1, .work = work_retain(work), .takes_slot = takes_slot};
    if (add_wait(op, after) && add_implicit_waits(op, stream)) {
        if (!work && !stream->first && op->waits.count == 0) {
            finish(op);
            return op;
        }
        stream->has_worker = stream->has_worker || queue_start_thread(serve, stream);
        if (stream->has_worker) {
            append(stream, op);
            return op;
        }
    }
    op_release(op);
    return NULL;
}

CUresult queue_add(CUstream stream, struct work *work, struct op *after, bool takes_slot)
{
    struct op *op = add_op(stream, work, after, takes_slot);
    REQUIRE(op, OUT_OF_MEMORY);
    op_release(op);
    return CUDA_SUCCESS;
}

CUresult queue_add_marker(CUstream stream, struct op *after)
{
    return queue_add(stream, NULL, after, false);
}

CUresult queue_mark_stream(CUstream stream, struct op **marker)
{
    *marker = add_op(stream, NULL, NULL, true);
    return *marker ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult queue_mark_context(CUcontext context, struct op **marker)
{
    return queue_mark_stream(context->joining_stream, marker);
}

void queue_wait_for_room(void)
{
    op_wait(backlog);
    op_release(backlog);
    backlog = NULL;
}

static struct op *any_unfinished(CUcontext context)
{
    LIST_EACH (struct CUstream_st, stream, context->streams)
        if (stream->last)
            return stream->last;
    return NULL;
}

void queue_wait_for_context(CUcontext context)
{
    struct op snapshot = {0};
    bool is_complete = true;
    LIST_EACH (struct CUstream_st, stream, context->streams)
        is_complete &= add_wait(&snapshot, stream->last);
    LIST_EACH (struct op, op, snapshot.waits)
        op_wait(op);
    empty_op(&snapshot);
    /* Without the memory for a snapshot, wait for later work as well. */
    while (!is_complete && any_unfinished(context))
        op_wait(any_unfinished(context));
}

void queue_close_context(CUcontext context)
{
    for (size_t i = context->streams.count; i-- > 0;)
        queue_destroy_stream(context->streams.items[i]);
    while (context->streams.count > 0)
        queue_wait_for_progress();
    op_release(context->barrier);
    context->barrier = NULL;
}
