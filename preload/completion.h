/* Waiting for kernels, but never for long: one may be waiting for something that the program has yet to do.
 */
#pragma once

#include "preload/context.h"

/* Gives the driver's verdict, or CUDA_ERROR_NOT_READY. */
CUresult completion_wait_for_context(const struct context *context);
/* The same for an event; without one, for the default stream and those that it waits for. */
CUresult completion_poll(CUevent event, uint64_t patience);
/* Whether a call that waits for the whole context might never return: work that may be waiting for this
 * thread outlasts a long wait. `own` is the stream that the thread is launching in, or NULL. */
bool completion_is_stuck(CUcontext context, const CUstream *own);

struct launch_record {
    uint64_t number;
    const char *kernel;
    const char *gap; /* NULL if it was checked */
    bool is_partial;
};

/* For GPUDBG_REPORT=kernel: reports launches that were just put into `stream`, once they complete. */
void completion_expect(const struct launch_record *records, size_t count, CUstream stream);
/* Reports those that have completed since. */
void completion_report(void);
/* The driver has destroyed the context, and with it our events. */
void completion_forget(CUcontext context);
