/* How tensor copies and wgmma spread a tile over the banks of shared memory. */
#pragma once

#include <stdint.h>

enum { SWIZZLE_CHUNK = 16, SWIZZLE_LINE = 128 };

/* The pattern exchanges the chunks of each `span` bytes, differently in each line. A span of one chunk
 * changes nothing. `first_line` is where the pattern starts. */
static inline uint64_t swizzled(uint64_t address, uint32_t span, uint32_t first_line)
{
    return address ^ ((address / SWIZZLE_LINE - first_line) & (span / SWIZZLE_CHUNK - 1)) * SWIZZLE_CHUNK;
}
