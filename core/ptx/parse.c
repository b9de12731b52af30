/* Modules, functions and the statements that are not instructions or declarations. */
#include "core/ptx/parser.h"

static void statements(struct parser *parser);
static void inner_prototype(struct parser *parser, struct ptx_stmt *stmt, enum ptx_linkage linkage);

static bool is_octal(char c)
{
    return c >= '0' && c <= '7';
}

/* Compilers write bytes outside ASCII as three octal digits. */
static const char *unquote(struct parser *parser)
{
    if (parser->token.kind != PTX_TOKEN_STRING)
        parse_expected(parser, "a file name in quotes");
    struct ptx_token token = parse_take(parser);
    char *text = arena_alloc(parser->arena, token.length, 1), *out = text;
    for (const char *in = token.text + 1; in < token.text + token.length - 1; in++) {
        if (in[0] == '\\' && is_octal(in[1]) && is_octal(in[2]) && is_octal(in[3])) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else {
            in += in[0] == '\\' && in[1] == '\\';
            *out++ = *in;
        }
    }
    return text;
}

/* file = ".file" N directory? path ("," timestamp "," size)? */
static void file(struct parser *parser)
{
    struct ptx_file entry = {.number = parse_integer(parser, "a file number")};
    entry.path = unquote(parser);
    if (parser->token.kind == PTX_TOKEN_STRING) {
        const char *name = unquote(parser);
        entry.path = *name == '/' ? name : arena_format(parser->arena, "%s/%s", entry.path, name);
    }
    while (parse_accept(parser, ","))
        parse_integer(parser, "a timestamp or a size");
    VEC_PUSH(parser->arena, parser->module->files, entry);
}

/* section = ".section" name "{" ... "}" */
static void section(struct parser *parser)
{
    while (parser->token.kind == PTX_TOKEN_DIRECTIVE || ptx_token_is_name(&parser->token))
        parse_take(parser);
    parse_skip_braces(parser);
}

static void version(struct parser *parser)
{
    const char *text = parser->token.text;
    char *dot;
    unsigned long major = strtoul(text, &dot, 10);
    if (parser->token.kind != PTX_TOKEN_F64 || *dot != '.' || dot + 2 != text + parser->token.length)
        parse_expected(parser, "a version such as 8.0");
    parser->module->version = major * 10 + (dot[1] - '0');
    parse_take(parser);
}

static void target(struct parser *parser)
{
    do {
        struct ptx_token name = parse_name(parser, "a target such as sm_90");
        parser->module->is_debug |= ptx_token_is(&name, "debug");
        if (!starts_with(name.text, "sm_") && !starts_with(name.text, "compute_"))
            continue;
        char *suffix;
        parser->module->target = strtoul(strchr(name.text, '_') + 1, &suffix, 10);
        if (suffix < name.text + name.length)
            parser->module->target_suffix = *suffix;
    } while (parse_accept(parser, ","));
}

static void address_size(struct parser *parser)
{
    struct ptx_token at = parser->token;
    uint64_t bits = parse_integer(parser, "32 or 64");
    if (bits != 32 && bits != 64)
        PARSE_FAIL(parser, at, "the address size must be 32 or 64");
    parser->module->address_size = bits;
}

static struct ptx_function *declared_function(struct parser *parser)
{
    struct ptx_token name = parse_name(parser, "a function");
    struct ptx_symbol *symbol = scope_find(parser, name.text, name.length);
    if (!symbol || symbol->kind != PTX_SYM_FUNCTION)
        PARSE_FAIL(parser, name, "'%.*s' is not a declared function", (int)name.length, name.text);
    return symbol->function;
}

/* alias = ".alias" name "," name ";" */
static void alias(struct parser *parser)
{
    struct ptx_function *other_name = declared_function(parser);
    parse_expect(parser, ",");
    other_name->alias_of = declared_function(parser);
    parse_expect(parser, ";");
}

