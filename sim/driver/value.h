/* Stream memory operations: a stream writes a word, or waits until one has some value. */
#pragma once

#include "sim/driver/work.h"

CUresult work_new_values(const CUDA_BATCH_MEM_OP_NODE_PARAMS *params, struct work **work);
CUresult values_run(const CUDA_BATCH_MEM_OP_NODE_PARAMS *params, CUcontext context);

/* The same for the driver's own words, which must outlive the work. A raise never lowers the word. */
enum own_value { VALUE_SET, VALUE_RAISE, VALUE_AWAIT };
CUresult value_queue(CUstream stream, enum own_value action, _Atomic uint64_t *word, uint64_t value);
/* Lets other threads and processes run. The lock is released meanwhile. */
void value_pause(void);
