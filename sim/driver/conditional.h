/* Conditional nodes. Which body runs, and how often, is known only when the node's turn comes, so the
 * stream's worker runs the bodies itself. */
#pragma once

#include "sim/driver/work.h"

/* Gives the new bodies in `params`. */
CUresult work_new_conditional(CUDA_CONDITIONAL_NODE_PARAMS *params, struct work **out);
CUresult work_copy_conditional(const struct work *original, struct work **out);
void conditional_run(const struct work *work, CUcontext context);

/* Whether a body may hold such work. */
bool conditional_allows(const struct work *work);
/* Queues what the start of a launch does: it gives the graph's conditions their default values. */
CUresult conditional_reset(CUgraph graph, CUstream stream);
/* For a kernel's cudaGraphSetConditional. False if there is no such handle. */
bool condition_set(uint64_t handle, uint32_t value);
