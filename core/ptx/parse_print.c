/* `// PRINTF` comments, between a function's statements. ptxas ignores them, so a bad one fails nothing. */
#include "core/ptx/parser.h"

#define KEYWORD "PRINTF"

struct reading {
    struct parser *parser;
    struct ptx_lexer lexer;
    VEC(struct ptx_operand) operands;
};

static void add_text(struct reading *reading, const char *text)
{
    VEC_PUSH(reading->parser->arena, reading->operands,
             (struct ptx_operand){.kind = PTX_OPERAND_TEXT, .selector = text});
}

/* Each of these gives what is wrong, or NULL. */

/* format = '"' (character | "\" character)* '"' */
static const char *format(struct reading *reading, const char **at)
{
    static const char escapes[] = "nt\\\"", meanings[] = "\n\t\\\"";
    const char *in = *at;
    char *text = arena_alloc(reading->parser->arena, strlen(in) + 1, 1), *out = text;
    if (*in != '"')
        return "expected a format in double quotes";
    for (in++; *in != '"'; in++) {
        const char *escape = in[0] == '\\' && in[1] ? strchr(escapes, in[1]) : NULL;
        if (!*in)
            return "the format has no closing quote";
        if (*in == '\\' && !escape)
            return "a backslash may only come before n, t, a quote or another";
        *out++ = *(escape ? &meanings[escape - escapes] : in);
        in += escape != NULL;
    }
    add_text(reading, text);
    *at = in + 1;
    return NULL;
}

static bool accept(struct reading *reading, enum ptx_token_kind kind, struct ptx_token *token)
{
    struct ptx_lexer ahead = reading->lexer;
    *token = ptx_lexer_next(&ahead);
    if (token->kind == kind)
        reading->lexer = ahead;
    return token->kind == kind;
}

/* value = register selector? */
static const char *value(struct reading *reading)
{
    struct arena *arena = reading->parser->arena;
    struct ptx_token name = ptx_lexer_next(&reading->lexer), selector;
    if (!ptx_token_is_name(&name))
        return "expected a register after the comma";
    struct ptx_operand operand = {.symbol = scope_use(reading->parser, name)};
    if (operand.symbol->kind != PTX_SYM_REGISTER && operand.symbol->kind != PTX_SYM_SPECIAL)
        return arena_format(arena, "%s is not a register that is declared there", operand.symbol->name);
    if (accept(reading, PTX_TOKEN_DIRECTIVE, &selector))
        operand.selector = arena_string(arena, selector.text, selector.length);
    VEC_PUSH(arena, reading->operands, operand);
    return NULL;
}

/* print = "PRINTF" (format ("," value)*)? ";"? comment?, from after the keyword */
static const char *print(struct reading *reading, const char *at)
{
    at += strspn(at, " \t");
    const char *problem = *at ? format(reading, &at) : NULL;
    ptx_lexer_start(&reading->lexer, at, strlen(at));
    while (!problem) {
        struct ptx_token token = ptx_lexer_next(&reading->lexer);
        if (token.kind == PTX_TOKEN_END)
            break;
        if (token.kind != PTX_TOKEN_COMMENT && !ptx_token_is(&token, ";"))
            problem = ptx_token_is(&token, ",") ? value(reading) : "expected a comma before each value";
    }
    return problem;
}

static void comment(struct parser *parser, struct ptx_token token)
{
    const char *text = arena_string(parser->arena, token.text, token.length);
    if (!starts_with(text, "//"))
        return;
    text += 2 + strspn(text + 2, " \t");
    if (!starts_with(text, KEYWORD) || !strchr(" \t\"", text[strlen(KEYWORD)]))
        return;
    struct reading reading = {.parser = parser};
    const char *problem = print(&reading, text + strlen(KEYWORD));
    if (problem) {
        reading.operands.count = 0;
        add_text(&reading, problem);
        reading.operands.items->negated = true;
    }
    struct ptx_stmt *stmt = parse_begin_stmt(parser, PTX_STMT_PRINT);
    stmt->line = token.line;
    stmt->column = token.column;
    stmt->text = (struct ptx_span){token.text, token.length};
    stmt->operands = reading.operands.items;
    stmt->count = reading.operands.count;
    parse_end_stmt(parser, stmt);
}

void parse_print_comments(struct parser *parser)
{
    struct ptx_lexer behind = parser->before_comments;
    const char *end = parser->token.text;
    if (!memmem(behind.at, end - behind.at, KEYWORD, strlen(KEYWORD)))
        return;
    for (struct ptx_token token; (token = ptx_lexer_next(&behind)).text < end;)
        comment(parser, token);
}
