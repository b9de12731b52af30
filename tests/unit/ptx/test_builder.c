#include "core/ptx/clone.h"
#include "tests/unit/ptx/modules.h"

static void add_nothing(struct ptx_builder *builder, struct ptx_stmt *first)
{
    (void)builder, (void)first;
}

static void add_around(struct ptx_builder *builder, struct ptx_stmt *load)
{
    struct ptx_operand base = ptx_sym(ptx_address_of(load)->symbol);
    ptx_build_before(builder, load);
    struct ptx_operand is_null = PTX_VALUE(builder, PTX_PRED, "setp.eq.u64", base, ptx_int(0));
    ptx_guard(load, is_null.symbol, true);
    ptx_build_after(builder, load);
    ptx_emit_zero(builder, ptx_result_of(load), is_null.symbol);
}

static void add_loop(struct ptx_builder *builder, struct ptx_stmt *first)
{
    struct ptx_symbol *label = ptx_new_label(builder), *bytes = ptx_new_bytes(builder, PTX_LOCAL, 24);
    ptx_build_before(builder, first);
    ptx_emit_declaration(builder, bytes);
    ptx_emit_label(builder, label);
    PTX_EMIT(builder, ptx_typed(builder, "st.local", PTX_U16), ptx_mem(bytes, 2), ptx_int(-1));
    PTX_EMIT(builder, "bra", ptx_sym(label));
}

static void change_a_copy(struct ptx_builder *builder, struct ptx_stmt *store)
{
    ptx_build_after(builder, store);
    ptx_emit_copy(builder, store)->operands[1].items[0] = ptx_int(7);
}

static const struct edit {
    const char *source;
    void (*apply)(struct ptx_builder *builder, struct ptx_stmt *first);
    const char *result;
} edits[] = {
    {KERNEL("ld.v2.u32 {%r1, %r2}, [%rd1+8];"), add_around,
     "setp.eq.u64 new_0, %rd1, 0; @!new_0 ld.v2.u32 {%r1, %r2}, [%rd1+8]; "
     "@new_0 mov.b32 %r1, 0; @new_0 mov.b32 %r2, 0;"},
    {KERNEL("ret;"), add_loop,
     ".local .align 16 .b8 new_1[24]; new_0: st.local.u16 [new_1+2], -1; bra new_0; ret;"},
    {KERNEL("st.v2.u32 [%rd1], {1, 2};"), change_a_copy,
     "st.v2.u32 [%rd1], {1, 2}; st.v2.u32 [%rd1], {7, 2};"},
    {KERNEL("{ .reg .b32 x; L: frob x; bra L; } { .reg .f32 x; L: UNUSED: frob x; bra L; }"), add_nothing,
     "new_2: frob new_0; bra new_2; new_3: frob new_1; bra new_3;"},
};

struct editing {
    struct ptx_module *module;
    const struct edit *edit;
    struct text out;
};

static void edit_clone(void *context)
{
    struct editing *editing = context;
    struct ptx_builder builder = {.arena = &editing->module->arena, .prefix = "new_"};
    ptx_clone_function(&builder, ptx_find_kernel(editing->module, "k"), "clone");
    editing->edit->apply(&builder, ptx_instr_from(builder.function->body.first));
    ptx_declare_registers(&builder);
    ptx_print_function(&editing->out, builder.function);
}

START_TEST(edits_a_clone_and_leaves_the_original)
{
    AUTO_MODULE struct ptx_module *module = parsed(edits[_i].source);
    AUTO_FREE char *before = printed(module);
    struct editing editing = {module, &edits[_i], {0}};
    ck_assert(arena_run(&module->arena, edit_clone, &editing, NULL));
    AUTO_FREE char *after = printed(module);
    ck_assert_str_eq(after, before);

    AUTO_TEXT struct text whole = {0}, code = {0};
    text_format(&whole, "%s%s", before, editing.out.data);
    text_release(&editing.out);
    AUTO_MODULE struct ptx_module *result = parsed(whole.data);
    ck_assert_msg(!result->undeclared.line, "%s", result->undeclared.message);
    PTX_EACH_STMT (stmt, ptx_find_kernel(result, "clone")->body)
        if (stmt->kind != PTX_STMT_REGISTERS)
            text_format(&code, "%s%.*s", code.length ? " " : "", (int)stmt->text.length, stmt->text.start);
    ck_assert_str_eq(code.data, edits[_i].result);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, edits_a_clone_and_leaves_the_original, edits);
}
