/* Driver calls that fail: the ones that matter become findings. */
#pragma once

#include "preload/driver.h"

/* `call` is the driver function, or says when gpudbg itself found out. */
void faults_note(CUresult result, const char *call);
/* Says more of the launch that this thread is about to note as failed. */
void faults_describe_launch(const char *kernel, void *function, const CUlaunchConfig *config);
