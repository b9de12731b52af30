#include "core/lint/fold.h"

static const uint8_t source_counts[PTX_OP_COUNT] = {
    [PTX_OP_MOV] = 1, [PTX_OP_CVT] = 1,  [PTX_OP_CVTA] = 1, [PTX_OP_NOT] = 1, [PTX_OP_NEG] = 1,
    [PTX_OP_ABS] = 1, [PTX_OP_POPC] = 1, [PTX_OP_ADD] = 2,  [PTX_OP_SUB] = 2, [PTX_OP_MUL] = 2,
    [PTX_OP_DIV] = 2, [PTX_OP_REM] = 2,  [PTX_OP_AND] = 2,  [PTX_OP_OR] = 2,  [PTX_OP_XOR] = 2,
    [PTX_OP_SHL] = 2, [PTX_OP_SHR] = 2,  [PTX_OP_MIN] = 2,  [PTX_OP_MAX] = 2, [PTX_OP_SETP] = 2,
    [PTX_OP_MAD] = 3, [PTX_OP_SELP] = 3, [PTX_OP_BFE] = 3,
};

static const struct {
    const char *modifier;
    enum fold_relation relation;
    bool is_negated;
} comparisons[] = {
    {"eq", FOLD_EQUAL, false},  {"ne", FOLD_EQUAL, true},    {"lt", FOLD_LESS, false},
    {"ge", FOLD_LESS, true},    {"gt", FOLD_GREATER, false}, {"le", FOLD_GREATER, true},
    {"lo", FOLD_LESS, false},   {"hs", FOLD_LESS, true},     {"hi", FOLD_GREATER, false},
    {"ls", FOLD_GREATER, true},
};

static bool is_plain_integer(const struct ptx_type_info *type)
{
    return type->class != PTX_CLASS_FLOAT && type->class != PTX_CLASS_OPAQUE && type->lanes == 1 &&
           type->bits <= 64;
}

static bool has_plain_operands(const struct ptx_stmt *instr)
{
    const struct ptx_symbol *result = ptx_register_of(instr->operands);
    for (uint32_t i = 0; i < instr->count; i++) {
        const struct ptx_operand *operand = &instr->operands[i];
        if (operand->kind > PTX_OPERAND_INTEGER || operand->count ||
            (ptx_register_of(operand) && operand->symbol->vector > 1))
            return false;
    }
    return result;
}

bool fold_decode(const struct ptx_stmt *instr, struct fold *fold)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    const struct ptx_type_info *result = ptx_type_info(instr->mnemonic->types[0]);
    const struct ptx_type_info *source = ptx_type_info(instr->mnemonic->types[opcode == PTX_OP_CVT]);
    *fold = (struct fold){
        .opcode = opcode,
        .sources = source_counts[opcode],
        .source_bits = source->bits,
        .result_bits = result->bits,
        .is_signed = source->class == PTX_CLASS_SIGNED,
    };
    if (!fold->sources || instr->count != fold->sources + 1 || !is_plain_integer(result) ||
        !is_plain_integer(source) || !has_plain_operands(instr) || ptx_has(instr, "sat") ||
        ptx_has(instr, "relu"))
        return false;
    fold->is_high = ptx_has(instr, "hi");
    fold->result_bits *= ptx_has(instr, "wide") ? 2 : 1;
    for (size_t i = 0; opcode == PTX_OP_SETP && i < COUNT_OF(comparisons); i++) {
        if (ptx_has(instr, comparisons[i].modifier)) {
            fold->relation = comparisons[i].relation;
            fold->is_negated = comparisons[i].is_negated;
        }
    }
    /* A conversion into a wider register extends the result, which is not modelled. */
    if (opcode == PTX_OP_CVT)
        return ptx_type_info(instr->operands->symbol->type)->bits == result->bits;
    return opcode != PTX_OP_SETP || fold->relation;
}

/* Wide enough for any operand, signed or not. */
__extension__ typedef __int128 number;
__extension__ typedef unsigned __int128 unsigned_number;

static number source_of(const struct fold *fold, uint64_t bits)
{
    return fold->is_signed ? (number)sign_extended(bits, fold->source_bits)
                           : (number)low_bits(bits, fold->source_bits);
}

static uint64_t product(const struct fold *fold, number a, number b)
{
    return (uint64_t)((unsigned_number)a * (unsigned_number)b >> (fold->is_high ? fold->source_bits : 0));
}

static uint64_t field(const struct fold *fold, number from, unsigned start, unsigned length)
{
    uint64_t bits = low_bits((uint64_t)(from >> (start < 64 ? start : 64)), length);
    return fold->is_signed ? (uint64_t)sign_extended(bits, length) : bits;
}

static number compute(const struct fold *fold, const uint64_t *sources)
{
    number a = source_of(fold, sources[0]), b = source_of(fold, sources[1]);
    unsigned shift = (uint32_t)sources[1] < 64 ? (uint32_t)sources[1] : 64;
    switch (fold->opcode) {
    case PTX_OP_NOT:
        return ~a;
    case PTX_OP_NEG:
        return -a;
    case PTX_OP_ABS:
        return a < 0 ? -a : a;
    case PTX_OP_POPC:
        return __builtin_popcountll((uint64_t)a);
    case PTX_OP_ADD:
        return a + b;
    case PTX_OP_SUB:
        return a - b;
    case PTX_OP_MUL:
        return product(fold, a, b);
    case PTX_OP_MAD:
        return product(fold, a, b) + sources[2];
    case PTX_OP_DIV:
        return b ? a / b : 0;
    case PTX_OP_REM:
        return b ? a % b : 0;
    case PTX_OP_AND:
        return a & b;
    case PTX_OP_OR:
        return a | b;
    case PTX_OP_XOR:
        return a ^ b;
    case PTX_OP_SHL:
        return (uint64_t)((unsigned_number)a << shift);
    case PTX_OP_SHR:
        return a >> shift;
    case PTX_OP_MIN:
        return a < b ? a : b;
    case PTX_OP_MAX:
        return a > b ? a : b;
    case PTX_OP_SELP:
        return sources[2] & 1 ? a : b;
    case PTX_OP_BFE:
        return field(fold, a, (uint8_t)sources[1], (uint8_t)sources[2]);
    case PTX_OP_SETP:
        return (fold->relation == FOLD_EQUAL  ? a == b
                : fold->relation == FOLD_LESS ? a < b
                                              : a > b) != fold->is_negated;
    default:
        return a;
    }
}

bool fold_apply(const struct fold *fold, const uint64_t *sources, uint64_t *result)
{
    *result = low_bits((uint64_t)compute(fold, sources), fold->result_bits);
    return (fold->opcode != PTX_OP_DIV && fold->opcode != PTX_OP_REM) || source_of(fold, sources[1]);
}
