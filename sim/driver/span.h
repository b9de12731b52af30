/* A set of address ranges that do not overlap. All zeroes is empty. */
#pragma once

#include "sim/driver/list.h"

/* The first member of whatever a set holds. */
struct span {
    uint64_t address, size;
};

struct span_set {
    struct list sorted;
    size_t packed; /* this many spans lie end to end from the start, so a search for room skips them */
};

static inline uint64_t span_end(struct span span)
{
    return span.address + span.size;
}

static inline bool span_holds(struct span span, uint64_t address, uint64_t size)
{
    return address - span.address < span.size && size <= span_end(span) - address;
}

/* The lowest span that overlaps the range, or NULL. */
void *span_find(const struct span_set *set, uint64_t address, uint64_t size);
/* The lowest free place within `bounds`, which must be the same each time; 0 if there is none. */
uint64_t span_find_room(struct span_set *set, struct span bounds, uint64_t size, uint64_t alignment);
bool span_insert(struct span_set *set, struct span *span);
void span_remove(struct span_set *set, const struct span *span);
