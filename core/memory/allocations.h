/* The program's memory: what is allocated, and what was freed lately. */
#pragma once

#include "core/memory/range_table.h"

enum allocation_kind {
    ALLOCATION_DEVICE,
    ALLOCATION_POOLED,    /* freed in stream order, so earlier launches may use it after the call */
    ALLOCATION_ADJOINING, /* reserved addresses or registered host memory: a buffer may span several */
    ALLOCATION_VARIABLE,  /* of a module; it has a name and no number */
};

struct allocation {
    uint64_t base, size;
    uint32_t guard;
    enum allocation_kind kind;
    const void *context, *program;       /* it goes away with these; either may be NULL */
    const void *allocated_at, *freed_at; /* host stacks, which the caller keeps */
    char *name;
    /* Set by the map. */
    uint64_t number;
    uint64_t last_launch; /* RANGE_LIVE until it is freed */
    uint32_t node;
    struct allocation *prev, *next; /* among the freed */
};

/* All zeroes is empty. */
struct allocations {
    struct range_table table;
    struct allocation **by_node;
    struct allocation *freed; /* oldest first */
    uint32_t freed_count;
    uint64_t numbered;
    uint64_t frees; /* counts the times that bounds have stopped being true */
    /* See struct mailbox. */
    uint64_t reused_base, reused_end, reused_launch;
    void (*on_reuse)(const struct allocations *all); /* called before the table changes; may be NULL */
};

void allocations_release(struct allocations *all);
/* The capacity that the table must grow to before the next addition, or 0 if it has room. */
uint32_t allocations_needed_capacity(const struct allocations *all);
/* Drops the table's mirrors. */
bool allocations_grow(struct allocations *all, uint32_t capacity);

/* Replaces whatever it overlaps. Copies `name`. NULL if there is no room. */
struct allocation *allocations_add(struct allocations *all, struct allocation wanted);
/* `last_launch` is the last that may use it; RANGE_LIVE takes the free back. */
void allocations_set_freed(struct allocations *all, struct allocation *allocation, uint64_t last_launch,
                           const void *freed_at);
/* Frees everything that belongs to a context or a program. */
void allocations_free_owned(struct allocations *all, const void *owner, uint64_t last_launch,
                            const void *freed_at);

/* These find freed allocations too, and give NULL when there is none. */
struct allocation *allocations_at_or_before(const struct allocations *all, uint64_t address);
struct allocation *allocations_after(const struct allocations *all, uint64_t address);
/* The live allocation that holds `address`, or NULL. */
struct allocation *allocations_holding(const struct allocations *all, uint64_t address);
/* The bounds to test a pointer argument against: of the live allocation that it is in, else of one that it
 * is next to, as an end pointer or a 1-based one is. Empty if there is none. */
struct device_bounds allocations_bounds_for(const struct allocations *all, uint64_t pointer);
