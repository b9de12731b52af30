/* The program's memory: what is allocated, and what was freed lately.
 *
 * Where a function takes `launch`, that is the number of the latest. Launches up to it may still be queued,
 * and must not be judged by what has changed since. */
#pragma once

#include "core/memory/layers.h"
#include "core/memory/range_table.h"

/* All zeroes is empty. */
struct allocations {
    struct layers layers;
    struct range_table table;
    struct allocation **by_node;
    struct allocation *live, *held, *freed; /* each oldest first */
    uint32_t freed_count;
    uint64_t numbered;
    uint64_t frees;          /* counts the times that what a kernel looked up has stopped being true */
    bool is_incomplete;      /* something valid found no room in the table */
    uint64_t changed_after;  /* the latest launch at the latest change */
    struct allocation *gone; /* the latest to have left the map, oldest first */
    uint32_t gone_count;
};

void allocations_release(struct allocations *all);
/* The capacity that the table must grow to before the next addition, or 0 if it has room. */
uint32_t allocations_needed_capacity(const struct allocations *all);
/* Drops the table's mirrors. */
bool allocations_grow(struct allocations *all, uint32_t capacity);

/* Replaces whatever it overlaps in its layer. Copies `name`. NULL if there is no room. */
struct allocation *allocations_add(struct allocations *all, struct allocation wanted, uint64_t launch);
/* `last_launch` is the last that may use it; RANGE_LIVE takes the free back. The blocks inside it go. */
void allocations_set_freed(struct allocations *all, struct allocation *allocation, uint64_t last_launch,
                           const void *freed_at);
/* Frees everything that belongs to a context or a program. */
void allocations_free_owned(struct allocations *all, const void *owner, uint64_t last_launch,
                            const void *freed_at);
/* For one that is freed. It is remembered for as long as it is held. */
void allocations_set_held(struct allocations *all, struct allocation *allocation, bool is_held);
/* The caller has changed `written` or, for one that is freed, `last_launch`. */
void allocations_refresh(struct allocations *all, const struct allocation *allocation);
void allocations_set_read_only(struct allocations *all, struct allocation *allocation, bool is_read_only,
                               uint64_t launch);
void allocations_set_unreadable(struct allocations *all, struct allocation *allocation, bool is_unreadable,
                                uint64_t launch);
void allocations_set_pool(struct allocations *all, struct allocation *allocation, bool is_pool,
                          uint64_t launch);
/* These two are for live ones of the driver's that have no guard, and leave their blocks alone. The first
 * gives the upper part, which has no shadow; or NULL. In the second they must be adjacent, and `lower` stays.
 */
struct allocation *allocations_split(struct allocations *all, struct allocation *lower, uint64_t address);
void allocations_join(struct allocations *all, struct allocation *lower, struct allocation *upper,
                      uint64_t launch);
/* Removes it and its blocks without a trace. */
void allocations_forget(struct allocations *all, struct allocation *allocation, uint64_t launch);

/* As kernels see it: the innermost, and never a pool. These find freed ones too; NULL when there is none. */
struct allocation *allocations_at_or_before(const struct allocations *all, uint64_t address);
struct allocation *allocations_after(const struct allocations *all, uint64_t address);
/* Like the first, but if something that has since been replaced held the address for that launch, that. */
const struct allocation *allocations_seen_by(const struct allocations *all, uint64_t address,
                                             uint64_t launch);
/* As the driver sees it: never a block. The first finds a freed one too. */
struct allocation *allocations_root(const struct allocations *all, uint64_t address);
struct allocation *allocations_holding(const struct allocations *all, uint64_t address);
/* Like the first of those, but an address in the guard after one that is live or held finds it too. */
struct allocation *allocations_root_or_guard(const struct allocations *all, uint64_t address);
/* The bounds to test a pointer argument against: of the live range that it is in, else of one that it is next
 * to, as an end pointer or a 1-based one is. Empty if there is none, or if it is protected. */
struct device_bounds allocations_bounds_for(const struct allocations *all, uint64_t pointer);

/* ---- sub_allocations.c ---- */

/* The innermost live allocation that holds all of a range, or NULL. */
struct allocation *allocations_around(const struct allocations *all, uint64_t base, uint64_t size);
/* The innermost live one that starts at `base`, and that is a pool or not, or NULL. */
struct allocation *allocations_starting_at(const struct allocations *all, uint64_t base, bool is_pool);
/* The layer for a new block or pool; 0 if no allocation holds it. */
int allocations_layer_for(const struct allocations *all, uint64_t base, uint64_t size, bool is_pool);
