/* What each instruction does with floats. */
#include "core/instrument/float_flow.h"
#include "core/instrument/float_library.h"

enum { MATRIX_OPERANDS = 4 }; /* the result, two factors and an addend */

static bool is_private(const struct float_flow *flow, const struct ptx_stmt *access)
{
    enum ptx_space space = access->mnemonic->spaces[0];
    const struct ptx_operand *address = ptx_address_of(access);
    if (!address || (space != PTX_PARAM && space != PTX_GENERIC))
        return address && space == PTX_LOCAL;
    if (space == PTX_GENERIC)
        return roots_of(flow->roots, address)->space == PTX_LOCAL;
    /* A kernel's own parameters come from outside. */
    const struct ptx_symbol *variable = pass_fixed_address(flow->pass, address).variable;
    return variable && (variable->variable->declaration || !flow->pass->original->is_kernel);
}

bool float_may_be_private(const struct float_flow *flow, const struct ptx_stmt *access)
{
    const struct ptx_operand *address = ptx_address_of(access);
    return flow->follows_untyped && (ptx_opcode(access) == PTX_OP_LD || ptx_opcode(access) == PTX_OP_ST) &&
           access->mnemonic->spaces[0] == PTX_GENERIC && address && ptx_register_of(address) &&
           roots_of(flow->roots, address)->kind >= ROOT_VALUE;
}

static bool is_matrix_product(const struct ptx_stmt *instr)
{
    bool is_product =
        ptx_opcode(instr) == PTX_OP_MMA || (ptx_opcode(instr) == PTX_OP_WMMA && ptx_has(instr, "mma"));
    return is_product && instr->count >= MATRIX_OPERANDS;
}

/* wmma leaves out the factors' type when that is f16. */
static enum ptx_type matrix_type(const struct ptx_stmt *instr, uint32_t operand)
{
    const enum ptx_type *types = instr->mnemonic->types;
    if (operand >= MATRIX_OPERANDS)
        return PTX_TYPE_NONE;
    if (types[2] || operand == 0)
        return types[operand];
    return operand == MATRIX_OPERANDS - 1 ? types[1] : PTX_F16;
}

enum ptx_type float_format_in(const struct ptx_stmt *instr, uint32_t operand)
{
    const enum ptx_type *types = instr->mnemonic->types;
    if (is_matrix_product(instr))
        return float_packed(matrix_type(instr, operand));
    switch (ptx_opcode(instr)) {
    case PTX_OP_WGMMA:
        return operand < 2 ? float_packed(types[operand]) : PTX_TYPE_NONE;
    case PTX_OP_WMMA:
        return operand == ptx_has(instr, "store") ? float_packed(types[0]) : PTX_TYPE_NONE;
    case PTX_OP_CVT:
        return operand < 3 ? float_format(types[operand > 0]) : PTX_TYPE_NONE;
    case PTX_OP_SET:
    case PTX_OP_SLCT:
    case PTX_OP_TEX:
    case PTX_OP_TLD4:
        return PTX_TYPE_NONE;
    default:
        return float_format(types[0]);
    }
}

bool float_narrows(const struct ptx_stmt *cvt)
{
    const struct ptx_type_info *to = ptx_type_info(cvt->mnemonic->types[0]),
                               *from = ptx_type_info(cvt->mnemonic->types[1]);
    return from->class != PTX_CLASS_FLOAT || to->bits * from->lanes < from->bits * to->lanes ||
           (cvt->mnemonic->types[0] == PTX_F16 && cvt->mnemonic->types[1] == PTX_BF16);
}

/* Libraries move halves between registers as integers, and widen a bf16 by shifting it. */
static bool resizes_half(const enum ptx_type *types)
{
    return (types[0] == PTX_U16 && types[1] == PTX_U32) || (types[0] == PTX_U32 && types[1] == PTX_U16);
}

static bool shifts_half(const struct ptx_stmt *shift)
{
    return shift->count == 3 && ptx_type_info(shift->mnemonic->types[0])->bits == 32 &&
           shift->operands[2].kind == PTX_OPERAND_INTEGER && shift->operands[2].bits == 16;
}

