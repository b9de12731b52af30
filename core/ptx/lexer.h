/* PTX text as a stream of tokens. It allocates nothing. */
#pragma once

#include "core/base/util.h"

/* X(name, description) */
#define PTX_TOKEN_KINDS(X)        \
    X(END, "end")                 \
    X(ERROR, "error")             \
    X(COMMENT, "comment")         \
    X(DIRECTIVE, "directive")     \
    X(IDENTIFIER, "identifier")   \
    X(REGISTER, "register")       \
    X(INSTRUCTION, "instruction") \
    X(LABEL, "label")             \
    X(INTEGER, "integer")         \
    X(F32, "float32")             \
    X(F64, "float64")             \
    X(STRING, "string")           \
    X(PUNCTUATION, "punctuation")

/* PTX reserves no names in practice, so IDENTIFIER, REGISTER (starts with %), INSTRUCTION (a known opcode,
 * with the modifiers attached to it) and LABEL (stands before a colon) are all names to the parser. */
enum ptx_token_kind {
#define X(name, description) PTX_TOKEN_##name,
    PTX_TOKEN_KINDS(X)
#undef X
};

struct ptx_token {
    enum ptx_token_kind kind;
    const char *text; /* within the source */
    uint32_t length;
    uint32_t line, column; /* from 1; the column counts bytes */
    uint64_t bits;         /* of a number */
    bool is_unsigned;
    const char *error; /* the cause, for PTX_TOKEN_ERROR */
};

struct ptx_lexer {
    const char *at, *end, *line_start;
    uint32_t line;
    struct ptx_token previous; /* the last that was no comment */
    bool is_in_operands;
};

/* `source[length]` must be NUL. */
void ptx_lexer_start(struct ptx_lexer *lexer, const char *source, size_t length);
struct ptx_token ptx_lexer_next(struct ptx_lexer *lexer);
const char *ptx_token_kind_name(enum ptx_token_kind kind);

static inline bool ptx_token_is(const struct ptx_token *token, const char *text)
{
    return token->length == strlen(text) && memcmp(token->text, text, token->length) == 0;
}

static inline bool ptx_token_is_name(const struct ptx_token *token)
{
    return token->kind >= PTX_TOKEN_IDENTIFIER && token->kind <= PTX_TOKEN_LABEL;
}
