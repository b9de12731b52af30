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
    if (report_read(&report, file, &diag) && report_totals(&report, &totals))
        render(&out, &report, &totals);
    fclose(file);
    free(totals.coverage.gaps);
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
    {SESSION("a") "\n" COUNT("a", 2), "0 errors", "oob"},
    {SESSION("a") "\n" COVERAGE("a") "\n" COVERAGE("a"), "2 of 3 launches checked", "runs"},
    {SESSION("a") "\n" SESSION("b") "\n" OOB("a") "\n" OOB("b") "\n" COUNT("a", 9) "\n" END("b"),
     "2 runs\ngpudbg: incomplete: 1 run had", "1 error,"},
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

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, reads, readable);
    ADD_TABLE_TEST(tests, refuses_by_name, refused);
    tcase_add_test(tests, json_keeps_a_newer_kind_and_has_no_control_characters);
}
