/* The parser's view of the token stream. */
#include "core/ptx/parser.h"

enum { MAX_DEPTH = 256, SHOWN_BYTES = 40 };

static struct ptx_token next_significant(struct ptx_lexer *lexer)
{
    struct ptx_token token;
    do
        token = ptx_lexer_next(lexer);
    while (token.kind == PTX_TOKEN_COMMENT);
    return token;
}

void parse_expected(struct parser *parser, const char *what)
{
    struct ptx_token token = parser->token;
    if (token.kind == PTX_TOKEN_ERROR)
        PARSE_FAIL(parser, token, "%s", token.error);
    if (token.kind == PTX_TOKEN_END)
        PARSE_FAIL(parser, token, "expected %s, but the text ends", what);
    PARSE_FAIL(parser, token, "expected %s, found '%.*s'", what,
               token.length < SHOWN_BYTES ? (int)token.length : SHOWN_BYTES, token.text);
}

struct ptx_token parse_take(struct parser *parser)
{
    struct ptx_token taken = parser->token;
    if (taken.kind == PTX_TOKEN_ERROR)
        PARSE_FAIL(parser, taken, "%s", taken.error);
    parser->consumed = taken.text + taken.length;
    parser->before_comments = parser->lexer;
    parser->token = next_significant(&parser->lexer);
    /* A tolerant parser fails later, as part of the statement that the token is in. */
    if (parser->token.kind == PTX_TOKEN_ERROR && !parser->is_tolerant)
        PARSE_FAIL(parser, parser->token, "%s", parser->token.error);
    return taken;
}

struct ptx_token parse_peek(const struct parser *parser)
{
    struct ptx_lexer ahead = parser->lexer;
    return next_significant(&ahead);
}

bool parse_accept(struct parser *parser, const char *text)
{
    if (!parse_at(parser, text))
        return false;
    parse_take(parser);
    return true;
}

void parse_expect(struct parser *parser, const char *text)
{
    if (!parse_accept(parser, text))
        parse_expected(parser, arena_format(parser->arena, "'%s'", text));
}

struct ptx_token parse_name(struct parser *parser, const char *what)
{
    if (!ptx_token_is_name(&parser->token))
        parse_expected(parser, what);
    return parse_take(parser);
}

uint64_t parse_integer(struct parser *parser, const char *what)
{
    if (parser->token.kind != PTX_TOKEN_INTEGER)
        parse_expected(parser, what);
    return parse_take(parser).bits;
}

void parse_skip_braces(struct parser *parser)
{
    parse_expect(parser, "{");
    for (size_t open = 1; open; parse_take(parser)) {
        if (parser->token.kind == PTX_TOKEN_END)
            parse_expected(parser, "'}'");
        open += parse_at(parser, "{");
        open -= parse_at(parser, "}");
    }
}

void parse_skip_statement(struct parser *parser)
{
    while (!parse_accept(parser, ";")) {
        if (parser->token.kind == PTX_TOKEN_END)
            parse_expected(parser, "';'");
        parse_take(parser);
    }
}

void parse_descend(struct parser *parser)
{
    if (++parser->depth > MAX_DEPTH)
        PARSE_FAIL(parser, parser->token, "nested more than %d deep", MAX_DEPTH);
}

struct ptx_stmt *parse_begin_stmt(struct parser *parser, enum ptx_stmt_kind kind)
{
    struct ptx_stmt *stmt = ARENA_NEW(parser->arena, struct ptx_stmt);
    stmt->kind = kind;
    stmt->line = parser->token.line;
    stmt->column = parser->token.column;
    stmt->loc = parser->loc;
    stmt->text.start = parser->token.text;
    return stmt;
}

void parse_end_stmt(struct parser *parser, struct ptx_stmt *stmt)
{
    if (stmt->text.start && !stmt->text.length)
        stmt->text.length = parser->consumed - stmt->text.start;
    ptx_list_insert(parser->function ? &parser->function->body : &parser->module->items, NULL, stmt);
}
