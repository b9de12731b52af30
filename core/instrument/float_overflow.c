/* Tells which overflows spoil a quotient.
 *
 * x / sqrt(sum of squares) is 0 once the sum has overflowed, and no Inf gets out. 1 / (1 + exp(x)) is 0 too,
 * and rightly so. So sums, products and conversions count, unless they only scale or shift an exponential. */
#include "core/instrument/float_flow.h"
#include "core/instrument/float_library.h"

enum { MAX_DEPTH = 4 };

static bool is_division(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return (opcode == PTX_OP_DIV || opcode == PTX_OP_RCP || opcode == PTX_OP_RSQRT) && instr->count > 1 &&
           float_format_in(instr, 0);
}

bool float_keeps_growth(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return instr->mnemonic->traits & PTX_PURE && !is_division(instr) && opcode != PTX_OP_LG2 &&
           opcode != PTX_OP_TANH && opcode != PTX_OP_SIN && opcode != PTX_OP_COS;
}

static bool is_exponential(const struct float_flow *flow, const struct ptx_stmt *instr, uint32_t operand)
{
    return operand < instr->count && float_is(flow, &instr->operands[operand], FLOAT_EXPONENTIAL);
}

bool float_starts_overflow(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    const struct pass *pass = flow->pass;
    switch (ptx_opcode(instr)) {
    case PTX_OP_ADD:
    case PTX_OP_SUB:
        return instr->count == 3 && pass_constant_in(pass, instr->operands[1]).symbol &&
               pass_constant_in(pass, instr->operands[2]).symbol;
    case PTX_OP_CVT:
        return float_narrows(instr) && !is_exponential(flow, instr, 1) && !is_exponential(flow, instr, 2);
    case PTX_OP_MUL:
    case PTX_OP_FMA:
    case PTX_OP_MAD:
        return !is_exponential(flow, instr, 1) && !is_exponential(flow, instr, 2) &&
               !library_cause_of(pass, instr);
    default:
        return ptx_opcode(instr) == PTX_OP_MMA || ptx_opcode(instr) == PTX_OP_WMMA ||
               ptx_opcode(instr) == PTX_OP_WGMMA;
    }
}

/* The exponential of an Inf is as large as that of the true value would be. */
bool float_ends_overflow(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    return ptx_opcode(instr) == PTX_OP_EX2 ||
           (float_flow_of(flow, instr).kind == FLOW_ARITHMETIC && library_cause_of(flow->pass, instr));
}

static bool tests_for_inf(const struct pass *pass, const struct ptx_stmt *read)
{
    if (ptx_opcode(read) != PTX_OP_SETP || read->count < 3)
        return ptx_opcode(read) == PTX_OP_TESTP && (ptx_has(read, "finite") || ptx_has(read, "infinite"));
    struct ptx_operand limit = pass_constant_in(pass, read->operands[2]);
    enum ptx_type format = float_format_in(read, 1);
    return format && !limit.symbol && float_class_of(ptx_literal_bits(&limit, format), format) == FLOAT_INF;
}

static bool is_tested(const struct pass *pass, const struct ptx_symbol *value, bool may_take_magnitude)
{
    VEC_EACH (read, ptx_uses_of(&pass->uses, value)->reads)
        if (tests_for_inf(pass, *read) || (may_take_magnitude && ptx_opcode(*read) == PTX_OP_ABS &&
                                           is_tested(pass, (*read)->operands->symbol, false)))
            return true;
    return false;
}

/* A program that asks isinf() of the divisor, or of the sum under its root, deals with the overflow itself.
 */
static bool is_expected(const struct pass *pass, const struct ptx_symbol *value, int depth)
{
    const struct ptx_stmt *write = ptx_only_write(&pass->uses, value);
    return is_tested(pass, value, true) ||
           (write && depth < MAX_DEPTH && write->mnemonic->traits & PTX_PURE && write->count > 1 &&
            is_expected(pass, write->operands[1].symbol, depth + 1));
}

const struct ptx_operand *float_divisor(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    if (!is_division(instr))
        return NULL;
    const struct ptx_operand *divisor = &instr->operands[instr->count - 1];
    bool is_spoilt = float_is(flow, divisor, FLOAT_OVERFLOWS) && !library_divides(flow->pass, instr) &&
                     !is_expected(flow->pass, divisor->symbol, 0);
    return is_spoilt ? divisor : NULL;
}
