#include "core/session/suppressions.h"
#include "tests/unit/suite.h"

#define STACK(...)                                                               \
    {                                                                            \
        (struct frame[]){__VA_ARGS__}, COUNT_OF(((struct frame[]){__VA_ARGS__})) \
    }

static const struct finding overrun = {
    .kind = FINDING_OOB,
    .message = "out-of-bounds write of 4 bytes",
    .kernel = "void ns::scale<float>(float*, int)",
    .has_buffer = true,
    .buffer.argument = 2,
    .stack = STACK({.file = "/usr/local/cuda/include/atomic.h", .line = 7, .ptx_line = 40},
                   {.function = "put", .file = "/home/a b/src/scale.cu", .line = 12}),
    .other_stack = STACK({.file = "/src/other.cu", .line = 3, .ptx_line = 50}),
    .host_stack = STACK({.function = "main", .file = "/src/main.cu", .line = 30, .object = "/bin/app"}),
};

static struct suppressions rules;
static struct diag diag;

static bool parse(const char *text)
{
    return suppressions_parse(&rules, text, strlen(text), &diag);
}

static const struct {
    const char *text;
    bool matches;
} matching[] = {
    {"", false},
    {"# kind=oob", false},
    {"kind=oob", true},
    {"KIND = nan,OOB # known", true},
    {"kind=nan", false},
    {"kernel=scale", true},
    {"kernel=ns::sc*", true},
    {"kernel=_ZN2ns5scaleIfEEvPT_i", true},
    {"kernel='void ns::scale<float>(float*, int)'", true},
    {"kernel=sca", false},
    {"kind=oob\tkernel=other", false},
    {"file=scale.cu", true},
    {"file=./src/scale.cu line=12", true},
    {"file=\"a\\x20b/src/*\" line=3,10-20", true},
    {"file=cale.cu", false},
    {"file=scale.cu line=7", false},
    {"file=atomic.h line=7", true},
    {"file=other.cu line=3", true},
    {"file=main.cu", false},
    {"function=put", true},
    {"function=put file=atomic.h", false},
    {"message=\"* write *\"", true},
    {"message=\"* read *\"", false},
    {"argument=2", true},
    {"argument=0", false},
    {"also=scale.cu:12,other.cu:3", true},
    {"also=\"src/*.cu : 12, atomic.h:7\"", true},
    {"file=scale.cu also=scale.cu:12,other.cu:4", false},
    {"also=main.cu:30", false},
    {"\xEF\xBB\xBFgpudbg-suppressions 1 # x\r\n\r\n  kind=nan\rkind=oob \r\n", true},
};

START_TEST(matches)
{
    ck_assert_msg(parse(matching[_i].text), "%s", diag.message);
    ck_assert_int_eq(suppressions_take(&rules, &overrun), matching[_i].matches);
}
END_TEST

static const struct {
    const char *text, *cause;
    uint32_t line;
} refused[] = {
    {"kind=oob\r\n\r\nkind=obo", "kind=obo: expected some of oob, ", 3},
    {"gpudbg-suppressions 2", "format version 2", 1},
    {"gpudbg-suppressions", "expected 'gpudbg-suppressions 1'", 1},
    {"oob", "not 'oob'", 1},
    {"kernel=scale(float*, int)", "needs quotes", 1},
    {"kernel=\"scale", "not closed", 1},
    {"kernel=\"scale\\", "not closed", 1},
    {"kernel=\u201Cscale\u201D", "typographic", 1},
    {"kernel= file=a.cu", "kernel= has no value", 1},
    {"kind=oob kind=nan", "twice", 1},
    {"line=3", "needs file=", 1},
    {"file=a.cu line=0", "numbers from 1", 1},
    {"argument=first", "a number from 0", 1},
    {"also=a.cu", "expected places", 1},
    {"also=a.cu:3,:4", "expected places", 1},
    {"kind=printf", "prints cannot", 1},
    {"{\n  name\n  Memcheck:Addr4\n}", "not gpudbg's suppressions", 1},
};

START_TEST(refuses_by_name)
{
    ck_assert(!parse(refused[_i].text));
    ASSERT_CONTAINS(diag.message, refused[_i].cause);
    ck_assert_uint_eq(diag.line, refused[_i].line);
    ck_assert_uint_eq(rules.count, 0);
}
END_TEST

START_TEST(refuses_what_is_not_a_small_text_file)
{
    ck_assert(!suppressions_parse(&rules, "\xFF\xFEk\0", 4, &diag));
    ASSERT_CONTAINS(diag.message, "UTF-16");
    ck_assert(!suppressions_load(&rules, "/dev/zero", &diag));
    ASSERT_CONTAINS(diag.message, "larger than 4 MiB");
    ck_assert(!suppressions_load(&rules, ".", &diag));
    ASSERT_CONTAINS(diag.message, "directory");
}
END_TEST

START_TEST(the_first_rule_that_matches_counts)
{
    write_file("known", "kind=nan # old\nkernel=scale\nkind=oob\n");
    ck_assert(suppressions_load(&rules, "known", &diag));
    ck_assert(suppressions_take(&rules, &overrun) && suppressions_take(&rules, &overrun));
    ck_assert(!suppressions_take(&rules, &(struct finding){.kind = FINDING_PRINTF, .kernel = "scale"}));
    AUTO_TEXT struct text out = {0};
    render_suppressions(&out, &rules, 1);
    ck_assert_str_eq(out.data, "gpudbg: suppressed 2 findings; 1 rule used, 2 unused in known\n"
                               "  unused: known:1: kind=nan\n");
}
END_TEST

START_TEST(a_written_rule_names_the_users_line)
{
    AUTO_TEXT struct text out = {0};
    suppression_add_for(&out, &overrun);
    ck_assert_str_eq(out.data, "kind=oob kernel=ns::scale file=scale.cu line=12 argument=2 "
                               "message=\"out-of-bounds write of * bytes\"");
}
END_TEST

static char *random_name(char name[static 12], uint32_t *state)
{
    static const char letters[] = "ab7 \t\n\"'\\#=*?[](),<>:!\x1b\xff";
    for (int i = 0; i < 11; i++)
        name[i] = letters[(*state = *state * 1664525 + 1013904223) / 65536 % (sizeof letters - 1)];
    name[1 + *state / 256 % 11] = '\0';
    return name;
}

START_TEST(a_written_rule_matches_its_finding_whatever_the_names)
{
    uint32_t state = 1;
    for (int round = 0; round < 20000; round++) {
        char names[5][12];
        struct finding finding = {
            .kind = FINDING_API,
            .kernel = random_name(names[0], &state),
            .message = random_name(names[1], &state),
            .stack = STACK({.function = random_name(names[2], &state),
                            .file = random_name(names[3], &state),
                            .line = round % 2,
                            .object = "app"},
                           {.file = random_name(names[4], &state), .line = 3, .object = "app"})};
        AUTO_TEXT struct text rule = {0};
        suppression_add_for(&rule, &finding);
        if (!parse(rule.data) || rules.count != 1 || !suppressions_take(&rules, &finding))
            ck_abort_msg("%s: %s", rule.data, diag.message);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, matches, matching);
    ADD_TABLE_TEST(tests, refuses_by_name, refused);
    tcase_add_test(tests, refuses_what_is_not_a_small_text_file);
    tcase_add_test(tests, the_first_rule_that_matches_counts);
    tcase_add_test(tests, a_written_rule_names_the_users_line);
    tcase_add_test(tests, a_written_rule_matches_its_finding_whatever_the_names);
}
