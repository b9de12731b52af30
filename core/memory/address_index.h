/* A map from addresses to numbers, in order.
 *
 * Each launch looks up each of its pointers, so this is built for few cache misses: a sorted array of short
 * sorted runs, with the keys side by side. */
#pragma once

#include "core/base/util.h"

/* All zeroes is empty. */
struct address_index {
    uint64_t *firsts; /* each run's lowest key */
    struct index_run **runs;
    size_t count, capacity;
};

void address_index_release(struct address_index *index);
/* Replaces any value that the key has. `value` is not 0. False when memory runs out. */
bool address_index_put(struct address_index *index, uint64_t key, uintptr_t value);
/* Does nothing unless the key has that value. */
void address_index_remove(struct address_index *index, uint64_t key, uintptr_t value);

/* These two give 0 if there is no such key. */
uintptr_t address_index_at_or_before(const struct address_index *index, uint64_t address);
uintptr_t address_index_after(const struct address_index *index, uint64_t address);
