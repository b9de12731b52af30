/* printf, assert, malloc and free. */
#include "tests/unit/exec/rig.h"

#define EXTERNALS                                                                                            \
    ".extern .func (.param .b32 r) vprintf(.param .b64 format, .param .b64 arguments);"                      \
    ".extern .func __assertfail(.param .b64 a, .param .b64 b, .param .b32 c, .param .b64 d, .param .b64 e);" \
    ".extern .func (.param .b64 r) malloc(.param .b64 size); .extern .func free(.param .b64 address);"

/* The input buffer has the format at byte 0, the arguments at 256, and a string at 512. */
#define PRINTER PTX_HEADER EXTERNALS KERNEL("add.u64 %d0, %in, 256; call (%result), vprintf, (%in, %d0);")
#define STRING UINT64_C(0x7e0000000200)
#define TWO(first, second) ((uint64_t)(second) << 32 | (uint32_t)(first))

static const struct {
    const char *format;
    uint64_t arguments[4];
    const char *text;
    unsigned used;
} prints[] = {
    {"plain 100%%\n", {0}, "plain 100%\n", 0},
    {"%d %u", {TWO(-5, UINT32_MAX)}, "-5 4294967295", 2},
    {"%c %lld", {TWO('x', 99), UINT64_MAX}, "x -1", 2},
    {"%#06x|%-4d|", {TWO(255, 7)}, "0x00ff|7   |", 2},
    {"%hd %hhu", {TWO(0x1ffff, 0x1ff)}, "-1 255", 2},
    {"%.2f %g %zu",
     {0x3ff8000000000000, 0xfff0000000000000, UINT64_C(1) << 40},
     "1.50 -inf 1099511627776",
     3},
    {"%*.*f", {TWO(6, 1), 0x3ff8000000000000}, "   1.5", 3},
    {"%s %.3s %s", {STRING, STRING, 0}, "device dev (null)", 3},
    {"%p", {0x1234}, "0x1234", 1},
    {"%n %y %", {0}, "%n %y %", 0},
};

static struct rig *load_printer(const char *format, const uint64_t arguments[4])
{
    struct rig *rig = rig_load(PRINTER);
    rig->launch.block[0] = 1;
    memcpy(rig->in, format, strlen(format) + 1);
    memcpy(rig->in + 64, arguments, 4 * sizeof *arguments);
    memcpy(rig->in + 128, "device", sizeof "device");
    return rig;
}

START_TEST(printf_formats_its_arguments)
{
    struct rig *rig = load_printer(prints[_i].format, prints[_i].arguments);
    ck_assert_int_eq(rig_run(rig), EXEC_OK);
    ck_assert_str_eq(text_string(&rig->printed), prints[_i].text);
    ck_assert_uint_eq(rig->out[0], prints[_i].used);
}
END_TEST

START_TEST(printf_of_a_wild_string_is_an_illegal_address)
{
    struct rig *rig = load_printer("%s", (uint64_t[4]){0x1234});
    ck_assert_int_eq(rig_run(rig), EXEC_ILLEGAL_ADDRESS);
    ASSERT_CONTAINS(rig->result.message, "printf reads illegal address 0x1234");
    ck_assert_uint_eq(rig->printed.length, 0);
}
END_TEST

START_TEST(each_failing_thread_reports_its_assertion)
{
    struct rig *rig = rig_load(
        PTX_HEADER EXTERNALS KERNEL("setp.ge.u32 %p0, %lane, 30; add.u64 %d0, %in, 8; add.u64 %d1, %in, 16;"
                                    "@%p0 call __assertfail, (%in, %d0, 12, %d1, 1);"));
    memcpy(rig->in, "i < 30\0\0a.cu\0\0\0\0void k()", 25);
    ck_assert_int_eq(rig_run(rig), EXEC_ASSERT);
    ck_assert_str_eq(text_string(&rig->asserted),
                     "a.cu:12: void k(): block: [0,0,0], thread: [30,0,0] Assertion `i < 30` failed.\n"
                     "a.cu:12: void k(): block: [0,0,0], thread: [31,0,0] Assertion `i < 30` failed.\n");
}
END_TEST

START_TEST(each_thread_gets_its_own_heap_block)
{
    struct rig *rig =
        rig_run_ok(PTX_HEADER EXTERNALS KERNEL("call (%d0), malloc, (16); st.u32 [%d0], %id; bar.sync 0;"
                                               "ld.u32 %result, [%d0]; call free, (%d0); call free, (0);"),
                   1, 64);
    for (unsigned id = 0; id < 64; id++)
        ck_assert_uint_eq(rig->out[id], id);
}
END_TEST

START_TEST(freeing_something_else_fails)
{
    struct rig *rig = rig_load(PTX_HEADER EXTERNALS KERNEL("call free, (%out);"));
    ck_assert_int_eq(rig_run(rig), EXEC_ILLEGAL_ADDRESS);
    ASSERT_CONTAINS(rig->result.message, "malloc did not give");
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, printf_formats_its_arguments, prints);
    tcase_add_test(tests, printf_of_a_wild_string_is_an_illegal_address);
    tcase_add_test(tests, each_failing_thread_reports_its_assertion);
    tcase_add_test(tests, each_thread_gets_its_own_heap_block);
    tcase_add_test(tests, freeing_something_else_fails);
}