static struct flow flow_of_conversion(const struct ptx_stmt *cvt)
{
    const enum ptx_type *types = cvt->mnemonic->types;
    if (!float_format(types[0]))
        return resizes_half(types) ? (struct flow){FLOW_PACKING, 1, 1} : (struct flow){FLOW_NONE, 0, 0};
    if (ptx_type_info(types[1])->class == PTX_CLASS_FLOAT)
        return (struct flow){FLOW_ARITHMETIC, 1, cvt->count > 2 ? 2 : 1};
    /* Only a half is too small for an integer. */
    return (struct flow){types[0] == PTX_F16 ? FLOW_ARITHMETIC : FLOW_NONE, 1, 0};
}

static struct flow flow_of_move(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    switch (ptx_opcode(instr)) {
    case PTX_OP_MOV:
        return (struct flow){instr->operands[0].count || instr->operands[1].count ? FLOW_PACKING : FLOW_COPY,
                             1, 1};
    case PTX_OP_COPYSIGN:
        return (struct flow){FLOW_COPY, instr->count - 1, 1};
    case PTX_OP_SELP:
        return (struct flow){instr->count == 4 ? FLOW_SELECT : FLOW_NONE, 1, instr->count == 4 ? 2 : 0};
    case PTX_OP_SHFL:
        return (struct flow){FLOW_SHUFFLE, 1, 1};
    case PTX_OP_PRMT:
        return (struct flow){FLOW_PACKING, 1, instr->count > 2 ? 2 : 1};
    case PTX_OP_SHL:
    case PTX_OP_SHR:
        return (struct flow){shifts_half(instr) ? FLOW_PACKING : FLOW_NONE, 1, shifts_half(instr)};
    case PTX_OP_AND:
    case PTX_OP_OR:
    case PTX_OP_XOR:
        return (struct flow){FLOW_BITS, 1, instr->count - 1};
    case PTX_OP_CVT:
        return flow_of_conversion(instr);
    case PTX_OP_WMMA:
        return (struct flow){
            float_variable_of(flow, instr) && !float_is_store(instr) ? FLOW_SHARED : FLOW_NONE, 0, 0};
    case PTX_OP_LDMATRIX:
    case PTX_OP_LD:
        return (struct flow){float_variable_of(flow, instr)                                 ? FLOW_SHARED
                             : is_private(flow, instr) || float_may_be_private(flow, instr) ? FLOW_PRIVATE
                                                                                            : FLOW_NONE,
                             0, 0};
    default:
        return (struct flow){FLOW_NONE, 0, 0};
    }
}

struct flow float_flow_of(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    static const enum flow_kind float_only[PTX_OP_COUNT + 1] = {
        [PTX_OP_ADD] = FLOW_ARITHMETIC, [PTX_OP_SUB] = FLOW_ARITHMETIC,  [PTX_OP_MUL] = FLOW_ARITHMETIC,
        [PTX_OP_FMA] = FLOW_ARITHMETIC, [PTX_OP_MAD] = FLOW_ARITHMETIC,  [PTX_OP_DIV] = FLOW_ARITHMETIC,
        [PTX_OP_RCP] = FLOW_ARITHMETIC, [PTX_OP_SQRT] = FLOW_ARITHMETIC, [PTX_OP_RSQRT] = FLOW_ARITHMETIC,
        [PTX_OP_SIN] = FLOW_ARITHMETIC, [PTX_OP_COS] = FLOW_ARITHMETIC,  [PTX_OP_LG2] = FLOW_ARITHMETIC,
        [PTX_OP_EX2] = FLOW_ARITHMETIC, [PTX_OP_TANH] = FLOW_ARITHMETIC, [PTX_OP_MIN] = FLOW_EXTREME,
        [PTX_OP_MAX] = FLOW_EXTREME,    [PTX_OP_ABS] = FLOW_COPY,        [PTX_OP_NEG] = FLOW_COPY,
    };
    if (instr->count < 2)
        return (struct flow){FLOW_NONE, 0, 0};
    if (!float_format_in(instr, 0))
        return flow_of_move(flow, instr);
    if (is_matrix_product(instr))
        return (struct flow){FLOW_MATRIX, 1, MATRIX_OPERANDS - 1};
    if (ptx_opcode(instr) == PTX_OP_WGMMA)
        return (struct flow){FLOW_ASYNC, 0, instr->operands[1].count ? 2 : 1};
    enum flow_kind kind = float_only[ptx_opcode(instr)];
    return kind ? (struct flow){kind, 1, instr->count - 1} : flow_of_move(flow, instr);
}

