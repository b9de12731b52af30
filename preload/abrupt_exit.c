/* _exit() runs no handlers, yet a run with errors must not pass for a good one. It may be called from a
 * signal handler or after vfork(), so nothing here takes a lock. */
#include "preload/abrupt_exit.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_int failed_process, failure_status;
static void (*next_exit)(int status);

__attribute__((constructor)) static void find_next_exit(void)
{
    next_exit = (void (*)(int))dlvsym(RTLD_NEXT, "_exit", "GLIBC_2.2.5");
}

void abrupt_exit_fail_with(int status)
{
    failure_status = status;
    failed_process = getpid();
}

__attribute__((visibility("default"))) void _exit(int status)
{
    if ((status & 0xff) == 0 && failed_process && failed_process == getpid())
        status = failure_status;
    if (next_exit)
        next_exit(status);
    for (;;)
        syscall(SYS_exit_group, status);
}

__attribute__((visibility("default"))) void _Exit(int status)
{
    _exit(status);
}
