/* Takes kernels' prints and failed assertions to the log, and shows prints that the program would lose. */
#pragma once

#include "preload/kernel.h"

/* Gives the context what the kernel needs, if anything, and tells of its bad comments. Needs the device lock.
 */
CUresult prints_prepare(struct context *context, const struct kernel_plan *plan);
/* Whether the next launch should be followed by a marker, which tells a hang from a host that is busy. */
bool prints_want_marker(void);

/* These need the state lock. */
void prints_take(struct context *context);
/* After a synchronisation, at which the driver has printed what finished launches printed. */
void prints_synchronised(void);
/* Every few milliseconds. */
void prints_watch_for_hang(void);
/* A kernel has killed the context. Gives whether an assertion's finding says why. */
bool prints_note_fault(struct context *context, CUresult result);
/* The process is about to stop. */
void prints_rescue(void);
