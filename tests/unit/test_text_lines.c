#include "core/report/text_lines.h"
#include "core/session/printable.h"
#include "tests/unit/suite.h"

#include <sys/stat.h>

#define STACK(...)                                                               \
    {                                                                            \
        (struct frame[]){__VA_ARGS__}, COUNT_OF(((struct frame[]){__VA_ARGS__})) \
    }
#define AT(name, path, number)                         \
    {                                                  \
        .function = name, .file = path, .line = number \
    }
#define IN(name, library)                                   \
    {                                                       \
        .function = name, .object = library, .offset = 0x1f \
    }
#define MAIN AT("main", "./a.cu", 4)
#define TOOLKIT "/usr/local/cuda/bin/../targets/x86_64-linux/include/"

static struct text out;

static const struct {
    struct finding finding;
    const char *text;
} findings[] = {
    {{.severity = SEVERITY_ERROR,
      .count = 24,
      .message = "out-of-bounds write of 4 bytes",
      .detail = "0 bytes past the end",
      .kernel = "scale(float*, int)",
      .launch = 3,
      .has_thread = true,
      .block = {7},
      .thread = {104},
      .has_buffer = true,
      .buffer.allocated_at = STACK(AT("main", "./a.cu", 31)),
      .stack = STACK(AT(NULL, "./a.cu", 2)),
      .host_stack = STACK(AT("main", "./a.cu", 40))},
     "gpudbg: error: out-of-bounds write of 4 bytes in scale(float*, int), launch 3\n"
     "  a.cu:2   out[i] = in[i] * k;\n"
     "  block (7,0,0) thread (104,0,0), and 23 more times\n"
     "  0 bytes past the end, allocated at main a.cu:31\n"
     "  launched from main a.cu:40\n"},
    {{.severity = SEVERITY_WARNING,
      .count = 2,
      .message = "m",
      .kernel = "k",
      .stack = STACK({.ptx_line = 31, .instruction = "sqrt.rn.f32 %f2, %f1;"})},
     "gpudbg: warning: m in k\n"
     "  PTX line 31: sqrt.rn.f32 %f2, %f1;\n"
     "  and 1 more time\n"},
    {{.message = "m",
      .kernel = "k",
      .stack =
          STACK(AT("__ldg(float const*)", TOOLKIT "x.hpp", 9), AT("f", "a.cu", 1), AT("k", "gone.cu", 7))},
     "gpudbg: note: m in k\n"
     "  a.cu:1   first\n"
     "    inside __ldg x.hpp:9\n"
     "    inlined at gone.cu:7\n"},
    {{.message = "m",
      .kernel = "k",
      .stack = STACK(AT(NULL, TOOLKIT "x.hpp", 9), AT(NULL, TOOLKIT "y.hpp", 8))},
     "gpudbg: note: m in k\n"
     "  x.hpp:9\n"
     "    inlined at y.hpp:8\n"},
    {{.message = "m",
      .remark = "r",
      .has_buffer = true,
      .buffer.allocated_at = STACK(MAIN),
      .buffer.freed_at = STACK(IN(NULL, "/bin/app")),
      .stack = STACK(IN("cuMemFree_v2", "/lib/libcuda.so.1"), AT("main", "a.cu", 3))},
     "gpudbg: note: m\n"
     "  a.cu:3   \\x1b[31mred\n"
     "  allocated at main a.cu:4\n"
     "  freed at app+0x1f\n"
     "  r\n"},
    {{.message = "a\nb", .detail = "\r", .kernel = "\033]0;x\a", .stack = STACK(AT(NULL, "pipe", 1))},
     "gpudbg: note: a\\x0ab in \\x1b]0;x\\x07\n"
     "  pipe:1\n"
     "  \\x0d\n"},
    {{.kind = FINDING_NAN, .stack = STACK({0})}, "gpudbg: note: nan\n  an unknown place\n"},
};

START_TEST(renders_a_finding)
{
    write_file("a.cu", BYTE_ORDER_MARK "first\r\n\t  out[i] = in[i]\t* k;  \r\n\033[31mred");
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    render_finding(&out, &findings[_i].finding);
    ck_assert_str_eq(text_string(&out), findings[_i].text);
}
END_TEST

static const struct {
    struct stack stack;
    const char *shown;
} host_stacks[] = {
    {STACK(IN(NULL, "/x/libcudart.so.13"), AT("cudaLaunchKernel<char>", TOOLKIT "cuda_runtime.h", 217),
           AT("__device_stub__Z5scalePf(float*)", "./a.cu", 1), AT("ns::scale(float*)", "./a.cu", 1), MAIN),
     "main a.cu:4"},
    {STACK(IN("libcudart_static_4d8b", "app"), IN(NULL, "app"), IN("cudaLaunchKernel", "app"), MAIN),
     "main a.cu:4"},
    {STACK(AT("void ns::__wrapper__device_stub_scale<float>(float*&)", "a.cu", 1),
           AT("scale<float>", "a.cu", 1), AT("scale", "wrapper.cu", 9), MAIN),
     "scale wrapper.cu:9"},
    {STACK(AT("host::scale(int)", "wrapper.cu", 9), MAIN), "host::scale wrapper.cu:9"},
    {STACK(AT("copy", "/home/u/build/_deps/cccl-src/thrust/thrust/copy.h", 5), MAIN), "main a.cu:4"},
    {STACK(AT("cudaCheck", "/home/u/cuda/include/util.h", 5), MAIN), "cudaCheck util.h:5"},
    {STACK(AT("f", "/usr/include/c++/12/vector", 5), IN("run(int)", "/bin/app")), "run app+0x1f"},
    {STACK(IN(NULL, "libcuda.so.580"), IN(NULL, "app"), IN("__libc_start_main", "libc.so.6")), "app+0x1f"},
    {STACK(IN(NULL, "libcuda.so.580"), IN("cudaFree", "libcudart.so.13")), "cudaFree libcudart.so.13+0x1f"},
};

