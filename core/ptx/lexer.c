#include "core/ptx/lexer.h"

#include "core/ptx/mnemonic.h"

#include <locale.h>

/* <ctype.h> follows the host program's locale; PTX does not. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_word_char(char c)
{
    return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$';
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static unsigned digit_value(char c)
{
    if (is_digit(c))
        return c - '0';
    return is_one_of(c, "abcdefABCDEF") ? (c | 0x20) - 'a' + 10 : 16;
}

const char *ptx_token_kind_name(enum ptx_token_kind kind)
{
#define X(name, description) description,
    static const char *const names[] = {PTX_TOKEN_KINDS(X)};
#undef X
    return names[kind];
}

void ptx_lexer_start(struct ptx_lexer *lexer, const char *source, size_t length)
{
    const char *start = starts_with(source, "\xEF\xBB\xBF") ? source + 3 : source;
    *lexer = (struct ptx_lexer){.at = start, .end = source + length, .line_start = start, .line = 1};
}

static void advance(struct ptx_lexer *lexer)
{
    if (*lexer->at++ == '\n') {
        lexer->line++;
        lexer->line_start = lexer->at;
    }
}

static enum ptx_token_kind fail(struct ptx_token *token, const char *cause)
{
    token->error = cause;
    return PTX_TOKEN_ERROR;
}

/* As for ptxas, a carriage return alone does not end it. */
static enum ptx_token_kind line_comment(struct ptx_lexer *lexer, struct ptx_token *token)
{
    lexer->at += strcspn(lexer->at, "\n");
    lexer->at -= lexer->at[-1] == '\r';
    if (lexer->line == 1 && lexer->at + 1 >= lexer->end && memchr(token->text, '\r', lexer->at - token->text))
        return fail(token, "this comment takes the whole text, whose lines end in CR alone: use LF or CRLF");
    return PTX_TOKEN_COMMENT;
}

static enum ptx_token_kind block_comment(struct ptx_lexer *lexer, struct ptx_token *token)
{
    lexer->at += 2;
    while (lexer->at < lexer->end && !starts_with(lexer->at, "*/"))
        advance(lexer);
    if (lexer->at == lexer->end)
        return fail(token, "this comment never ends");
    lexer->at += 2;
    return PTX_TOKEN_COMMENT;
}

/* A backslash escapes nothing: "C:\dir\" is a whole string. */
static enum ptx_token_kind string(struct ptx_lexer *lexer, struct ptx_token *token)
{
    for (lexer->at++; *lexer->at != '"'; advance(lexer))
        if (!*lexer->at)
            return fail(token, "this string never ends");
    lexer->at++;
    return PTX_TOKEN_STRING;
}

static enum ptx_token_kind integer(struct ptx_lexer *lexer, struct ptx_token *token, unsigned base)
{
    const char *first = lexer->at;
    bool overflows = false;
    for (unsigned digit; (digit = digit_value(*lexer->at)) < base; lexer->at++)
        overflows |= __builtin_mul_overflow(token->bits, base, &token->bits) ||
                     __builtin_add_overflow(token->bits, digit, &token->bits);
    if (lexer->at == first)
        return fail(token, "this number has no digits");
    if (overflows)
        return fail(token, "this number does not fit in 64 bits");
    token->is_unsigned = *lexer->at == 'U' || token->bits > INT64_MAX;
    lexer->at += *lexer->at == 'U';
    return PTX_TOKEN_INTEGER;
}

static enum ptx_token_kind float_bits(struct ptx_lexer *lexer, struct ptx_token *token, bool is_double)
{
    const char *first = lexer->at;
    if (integer(lexer, token, 16) == PTX_TOKEN_ERROR || lexer->at - first != (is_double ? 16 : 8))
        return fail(token, is_double ? "0d takes 16 hexadecimal digits" : "0f takes 8 hexadecimal digits");
    return is_double ? PTX_TOKEN_F64 : PTX_TOKEN_F32;
}

static enum ptx_token_kind decimal_float(struct ptx_lexer *lexer, struct ptx_token *token)
{
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        return fail(token, "out of memory");
    char *end;
    double value = strtod_l(lexer->at, &end, plain);
    freelocale(plain);
    lexer->at = end;
    memcpy(&token->bits, &value, sizeof value);
    return PTX_TOKEN_F64;
}

static enum ptx_token_kind number_body(struct ptx_lexer *lexer, struct ptx_token *token)
{
    const char *at = lexer->at;
    if (at[0] == '0' && is_one_of(at[1], "xXbBfFdD")) {
        lexer->at += 2;
        if (is_one_of(at[1], "fFdD"))
            return float_bits(lexer, token, is_one_of(at[1], "dD"));
        return integer(lexer, token, is_one_of(at[1], "xX") ? 16 : 2);
    }
    while (is_digit(*at))
        at++;
    if (is_one_of(*at, ".eE"))
        return decimal_float(lexer, token);
    return integer(lexer, token, *lexer->at == '0' ? 8 : 10);
}

