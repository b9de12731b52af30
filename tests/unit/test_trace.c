#include "core/trace/analysis.h"
#include "core/trace/trace_text.h"
#include "tests/unit/suite.h"

enum { MS = 1000000 };

static struct trace trace;
static struct trace_analysis analysis;

/* Each letter of `reads` and `writes` is a buffer. */
static void add_like(struct operation like, const char *name, const char *part, const char *reads,
                     const char *writes)
{
    like.id = like.launch = trace.count + 1;
    bool is_added = trace_add(&trace, like, name, part);
    for (; *reads; reads++)
        is_added &= trace_add_use(&trace, (char[]){*reads, 0}, true, false);
    for (; *writes; writes++)
        is_added &= trace_add_use(&trace, (char[]){*writes, 0}, false, true);
    if (!is_added)
        ck_abort_msg("out of memory");
}

static void add(const char *name, uint64_t milliseconds, const char *reads, const char *writes)
{
    add_like((struct operation){.is_timed = true, .duration_ns = milliseconds * MS}, name, NULL, reads,
             writes);
}

static void analyse(struct trace_filter filter)
{
    trace_analysis_release(&analysis);
    ck_assert(trace_analyse(&trace, filter, &analysis));
}

static void expect_path(const char *names, uint64_t milliseconds)
{
    AUTO_TEXT struct text found = {0};
    for (size_t i = 0; i < analysis.path_count; i++)
        text_add(&found, analysis.path[i]->name->text);
    ck_assert_str_eq(text_string(&found), names);
    ck_assert_uint_eq(analysis.path_ns, milliseconds * MS);
}

START_TEST(finds_the_path_through_a_diamond)
{
    add("A", 10, "", "a");
    add("B", 20, "a", "b");
    add("C", 30, "a", "c");
    add("D", 40, "bc", "d");
    analyse((struct trace_filter){0});
    expect_path("ACD", 80);
    ck_assert_double_eq(analysis.parallelism, 1.25);
    AUTO_TEXT struct text out = {0};
    render_trace(&out, &trace, 2);
    ASSERT_CONTAINS(out.data,
                    "gpudbg: trace: 4 operations, total 100 ms, mean 25 ms, min 10 ms, max 40 ms\n");
    ASSERT_CONTAINS(out.data, "30 ms  C\n    ... and 2 more\n  slowest:\n       40 ms  D, launch 4");
    ASSERT_CONTAINS(out.data,
                    "critical path: 80 ms in 3 operations, parallelism factor 1.25\n       10 ms  A,");
}
END_TEST

START_TEST(an_empty_trace_has_factor_one)
{
    analyse((struct trace_filter){0});
    expect_path("", 0);
    ck_assert_double_eq(analysis.parallelism, 1);
    ck_assert_uint_eq(totals_mean(&analysis.whole), 0);
}
END_TEST

START_TEST(a_reader_depends_on_the_latest_writer_before_it)
{
    add("A", 50, "", "x");
    add("B", 1, "", "x");
    add("C", 55, "x", "");
    add("D", 40, "", "x");
    analyse((struct trace_filter){0});
    expect_path("BC", 56);
}
END_TEST

START_TEST(a_graph_launch_is_one_operation_unless_kernels_are_asked_for)
{
    add("A", 10, "", "a");
    add_like((struct operation){.kind = OPERATION_GRAPH, .is_timed = true, .duration_ns = 5ULL * MS}, "G",
             "warm", "", "");
    add_like((struct operation){.graph = 2}, "A", "warm", "a", "b");
    add_like((struct operation){.graph = 2}, "B", "warm", "b", "c");
    add("C", 1, "c", "");
    analyse((struct trace_filter){0});
    expect_path("AGC", 16);
    ck_assert_uint_eq(analysis.whole.count, 3);
    ck_assert_uint_eq(analysis.parts[0].count, 1);
    analyse((struct trace_filter){.kernels = "A"});
    ck_assert(analysis.whole.count == 2 && analysis.whole.timed == 1 && analysis.whole.in_graphs == 1);
    analyse((struct trace_filter){.part = "warm"});
    expect_path("G", 5);
}
END_TEST

