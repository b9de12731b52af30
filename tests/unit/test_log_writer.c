#include "core/base/text.h"
#include "core/report/log_reader.h"
#include "core/report/log_writer.h"
#include "core/session/checks.h"
#include "tests/unit/suite.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/wait.h>
#include <unistd.h>

static struct diag diag;
static const struct finding plain = {.id = 1, .severity = SEVERITY_ERROR, .count = 1, .message = "bad"};

/* It lasts until the next call. */
static struct log_writer *writer(const char *path)
{
    static struct log_writer *log;
    log_writer_free(log);
    log = log_writer_new(path, CHECKS_ALL);
    ck_assert_ptr_nonnull(log);
    return log;
}

static const struct report *read_back(void)
{
    static struct report report;
    report_release(&report);
    FILE *file = fopen("log", "re");
    ck_assert_ptr_nonnull(file);
    ck_assert_msg(report_read(&report, file, &diag), "%s", diag.message);
    fclose(file);
    return &report;
}

static uint64_t errors_in_log(void)
{
    uint64_t errors = 0;
    for (const struct run *run = read_back()->runs; run; run = run->hh.next)
        errors += HASH_COUNT(run->occurrences);
    return errors;
}

START_TEST(every_field_comes_back)
{
    struct frame device = {"f", "a.cu", 12, 5, 48, "st.f32 [a], b;", NULL, 0, NULL};
    struct frame host[] = {{.object = "app", .offset = 0x1240}, {.function = "main"}};
    struct finding given = {.id = 9,
                            .kind = FINDING_INF,
                            .severity = SEVERITY_WARNING,
                            .count = 1,
                            .time_ns = 81,
                            .message = "m",
                            .detail = "d",
                            .remark = "r",
                            .kernel = "k",
                            .launch = 3,
                            .has_thread = true,
                            .block = {1, 2, 3},
                            .thread = {4, 5, UINT32_MAX},
                            .has_address = true,
                            .address = UINT64_MAX,
                            .has_buffer = true,
                            .buffer = {2, 0xFFFF000000000001, 4000, -1, {host, 2}, {host, 1}},
                            .stack = {&device, 1},
                            .host_stack = {host, 2},
                            .other_stack = {&device, 1}};
    struct finding later = {
        .id = 9, .count = 1ULL << 60 | 1, .blocks = {{333, 3, 1}, {0x8000000D, [7] = 1 << 25}}};
    struct coverage_gap gap = {"k", "why", true, 2};
    struct log_writer *log = writer("log");
    ck_assert(log_write_finding(log, &given, &diag) && log_write_count(log, &later, &diag));
    ck_assert(log_write_coverage(log, &(struct coverage){5, 3, 2, .gaps = &gap, 1}, &diag) &&
              log_write_end(log, &diag));

    const struct run *run = read_back()->runs;
    const struct finding *got = &run->occurrences->merged->finding;
    ck_assert(run->complete && run->pid == (uint64_t)getpid());
    ck_assert(got->id == 9 && got->kind == FINDING_INF && got->severity == SEVERITY_WARNING);
    ck_assert(got->count == (1ULL << 60 | 1) && got->time_ns == 81 && got->launch == 3);
    ck_assert(*got->message == 'm' && *got->detail == 'd' && *got->remark == 'r' && *got->kernel == 'k');
    ck_assert(memcmp(&got->blocks, &later.blocks, sizeof later.blocks) == 0);
    ck_assert(got->has_thread && got->block[1] == 2 && got->thread[2] == UINT32_MAX);
    ck_assert(got->has_address && got->address == UINT64_MAX && got->has_buffer);
    ck_assert(got->buffer.number == 2 && got->buffer.base == 0xFFFF000000000001 && got->buffer.size == 4000);
    ck_assert(got->buffer.argument == -1 && got->buffer.allocated_at.count == 2);
    ck_assert(got->buffer.freed_at.count == 1 && got->other_stack.count == 1);
    const struct frame *frame = got->stack.frames;
    ck_assert(*frame->function == 'f' && frame->line == 12 && frame->column == 5 && frame->ptx_line == 48);
    ck_assert(same_text(frame->file, "a.cu") && same_text(frame->instruction, device.instruction));
    frame = got->host_stack.frames;
    ck_assert(same_text(frame->object, "app") && frame->offset == 0x1240 && !frame->function);
    ck_assert(run->coverage.launches == 5 && run->coverage.checked == 3 && run->coverage.partial == 2);
    ck_assert(run->coverage.gap_count == 1 && run->coverage.gaps->partial &&
              run->coverage.gaps->launches == 2);
}
END_TEST

static const char *const awkward[] = {
    "caf\xC3\xA9 \xF0\x9F\x98\x80",
    "caf\xE9",
    "\x80\xFF\xC3",
    "\xED\xA0\x80",
    "\xC0\xAF",
    "\xEE\xBF\xA9",
    "a\n\"\\\033",
    "",
};

