#include "core/image/join.h"
#include "core/load/link_inputs.h"
#include "core/load/source.h"
#include "tests/unit/ptx/modules.h"

static struct arena arena;
static struct image_part joined;

static bool join(const char *first, const char *second, struct diag *diag)
{
    const struct image_part parts[] = {
        {.ptx = first, .length = strlen(first), .options = {.optimisation = -1, .max_registers = 64}},
        {.ptx = second, .length = strlen(second), .options = {.optimisation = 1, .no_fma = true}}};
    return image_join(&arena, parts, COUNT_OF(parts), &joined, diag);
}

static const struct {
    const char *first, *second, *kept, *dropped;
} pairs[] = {
    {HEADER ".extern .global .u32 x;", HEADER ".visible .global .u32 x = 5;", "x = 5", ".extern"},
    {HEADER ".weak .global .u32 x = 1;", HEADER ".visible .global .u32 x = 2;", "x = 2", "x = 1"},
    {HEADER ".weak .func f() { trap; }", HEADER ".weak .func f() { exit; }", "trap", "exit"},
    {HEADER ".common .global .b8 x[4];", HEADER ".common .global .b8 x[8];", "x[8]", "x[4]"},
    {HEADER ".extern .shared .align 4 .b8 s[];", HEADER ".extern .shared .align 16 .b8 s[];", "align 16",
     "align 4"},
    {HEADER ".global .u32 x; .entry k() { st.u32 [x], 1; }", HEADER ".visible .global .u32 x;", "[x$0]",
     "[x]"},
    {HEADER ".extern .global .u64 b; .visible .global .u64 a = b;",
     HEADER ".global .u32 c; .visible .global .u64 b = c;",
     "c;\n.visible .global .u64 b = c;\n.visible .global .u64 a", ".extern"},
    {".version 7.0 .target sm_80", ".version 8.0 .target sm_75, debug", ".version 8.0\n.target sm_80\n",
     "debug"},
};

START_TEST(gives_each_name_one_owner)
{
    ck_assert(join(pairs[_i].first, pairs[_i].second, NULL));
    ASSERT_CONTAINS(joined.ptx, pairs[_i].kept);
    ASSERT_LACKS(joined.ptx, pairs[_i].dropped);
    AUTO_MODULE struct ptx_module *module = parsed(joined.ptx);
    ck_assert_uint_eq(module->undeclared.line, 0);
    ck_assert(joined.options.max_registers == 64 && joined.options.optimisation == 1 &&
              joined.options.no_fma);
}
END_TEST

START_TEST(refuses_two_definitions)
{
    struct diag diag;
    ck_assert(!join(HEADER ".visible .func f() {}", HEADER ".visible .func f() {}", &diag));
    ck_assert_str_eq(diag.message, "f is defined more than once");
}
END_TEST

START_TEST(remembers_where_each_instruction_was)
{
    ck_assert(join(HEADER ".file 1 \"a.cu\"\n.visible .func f() {\n.loc 1 5 1\nret; }",
                   HEADER ".file 1 \"b.cu\"\n.extern .func f();\n.entry k() {\ncall\nf;\n.loc 1 9 2\nret; }",
                   NULL));
    AUTO_MODULE struct ptx_module *module = parsed(joined.ptx);
    uint32_t call = instr_at(module, 0)->line, end = instr_at(module, 1)->line;
    ck_assert(!image_locate(&joined, call) && image_locate(&joined, end)->line == 9);
    ck_assert_str_eq(image_locate(&joined, end)->file, "b.cu");
    ck_assert(image_written_line(&joined, call) == 7 && image_written_line(&joined, end) == 10);
}
END_TEST

/* ---- What a linked image allows ---- */

static void open_linked(struct source *source, const char *first, const char *second)
{
    struct link_inputs inputs = {0};
    link_inputs_add(&inputs, first, strlen(first));
    link_inputs_add(&inputs, second, strlen(second) + 1);
    ck_assert(source_open(source, HEADER, IMAGE_UNSIZED, inputs.images.items, 90, NULL));
    link_inputs_release(&inputs);
}

START_TEST(a_program_that_needs_the_device_runtime_is_not_replaced)
{
    struct source source;
    struct diag diag;
    open_linked(&source, KERNEL("ret;"), HEADER ".extern .func __cudaCDP2LaunchDeviceV2();");
    ck_assert(source_find_kernel(&source, "k", &diag) && !source_is_complete(&source, &diag));
    ASSERT_CONTAINS(diag.message, "launches kernels from the device");
    source_release(&source);
}
END_TEST

START_TEST(a_program_with_a_kernel_that_has_no_ptx_is_not_replaced)
{
    struct source source;
    struct diag diag;
    open_linked(&source, KERNEL("ret;"), HEADER);
    ck_assert(source_parse(&source, &diag) && source_is_complete(&source, &diag));
    source.code.kernels.items = &(struct image_kernel){.name = "machine_code_only"};
    source.code.kernels.count = 1;
    ck_assert(!source_is_complete(&source, &diag));
    ASSERT_CONTAINS(diag.message, IMAGE_NO_PTX_REASON);
    source_release(&source);
}
END_TEST

static const struct {
    const char *ptx;
    bool is_stateless;
} states[] = {
    {HEADER ".entry k() { ld.volatile.global.u32 a, [b]; ld.const.u32 a, [b]; }", true},
    {HEADER ".shared .u32 s;", true},
    {HEADER ".visible.global.u32 x;", false},
    {HEADER ".entry k() {}.const .u32 x;", false},
    {HEADER ".func f() {}", false},
};

START_TEST(sees_without_parsing_that_there_is_no_state)
{
    struct source source;
    open_linked(&source, HEADER, states[_i].ptx);
    ck_assert_int_eq(source_is_stateless(&source), states[_i].is_stateless);
    source_release(&source);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, gives_each_name_one_owner, pairs);
    tcase_add_test(tests, refuses_two_definitions);
    tcase_add_test(tests, remembers_where_each_instruction_was);
    tcase_add_test(tests, a_program_that_needs_the_device_runtime_is_not_replaced);
    tcase_add_test(tests, a_program_with_a_kernel_that_has_no_ptx_is_not_replaced);
    ADD_TABLE_TEST(tests, sees_without_parsing_that_there_is_no_state, states);
}