static const struct {
    const char *spelling;
    enum ptx_stmt_kind kind;
    void (*parse)(struct parser *parser);
} directives[] = {
    {".loc", PTX_STMT_DEBUG, parse_loc},   {".file", PTX_STMT_DEBUG, file},
    {".section", PTX_STMT_DEBUG, section}, {".version", PTX_STMT_HEADER, version},
    {".target", PTX_STMT_HEADER, target},  {".address_size", PTX_STMT_HEADER, address_size},
    {".alias", PTX_STMT_DIRECTIVE, alias}, {".pragma", PTX_STMT_DIRECTIVE, parse_skip_statement},
};

static bool directive(struct parser *parser, struct ptx_stmt *stmt)
{
    for (size_t i = 0; i < COUNT_OF(directives); i++) {
        if (parse_accept(parser, directives[i].spelling)) {
            stmt->kind = directives[i].kind;
            directives[i].parse(parser);
            return true;
        }
    }
    return false;
}

/* labelled = name ":" ((".branchtargets" | ".calltargets") names ";" | ".callprototype" ... ";")? */
static void labelled(struct parser *parser, struct ptx_stmt *stmt)
{
    stmt->kind = PTX_STMT_LABEL;
    stmt->symbol = scope_declare(parser, parse_take(parser), PTX_SYM_LABEL);
    stmt->symbol->label = stmt;
    parse_expect(parser, ":");
    struct ptx_token following = parser->token;
    if (parse_accept(parser, ".branchtargets") || parse_accept(parser, ".calltargets")) {
        stmt->kind = PTX_STMT_TARGETS;
        parse_targets(parser, stmt);
        stmt->text = (struct ptx_span){following.text, following.length};
    } else if (parse_accept(parser, ".callprototype")) {
        stmt->kind = PTX_STMT_PROTOTYPE;
        stmt->text.start = following.text;
        parse_skip_statement(parser);
    }
}

static bool at_label(const struct parser *parser)
{
    if (parser->token.kind == PTX_TOKEN_LABEL)
        return true;
    if (!ptx_token_is_name(&parser->token) || parser->token.kind == PTX_TOKEN_INSTRUCTION)
        return false;
    struct ptx_token following = parse_peek(parser);
    return ptx_token_is(&following, ":");
}

static void brace(struct parser *parser, enum ptx_stmt_kind kind)
{
    struct ptx_stmt *stmt = parse_begin_stmt(parser, kind);
    parse_expect(parser, kind == PTX_STMT_OPEN ? "{" : "}");
    parse_end_stmt(parser, stmt);
}

/* block = "{" statements "}" */
static void block(struct parser *parser)
{
    parse_descend(parser);
    brace(parser, PTX_STMT_OPEN);
    scope_open(parser);
    VEC_PUSH(parser->arena, parser->opened, parser->scope);
    statements(parser);
    parser->scope = parser->scope->outer;
    brace(parser, PTX_STMT_CLOSE);
    parser->depth--;
}

/* statement = labelled | instruction | directive | linkage? (prototype | declaration) */
static void statement(struct parser *parser)
{
    struct ptx_stmt *stmt = parse_begin_stmt(parser, PTX_STMT_INSTR);
    if (at_label(parser)) {
        labelled(parser, stmt);
    } else if (parser->token.kind != PTX_TOKEN_DIRECTIVE) {
        parse_instruction(parser, stmt);
    } else if (!directive(parser, stmt)) {
        enum ptx_linkage linkage = parse_linkage(parser);
        if (parse_at(parser, ".func")) {
            inner_prototype(parser, stmt, linkage);
            return;
        }
        parse_declaration(parser, stmt, linkage);
    }
    parse_end_stmt(parser, stmt);
}

static void statements(struct parser *parser)
{
    parse_print_comments(parser);
    while (!parse_at(parser, "}") && parser->token.kind != PTX_TOKEN_END) {
        if (parse_at(parser, "{"))
            block(parser);
        else if (!parse_accept(parser, ";"))
            parse_or_skip(parser, statement);
        parse_print_comments(parser);
    }
}

