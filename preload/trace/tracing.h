/* What the hooks tell the trace. Each takes the locks that it needs, and does nothing while tracing is off.
 */
#pragma once

#include "preload/trace/touches.h"

struct graph;

/* One call of the program's, in a stream that is not capturing. */
struct tracing {
    bool is_on;
    CUstream stream;
    uint64_t time_ns;
    struct timer *timer;
    struct touches touches;
};

/* Call it while `launch` still has its arguments. */
struct tracing tracing_of_launch(const struct checked_launch *launch, const struct request *request);
struct tracing tracing_of_graph(CUstream stream);
/* These two go just around the real call, and again if that is tried again. The second gives `result`. */
void tracing_start(struct tracing *tracing);
CUresult tracing_stop(struct tracing *tracing, CUresult result);
#define TRACED(tracing, real_call) (tracing_start(tracing), tracing_stop(tracing, real_call))

/* One of these ends it. With a `result` that is an error, nothing is recorded. */
void tracing_end_launch(struct tracing *tracing, CUresult result, const struct checked_launch *launch,
                        const struct launch_record *record, const CUlaunchConfig *config);
/* `records` has one for each kernel that it launches. */
void tracing_end_graph(struct tracing *tracing, CUresult result, const struct graph *graph,
                       const struct launch_record *records);
/* A launch that gpudbg learns of only afterwards. */
void tracing_note_launch(const struct launch_record *record);

/* A copy or a fill is about to be made by this thread. Those of a batch make one operation. */
void tracing_add_transfer(const struct call *call, const struct transfer *transfer, CUstream stream);
void tracing_end_transfer(CUresult result);

/* A call that waits for the device has returned. */
void tracing_synchronised(CUresult result);