enum { MOST_OPERATIONS = 40, BUFFERS = 6, NAMES = 3 };

struct model {
    unsigned reads, writes, name;
    uint64_t duration, finish;
};

static bool feeds(const struct model *all, size_t writer, size_t reader)
{
    unsigned passed = writer < reader ? all[writer].writes & all[reader].reads : 0;
    for (size_t between = writer + 1; between < reader; between++)
        passed &= ~all[between].writes;
    return passed;
}

static const char *letters(char *room, unsigned mask)
{
    char *end = room;
    for (int bit = 0; bit < BUFFERS; bit++)
        if (mask >> bit & 1)
            *end++ = (char)('a' + bit);
    *end = 0;
    return room;
}

static unsigned some_buffers(unsigned *seed)
{
    unsigned mask = rand_r(seed) % (1 << BUFFERS);
    return mask & rand_r(seed);
}

static void expect_totals(const struct trace_totals *totals, const struct model *all, size_t count)
{
    struct trace_totals wanted = {.min_ns = count ? UINT64_MAX : 0};
    for (const struct model *each = all; each < all + count; each++) {
        if (totals->name && totals->name->text[0] != (char)('A' + each->name))
            continue;
        wanted.count++;
        wanted.total_ns += each->duration * MS;
        wanted.min_ns = each->duration * MS < wanted.min_ns ? each->duration * MS : wanted.min_ns;
        wanted.max_ns = each->duration * MS > wanted.max_ns ? each->duration * MS : wanted.max_ns;
    }
    ck_assert(totals->count == wanted.count && totals->total_ns == wanted.total_ns &&
              totals->min_ns == wanted.min_ns && totals->max_ns == wanted.max_ns);
}

static void expect_slowest(const struct model *all, size_t count)
{
    ck_assert_uint_eq(analysis.slowest_count, count < SLOWEST_KEPT ? count : SLOWEST_KEPT);
    for (size_t place = 0; place < analysis.slowest_count; place++) {
        size_t own = analysis.slowest[place]->id - 1, ahead = 0;
        for (size_t i = 0; i < count; i++)
            ahead += all[i].duration > all[own].duration || (all[i].duration == all[own].duration && i < own);
        ck_assert_uint_eq(ahead, place);
    }
}

START_TEST(agrees_with_a_quadratic_model)
{
    for (unsigned round = 0, seed = 1; round < 500; round++, trace_release(&trace)) {
        struct model all[MOST_OPERATIONS];
        size_t count = rand_r(&seed) % MOST_OPERATIONS;
        uint64_t longest = 0, along_path = 0;
        for (size_t i = 0; i < count; i++) {
            char reads[BUFFERS + 1], writes[BUFFERS + 1];
            all[i].reads = some_buffers(&seed);
            all[i].writes = some_buffers(&seed);
            all[i].name = rand_r(&seed) % NAMES;
            all[i].finish = all[i].duration = rand_r(&seed) % 20;
            add((char[]){(char)('A' + all[i].name), 0}, all[i].duration, letters(reads, all[i].reads),
                letters(writes, all[i].writes));
            for (size_t writer = 0; writer < i; writer++)
                if (feeds(all, writer, i) && all[writer].finish + all[i].duration > all[i].finish)
                    all[i].finish = all[writer].finish + all[i].duration;
            longest = all[i].finish > longest ? all[i].finish : longest;
        }
        analyse((struct trace_filter){0});
        for (size_t i = 0; i < analysis.path_count; i++) {
            along_path += analysis.path[i]->duration_ns;
            ck_assert(!i || feeds(all, analysis.path[i - 1]->id - 1, analysis.path[i]->id - 1));
        }
        ck_assert(analysis.path_ns == longest * MS && along_path == longest * MS);
        expect_totals(&analysis.whole, all, count);
        for (size_t i = 0; i < analysis.name_count; i++)
            expect_totals(&analysis.names[i], all, count);
        expect_slowest(all, count);
    }
}
END_TEST

