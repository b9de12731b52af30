/* Gives gpudbg's own memory up when the program runs short. See memory_yield(). */
#pragma once

#include "core/memory/allocation.h"
#include "preload/driver.h"

/* Where a request was for. */
enum shortage_place { ON_THIS_DEVICE, ON_ANY_DEVICE, ON_THE_HOST };

/* This thread's call has just been refused that many bytes. Gives whether gpudbg's own could make up for it.
 * If not, the memory_yield() that follows gives nothing up. */
bool shortage_note(size_t size, enum shortage_place place);
/* How much more the current device would have free once gpudbg had given up all that it can. */
uint64_t shortage_spare_bytes(void);
