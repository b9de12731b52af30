/* The driver's memory pools. Their statistics would count guards and the quarantine, so gpudbg keeps its own.
 */
#pragma once

#include "core/memory/allocation.h"
#include "preload/driver.h"

/* Counts an allocation as used, with `sign` 1, or takes that back. Needs the state lock. */
void driver_pools_count(const struct allocation *allocation, int sign);
/* Whether guards could keep the program from filling it. With NULL, whether that is so of any. */
bool driver_pool_has_limit(const CUmemoryPool *pool);
/* Has each give up what it would have at a synchronisation. */
void driver_pools_trim(void);
/* How much more the context's device would have free without the stream-ordered quarantine. */
uint64_t driver_pools_spare_bytes(CUcontext context);