/* parameters = ("(" (parameter ("," parameter)*)? ")")? */
static void parameters(struct parser *parser, ptx_symbols *list)
{
    if (!parse_accept(parser, "(") || parse_accept(parser, ")"))
        return;
    do {
        struct ptx_symbol *parameter = parse_parameter(parser);
        VEC_PUSH(parser->arena, *list, parameter);
    } while (parse_accept(parser, ","));
    parse_expect(parser, ")");
}

/* attribute = directive (N ("," N)*)? | ".pragma" strings ";" */
static void attribute(struct parser *parser)
{
    struct ptx_token name = parse_take(parser);
    struct ptx_attribute found = {.name = arena_string(parser->arena, name.text + 1, name.length - 1)};
    if (ptx_token_is(&name, ".pragma")) {
        const char *start = parser->token.text;
        parse_skip_statement(parser);
        found.string = arena_string(parser->arena, start, parser->consumed - 1 - start);
    } else if (parser->token.kind == PTX_TOKEN_INTEGER) {
        do
            found.values[found.count++] = parse_integer(parser, "a number");
        while (found.count < COUNT_OF(found.values) && parse_accept(parser, ","));
    }
    VEC_PUSH(parser->arena, parser->function->attributes, found);
}

static bool at_attribute(const struct parser *parser)
{
    static const char *const item_starts[] = {".visible", ".extern", ".weak", ".entry", ".func", ".file"};
    for (size_t i = 0; i < COUNT_OF(item_starts); i++)
        if (parse_at(parser, item_starts[i]))
            return false;
    return parser->token.kind == PTX_TOKEN_DIRECTIVE && !parse_at_declaration(parser);
}

/* Makes `parsed` what its name stands for, unless it only declares a known function again. */
static void name_function(struct parser *parser, struct ptx_function *parsed, struct ptx_token name)
{
    struct scope *own = parser->scope;
    parser->scope = parser->function_scope = NULL;
    struct ptx_symbol *symbol = parsed->symbol = scope_declare(parser, name, PTX_SYM_FUNCTION);
    parser->scope = parser->function_scope = own;
    if (!symbol->function) {
        symbol->function = parsed;
        symbol->index = parser->module->functions.count;
        VEC_PUSH(parser->arena, parser->module->functions, parsed);
    } else if (parsed->is_defined) {
        if (symbol->function->is_defined) {
            parse_duplicate(parser, name, PTX_SYM_FUNCTION, "defined");
            VEC_PUSH(parser->arena, parser->module->functions, parsed);
            return;
        }
        /* Aliases may already point at the declared function, so the definition moves into it. */
        *symbol->function = *parsed;
        parser->function = symbol->function;
    }
}

static void adopt(struct ptx_function *function, ptx_symbols list)
{
    VEC_EACH (symbol, list)
        if ((*symbol)->kind == PTX_SYM_VARIABLE)
            (*symbol)->variable->owner = function;
}

static void body(struct parser *parser)
{
    adopt(parser->function, parser->function->results);
    adopt(parser->function, parser->function->parameters);
    parse_expect(parser, "{");
    statements(parser);
    parse_expect(parser, "}");
    scope_resolve_labels(parser);
    parse_settle_inlined_calls(parser);
}

/* signature = (".entry" | ".func" parameters) name parameters attribute* */
static struct ptx_function *signature(struct parser *parser, struct ptx_stmt *stmt, enum ptx_linkage linkage)
{
    struct ptx_function *parsed = parser->function = ARENA_NEW(parser->arena, struct ptx_function);
    parsed->start = stmt->text.start;
    parsed->linkage = linkage;
    parsed->is_kernel = parse_at(parser, ".entry");
    parse_take(parser);
    scope_open(parser);
    parser->function_scope = parser->scope;
    if (parse_accept(parser, ".attribute"))
        parse_attribute_list(parser);
    if (!parsed->is_kernel)
        parameters(parser, &parsed->results);
    struct ptx_token name = parse_name(parser, "a function's name");
    parameters(parser, &parsed->parameters);
    while (at_attribute(parser))
        attribute(parser);

