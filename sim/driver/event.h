/* An event stands for a point in a stream, or, while that stream is captured, for nodes of its graph. */
#pragma once

#include "sim/driver/queue.h"

struct CUevent_st {
    struct handle handle;
    CUcontext context;
    unsigned flags;
    struct op *marker;   /* NULL until it is recorded */
    uint64_t capture_id; /* of the capture that it was last recorded in, or 0 */
    struct list frontier;
    struct shared_event *shared; /* if other processes have it too */
};

/* For a stream that has been checked, and is not being captured. */
CUresult event_mark(CUevent event, CUstream stream);
