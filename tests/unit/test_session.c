#include "core/session/events.h"
#include "core/session/session.h"
#include "tests/unit/suite.h"

#include <stdio.h>
#include <unistd.h>

static struct options options;
static struct text shown;

static void keep(const char *lines)
{
    text_add(&shown, lines);
}

static struct session *start(enum level level, const char *log)
{
    options = (struct options){.level = level, .log = (char *)log, .checks = CHECK_BOUNDS};
    struct session *session = session_new(&options, keep);
    ck_assert_ptr_nonnull(session);
    return session;
}

static struct finding *see(struct session *session, const char *key, enum severity severity, uint64_t launch)
{
    struct finding *finding = session_find(session, key);
    if (!finding)
        finding = session_add(
            session, key,
            (struct finding){
                .kind = FINDING_OOB, .severity = severity, .launch = launch, .message = strdup(key)});
    session_count(session, finding, 1);
    return finding;
}

static int times_in(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

/* It lasts until the next call. */
static const char *log_text(void)
{
    static struct text text;
    text_release(&text);
    ck_assert(text_add_file(&text, "log"));
    return text_string(&text);
}

START_TEST(repeats_are_one_finding_shown_once)
{
    struct session *session = start(LEVEL_INFO, NULL);
    struct finding *first = see(session, "the first", SEVERITY_ERROR, 3);
    session_show(session, 0);
    ck_assert_uint_eq(see(session, "the second", SEVERITY_WARNING, 4)->id, 2);
    ck_assert_ptr_eq(see(session, "the first", SEVERITY_ERROR, 9), first);
    session_end(session);
    ck_assert_uint_eq(first->count, 2);
    ck_assert_uint_eq(first->launch, 3);
    ck_assert_int_eq(times_in(text_string(&shown), "the first"), 1);
    ck_assert_int_eq(times_in(text_string(&shown), "the second"), 1);
    ASSERT_CONTAINS(text_string(&shown), "1 error, 1 warning");
    ck_assert_uint_eq(session_tally(session, 3).by_severity[SEVERITY_ERROR], 1);
    ck_assert_uint_eq(session_tally(session, 4).by_severity[SEVERITY_ERROR], 0);
    session_free(session);
}

START_TEST(a_young_finding_waits_for_its_count)
{
    struct session *session = start(LEVEL_INFO, NULL);
    see(session, "young", SEVERITY_ERROR, 1);
    session_show(session, UINT64_MAX);
    ck_assert_str_eq(text_string(&shown), "");
    session_show(session, 0);
    ASSERT_CONTAINS(text_string(&shown), "young");
    session_free(session);
}

static const struct {
    enum level level;
    enum severity severity;
    bool is_shown;
} levels[] = {
    {LEVEL_OFF, SEVERITY_ERROR, false},     {LEVEL_ERROR, SEVERITY_ERROR, true},
    {LEVEL_ERROR, SEVERITY_WARNING, false}, {LEVEL_WARN, SEVERITY_WARNING, true},
    {LEVEL_WARN, SEVERITY_NOTE, false},     {LEVEL_INFO, SEVERITY_NOTE, true},
};

START_TEST(the_level_hides_a_finding_only_from_stderr)
{
    struct session *session = start(levels[_i].level, "log");
    see(session, "something", levels[_i].severity, 1);
    session_end(session);
    ck_assert_int_eq(times_in(text_string(&shown), "something"), levels[_i].is_shown);
    ck_assert_int_eq(times_in(text_string(&shown), "launches checked"), levels[_i].is_shown);
    ASSERT_CONTAINS(log_text(), "something");
    session_free(session);
}

START_TEST(a_finding_is_logged_at_once_and_its_count_later)
{
    struct session *session = start(LEVEL_OFF, "log");
    session_start_log(session);
    session_count_launch(session, "k", NULL, false, 1);
    session_checkpoint(session);
    ck_assert_int_ne(access("log", F_OK), 0);
    session_count(session, see(session, "early", SEVERITY_ERROR, 1), 41);
    ASSERT_CONTAINS(log_text(), "early");
    ASSERT_CONTAINS(log_text(), "\"launches\":1");
    ASSERT_LACKS(log_text(), "\"count\":42");
    session_end(session);
    ASSERT_CONTAINS(log_text(), "\"count\":42");
    session_free(session);
}

START_TEST(a_log_that_cannot_be_written_is_mentioned_once)
{
    struct session *session = start(LEVEL_ERROR, "missing/log");
    see(session, "the first", SEVERITY_ERROR, 1);
    see(session, "the second", SEVERITY_ERROR, 1);
    session_end(session);
    ck_assert_int_eq(times_in(text_string(&shown), "missing/log"), 1);
    ASSERT_CONTAINS(text_string(&shown), "the second");
    session_free(session);
}

/* Launches are counted and taken back at random, and the summary must agree with a plain table. */
START_TEST(gaps_add_up)
{
    static const char *const kernels[] = {"a", "ab", "b"}, *const reasons[] = {NULL, "bc", "c"};
    int counts[3][3] = {0}, checked = 0, all = 0;
    unsigned seed = _i;
    struct session *session = start(LEVEL_INFO, NULL);
    for (int step = 0; step < 100; step++) {
        int kernel = rand_r(&seed) % 3, reason = rand_r(&seed) % 3;
        int change = counts[kernel][reason] && rand_r(&seed) % 3 ? -1 : 1;
        session_count_launch(session, kernels[kernel], reasons[reason], false, change);
        counts[kernel][reason] += change;
        checked += reason ? 0 : change;
        all += change;
    }
    session_end(session);
    char line[100];
    int gaps = 0;
    for (int kernel = 0; kernel < 3; kernel++) {
        for (int reason = 1; reason < 3; reason++) {
            int count = counts[kernel][reason];
            snprintf(line, sizeof line, "unchecked: %s, %d launch%s: %s\n", kernels[kernel], count,
                     count == 1 ? "" : "es", reasons[reason]);
            ck_assert_int_eq(times_in(text_string(&shown), line), count > 0);
            gaps += count > 0;
        }
    }
    ck_assert_int_eq(times_in(text_string(&shown), "unchecked:"), gaps);
    snprintf(line, sizeof line, "; %d of %d launches checked", checked, all);
    ASSERT_CONTAINS(text_string(&shown), line);
    session_free(session);
}

/* ---- Which sightings are one finding ---- */

static const struct image_location caller = {.file = "a.cu", .line = 30},
                                   other_caller = {.file = "a.cu", .line = 31},
                                   place = {.file = "a.cu", .line = 7, .inlined_at = &caller},
                                   elsewhere = {.file = "a.cu", .line = 7, .inlined_at = &other_caller};

static const struct {
    const char *kernel;
    struct site site;
    enum outcome outcome;
    bool is_same;
} sightings[] = {
    {"k", {.kind = SITE_READ, .ptx_line = 10, .location = &place}, OUTCOME_OUTSIDE, true},
    {"k", {.kind = SITE_READ, .ptx_line = 20, .access.offset = 4, .location = &place}, OUTCOME_OUTSIDE, true},
    {"k", {.kind = SITE_READ, .ptx_line = 10, .location = &place}, OUTCOME_CROSSED, true},
    {"k", {.kind = SITE_READ, .ptx_line = 10, .location = &place}, OUTCOME_FREED, false},
    {"k", {.kind = SITE_WRITE, .ptx_line = 10, .location = &place}, OUTCOME_OUTSIDE, false},
    {"k", {.kind = SITE_READ, .ptx_line = 10, .argument = 1, .location = &place}, OUTCOME_OUTSIDE, false},
    {"k", {.kind = SITE_READ, .ptx_line = 10, .location = &elsewhere}, OUTCOME_OUTSIDE, false},
    {"other", {.kind = SITE_READ, .ptx_line = 10, .location = &place}, OUTCOME_OUTSIDE, false},
};

static char *key_of(const char *kernel, struct site site, enum outcome outcome, uint64_t launch)
{
    struct kernel_plan plan = {.name = kernel, .sites = {.items = &site, .count = 1}};
    struct text key = {0};
    sighting_add_key(&key, &(struct sighting){.event = {.outcome = outcome, .launch = launch}, .plan = &plan},
                     NULL);
    return text_take(&key);
}

START_TEST(sightings_merge_by_their_place_in_the_source)
{
    AUTO_FREE char *first = key_of("k", sightings[0].site, OUTCOME_OUTSIDE, 1);
    AUTO_FREE char *other = key_of(sightings[_i].kernel, sightings[_i].site, sightings[_i].outcome, 2);
    ck_assert_int_eq(same_text(first, other), sightings[_i].is_same);
}

START_TEST(without_a_source_each_ptx_line_is_a_place)
{
    AUTO_FREE char *first = key_of("k", (struct site){.ptx_line = 10}, OUTCOME_OUTSIDE, 1);
    AUTO_FREE char *other = key_of("k", (struct site){.ptx_line = 11}, OUTCOME_OUTSIDE, 1);
    ck_assert_str_ne(first, other);
}

void add_tests(TCase *tests)
{
    tcase_add_test(tests, repeats_are_one_finding_shown_once);
    tcase_add_test(tests, a_young_finding_waits_for_its_count);
    ADD_TABLE_TEST(tests, the_level_hides_a_finding_only_from_stderr, levels);
    tcase_add_test(tests, a_finding_is_logged_at_once_and_its_count_later);
    tcase_add_test(tests, a_log_that_cannot_be_written_is_mentioned_once);
    tcase_add_loop_test(tests, gaps_add_up, 0, 20);
    ADD_TABLE_TEST(tests, sightings_merge_by_their_place_in_the_source, sightings);
    tcase_add_test(tests, without_a_source_each_ptx_line_is_a_place);
}
