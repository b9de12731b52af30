/* The limit on each thread's stack.
 *
 * Clones need more than the program's own code. Any change of the limit waits for the context's kernels, and
 * so does a launch that needs more than it. So gpudbg raises the limit when it loads a clone, which waits
 * anyway, and goes on showing the program its own value. */
#pragma once

#include "preload/kernel.h"

/* Raises the limit for these clones, if need be. Gives why they cannot run now, or NULL. */
const char *stack_limit_meet(struct instance *instance);
void stack_limit_forget(CUcontext context);
