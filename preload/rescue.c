#include "preload/rescue.h"

#include "preload/process.h"

#include <errno.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

/* Naming a finding's host frames can take seconds. The caller may also hold a lock that the work needs. */
enum { PATIENCE_SECONDS = 5, NAP_NS = 100000, SECOND_NS = 1000000000 };

static sem_t requests;
static atomic_int served_process;
static atomic_uint asked[RESCUE_VERDICT + 1], answered[RESCUE_VERDICT + 1];
static __thread bool is_serving __attribute__((tls_model("initial-exec")));

static struct timespec now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time;
}

static bool holds_state_lock(void)
{
    return __atomic_load_n(&process.state_lock.__data.__owner, __ATOMIC_RELAXED) == gettid();
}

void rescue(enum rescue wanted)
{
    if (!served_process || served_process != getpid() || is_serving || holds_state_lock())
        return;
    int programs_errno = errno;
    unsigned ticket = ++asked[wanted];
    sem_post(&requests);
    for (time_t deadline = now().tv_sec + PATIENCE_SECONDS;
         served_process && (int)(ticket - answered[wanted]) > 0 && now().tv_sec <= deadline;)
        nanosleep(&(struct timespec){.tv_nsec = NAP_NS}, NULL);
    errno = programs_errno;
}

void rescue_open(void)
{
    sem_init(&requests, false, 0);
    served_process = getpid();
}

void rescue_wait(long nanoseconds, void (*serve)(enum rescue wanted))
{
    is_serving = true;
    struct timespec until = now();
    until.tv_sec += (until.tv_nsec + nanoseconds) / SECOND_NS;
    until.tv_nsec = (until.tv_nsec + nanoseconds) % SECOND_NS;
    sem_clockwait(&requests, CLOCK_MONOTONIC, &until);
    for (enum rescue kind = RESCUE_FINDINGS; kind <= RESCUE_VERDICT; kind++) {
        unsigned latest = asked[kind];
        if (latest != answered[kind])
            serve(kind);
        answered[kind] = latest;
    }
}

void rescue_close(void)
{
    served_process = 0;
}
