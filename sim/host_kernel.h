/* Kernels whose work is a function of the host's. The simulator's own libraries launch these, so that their
 * work is ordered, captured and seen by tools as any library's kernels are.
 *
 * A module has them if its load binds HOST_KERNEL_SYMBOL with CU_JIT_GLOBAL_SYMBOL_NAMES. Each launch of one
 * of its kernels then calls that function once, in place of the PTX. */
#pragma once

#include "sim/exec/exec.h"

#define HOST_KERNEL_SYMBOL "simulator_host_kernel"

typedef void host_kernel(const struct exec_device *device, const void *arguments, struct exec_result *result);