START_TEST(leads_with_the_users_host_frame)
{
    render_finding(&out,
                   &(struct finding){.kernel = "ns::scale(float*)", .host_stack = host_stacks[_i].stack});
    AUTO_TEXT struct text line = {0};
    text_format(&line, "  launched from %s\n", host_stacks[_i].shown);
    ASSERT_CONTAINS(text_string(&out), text_string(&line));
}
END_TEST

static const struct {
    struct launch_outcome outcome;
    const char *text;
} launches[] = {
    {{3, "k", NULL, false, 1, 0}, "gpudbg: launch 3 of k: checked; 1 new error, 0 new warnings\n"},
    {{4, "k", "wgmma", true, 0, 1},
     "gpudbg: launch 4 of k: partly checked (wgmma); 0 new errors, 1 new warning\n"},
    {{5, "k", "no PTX", false, 0, 0}, "gpudbg: launch 5 of k: unchecked (no PTX)\n"},
};

START_TEST(renders_a_launch)
{
    render_launch(&out, &launches[_i].outcome);
    ck_assert_str_eq(text_string(&out), launches[_i].text);
}
END_TEST

static const struct {
    struct tally tally;
    struct coverage coverage;
    const char *log, *text;
} summaries[] = {
    {{{1, 0, 1}, {[FINDING_OOB] = {1, 24}, [FINDING_INF] = {1, 1}}},
     {.launches = 3, .checked = 3},
     "g.jsonl",
     "gpudbg: by kind: 1 oob (24 times), 1 inf\n"
     "gpudbg: 1 error, 0 warnings, 1 note; 3 of 3 launches checked; log in g.jsonl\n"},
    {.text = "gpudbg: 0 errors, 0 warnings, but nothing was checked; 0 of 0 launches checked\n"},
    {.coverage = {2, 0, 0, .gaps = &(struct coverage_gap){"k", "no PTX", false, 2}, 1},
     .text = "gpudbg: unchecked: k, 2 launches: no PTX\n"
             "gpudbg: 0 errors, 0 warnings, but nothing was checked; 0 of 2 launches checked\n"},
    {.coverage = {1, 0, 1, .gaps = &(struct coverage_gap){"k", "wgmma", true, 1}, 1},
     .text = "gpudbg: partly checked: k, 1 launch: wgmma\n"
             "gpudbg: 0 errors, 0 warnings; 0 of 1 launches checked, 1 more in part\n"},
};

START_TEST(renders_a_summary)
{
    render_summary(&out, &summaries[_i].tally, &summaries[_i].coverage, summaries[_i].log);
    ck_assert_str_eq(text_string(&out), summaries[_i].text);
}
END_TEST

START_TEST(names_the_smaller_gaps_by_reason)
{
    struct coverage_gap gaps[15] = {
        {"void ns::fill<int>(int*)", "no PTX", false, 1},
        {"scale(float*)", "other", false, 1},
        {"void ns::fill<char>(char*)", "no PTX", false, 2},
        {"copy", "no PTX", false, 1},
        {"copy", "no PTX", true, 1},
    };
    for (size_t i = 5; i < COUNT_OF(gaps); i++)
        gaps[i] = (struct coverage_gap){"k(int)", "no PTX", false, i};
    render_summary(&out, &(struct tally){0}, &(struct coverage){.gaps = gaps, .gap_count = COUNT_OF(gaps)},
                   NULL);
    ASSERT_CONTAINS(text_string(&out), "gpudbg: unchecked: k(int), 6 launches: no PTX\n"
                                       "gpudbg: unchecked: k(int), 5 launches: no PTX\n"
                                       "gpudbg: unchecked: copy, ns::fill, 4 launches: no PTX\n"
                                       "gpudbg: unchecked: scale(float*), 1 launch: other\n"
                                       "gpudbg: partly checked: copy, 1 launch: no PTX\n");
}
END_TEST

static const struct {
    const char *raw, *shown;
} strings[] = {
    {"caf\xC3\xA9", "caf\xC3\xA9"}, {"\xC3\xA9tude", "\xC3\xA9tud..."},  {"\xE9\x7F", "\\xe9\\x7f"},
    {"\xC2\x9B", "\\xc2\\x9b"},     {"\xE2\x80\xA8", "\\xe2\\x80\\xa8"}, {"\xF0\x9F", "\\xf0\\x9f"},
};

START_TEST(makes_text_printable)
{
    text_add_printable_up_to(&out, strings[_i].raw, 4);
    ck_assert_str_eq(text_string(&out), strings[_i].shown);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, renders_a_finding, findings);
    ADD_TABLE_TEST(tests, leads_with_the_users_host_frame, host_stacks);
    ADD_TABLE_TEST(tests, renders_a_launch, launches);
    ADD_TABLE_TEST(tests, renders_a_summary, summaries);
    tcase_add_test(tests, names_the_smaller_gaps_by_reason);
    ADD_TABLE_TEST(tests, makes_text_printable, strings);
}
