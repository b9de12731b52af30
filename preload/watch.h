/* Takes the device's events, and makes findings of them. */
#pragma once

#include "preload/host_stack.h"
#include "preload/kernel.h"

/* Starts the thread that does so while the program waits or hangs, and the last look before exit. */
void watch_start(void);

/* These need the state lock. */
void watch_take_events(void);
/* Also marks the launches that came too late to be waited for as partly checked. */
void watch_end_process(void);
void watch_forget(struct instance *instance);
/* `finding` has been counted once. From now on, its count follows that one of the site's. */
void watch_follow_count(struct instance *instance, uint32_t site, uint32_t which, struct finding *finding);
/* Remembers where a launch was made, for findings that come long after. */
void watch_note_launch(uint64_t number, const struct host_stack *stack);
/* NULL once it is forgotten. */
const struct host_stack *watch_launch_stack(uint64_t number);
/* A kernel has killed that context. Gives whether a finding of the checks says why. */
bool watch_explains_fault(CUresult result, CUcontext handle);

/* The device has caught up with something: reads the counts, and shows what is new. */
void watch_synchronised(void);
/* The same, waiting a little for running kernels, before their state goes away. With NULL, in every context.
 * Needs the device lock. */
void watch_last_look(struct context *context, bool waits);
