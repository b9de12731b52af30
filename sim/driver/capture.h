/* Stream capture, and the rules on what may be called meanwhile. Breaking a rule spoils the capture. */
#pragma once

#include "sim/driver/queue.h"

struct capture {
    uint64_t id, thread_id;
    CUstreamCaptureMode mode;
    CUstream origin;
    struct list streams; /* the origin, and those that joined by waiting for its events */
    CUgraph graph;
    bool owns_graph, is_spoiled;
};

/* NULL once it has ended. */
struct capture *capture_find(uint64_t id);
bool capture_uses_graph(CUgraph graph);
/* Returns `error`. */
CUresult capture_spoil(struct capture *capture, CUresult error);

/* For a call that the thread's capture mode may forbid, such as cuMemAlloc. */
CUresult capture_check_unsafe_call(void);
/* For a call that involves all of a context's streams. */
CUresult capture_check_context(CUcontext context);
/* For any use of a stream. */
CUresult capture_check_stream(CUstream stream);
/* For a use of a stream that cannot be captured. */
CUresult capture_forbid(CUstream stream);

CUresult capture_add(CUstream stream, struct work *work);
/* Makes the stream follow those nodes of that capture. */
CUresult capture_join(CUstream stream, uint64_t id, const struct list *frontier);
void capture_forget_stream(CUstream stream);
void capture_abandon(CUcontext context);
