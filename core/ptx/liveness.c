#include "core/ptx/liveness.h"

struct block_state {
    ptx_symbols live_out;
    /* For the register in hand, whose index plus one they hold. */
    uint32_t killed, live_in, listed;
    uint32_t first_kill; /* a position */
};

struct ptx_liveness {
    struct arena *arena;
    const struct ptx_flow *flow;
    struct block_state *blocks;
    ptx_blocks pending;
    uint32_t *places; /* by register: its place in `live`, plus one */
    ptx_symbols live;
    const struct ptx_stmt *instr;
};

static bool kills(const struct ptx_stmt *write, const struct ptx_symbol *reg)
{
    return !write->guard && reg->vector == 1;
}

static void note_live_in(struct ptx_liveness *search, struct ptx_block *block, uint32_t mark)
{
    if (search->blocks[block->index].live_in == mark)
        return;
    search->blocks[block->index].live_in = mark;
    VEC_PUSH(search->arena, search->pending, block);
}

static void note_uses(struct ptx_liveness *search, const struct ptx_symbol *reg,
                      const struct ptx_register_uses *uses)
{
    uint32_t mark = reg->index + 1;
    VEC_EACH (write, uses->writes) {
        struct block_state *state = &search->blocks[ptx_block_of(search->flow, *write)->index];
        if (state->killed == mark || !kills(*write, reg))
            continue;
        state->killed = mark;
        state->first_kill = (*write)->position;
    }
    VEC_EACH (read, uses->reads) {
        struct ptx_block *block = ptx_block_of(search->flow, *read);
        const struct block_state *state = &search->blocks[block->index];
        if (state->killed != mark || state->first_kill >= (*read)->position)
            note_live_in(search, block, mark);
    }
}

static bool spread_back(struct ptx_liveness *search, struct ptx_symbol *reg, uint32_t most)
{
    uint32_t mark = reg->index + 1;
    while (search->pending.count) {
        const struct ptx_block *block = search->pending.items[--search->pending.count];
        VEC_EACH (before, block->predecessors) {
            struct block_state *state = &search->blocks[(*before)->index];
            if (state->listed == mark)
                continue;
            if (state->live_out.count == most)
                return false;
            state->listed = mark;
            VEC_PUSH(search->arena, state->live_out, reg);
            if (state->killed != mark)
                note_live_in(search, *before, mark);
        }
    }
    return true;
}

static void revive(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct ptx_liveness *walk = context;
    if (!(use & PTX_READ) || (*symbol)->kind != PTX_SYM_REGISTER || walk->places[(*symbol)->index])
        return;
    VEC_PUSH(walk->arena, walk->live, *symbol);
    walk->places[(*symbol)->index] = walk->live.count;
}

static void retire(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct ptx_liveness *walk = context;
    uint32_t place = (*symbol)->kind == PTX_SYM_REGISTER ? walk->places[(*symbol)->index] : 0;
    if (!place || !(use & PTX_WRITTEN) || !kills(walk->instr, *symbol))
        return;
    struct ptx_symbol *last = walk->live.items[place - 1] = walk->live.items[--walk->live.count];
    walk->places[last->index] = place;
    walk->places[(*symbol)->index] = 0;
}

struct ptx_liveness *ptx_find_liveness(struct arena *arena, const struct ptx_flow *flow,
                                       const struct ptx_uses *uses, uint32_t most)
{
    struct ptx_liveness *search = ARENA_NEW(arena, struct ptx_liveness);
    *search = (struct ptx_liveness){arena, flow, ARENA_ARRAY(arena, struct block_state, flow->count + 1),
                                    .places = ARENA_ARRAY(arena, uint32_t, uses->count)};
    for (uint32_t i = 0; i < uses->count; i++) {
        note_uses(search, flow->function->registers.items[i], &uses->registers[i]);
        if (!spread_back(search, flow->function->registers.items[i], most))
            return NULL;
    }
    return search;
}

void ptx_visit_live(struct ptx_liveness *walk, const struct ptx_block *block, ptx_live_visitor *visit,
                    void *context)
{
    VEC_EACH (reg, walk->blocks[block->index].live_out)
        revive(reg, PTX_READ, walk);
    for (uint32_t i = block->instrs.count; i-- > 0;) {
        walk->instr = block->instrs.items[i];
        visit(block->instrs.items[i], &walk->live, context);
        ptx_visit_symbols(block->instrs.items[i], retire, walk);
        ptx_visit_symbols(block->instrs.items[i], revive, walk);
    }
    while (walk->live.count)
        walk->places[walk->live.items[--walk->live.count]->index] = 0;
}
