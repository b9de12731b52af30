/* NVRTC and nvJitLink keep the PTX in a cubin only when asked for line information, which leaves the code as
 * it is. Their users, numba-cuda and PyTorch among them, have no switch that asks for it, so we do. */
#pragma once

#include "core/base/util.h"

bool compilers_hook(const char *name);
/* What a look-up of such a name is to give, now that it has found `real`. */
void *compilers_stand_in(const char *name, void *real);
