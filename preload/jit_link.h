/* nvJitLink keeps the PTX in its cubin only when asked for line information, which leaves the code as it is.
 * numba-cuda has no switch that asks for it, so we do. */
#pragma once

#include "core/base/util.h"

bool jit_link_is_hooked(const char *name);
/* What a look-up of such a name is to give, now that it has found `real`. */
void *jit_link_stand_in(void *real);
