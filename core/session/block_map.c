#include "core/session/block_map.h"

#include "core/base/util.h"

struct block_map block_map_of(const struct device_blocks *blocks, uint32_t outcome)
{
    if (blocks->outcome != outcome + 1)
        return (struct block_map){0};
    struct block_map map = {.grid = {(uint32_t)blocks->grid, (uint16_t)(blocks->grid >> GRID_Y_SHIFT),
                                     blocks->grid >> GRID_Z_SHIFT}};
    memcpy(map.cells, blocks->cells, sizeof map.cells);
    return map;
}

uint64_t block_map_blocks(const struct block_map *map)
{
    uint64_t blocks;
    return __builtin_mul_overflow((uint64_t)map->grid[0] * map->grid[1], map->grid[2], &blocks) ? 0 : blocks;
}

uint64_t block_map_step(const struct block_map *map)
{
    uint64_t step = 1, blocks = block_map_blocks(map);
    while (blocks && (blocks - 1) / step >= BLOCK_MAP_CELLS)
        step *= 2;
    return step;
}

bool block_map_has(const struct block_map *map, uint32_t cell)
{
    return map->cells[cell / 32] >> cell % 32 & 1;
}

void block_map_mark(struct block_map *map, uint64_t first, uint64_t last)
{
    uint64_t step = block_map_step(map), blocks = block_map_blocks(map);
    last = last < blocks ? last : blocks - 1;
    for (uint64_t cell = first / step; first < blocks && cell <= last / step; cell++)
        map->cells[cell / 32] |= 1U << cell % 32;
}

bool block_map_join(struct block_map *map, const struct block_map *more)
{
    struct block_map before = *map;
    if (!map->grid[0] && more->grid[0])
        *map = *more;
    for (size_t i = 0;
         i < COUNT_OF(map->cells) && map->grid[0] && !memcmp(map->grid, more->grid, sizeof map->grid); i++)
        map->cells[i] |= more->cells[i];
    return memcmp(map, &before, sizeof before) != 0;
}
