/* Instructions and their operands. */
#include "core/ptx/parser.h"

enum { MAX_MNEMONIC = 512 };

static struct ptx_operand operand(struct parser *parser, enum ptx_opcode opcode);

struct ptx_operand *parse_pop_operands(struct parser *parser, uint32_t base, uint32_t *count)
{
    *count = parser->operands.count - base;
    parser->operands.count = base;
    if (!*count)
        return NULL;
    return arena_copy(parser->arena, parser->operands.items + base, *count * sizeof(struct ptx_operand));
}

static void push(struct parser *parser, struct ptx_operand item)
{
    VEC_PUSH(parser->arena, parser->operands, item);
}

/* items = (operand ("," operand)*)? closer */
static struct ptx_operand *items(struct parser *parser, enum ptx_opcode opcode, const char *closer,
                                 uint32_t *count)
{
    uint32_t base = parser->operands.count;
    parse_descend(parser);
    if (!parse_at(parser, closer)) {
        do
            push(parser, operand(parser, opcode));
        while (parse_accept(parser, ","));
    }
    parser->depth--;
    parse_expect(parser, closer);
    return parse_pop_operands(parser, base, count);
}

/* A directive on a later line is more likely to follow a missing semicolon. */
static const char *selector(struct parser *parser)
{
    size_t gap = parser->token.text - parser->consumed;
    if (parser->token.kind != PTX_TOKEN_DIRECTIVE || memchr(parser->consumed, '\n', gap))
        return NULL;
    const char *start = parser->token.text;
    do
        parse_take(parser);
    while (parser->token.kind == PTX_TOKEN_DIRECTIVE && parser->token.text == parser->consumed);
    return arena_string(parser->arena, start, parser->consumed - start);
}

static bool is_symbol_name(const struct ptx_token *token)
{
    return ptx_token_is_name(token) && !ptx_token_is(token, "WARP_SZ");
}

/* address = "[" (name offset | constant) ("," operand)* "]", from after the bracket */
static struct ptx_operand address(struct parser *parser, enum ptx_opcode opcode)
{
    struct ptx_operand result = {.kind = PTX_OPERAND_ADDRESS};
    if (is_symbol_name(&parser->token)) {
        result.symbol = scope_use(parser, parse_take(parser));
        result.offset = parse_offset(parser);
    } else {
        result.bits = parse_constant_integer(parser, "an address");
    }
    if (parse_accept(parser, ","))
        result.items = items(parser, opcode, "]", &result.count);
    else
        parse_expect(parser, "]");
    result.selector = selector(parser);
    return result;
}

/* element = name "[" (constant | register offset) "]", from after the bracket */
static void element(struct parser *parser, struct ptx_operand *array, enum ptx_opcode opcode)
{
    uint64_t bytes = (uint64_t)ptx_type_info(array->symbol->type)->bits / 8 * array->symbol->vector;
    if (is_symbol_name(&parser->token)) {
        array->items = items(parser, opcode, "]", &array->count);
        return;
    }
    array->bits = parse_constant_integer(parser, "an index") * bytes;
    parse_expect(parser, "]");
    if (opcode == PTX_OP_MOV || opcode == PTX_OP_CVTA)
        return;
    array->kind = PTX_OPERAND_ADDRESS;
    selector(parser); /* ptxas ignores a .unified here */
}

/* named = "_" | name selector? (element | offset) */
static struct ptx_operand named(struct parser *parser, enum ptx_opcode opcode)
{
    if (parse_accept(parser, "_"))
        return (struct ptx_operand){.kind = PTX_OPERAND_SINK};
    struct ptx_operand result = {.symbol = scope_use(parser, parse_name(parser, "a name"))};
    result.selector = selector(parser);
    if (parse_accept(parser, "["))
        element(parser, &result, opcode);
    else
        result.offset = parse_offset(parser);
    return result;
}

static bool at_negated_name(const struct parser *parser)
{
    if (!parse_at(parser, "!") && !parse_at(parser, "-"))
        return false;
    struct ptx_token following = parse_peek(parser);
    return is_symbol_name(&following);
}