bool float_computes(struct flow flow)
{
    return flow.kind == FLOW_ARITHMETIC || flow.kind == FLOW_MATRIX || flow.kind == FLOW_ASYNC;
}

bool float_converts_integer(const struct ptx_stmt *instr)
{
    const enum ptx_type *types = instr->mnemonic->types;
    return ptx_opcode(instr) == PTX_OP_CVT && float_format(types[0]) &&
           flow_of_conversion(instr).kind == FLOW_NONE;
}

bool float_is_reused(const struct float_flow *flow, const struct ptx_operand *value)
{
    enum { MANY = 4 };
    if (!float_is(flow, value, FLOAT_TYPED) || !ptx_only_write(&flow->pass->uses, value->symbol))
        return false;
    uint32_t count = 0;
    VEC_EACH (read, ptx_uses_of(&flow->pass->uses, value->symbol)->reads) {
        const struct ptx_stmt *instr = *read;
        bool is_product = ptx_opcode(instr) == PTX_OP_MUL || ptx_opcode(instr) == PTX_OP_FMA;
        /* The terms of a polynomial have constants, and all end in one value. */
        count += is_product && instr->count > 2 && instr->operands[1].symbol != instr->operands[2].symbol &&
                 pass_constant_in(flow->pass, instr->operands[instr->count - 1]).symbol;
    }
    return count >= MANY;
}

/* ---- Literals ---- */

bool float_is_literal(const struct ptx_operand *operand)
{
    return operand->kind == PTX_OPERAND_INTEGER || operand->kind == PTX_OPERAND_F32 ||
           operand->kind == PTX_OPERAND_F64;
}

enum float_class float_class_of_literal(const struct float_flow *flow, const struct ptx_stmt *instr,
                                        const struct ptx_operand *source, const struct ptx_operand *result)
{
    if (!float_is_literal(source))
        return FLOAT_FINITE;
    enum ptx_type format = float_format_in(instr, 1);
    if (!format)
        format = float_format_of(flow, result);
    return format ? float_class_of(ptx_literal_bits(source, format), format) : FLOAT_FINITE;
}

/* A NaN that is written as a float is born here. One written as an integer may be just a bit mask. */
bool float_literal_is_born(const struct float_flow *flow, const struct ptx_stmt *instr,
                           const struct ptx_operand *source, enum float_class class)
{
    return class == FLOAT_NAN ? source->kind != PTX_OPERAND_INTEGER
                              : class == FLOAT_INF && library_selects(flow->pass, instr, source);
}

bool float_makes_literal(const struct float_flow *flow, const struct ptx_stmt *instr, struct flow own)
{
    for (const struct ptx_operand *source = instr->operands + own.first; own.count-- > 0; source++)
        if (float_literal_is_born(flow, instr, source,
                                  float_class_of_literal(flow, instr, source, instr->operands)))
            return true;
    return (own.kind == FLOW_BITS && library_flips_exponent(instr)) || library_builds_pole(flow->pass, instr);
}

/* ---- Memory ---- */

bool float_is_store(const struct ptx_stmt *instr)
{
    enum ptx_opcode opcode = ptx_opcode(instr);
    return instr->count > 1 && (opcode == PTX_OP_ST || opcode == PTX_OP_STMATRIX ||
                                (opcode == PTX_OP_WMMA && ptx_has(instr, "store")));
}

const struct ptx_operand *float_kept(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    bool is_kept =
        float_is_store(instr) && ((ptx_opcode(instr) == PTX_OP_ST && is_private(flow, instr)) ||
                                  float_may_be_private(flow, instr) || float_variable_of(flow, instr));
    return is_kept ? &instr->operands[1] : NULL;
}

/* ---- Atomics ---- */

const struct ptx_stmt *float_atomic_of(const struct ptx_stmt *sum)
{
    return ptx_opcode(sum) == PTX_OP_ADD ? sum->made_for : NULL;
}

static bool is_float_sum(const struct ptx_stmt *instr)
{
    bool is_atomic = ptx_opcode(instr) == PTX_OP_ATOM || ptx_opcode(instr) == PTX_OP_RED;
    return is_atomic && ptx_has(instr, "add") && !ptx_has(instr, "async") && instr->mnemonic->vector == 1 &&
           float_format(instr->mnemonic->types[0]) &&
           instr->count > (ptx_opcode(instr) == PTX_OP_ATOM ? 2U : 1U);
}

