#include "core/breaks/condition.h"

#include "core/session/word_list.h"

#include <ctype.h>
#include <errno.h>
#include <locale.h>

struct parser {
    struct condition *condition;
    const char *at;
    enum condition_scope scope;
    unsigned depth;
    struct diag *diag;
};

static bool take(struct parser *parser, const char *token)
{
    while (isspace((unsigned char)*parser->at))
        parser->at++;
    bool is_there = starts_with(parser->at, token);
    parser->at += is_there ? strlen(token) : 0;
    return is_there;
}

static bool expected(const struct parser *parser, const char *what)
{
    return *parser->at ? diag_fail(parser->diag, "the condition needs %s at `%.40s`", what, parser->at)
                       : diag_fail(parser->diag, "the condition needs %s at its end", what);
}

static bool add_step(struct parser *parser, struct condition_step step)
{
    if (parser->condition->count == MAX_CONDITION_STEPS)
        return diag_fail(parser->diag, "the condition has more than %d comparisons and operators",
                         MAX_CONDITION_STEPS);
    parser->condition->steps[parser->condition->count++] = step;
    return true;
}

static bool is_name_character(char c)
{
    return isalnum((unsigned char)c) || (c && strchr("_$%.", c));
}

/* The program's locale may have a decimal comma. */
static double read_real(const char *text, char **end)
{
    locale_t plain = newlocale(LC_NUMERIC_MASK, "C", NULL);
    double real = plain ? strtod_l(text, end, plain) : strtod(text, end);
    if (plain)
        freelocale(plain);
    return real;
}

static bool take_number(struct parser *parser, uint16_t *kind, uint64_t *term)
{
    char *integer_end, *end;
    const char *digits = parser->at + (*parser->at == '-');
    double real = read_real(parser->at, &end);
    errno = 0;
    int64_t integer = strtoll(parser->at, &integer_end,
                              digits[0] == '0' && tolower((unsigned char)digits[1]) == 'x' ? 16 : 10);
    bool is_integer = integer_end == end && !errno;
    if (end == parser->at)
        return false;
    end += !is_integer && *end == 'f' && !isalpha((unsigned char)end[-1]);
    if (is_name_character(*end))
        return false;
    *kind = is_integer ? TERM_INTEGER : TERM_REAL;
    memcpy(term, is_integer ? (void *)&integer : (void *)&real, sizeof *term);
    parser->at = end;
    return true;
}

static bool is_built_in(struct word name, uint16_t *kind, uint64_t *term)
{
    static const struct {
        const char *name;
        enum term_kind kind;
    } known[] = {{"launch", TERM_LAUNCH}, {"hits", TERM_HITS},        {"hit", TERM_HITS},
                 {"block", TERM_BLOCK},   {"blockIdx", TERM_BLOCK},   {"%ctaid", TERM_BLOCK},
                 {"thread", TERM_THREAD}, {"threadIdx", TERM_THREAD}, {"%tid", TERM_THREAD}};
    int axis = name.length > 2 && name.start[name.length - 2] == '.'
                   ? tolower((unsigned char)name.start[name.length - 1]) - 'x'
                   : -1;
    bool has_axis = axis >= 0 && axis < 3;
    name.length -= has_axis ? 2 : 0;
    for (size_t i = 0; i < COUNT_OF(known); i++) {
        if (word_is(name, known[i].name) && has_axis == (known[i].kind < TERM_LAUNCH)) {
            *kind = known[i].kind;
            *term = has_axis ? axis : 0;
            return true;
        }
    }
    return false;
}

static bool place_name(struct parser *parser, struct word name, uint64_t *place)
{
    struct value_names *values = &parser->condition->values;
    for (*place = 0; *place < values->count; ++*place)
        if (strlen(values->names[*place]) == name.length &&
            !memcmp(values->names[*place], name.start, name.length))
            return true;
    if (values->count == MAX_CONDITION_NAMES || name.length > LONGEST_VALUE_NAME)
        return diag_fail(parser->diag,
                         "a condition may have %d registers or variables, with names of %d characters",
                         MAX_CONDITION_NAMES, LONGEST_VALUE_NAME);
    memcpy(values->names[values->count++], name.start, name.length);
    return true;
}

