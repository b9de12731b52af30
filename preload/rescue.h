/* Saves the findings of a process that is about to end without its exit handlers.
 *
 * The thread that is ending it may be in a signal handler, a driver's callback or a vfork() child, where next
 * to nothing is safe. So it wakes the watching thread, which does the work, and waits a few seconds at most.
 */
#pragma once

#include "core/base/util.h"

enum rescue {
    RESCUE_FINDINGS, /* takes what the device has sent, logs it and shows it */
    RESCUE_LAUNCHES, /* also waits a little for running kernels, as exit() does */
    RESCUE_VERDICT,  /* also judges the run's coverage */
};

/* Safe in a signal handler. It does nothing in a process that has no watching thread. */
void rescue(enum rescue wanted);

/* For the watching thread. The second sleeps that long, unless a rescue is wanted, and has `serve` do that.
 */
void rescue_open(void);
void rescue_wait(long nanoseconds, void (*serve)(enum rescue wanted));
void rescue_close(void);
