/* Keeps the log's record of the launches in flight up to date, for a process that hangs or is killed. The
 * watching thread does the work, so a launch pays nothing for it. */
#pragma once

#include "preload/routes.h"

/* `real_call` may wait for the device. */
#define WAITING(real_call)           \
    ({                               \
        in_flight_begin_wait();      \
        CUresult waited = real_call; \
        in_flight_end_wait();        \
        waited;                      \
    })

void in_flight_begin_wait(void);
void in_flight_end_wait(void);

/* Needs the state lock. Unless `is_urgent`, it writes at most 20 times a second. */
void in_flight_update(bool is_urgent);
