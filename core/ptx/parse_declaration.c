/* Declarations of registers, variables and parameters. */
#include "core/ptx/parser.h"

enum { MAX_RANK = 16, MAX_NUMBERED_NAMES = 4096, MAX_ALIGNMENT = 1 << 30 };
static const uint64_t max_variable_bytes = UINT64_C(1) << 48;

/* What the names of one declaration have in common. */
struct specifiers {
    struct ptx_variable variable;
    enum ptx_type type;
    uint8_t vector;
};

static enum ptx_space space_at(const struct parser *parser)
{
    const struct ptx_token *token = &parser->token;
    return token->kind == PTX_TOKEN_DIRECTIVE ? ptx_space_named(token->text + 1, token->length - 1)
                                              : PTX_GENERIC;
}

bool parse_at_declaration(const struct parser *parser)
{
    return space_at(parser) != PTX_GENERIC || parse_at(parser, ".align");
}

enum ptx_linkage parse_linkage(struct parser *parser)
{
    static const char *const spellings[] = {
        [PTX_VISIBLE] = ".visible", [PTX_EXTERN] = ".extern", [PTX_WEAK] = ".weak", [PTX_COMMON] = ".common"};
    for (size_t linkage = PTX_VISIBLE; linkage < COUNT_OF(spellings); linkage++)
        if (parse_accept(parser, spellings[linkage]))
            return linkage;
    return PTX_INTERNAL;
}

/* attributes = ".attribute" "(" ... ")", from after the directive */
bool parse_attribute_list(struct parser *parser)
{
    bool is_managed = false;
    parse_expect(parser, "(");
    for (size_t open = 1; open; parse_take(parser)) {
        if (parser->token.kind == PTX_TOKEN_END)
            parse_expected(parser, "')'");
        is_managed |= parse_at(parser, ".managed");
        open += parse_at(parser, "(");
        open -= parse_at(parser, ")");
    }
    return is_managed;
}

static void alignment(struct parser *parser, struct ptx_variable *variable)
{
    struct ptx_token at = parser->token;
    uint64_t bytes = parse_integer(parser, "an alignment");
    if (!bytes || bytes & (bytes - 1) || bytes > MAX_ALIGNMENT)
        PARSE_FAIL(parser, at, "an alignment must be a power of two");
    /* After .ptr it describes what is pointed at. */
    *(variable->is_pointer ? &variable->pointee_align : &variable->align) = bytes;
}

static void specifier(struct parser *parser, struct specifiers *found)
{
    bool is_space = space_at(parser) != PTX_GENERIC;
    struct ptx_token token = parse_take(parser);
    enum ptx_type type = ptx_type_named(token.text + 1, token.length - 1);
    if (type)
        found->type = type;
    else if (ptx_token_is(&token, ".align"))
        alignment(parser, &found->variable);
    else if (ptx_token_is(&token, ".attribute"))
        found->variable.is_managed |= parse_attribute_list(parser);
    else if (ptx_token_is(&token, ".ptr"))
        found->variable.is_pointer = true;
    else if (token.length == 3 && token.text[1] == 'v' && strchr("248", token.text[2]))
        found->vector = token.text[2] - '0';
    else if (!is_space || !found->variable.is_pointer)
        PARSE_FAIL(parser, token, "'%.*s' is not a type", (int)token.length, token.text);
}

/* specifiers = (".align" N)? space (".align" N | ".vN" | type | ".ptr" space? | attribute)* */
static struct specifiers specifiers(struct parser *parser, enum ptx_linkage linkage)
{
    struct specifiers found = {.variable = {.linkage = linkage, .owner = parser->function}, .vector = 1};
    if (parse_accept(parser, ".align"))
        alignment(parser, &found.variable);
    found.variable.space = space_at(parser);
    if (found.variable.space == PTX_GENERIC)
        parse_expected(parser, "a state space");
    if (found.variable.space == PTX_REG && !parser->function)
        PARSE_FAIL(parser, parser->token, "registers must be declared inside a function");
    parse_take(parser);
    while (parser->token.kind == PTX_TOKEN_DIRECTIVE)
        specifier(parser, &found);
    if (!found.type)
        parse_expected(parser, "a type");
    found.variable.size = align_up(ptx_type_info(found.type)->bits, 8) / 8 * found.vector;
    if (!found.variable.align)
        found.variable.align = found.variable.size;
    return found;
}

