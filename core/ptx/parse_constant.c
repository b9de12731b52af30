/* Constant expressions, folded by the rules of the PTX manual's "Constant Expression Evaluation". */
#include "core/ptx/parser.h"

struct value {
    enum ptx_operand_kind kind;
    bool is_unsigned;
    uint64_t bits;
};

enum operation { OR_ELSE, AND_THEN, OR, XOR, AND, EQ, NE, LT, GT, LE, GE, SHL, SHR, ADD, SUB, MUL, DIV, REM };

static const struct {
    const char *spelling;
    int precedence;
} operations[] = {
    [OR_ELSE] = {"||", 1}, [AND_THEN] = {"&&", 2}, [OR] = {"|", 3},   [XOR] = {"^", 4}, [AND] = {"&", 5},
    [EQ] = {"==", 6},      [NE] = {"!=", 6},       [LT] = {"<", 7},   [GT] = {">", 7},  [LE] = {"<=", 7},
    [GE] = {">=", 7},      [SHL] = {"<<", 8},      [SHR] = {">>", 8}, [ADD] = {"+", 9}, [SUB] = {"-", 9},
    [MUL] = {"*", 10},     [DIV] = {"/", 10},      [REM] = {"%", 10},
};

static struct value conditional(struct parser *parser);

static struct value integer(uint64_t bits, bool is_unsigned)
{
    return (struct value){PTX_OPERAND_INTEGER, is_unsigned, bits};
}

static struct value real(double number)
{
    struct value value = {.kind = PTX_OPERAND_F64};
    memcpy(&value.bits, &number, sizeof number);
    return value;
}

static double as_double(struct value value)
{
    union {
        uint64_t bits;
        double f64;
        float f32;
    } view = {value.bits};
    if (value.kind == PTX_OPERAND_INTEGER)
        return value.is_unsigned ? (double)value.bits : (double)(int64_t)value.bits;
    return value.kind == PTX_OPERAND_F32 ? view.f32 : view.f64;
}

static struct value need_integer(struct parser *parser, struct ptx_token at, struct value value)
{
    if (value.kind != PTX_OPERAND_INTEGER)
        PARSE_FAIL(parser, at, "'%.*s' takes integers", (int)at.length, at.text);
    return value;
}

static struct value negate(struct value value)
{
    if (value.kind == PTX_OPERAND_INTEGER)
        value.bits = -value.bits;
    else
        value.bits ^= value.kind == PTX_OPERAND_F32 ? UINT64_C(1) << 31 : UINT64_C(1) << 63;
    return value;
}

static struct value unary(struct parser *parser);

/* group = "(" (".s64" | ".u64") ")" unary | "(" conditional ")", from after the parenthesis */
static struct value group(struct parser *parser)
{
    struct ptx_token cast = parser->token;
    if (parse_accept(parser, ".s64") || parse_accept(parser, ".u64")) {
        parse_expect(parser, ")");
        return integer(need_integer(parser, cast, unary(parser)).bits, ptx_token_is(&cast, ".u64"));
    }
    struct value value = conditional(parser);
    parse_expect(parser, ")");
    return value;
}

static struct value literal(struct parser *parser)
{
    if (parse_accept(parser, "WARP_SZ"))
        return integer(32, false);
    struct ptx_token token = parser->token;
    if (token.kind != PTX_TOKEN_INTEGER && token.kind != PTX_TOKEN_F32 && token.kind != PTX_TOKEN_F64)
        parse_expected(parser, "a value");
    parse_take(parser);
    if (token.kind == PTX_TOKEN_INTEGER)
        return integer(token.bits, token.is_unsigned);
    return (struct value){token.kind == PTX_TOKEN_F32 ? PTX_OPERAND_F32 : PTX_OPERAND_F64, false, token.bits};
}

/* unary = ("+" | "-" | "!" | "~") unary | group | literal */
static struct value unary(struct parser *parser)
{
    struct ptx_token token = parser->token;
    struct value value;
    parse_descend(parser);
    if (parse_accept(parser, "+"))
        value = unary(parser);
    else if (parse_accept(parser, "-"))
        value = negate(unary(parser));
    else if (parse_accept(parser, "!"))
        value = integer(!need_integer(parser, token, unary(parser)).bits, false);
    else if (parse_accept(parser, "~"))
        value = integer(~need_integer(parser, token, unary(parser)).bits, true);
    else
        value = parse_accept(parser, "(") ? group(parser) : literal(parser);
    parser->depth--;
    return value;
}

