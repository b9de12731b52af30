#include "core/ptx/votes.h"

static struct ptx_stmt *made_by(const struct ptx_uses *uses, const struct ptx_operand *operand,
                                enum ptx_opcode opcode)
{
    struct ptx_symbol *value = ptx_register_of(operand);
    struct ptx_stmt *write = value ? ptx_only_write(uses, value) : NULL;
    return write && ptx_opcode(write) == opcode && write->count >= 2 ? write : NULL;
}

/* 0 unless the operand is a constant with one bit set. */
static uint32_t single_bit(const struct ptx_uses *uses, const struct ptx_operand *operand)
{
    const struct ptx_stmt *move = made_by(uses, operand, PTX_OP_MOV);
    if (move && move->operands[0].kind == PTX_OPERAND_SYMBOL && !move->operands[0].selector)
        operand = &move->operands[1];
    return operand->kind == PTX_OPERAND_INTEGER && __builtin_popcountll(operand->bits) == 1 ? operand->bits
                                                                                            : 0;
}

static void hide_mask(struct ptx_builder *builder, const struct ptx_uses *uses, struct ptx_stmt *vote)
{
    const struct ptx_stmt *test = made_by(uses, &vote->operands[1], PTX_OP_SETP);
    struct ptx_stmt *masking = test ? made_by(uses, &test->operands[1], PTX_OP_AND) : NULL;
    if (!masking || masking->count != 3 || masking->mnemonic->types[0] != PTX_B32)
        return;
    uint32_t bit = single_bit(uses, &masking->operands[2]);
    if (!bit)
        return;
    /* A GPU has at least one multiprocessor. */
    ptx_build_before(builder, masking);
    struct ptx_symbol count = {.name = "%nsmid", .kind = PTX_SYM_SPECIAL, .vector = 1};
    struct ptx_operand many =
        PTX_VALUE(builder, PTX_B32, "mov.u32", ptx_sym(arena_copy(builder->arena, &count, sizeof count)));
    struct ptx_operand one = PTX_VALUE(builder, PTX_B32, "min.u32", many, ptx_int(1));
    masking->operands[2] = PTX_VALUE(builder, PTX_B32, "shl.b32", one, ptx_int(__builtin_ctz(bit)));
}

void ptx_hide_voted_bits(struct ptx_builder *builder, const struct ptx_uses *uses)
{
    PTX_EACH_INSTR (instr, builder->function->body)
        if (ptx_opcode(instr) == PTX_OP_VOTE && instr->count >= 2)
            hide_mask(builder, uses, instr);
}
