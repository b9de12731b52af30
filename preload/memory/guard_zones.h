/* Finds the overruns of kernels that are not checked, by the marks that they leave in the guards.
 *
 * Guards get their pattern before the first such launch. Those of a launch's arguments are read at the first
 * synchronisation after it is done, and every one when its allocation or its context ends. No launch waits.
 */
#pragma once

#include "preload/launch.h"

/* A launch that is not fully checked is about to be sent. `request` is NULL for a graph's. */
void guard_zones_prepare(const struct request *request, const struct launch_record *record);
/* Follows that for a single launch, once it is among the flights or has been refused. */
void guard_zones_finish(bool is_sent);
/* Reads those whose launches are done. */
void guard_zones_check_landed(void);
/* An allocation has been freed, and no kernel uses it any more. */
void guard_zones_check(const struct allocation *freed);
/* The same if one may still use it, so that it cannot be read. */
void guard_zones_drop(const struct allocation *freed);
/* Reads all of a context's, or with NULL of every one. */
void guard_zones_check_all(CUcontext context);
