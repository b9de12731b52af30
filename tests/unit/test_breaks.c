#include "core/base/text.h"
#include "core/breaks/spec.h"
#include "core/breaks/value_text.h"
#include "tests/unit/suite.h"

static const struct {
    spec_parser *parse;
    const char *text;
    enum point_kind kind;
    const char *target;
    uint64_t line, nanoseconds, offset, size, accesses;
} good[] = {
    {breakpoint_parse, " my dir/a=b.cu : 42 IF(x)", POINT_LINE, .target = "my dir/a=b.cu", .line = 42},
    {breakpoint_parse, "PTX:310 if %r1 >= -0x10", POINT_PTX, .line = 310},
    {breakpoint_parse, "kernel = scale(float*, int) if hits > 2", POINT_KERNEL,
     .target = "scale(float*, int)"},
    {breakpoint_parse, "launch=5-7", POINT_LAUNCH, .target = "5-7"},
    {breakpoint_parse, "slower=1.5 MS", POINT_SLOWER, .nanoseconds = 1500000},
    {breakpoint_parse, "NonFinite if new == nan", POINT_NONFINITE, .line = 0},
    {watchpoint_parse, "0x7f00+1K:r", POINT_WATCH, .offset = 0x7f00, .size = 1024, .accesses = PROBE_READS},
    {watchpoint_parse, "#3 + 010 + 4", POINT_WATCH, .offset = 10, .size = 4, .accesses = PROBE_WRITES},
};

START_TEST(reads_points)
{
    struct point_spec spec;
    struct diag diag;
    ck_assert_msg(good[_i].parse(&spec, good[_i].text, &diag), "%s", diag.message);
    ck_assert_int_eq(spec.kind, good[_i].kind);
    ck_assert(!good[_i].target || same_text(spec.target, good[_i].target));
    ck_assert(spec.line == good[_i].line && spec.nanoseconds == good[_i].nanoseconds);
    ck_assert(spec.offset == good[_i].offset && spec.size == good[_i].size &&
              spec.accesses == good[_i].accesses);
}
END_TEST

static const struct {
    spec_parser *parse;
    const char *text, *cause;
} bad[] = {
    {breakpoint_parse, "scale", "no kind"},
    {breakpoint_parse, "a.cu:0", "from 1"},
    {breakpoint_parse, "a.cu:4294967296", "from 1"},
    {breakpoint_parse, "kernel=", "a name"},
    {breakpoint_parse, "slower=5", "such as 5ms"},
    {breakpoint_parse, "launch=1 if thread.x == 1", "no thread"},
    {breakpoint_parse, "a.cu:1 if", "at its end"},
    {breakpoint_parse, "a.cu:1 if block.x = 1", "one of =="},
    {breakpoint_parse, "a.cu:1 if (x > 1", "`)`"},
    {breakpoint_parse, "a.cu:1 if x > 1 & y", "`&&`"},
    {breakpoint_parse, "a.cu:1 if x > 1z", "`1z`"},
    {breakpoint_parse, "a.cu:1 if a||b||c||d||e||f||g||h||i", "8 registers"},
    {breakpoint_parse, "a.cu:1 if !!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!!a", "too deeply"},
    {watchpoint_parse, "0x100", "ADDRESS+SIZE"},
    {watchpoint_parse, "#0", "from 1"},
    {watchpoint_parse, "#1+4", "both"},
    {watchpoint_parse, "#1+4+0", "empty"},
    {watchpoint_parse, "0xffffffffffffffff+2", "last address"},
    {watchpoint_parse, "#1:x", ":rw"},
    {watchpoint_parse, "#1 if %r1 > 0", "`old`"},
};

START_TEST(names_what_is_wrong)
{
    struct point_spec spec;
    struct diag diag;
    ck_assert(!bad[_i].parse(&spec, bad[_i].text, &diag));
    ASSERT_CONTAINS(diag.message, bad[_i].cause);
}
END_TEST

