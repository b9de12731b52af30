/* gpudbg's state in the host process, from the first driver call to exit.
 *
 * There are two locks. The state lock guards the session and every table; it is held briefly, and never
 * across a driver call, so findings reach the log whatever the driver is waiting for. The device lock
 * serialises our own loading and unloading, and is taken first. */
#pragma once

#include "core/memory/allocations.h"
#include "core/session/session.h"

#include <pthread.h>

struct process {
    struct options options;
    struct session *session;
    struct allocations allocations;
    uint64_t launches; /* the number of the latest */
    bool is_exiting;   /* under the state lock; CUDA's own exit handlers may have run */
    pthread_mutex_t state_lock, device_lock;
};

extern struct process process;

/* Holds a lock until the end of the scope. */
#define HOLD(lock)                                                                  \
    __attribute__((cleanup(process_unlock), unused)) pthread_mutex_t *held_##lock = \
        process_lock(&process.lock)

static inline pthread_mutex_t *process_lock(pthread_mutex_t *lock)
{
    pthread_mutex_lock(lock);
    return lock;
}

static inline void process_unlock(pthread_mutex_t **lock)
{
    pthread_mutex_unlock(*lock);
}

/* Starts the session if need be. False in a forked child, after the summary, or if it could not start. */
bool process_is_checking(void);
/* The same for a caller that makes no driver call, and so may come before the driver is loaded. */
bool process_has_session(void);
/* A driver call has succeeded, so this process gets a summary. */
void process_note_use(void);
/* One line to stderr, if the level is shown. */
void process_say(enum level level, const char *format, ...) PRINTF_LIKE(2, 3);
/* Whole lines that are already printable. */
void process_write(const char *lines);
/* Does what GPUDBG_ON_ERROR asks of the host, for a new error. Needs the state lock. */
void process_react_to_error(void);
/* For a process that is ending: fails it if GPUDBG_REQUIRE_CHECKED is not met. Needs the state lock. */
void process_judge_coverage(void);
