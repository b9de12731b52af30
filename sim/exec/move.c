/* mov: copies, and packing or unpacking the parts of a value. */
#include "sim/exec/decode.h"
#include "sim/exec/rows.h"

/* In both, `list` has the parts, lowest first, and `bits` is the size of one. */
VECTORISED static void run_pack(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint64_t whole[LANES] = {0}, part[LANES], keep = low_bits(UINT64_MAX, op->bits);
    for (uint32_t i = 0; i < op->count; i++) {
        read_row(warp, op->list[i], part);
        for (int lane = 0; lane < LANES; lane++)
            whole[lane] |= (part[lane] & keep) << i * op->bits;
    }
    write_row(warp, op->out[0], whole, mask);
}

VECTORISED static void run_unpack(struct warp *warp, const struct op *op, uint32_t mask)
{
    uint64_t whole[LANES], part[LANES], keep = low_bits(UINT64_MAX, op->bits);
    read_row(warp, op->in[0], whole);
    for (uint32_t i = 0; i < op->count; i++) {
        for (int lane = 0; lane < LANES; lane++)
            part[lane] = whole[lane] >> i * op->bits & keep;
        write_row(warp, op->list[i], part, mask);
    }
}

/* A 128-bit value moves as two halves. */
static void decode_parts(struct decoder *decoder, struct operand whole, const struct operand *parts,
                         uint32_t count, bool packs)
{
    struct op *op = &decoder->op;
    uint32_t halves = op->bits == 128 ? 2 : 1;
    if (count < halves || count > 4 || !op->bits || (halves == 2 && whole.width != WIDTH_128)) {
        reject(decoder);
        return;
    }
    op->bits = (uint8_t)(op->bits / count);
    op->count = count / halves;
    op->run = packs ? run_pack : run_unpack;
    op->list = parts;
    op->in[0] = op->out[0] = whole;
    if (halves == 2) {
        emit(decoder, *op);
        op->list += op->count;
        op->in[0] = op->out[0] = upper_half(whole);
    }
}

/* Through temporaries, since the two vectors may share registers. */
static void decode_vector_move(struct decoder *decoder, uint32_t count)
{
    struct operand *to = destinations_at(decoder, 0, count);
    struct operand *from = sources_at(decoder, 1, count, decoder->mnemonic->types[0]);
    for (uint32_t i = 0; i < count; i++) {
        struct operand copy = temporary(decoder, WIDTH_64);
        emit(decoder, offset_op(decoder, copy, from[i], 0));
        from[i] = copy;
    }
    for (uint32_t i = 1; i < count; i++)
        emit(decoder, offset_op(decoder, to[i], from[i], 0));
    decoder->op = offset_op(decoder, to[0], from[0], 0);
}

/* 0 for a scalar. */
static uint32_t part_count(const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_VECTOR)
        return operand->count;
    bool is_register = operand->kind == PTX_OPERAND_SYMBOL && operand->symbol->kind == PTX_SYM_REGISTER;
    return is_register && !operand->selector && operand->symbol->vector > 1 ? operand->symbol->vector : 0;
}

void decode_mov(struct decoder *decoder)
{
    enum ptx_type type = decoder->mnemonic->types[0];
    uint32_t to_parts = part_count(operand_at(decoder, 0)), from_parts = part_count(operand_at(decoder, 1));
    decoder->op.bits = (uint8_t)bits_of(type);
    if (decoder->mnemonic->vector > 1) {
        decode_vector_move(decoder, decoder->mnemonic->vector);
    } else if (to_parts) {
        decode_parts(decoder, source_at(decoder, 1, type), destinations_at(decoder, 0, to_parts), to_parts,
                     false);
    } else if (from_parts) {
        enum ptx_type part = bits_of(type) / from_parts == 64 ? PTX_B64 : PTX_B32;
        decode_parts(decoder, destination_of(decoder, operand_at(decoder, 0)),
                     sources_at(decoder, 1, from_parts, part), from_parts, true);
    } else {
        struct operand to = destination_of(decoder, operand_at(decoder, 0)),
                       from = source_at(decoder, 1, type);
        if (to.width == WIDTH_128 && from.width == WIDTH_128)
            emit(decoder, offset_op(decoder, upper_half(to), upper_half(from), 0));
        decoder->op = offset_op(decoder, to, from, 0);
    }
}
