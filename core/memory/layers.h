/* Allocations by address. Layer 0 has the driver's, and each later one the blocks inside the one before.
 * Nothing overlaps within a layer. */
#pragma once

#include "core/memory/address_index.h"
#include "core/memory/allocation.h"

enum { LAYER_COUNT = 6 };

/* All zeroes is empty. */
struct layers {
    struct address_index by_base[LAYER_COUNT];
};

void layers_release(struct layers *layers);
/* False when memory runs out. While it is in, only its size may change, and it must overlap no other. */
bool layers_insert(struct layers *layers, struct allocation *allocation);
void layers_remove(struct layers *layers, const struct allocation *allocation);

/* Of those in a layer that overlap [base, end): any one, the lowest, the highest. NULL if there is none. */
struct allocation *layers_any(const struct layers *layers, int layer, uint64_t base, uint64_t end);
struct allocation *layers_first(const struct layers *layers, int layer, uint64_t base, uint64_t end);
struct allocation *layers_last(const struct layers *layers, int layer, uint64_t base, uint64_t end);
/* The innermost at `address`, or NULL. Lowers `*until` to where that stops being so. */
struct allocation *layers_top(const struct layers *layers, uint64_t address, uint64_t *until);
