/* The little of the device runtime library that the simulator has: the grid-wide barrier, which numba-cuda
 * calls. */
#pragma once

#include "core/image/image.h"

/* Whether the code declares a function that device_runtime() defines. */
bool device_runtime_is_needed(const struct image_part *part);
struct image_part device_runtime(void);
