#include "tests/unit/ptx/modules.h"

START_TEST(reads_the_header_and_a_signature)
{
    AUTO_MODULE struct ptx_module *module =
        parsed(HEADER ".visible .entry k(.param .u8 a, .param .align 16 .b8 s[20],\n"
                      "  .param .u64 .ptr.global.align 64 p) .maxntid 128, 2 { ret; }");
    ck_assert(module->version == 85 && module->target == 90 && module->target_suffix == 'a');
    const struct ptx_function *kernel = ptx_find_kernel(module, "k");
    ck_assert_int_eq(kernel->linkage, PTX_VISIBLE);
    const uint32_t offsets[] = {0, 16, 40, 48};
    for (uint32_t i = 0; i < COUNT_OF(offsets); i++)
        ck_assert_uint_eq(ptx_parameter_offset(kernel, i), offsets[i]);
    const struct ptx_attribute *limit = ptx_find_attribute(kernel, "maxntid");
    ck_assert(limit->count == 2 && limit->values[0] == 128 && limit->values[1] == 2);
}
END_TEST

static const struct {
    const char *source;
    enum ptx_opcode opcode;
    enum ptx_space space;
    uint32_t size, operands;
    int64_t offset;
} accesses[] = {
    {KERNEL("ld.u8 %r1, [%rd1];"), PTX_OP_LD, PTX_GENERIC, 1, 2, 0},
    {KERNEL("ld.global.nc.v4.f32 {%f1, %f2, _, %f3}, [%rd1+-16];"), PTX_OP_LD, PTX_GLOBAL, 16, 2, -16},
    {KERNEL("st .shared::cta\n.v2.b64 [%r1+2*4], {%rd1, 0};"), PTX_OP_ST, PTX_SHARED, 16, 2, 8},
    {KERNEL("atom.global.cas.b64 %rd1, [%rd2], 0, 1;"), PTX_OP_ATOM, PTX_GLOBAL, 8, 4, 0},
    {KERNEL("red.add.noftz.f16x2 [%rd1], %r1;"), PTX_OP_RED, PTX_GENERIC, 4, 2, 0},
    {KERNEL("ld.global.u32 %r1, table[3];"), PTX_OP_LD, PTX_GLOBAL, 4, 2, 12},
    {KERNEL("cp.async.cg.shared.global [%r1+32], [%rd1], 16;"), PTX_OP_CP, PTX_SHARED, 16, 3, 32},
};

START_TEST(knows_what_an_access_does)
{
    AUTO_MODULE struct ptx_module *module = parsed(accesses[_i].source);
    const struct ptx_stmt *instr = instr_at(module, 0);
    ck_assert_int_eq(ptx_opcode(instr), accesses[_i].opcode);
    ck_assert_int_eq(instr->mnemonic->spaces[0], accesses[_i].space);
    ck_assert_uint_eq(ptx_access_size(instr), accesses[_i].size);
    ck_assert_uint_eq(instr->count, accesses[_i].operands);
    ck_assert_int_eq(ptx_address_of(instr)->offset, accesses[_i].offset);
    ck_assert_uint_eq(module->undeclared.line, 0);
}
END_TEST

START_TEST(knows_a_guard_and_a_position)
{
    AUTO_MODULE struct ptx_module *module = parsed(BYTE_ORDER_MARK KERNEL("// é\r\nret;  @!%p3 exit;\r\n"));
    const struct ptx_stmt *instr = instr_at(module, 1);
    ck_assert(!instr_at(module, 0)->guard && instr->guard_negated && instr->guard->type == PTX_PRED);
    ck_assert_str_eq(instr->guard->name, "%p3");
    ck_assert(instr->line == 7 && instr->column == 7);
}
END_TEST

#define MOVE(constant) KERNEL("mov.b64 %rd1, " constant ";")

static const struct {
    const char *source;
    int64_t value;
} constants[] = {
    {MOVE("1 + 2 * 3 - 010"), -1},
    {MOVE("1 << 4 | 0b11 & ~1"), 18},
    {MOVE("-7 / 2"), -3},
    {MOVE("-8 >> 1"), -4},
    {MOVE("(.u64)-8 >> 60"), 15},
    {MOVE("-1 < 1"), 1},
    {MOVE("-1 < 1U"), 0},
    {MOVE("!3 ? 1 : WARP_SZ"), 32},
    {MOVE("0.75 * 2.0"), 0x3ff8000000000000},
    {MOVE("-9223372036854775807 - 1"), INT64_MIN},
};