static struct ptx_symbol *declare(struct parser *parser, const struct specifiers *specifiers,
                                  struct ptx_token name)
{
    bool is_register = specifiers->variable.space == PTX_REG;
    struct ptx_symbol *symbol =
        scope_declare(parser, name, is_register ? PTX_SYM_REGISTER : PTX_SYM_VARIABLE);
    bool repeats_definition = symbol->variable && specifiers->variable.linkage == PTX_EXTERN;
    if (repeats_definition)
        symbol = arena_copy(parser->arena, symbol, sizeof *symbol);
    symbol->type = specifiers->type;
    symbol->vector = specifiers->vector;
    if (is_register)
        return symbol;
    if (!symbol->variable && !parser->function)
        VEC_PUSH(parser->arena, parser->module->variables, symbol);
    symbol->variable = arena_copy(parser->arena, &specifiers->variable, sizeof specifiers->variable);
    return symbol;
}

/* shape = ("[" constant? "]")* ("=" initialiser)? */
static void shape(struct parser *parser, struct ptx_symbol *symbol)
{
    struct ptx_variable *variable = symbol->variable;
    uint64_t dimensions[MAX_RANK + 1], bytes = variable->size;
    unsigned rank = 0;
    for (struct ptx_token at = parser->token; parse_accept(parser, "["); parse_expect(parser, "]")) {
        uint64_t extent = parse_at(parser, "]") ? 0 : parse_constant_integer(parser, "an array's size");
        if (rank == MAX_RANK)
            PARSE_FAIL(parser, at, "'%s' has more than %d dimensions", symbol->name, MAX_RANK);
        if (__builtin_mul_overflow(bytes, extent ? extent : 1, &bytes) || bytes > max_variable_bytes)
            PARSE_FAIL(parser, at, "'%s' is too large", symbol->name);
        dimensions[rank++] = extent;
        variable->size *= extent;
        variable->is_array = true;
    }
    if (symbol->vector > 1)
        dimensions[rank++] = symbol->vector;
    if (parse_accept(parser, "="))
        parse_initialiser(parser, symbol, dimensions, rank);
}

static void note_declared(struct parser *parser, struct ptx_symbol *symbol)
{
    if (symbol->kind != PTX_SYM_VARIABLE)
        return;
    VEC_PUSH(parser->arena, parser->operands, (struct ptx_operand){.symbol = symbol});
    if (parser->function)
        VEC_PUSH(parser->arena, parser->function->variables, symbol);
}

struct ptx_token parse_numbered_name(struct parser *parser, struct ptx_token prefix, unsigned number)
{
    if (number == MAX_NUMBERED_NAMES)
        PARSE_FAIL(parser, prefix, "more than %d numbered names", MAX_NUMBERED_NAMES);
    struct ptx_token name = prefix;
    name.text = arena_format(parser->arena, "%.*s%u", (int)prefix.length, prefix.text, number);
    name.length = strlen(name.text);
    return name;
}

/* numbered = name "<" N ">", from after the "<" */
static void numbered(struct parser *parser, const struct specifiers *specifiers, struct ptx_token prefix)
{
    uint64_t count = parse_integer(parser, "a count");
    parse_expect(parser, ">");
    if (specifiers->variable.space == PTX_REG) {
        scope_declare_range(parser, prefix, count, specifiers->type, specifiers->vector);
        return;
    }
    for (unsigned i = 0; i < count; i++)
        note_declared(parser, declare(parser, specifiers, parse_numbered_name(parser, prefix, i)));
}

/* declaration = specifiers (numbered | name shape) ("," ...)* ";" */
void parse_declaration(struct parser *parser, struct ptx_stmt *stmt, enum ptx_linkage linkage)
{
    struct specifiers common = specifiers(parser, linkage);
    common.variable.declaration = stmt;
    stmt->kind = common.variable.space == PTX_REG ? PTX_STMT_REGISTERS : PTX_STMT_VARIABLES;
    do {
        struct ptx_token name = parse_name(parser, "a name");
        if (parse_accept(parser, "<")) {
            numbered(parser, &common, name);
            continue;
        }
        struct ptx_symbol *symbol = declare(parser, &common, name);
        if (symbol->kind == PTX_SYM_VARIABLE)
            shape(parser, symbol);
        note_declared(parser, symbol);
    } while (parse_accept(parser, ","));
    parse_expect(parser, ";");
    stmt->operands = parse_pop_operands(parser, 0, &stmt->count);
}

/* parameter = specifiers name shape */
struct ptx_symbol *parse_parameter(struct parser *parser)
{
    const char *start = parser->token.text;
    if (space_at(parser) != PTX_PARAM && space_at(parser) != PTX_REG && !parse_at(parser, ".align"))
        parse_expected(parser, "'.param' or '.reg'");
    struct specifiers common = specifiers(parser, PTX_INTERNAL);
    struct ptx_symbol *symbol = declare(parser, &common, parse_name(parser, "a parameter's name"));
    if (symbol->kind == PTX_SYM_VARIABLE) {
        shape(parser, symbol);
        symbol->variable->source = arena_string(parser->arena, start, parser->consumed - start);
    }
    return symbol;
}
