/* From PTX operands to rows. */
#include "sim/exec/decode.h"
#include "sim/exec/real.h"

const struct ptx_operand *operand_at(struct decoder *decoder, uint32_t index)
{
    static const struct ptx_operand missing = {.kind = PTX_OPERAND_TEXT};
    require(decoder, index < decoder->stmt->count);
    return index < decoder->stmt->count ? &decoder->stmt->operands[index] : &missing;
}

struct operand constant(struct decoder *decoder, uint64_t value)
{
    struct known_constant {
        uint64_t value;
        uint32_t offset;
    } *known = map_get(&decoder->constant_places, &value, sizeof value);
    if (!known) {
        known = ARENA_NEW(decoder->scratch, struct known_constant);
        *known = (struct known_constant){value, decoder->constants.count * CONSTANT_BYTES};
        map_put(decoder->scratch, &decoder->constant_places, &known->value, sizeof value, known);
        VEC_PUSH(decoder->scratch, decoder->constants, value);
    }
    return (struct operand){.offset = known->offset, .bank = BANK_CONSTANT, .width = WIDTH_64};
}

struct operand temporary(struct decoder *decoder, enum width width)
{
    /* Lanes may wait in the middle of an instruction while others use the same temporaries, so a row keeps
     * one width for good. */
    uint32_t *bytes = &decoder->temporaries[decoder->temporary_count++ % MAX_TEMPORARIES];
    require(decoder, decoder->temporary_count <= MAX_TEMPORARIES && width <= WIDTH_64);
    if (!*bytes)
        *bytes = frame_reserve(decoder, CONSTANT_BYTES + sizeof(uint32_t));
    uint32_t place = width == WIDTH_PREDICATE ? CONSTANT_BYTES : width == WIDTH_32 ? NARROW_CONSTANT : 0;
    return (struct operand){.offset = *bytes + place, .width = width};
}

struct operand upper_half(struct operand wide)
{
    return (struct operand){.offset = wide.offset + LANES * WIDTH_64, .width = WIDTH_64};
}

struct operand narrow_constant(struct operand constant)
{
    if (constant.width != WIDTH_64)
        return constant;
    return (struct operand){
        .offset = constant.offset + NARROW_CONSTANT, .bank = BANK_CONSTANT, .width = WIDTH_32};
}

static struct operand rejected(struct decoder *decoder)
{
    reject(decoder);
    return (struct operand){0};
}

static struct operand vector_element(struct decoder *decoder, const struct ptx_symbol *symbol,
                                     uint32_t element)
{
    struct operand row = decoder->registers[symbol->index];
    require(decoder, element < symbol->vector && row.width != WIDTH_PREDICATE);
    row.offset += element * row.width * LANES;
    return row;
}

/* Any other selector is the business of the instruction's decoder. */
static struct operand register_of(struct decoder *decoder, const struct ptx_operand *operand)
{
    static const char components[] = "xyzwrgba";
    if (operand->symbol->vector > 1) {
        const char *component = operand->selector ? strchr(components, operand->selector[1]) : NULL;
        if (!component)
            return rejected(decoder);
        return vector_element(decoder, operand->symbol, (uint32_t)(component - components) % 4);
    }
    struct operand row = decoder->registers[operand->symbol->index];
    row.negated = operand->negated;
    return row;
}

/* Where a variable is within its own space. A function's parameters are in local memory. */
static struct address address_of_variable(struct decoder *decoder, const struct ptx_symbol *symbol)
{
    uint64_t offset = 0;
    if (address_get(&decoder->local_offsets, symbol, &offset))
        return (struct address){{.offset = FRAME_LOCAL_BASE, .width = WIDTH_32}, (int64_t)offset, PTX_LOCAL};
    require(decoder, address_get(&decoder->kernel->addresses, symbol, &offset) ||
                         address_get(&decoder->kernel->module->addresses, symbol, &offset));
    return (struct address){.offset = (int64_t)offset, .space = symbol->variable->space};
}

static struct operand variable_as_value(struct decoder *decoder, const struct ptx_operand *operand)
{
    struct address address = address_of_variable(decoder, operand->symbol);
    if (!address.base.width)
        return constant(decoder, (uint64_t)address.offset + operand->bits);
    struct operand sum = temporary(decoder, WIDTH_64);
    emit(decoder, offset_op(decoder, sum, address.base, (int64_t)((uint64_t)address.offset + operand->bits)));
    return sum;
}

static struct operand symbol_as_value(struct decoder *decoder, const struct ptx_operand *operand)
{
    switch (operand->symbol->kind) {
    case PTX_SYM_REGISTER: {
        if (!operand->offset)
            return register_of(decoder, operand);
        struct operand sum = temporary(decoder, WIDTH_64);
        emit(decoder, offset_op(decoder, sum, register_of(decoder, operand), operand->offset));
        return sum;
    }
    case PTX_SYM_VARIABLE:
        return variable_as_value(decoder, operand);
    case PTX_SYM_FUNCTION:
        return constant(decoder, function_address(operand->symbol->function));
    default:
        return special_register(decoder, operand);
    }
}