/* single = named | ("!" | "-") named | address | "{" items | "(" items | constant */
static struct ptx_operand single(struct parser *parser, enum ptx_opcode opcode)
{
    struct ptx_operand result = {0};
    if (is_symbol_name(&parser->token))
        return named(parser, opcode);
    if (parse_accept(parser, "["))
        return address(parser, opcode);
    if (parse_at(parser, "{") || (opcode == PTX_OP_CALL && parse_at(parser, "("))) {
        bool is_vector = *parse_take(parser).text == '{';
        result.kind = is_vector ? PTX_OPERAND_VECTOR : PTX_OPERAND_LIST;
        result.items = items(parser, opcode, is_vector ? "}" : ")", &result.count);
        return result;
    }
    if (!at_negated_name(parser))
        return parse_constant(parser);
    parse_take(parser);
    result = named(parser, opcode);
    result.negated = true;
    return result;
}

/* operand = single ("|" named)? */
static struct ptx_operand operand(struct parser *parser, enum ptx_opcode opcode)
{
    struct ptx_operand first = single(parser, opcode);
    if (!parse_accept(parser, "|"))
        return first;
    struct ptx_operand both[] = {first, named(parser, opcode)};
    return (struct ptx_operand){
        .kind = PTX_OPERAND_PAIR, .count = 2, .items = arena_copy(parser->arena, both, sizeof both)};
}

/* targets = name ("<" N ">")? ("," ...)* ";" */
void parse_targets(struct parser *parser, struct ptx_stmt *stmt)
{
    do {
        struct ptx_token name = parse_name(parser, "a label or a function");
        if (!parse_accept(parser, "<")) {
            push(parser, (struct ptx_operand){.symbol = scope_use(parser, name)});
            continue;
        }
        uint64_t count = parse_integer(parser, "a count");
        parse_expect(parser, ">");
        for (unsigned i = 0; i < count; i++)
            push(parser,
                 (struct ptx_operand){.symbol = scope_use(parser, parse_numbered_name(parser, name, i))});
    } while (parse_accept(parser, ","));
    parse_expect(parser, ";");
    stmt->operands = parse_pop_operands(parser, 0, &stmt->count);
}

static void push_text(struct parser *parser, const char *start, const char *end)
{
    if (start < end)
        push(parser, (struct ptx_operand){.kind = PTX_OPERAND_TEXT,
                                          .selector = arena_string(parser->arena, start, end - start)});
}

/* An unknown instruction's operands may have any syntax. They stay text, apart from the names in them. */
static void unknown_operands(struct parser *parser, struct ptx_stmt *stmt)
{
    const char *text = parser->consumed;
    while (!parse_at(parser, ";")) {
        if (parser->token.kind == PTX_TOKEN_END)
            parse_expected(parser, "';'");
        struct ptx_token token = parse_take(parser);
        if (!is_symbol_name(&token) || ptx_token_is(&token, "_"))
            continue;
        push_text(parser, text, token.text);
        push(parser, (struct ptx_operand){.symbol = scope_use(parser, token)});
        text = parser->consumed;
    }
    push_text(parser, text, parser->consumed);
    parse_take(parser);
    stmt->operands = parse_pop_operands(parser, 0, &stmt->count);
}

/* mnemonic = name modifier*; blanks may stand between them */
static const struct ptx_mnemonic *mnemonic(struct parser *parser)
{
    char text[MAX_MNEMONIC];
    size_t length = 0;
    if (!ptx_token_is_name(&parser->token) || parser->token.kind == PTX_TOKEN_REGISTER)
        parse_expected(parser, "an instruction");
    do {
        if (parser->token.length > sizeof text - length)
            PARSE_FAIL(parser, parser->token, "an instruction's name may not exceed %d bytes", MAX_MNEMONIC);
        struct ptx_token part = parse_take(parser);
        memcpy(text + length, part.text, part.length);
        length += part.length;
    } while (parser->token.kind == PTX_TOKEN_DIRECTIVE);
    return ptx_mnemonic_intern(parser->arena, &parser->mnemonics, text, length);
}

/* instruction = ("@" "!"? name)? mnemonic operands ";" */
void parse_instruction(struct parser *parser, struct ptx_stmt *stmt)
{
    if (parse_accept(parser, "@")) {
        stmt->guard_negated = parse_accept(parser, "!");
        stmt->guard = scope_use(parser, parse_name(parser, "a predicate"));
    }
    stmt->mnemonic = mnemonic(parser);
    if (stmt->mnemonic->opcode == PTX_OP_UNKNOWN)
        unknown_operands(parser, stmt);
    else
        stmt->operands = items(parser, stmt->mnemonic->opcode, ";", &stmt->count);
}
