#include "tests/unit/ptx/modules.h"

#include <glob.h>

static const struct {
    const char *source, *text;
} instructions[] = {
    {KERNEL("@ ! %p1 ld .u32 %r1 ,[ %rd1 + -0x10 ] ;"), "@!%p1 ld.u32 %r1, [%rd1+-16]"},
    {KERNEL("mov.f32 %f1, 0f3f800000;"), "mov.f32 %f1, 0f3F800000"},
    {KERNEL("mov.f64 %rd1, -1.5;"), "mov.f64 %rd1, 0dBFF8000000000000"},
    {KERNEL("ld.u32 %r1, table[1 + 1];"), "ld.u32 %r1, [table+8]"},
    {KERNEL("@%p1 frobnicate.x::y %r1 , <<0x0F, {%f2}>> /* ; */ @;"),
     "@%p1 frobnicate.x::y %r1 , <<0x0F, {%f2}>> /* ; */ @"},
};

START_TEST(prints_an_instruction)
{
    AUTO_MODULE struct ptx_module *module = parsed(instructions[_i].source);
    AUTO_TEXT struct text out = {0};
    ptx_print_instr(&out, instr_at(module, 0));
    ck_assert_str_eq(out.data, instructions[_i].text);
}
END_TEST

/* ---- Random modules, written once as the printer would and once with noise between the tokens ---- */

struct writer {
    uint64_t seed;
    struct text plain, noisy;
};

#define PICK(writer, ...) \
    (const char *[]){__VA_ARGS__}[random_below(&(writer)->seed, COUNT_OF(((const char *[]){__VA_ARGS__})))]

/* `~` stands for a place between tokens where the printer puts no blank. */
static void write_words(struct writer *writer, const char *words)
{
    for (; *words; words++) {
        if (*words == ' ' || *words == '~')
            text_add(&writer->noisy, PICK(writer, " ", "\t", "\r\n", " /* ; é */", " // } \"\n"));
        else
            text_append(&writer->noisy, words, 1);
        text_append(&writer->plain, words, *words != '~');
    }
}

static void write_operand(struct writer *writer, bool may_nest)
{
    uint32_t count = may_nest ? random_below(&writer->seed, 12) : 0;
    if (count == 0 || count > 4) {
        write_words(writer, PICK(writer, "%r1", "%f8", "!~%p2", "-~%r3.b0", "%tid.x", "%p1~|~%p2", "_",
                                 "table", "table~+~4", "0", "-~77", "0f7FC00000", "0d8000000000000000",
                                 "[~%rd1~]", "[~p~+~-~8~]", "[~64~]", "[~%rd2~, {~%f1~}~]"));
        return;
    }
    for (uint32_t i = 0; i < count; i++) {
        write_words(writer, i ? "~, " : "{~");
        write_operand(writer, false);
    }
    write_words(writer, "~}");
}

static void write_instr(struct writer *writer)
{
    write_words(writer, PICK(writer, "", "", "@~%p1 ", "@~!~%p2 "));
    write_words(writer, PICK(writer, "add.rn.f32", "ld~.global~.L2::64B.v2.b64", "tex.2d.v4.f32.f32", "ret"));
    for (uint32_t i = 0, count = random_below(&writer->seed, 5); i < count; i++) {
        write_words(writer, i ? "~, " : " ");
        write_operand(writer, true);
    }
    write_words(writer, "~;");
    text_add(&writer->plain, "\n\t");
}

START_TEST(prints_what_was_parsed_whatever_the_layout)
{
    struct writer writer = {.seed = 0x9e3779b97f4a7c15 * (_i + 1)};
    for (int i = 0; i < 200; i++)
        write_instr(&writer);
    AUTO_TEXT struct text source = {0}, body = {0};
    text_format(&source, HEADER ".global .u32 table[8]; .entry k(.param .u64 p) { %s %s }", REGISTERS,
                writer.noisy.data);
    AUTO_MODULE struct ptx_module *module = parsed(source.data);
    PTX_EACH_INSTR (instr, ptx_find_kernel(module, "k")->body) {
        ptx_print_instr(&body, instr);
        text_add(&body, ";\n\t");
    }
    ck_assert_msg(same_text(body.data, writer.plain.data), "printed: %.1500s", body.data);
    text_release(&writer.plain);
    text_release(&writer.noisy);
}
END_TEST

/* ---- The modules of tests/ptx, whole and damaged ---- */

static void expect_stable(const struct ptx_module *module)
{
    AUTO_FREE char *once = printed(module);
    AUTO_MODULE struct ptx_module *again = parsed(once);
    AUTO_FREE char *twice = printed(again);
    ck_assert_msg(same_text(once, twice), "first: %.1000s\nthen: %.1000s", once, twice);
}

static void damage(char *text, size_t length, uint64_t *seed)
{
    static const char marks[] = " \n,;:[]{}()<>+-|!@.%\"/*09_x";
    for (uint32_t i = 1 + random_below(seed, 3); i > 0; i--)
        text[random_below(seed, length)] = marks[random_below(seed, sizeof marks - 1)];
}

START_TEST(printing_is_stable_and_damage_is_named)
{
    glob_t paths;
    ck_assert_int_eq(glob(SOURCE_ROOT "/tests/ptx/*.ptx", 0, NULL, &paths), 0);
    uint64_t seed = 2026;
    for (size_t i = 0; i < paths.gl_pathc; i++) {
        AUTO_TEXT struct text source = {0};
        ck_assert(text_add_file(&source, paths.gl_pathv[i]));
        AUTO_MODULE struct ptx_module *whole = parsed(source.data);
        expect_stable(whole);
        for (int trial = 0; trial < 300; trial++) {
            AUTO_FREE char *damaged = strdup(source.data);
            damage(damaged, source.length, &seed);
            struct diag diag = {0};
            AUTO_MODULE struct ptx_module *module = ptx_parse(damaged, source.length, &diag);
            if (module)
                free(printed(module));
            else
                ck_assert(diag.line && diag.column && diag.message[0]);
        }
    }
    globfree(&paths);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, prints_an_instruction, instructions);
    tcase_add_loop_test(tests, prints_what_was_parsed_whatever_the_layout, 0, 20);
    tcase_add_test(tests, printing_is_stable_and_damage_is_named);
}
