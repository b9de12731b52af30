/* The memory that graphs allocate. Its addresses are fixed, and each replay allocates it anew.
 *
 * Within a graph, the driver may give one address to allocations that are never live together. The map has
 * only one entry for an address, so such allocations become one that covers them all. */
#include "preload/graph.h"
#include "preload/process.h"

struct block {
    CUdeviceptr base, end;
    int live; /* allocations less frees */
};

struct blocks {
    struct block *items;
    size_t count;
};

static int by_base(const void *left, const void *right)
{
    const struct block *a = left, *b = right;
    return (a->base > b->base) - (a->base < b->base);
}

static struct blocks find_blocks(const struct graph *graph)
{
    size_t count = 0;
    EACH_NODE (node, graph)
        count += node->address != 0;
    struct block *items = count ? calloc(count, sizeof *items) : NULL, *last = items;
    if (count && !items)
        contexts_allow_unknown_memory("out of memory");
    if (!items)
        return (struct blocks){0};
    EACH_NODE (node, graph)
        if (node->address)
            *last++ = (struct block){node->address, node->address + node->size, node->size ? 1 : -1};
    qsort(items, count, sizeof *items, by_base);
    last = items;
    for (const struct block *next = items + 1; next < items + count; next++) {
        if (next->base == last->base || next->base < last->end)
            *last = (struct block){last->base, next->end > last->end ? next->end : last->end,
                                   last->live + next->live};
        else
            *++last = *next;
    }
    return (struct blocks){items, last - items + 1};
}

void graph_note_allocations(const struct graph *graph)
{
    struct blocks blocks = find_blocks(graph);
    for (const struct block *block = blocks.items; block < blocks.items + blocks.count; block++)
        if (block->end > block->base)
            allocated(CUDA_SUCCESS, &block->base, block->end - block->base, ALLOCATION_GRAPH);
    free(blocks.items);
}

void graph_note_frees(const struct graph *graph)
{
    struct blocks blocks = find_blocks(graph);
    for (const struct block *block = blocks.items; block < blocks.items + blocks.count; block++)
        if (block->live <= 0)
            FREEING(block->base, CUDA_SUCCESS);
    free(blocks.items);
}