static enum ptx_token_kind number(struct ptx_lexer *lexer, struct ptx_token *token)
{
    enum ptx_token_kind kind = number_body(lexer, token);
    if (kind != PTX_TOKEN_ERROR && is_word_char(*lexer->at))
        return fail(token, "this number has a digit that its base does not allow");
    return kind;
}

/* A dot and a word, with its qualifiers: .L2::cache_hint */
static void skip_dotted_word(struct ptx_lexer *lexer)
{
    for (lexer->at++;; lexer->at += 2) {
        while (is_word_char(*lexer->at))
            lexer->at++;
        if (lexer->at[0] != ':' || lexer->at[1] != ':')
            return;
    }
}

static bool at_dotted_word(const struct ptx_lexer *lexer)
{
    return lexer->at[0] == '.' && is_word_char(lexer->at[1]);
}

static bool may_start_statement(const struct ptx_lexer *lexer)
{
    const struct ptx_token *previous = &lexer->previous;
    if (lexer->is_in_operands)
        return false;
    if (previous->kind == PTX_TOKEN_PUNCTUATION)
        return is_one_of(*previous->text, ";{}:");
    return previous->kind != PTX_TOKEN_DIRECTIVE;
}

static enum ptx_token_kind name(struct ptx_lexer *lexer, const struct ptx_token *token)
{
    do
        lexer->at++;
    while (is_word_char(*lexer->at));
    char following = lexer->at[strspn(lexer->at, " \t\r\n")];
    if (following == ':' && may_start_statement(lexer))
        return PTX_TOKEN_LABEL;
    if (*token->text == '%')
        return PTX_TOKEN_REGISTER;
    if (!may_start_statement(lexer) || is_one_of(following, ",}") ||
        !ptx_opcode_named(token->text, lexer->at - token->text))
        return PTX_TOKEN_IDENTIFIER;
    while (at_dotted_word(lexer))
        skip_dotted_word(lexer);
    return PTX_TOKEN_INSTRUCTION;
}

static enum ptx_token_kind punctuation(struct ptx_lexer *lexer, struct ptx_token *token)
{
    static const char pairs[][2] = {{'<', '<'}, {'>', '>'}, {'<', '='}, {'>', '='},
                                    {'=', '='}, {'!', '='}, {'&', '&'}, {'|', '|'}};
    const char *at = lexer->at++;
    if (!is_one_of(*at, ",;[]{}()+-*/%<>=!~&|^?:@"))
        return fail(token, "this character is not part of PTX");
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (at[0] == pairs[i][0] && at[1] == pairs[i][1])
            lexer->at++;
    return PTX_TOKEN_PUNCTUATION;
}

/* `.2d` continues a name or a modifier; anywhere else a dot and a digit start a number. */
static bool at_fraction(const struct ptx_lexer *lexer)
{
    bool follows_word = lexer->at > lexer->line_start && is_word_char(lexer->at[-1]);
    return lexer->at[0] == '.' && is_digit(lexer->at[1]) && !follows_word;
}

static enum ptx_token_kind scan(struct ptx_lexer *lexer, struct ptx_token *token)
{
    const char *at = lexer->at;
    if (at == lexer->end)
        return PTX_TOKEN_END;
    if (is_digit(*at) || at_fraction(lexer))
        return number(lexer, token);
    if (is_word_char(*at) || (*at == '%' && is_word_char(at[1])))
        return name(lexer, token);
    if (at_dotted_word(lexer)) {
        skip_dotted_word(lexer);
        return PTX_TOKEN_DIRECTIVE;
    }
    /* Line markers of the C preprocessor and @@DWARF lines say nothing that we use. */
    if ((at[0] == '/' && at[1] == '/') || *at == '#' || (at[0] == '@' && at[1] == '@'))
        return line_comment(lexer, token);
    if (at[0] == '/' && at[1] == '*')
        return block_comment(lexer, token);
    return *at == '"' ? string(lexer, token) : punctuation(lexer, token);
}

struct ptx_token ptx_lexer_next(struct ptx_lexer *lexer)
{
    while (*lexer->at == ' ' || (*lexer->at >= '\t' && *lexer->at <= '\r'))
        advance(lexer);
    struct ptx_token token = {
        .text = lexer->at, .line = lexer->line, .column = lexer->at - lexer->line_start + 1};
    token.kind = scan(lexer, &token);
    token.length = lexer->at - token.text;
    if (token.kind != PTX_TOKEN_COMMENT)
        lexer->previous = token;
    if (token.kind == PTX_TOKEN_INSTRUCTION || *token.text == ';')
        lexer->is_in_operands = token.kind == PTX_TOKEN_INSTRUCTION;
    return token;
}
