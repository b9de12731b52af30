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

static bool is_given(const struct graph_node *node, const struct block *block)
{
    if (!graph_node_launches(node) || !node->launch.clone)
        return false;
    VEC_EACH (argument, node->launch.kernel->plan->pointers)
        if (launch_pointer(&node->launch, argument->argument, argument->offset) - block->base <
            block->end - block->base)
            return true;
    return false;
}

/* How many launches come before the block's last free, if a kernel after that is given it; else -1. */
static int64_t launches_before_misuse(const struct graph *graph, const struct block *block)
{
    int64_t launches = 0, before_free = -1;
    bool is_misused = false;
    EACH_NODE (node, graph) {
        if (node->address - block->base < block->end - block->base) {
            bool ends_it = !node->size && !node->is_nested && node->outline.precedes_rest;
            before_free = ends_it ? launches : -1;
            is_misused = false;
        }
        is_misused |= before_free >= 0 && is_given(node, block);
        launches += graph_node_launches(node);
    }
    return is_misused ? before_free : -1;
}

static void free_early(CUdeviceptr base, uint64_t last_launch)
{
    begin_free(base);
    HOLD(state_lock);
    struct allocation *freed = allocations_root(&process.allocations, base);
    if (freed && !allocation_is_live(freed)) {
        freed->last_launch = last_launch;
        allocations_refresh(&process.allocations, freed);
    }
}

/* Only then, since kernels look a freed block up for every access. */
void graph_note_early_frees(const struct graph *graph, uint64_t first)
{
    struct blocks blocks = find_blocks(graph);
    for (const struct block *block = blocks.items; block < blocks.items + blocks.count; block++) {
        int64_t launches = block->live <= 0 ? launches_before_misuse(graph, block) : -1;
        if (launches >= 0)
            free_early(block->base, first + launches - 1);
    }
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
