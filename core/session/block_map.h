/* Which blocks of a grid had a finding. */
#pragma once

#include "core/device/block_layout.h"

#include <stdbool.h>

/* `grid[0]` is 0 if it is not known. Blocks are numbered with x fastest. */
struct block_map {
    uint32_t grid[3];
    uint32_t cells[BLOCK_MAP_CELLS / 32]; /* a bit for each run of block_map_step() blocks */
};

/* None unless it is of that outcome. */
struct block_map block_map_of(const struct device_blocks *blocks, uint32_t outcome);
uint64_t block_map_blocks(const struct block_map *map);
/* The smallest power of two that lets the cells cover the grid. */
uint64_t block_map_step(const struct block_map *map);
bool block_map_has(const struct block_map *map, uint32_t cell);
/* Blocks outside the grid are left out. */
void block_map_mark(struct block_map *map, uint64_t first, uint64_t last);
/* Adds the blocks of `more` if it is of the same grid, or the first. Gives whether that changed `map`. */
bool block_map_join(struct block_map *map, const struct block_map *more);
