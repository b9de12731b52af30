/* Ops whose result in each lane is a function of that lane's inputs. */
#include "sim/exec/decode.h"
#include "sim/exec/real.h"
#include "sim/exec/rows.h"

VECTORISED static void apply_lanewise(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint64_t inputs[MAX_INPUTS][LANES], results[LANES] = {0};
    for (int i = 0; i < MAX_INPUTS; i++)
        read_row(warp, op->in[i], inputs[i]);
    EACH_LANE (lane, mask) {
        uint64_t x[MAX_INPUTS] = {inputs[0][lane], inputs[1][lane], inputs[2][lane], inputs[3][lane]};
        results[lane] = op->lane(op, x);
    }
    write_row(warp, op->out[0], results, mask);
    if (!op->out[1].width)
        return;
    for (int lane = 0; lane < LANES; lane++)
        results[lane] >>= 32;
    write_row(warp, op->out[1], results, mask);
}

void run_lanewise(struct warp *warp, const struct op *op, uint32_t mask)
{
    set_host_rounding(op->rounding);
    apply_lanewise(warp, op, mask);
    reset_host_rounding(op->rounding);
}

static uint64_t apply_to_pair(const struct op *op, const uint64_t *x)
{
    uint64_t upper[MAX_INPUTS];
    for (int i = 0; i < MAX_INPUTS; i++)
        upper[i] = x[i] >> op->bits;
    return low_bits(op->element(op, x), op->bits) | op->element(op, upper) << op->bits;
}

void decode_lanewise(struct decoder *decoder, lane_function *function, uint32_t inputs)
{
    struct op *op = &decoder->op;
    require(decoder, function && op->bits && decoder->stmt->count == inputs + 1 && inputs <= MAX_INPUTS);
    decode_destinations(decoder);
    for (uint32_t i = 0; i < inputs && i < MAX_INPUTS; i++)
        if (!op->in[i].width)
            op->in[i] = source_at(decoder, i + 1, op->source_type);
    op->run = run_lanewise;
    op->lane = function;
}

void decode_elementwise(struct decoder *decoder, lane_function *function, uint32_t inputs)
{
    decode_lanewise(decoder, function, inputs);
    if (decoder->op.type != decoder->mnemonic->types[0]) {
        decoder->op.element = function;
        decoder->op.lane = apply_to_pair;
    }
}

VECTORISED static void run_offset(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint64_t values[LANES];
    read_row(warp, op->in[0], values);
    for (int lane = 0; lane < LANES; lane++)
        values[lane] += (uint64_t)op->at.offset;
    write_row(warp, op->out[0], values, mask);
}

struct op offset_op(const struct decoder *decoder, struct operand to, struct operand from, int64_t offset)
{
    struct op op = blank_op(decoder);
    op.run = run_offset;
    op.out[0] = to;
    op.in[0] = from;
    op.at.offset = offset;
    return op;
}
