/* Moving addresses between state spaces, and between the blocks of a cluster. */
#include "sim/exec/access.h"
#include "sim/exec/decode.h"
#include "sim/exec/rows.h"

void decode_cvta(struct decoder *decoder)
{
    enum ptx_space space = decoder->mnemonic->spaces[0];
    const struct ptx_symbol *symbol = operand_at(decoder, 1)->symbol;
    if (symbol && address_get(&decoder->local_offsets, symbol, NULL))
        space = PTX_LOCAL;
    uint64_t base = generic_base(decoder->kernel->module, space);
    struct operand to = destination_of(decoder, operand_at(decoder, 0)),
                   from = source_at(decoder, 1, PTX_U64);
    decoder->op = offset_op(decoder, to, from, (int64_t)(take(decoder, "to") ? -base : base));
}

/* `at` has the space, and where its generic addresses start; `count` is their number less one. */
INLINED bool is_in_space(const struct op *op, uint64_t address)
{
    bool is_inside = address - (uint64_t)op->at.offset <= op->count;
    if (op->at.space != PTX_GLOBAL)
        return is_inside && op->count;
    return !(is_inside && op->count) && !is_in_window(address, SHARED_WINDOW) &&
           !is_in_window(address, LOCAL_WINDOW);
}

VECTORISED static void test_space(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint64_t values[LANES];
    read_row(warp, op->in[0], values);
    for (int lane = 0; lane < LANES; lane++)
        values[lane] = is_in_space(op, values[lane]);
    write_row(warp, op->out[0], values, mask);
}

static void run_isspacep(struct warp *warp, const struct op *op, uint32_t mask)
{
    test_space(warp, op, mask);
}

/* What is global is defined by what it is not. Parameters count as global, and constants do not. */
void decode_isspacep(struct decoder *decoder)
{
    struct op *op = &decoder->op;
    const struct exec_module *module = decoder->kernel->module;
    enum ptx_space space = decoder->mnemonic->spaces[0], window = space == PTX_GLOBAL ? PTX_CONST : space;
    bool is_own_shared = space == PTX_SHARED && !take(decoder, "shared::cluster");
    op->at = (struct address){.space = space, .offset = (int64_t)generic_base(module, window)};
    op->count = is_own_shared ? (1U << SHARED_RANK_SHIFT) - 1 : UINT32_MAX;
    if (window == PTX_CONST)
        op->count = module->const_bank.size ? CONST_BANK_BYTES - 1 : 0;
    decode_destinations(decoder);
    op->in[0] = source_at(decoder, 1, PTX_U64);
    op->run = run_isspacep;
}

/* Generic and shared addresses have the same low word, so these two serve both. */
static void run_mapa(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        uint64_t rank = (uint8_t)read_lane(warp, op->in[1], lane);
        uint64_t owner = rank == warp->block->rank ? 0 : rank + 1;
        uint64_t address = read_lane(warp, op->in[0], lane) & ~((uint64_t)UINT8_MAX << SHARED_RANK_SHIFT);
        write_lane(warp, op->out[0], lane, address | owner << SHARED_RANK_SHIFT);
    }
}

static void run_getctarank(struct warp *warp, const struct op *op, uint32_t mask)
{
    EACH_LANE (lane, mask) {
        uint8_t owner = (uint8_t)(read_lane(warp, op->in[0], lane) >> SHARED_RANK_SHIFT);
        write_lane(warp, op->out[0], lane, owner ? owner - 1U : warp->block->rank);
    }
}

void decode_getctarank(struct decoder *decoder)
{
    decode_destinations(decoder);
    decoder->op.in[0] = source_at(decoder, 1, PTX_U64);
    decoder->op.run = run_getctarank;
}

void decode_mapa(struct decoder *decoder)
{
    decode_getctarank(decoder);
    decoder->op.in[1] = source_at(decoder, 2, PTX_U32);
    decoder->op.run = run_mapa;
}
