/* Freed allocations that the driver has not been told of, so that their addresses are not reused at once.
 *
 * Releasing plain memory waits for its context's kernels. So that is done only where the program has just
 * waited for them itself, or where it would otherwise run out of memory. */
#pragma once

#include "core/memory/allocation.h"
#include "preload/driver.h"

bool quarantine_wants(const struct allocation *freed);
/* These take over an allocation that is marked as held, and its shadow; or give false. Nothing uses it any
 * more; or, for the second, nothing will once `stream` gets here. */
bool quarantine_add(const struct allocation *freed);
bool quarantine_add_in_stream(const struct allocation *freed, CUstream stream);
/* The driver is about to be told of it after all. */
void quarantine_let_go(const struct allocation *freed);

/* These two release what they can, and give whether there was any. The first waits for the kernels of
 * `context`, or with NULL of any; the second takes only stream-ordered memory, and never waits. */
bool quarantine_yield(CUcontext context);
bool quarantine_yield_pooled(void);
/* Frees all stream-ordered memory for `stream` to use, even where its free has yet to happen. */
void quarantine_yield_in_stream(CUstream stream);

/* The device memory that it holds in a context. */
uint64_t quarantine_bytes(CUcontext context);
/* The driver has destroyed it. Needs the state lock. */
void quarantine_end_context(CUcontext context);
