#include "core/ptx/instr.h"

struct ptx_symbol *ptx_register_of(const struct ptx_operand *operand)
{
    return operand->symbol && operand->symbol->kind == PTX_SYM_REGISTER ? operand->symbol : NULL;
}

struct ptx_operand *ptx_address_of(const struct ptx_stmt *instr)
{
    for (uint32_t i = 0; i < instr->count; i++)
        if (instr->operands[i].kind == PTX_OPERAND_ADDRESS)
            return &instr->operands[i];
    return NULL;
}

uint32_t ptx_access_size(const struct ptx_stmt *instr)
{
    switch (ptx_opcode(instr)) {
    case PTX_OP_LD:
    case PTX_OP_LDU:
    case PTX_OP_ST:
    case PTX_OP_ATOM:
    case PTX_OP_RED:
        return ptx_type_info(instr->mnemonic->types[0])->bits / 8 * instr->mnemonic->vector;
    case PTX_OP_CP:
        return instr->count > 2 && instr->operands[2].kind == PTX_OPERAND_INTEGER ? instr->operands[2].bits
                                                                                  : 0;
    default:
        return 0;
    }
}

struct ptx_operand *ptx_result_of(const struct ptx_stmt *instr)
{
    if (instr->kind != PTX_STMT_INSTR || !instr->count)
        return NULL;
    struct ptx_operand *first = instr->operands;
    if (ptx_opcode(instr) == PTX_OP_CALL)
        return first->kind == PTX_OPERAND_LIST ? first : NULL;
    return instr->mnemonic->traits & PTX_WRITES && first->kind != PTX_OPERAND_ADDRESS ? first : NULL;
}

struct ptx_operand *ptx_callee_of(const struct ptx_stmt *stmt)
{
    if (ptx_opcode(stmt) != PTX_OP_CALL)
        return NULL;
    uint32_t at = ptx_result_of(stmt) ? 1 : 0;
    return at < stmt->count && stmt->operands[at].symbol ? &stmt->operands[at] : NULL;
}

uint64_t ptx_literal_bits(const struct ptx_operand *literal, enum ptx_type type)
{
    union {
        uint64_t bits;
        uint32_t low;
        double f64;
        float f32;
    } in = {literal->bits}, out = {0};
    unsigned width = ptx_type_info(type)->bits;
    if (literal->kind == PTX_OPERAND_F64 && width == 32)
        out.f32 = (float)in.f64;
    else if (literal->kind == PTX_OPERAND_F32 && type == PTX_F64)
        out.f64 = in.f32;
    else
        out = in;
    return out.bits;
}

/* An instruction has its destination first, whether that is an address or a register. */
unsigned ptx_address_use(const struct ptx_stmt *instr, uint32_t index)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    bool updates =
        opcode == PTX_OP_ATOM || opcode == PTX_OP_RED || opcode == PTX_OP_SURED || opcode == PTX_OP_MBARRIER;
    return updates ? PTX_READ | PTX_WRITTEN : index ? PTX_READ : PTX_WRITTEN;
}

static void visit_operand(struct ptx_operand *operand, unsigned use, ptx_visitor *visit, void *context)
{
    /* Writing one element of a vector register keeps the others. */
    if (operand->symbol)
        visit(&operand->symbol, operand->selector ? use | PTX_READ : use, context);
    for (uint32_t i = 0; i < operand->count; i++)
        visit_operand(&operand->items[i], use, visit, context);
}

void ptx_visit_symbols(struct ptx_stmt *stmt, ptx_visitor *visit, void *context)
{
    enum ptx_opcode opcode = ptx_opcode(stmt);
    if (stmt->kind == PTX_STMT_INSTR && stmt->guard)
        visit(&stmt->guard, PTX_READ, context);
    const struct ptx_operand *result = ptx_result_of(stmt);
    /* wgmma accumulates into its result. */
    unsigned result_use = opcode == PTX_OP_WGMMA ? PTX_READ | PTX_WRITTEN : PTX_WRITTEN;
    unsigned other_use = opcode == PTX_OP_UNKNOWN ? PTX_READ | PTX_WRITTEN : PTX_READ;
    for (uint32_t i = 0; i < stmt->count; i++)
        visit_operand(&stmt->operands[i], result && &stmt->operands[i] == result ? result_use : other_use,
                      visit, context);
}