START_TEST(folds_a_constant)
{
    AUTO_MODULE struct ptx_module *module = parsed(constants[_i].source);
    ck_assert_int_eq(instr_at(module, 0)->operands[1].offset, constants[_i].value);
}
END_TEST

START_TEST(resolves_names_by_scope)
{
    AUTO_MODULE struct ptx_module *module =
        parsed(KERNEL("L: not.b32 %r1, %r1; { .reg .b16 %r1; not.b16 %r1, %r1; bra L; L: } bra L;"));
    ck_assert_int_eq(instr_at(module, 0)->operands->symbol->type, PTX_B32);
    ck_assert_int_eq(instr_at(module, 1)->operands->symbol->type, PTX_B16);
    ck_assert_ptr_eq(instr_at(module, 2)->operands->symbol->label, instr_at(module, 2)->next);
    ck_assert_ptr_eq(instr_at(module, 3)->operands->symbol->label, instr_at(module, 0)->previous);
}
END_TEST

START_TEST(notes_an_undeclared_name)
{
    AUTO_MODULE struct ptx_module *module = parsed(KERNEL("mov.u32 %r8, %laneid;\n mov.u32 %r9, 0;"));
    ck_assert_str_eq(module->undeclared.message, "'%r9' is not declared");
    ck_assert(module->undeclared.line == 7 && module->undeclared.column == 2);
}
END_TEST

START_TEST(reads_initial_values)
{
    AUTO_MODULE struct ptx_module *module = parsed(
        HEADER
        ".align 8 .const .s16 grid[][2] = {{1}, {-2, 3}}; .global .u64 at[2] = {0, generic(grid) + 4};");
    const struct ptx_variable *grid = ptx_find_symbol(module, "grid")->variable;
    ck_assert(grid->size == 8 && grid->align == 8 && grid->space == PTX_CONST);
    ck_assert_int_eq(memcmp(grid->initial, (int16_t[]){1, 0, -2, 3}, 8), 0);
    const struct ptx_relocation *address = ptx_find_symbol(module, "at")->variable->relocations.items;
    ck_assert(address->offset == 8 && address->addend == 4 && address->generic);
    ck_assert_ptr_eq(address->symbol->variable, grid);
}
END_TEST

START_TEST(follows_source_lines)
{
    AUTO_MODULE struct ptx_module *module = parsed(
        KERNEL(".loc 1 30 1\n.loc 2 20 2, function_name $a, inlined_at 1 30 1\n"
               ".loc 2 10 3, function_name $b+4, inlined_at 2 20 2\nret;") ".file 1 \"/na\\303\\257ve.cu\"\n"
                                                                           ".file 2 \"C:\\\\∑\\\", 1, 2");
    const struct ptx_loc *loc = instr_at(module, 0)->loc;
    ck_assert(loc->line == 10 && loc->inlined_at->line == 20 && loc->inlined_at->inlined_at->line == 30);
    ck_assert_str_eq(ptx_file_path(module, 1), "/naïve.cu");
    ck_assert_str_eq(ptx_file_path(module, 2), "C:\\∑\\");
}
END_TEST

#define CALL_AT(line, outer, inner) \
    ".loc 1 " #line " 1\n.loc 2 20 2, function_name " outer ", inlined_at 1 " #line " 1\n" BACK_IN(inner)
#define BACK_IN(inner) ".loc 2 10 3, function_name " inner ", inlined_at 2 20 2\n"
#define TWO_POINTERS ".global .u32 a, b;\nmov.u64 %rd1, a;\nmov.u64 %rd2, b;\n"
#define LOAD(pointer) "ld.u32 %r1, [" pointer "];\n"

