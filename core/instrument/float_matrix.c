/* Origins through matrix products, whose operands are spread over a warp. */
#include "core/instrument/float_origin.h"

static struct ptx_operand warp_maximum(struct carrying *carrying, struct ptx_operand origin)
{
    enum { WARP = 32, FIRST_TARGET_WITH_REDUX = 80 };
    struct ptx_builder *builder = carrying->builder;
    struct ptx_operand all = ptx_int(UINT32_MAX);
    if (carrying->pass->kernel->rewrite->request->module->target >= FIRST_TARGET_WITH_REDUX)
        return PTX_VALUE(builder, PTX_B32, "redux.sync.max.u32", origin, all);
    for (int distance = WARP / 2; distance; distance /= 2)
        origin = origin_larger(carrying, origin,
                               PTX_VALUE(builder, PTX_B32, "shfl.sync.bfly.b32", origin, ptx_int(distance),
                                         ptx_int(WARP - 1), all));
    return origin;
}

/* Where a guard is false, the warp need not be together. Then each lane goes by its own factors. */
struct ptx_operand origin_of_factors(struct carrying *carrying)
{
    struct ptx_stmt *product = carrying->instr, *cursor = carrying->builder->before;
    struct ptx_operand origin = ptx_int(0);
    ptx_build_before(carrying->builder, product);
    for (const struct ptx_operand *factor = product->operands + 1; factor < product->operands + 3; factor++)
        for (uint32_t i = 0; i < factor->count; i++)
            origin = origin_larger(carrying, origin,
                                   origin_of_operand(carrying, &factor->items[i], &factor->items[i]));
    if (origin.symbol && !product->guard)
        origin = warp_maximum(carrying, origin);
    ptx_build_before(carrying->builder, cursor);
    return origin;
}

/* ---- wgmma. Its result is judged where it is first used, which is after the program's own wait. ---- */

/* ptxas does away with these, so they may come before the wait. */
static bool is_plain_move(const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_MOV && instr->count == 2 && ptx_register_of(instr->operands) &&
           !instr->operands[1].count;
}

static void note_async(struct carrying *carrying, ptx_symbols *pending, const struct ptx_operand *value,
                       struct ptx_stmt *writer)
{
    if (!float_is(carrying->flow, value, FLOAT_TRACKED | FLOAT_TYPED) ||
        carrying->async_writers[value->symbol->index])
        return;
    carrying->async_writers[value->symbol->index] = writer;
    VEC_PUSH(carrying->pass->arena, *pending, value->symbol);
}

void origin_find_async_writers(struct carrying *carrying)
{
    ptx_symbols pending = {0};
    carrying->async_writers = ARENA_ARRAY(carrying->pass->arena, struct ptx_stmt *, carrying->flow->count);
    PTX_EACH_INSTR (instr, carrying->builder->function->body)
        for (uint32_t i = 0; ptx_opcode(instr) == PTX_OP_WGMMA && instr->count && i < instr->operands->count;
             i++)
            note_async(carrying, &pending, &instr->operands->items[i], instr);
    while (pending.count) {
        const struct ptx_symbol *symbol = pending.items[--pending.count];
        VEC_EACH (read, ptx_uses_of(&carrying->pass->uses, symbol)->reads)
            if (is_plain_move(*read))
                note_async(carrying, &pending, (*read)->operands, carrying->async_writers[symbol->index]);
    }
}

static void settle(struct ptx_symbol **symbol, unsigned use, void *context)
{
    struct carrying *carrying = context;
    struct ptx_operand value = ptx_sym(*symbol);
    if (!(use & PTX_READ) || !float_is(carrying->flow, &value, 0) ||
        !carrying->async_writers[(*symbol)->index])
        return;
    const struct ptx_stmt *writer = carrying->async_writers[(*symbol)->index];
    struct ptx_symbol *own = carrying->origins[(*symbol)->index];
    uint32_t birth = origin_born_at(carrying, writer, (struct site){.is_unsure = true});
    struct ptx_operand older = ptx_sym(own);
    if (carrying->flow->factors)
        older =
            origin_larger(carrying, older, origin_in_shared(carrying, carrying->flow->factors, &value, 0));
    ptx_emit_move(
        carrying->builder, own,
        origin_of_result(carrying, origin_look_at(carrying, &value), older, birth, (struct ptx_operand){0}));
}

void origin_settle_async(struct carrying *carrying)
{
    struct ptx_stmt *cursor = carrying->builder->before;
    if (ptx_opcode(carrying->instr) == PTX_OP_WGMMA || is_plain_move(carrying->instr))
        return;
    ptx_build_before(carrying->builder, carrying->instr);
    ptx_visit_symbols(carrying->instr, settle, carrying);
    ptx_build_before(carrying->builder, cursor);
}