START_TEST(any_bytes_come_back)
{
    struct finding given = {.id = 1, .message = (char *)awkward[_i]};
    ck_assert(log_write_finding(writer("log"), &given, &diag));
    ck_assert_str_eq(read_back()->findings->finding.message, awkward[_i]);
}
END_TEST

START_TEST(only_a_finding_makes_the_file_and_it_is_private)
{
    struct log_writer *log = writer("log");
    ck_assert(log_write_coverage(log, &(struct coverage){0}, &diag) && log_write_end(log, &diag));
    ck_assert(access("log", F_OK) != 0 && !log_started_path(log));
    umask(0);
    ck_assert(log_write_finding(log, &plain, &diag));
    ck_assert_str_eq(log_started_path(log), "log");
    struct stat status;
    ck_assert(stat("log", &status) == 0 && (status.st_mode & 0777) == 0600);
}
END_TEST

static bool write_many(int count)
{
    struct log_writer *log = log_writer_new("log", 0);
    struct finding finding = plain;
    for (finding.id = 1; finding.id <= (uint64_t)count; finding.id++)
        if (!log || !log_write_finding(log, &finding, NULL))
            return false;
    return log_write_end(log, NULL);
}

START_TEST(processes_that_share_a_name_lose_nothing)
{
    for (int i = 0; i < 4; i++)
        if (fork() == 0)
            _exit(!write_many(500));
    for (int status; wait(&status) > 0;)
        ck_assert_int_eq(status, 0);
    ck_assert_uint_eq(errors_in_log(), 2000);
    ck_assert(read_back()->damaged_lines == 0 && HASH_COUNT(read_back()->runs) == 4);
}
END_TEST

static const struct {
    const char *content;
    bool is_log;
} existing[] = {
    {"", true},
    {"\xEF\xBB\xBF\r\n", true},
    {"{\"type\":\"sess", true},
    {"{\"type\":\"session\",\"format\":\"gpudbg-log\",\"version\":1,\"session\":\"a\"}\n{\"type\":\"fi",
     true},
    {"int main() {}\n", false},
    {"{\"type\":\"session\",\"format\":\"other\"}\n", false},
    {"{\n  \"name\": 1\n}\n", false},
};

START_TEST(adds_to_a_log_and_leaves_other_files_alone)
{
    write_file("log", existing[_i].content);
    ck_assert_int_eq(log_write_finding(writer("log"), &plain, &diag), existing[_i].is_log);
    AUTO_TEXT struct text after = {0};
    ck_assert(text_add_file(&after, "log") && starts_with(text_string(&after), existing[_i].content));
    if (existing[_i].is_log) {
        ck_assert_uint_eq(errors_in_log(), 1);
    } else {
        ck_assert_uint_eq(after.length, strlen(existing[_i].content));
        ASSERT_CONTAINS(diag.message, "is not a gpudbg log");
    }
}
END_TEST

static const struct {
    const char *path, *message;
} unwritable[] = {
    {"absent/log", "cannot write the log absent/log: No such file"},
    {".", "Is a directory"},
    {"unread-pipe", "No such device or address"},
};

START_TEST(names_the_cause_of_a_failure)
{
    ck_assert_int_eq(mkfifo("unread-pipe", 0600), 0);
    struct log_writer *log = writer(unwritable[_i].path);
    ck_assert(!log_start(log, &diag) && !log_started_path(log));
    ASSERT_CONTAINS(diag.message, unwritable[_i].message);
}
END_TEST

START_TEST(survives_a_closed_pipe)
{
    ck_assert_int_eq(mkfifo("pipe", 0600), 0);
    int reader = open("pipe", O_RDONLY | O_NONBLOCK);
    struct log_writer *log = writer("pipe");
    ck_assert(log_start(log, &diag) && close(reader) == 0);
    ck_assert(!log_write_finding(log, &plain, &diag));
    ASSERT_CONTAINS(diag.message, "Broken pipe");
}
END_TEST

START_TEST(survives_a_size_limit_and_recovers)
{
    struct log_writer *log = writer("log");
    struct rlimit limit;
    ck_assert_int_eq(getrlimit(RLIMIT_FSIZE, &limit), 0);
    /* Check writes to a file too, so nothing is asserted under the limit. */
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){60, limit.rlim_max});
    bool written = log_write_finding(log, &plain, &diag);
    setrlimit(RLIMIT_FSIZE, &limit);
    ck_assert(!written);
    ASSERT_CONTAINS(diag.message, "File too large");
    ck_assert(log_write_finding(log, &plain, &diag));
    ck_assert(errors_in_log() == 1 && read_back()->damaged_lines == 1);
}
END_TEST