/* Lines 30 and 31 both call through line 20 of a header. The last load is back in one of those calls. */
static const struct {
    const char *source;
    uint32_t line;
} returns[] = {
    {KERNEL(TWO_POINTERS CALL_AT(30, "$f", "$g") LOAD("%rd1") CALL_AT(31, "$other_f", "$other_g") LOAD("%rd1")
                BACK_IN("$g") LOAD("%rd1")),
     30},
    {KERNEL(TWO_POINTERS CALL_AT(30, "$f", "$g") LOAD("%rd1") CALL_AT(31, "$f", "$g") LOAD("%rd2")
                BACK_IN("$g") LOAD("%rd1+4")),
     30},
    {KERNEL(TWO_POINTERS CALL_AT(30, "$f", "$g") LOAD("%rd1") CALL_AT(31, "$f", "$g") LOAD("%rd2")
                BACK_IN("$g") LOAD("%rd2+4")),
     31},
    {KERNEL(TWO_POINTERS CALL_AT(30, "$f", "$g") LOAD("%rd1")
                CALL_AT(31, "$f", "$g") "mov.u32 %r1, 0;\n" BACK_IN("$g") LOAD("%rd1+4")),
     31},
};

START_TEST(tells_inlined_calls_apart)
{
    AUTO_MODULE struct ptx_module *module = parsed(returns[_i].source);
    ck_assert_uint_eq(instr_at(module, 4)->loc->inlined_at->inlined_at->line, returns[_i].line);
}
END_TEST

static const struct {
    const char *source, *error;
} errors[] = {
    {"", "1:1: expected '.version', but the text ends"},
    {".version 8", "1:10: expected a version such as 8.0, found '8'"},
    {".version 8.0\n.entry k", "2:1: expected '.target', found '.entry'"},
    {HEADER "ret;", "4:1: expected a directive, a variable or a function, found 'ret'"},
    {HEADER ".entry k() {\r\n  ret;\r\n", "6:1: expected '}', but the text ends"},
    {HEADER ".global .u33 x;", "4:9: '.u33' is not a type"},
    {HEADER ".global .align 3 .u32 x;", "4:16: an alignment must be a power of two"},
    {HEADER ".global .u32 x[1] = {1, 2};", "4:25: more initial values than elements"},
    {HEADER ".global .u64 x = y;", "4:18: 'y' is not declared"},
    {HEADER ".func f() {}\n.func f() {}", "5:7: 'f' is already defined"},
    {KERNEL("mov.u32 %r1, %r2\n.reg .b32 x;"), "7:1: expected ';', found '.reg'"},
    {KERNEL("ld.u32 %r1, [%rd1;"), "6:18: expected ']', found ';'"},
    {KERNEL("mov.u32 %r1, 1 / 0;"), "6:16: division by zero"},
    {KERNEL("mov.u32 %r1, 09;"), "6:14: this number has a digit that its base does not allow"},
    {KERNEL("L: L: ret;"), "6:4: 'L' is already declared"},
    {KERNEL("t: .branchtargets L<99999>;"), "6:19: more than 4096 numbered names"},
    {KERNEL(".func f() { ret; }"), "6:11: expected ';', found '{'"},
    {KERNEL(" /* open"), "6:2: this comment never ends"},
};

START_TEST(gives_the_place_and_cause_of_an_error)
{
    struct diag diag;
    ck_assert_ptr_null(ptx_parse(errors[_i].source, strlen(errors[_i].source), &diag));
    AUTO_TEXT struct text error = {0};
    text_format(&error, "%u:%u: %s", diag.line, diag.column, diag.message);
    ck_assert_str_eq(error.data, errors[_i].error);
}
END_TEST

START_TEST(refuses_nesting_that_would_exhaust_the_stack)
{
    AUTO_TEXT struct text source = {0};
    text_add(&source, _i ? HEADER ".entry k() {" : HEADER ".global .u32 x = ");
    for (int i = 0; i < 100000; i++)
        text_add(&source, _i ? "{" : "(");
    struct diag diag;
    ck_assert_ptr_null(ptx_parse(source.data, source.length, &diag));
    ASSERT_CONTAINS(diag.message, "nested more than");
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, reads_the_header_and_a_signature);
    ADD_TABLE_TEST(tests, knows_what_an_access_does, accesses);
    tcase_add_test(tests, knows_a_guard_and_a_position);
    ADD_TABLE_TEST(tests, folds_a_constant, constants);
    tcase_add_test(tests, resolves_names_by_scope);
    tcase_add_test(tests, notes_an_undeclared_name);
    tcase_add_test(tests, reads_initial_values);
    tcase_add_test(tests, follows_source_lines);
    ADD_TABLE_TEST(tests, tells_inlined_calls_apart, returns);
    ADD_TABLE_TEST(tests, gives_the_place_and_cause_of_an_error, errors);
    tcase_add_loop_test(tests, refuses_nesting_that_would_exhaust_the_stack, 0, 2);
}
