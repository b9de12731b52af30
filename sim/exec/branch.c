/* Branches, and the ways out of a function or kernel. */
#include "sim/exec/decode.h"
#include "sim/exec/rows.h"

void add_edges(struct decoder *decoder, uint32_t count, bool falls_through)
{
    struct op *op = &decoder->op;
    op->ends_block = true;
    op->count = count + falls_through;
    op->edges = ARENA_ARRAY(decoder->arena, struct edge, op->count);
    if (falls_through)
        VEC_PUSH(decoder->scratch, decoder->links,
                 (struct link){&op->edges[count], NULL, decoder->ops.count + 1});
}

static bool is_guarded(const struct decoder *decoder)
{
    return decoder->stmt->guard != NULL;
}

static void link_to_label(struct decoder *decoder, uint32_t edge, const struct ptx_operand *operand)
{
    require(decoder, operand->kind == PTX_OPERAND_SYMBOL && operand->symbol->kind == PTX_SYM_LABEL);
    VEC_PUSH(decoder->scratch, decoder->links, (struct link){&decoder->op.edges[edge], operand->symbol, 0});
}

/* Lanes that leave along a back edge while others stay count as a pass of their loop too. */
static void send(struct warp *warp, uint32_t lanes, const struct edge *edge)
{
    uint32_t others = warp->active & ~lanes;
    warp->active = lanes;
    if (lanes && edge->is_back && warp->spin.fuel)
        warp_should_yield(warp, edge);
    warp_park(warp, lanes, edge->target, edge->rank, PATH_READY);
    warp->active = others;
}

static const struct op *flow_branch(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (mask == warp->active)
        return warp_follow(warp, &op->edges[0]);
    if (!mask)
        return warp_follow(warp, &op->edges[1]);
    send(warp, mask, &op->edges[0]);
    send(warp, warp->active, &op->edges[1]);
    return NULL;
}

void decode_bra(struct decoder *decoder)
{
    take(decoder, "uni");
    add_edges(decoder, 1, is_guarded(decoder));
    link_to_label(decoder, 0, operand_at(decoder, 0));
    decoder->op.flow = flow_branch;
}

static const struct op *flow_indexed_branch(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint32_t targets = op->count - (op->stmt->guard != NULL);
    EACH_LANE (lane, mask) {
        uint32_t index = (uint32_t)read_lane(warp, op->in[0], lane);
        if (index >= targets)
            fault(warp, op, lane, EXEC_ILLEGAL_INSTRUCTION, "branch index %u is out of range", index);
    }
    while (mask) {
        uint32_t index = (uint32_t)read_lane(warp, op->in[0], first_lane(mask)), alike = 0;
        EACH_LANE (lane, mask)
            alike |= (uint32_t)read_lane(warp, op->in[0], lane) == index ? lane_bit(lane) : 0;
        send(warp, alike, &op->edges[index]);
        mask &= ~alike;
    }
    if (warp->active)
        send(warp, warp->active, &op->edges[targets]);
    return NULL;
}

void decode_brx(struct decoder *decoder)
{
    take_all(decoder, "idx uni");
    decoder->op.in[0] = source_at(decoder, 0, PTX_U32);
    const struct ptx_symbol *list = operand_at(decoder, 1)->symbol;
    if (!list || list->kind != PTX_SYM_LABEL || !list->label || list->label->kind != PTX_STMT_TARGETS) {
        reject(decoder);
        return;
    }
    add_edges(decoder, list->label->count, is_guarded(decoder));
    for (uint32_t i = 0; i < list->label->count; i++)
        link_to_label(decoder, i, &list->label->operands[i]);
    decoder->op.flow = flow_indexed_branch;
}

static const struct op *flow_exit(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (mask)
        warp_retire(warp, mask);
    return warp->active ? warp_follow(warp, &op->edges[0]) : NULL;
}

void decode_exit(struct decoder *decoder)
{
    add_edges(decoder, 0, is_guarded(decoder));
    decoder->op.flow = flow_exit;
}

/* A function's returns all lead to its last op, so that lanes go back to the caller together. */
void decode_ret(struct decoder *decoder)
{
    take(decoder, "uni");
    if (decoder->function->is_kernel) {
        decode_exit(decoder);
        return;
    }
    add_edges(decoder, 1, is_guarded(decoder));
    VEC_PUSH(decoder->scratch, decoder->links, (struct link){&decoder->op.edges[0], NULL, LINK_TO_RETURN});
    decoder->op.flow = flow_branch;
}

static const struct op *flow_trap(struct warp *warp, const struct op *op, uint32_t mask)
{
    if (mask)
        fault(warp, op, first_lane(mask), EXEC_TRAP, "%s", op->stmt->mnemonic->text);
    return warp_follow(warp, &op->edges[0]);
}

void decode_trap(struct decoder *decoder)
{
    add_edges(decoder, 0, is_guarded(decoder));
    decoder->op.flow = flow_trap;
}

static void run_nanosleep(struct warp *warp, const struct op *op, uint32_t mask)
{
    (void)op;
    warp_note_poll(warp, mask);
}

/* The manual allows any sleep from none to twice what is asked. */
void decode_nanosleep(struct decoder *decoder)
{
    decoder->op.run = run_nanosleep;
}

void emit_fall_through(struct decoder *decoder)
{
    if (decoder->ops.count && decoder->ops.items[decoder->ops.count - 1].ends_block)
        return;
    decoder->op = blank_op(decoder);
    decoder->op.flow = flow_branch;
    add_edges(decoder, 0, true);
    emit(decoder, decoder->op);
}

void emit_epilogue(struct decoder *decoder)
{
    emit_fall_through(decoder);
    decoder->op = blank_op(decoder);
    decoder->op.flow = decoder->function->is_kernel ? flow_exit : flow_return;
    add_edges(decoder, 0, false);
    emit(decoder, decoder->op);
}
