/* The return addresses on the calling thread's stack, quickly.
 *
 * Unwinding by DWARF costs a few hundred nanoseconds a frame, but programs call from the same places again
 * and again. So an unwinder remembers where on the stack it found each return address. If it is called at
 * the same depth, and those places hold the same addresses, then the stack is the same. */
#pragma once

#include "core/base/util.h"

enum { UNWIND_FRAMES = 48 };

struct unwinder;

/* It serves the calling thread alone. NULL if it cannot be made. */
struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
/* Innermost first, from the one in the caller. Gives their count. With no unwinder it is only slower. */
size_t unwind(struct unwinder *unwinder, uintptr_t addresses[static UNWIND_FRAMES]);
/* How many stacks it has had to unwind by DWARF. */
uint64_t unwinder_misses(const struct unwinder *unwinder);
