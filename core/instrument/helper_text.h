/* The PTX that the build makes from core/device/helpers.cu. */
#pragma once

#include "core/ptx/ir.h"

/* A module with just that function, since parsing them all takes longer than most rewrites do. The caller
 * frees it. Fails through `arena`. */
struct ptx_module *helper_parse(struct arena *arena, const char *name);
