/* One range of the program's memory. */
#pragma once

#include "core/base/text.h"
#include "core/device/layout.h"
#include "core/inspect/element.h"

enum allocation_kind {
    ALLOCATION_DEVICE,
    ALLOCATION_MANAGED,
    ALLOCATION_PINNED,
    ALLOCATION_POOLED,     /* freed in stream order, so earlier launches may use it after the call */
    ALLOCATION_GRAPH,      /* likewise, and each replay of a graph allocates it anew */
    ALLOCATION_REGISTERED, /* host memory: a buffer may span several */
    ALLOCATION_MAPPED,     /* a run of adjacent mappings of virtual memory */
    ALLOCATION_FOREIGN,    /* from another process or another API */
    ALLOCATION_VARIABLE,   /* of a module; it has a name and no number */
    ALLOCATION_BLOCK,      /* part of another, which the program's own allocator gave out */
};

struct allocation {
    uint64_t base, size;
    uint32_t guard;
    enum allocation_kind kind;
    const void *context, *program;       /* it goes away with these; either may be NULL */
    const void *allocated_at, *freed_at; /* host stacks, which the caller keeps */
    char *name;
    uint64_t written; /* see struct range_node; a block uses its owner's */
    bool is_read_only, is_unreadable;
    bool is_pool; /* only the blocks in it may be used */
    bool is_held; /* it is freed, but the driver has not been told, so nothing else can have its addresses */

    /* The caller's own, which the map only keeps. */
    uint64_t shadow; /* `written` as it was at first */
    int shadow_device;
    void *pool;
    struct element_evidence element;
    uint64_t typed_by; /* the launch that last told of `element` */
    bool lacks_shadow, lacks_guard, has_filled_guard, is_in_graph, has_ended_with_context;

    /* Set by the map. */
    uint8_t layer; /* 0 unless it is a block */
    uint64_t number;
    uint64_t made_after, gone_after; /* the latest launches when it entered the map, and left it */
    uint64_t last_launch;            /* RANGE_LIVE until it is freed */
    struct allocation *prev, *next;  /* among the live, the held, the freed or the gone */
};

static inline uint64_t allocation_end(const struct allocation *allocation)
{
    return allocation->base + allocation->size;
}

/* These two take NULL. */
static inline bool allocation_is_live(const struct allocation *allocation)
{
    return allocation && allocation->last_launch == RANGE_LIVE;
}

static inline bool allocation_holds(const struct allocation *allocation, uint64_t address, uint64_t size)
{
    return allocation && address - allocation->base < allocation->size &&
           size <= allocation_end(allocation) - address;
}

/* Adds `allocation #2`, `block #5 "weights"` or `variable table`. */
void allocation_add_name(struct text *text, const struct allocation *allocation);
