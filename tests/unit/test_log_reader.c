#include "core/report/log_reader.h"
#include "core/report/render.h"
#include "tests/unit/suite.h"

/* Written with ' for ", to be readable. */
#define SESSION(id) "{'type':'session','format':'gpudbg-log','version':1,'session':'" id "','pid':7}"
#define FINDING(id, members) "{'type':'finding','session':'" id "','id':1," members "}"
#define OOB(id) FINDING(id, "'kind':'oob','severity':'error','count':1")
#define COUNT(id, count) "{'type':'count','session':'" id "','id':1,'count':" #count "}"
#define COVERAGE(id)                                                  \
    "{'type':'coverage','session':'" id "','launches':3,'checked':2," \
    "'gaps':[{'kernel':'k','reason':'why','launches':1}]}"
#define END(id) "{'type':'end','session':'" id "'}"
/* These are whole lines. */
#define RANK(id, rank)                                                                                    \
    "{'type':'session','format':'gpudbg-log','version':1,'session':'" id "','world_size':8,'rank':" #rank \
    "}\n"
#define AT(id, number, line)                                                                     \
    "{'type':'finding','session':'" id "','id':" #number ",'kind':'oob','count':1,'kernel':'k'," \
    "'stack':[{'file':'/" id "/a.cu','line':" #line "}]}\n"
