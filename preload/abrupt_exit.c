/* _exit(), quick_exit() and exec() run no exit handlers, yet a run with errors must not pass for a good one.
 * They may be called from a signal handler or after vfork(), so nothing here takes a lock or allocates. */
#include "preload/abrupt_exit.h"

#include "preload/next_function.h"
#include "preload/rescue.h"

#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Carries a failure across exec(), as "PID STATUS". */
#define FAILURE_VARIABLE "_GPUDBG_FAILED"
#define PRELOAD_ENTRY "LD_PRELOAD="

enum { ADDED_ENTRIES = 3 }; /* with the NULL */

DEFINE_NEXT(_exit)
DEFINE_NEXT(quick_exit)
DEFINE_NEXT(execve)
DEFINE_NEXT(execvpe)
DEFINE_NEXT(fexecve)

static atomic_int failed_process, failure_status, quick_status;
static char failure_entry[64], *preload_entry;

void abrupt_exit_fail_with(int status)
{
    if (!status || failed_process == getpid())
        return;
    snprintf(failure_entry, sizeof failure_entry, FAILURE_VARIABLE "=%d %d", getpid(), status);
    failure_status = status;
    failed_process = getpid();
}

static bool has_failed(void)
{
    return failed_process && failed_process == getpid();
}

int abrupt_exit_status(int status)
{
    return (status & 0xff) == 0 && has_failed() ? failure_status : status;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library has reserved ones. */

/* ---- Exits ---- */

STAND_IN void _exit(int status)
{
    rescue(RESCUE_VERDICT);
    next__exit()(abrupt_exit_status(status));
    __builtin_unreachable();
}

STAND_IN void _Exit(int status)
{
    _exit(status);
}

STAND_IN void quick_exit(int status)
{
    quick_status = status;
    next_quick_exit()(status);
    __builtin_unreachable();
}

static void end_quick_exit(void)
{
    rescue(RESCUE_VERDICT);
    if (abrupt_exit_status(quick_status) != quick_status)
        next__exit()(failure_status);
}

__attribute__((constructor)) static void at_load(void)
{
    /* Registered this early, it runs after the program's handlers, which may launch kernels. */
    at_quick_exit(end_quick_exit);
    for (char **entry = environ; entry && *entry && !preload_entry; entry++)
        preload_entry = starts_with(*entry, PRELOAD_ENTRY) ? strdup(*entry) : NULL;
    char *failure = getenv(FAILURE_VARIABLE);
    if (failure && strtol(failure, &failure, 10) == getpid())
        abrupt_exit_fail_with((int)strtol(failure, NULL, 10));
}

/* ---- Other programs ---- */

static size_t count_of(char *const *list)
{
    size_t count = 0;
    while (list && list[count])
        count++;
    return count;
}

/* After a failure, the next program gets the preload whatever its environment, so that it can fail too. */
static char *const *add_failure(char **room, char *const *environment)
{
    char **next = room, *preload = preload_entry;
    for (; environment && *environment; environment++) {
        preload = starts_with(*environment, PRELOAD_ENTRY) ? NULL : preload;
        if (!starts_with(*environment, FAILURE_VARIABLE "="))
            *next++ = *environment;
    }
    memcpy(next, (char *[ADDED_ENTRIES]){failure_entry, preload}, ADDED_ENTRIES * sizeof *next);
    return room;
}

/* The C library's own exec functions call each other directly, so each needs a stand-in. */
#define PREPARE_EXEC(environment)                                              \
    rescue(RESCUE_LAUNCHES);                                                   \
    bool carries_failure = has_failed();                                       \
    char *room[(carries_failure ? count_of(environment) : 0) + ADDED_ENTRIES]; \
    (environment) = carries_failure ? add_failure(room, environment) : (environment)

STAND_IN int execve(const char *path, char *const *arguments, char *const *environment)
{
    PREPARE_EXEC(environment);
    return next_execve()(path, arguments, environment);
}

STAND_IN int execvpe(const char *name, char *const *arguments, char *const *environment)
{
    PREPARE_EXEC(environment);
    return next_execvpe()(name, arguments, environment);
}

STAND_IN int fexecve(int file, char *const *arguments, char *const *environment)
{
    PREPARE_EXEC(environment);
    return next_fexecve()(file, arguments, environment);
}

STAND_IN int execveat(int folder, const char *path, char *const *arguments, char *const *environment,
                      int flags)
{
    PREPARE_EXEC(environment);
    return (int)syscall(SYS_execveat, folder, path, arguments, environment, flags);
}

STAND_IN int execv(const char *path, char *const *arguments)
{
    return execve(path, arguments, environ);
}

STAND_IN int execvp(const char *name, char *const *arguments)
{
    return execvpe(name, arguments, environ);
}

static int exec_list(__typeof__(execve) *exec, const char *path, const char *first, va_list rest,
                     bool has_environment)
{
    size_t count = 0;
    va_list again;
    va_copy(again, rest);
    for (const char *each = first; each; each = va_arg(again, const char *))
        count++;
    va_end(again);
    char *arguments[count + 1];
    arguments[0] = (char *)first;
    for (size_t i = 1; i <= count; i++)
        arguments[i] = va_arg(rest, char *);
    return exec(path, arguments, has_environment ? va_arg(rest, char **) : environ);
}

#define DEFINE_EXEC_LIST(name, exec, has_environment)                     \
    STAND_IN int name(const char *path, const char *first, ...)           \
    {                                                                     \
        va_list rest;                                                     \
        va_start(rest, first);                                            \
        int result = exec_list(exec, path, first, rest, has_environment); \
        va_end(rest);                                                     \
        return result;                                                    \
    }

DEFINE_EXEC_LIST(execl, execve, false)
DEFINE_EXEC_LIST(execle, execve, true)
DEFINE_EXEC_LIST(execlp, execvpe, false)

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