static struct value compare(enum operation operation, struct value a, struct value b)
{
    bool less, equal;
    if (a.kind != PTX_OPERAND_INTEGER || b.kind != PTX_OPERAND_INTEGER) {
        less = as_double(a) < as_double(b);
        equal = as_double(a) == as_double(b);
    } else {
        less = a.is_unsigned || b.is_unsigned ? a.bits < b.bits : (int64_t)a.bits < (int64_t)b.bits;
        equal = a.bits == b.bits;
    }
    const bool results[] = {
        [EQ] = equal, [NE] = !equal, [LT] = less, [GT] = !less && !equal, [LE] = less || equal, [GE] = !less};
    return integer(results[operation], false);
}

static uint64_t divide(uint64_t a, uint64_t b, bool is_unsigned)
{
    if (is_unsigned)
        return a / b;
    return b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
}

static struct value fold_integers(enum operation operation, struct value a, struct value b)
{
    bool is_unsigned = a.is_unsigned || b.is_unsigned;
    unsigned shift = b.bits % 64;
    switch (operation) {
    case OR_ELSE:
        return integer(a.bits || b.bits, false);
    case AND_THEN:
        return integer(a.bits && b.bits, false);
    case OR:
        return integer(a.bits | b.bits, is_unsigned);
    case XOR:
        return integer(a.bits ^ b.bits, is_unsigned);
    case AND:
        return integer(a.bits & b.bits, is_unsigned);
    case SHL:
        return integer(a.bits << shift, a.is_unsigned);
    case SHR:
        return integer(a.is_unsigned ? a.bits >> shift : (uint64_t)((int64_t)a.bits >> shift), a.is_unsigned);
    case ADD:
        return integer(a.bits + b.bits, is_unsigned);
    case SUB:
        return integer(a.bits - b.bits, is_unsigned);
    case MUL:
        return integer(a.bits * b.bits, is_unsigned);
    case DIV:
        return integer(divide(a.bits, b.bits, is_unsigned), is_unsigned);
    default:
        return integer(a.bits % b.bits, false);
    }
}

static struct value fold(struct parser *parser, struct ptx_token at, enum operation operation, struct value a,
                         struct value b)
{
    if (operation >= EQ && operation <= GE)
        return compare(operation, a, b);
    if (operation >= ADD && operation <= DIV && (a.kind != PTX_OPERAND_INTEGER || b.kind != a.kind)) {
        double x = as_double(a), y = as_double(b);
        const double results[] = {[ADD] = x + y, [SUB] = x - y, [MUL] = x * y, [DIV] = x / y};
        return real(results[operation]);
    }
    if (operation >= DIV && !b.bits)
        PARSE_FAIL(parser, at, "division by zero");
    return fold_integers(operation, need_integer(parser, at, a), need_integer(parser, at, b));
}

static int operation_at(const struct parser *parser)
{
    if (parser->token.kind != PTX_TOKEN_PUNCTUATION || strchr(",;]})", *parser->token.text))
        return -1;
    for (size_t i = 0; i < COUNT_OF(operations); i++)
        if (parse_at(parser, operations[i].spelling))
            return (int)i;
    return -1;
}

/* binary = unary (operator unary)*, for operators of at least this precedence */
static struct value binary(struct parser *parser, int precedence)
{
    struct value left = unary(parser);
    for (int found; (found = operation_at(parser)) >= 0 && operations[found].precedence >= precedence;) {
        struct ptx_token at = parse_take(parser);
        left = fold(parser, at, found, left, binary(parser, operations[found].precedence + 1));
    }
    return left;
}

/* conditional = binary ("?" conditional ":" conditional)? */
static struct value conditional(struct parser *parser)
{
    struct value condition = binary(parser, 1);
    if (!parse_accept(parser, "?"))
        return condition;
    parse_descend(parser);
    struct value if_true = conditional(parser);
    parse_expect(parser, ":");
    struct value if_false = conditional(parser);
    parser->depth--;
    return condition.bits ? if_true : if_false;
}

struct ptx_operand parse_constant(struct parser *parser)
{
    struct value value = conditional(parser);
    return (struct ptx_operand){.kind = value.kind, .bits = value.bits};
}

uint64_t parse_constant_integer(struct parser *parser, const char *what)
{
    struct ptx_token at = parser->token;
    struct value value = conditional(parser);
    if (value.kind != PTX_OPERAND_INTEGER)
        PARSE_FAIL(parser, at, "%s must be an integer", what);
    return value.bits;
}

int64_t parse_offset(struct parser *parser)
{
    bool has_offset = parse_at(parser, "+") || parse_at(parser, "-");
    return has_offset ? (int64_t)parse_constant_integer(parser, "an offset") : 0;
}