/* term = number | name */
static bool parse_term(struct parser *parser, uint16_t *kind, uint64_t *term)
{
    static const char *const known[] = {
        [SCOPE_LAUNCH] = "`launch`, `hits` or a number, as no thread is at hand,",
        [SCOPE_ACCESS] = "`block.x`, `thread.x` or the like, `launch`, `hits`, `old`, `new` or a number",
        [SCOPE_CODE] =
            "`block.x`, `thread.x` or the like, `launch`, `hits`, a register, a variable or a number"};
    take(parser, "");
    if (take_number(parser, kind, term))
        return true;
    struct word name = {parser->at, 0};
    while (is_name_character(name.start[name.length]))
        name.length++;
    *kind = TERM_VALUE;
    if (is_built_in(name, kind, term)) {
        if (parser->scope == SCOPE_LAUNCH && *kind < TERM_LAUNCH)
            return expected(parser, known[parser->scope]);
    } else if (parser->scope == SCOPE_ACCESS && (word_is(name, "old") || word_is(name, "new"))) {
        *term = word_is(name, "old") ? VALUE_OLD : VALUE_NEW;
    } else if (parser->scope != SCOPE_CODE || !name.length || isdigit((unsigned char)*name.start) ||
               memchr(name.start, '.', name.length)) {
        return expected(parser, known[parser->scope]);
    } else if (!place_name(parser, name, term)) {
        return false;
    }
    parser->at += name.length;
    return true;
}

/* comparison = term [relation term] */
static bool parse_comparison(struct parser *parser)
{
    enum { DIFFERS = STEP_LESS | STEP_GREATER | STEP_UNORDERED };
    static const struct {
        const char *token;
        unsigned orders;
    } relations[] = {{"==", STEP_EQUAL},
                     {"!=", DIFFERS},
                     {"<=", STEP_LESS | STEP_EQUAL},
                     {">=", STEP_GREATER | STEP_EQUAL},
                     {"<", STEP_LESS},
                     {">", STEP_GREATER}};
    struct condition_step step = {.kind = DIFFERS};
    if (!parse_term(parser, &step.term_kinds[0], &step.terms[0]))
        return false;
    for (size_t i = 0; i < COUNT_OF(relations); i++) {
        if (take(parser, relations[i].token)) {
            step.kind = relations[i].orders;
            return parse_term(parser, &step.term_kinds[1], &step.terms[1]) && add_step(parser, step);
        }
    }
    return step.term_kinds[0] == TERM_VALUE ? add_step(parser, step)
                                            : expected(parser, "one of == != < <= > >=");
}

static bool parse_either(struct parser *parser);

/* factor = "!" factor | "(" either ")" | comparison */
static bool parse_factor(struct parser *parser)
{
    if (++parser->depth > MAX_CONDITION_STEPS)
        return diag_fail(parser->diag, "the condition is nested too deeply");
    bool is_good = take(parser, "!")
                       ? parse_factor(parser) && add_step(parser, (struct condition_step){.kind = STEP_NOT})
                   : take(parser, "(")
                       ? parse_either(parser) && (take(parser, ")") || expected(parser, "`)`"))
                       : parse_comparison(parser);
    parser->depth--;
    return is_good;
}

/* both = factor {"&&" factor} */
static bool parse_both(struct parser *parser)
{
    bool is_good = parse_factor(parser);
    while (is_good && take(parser, "&&"))
        is_good = parse_factor(parser) && add_step(parser, (struct condition_step){.kind = STEP_AND});
    return is_good;
}

/* either = both {"||" both} */
static bool parse_either(struct parser *parser)
{
    bool is_good = parse_both(parser);
    while (is_good && take(parser, "||"))
        is_good = parse_both(parser) && add_step(parser, (struct condition_step){.kind = STEP_OR});
    return is_good;
}

bool condition_parse(struct condition *condition, const char *text, enum condition_scope scope,
                     struct diag *diag)
{
    memset(condition, 0, sizeof *condition);
    struct parser parser = {condition, text, scope, 0, diag};
    return parse_either(&parser) && (!*parser.at || expected(&parser, "`&&` or `||`"));
}

bool condition_uses(const struct condition *condition, enum term_kind kind)
{
    for (const struct condition_step *step = condition->steps; step < condition->steps + condition->count;
         step++)
        if (step->term_kinds[0] == kind || step->term_kinds[1] == kind)
            return true;
    return false;
}

bool condition_uses_value(const struct condition *condition, uint32_t place)
{
    for (const struct condition_step *step = condition->steps; step < condition->steps + condition->count;
         step++)
        for (int side = 0; side < 2; side++)
            if (step->term_kinds[side] == TERM_VALUE && step->terms[side] == place)
                return true;
    return false;
}