/* Writes a random condition, with no more brackets than it needs, and gives its truth. */
static bool write_condition(struct text *out, unsigned *seed, int depth, bool is_in_both)
{
    static const char *const relations[] = {"==", "!=", "<", "<=", ">", ">="}, *const terms[] = {
                                                                                   "block.y", "thread.z",
                                                                                   "launch", "hits", "x"};
    static const int values[] = {1, 2, 3, 4, -1};
    int choice = depth ? rand_r(seed) % 4 : 3;
    if (choice == 3) {
        int term = rand_r(seed) % 5, relation = rand_r(seed) % 6, a = values[term], b = rand_r(seed) % 7 - 2;
        text_format(out, "%s%s%d%s", terms[term], relations[relation], b, rand_r(seed) % 2 ? ".0" : "");
        return (bool[]){a == b, a != b, (a < b), a <= b, (a > b), a >= b}[relation];
    }
    bool has_brackets = choice == 2 || (choice == 1 && is_in_both);
    text_add(out, choice == 2 ? "!(" : has_brackets ? "(" : "");
    bool first = write_condition(out, seed, depth - 1, choice == 0);
    text_add(out, choice == 0 ? " && " : choice == 1 ? "||" : "");
    bool second = choice != 2 && write_condition(out, seed, depth - 1, choice == 0);
    text_add(out, has_brackets ? ")" : "");
    return choice == 0 ? first && second : choice == 1 ? first || second : !first;
}

START_TEST(conditions_mean_what_they_do_in_c)
{
    const uint64_t x = UINT32_MAX;
    const struct condition_facts facts = {{0, 1, 0}, {0, 0, 2}, 3, 4, ELEMENT_I32, &x};
    unsigned seed = 1;
    for (int round = 0; round < 2000; round++) {
        AUTO_TEXT struct text text = {0};
        struct condition condition;
        bool truth = write_condition(&text, &seed, 4, false);
        ck_assert(condition_parse(&condition, text_string(&text), SCOPE_CODE, NULL));
        ck_assert_msg(condition_holds(condition.steps, condition.count, &facts) == truth, "%s",
                      text_string(&text));
    }
}
END_TEST

static const struct {
    enum element_type type;
    uint64_t bits;
    const char *text;
} elements[] = {
    {ELEMENT_F32, 0x3dcccccd, "0.1"},
    {ELEMENT_F32, 0x3f800001, "1.0000001"},
    {ELEMENT_F32, 0xffc00000, "nan"},
    {ELEMENT_F16, 0xfc00, "-inf"},
    {ELEMENT_F16, 0x3e00, "1.5"},
    {ELEMENT_BF16, 0xc040, "-3"},
    {ELEMENT_F64, 0x3fb999999999999a, "0.1"},
    {ELEMENT_I8, 0xff, "-1"},
    {ELEMENT_U32, 0xffffffff, "4294967295"},
    {ELEMENT_I64, 0x7f0000000000, "0x7f0000000000"},
};

START_TEST(a_value_equals_its_own_text)
{
    AUTO_TEXT struct text text = {0};
    text_add(&text, "x == ");
    text_add_element(&text, elements[_i].bits, elements[_i].type, 0);
    ck_assert_str_eq(text_string(&text) + strlen("x == "), elements[_i].text);
    struct condition condition;
    ck_assert(condition_parse(&condition, text_string(&text), SCOPE_CODE, NULL));
    ck_assert(
        condition_holds(condition.steps, condition.count,
                        &(struct condition_facts){.types = elements[_i].type, .values = &elements[_i].bits}));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, reads_points, good);
    ADD_TABLE_TEST(tests, names_what_is_wrong, bad);
    tcase_add_test(tests, conditions_mean_what_they_do_in_c);
    ADD_TABLE_TEST(tests, a_value_equals_its_own_text, elements);
}
