/* Which launches may be gates: work that holds its stream until the host does something more. */
#pragma once

#include "preload/launch.h"

/* In order of how likely that is. */
enum waiting {
    WAITS_NEVER,
    WAITS_UNKNOWN,    /* gpudbg has not read its code */
    WAITS_FOR_BLOCKS, /* it polls, probably for its own blocks */
    WAITS_FOR_HOST,
    WAITING_KINDS,
};

/* `kernel` may be NULL. */
enum waiting gates_judge(const struct kernel *kernel, const struct request *request, bool is_one_block);
