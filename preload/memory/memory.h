/* What the rest of the preload tells the memory checks, and asks of them. Each takes the locks that it needs,
 * unless it says otherwise. */
#pragma once

#include "core/memory/allocations.h"
#include "preload/routes.h"

struct checked_launch;

/* The bounds to give a kernel for a pointer argument. */
struct device_bounds memory_bounds_of(uint64_t pointer);
/* Whether another live range starts where one ends, with no guard between them. */
bool memory_has_neighbour_at(uint64_t end);
/* For a replay, which maps whole pages round its buffers: what else the driver knows is not the program's. */
void memory_trust_map(void);

/* A checked launch is about to be sent; or, with NULL, a graph whose last launch has that number. */
void memory_note_launch(const struct checked_launch *launch, uint64_t number, CUstream stream);
/* A launch that is about to be sent may write anywhere, unseen. */
void memory_note_unchecked_writes(void);
/* Why no launch is fully checked at present, or NULL. */
const char *memory_gap(void);

/* A call has run out of memory. Gives up some of gpudbg's own, and gives whether there was any. It never
 * waits long for a kernel. */
bool memory_yield(void);

/* The driver has destroyed a context. */
void memory_end_context(CUcontext context);
/* The process is ending. Needs the state lock. */
void memory_end_process(void);
