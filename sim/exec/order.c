/* The order in which diverged lanes run, which decides where they meet again.
 *
 * Blocks are ranked so that every edge but a loop's back edge leads to a higher rank, wherever the blocks
 * stand in the text, and a loop's blocks come before whatever follows the loop. A back edge ranks after the
 * whole loop. Running the lowest rank first then joins lanes at the first block that they have in common,
 * which is never later than the post-dominator, and at the end of each pass of a loop. */
#include "sim/exec/decode.h"

struct basic_block {
    struct op *first, *last;
    VEC(struct basic_block *) predecessors;
    uint32_t order; /* in reverse postorder, from 1; 0 if unreachable */
    uint32_t edges_followed;
    bool is_seen, is_header;
    struct basic_block *loop; /* the header of the innermost loop around it, itself aside */
    uint32_t span;            /* the ranks that it needs; for a header, those of its whole loop */
    uint32_t next_rank;       /* in a header's loop */
};

struct graph {
    struct arena *arena;
    struct op *ops;
    struct basic_block **block_of; /* by the index of its first op */
    uint32_t block_count;
    VEC(struct basic_block *) postorder, pending;
};

static struct basic_block *target_of(const struct graph *graph, const struct edge *edge)
{
    return graph->block_of[edge->target - graph->ops];
}

static uint32_t length_of(const struct basic_block *block)
{
    return (uint32_t)(block->last - block->first) + 1;
}

static void find_blocks(struct graph *graph, uint32_t op_count)
{
    graph->block_of = ARENA_ARRAY(graph->arena, struct basic_block *, op_count);
    for (uint32_t first = 0, last = 0; last < op_count; last++) {
        if (!graph->ops[last].ends_block)
            continue;
        struct basic_block *block = graph->block_of[first] = ARENA_NEW(graph->arena, struct basic_block);
        *block = (struct basic_block){.first = &graph->ops[first], .last = &graph->ops[last]};
        block->span = length_of(block);
        graph->block_count++;
        first = last + 1;
    }
}

static void search_depth_first(struct graph *graph)
{
    graph->block_of[0]->is_seen = true;
    VEC_PUSH(graph->arena, graph->pending, graph->block_of[0]);
    while (graph->pending.count) {
        struct basic_block *block = graph->pending.items[graph->pending.count - 1];
        if (block->edges_followed == block->last->count) {
            graph->pending.count--;
            block->order = graph->block_count - graph->postorder.count;
            VEC_PUSH(graph->arena, graph->postorder, block);
            continue;
        }
        struct basic_block *next = target_of(graph, &block->last->edges[block->edges_followed++]);
        VEC_PUSH(graph->arena, next->predecessors, block);
        if (!next->is_seen)
            VEC_PUSH(graph->arena, graph->pending, next);
        next->is_seen = true;
    }
}

static struct basic_block *outermost(struct basic_block *block)
{
    while (block->loop)
        block = block->loop;
    return block;
}

static void queue_predecessors(struct graph *graph, const struct basic_block *block, uint32_t from_order)
{
    VEC_EACH (predecessor, block->predecessors)
        if ((*predecessor)->order >= from_order)
            VEC_PUSH(graph->arena, graph->pending, *predecessor);
}

/* Walks backwards from the back edges into `header`. Inner loops have been collected already. */
static void collect_loop(struct graph *graph, struct basic_block *header)
{
    queue_predecessors(graph, header, header->order);
    header->is_header = graph->pending.count > 0;
    header->span += header->is_header;
    while (graph->pending.count) {
        struct basic_block *block = outermost(graph->pending.items[--graph->pending.count]);
        if (block == header)
            continue;
        block->loop = header;
        header->span += block->span;
        queue_predecessors(graph, block, header->order);
    }
}

static void rank_blocks(struct graph *graph)
{
    uint32_t next_outer_rank = 0;
    for (uint32_t i = graph->postorder.count; i-- > 0;) {
        struct basic_block *block = graph->postorder.items[i];
        uint32_t *next_rank = block->loop ? &block->loop->next_rank : &next_outer_rank;
        for (uint32_t op = 0; op < length_of(block); op++)
            block->first[op].rank = *next_rank + op;
        block->next_rank = *next_rank + length_of(block);
        *next_rank += block->span;
    }
}

static void rank_edges(const struct graph *graph, const struct basic_block *block)
{
    for (uint32_t i = 0; i < block->last->count; i++) {
        struct edge *edge = &block->last->edges[i];
        const struct basic_block *target = target_of(graph, edge);
        edge->is_back = target->order <= block->order;
        edge->rank = target->first->rank + (edge->is_back ? target->span - 1 : 0);
    }
}

void rank_ops(struct arena *scratch, struct op *ops, uint32_t count)
{
    struct graph graph = {.arena = scratch, .ops = ops};
    find_blocks(&graph, count);
    search_depth_first(&graph);
    VEC_EACH (block, graph.postorder)
        collect_loop(&graph, *block);
    rank_blocks(&graph);
    VEC_EACH (block, graph.postorder)
        rank_edges(&graph, *block);
}
