#include "core/session/log_path.h"
#include "core/session/option_table.h"
#include "tests/unit/suite.h"

#include <unistd.h>

static struct options options;
static struct text complaints;

static void collect(void *context, const char *line)
{
    text_format(context, "%s\n", line);
}

static bool load(const char *entry)
{
    char *environment[] = {"HOME=/", (char *)entry, "GPUDBGX=1", NULL};
    return options_load(&options, environment, collect, &complaints);
}

/* Every field, so that a row also shows that nothing else changed. */
static const char *state(void)
{
    static struct text text;
    text_release(&text);
    checks_format(&text, options.checks);
    text_format(&text, " %d%d%d%d %u %s%s %s %s %u %u %s %s", options.float_origin, options.level,
                options.report, options.on_error, options.exit_code, options.log ? options.log : "-",
                options.log_named ? "!" : "", options.kernels ? options.kernels : "-",
                options.launches ? options.launches : "-", options.sim_arch, options.sim_devices,
                options.sim_stats ? options.sim_stats : "-", options.sim_ptxas ? options.sim_ptxas : "-");
    return text_string(&text);
}

static const char defaults[] = "bounds,nan,inf 0300 66 gpudbg-%p.jsonl - - 90 1 - -";

static const struct {
    const char *entry, *state;
} good[] = {
    {"PATH=/bin", defaults},
    {"GPUDBG_CHECKS= ", defaults},
    {"GPUDBG_LOG=", defaults},
    {"GPUDBG_CHECKS=all,-race,-init,-sync,-leak", defaults},
    {"GPUDBG_CHECKS= ALL , - Inf ", "bounds,nan,race,init,sync,leak 0300"},
    {"GPUDBG_CHECKS=-bounds", "nan,inf 0300"},
    {"GPUDBG_CHECKS=nan,,bounds,", "bounds,nan 0300"},
    {"GPUDBG_CHECKS=none", "none 0300"},
    {"GPUDBG_FLOAT_ORIGIN=Store", " 2300 "},
    {"GPUDBG_LEVEL=off\r", " 0000 "},
    {"GPUDBG_LEVEL=trace", " 0500 "},
    {"GPUDBG_REPORT=kernel", " 0310 "},
    {"GPUDBG_ON_ERROR= PAUSE", " 0303 "},
    {"GPUDBG_EXIT_CODE=0", " 0300 0 "},
    {"GPUDBG_LOG= Run-%h.jsonl ", " Run-%h.jsonl! "},
    {"GPUDBG_LOG=gpudbg-%p.jsonl", " gpudbg-%p.jsonl! "},
    {"GPUDBG_LOG=None", " 66 - - - "},
    {"GPUDBG_KERNELS=a*,!b", ".jsonl a*,!b - "},
    {"GPUDBG_LAUNCHES=5,9-", ".jsonl - 5,9- "},
    {"GPUDBG_SIM_ARCH=120", " 120 1 "},
    {"GPUDBG_SIM_DEVICES=4", " 90 4 "},
    {"GPUDBG_SIM_STATS=s.json", " 1 s.json -"},
    {"GPUDBG_SIM_PTXAS=/a/ptxas", " 1 - /a/ptxas"},
};

START_TEST(takes_a_good_value)
{
    ck_assert(load(good[_i].entry));
    ck_assert_str_eq(text_string(&complaints), "");
    ASSERT_CONTAINS(state(), good[_i].state);
    options_release(&options);
}
END_TEST

static const struct {
    const char *entry;
    uint64_t bytes;
} sizes[] = {
    {"GPUDBG_CACHE_SIZE=", 256 << 20},     {"GPUDBG_CACHE_SIZE=0", 0},
    {"GPUDBG_CACHE_SIZE=1000", 1000},      {"GPUDBG_CACHE_SIZE=3k", 3072},
    {"GPUDBG_CACHE_SIZE= 2 MB ", 2 << 20}, {"GPUDBG_CACHE_SIZE=8GiB", UINT64_C(8) << 30},
};

START_TEST(reads_a_size)
{
    ck_assert(load(sizes[_i].entry));
    ck_assert_uint_eq(options.cache_size, sizes[_i].bytes);
}
END_TEST

static const struct {
    const char *entry, *complaint;
} bad[] = {
    {"GPUDBG_CHECKS=nan,bound", "GPUDBG_CHECKS=nan,bound: expected a list of bounds"},
    {"GPUDBG_CHECKS=race,x", "x: expected a list"},
    {"GPUDBG_CHECKS=,", "expected a list"},
    {"GPUDBG_LEVEL=inf", "expected one of off|error|warn|info|debug|trace"},
    {"GPUDBG_LEVEL=a\n\033b", "=a\\x0a\\x1bb: "},
    {"GPUDBG_EXIT_CODE=256", "from 0 to 255"},
    {"GPUDBG_EXIT_CODE=-1", "from 0 to 255"},
    {"GPUDBG_EXIT_CODE=18446744073709551617", "from 0 to 255"},
    {"GPUDBG_SIM_ARCH=9", "from 50 to"},
    {"GPUDBG_CACHE_SIZE=M", "K, M or G"},
    {"GPUDBG_CACHE_SIZE=1.5G", "K, M or G"},
    {"GPUDBG_CACHE_SIZE=17179869184G", "K, M or G"},
    {"GPUDBG_LOG=a%", "%q{VAR}"},
    {"GPUDBG_LOG=%d", "%q{VAR}"},
    {"GPUDBG_LOG=%q{A", "%q{VAR}"},
    {"GPUDBG_LOG=%q", "%q{VAR}"},
    {"GPUDBG_KERNELS=a,!", "name globs"},
    {"GPUDBG_LAUNCHES=0", "numbers from 1"},
    {"GPUDBG_LAUNCHES=9-5", "numbers from 1"},
    {"GPUDBG_LAUNCHES=-5", "numbers from 1"},
    {"GPUDBG_LAUNCHES=1-2-3", "numbers from 1"},
    {"GPUDBG_CHECK=all", "GPUDBG_CHECK=all: unknown variable; expected GPUDBG_ and one of CHECKS, "},
    {"GPUDBG_", "unknown variable"},
};

START_TEST(names_a_bad_value_and_keeps_the_default)
{
    ck_assert(!load(bad[_i].entry));
    ASSERT_CONTAINS(text_string(&complaints), bad[_i].complaint);
    ck_assert_str_eq(strchr(text_string(&complaints), '\n'), "\n");
    ck_assert_str_eq(state(), defaults);
}
END_TEST

START_TEST(finds_an_option_by_its_whole_flag)
{
    ck_assert_str_eq(option_by_flag("--on-error=trap", 10)->name, "ON_ERROR");
    ck_assert_ptr_null(option_by_flag("--on", 4));
}
END_TEST

START_TEST(expands_a_log_path)
{
    char host[256] = "";
    ck_assert(gethostname(host, sizeof host - 1) == 0 && setenv("RANK", "%p7", true) == 0);
    AUTO_TEXT struct text expected = {0};
    text_format(&expected, "a/%s-%d-%%p7--%%.jsonl", host, getpid());
    AUTO_FREE char *path = log_path_expand("a/%h-%p-%q{RANK}-%q{NOT_SET_HERE}-%%.jsonl");
    ck_assert_str_eq(path, text_string(&expected));
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, takes_a_good_value, good);
    ADD_TABLE_TEST(tests, reads_a_size, sizes);
    ADD_TABLE_TEST(tests, names_a_bad_value_and_keeps_the_default, bad);
    tcase_add_test(tests, finds_an_option_by_its_whole_flag);
    tcase_add_test(tests, expands_a_log_path);
}