START_TEST(takes_a_chain_of_a_million)
{
    enum { MILLION = 1000000 };
    for (int i = 0; i < MILLION; i++)
        add("step", 1, "x", "x");
    analyse((struct trace_filter){0});
    ck_assert_uint_eq(analysis.path_count, MILLION);
    ck_assert_uint_eq(analysis.path_ns, (uint64_t)MILLION * MS);
}
END_TEST

static const struct {
    uint64_t nanoseconds;
    const char *text;
} durations[] = {{0, "0 us"},
                 {512, "0.51 us"},
                 {1050, "1.05 us"},
                 {1500000, "1.5 ms"},
                 {1999999, "2 ms"},
                 {61004999999, "61 s"},
                 {UINT64_MAX, "18446744073.71 s"}};

START_TEST(words_a_duration)
{
    AUTO_TEXT struct text out = {0};
    text_add_duration(&out, durations[_i].nanoseconds);
    ck_assert_str_eq(out.data, durations[_i].text);
}
END_TEST

static void add_at_random(struct trace *to, uint64_t id, uint32_t dice)
{
    struct operation operation = {
        .id = id, .launch = id, .is_timed = true, .duration_ns = 1 + dice % 1000003};
    if (id % 7 == 1)
        operation.kind = OPERATION_GRAPH;
    else if (id % 7 == 2 || id % 7 == 3)
        operation = (struct operation){.id = id, .launch = id, .graph = id - id % 7 + 1};
    if (!trace_add(to, operation, (char[]){'A' + dice % 5, 0}, dice % 3 ? "part" : NULL) ||
        !trace_add_use(to, (char[]){'a' + (dice >> 8) % BUFFERS, 0}, true, false) ||
        !trace_add_use(to, (char[]){'a' + (dice >> 16) % BUFFERS, 0}, false, true))
        ck_abort_msg("out of memory");
}

/* All but the operations on the path. */
static char *figures_of(const struct trace *summed)
{
    struct text out = {0};
    render_trace(&out, summed, SIZE_MAX);
    *strchr(strstr(out.data, "critical path"), '\n') = '\0';
    return out.data;
}

START_TEST(folding_changes_no_figure)
{
    enum { COUNT = 2000, MOST_KEPT = 50 };
    struct trace folded = {0};
    uint32_t dice = _i;
    for (uint64_t id = 1; id <= COUNT; id++) {
        dice = dice * 1664525 + 1013904223;
        add_at_random(&trace, id, dice);
        add_at_random(&folded, id, dice);
        if (id % 90 == 0)
            ck_assert(trace_fold(&folded, 1 + dice % MOST_KEPT));
    }
    ck_assert_uint_lt(folded.count, 90 + MOST_KEPT + 3 * SLOWEST_KEPT);
    AUTO_FREE char *whole = figures_of(&trace), *summed = figures_of(&folded);
    ck_assert_str_eq(summed, whole);
    trace_release(&folded);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, folding_changes_no_figure, 0, 20);
    tcase_add_test(tests, finds_the_path_through_a_diamond);
    tcase_add_test(tests, an_empty_trace_has_factor_one);
    tcase_add_test(tests, a_reader_depends_on_the_latest_writer_before_it);
    tcase_add_test(tests, a_graph_launch_is_one_operation_unless_kernels_are_asked_for);
    tcase_add_test(tests, agrees_with_a_quadratic_model);
    tcase_add_test(tests, takes_a_chain_of_a_million);
    ADD_TABLE_TEST(tests, words_a_duration, durations);
}