/* An atom that gives the old value in `old`, and leaves the program's own result alone. */
static void make_returning(struct pass *pass, struct ptx_stmt *atomic, struct ptx_operand old)
{
    bool had_result = ptx_opcode(atomic) == PTX_OP_ATOM;
    const char *text = arena_format(pass->arena, "atom%s", strchr(atomic->mnemonic->text, '.'));
    struct ptx_operand *operands = ARENA_ARRAY(pass->arena, struct ptx_operand, atomic->count + 1);
    memcpy(operands + !had_result, atomic->operands, atomic->count * sizeof *operands);
    operands[0] = old;
    atomic->operands = operands;
    atomic->count += !had_result;
    atomic->mnemonic = ptx_mnemonic_intern(pass->arena, &pass->builder.mnemonics, text, strlen(text));
}

void float_expose_atomic_sums(struct pass *pass)
{
    struct ptx_builder *builder = &pass->builder;
    PTX_EACH_INSTR (atomic, builder->function->body) {
        if (!is_float_sum(atomic))
            continue;
        enum ptx_type type = atomic->mnemonic->types[0], bits = float_bits_type(type);
        struct ptx_operand own = atomic->operands[0], old = ptx_sym(ptx_new_register(builder, bits));
        make_returning(pass, atomic, old);
        ptx_build_after(builder, atomic);
        struct ptx_stmt *sum = ptx_emit_copy(builder, atomic);
        const char *add = ptx_typed(builder, "add.rn", type);
        sum->mnemonic = ptx_mnemonic_intern(pass->arena, &builder->mnemonics, add, strlen(add));
        sum->operands[0] = ptx_sym(ptx_new_register(builder, bits));
        sum->operands[1] = old;
        sum->count = 3;
        sum->made_for = atomic;
        if (own.kind == PTX_OPERAND_SYMBOL)
            ptx_guard(PTX_EMIT(builder, ptx_typed(builder, "mov", bits), own, old), atomic->guard,
                      atomic->guard_negated);
    }
}

/* ---- Ways out ---- */

static struct ptx_operand operands_from(const struct ptx_stmt *instr, uint32_t first, uint32_t count)
{
    if (!instr->operands || first + count > instr->count)
        count = 0;
    if (count == 1 && instr->operands[first].kind == PTX_OPERAND_VECTOR)
        return instr->operands[first];
    return (struct ptx_operand){
        .kind = PTX_OPERAND_VECTOR, .count = count, .items = count ? instr->operands + first : NULL};
}

/* Math functions turn values that they will discard into integers, on the way to their result. */
static bool converts_for_good(const struct float_flow *flow, const struct ptx_stmt *cvt)
{
    const enum ptx_type *types = cvt->mnemonic->types;
    return cvt->count > 1 && ptx_type_info(types[0])->class != PTX_CLASS_FLOAT && float_format(types[1]) &&
           !float_is(flow, cvt->operands, FLOAT_FEEDS) &&
           !library_takes_quadrant(flow->pass, cvt->operands->symbol, 0);
}

static bool stores_for_good(const struct float_flow *flow, const struct ptx_stmt *store)
{
    return !float_kept(flow, store) || float_may_be_private(flow, store) || float_is_printed(flow, store) ||
           float_leaves_shared(flow, store);
}

struct ptx_operand float_escaping(const struct float_flow *flow, const struct ptx_stmt *instr)
{
    switch (ptx_opcode(instr)) {
    case PTX_OP_ST:
    case PTX_OP_STMATRIX:
    case PTX_OP_WMMA:
        return operands_from(instr, 1, float_is_store(instr) && stores_for_good(flow, instr));
    case PTX_OP_RED:
        return operands_from(instr, 1, 1);
    case PTX_OP_ATOM:
        return operands_from(instr, 2 + ptx_has(instr, "cas"), !is_float_sum(instr));
    case PTX_OP_CVT:
        return operands_from(instr, 1, converts_for_good(flow, instr));
    case PTX_OP_DIV:
    case PTX_OP_RCP:
    case PTX_OP_RSQRT:
        return operands_from(instr, instr->count - 1, float_divisor(flow, instr) != NULL);
    default:
        return operands_from(instr, 0, float_atomic_of(instr) != NULL);
    }
}
