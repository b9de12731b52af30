/* A value's description only ever gets vaguer, a bit at a time at worst, so the work is linear. */
#include "core/lint/addresses.h"

#include "core/lint/fold.h"

static const struct address unknown = {.kind = ADDRESS_NUMBER}, mixed = {.kind = ADDRESS_MIXED};

static unsigned least(unsigned a, unsigned b)
{
    return a < b ? a : b;
}

static unsigned zeros_in(uint64_t bits)
{
    return bits ? (unsigned)__builtin_ctzll(bits) : 64;
}

static struct address with_offset(struct address address, uint64_t offset, unsigned known)
{
    address.known = address.kind == ADDRESS_MIXED ? 0 : least(known, 64);
    address.offset = low_bits(offset, address.known);
    return address;
}

static bool is_constant(struct address address)
{
    return address.kind == ADDRESS_NUMBER && address.known == 64;
}

static struct address either(struct address a, struct address b)
{
    if (a.kind == ADDRESS_UNSEEN || b.kind == ADDRESS_UNSEEN)
        return a.kind == ADDRESS_UNSEEN ? b : a;
    if (a.kind != b.kind || a.base != b.base || a.is_generic != b.is_generic)
        return mixed;
    return with_offset(a, a.offset, least(least(a.known, b.known), zeros_in(a.offset ^ b.offset)));
}

struct address address_in(const struct addresses *addresses, const struct ptx_stmt *instr,
                          const struct ptx_operand *operand)
{
    const struct ptx_symbol *symbol = operand->symbol;
    if (operand->count || operand->negated)
        return mixed;
    if (!symbol)
        return with_offset(unknown, operand->bits, 64);
    if (symbol->kind == PTX_SYM_VARIABLE)
        return with_offset((struct address){.kind = ADDRESS_VARIABLE, .base = symbol}, operand->bits, 64);
    const struct ptx_value *value = ptx_value_read(addresses->data, instr, symbol);
    struct address held = value ? addresses->values[value->index] : unknown;
    return with_offset(held, held.offset + operand->bits, held.known);
}

/* A parameter that is scaled, or added to a variable, was a number after all. */
static struct address as_number(struct address address)
{
    return address.kind == ADDRESS_ARGUMENT ? unknown : address;
}

static struct address sum(struct address a, struct address b)
{
    if (a.kind != ADDRESS_NUMBER && b.kind != ADDRESS_NUMBER) {
        a = as_number(a);
        b = as_number(b);
    }
    if (a.kind != ADDRESS_NUMBER && b.kind != ADDRESS_NUMBER)
        return mixed;
    return with_offset(a.kind == ADDRESS_NUMBER ? b : a, a.offset + b.offset, least(a.known, b.known));
}

static struct address product(struct address a, struct address b)
{
    a = as_number(a);
    b = as_number(b);
    if (a.kind != ADDRESS_NUMBER || b.kind != ADDRESS_NUMBER)
        return mixed;
    unsigned a_zeros = least(a.known, zeros_in(a.offset)), b_zeros = least(b.known, zeros_in(b.offset));
    return with_offset(unknown, a.offset * b.offset, least(a.known + b_zeros, b.known + a_zeros));
}

static struct address constant(uint64_t bits)
{
    return with_offset(unknown, bits, 64);
}

/* A constant operand of `and` or `or` settles the bits where it is 0, or 1. */
static struct address masked(enum ptx_opcode opcode, struct address a, struct address b)
{
    a = as_number(a);
    if (a.kind != ADDRESS_NUMBER || !is_constant(b))
        return a.kind == ADDRESS_NUMBER && b.kind == ADDRESS_NUMBER ? unknown : mixed;
    uint64_t open = opcode == PTX_OP_AND ? b.offset : ~b.offset;
    return with_offset(unknown, opcode == PTX_OP_AND ? a.offset & b.offset : a.offset | b.offset,
                       zeros_in(open ^ low_bits(open, a.known)));
}

static struct address converted(const struct ptx_stmt *cvta, struct address address)
{
    if (address.kind != ADDRESS_VARIABLE)
        return address.kind == ADDRESS_ARGUMENT ? address : mixed;
    address.is_generic = !ptx_has(cvta, "to");
    return address.base->variable->space == cvta->mnemonic->spaces[0] ? address : mixed;
}

