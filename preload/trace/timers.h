/* Times work on the device with a pair of events in its stream. Nothing here waits, but timers_finish(). */
#pragma once

#include "preload/driver.h"

struct timing {
    bool is_known;     /* false if the work failed, or its context or the process ended first */
    uint64_t start_ns; /* on the session's clock */
    uint64_t duration_ns;
};

/* Called once, with no lock held, by whichever of the program's threads next makes a driver call that
 * collects: a synchronisation, or timed work in the same stream. */
typedef void timer_listener(void *owner, struct timing timing);

/* Goes just before the work, in a stream that is not capturing. NULL if it cannot be timed. */
struct timer *timer_start(CUstream stream);
/* Marks the end at once, for a caller that has more to do before timer_stop(). Only the first call counts. */
void timer_mark_end(struct timer *timer);
/* One of these goes after the work. They take NULL, for which the listener is told at once. */
void timer_stop(struct timer *timer, timer_listener *listener, void *owner);
void timer_cancel(struct timer *timer);

/* Tells the listeners of what has completed in a context, or with NULL in any. */
void timers_collect(CUcontext context);
/* The same in the current context, unless a stream is being captured. */
void timers_poll(void);
/* Like timers_collect(), but waits a little for what is running. */
void timers_finish(CUcontext context);
/* The driver has destroyed the context, and with it our events. Here the listeners get no time, and the
 * caller may hold the device lock. */
void timers_forget(CUcontext context);
