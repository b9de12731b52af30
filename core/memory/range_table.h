/* Address ranges that do not overlap, in the skip list that kernels search (see layout.h).
 *
 * Every change is repeated in each mirror, in an order that lets a reader run at the same time with no
 * lock: a node is complete before it is linked, and an unlinked one rests a long while before it is reused.
 */
#pragma once

#include "core/base/util.h"
#include "core/device/layout.h"
#include "core/memory/address_index.h"

enum { RANGE_MIN_RESTING = 512, RANGE_MAX_COPIES = 1 << 16 };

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
    uint32_t oldest_copy, newest_copy, copy_count; /* a queue of the nodes that are copies, through next[1] */
    uint64_t random;
    struct range_mirror *mirrors;
    struct address_index index; /* finds a node with fewer cache misses than the list does */
    bool has_lost_index;        /* for want of memory */
};

void range_table_release(struct range_table *table);
/* How many more ranges fit. With room for under RANGE_MIN_RESTING, nodes are reused sooner than is safe. */
uint32_t range_table_room(const struct range_table *table);
/* Drops the mirrors, which are too small from now on. */
bool range_table_grow(struct range_table *table, uint32_t capacity);
void range_table_attach(struct range_table *table, struct range_mirror *mirror);
void range_table_detach(struct range_table *table, struct range_mirror *mirror);

/* The last node that starts at or before `address`; 0, the head, if there is none. */
uint32_t range_table_find(const struct range_table *table, uint64_t address);
/* The table must have room; the range's links are ignored. It hides the ranges that start at or before it
 * from its own start on, and of two with one start the earlier must be removed first. */
uint32_t range_table_insert(struct range_table *table, struct range_node range);
void range_table_remove(struct range_table *table, uint32_t node);
/* Changes all that can change: not the start, the links, the past or `adjoins`. */
void range_table_update(struct range_table *table, uint32_t node, struct range_node range);

/* What the nodes of one change point back to. All zeroes if no launch can need it. */
struct range_past {
    uint64_t launch; /* the latest before the change */
    uint32_t first;
};

/* Copies the nodes from the one at or before `base` to the one at or before `end`. */
struct range_past range_table_keep_past(struct range_table *table, uint64_t base, uint64_t end,
                                        uint64_t launch);
/* Comes before a change to the node's size, or to what follows it. */
void range_table_set_past(struct range_table *table, uint32_t node, struct range_past past);
