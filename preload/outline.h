/* A graph's nodes in one list, with those of a child graph or a conditional's bodies after the node that
 * holds them. */
#pragma once

#include "preload/driver.h"

struct outline_node {
    CUgraphNode handle;
    CUgraphNodeType type;
    uint32_t descendants; /* the nodes after this one that are inside it */
    uint64_t edges;       /* a digest of the places of the nodes that it depends on */
    bool precedes_rest;   /* each later node of its own graph depends on it, if only through others */
};

struct outline {
    struct outline_node *nodes;
    uint32_t count;
};

#define AUTO_OUTLINE __attribute__((cleanup(outline_release)))

/* Adds to `outline`, which starts as all zeroes. Release it either way. */
bool outline_read(struct outline *outline, CUgraph graph);
/* The same for the graphs that a node holds, if any. */
bool outline_read_inside(struct outline *outline, CUgraphNode node, CUgraphNodeType type);
void outline_release(struct outline *outline);

/* The driver tells a conditional node's bodies only when the node is made. */
void outline_note_bodies(CUgraphNode node, const CUDA_CONDITIONAL_NODE_PARAMS *made);

/* If all of two outlines' nodes are alike, the driver pairs them in that order in an update. */
static inline bool outline_nodes_are_alike(const struct outline_node *a, const struct outline_node *b)
{
    return a->type == b->type && a->descendants == b->descendants && a->edges == b->edges;
}
