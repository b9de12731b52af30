/* Keeps the helpers from costing a kernel its occupancy.
 *
 * ptxas adds a helper's registers to those that are live at its call, however rarely that runs; and under a
 * cap it spills them in the hot code. So the cold code saves them itself, and then a cap costs nothing. */
#pragma once

#include "core/instrument/pass.h"

/* Gives the cap that the clone now fits under, or 0. `registers` are the original's, and `limit` is a cap
 * that must hold; either may be 0. Needs the frame's size, which it adds to. */
uint32_t room_make(struct pass *kernel, uint32_t registers, uint32_t limit);
