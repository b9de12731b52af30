/* The host's part of the race check: its table in each context, and its events. */
#pragma once

#include "preload/kernel.h"

/* Gives the current context its table, if the check is on and there is room. Needs the device lock. */
void races_prepare(struct context *context);
/* What the table takes in that context. */
uint64_t races_bytes(CUcontext handle);
/* Frees the tables, and gives whether there were any. */
bool races_yield(void);

/* These need the state lock. */
/* Why the instance's launches are not fully checked for races, or NULL. */
const char *races_gap(const struct instance *instance);
void races_take_event(struct instance *instance, const struct device_event *event);
void races_forget(struct instance *instance);

/* Brings the counts of the instance's findings up to date. Needs the device lock. */
void races_read_counts(const struct instance *instance);
/* So that each race is told again. It goes into the context's own stream. */
CUresult races_clear_pairs(const struct context *context);
