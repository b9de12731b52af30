/* Address ranges that do not overlap, in the skip list that kernels search (see layout.h).
 *
 * Every change is repeated in each mirror, in an order that lets a reader run at the same time with no
 * lock: a node is complete before it is linked, and an unlinked one rests a long while before it is reused.
 */
#pragma once

#include "core/base/util.h"
#include "core/device/layout.h"

/* A copy of the nodes, in memory that the caller provides and that has room for the table's capacity. */
struct range_mirror {
    struct range_node *nodes;
    struct range_mirror *next;
};

/* All zeroes is empty, with no room. */
struct range_table {
    struct range_node *nodes;
    uint32_t capacity, used;
    uint32_t *resting; /* a queue of unlinked nodes, as long as the capacity */
    uint32_t resting_first, resting_count;
    uint64_t random;
    struct range_mirror *mirrors;
};

void range_table_release(struct range_table *table);
bool range_table_is_full(const struct range_table *table);
/* Drops the mirrors, which are too small from now on. */
bool range_table_grow(struct range_table *table, uint32_t capacity);
void range_table_attach(struct range_table *table, struct range_mirror *mirror);
void range_table_detach(struct range_table *table, struct range_mirror *mirror);

/* The last node that starts at or before `address`; 0, the head, if there is none. */
uint32_t range_table_find(const struct range_table *table, uint64_t address);
/* The table must not be full, and the range, whose links are ignored, must overlap no other. */
uint32_t range_table_insert(struct range_table *table, struct range_node range);
void range_table_remove(struct range_table *table, uint32_t node);
void range_table_set_last_launch(struct range_table *table, uint32_t node, uint64_t launch);