    parsed->is_defined = parse_at(parser, "{");
    name_function(parser, parsed, name);
    stmt->kind = PTX_STMT_FUNCTION;
    stmt->symbol = parsed->symbol;
    return parsed;
}

/* prototype = signature ";", within a body, as inline assembly has them. The name is the module's all the
 * same. A copy of the body needs one that is .extern; any other is declared again by its definition. */
static void inner_prototype(struct parser *parser, struct ptx_stmt *stmt, enum ptx_linkage linkage)
{
    struct ptx_function *outer = parser->function;
    struct scope *scope = parser->scope, *function_scope = parser->function_scope;
    signature(parser, stmt, linkage);
    parse_expect(parser, ";");
    if (linkage == PTX_EXTERN)
        stmt->kind = PTX_STMT_DIRECTIVE;
    parser->function = linkage == PTX_EXTERN ? outer : NULL;
    parse_end_stmt(parser, stmt);
    parser->function = outer;
    parser->scope = scope;
    parser->function_scope = function_scope;
}

/* function = signature (";" | body) */
static void function(struct parser *parser, struct ptx_stmt *stmt, enum ptx_linkage linkage)
{
    if (signature(parser, stmt, linkage)->is_defined) {
        stmt->text.start = NULL;
        body(parser);
    } else if (parser->token.kind != PTX_TOKEN_DIRECTIVE) {
        parse_expect(parser, ";");
    }
    parser->function = NULL;
    parser->scope = parser->function_scope = NULL;
    parser->loc = NULL;
}

/* item = directive | linkage? (function | declaration) */
static void item(struct parser *parser)
{
    struct ptx_stmt *stmt = parse_begin_stmt(parser, PTX_STMT_DIRECTIVE);
    if (!directive(parser, stmt)) {
        enum ptx_linkage linkage = parse_linkage(parser);
        if (parse_at(parser, ".entry") || parse_at(parser, ".func"))
            function(parser, stmt, linkage);
        else if (parse_at_declaration(parser))
            parse_declaration(parser, stmt, linkage);
        else
            parse_expected(parser, "a directive, a variable or a function");
    }
    parse_end_stmt(parser, stmt);
}

/* header = ".version" ... ".target" ... */
static void header(struct parser *parser)
{
    if (!parse_at(parser, ".version"))
        parse_expected(parser, "'.version'");
    item(parser);
    if (!parse_at(parser, ".target"))
        parse_expected(parser, "'.target'");
}

/* module = header item* */
static void module(void *context)
{
    struct parser *parser = context;
    struct ptx_span *source = &parser->module->source;
    source->start = arena_string(parser->arena, source->start, source->length);
    ptx_lexer_start(&parser->lexer, source->start, source->length);
    parser->token.text = source->start;
    parse_take(parser);
    if (!parser->is_tolerant)
        header(parser);
    while (parser->token.kind != PTX_TOKEN_END)
        if (!parse_accept(parser, ";"))
            parse_or_skip(parser, item);
}

static struct ptx_module *parse(const char *source, size_t length, bool is_tolerant, struct diag *diag)
{
    struct ptx_module *parsed = calloc(1, sizeof *parsed);
    if (!parsed) {
        diag_fail(diag, "out of memory");
        return NULL;
    }
    while (length && !source[length - 1])
        length--;
    parsed->source = (struct ptx_span){source, length};
    parsed->address_size = 64; /* what ptxas takes on a 64-bit host */
    struct parser parser = {.module = parsed, .arena = &parsed->arena, .is_tolerant = is_tolerant};
    if (arena_run(parser.arena, module, &parser, diag))
        return parsed;
    ptx_module_free(parsed);
    return NULL;
}

struct ptx_module *ptx_parse(const char *source, size_t length, struct diag *diag)
{
    return parse(source, length, false, diag);
}

struct ptx_module *ptx_parse_tolerantly(const char *source, size_t length, struct diag *diag)
{
    return parse(source, length, true, diag);
}
