#include "core/base/map.h"

#define uthash_malloc(size) arena_alloc(arena, 1, size)
#define uthash_free(pointer, size) ((void)0)
#include <uthash.h>

struct map_entry {
    void *value;
    UT_hash_handle hh;
};

static struct map_entry *find(const struct map *map, const void *key, size_t length)
{
    struct map_entry *entry;
    HASH_FIND(hh, map->entries, key, length, entry);
    return entry;
}

void *map_get(const struct map *map, const void *key, size_t length)
{
    struct map_entry *entry = find(map, key, length);
    return entry ? entry->value : NULL;
}

void map_put(struct arena *arena, struct map *map, const void *key, size_t length, void *value)
{
    struct map_entry *entry = find(map, key, length);
    if (!entry) {
        entry = ARENA_NEW(arena, struct map_entry);
        HASH_ADD_KEYPTR(hh, map->entries, key, length, entry);
    }
    entry->value = value;
}
