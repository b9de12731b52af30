/* The awkward modules in tests/ptx run as their headers say. */
#include "tests/unit/exec/rig.h"

#define ANSWER(name, value)                        \
    static float name(const float *in, unsigned i) \
    {                                              \
        return (value);                            \
    }
ANSWER(plus_three, in[i] + 3)
ANSWER(halved, in[i] / 2)
ANSWER(with_peer, 2 * in[i] + in[i ^ 32])
ANSWER(by_case, i % 3 == 0 ? in[i] + 2 : i % 3 == 1 ? 4 * in[i] : in[i])
ANSWER(with_initialisers, 2 * in[i] + 24.5F)
ANSWER(with_mirror, in[31 - i] + in[i])
ANSWER(scaled, in[i] * 3 + 5)
ANSWER(with_neighbour, in[i] + in[i ^ 1] + in[0])
ANSWER(doubled, 2 * in[i] + 1)
ANSWER(squared, in[i] * in[i] + 1)

static float row_sum(const float *in, unsigned i)
{
    float sum = 0;
    for (unsigned column = 0; column < 56; column++)
        sum += in[56 * i + column];
    return sum;
}

static const struct {
    const char *file, *kernel;
    uint32_t blocks, threads, shared;
    float (*answer)(const float *in, unsigned i);
} modules[] = {
    {"comments", "k", 1, 32, 0, plus_three},
    {"crlf_and_tabs", "k", 1, 32, 0, halved},
    {"hopper", "k", 2, 32, 0, with_peer},
    {"indirect_control", "k", 1, 32, 0, by_case},
    {"initialisers", "k", 1, 32, 0, with_initialisers},
    {"mixed_address_spaces", "k", 1, 32, 128, with_mirror},
    {"name_collisions", "k", 1, 32, 0, scaled},
    {"old_target", "k", 1, 32, 0, with_neighbour},
    {"one_line_and_split", "k", 1, 32, 0, doubled},
    {"one_line_and_split", "split", 1, 32, 0, doubled},
    {"register_pressure", "k", 1, 1024, 0, row_sum},
    {"self_overwrite", "k", 1, 32, 0, squared},
};

START_TEST(module_gives_its_answer)
{
    AUTO_TEXT struct text path = {0}, source = {0};
    text_format(&path, "%s/tests/ptx/%s.ptx", SOURCE_ROOT, modules[_i].file);
    ck_assert(text_add_file(&source, text_string(&path)));
    struct rig *rig = rig_load(text_string(&source));
    float *in = (float *)rig->in, *out = (float *)rig->out;
    for (unsigned i = 0; i < RIG_WORDS; i++)
        in[i] = (float)(i * 7 % 101) + 1;

    rig->launch.kernel = exec_find_kernel(rig->module, modules[_i].kernel);
    rig->launch.grid[0] = modules[_i].blocks;
    rig->launch.block[0] = modules[_i].threads;
    rig->launch.dynamic_shared_bytes = modules[_i].shared;
    ck_assert_msg(rig_run(rig) == EXEC_OK, "%s", rig->result.message);
    for (unsigned i = 0; i < modules[_i].blocks * modules[_i].threads; i++)
        ck_assert_float_eq(out[i], modules[_i].answer(in, i));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, module_gives_its_answer, modules);
}
