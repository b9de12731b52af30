#include "preload/own_threads.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CALLS_PER_LOOK = 10 };

static atomic_uint thread_count;
/* Of the program's thread that started our first. */
static sigset_t programs_mask;

static bool start_detached(void *(*run)(void *))
{
    pthread_t thread;
    return pthread_create(&thread, NULL, run, NULL) == 0 && pthread_detach(thread) == 0;
}

bool own_threads_start(void *(*run)(void *))
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    if (!thread_count)
        programs_mask = before;
    bool is_started = start_detached(run);
    thread_count += is_started;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return is_started;
}

/* These two open nothing, since the program may count on getting the lowest free descriptor. */
static bool has_main_ended(void)
{
    char first;
    return readlink("/proc/self/exe", &first, 1) < 0 && errno == ENOENT &&
           readlink("/proc/thread-self/exe", &first, 1) > 0;
}

static bool are_alone(void)
{
    /* A folder has two links, and one for each folder in it. The main thread's stays to the end. */
    struct stat threads;
    return stat("/proc/self/task", &threads) == 0 && threads.st_nlink == 2 + 1 + thread_count;
}

/* As the last thread would have. It has a thread to itself, since exit handlers may need ours to go on. */
static void *end_process(void *unused)
{
    (void)unused;
    pthread_sigmask(SIG_SETMASK, &programs_mask, NULL);
    exit(EXIT_SUCCESS);
}

/* The threads that remain may all be the driver's, and block every signal as ours do. */
static void take_neglected_signals(void)
{
    static sigset_t earlier;
    sigset_t pending, all;
    sigpending(&pending);
    sigandset(&earlier, &earlier, &pending);
    if (!sigisemptyset(&earlier)) {
        pthread_sigmask(SIG_SETMASK, &programs_mask, &all);
        pthread_sigmask(SIG_SETMASK, &all, NULL);
    }
    earlier = pending;
}

void own_threads_watch_program(void)
{
    static unsigned calls;
    if (++calls % CALLS_PER_LOOK || !has_main_ended())
        return;
    take_neglected_signals();
    if (are_alone())
        start_detached(end_process);
}