START_TEST(survives_a_program_that_moves_and_reuses_descriptors)
{
    struct log_writer *log = writer("log");
    int next_number = dup(STDERR_FILENO);
    ck_assert(close(next_number) == 0 && log_start(log, &diag) && close(next_number) == 0);
    ck_assert_int_eq(creat("own", 0600), next_number);
    ck_assert(mkdir("elsewhere", 0700) == 0 && chdir("elsewhere") == 0);
    ck_assert(log_write_finding(log, &plain, &diag) && chdir("..") == 0);
    ck_assert(errors_in_log() == 1 && lseek(next_number, 0, SEEK_END) == 0);
}
END_TEST

START_TEST(does_not_take_the_place_of_a_closed_stdout)
{
    ck_assert(close(STDOUT_FILENO) == 0 && log_start(writer("log"), &diag));
    ck_assert_int_eq(fcntl(STDOUT_FILENO, F_GETFD), -1);
}
END_TEST

static bool write_in_flight(struct log_writer *log, uint64_t latest, size_t group_count)
{
    static char name[400];
    memset(name, 'k', sizeof name - 1);
    struct flight_group groups[MOST_FLIGHT_GROUPS];
    for (size_t i = 0; i < group_count; i++)
        groups[i] = (struct flight_group){.kernel = name, .first = latest};
    return log_write_in_flight(log, &(struct in_flight){latest, latest, 1, 0, groups, group_count}, &diag);
}

static off_t size_of_log(void)
{
    struct stat status;
    ck_assert(stat("log", &status) == 0);
    return status.st_size;
}

START_TEST(what_is_in_flight_is_rewritten_in_place)
{
    struct log_writer *log = writer("log");
    ck_assert(log_start(log, &diag) && write_in_flight(log, 1, 1) && log_write_finding(log, &plain, &diag));
    off_t size = size_of_log();
    for (uint64_t latest = 2; latest <= 100; latest++)
        ck_assert(write_in_flight(log, latest, latest % 2 ? 0 : MOST_FLIGHT_GROUPS));
    ck_assert(size_of_log() == size && log_write_end(log, &diag));
    const struct report *report = read_back();
    const struct in_flight *found = &report->runs->in_flight;
    ck_assert(report->findings && report->runs->complete && !report->damaged_lines);
    ck_assert(found->latest == 100 && found->group_count > 1 && found->group_count < MOST_FLIGHT_GROUPS);
}
END_TEST

START_TEST(the_lines_of_a_log_that_was_begun_anew_are_not_overwritten)
{
    struct log_writer *log = writer("log"), *other = log_writer_new("log", CHECKS_ALL);
    ck_assert(log_start(log, &diag) && write_in_flight(log, 1, 1) && truncate("log", 0) == 0);
    ck_assert(log_start(other, &diag) && write_in_flight(other, 7, 1) && write_in_flight(log, 2, 1));
    const struct run *first = read_back()->runs, *second = first->hh.next;
    ck_assert(first->in_flight.latest == 7 && second->in_flight.latest == 2);
    log_writer_free(other);
}
END_TEST

/* Stands in for libc's, so that a test can be on NFS. */
static long file_system;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int fstatfs(int descriptor, struct statfs *status)
{
    (void)descriptor;
    *status = (struct statfs){.f_type = file_system};
    return 0;
}

START_TEST(on_nfs_a_writer_waits_for_another_but_not_for_ever)
{
    file_system = NFS_SUPER_MAGIC;
    struct log_writer *log = writer("log");
    ck_assert(log_start(log, &diag));
    int holder = open("log", O_RDWR | O_CLOEXEC);
    ck_assert(fcntl(holder, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0);
    struct rusage before, after;
    getrusage(RUSAGE_SELF, &before);
    ck_assert(log_write_finding(log, &plain, &diag));
    getrusage(RUSAGE_SELF, &after);
    ck_assert_int_gt(after.ru_nvcsw - before.ru_nvcsw, 100);
    ck_assert_uint_eq(errors_in_log(), 1);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, what_is_in_flight_is_rewritten_in_place);
    tcase_add_test(tests, the_lines_of_a_log_that_was_begun_anew_are_not_overwritten);
    tcase_add_test(tests, on_nfs_a_writer_waits_for_another_but_not_for_ever);
    tcase_add_test(tests, every_field_comes_back);
    ADD_TABLE_TEST(tests, any_bytes_come_back, awkward);
    tcase_add_test(tests, only_a_finding_makes_the_file_and_it_is_private);
    tcase_add_test(tests, processes_that_share_a_name_lose_nothing);
    ADD_TABLE_TEST(tests, adds_to_a_log_and_leaves_other_files_alone, existing);
    ADD_TABLE_TEST(tests, names_the_cause_of_a_failure, unwritable);
    tcase_add_test(tests, survives_a_closed_pipe);
    tcase_add_test(tests, survives_a_size_limit_and_recovers);
    tcase_add_test(tests, survives_a_program_that_moves_and_reuses_descriptors);
    tcase_add_test(tests, does_not_take_the_place_of_a_closed_stdout);
}
