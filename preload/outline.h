/* A graph's nodes in one list, each child graph's following the node that holds it. */
#pragma once

#include "preload/driver.h"

struct outline_node {
    CUgraphNode handle;
    CUgraphNodeType type;
    uint32_t descendants; /* the nodes after this one that are inside it */
    uint64_t edges;       /* a digest of the places of the nodes that it depends on */
};

struct outline {
    struct outline_node *nodes;
    uint32_t count;
};

#define AUTO_OUTLINE __attribute__((cleanup(outline_release)))

/* Adds to `outline`, which starts as all zeroes. Release it either way. */
bool outline_read(struct outline *outline, CUgraph graph);
void outline_release(struct outline *outline);

/* If all of two outlines' nodes are alike, the driver pairs them in that order in an update. */
static inline bool outline_nodes_are_alike(const struct outline_node *a, const struct outline_node *b)
{
    return a->type == b->type && a->descendants == b->descendants && a->edges == b->edges;
}