#define SIDES(id, one, other) \
    FINDING(id, "'kind':'race','stack':[{'ptx_line':" #one "}],'other_stack':[{'ptx_line':" #other "}]") "\n"
#define LEAK(id, message) FINDING(id, "'kind':'leak','message':'" message "'") "\n"
#define PRINT(id) FINDING(id, "'kind':'printf','severity':'note','kernel':'k','message':'hi'") "\n"
#define DEMOTE(id) "{'type':'revision','session':'" id "','id':1,'severity':'note','remark':'known'}\n"
#define STUCK(id, launch)                                                                       \
    "{'type':'in_flight','session':'" id "','launches':1,'waited_ns':3e9,'latest':" #launch "," \
    "'kernels':[{'kernel':'k','launches':1,'first':" #launch "}]}   \n"
#define RULES(id, x, y)                                                                                      \
    "{'type':'suppressions','session':'" id "','file':'f','rules':[{'line':1,'rule':'x','findings':" #x "}," \
    "{'line':2,'rule':'y','findings':" #y "}]}\n"

static struct diag diag;

/* NULL if it is refused. */
static char *shown(const char *log, __typeof__(render_text_report) *render)
{
    AUTO_FREE char *content = strdup(log);
    ck_assert_ptr_nonnull(content);
    for (char *quote = content; (quote = strchr(quote, '\''));)
        *quote = '"';
    write_file("log", content);
    FILE *file = fopen("log", "re");
    ck_assert_ptr_nonnull(file);
    struct report report = {0};
    struct report_totals totals = {0};
    struct text out = {0};
    bool is_read = report_read(&report, file, &diag);
    report_finish(&report);
    if (is_read && report_totals(&report, &totals))
        render(&out, &report, &totals);
    fclose(file);
    report_totals_release(&totals);
    report_release(&report);
    return out.data;
}

static const struct {
    const char *log, *has, *lacks;
} readable[] = {
    {SESSION("a") "\n" OOB("a") "\n" COUNT("a", 24) "\n" END("a") "\n", "1 oob (24 times)", "incomplete"},
    {"\xEF\xBB\xBF" SESSION("a") "\r\n\r\n  \n" OOB("a") "\r\n" END("a"), "1 error,", "skipped"},
    {SESSION("a") "\n" OOB("a") "\n", "incomplete: the run", "skipped"},
    {SESSION("a") "\n" OOB("a") "\n{'type':'en", "skipped 1 cut or damaged line", "0 errors"},
    {"{'type':'session','fo\n" SESSION("a") "\n" END("a"), "skipped 1 cut", "incomplete"},
    {SESSION("a") "\n{'type':'trace'}\n{'x':1}\n" END("a"), "ignored 2 records of a type", "skipped"},
    {SESSION("a") "\n" FINDING("a", "'kind':'race','severity':'warning','x':[]"), "warning: race\n",
     "1 error"},
    {SESSION("a") "\n" FINDING("a", "'kind':'oob','severity':'fatal','kernel':null"), "1 error,", " in "},
    {SESSION("a") "\n" OOB("a") "\n" COUNT("a", 5.0) "\n" COUNT("a", 3), "(5 times)", "(3 times)"},
    {SESSION("a") "\n" OOB("a") "\n" SESSION("a") "\n" OOB("a"), "1 error,", "runs"},
    {SESSION("a") "\n" FINDING("a", "'kind':'oob','message':'bad\\u0000'"), "error: bad\n", "skipped"},
    {SESSION("a") "\n" COUNT("a", 2), "0 errors", "oob"},
    {SESSION("a") "\n" COVERAGE("a") "\n" COVERAGE("a"), "2 of 3 launches checked", "runs"},
    {SESSION("a") "\n" SESSION("b") "\n" OOB("a") "\n" OOB("b") "\n" COUNT("a", 9) "\n" END("b"),
     "2 runs\ngpudbg: incomplete: process 7 on an unknown host had", "2 errors,"},
    {RANK("a", 0) AT("a", 1, 12) RANK("b", 1) AT("b", 1, 12) RANK("c", 3) AT("c", 5, 12) COUNT("c", 9),
     "and 2 more times\n  in ranks 0-1, 3 (3 of 3 runs); shown as rank 0 saw it", "2 errors"},
    {RANK("a", 0) AT("a", 1, 12) RANK("b", 1) AT("b", 1, 13), "a.cu:13\n  in rank 1\n", "1 error,"},
    {RANK("a", 0) RANK("b", 1) AT("a", 1, 12) AT("b", 1, 12) AT("a", 2, 12), "2 errors,", "3 errors"},
    {RANK("a", 0) SIDES("a", 1, 2) RANK("b", 1) SIDES("b", 2, 1) RANK("c", 2) SIDES("c", 1, 3),
     "in ranks 0-1 (", "1 error,"},
    {RANK("a", 1) RANK("b", 3), "no log from ranks 0, 2, 4-7 of 8", "rank 1"},
    {RANK("a", 0) LEAK("a", "8 bytes in 1 block") RANK("b", 1) LEAK("b", "16 bytes in 2 blocks"), "1 error,",
     "16"},
    {RANK("a", 0) LEAK("a", "one") RANK("b", 1) LEAK("b", "other"), "2 errors,", "in ranks"},
    {RANK("a", 0) AT("a", 1, 12) RANK("b", 1) AT("b", 1, 12) DEMOTE("a"), "1 error,", "known"},
    {RANK("a", 0) AT("a", 1, 12) RANK("b", 1) AT("b", 1, 12) DEMOTE("a") DEMOTE("b"), "  known\n",
     "1 error,"},
    {RANK("a", 0) PRINT("a") RANK("b", 1) PRINT("b"), "hi\ngpudbg: printf: rank 1, k, launch 0", "in ranks"},
    {RANK("a", 0) STUCK("a", 5) RANK("b", 1) STUCK("b", 6) RANK("c", 2) STUCK("c", 5),
     "ranks 0, 2 had not exited normally when the log ended, so counts are lower bounds\n  1 launch was in "
     "flight, and the program had been waiting for the device for 3 s:\n    launch 5: k, stream 0\n"
     "gpudbg: incomplete: rank 1",
     "rank 2"},
    {RANK("a", 0) STUCK("a", 5) END("a"), "0 errors", "flight"},
    {RANK("a", 0) RULES("a", 2, 0) RANK("b", 1) RULES("b", 1, 0),
     "suppressed 2 findings; 1 rule used, 1 unused in f\n  unused: f:2: y\n", "f:1"},
    {RANK("a", 0) RULES("a", 1, 0) RANK("b", 1) RULES("b", 0, 1), "2 rules used, 0 unused", "unused:"},
    {SESSION("a") "\n" COVERAGE("a") "\n" SESSION("b") "\n" COVERAGE("b"),
     "k, 2 launches: why\ngpudbg: 0 errors, 0 warnings; 4 of 6", "1 launch:"},
    {"{'version':1.5,'session':'a','format':'gpudbg-log','type':'session'}", "0 errors", "skipped"},
};

START_TEST(reads)
{
    AUTO_FREE char *text = shown(readable[_i].log, render_text_report);
    ck_assert_msg(text, "%s", diag.message);
    ASSERT_CONTAINS(text, readable[_i].has);
    ASSERT_LACKS(text, readable[_i].lacks);
}
END_TEST

static const struct {
    const char *log, *cause;
    uint32_t line;
} refused[] = {
    {"", "empty", 0},
    {"\n\n", "empty", 0},
    {"{'type':'session','format':'gpu", "ends inside its first record", 0},
    {"hello\n" SESSION("a"), "not a gpudbg log", 0},
    {"{\n  'findings': []\n}\n", "not a gpudbg log", 0},
    {"{'type':'session','format':'other'}", "not a gpudbg log", 0},
    {"\x1F\x8B\x08", "gzip", 0},
    {"\xFF\xFE{", "UTF-16", 0},
    {"[" SESSION("a") "]", "JSON array", 0},
    {SESSION("a") "\r" END("a") "\r", "CR alone", 0},
    {"gpudbg: error: x", "text report", 0},
    {SESSION("a") "\n{'type':'session','format':'gpudbg-log','version':2}", "format version 2", 2},
    {"{'type':'session','format':'gpudbg-log'}", "no version", 1},
    {SESSION("a") "\n{'type':'end'}", "\"session\" is missing", 2},
    {SESSION("a") "\n\n" FINDING("a", "'count':1"), "\"kind\"", 3},
    {SESSION("a") "\n" FINDING("a", "'kind':'oob','count':-1"), "\"count\"", 2},
    {SESSION("a") "\n" FINDING("a", "'kind':'oob','launch':'3'"), "\"launch\"", 2},
    {SESSION("a") "\n" FINDING("a", "'kind':'oob','block':[1]"), "\"block\"", 2},
    {SESSION("a") "\n" FINDING("a", "'kind':'oob','stack':{}"), "\"stack\"", 2},
    {SESSION("a") "\n" FINDING("a", "'kind':'oob','address':'0xZ'"), "\"address\"", 2},
};

START_TEST(refuses_by_name)
{
    ck_assert_ptr_null(shown(refused[_i].log, render_text_report));
    ASSERT_CONTAINS(diag.message, refused[_i].cause);
    ck_assert_uint_eq(diag.line, refused[_i].line);
}
END_TEST

START_TEST(json_keeps_a_newer_kind_and_has_no_control_characters)
{
    AUTO_FREE char *json = shown(SESSION("a") "\n" FINDING("a", "'kind':'race','message':'\\u001b\xC2\x9B'"),
                                 render_json_report);
    ck_assert_ptr_nonnull(json);
    ASSERT_CONTAINS(json, "\"kind\": \"race\"");
    ASSERT_CONTAINS(json, "\"message\": \"\\u001B\\u009B\"");
    ASSERT_CONTAINS(json, "\n  \"complete\": false");
}
END_TEST

START_TEST(pieces_of_any_size_and_a_hole_lose_no_record)
{
    char log[] = SESSION("a") "\r\n\0\0\0" OOB("a") "\n" COUNT("a", 24) "\n" END("a");
    for (char *quote = log; (quote = memchr(quote, '\'', log + sizeof log - quote));)
        *quote = '"';
    struct report report = {0};
    struct log_reader reader = {.report = &report};
    for (size_t at = 0, size = _i, left; (left = sizeof log - 1 - at); at += size < left ? size : left)
        ck_assert(log_reader_feed(&reader, log + at, size < left ? size : left, &diag));
    ck_assert(log_reader_finish(&reader, &diag) && report.runs->complete);
    ck_assert(report.findings->finding.count == 24 && report.damaged_lines == 1);
    log_reader_release(&reader);
    report_release(&report);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, pieces_of_any_size_and_a_hole_lose_no_record, 1, 9);
    ADD_TABLE_TEST(tests, reads, readable);
    ADD_TABLE_TEST(tests, refuses_by_name, refused);
    tcase_add_test(tests, json_keeps_a_newer_kind_and_has_no_control_characters);
}
