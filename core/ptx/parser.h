/* What the parser's files share. Every function here leaves through arena_fail() on bad input. */
#pragma once

#include "core/ptx/ir.h"
#include "core/ptx/lexer.h"

struct scope {
    struct scope *outer;
    struct map names;  /* to struct ptx_symbol */
    struct map ranges; /* from the `%r` of `%r<9>` to struct register_range */
};

struct parser {
    struct ptx_module *module;
    struct arena *arena;
    struct ptx_lexer lexer, before_comments; /* the second stands at `consumed` */
    struct ptx_token token;                  /* the next one */
    const char *consumed;                    /* the end of the one before it */
    unsigned depth;
    bool is_tolerant;
    unsigned syntax_faults;
    struct ptx_function *function;        /* being parsed, or NULL */
    struct scope *scope, *function_scope; /* NULL at module scope */
    VEC(struct scope *) opened;           /* the function's inner scopes, in order */
    const struct ptx_loc *loc;
    struct map locs, callees, call_sites; /* see parse_lines.c */
    struct map mnemonics, specials;
    VEC(struct ptx_operand) operands; /* a stack of those in unfinished lists */
};

/* parse_tokens.c */
#define PARSE_FAIL(parser, at, ...) arena_fail((parser)->arena, (at).line, (at).column, __VA_ARGS__)
_Noreturn void parse_expected(struct parser *parser, const char *what);
struct ptx_token parse_take(struct parser *parser);
struct ptx_token parse_peek(const struct parser *parser); /* the token after the next */
bool parse_accept(struct parser *parser, const char *text);
void parse_expect(struct parser *parser, const char *text);
struct ptx_token parse_name(struct parser *parser, const char *what);
uint64_t parse_integer(struct parser *parser, const char *what);
void parse_skip_braces(struct parser *parser);
void parse_skip_statement(struct parser *parser);
void parse_descend(struct parser *parser); /* pairs with `depth--` */
struct ptx_stmt *parse_begin_stmt(struct parser *parser, enum ptx_stmt_kind kind);
void parse_end_stmt(struct parser *parser, struct ptx_stmt *stmt);

static inline bool parse_at(const struct parser *parser, const char *text)
{
    return ptx_token_is(&parser->token, text);
}

/* parse_recover.c: only a tolerant parser comes back from a fault. */
void parse_duplicate(struct parser *parser, struct ptx_token name, enum ptx_symbol_kind kind,
                     const char *verb);
/* Parses one statement or item with `rule`, or else skips it. */
void parse_or_skip(struct parser *parser, void (*rule)(struct parser *parser));

/* parse_scope.c */
void scope_open(struct parser *parser);
struct ptx_symbol *scope_find(struct parser *parser, const char *name, size_t length);
/* A symbol for any name: a label may be used before it is defined. */
struct ptx_symbol *scope_use(struct parser *parser, struct ptx_token name);
struct ptx_symbol *scope_declare(struct parser *parser, struct ptx_token name, enum ptx_symbol_kind kind);
void scope_declare_range(struct parser *parser, struct ptx_token prefix, uint64_t count, enum ptx_type type,
                         uint8_t vector);
void scope_resolve_labels(struct parser *parser);

/* parse_constant.c: an operand of kind INTEGER, F32 or F64. */
struct ptx_operand parse_constant(struct parser *parser);
int64_t parse_offset(struct parser *parser); /* an optional `+ constant` or `- constant` */
uint64_t parse_constant_integer(struct parser *parser, const char *what);

/* parse_declaration.c */
/* The `name7` of `name<N>`. */
struct ptx_token parse_numbered_name(struct parser *parser, struct ptx_token prefix, unsigned number);
bool parse_at_declaration(const struct parser *parser);
enum ptx_linkage parse_linkage(struct parser *parser);
bool parse_attribute_list(struct parser *parser); /* whether it holds .managed */
void parse_declaration(struct parser *parser, struct ptx_stmt *stmt, enum ptx_linkage linkage);
struct ptx_symbol *parse_parameter(struct parser *parser);

/* parse_initialiser.c: a first dimension of 0 is taken from the initialiser. */
void parse_initialiser(struct parser *parser, struct ptx_symbol *symbol, const uint64_t *dimensions,
                       unsigned rank);

/* parse_lines.c */
void parse_loc(struct parser *parser);
void parse_settle_inlined_calls(struct parser *parser); /* once a function's body is whole */

/* parse_print.c: adds a statement for each one that stands just before the next token. */
void parse_print_comments(struct parser *parser);

/* parse_instruction.c */
void parse_instruction(struct parser *parser, struct ptx_stmt *stmt);
void parse_targets(struct parser *parser, struct ptx_stmt *stmt);
/* Takes the operands above `base` off the parser's stack. */
struct ptx_operand *parse_pop_operands(struct parser *parser, uint32_t base, uint32_t *count);
