/* A hash table from bytes to a pointer, in an arena. All zeroes is empty. */
#pragma once

#include "core/base/arena.h"

struct map {
    struct map_entry *entries;
};

void *map_get(const struct map *map, const void *key, size_t length);
/* Replaces any earlier value. The key is not copied. */
void map_put(struct arena *arena, struct map *map, const void *key, size_t length, void *value);
