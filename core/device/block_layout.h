/* Which blocks had a site's first outcome. Both C and CUDA C++ compile this file. */
#pragma once

#include <stdint.h>

enum { BLOCK_MAP_BITS = 8, BLOCK_MAP_CELLS = 1 << BLOCK_MAP_BITS, GRID_Y_SHIFT = 32, GRID_Z_SHIFT = 48 };

/* The first thread to come sets the first two. Other outcomes, and launches with other grids, are left out.
 */
struct device_blocks {
    uint64_t grid;    /* its three sizes */
    uint32_t outcome; /* plus one */
    uint32_t unused;
    uint32_t cells[BLOCK_MAP_CELLS / 32]; /* a bit for each run of a power of two of blocks */
};
