/* Initial values of variables, as bytes and relocations. */
#include "core/ptx/instr.h"
#include "core/ptx/parser.h"

enum { MAX_INITIAL_BYTES = 1 << 30 };

struct filling {
    struct parser *parser;
    struct ptx_variable *variable;
    enum ptx_type type;
    unsigned element_bytes;
    VEC(uint8_t) bytes;
};

static void put(struct filling *filling, uint64_t offset, uint64_t bits)
{
    struct parser *parser = filling->parser;
    uint64_t end = offset + filling->element_bytes;
    if (end > MAX_INITIAL_BYTES)
        PARSE_FAIL(parser, parser->token, "an initialiser may not exceed %d bytes", MAX_INITIAL_BYTES);
    while (filling->bytes.count < end)
        VEC_PUSH(parser->arena, filling->bytes, 0);
    // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): an element has at least one byte
    memcpy(filling->bytes.items + offset, &bits,
           filling->element_bytes < sizeof bits ? filling->element_bytes : sizeof bits);
}

static bool at_address(const struct parser *parser)
{
    return ptx_token_is_name(&parser->token) && !parse_at(parser, "WARP_SZ");
}

/* address = ("generic" "(" name ")" | name) offset */
static void address(struct filling *filling, uint64_t offset, unsigned size, unsigned shift)
{
    struct parser *parser = filling->parser;
    struct ptx_relocation relocation = {.offset = offset, .size = size, .shift = shift};
    struct ptx_token name = parse_take(parser);
    relocation.generic = ptx_token_is(&name, "generic") && parse_accept(parser, "(");
    if (relocation.generic) {
        name = parse_name(parser, "a variable");
        parse_expect(parser, ")");
    }
    relocation.symbol = scope_find(parser, name.text, name.length);
    if (!relocation.symbol)
        PARSE_FAIL(parser, name, "'%.*s' is not declared", (int)name.length, name.text);
    relocation.addend = parse_offset(parser);
    VEC_PUSH(parser->arena, filling->variable->relocations, relocation);
    put(filling, offset, 0);
}

/* masked = mask "(" (address | constant) ")", from after the parenthesis */
static void masked(struct filling *filling, uint64_t offset, uint64_t mask)
{
    unsigned shift = mask ? __builtin_ctzll(mask) : 0;
    if (at_address(filling->parser))
        address(filling, offset, 1, shift);
    else
        put(filling, offset, (parse_constant_integer(filling->parser, "a masked value") & mask) >> shift);
    parse_expect(filling->parser, ")");
}

static void scalar(struct filling *filling, uint64_t offset)
{
    if (at_address(filling->parser)) {
        address(filling, offset, filling->element_bytes, 0);
        return;
    }
    struct ptx_operand value = parse_constant(filling->parser);
    if (parse_accept(filling->parser, "("))
        masked(filling, offset, value.bits);
    else
        put(filling, offset, ptx_literal_bits(&value, filling->type));
}

/* list = scalar | "{" list ("," list)* "}". Gives the bytes that the items given take up. */
static uint64_t list(struct filling *filling, uint64_t offset, const uint64_t *dimensions, unsigned rank)
{
    struct parser *parser = filling->parser;
    uint64_t stride = filling->element_bytes, count = 0;
    if (!rank) {
        scalar(filling, offset);
        return stride;
    }
    for (unsigned i = 1; i < rank; i++)
        stride *= dimensions[i];
    parse_expect(parser, "{");
    for (; !parse_accept(parser, "}"); count++) {
        if (count)
            parse_expect(parser, ",");
        if (dimensions[0] && count == dimensions[0])
            PARSE_FAIL(parser, parser->token, "more initial values than elements");
        list(filling, offset + count * stride, dimensions + 1, rank - 1);
    }
    return count * stride;
}

void parse_initialiser(struct parser *parser, struct ptx_symbol *symbol, const uint64_t *dimensions,
                       unsigned rank)
{
    const struct ptx_type_info *type = ptx_type_info(symbol->type);
    if (type->class == PTX_CLASS_OPAQUE) {
        parse_skip_braces(parser);
        return;
    }
    struct ptx_variable *variable = symbol->variable;
    struct filling filling = {parser, variable, symbol->type, align_up(type->bits, 8) / 8, {0}};
    uint64_t given = list(&filling, 0, dimensions, rank);
    if (!variable->size)
        variable->size = given;
    variable->initial = filling.bytes.items;
    variable->initial_size = filling.bytes.count;
}