static uint64_t literal_bits(const struct ptx_operand *operand, enum ptx_type type)
{
    enum ptx_type written = operand->kind == PTX_OPERAND_F32 ? PTX_F32 : PTX_F64;
    if (operand->kind == PTX_OPERAND_INTEGER)
        return type == PTX_F32 || type == PTX_F64 ? real_encode(type, (double)operand->offset, ROUND_NEAREST)
                                                  : operand->bits;
    if (!is_real_format(type))
        type = bits_of(type) == 64 ? PTX_F64 : PTX_F32;
    return type == written ? operand->bits
                           : real_encode(type, real_decode(written, operand->bits), ROUND_NEAREST);
}

struct operand source_of(struct decoder *decoder, const struct ptx_operand *operand, enum ptx_type type)
{
    if (operand->kind == PTX_OPERAND_SYMBOL)
        return symbol_as_value(decoder, operand);
    if (operand->kind == PTX_OPERAND_INTEGER && type == PTX_PRED)
        return (struct operand){.offset = FRAME_TRUE, .width = WIDTH_PREDICATE, .negated = !operand->bits};
    if (operand->kind == PTX_OPERAND_INTEGER || operand->kind == PTX_OPERAND_F32 ||
        operand->kind == PTX_OPERAND_F64)
        return constant(decoder, literal_bits(operand, type));
    return rejected(decoder);
}

struct operand source_at(struct decoder *decoder, uint32_t index, enum ptx_type type)
{
    return source_of(decoder, operand_at(decoder, index), type);
}

struct operand predicate_at(struct decoder *decoder, uint32_t index)
{
    struct operand predicate = source_at(decoder, index, PTX_PRED);
    require(decoder, predicate.width == WIDTH_PREDICATE);
    return predicate;
}

struct operand destination_of(struct decoder *decoder, const struct ptx_operand *operand)
{
    if (operand->kind == PTX_OPERAND_SINK)
        return (struct operand){0};
    if (operand->kind != PTX_OPERAND_SYMBOL || operand->symbol->kind != PTX_SYM_REGISTER)
        return rejected(decoder);
    return register_of(decoder, operand);
}

void decode_destinations(struct decoder *decoder)
{
    const struct ptx_operand *operand = operand_at(decoder, 0);
    bool is_pair = operand->kind == PTX_OPERAND_PAIR;
    decoder->op.out[0] = destination_of(decoder, is_pair ? &operand->items[0] : operand);
    if (is_pair)
        decoder->op.out[1] = destination_of(decoder, &operand->items[1]);
}

struct operand *elements_of(struct decoder *decoder, const struct ptx_operand *operand, uint32_t count,
                            enum ptx_type type)
{
    bool is_braced = operand->kind == PTX_OPERAND_VECTOR;
    bool is_register = operand->kind == PTX_OPERAND_SYMBOL && operand->symbol->kind == PTX_SYM_REGISTER;
    struct operand *elements = ARENA_ARRAY(decoder->arena, struct operand, count);
    if (count != (is_braced                           ? operand->count
                  : is_register && !operand->selector ? operand->symbol->vector
                                                      : 1)) {
        reject(decoder);
        return elements;
    }
    for (uint32_t i = 0; i < count; i++) {
        const struct ptx_operand *item = is_braced ? &operand->items[i] : operand;
        if (!is_braced && count > 1)
            elements[i] = vector_element(decoder, operand->symbol, i);
        else if (type == PTX_TYPE_NONE || item->kind == PTX_OPERAND_SINK)
            elements[i] = destination_of(decoder, item);
        else
            elements[i] = source_of(decoder, item, type);
    }
    return elements;
}

struct operand *sources_at(struct decoder *decoder, uint32_t index, uint32_t count, enum ptx_type type)
{
    return elements_of(decoder, operand_at(decoder, index), count, type == PTX_TYPE_NONE ? PTX_B32 : type);
}

struct operand *destinations_at(struct decoder *decoder, uint32_t index, uint32_t count)
{
    return elements_of(decoder, operand_at(decoder, index), count, PTX_TYPE_NONE);
}

struct operand *leading_sources(struct decoder *decoder, const struct ptx_operand *vector, uint32_t count,
                                enum ptx_type type)
{
    bool has_more = vector->kind == PTX_OPERAND_VECTOR && vector->count > count;
    return elements_of(decoder, vector, has_more ? vector->count : count, type);
}

static struct address address_of(struct decoder *decoder, const struct ptx_operand *operand, uint32_t items,
                                 enum ptx_space space)
{
    struct address address = {.space = space};
    if (operand->kind != PTX_OPERAND_ADDRESS || operand->count != items) {
        reject(decoder);
        return address;
    }
    if (operand->symbol && operand->symbol->kind == PTX_SYM_VARIABLE)
        address = address_of_variable(decoder, operand->symbol);
    else if (operand->symbol && operand->symbol->kind == PTX_SYM_REGISTER)
        address.base = register_of(decoder, operand);
    else if (operand->symbol)
        address.base = special_register(decoder, operand);
    address.offset = (int64_t)((uint64_t)address.offset + operand->bits);
    return address;
}

struct address address_at(struct decoder *decoder, uint32_t index, enum ptx_space space)
{
    return address_of(decoder, operand_at(decoder, index), 0, space);
}

struct address indexed_address_at(struct decoder *decoder, uint32_t index, uint32_t count, enum ptx_type type,
                                  const struct operand **coordinates)
{
    const struct ptx_operand *operand = operand_at(decoder, index);
    *coordinates = leading_sources(decoder, operand->count == 1 ? operand->items : operand, count, type);
    return address_of(decoder, operand, 1, PTX_GENERIC);
}
