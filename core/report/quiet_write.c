#include "core/report/quiet_write.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static int write_all(int descriptor, const char *bytes, size_t length)
{
    while (length) {
        ssize_t written = write(descriptor, bytes, length);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return written ? errno : EIO;
        bytes += written;
        length -= written;
    }
    return 0;
}

static void discard_signal(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    while (sigtimedwait(&only, NULL, &(struct timespec){0}) < 0 && errno == EINTR)
        continue;
}

int quiet_write(int descriptor, const char *bytes, size_t length)
{
    int callers_errno = errno;
    sigset_t fatal, callers_mask, pending;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &callers_mask);
    sigpending(&pending);

    int error = write_all(descriptor, bytes, length);
    int raised = error == EPIPE ? SIGPIPE : error == EFBIG ? SIGXFSZ : 0;
    /* One that was already pending is the program's own. */
    if (raised && !sigismember(&pending, raised))
        discard_signal(raised);

    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
    errno = callers_errno;
    return error;
}
