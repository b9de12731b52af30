/* Which frame of a stack is the user's own. */
#pragma once

#include "core/session/finding.h"

/* The innermost frame outside the toolkit's and the system's headers, else the innermost. */
uint32_t users_device_frame(const struct stack *stack);
/* The frame that called into CUDA. `kernel`, which may be NULL, is the kernel that it launched. */
uint32_t users_host_frame(const struct stack *stack, const char *kernel);
/* The innermost Python frame outside installed packages, else the innermost; NULL if there is none. */
const struct frame *users_python_frame(const struct stack *stack);
/* The native frame if it has a source line, else the Python frame if there is one. NULL for an empty stack.
 */
const struct frame *users_host_place(const struct stack *stack, const char *kernel);

static inline bool has_source_line(const struct frame *frame)
{
    return frame->file && frame->line;
}

bool is_python_frame(const struct frame *frame);
/* Whether a Python frame is in an installed package. */
bool is_installed_python(const struct frame *frame);
/* `stack` is one of the finding's. */
bool is_device_stack(const struct finding *finding, const struct stack *stack);
/* Its stack; or for a kernel that could not be looked into, that of the launch. */
const struct stack *finding_where(const struct finding *finding);
/* The one frame that stands for the finding; NULL if it has none. */
const struct frame *finding_place(const struct finding *finding);

enum { FINDING_STACKS = 5 };

struct labelled_stack {
    const char *label; /* "launched from" */
    const struct stack *stack;
    const struct frame *place; /* the user's */
};

/* Lists the stacks that the finding has, and gives how many. */
size_t finding_stacks(const struct finding *finding, struct labelled_stack found[FINDING_STACKS]);
