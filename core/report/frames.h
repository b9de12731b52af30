/* Which frame of a stack is the user's own. */
#pragma once

#include "core/session/finding.h"

/* The innermost frame outside the toolkit's and the system's headers, else the innermost. */
uint32_t users_device_frame(const struct stack *stack);
/* The frame that called into CUDA. `kernel`, which may be NULL, is the kernel that it launched. */
uint32_t users_host_frame(const struct stack *stack, const char *kernel);
