/* Our handler stands in for the default action and for nothing else. The program cannot see it: it is told
 * SIG_DFL, and gets our handler back when it asks for SIG_DFL. */
#include "preload/fatal_signals.h"

#include "preload/next_function.h"
#include "preload/rescue.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A sanitizer's runtime sets its handlers before it can run instrumented code. */
#define BEFORE_SANITIZERS __attribute__((no_sanitize("address", "thread", "undefined")))
#define BIT(number) (1U << (number))

DEFINE_NEXT(sigaction)
DEFINE_NEXT(signal)
DEFINE_NEXT(__sysv_signal)
DEFINE_NEXT(raise)
DEFINE_NEXT(kill)
DEFINE_NEXT(abort)

static atomic_bool is_catching;

BEFORE_SANITIZERS static bool is_fatal(int number)
{
    const unsigned fatal = BIT(SIGHUP) | BIT(SIGINT) | BIT(SIGQUIT) | BIT(SIGILL) | BIT(SIGTRAP) |
                           BIT(SIGABRT) | BIT(SIGBUS) | BIT(SIGFPE) | BIT(SIGKILL) | BIT(SIGUSR1) |
                           BIT(SIGSEGV) | BIT(SIGUSR2) | BIT(SIGPIPE) | BIT(SIGALRM) | BIT(SIGTERM) |
                           BIT(SIGXCPU) | BIT(SIGXFSZ) | BIT(SIGSYS);
    return is_catching && number > 0 && number <= SIGSYS && fatal & BIT(number);
}

/* The signal comes again as this returns, with its details, so a core dump shows the program's own place. */
static void rescue_and_die(int number, siginfo_t *details, void *interrupted)
{
    /* It may have been let in only for the length of a sigsuspend(). */
    sigdelset(&((ucontext_t *)interrupted)->uc_sigmask, number);
    rescue(RESCUE_FINDINGS);
    next_sigaction()(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    if (syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), number, details) != 0)
        next_raise()(number);
}

static void catch_if_default(int number)
{
    struct sigaction action;
    if (!is_fatal(number) || next_sigaction()(number, NULL, &action) != 0 || action.sa_handler != SIG_DFL)
        return;
    action =
        (struct sigaction){.sa_sigaction = rescue_and_die, .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    sigfillset(&action.sa_mask);
    next_sigaction()(number, &action, NULL);
}

void fatal_signals_catch(void)
{
    is_catching = true;
    for (int number = 1; number <= SIGSYS; number++)
        catch_if_default(number);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library has reserved ones. */

BEFORE_SANITIZERS STAND_IN int sigaction(int number, const struct sigaction *action, struct sigaction *old)
{
    int result = next_sigaction()(number, action, old);
    if (result != 0 || !is_fatal(number))
        return result;
    if (old && old->sa_sigaction == rescue_and_die)
        *old = (struct sigaction){.sa_handler = SIG_DFL};
    if (action)
        catch_if_default(number);
    return result;
}

static sighandler_t replaced(int number, sighandler_t old)
{
    if (old != SIG_ERR)
        catch_if_default(number);
    return (void *)old == (void *)rescue_and_die ? SIG_DFL : old;
}

STAND_IN sighandler_t signal(int number, sighandler_t handler)
{
    return replaced(number, next_signal()(number, handler));
}

/* This is signal() in strict ISO C. */
STAND_IN sighandler_t __sysv_signal(int number, sighandler_t handler)
{
    return replaced(number, next___sysv_signal()(number, handler));
}

/* No handler sees SIGKILL, nor a signal after SA_RESETHAND, nor the second that abort() sends. */

/* Our handler then steps aside, or it could run in another thread while the sender went on. */
static void rescue_if_unhandled(int number)
{
    struct sigaction action;
    if (!is_fatal(number) || next_sigaction()(number, NULL, &action) != 0 ||
        (action.sa_handler != SIG_DFL && action.sa_sigaction != rescue_and_die))
        return;
    rescue(RESCUE_FINDINGS);
    if (action.sa_handler != SIG_DFL)
        next_sigaction()(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
}

static int survived(int number, int result)
{
    int programs_errno = errno;
    catch_if_default(number);
    errno = programs_errno;
    return result;
}

STAND_IN int raise(int number)
{
    rescue_if_unhandled(number);
    return survived(number, next_raise()(number));
}

STAND_IN int kill(pid_t target, int number)
{
    if (target != getpid() && target != 0 && target != -getpgrp())
        return next_kill()(target, number);
    rescue_if_unhandled(number);
    return survived(number, next_kill()(target, number));
}

STAND_IN void abort(void)
{
    rescue(RESCUE_FINDINGS);
    next_abort()();
    __builtin_unreachable();
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
