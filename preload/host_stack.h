/* Where on the host a call was made. Capturing is quick; names are looked up only for a finding. */
#pragma once

#include "core/session/finding.h"

struct host_stack;

/* The program's frames above the current hook. Equal stacks are one object, which lasts as long as the
 * process. NULL when memory runs out. */
const struct host_stack *host_stack_capture(void);
/* For a replay: a stack of another process's, whose frames the caller keeps. NULL when memory runs out. */
const struct host_stack *host_stack_of_frames(struct stack frames);
/* From now on, every capture gives this one. */
void host_stack_stand_in(const struct host_stack *stack);
/* `stack` may be NULL. Needs the state lock. */
struct stack host_stack_resolve(const struct host_stack *stack);
