/* The limit on each thread's stack, for kernels whose need the driver cannot work out.
 *
 * A program sets that limit for its own code, and clones need more. So gpudbg raises it in a context when
 * such a kernel first runs there, and goes on showing the program its own value. */
#pragma once

#include "core/instrument/plan.h"
#include "preload/driver.h"

/* Raises the limit if need be, which waits for running kernels. False if the driver refuses. */
bool stack_limit_fits(CUcontext context, enum stack_need need);
void stack_limit_forget(CUcontext context);
