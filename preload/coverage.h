/* Counts launches as checked, partly checked or unchecked.
 *
 * A launch is counted before it is sent. If a check turns out not to have been whole, the host says so with
 * coverage_mark_partial(), and a kernel with note_gap(). All of these need the state lock. */
#pragma once

#include "preload/completion.h"
#include "preload/kernel.h"

/* `instance` is NULL if the original runs. */
void coverage_count(const struct launch_record *record, struct instance *instance);
/* The driver has refused the launch. */
void coverage_take_back(const struct launch_record *record);
/* Does nothing unless that launch counts as checked. `reason` must last as long as the process. */
void coverage_mark_partial(uint64_t launch, const char *reason);
/* Takes what the context's kernels have said with note_gap(). */
void coverage_take_gaps(struct context *context);
