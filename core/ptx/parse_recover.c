/* How a tolerant parser goes on after a fault. */
#include "core/ptx/parser.h"

/* Text with more than this is hardly PTX. */
enum { MAX_SYNTAX_FAULTS = 20 };

static void note_fault(struct parser *parser, enum ptx_fault_kind kind, const struct diag *diag)
{
    VEC_PUSH(parser->arena, parser->module->faults,
             (struct ptx_fault){kind, *diag, parser->loc, parser->function});
}

void parse_duplicate(struct parser *parser, struct ptx_token name, enum ptx_symbol_kind kind,
                     const char *verb)
{
    struct diag diag;
    diag_fail(&diag, "'%.*s' is already %s", (int)name.length, name.text, verb);
    if (!parser->is_tolerant)
        PARSE_FAIL(parser, name, "%s", diag.message);
    diag.line = name.line;
    diag.column = name.column;
    note_fault(parser, kind == PTX_SYM_LABEL ? PTX_FAULT_DUPLICATE_LABEL : PTX_FAULT_DUPLICATE_NAME, &diag);
}

static void advance(struct parser *parser)
{
    parser->lexer.at += !parser->token.length;
    parser->before_comments = parser->lexer;
    do
        parser->token = ptx_lexer_next(&parser->lexer);
    while (parser->token.kind == PTX_TOKEN_COMMENT);
}

static bool ends_with_its_line(const struct parser *parser)
{
    static const char *const directives[] = {".version", ".target", ".address_size", ".file", ".loc"};
    for (size_t i = 0; i < COUNT_OF(directives); i++)
        if (parse_at(parser, directives[i]))
            return true;
    return parser->token.kind != PTX_TOKEN_DIRECTIVE && !parser->function;
}

/* From a statement's start to past its semicolon, or a function's last brace. */
static void skip(struct parser *parser)
{
    uint32_t last_line = ends_with_its_line(parser) ? parser->token.line : UINT32_MAX;
    for (int open = 0; parser->token.kind != PTX_TOKEN_END && parser->token.line <= last_line;) {
        bool closes = parse_at(parser, "}");
        open += parse_at(parser, "{") - closes;
        if (parser->function && open < 0)
            return;
        bool is_last =
            parser->function ? parse_at(parser, ";") : open <= 0 && (closes || parse_at(parser, ";"));
        advance(parser);
        if (is_last)
            return;
    }
}

struct attempt {
    struct parser *parser;
    void (*rule)(struct parser *parser);
};

static void try_rule(void *context)
{
    const struct attempt *attempt = context;
    attempt->rule(attempt->parser);
}

static void go_back(struct parser *parser, const struct parser *start)
{
    parser->lexer = start->lexer;
    parser->before_comments = start->before_comments;
    parser->token = start->token;
    parser->depth = start->depth;
    parser->function = start->function;
    parser->scope = start->scope;
    parser->function_scope = start->function_scope;
    parser->operands.count = 0;
    if (!start->function)
        parser->opened.count = 0;
}

void parse_or_skip(struct parser *parser, void (*rule)(struct parser *parser))
{
    if (!parser->is_tolerant) {
        rule(parser);
        return;
    }
    struct parser start = *parser;
    struct diag diag;
    if (arena_run(parser->arena, try_rule, &(struct attempt){parser, rule}, &diag))
        return;
    if (!diag.line)
        arena_fail(parser->arena, 0, 0, "%s", diag.message);
    if (parser->syntax_faults++ < MAX_SYNTAX_FAULTS)
        note_fault(parser, PTX_FAULT_SYNTAX, &diag);
    if (parser->function)
        parser->function->is_damaged = true;
    if (start.function)
        start.function->is_damaged = true;
    go_back(parser, &start);
    do
        skip(parser);
    while (parser->syntax_faults >= MAX_SYNTAX_FAULTS && !parser->function &&
           parser->token.kind != PTX_TOKEN_END);
}
