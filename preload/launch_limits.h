/* Says which limit a launch that the driver refused has broken. */
#pragma once

#include "core/base/text.h"
#include "preload/driver.h"

/* Adds ": " and the limit, if it can tell. `function` is a CUfunction or a CUkernel. */
void launch_limits_explain(struct text *out, void *function, const CUlaunchConfig *config, CUresult result);