static struct address arithmetic(const struct ptx_stmt *instr, const struct fold *fold,
                                 const struct address *in)
{
    switch (fold->opcode) {
    case PTX_OP_MOV:
        return in[0];
    case PTX_OP_CVTA:
        return converted(instr, in[0]);
    case PTX_OP_CVT:
        return in[0].is_generic || in[0].kind == ADDRESS_ARGUMENT ? mixed : in[0];
    case PTX_OP_ADD:
        return sum(in[0], in[1]);
    case PTX_OP_SUB:
        return sum(in[0], product(in[1], constant(UINT64_MAX)));
    case PTX_OP_MUL:
        return fold->is_high ? unknown : product(in[0], in[1]);
    case PTX_OP_MAD:
        return sum(fold->is_high ? unknown : product(in[0], in[1]), in[2]);
    case PTX_OP_SHL:
        return product(in[0], is_constant(in[1]) && in[1].offset < 64 ? constant(UINT64_C(1) << in[1].offset)
                                                                      : unknown);
    case PTX_OP_AND:
    case PTX_OP_OR:
        return masked(fold->opcode, in[0], in[1]);
    case PTX_OP_SELP:
        return either(in[0], in[1]);
    case PTX_OP_SETP:
        return unknown;
    default:
        return as_number(in[0]).kind == ADDRESS_NUMBER && as_number(in[1]).kind == ADDRESS_NUMBER ? unknown
                                                                                                  : mixed;
    }
}

static struct address loaded(const struct ptx_function *function, const struct ptx_stmt *instr)
{
    const struct ptx_operand *from = ptx_opcode(instr) == PTX_OP_LD ? ptx_address_of(instr) : NULL;
    const struct ptx_symbol *base = from ? from->symbol : NULL;
    if (!function->is_kernel || !base || base->kind != PTX_SYM_VARIABLE || base->variable->declaration ||
        base->variable->size != sizeof(uint64_t) || ptx_type_info(instr->mnemonic->types[0])->bits != 64)
        return unknown;
    return (struct address){.kind = ADDRESS_ARGUMENT, .known = 64, .base = base};
}

static struct address result_of(const struct addresses *addresses, const struct ptx_stmt *instr)
{
    struct fold fold;
    if (!fold_decode(instr, &fold))
        return loaded(addresses->data->flow->function, instr);
    struct address in[FOLD_MAX_SOURCES] = {unknown, unknown, unknown};
    uint64_t bits[FOLD_MAX_SOURCES] = {0}, folded;
    bool are_constants = true;
    for (unsigned i = 0; i < fold.sources; i++) {
        in[i] = address_in(addresses, instr, &instr->operands[i + 1]);
        if (in[i].kind == ADDRESS_UNSEEN)
            return in[i];
        bits[i] = in[i].offset;
        are_constants &= is_constant(in[i]);
    }
    if (are_constants && fold.opcode != PTX_OP_CVTA && fold_apply(&fold, bits, &folded))
        return constant(sign_extended(folded, fold.result_bits));
    struct address result = arithmetic(instr, &fold, in);
    /* A narrow result wraps. An offset is small, so one that is known is taken as signed. */
    if (result.known >= fold.result_bits)
        return with_offset(result, sign_extended(result.offset, fold.result_bits), 64);
    return result;
}

struct solver {
    struct arena *arena;
    struct addresses addresses;
    ptx_values changed;
};

static void widen(struct solver *solver, struct ptx_value *value, struct address other)
{
    struct address *held = &solver->addresses.values[value->index], wider = either(*held, other);
    if (wider.kind != held->kind || wider.known != held->known)
        VEC_PUSH(solver->arena, solver->changed, value);
    *held = wider;
}

static void update(struct solver *solver, const struct ptx_stmt *instr)
{
    VEC_EACH (result, solver->addresses.data->writes[instr->position])
        widen(solver, *result, result_of(&solver->addresses, instr));
}

struct addresses find_addresses(struct arena *arena, const struct ptx_dataflow *data)
{
    struct solver solver = {.arena = arena,
                            .addresses = {data, ARENA_ARRAY(arena, struct address, data->all.count)}};
    VEC_EACH (value, data->all)
        if ((*value)->kind == PTX_VALUE_UNDEFINED || (*value)->kind == PTX_VALUE_PARAMETER)
            widen(&solver, *value, unknown);
    VEC_EACH (block, data->flow->order)
        VEC_EACH (instr, (*block)->instrs)
            update(&solver, *instr);
    for (uint32_t next = 0; next < solver.changed.count; next++) {
        const struct ptx_value *value = solver.changed.items[next];
        VEC_EACH (heir, value->heirs)
            widen(&solver, *heir, solver.addresses.values[value->index]);
        VEC_EACH (reader, value->readers)
            update(&solver, *reader);
    }
    return solver.addresses;
}
