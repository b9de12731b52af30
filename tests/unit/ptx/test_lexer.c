#include "core/base/text.h"
#include "core/ptx/lexer.h"
#include "tests/unit/suite.h"

static struct ptx_token first_token(const char *source)
{
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, source, strlen(source));
    return ptx_lexer_next(&lexer);
}

static char *describe(const char *source, bool by_place)
{
    struct text out = {0};
    struct ptx_lexer lexer;
    ptx_lexer_start(&lexer, source, strlen(source));
    for (struct ptx_token token; (token = ptx_lexer_next(&lexer)).kind != PTX_TOKEN_END;) {
        ck_assert_int_ne(token.kind, PTX_TOKEN_ERROR);
        text_add(&out, out.length ? " " : "");
        if (by_place)
            text_format(&out, "%u:%u", token.line, token.column);
        else if (token.kind == PTX_TOKEN_PUNCTUATION)
            text_append(&out, token.text, token.length);
        else
            text_format(&out, "%s(%.*s)", ptx_token_kind_name(token.kind), (int)token.length, token.text);
    }
    return text_take(&out);
}

static const struct {
    const char *source, *tokens;
} kinds[] = {
    {".reg .b32 %r<9>;", "directive(.reg) directive(.b32) register(%r) < integer(9) > ;"},
    {"$L_1: @!p bra $L_1;", "label($L_1) : @ ! identifier(p) instruction(bra) identifier($L_1) ;"},
    {"ld.shared::cta.v2.f32 x", "instruction(ld.shared::cta.v2.f32) identifier(x)"},
    {"tex.2d.v4 %tid.x", "instruction(tex.2d.v4) register(%tid) directive(.x)"},
    {"frob.x a;", "identifier(frob) directive(.x) identifier(a) ;"},
    {"add: add add,{min.x};",
     "label(add) : instruction(add) identifier(add) , { identifier(min) directive(.x) } ;"},
    {"0f3F800000 0d0000000000000001 .5", "float32(0f3F800000) float64(0d0000000000000001) float64(.5)"},
    {"1<<2>=3!=4%(5)", "integer(1) << integer(2) >= integer(3) != integer(4) % ( integer(5) )"},
    {"\"a // é;\" \"C:\\\"", "string(\"a // é;\") string(\"C:\\\")"},
    {"// ∑ \" /*\r\n/* // *\n*/;", "comment(// ∑ \" /*) comment(/* // *\n*/) ;"},
    {"// a\rret;\n;", "comment(// a\rret;) ;"},
    {"#line 3 \"a.ptx\"\n;", "comment(#line 3 \"a.ptx\") ;"},
    {BYTE_ORDER_MARK ".version", "directive(.version)"},
};

START_TEST(tells_the_kinds_apart)
{
    AUTO_FREE char *tokens = describe(kinds[_i].source, false);
    ck_assert_str_eq(tokens, kinds[_i].tokens);
}
END_TEST

static const struct {
    const char *source, *places;
} positions[] = {
    {"a b\n\tc", "1:1 1:3 2:2"},
    {"a\r\n\r\n b", "1:1 3:2"},
    {BYTE_ORDER_MARK "a b", "1:1 1:3"},
    {"/* é\n */ a \"\n\" b", "1:1 2:5 2:7 3:3"},
};

START_TEST(gives_each_token_its_place)
{
    AUTO_FREE char *places = describe(positions[_i].source, true);
    ck_assert_str_eq(places, positions[_i].places);
}
END_TEST

static const struct {
    const char *source;
    uint64_t bits;
    enum ptx_token_kind kind;
    bool is_unsigned;
} numbers[] = {
    {"0", 0, PTX_TOKEN_INTEGER, false},
    {"109", 109, PTX_TOKEN_INTEGER, false},
    {"0XfF", 255, PTX_TOKEN_INTEGER, false},
    {"017", 15, PTX_TOKEN_INTEGER, false},
    {"0b101U", 5, PTX_TOKEN_INTEGER, true},
    {"9223372036854775807", INT64_MAX, PTX_TOKEN_INTEGER, false},
    {"18446744073709551615", UINT64_MAX, PTX_TOKEN_INTEGER, true},
    {"0F7fc00001", 0x7fc00001, PTX_TOKEN_F32, false},
    {"0d3FF8000000000000", 0x3ff8000000000000, PTX_TOKEN_F64, false},
    {"1.5", 0x3ff8000000000000, PTX_TOKEN_F64, false},
    {"15E-1", 0x3ff8000000000000, PTX_TOKEN_F64, false},
    {"08.", 0x4020000000000000, PTX_TOKEN_F64, false},
};

START_TEST(reads_a_number)
{
    struct ptx_token token = first_token(numbers[_i].source);
    ck_assert_int_eq(token.kind, numbers[_i].kind);
    ck_assert_uint_eq(token.bits, numbers[_i].bits);
    ck_assert_int_eq(token.is_unsigned, numbers[_i].is_unsigned);
    ck_assert_uint_eq(token.length, strlen(numbers[_i].source));
}
END_TEST

static const struct {
    const char *source, *cause;
} errors[] = {
    {"0x", "no digits"},
    {"08", "its base"},
    {"0b12", "its base"},
    {"1.0f", "its base"},
    {"0f3F80", "8 hexadecimal"},
    {"0d3F800000", "16 hexadecimal"},
    {"18446744073709551616", "64 bits"},
    {"\"abc", "string never ends"},
    {"/*/", "comment never ends"},
    {"// a\r.version 8.0\r", "CR alone"},
    {"é", "not part of PTX"},
    {". x", "not part of PTX"},
};

START_TEST(names_the_cause_of_an_error)
{
    struct ptx_token token = first_token(errors[_i].source);
    ck_assert_int_eq(token.kind, PTX_TOKEN_ERROR);
    ASSERT_CONTAINS(token.error, errors[_i].cause);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, tells_the_kinds_apart, kinds);
    ADD_TABLE_TEST(tests, gives_each_token_its_place, positions);
    ADD_TABLE_TEST(tests, reads_a_number, numbers);
    ADD_TABLE_TEST(tests, names_the_cause_of_an_error, errors);
}
