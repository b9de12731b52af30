/* Freed allocations that the driver has not been told of, so that their addresses are not reused at once.
 *
 * A plain free waits for its context's kernels. So that call is made only where they have just been waited
 * for; elsewhere device memory is freed in a stream of its own. */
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

/* These three release what they can, and give whether there was any. Only the first waits for kernels, and
 * not for long; the last takes only stream-ordered memory. */
bool quarantine_yield(void);
bool quarantine_yield_at_once(void);
bool quarantine_yield_pooled(void);
/* Frees all stream-ordered memory for `stream` to use, even where its free has yet to happen. */
void quarantine_yield_in_stream(CUstream stream);

/* How much more a context's device would have free without the context's plain memory here. */
uint64_t quarantine_bytes(CUcontext context);
/* At least as much as all the rest takes. */
uint64_t quarantine_bytes_elsewhere(CUcontext context);
/* What it holds of a pool and was freed in that context, or with NULL in any. */
uint64_t quarantine_pool_bytes(CUmemoryPool pool, CUcontext context);
/* The driver has destroyed it. Needs the state lock. */
void quarantine_end_context(CUcontext context);
