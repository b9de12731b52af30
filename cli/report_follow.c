#include "cli/report_follow.h"

#include "cli/cli.h"
#include "cli/report_files.h"
#include "core/report/log_reader.h"
#include "core/report/render.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

/* A job's next process gets as long to start its log as a folder goes without being searched. */
enum { ROUND_MS = 100, ROUNDS_PER_SEARCH = 10 };
static const uint64_t long_wait_ns = 5000000000;

struct source {
    struct log_reader reader;
    int stream; /* of a pipe; a file is opened anew each round, which NFS needs to show what is new */
    ino_t inode;
    uint64_t taken; /* bytes */
    bool is_done;
    UT_hash_handle hh;
    char path[];
};

/* The latest long wait of a run's that has been shown. */
struct notice {
    const struct run *run;
    uint64_t latest_launch;
    UT_hash_handle hh;
};

struct follower {
    struct report *report;
    struct source *sources;
    struct notice *notices;
    const struct logged_finding *last_shown;
    bool has_failed;
};

static volatile sig_atomic_t is_interrupted;

static void note_interrupt(int number)
{
    (void)number;
    is_interrupted = true;
}

/* ---- Reading ---- */

static bool add_source(void *context, const char *path)
{
    struct follower *follower = context;
    struct source *source;
    HASH_FIND_STR(follower->sources, path, source);
    if (source)
        return true;
    struct stat status;
    bool is_stdin = same_text(path, "-"), exists = is_stdin || stat(path, &status) == 0;
    if (!exists && errno == ENOENT)
        return true;
    if (!(source = calloc(1, sizeof *source + strlen(path) + 1)))
        return complain("out of memory");
    memcpy(source->path, path, strlen(path));
    HASH_ADD_KEYPTR(hh, follower->sources, source->path, strlen(path), source);
    if (!source->hh.tbl) {
        free(source);
        return complain("out of memory");
    }
    source->reader = (struct log_reader){.report = follower->report, .is_following = true};
    source->stream = is_stdin                             ? STDIN_FILENO
                     : exists && !S_ISREG(status.st_mode) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                                                          : -1;
    return true;
}

static void free_source(struct source *source)
{
    if (source->stream > STDIN_FILENO)
        close(source->stream);
    log_reader_release(&source->reader);
    free(source);
}

static bool take_bytes(struct source *source, int descriptor, struct diag *diag)
{
    char piece[1 << 16];
    while (!is_interrupted && poll(&(struct pollfd){.fd = descriptor, .events = POLLIN}, 1, 0) > 0) {
        ssize_t length = read(descriptor, piece, sizeof piece);
        if (length < 0)
            return errno == EAGAIN || errno == EINTR || diag_fail(diag, "%s", strerror(errno));
        source->is_done = !length && descriptor == source->stream;
        source->taken += length;
        if (!length || !log_reader_feed(&source->reader, piece, length, diag))
            return !length;
    }
    return true;
}

/* One that has been replaced or emptied is read from its start. */
static bool take_file(struct source *source, struct diag *diag)
{
    int file = open(source->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return errno == ENOENT || diag_fail(diag, "%s", strerror(errno));
    struct stat status = {0};
    if (fstat(file, &status) != 0 || status.st_ino != source->inode ||
        (uint64_t)status.st_size < source->taken) {
        struct report *report = source->reader.report;
        log_reader_release(&source->reader);
        source->reader = (struct log_reader){.report = report, .is_following = true};
        source->inode = status.st_ino;
        source->taken = 0;
    }
    lseek(file, (off_t)source->taken, SEEK_SET);
    bool is_read = take_bytes(source, file, diag);
    log_reader_refresh(&source->reader, file);
    close(file);
    return is_read;
}

static void take_news(struct follower *follower)
{
    for (struct source *source = follower->sources; source; source = source->hh.next) {
        struct diag diag = {0};
        if (source->is_done ||
            (source->stream < 0 ? take_file(source, &diag) : take_bytes(source, source->stream, &diag)))
            continue;
        follower->has_failed = source->is_done = !complain_of_file(source->path, &diag);
        source->reader.line.length = 0;
    }
}

/* ---- Ending ---- */

/* Of a process on another host, nothing is known. */
static bool has_died(const struct run *run)
{
    struct utsname system;
    if (!run->pid || !run->host || uname(&system) != 0 || !same_text(run->host, system.nodename))
        return false;
    AUTO_FREE char *path = text_new("/proc/%" PRIu64 "/stat", run->pid);
    AUTO_TEXT struct text status = {0};
    if (!path || !text_add_file(&status, path))
        return kill((pid_t)run->pid, 0) != 0 && errno == ESRCH;
    const char *name_end = strrchr(text_string(&status), ')');
    return name_end && starts_with(name_end, ") Z");
}

static bool all_have_ended(const struct follower *follower)
{
    bool are_all_done = follower->sources;
    for (const struct source *source = follower->sources; source; source = source->hh.next) {
        if (source->stream >= 0 && !source->is_done)
            return false;
        are_all_done &= source->is_done;
    }
    for (const struct run *run = follower->report->runs; run && !are_all_done; run = run->hh.next)
        if (!run->complete && !has_died(run))
            return false;
    return are_all_done || follower->report->runs;
}

/* ---- Showing ---- */

static bool is_new_wait(struct follower *follower, const struct run *run)
{
    if (run->complete || !run->in_flight.launches || run->in_flight.waited_ns < long_wait_ns)
        return false;
    struct notice *notice;
    HASH_FIND_PTR(follower->notices, &run, notice);
    if (!notice && (notice = calloc(1, sizeof *notice))) {
        notice->run = run;
        HASH_ADD_PTR(follower->notices, run, notice);
    }
    if (!notice || !notice->hh.tbl) {
        free(notice);
        return false;
    }
    bool is_new = notice->latest_launch != run->in_flight.latest;
    notice->latest_launch = run->in_flight.latest;
    return is_new;
}

static bool show_news(struct follower *follower, line_printer *print)
{
    const struct report *report = follower->report;
    AUTO_TEXT struct text lines = {0};
    for (const struct logged_finding *entry = follower->last_shown ? follower->last_shown->next
                                                                   : report->findings;
         entry; entry = entry->next)
        render_logged_finding(&lines, report, follower->last_shown = entry);
    for (const struct run *run = report->runs; run; run = run->hh.next) {
        if (!is_new_wait(follower, run) || has_died(run))
            continue;
        text_add(&lines, "gpudbg: ");
        text_add_run(&lines, run);
        text_add(&lines, " is slow or hung\n");
        render_in_flight(&lines, &run->in_flight);
    }
    return print(&lines);
}

static void search(struct follower *follower, char *const *paths, size_t count)
{
    for (size_t i = 0; i < count; i++)
        follower->has_failed |= !for_each_log(paths[i], false, add_source, follower);
}

bool follow_logs(struct report *report, char *const *paths, size_t count, line_printer *print)
{
    struct follower follower = {.report = report};
    const struct sigaction once = {.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);
    for (unsigned round = 0, quiet = 0; !is_interrupted && quiet <= ROUNDS_PER_SEARCH + 1; round++) {
        poll(NULL, 0, round ? ROUND_MS : 0);
        if (round % ROUNDS_PER_SEARCH == 0)
            search(&follower, paths, count);
        if (!round && !follower.sources)
            complain("waiting for a log");
        take_news(&follower);
        if (print && !show_news(&follower, print)) {
            follower.has_failed = true;
            break;
        }
        quiet = all_have_ended(&follower) ? quiet + 1 : 0;
    }
    /* What a live writer has half written is not damage. */
    for (struct source *source = follower.sources; source && !is_interrupted; source = source->hh.next)
        if (source->reader.line.length)
            log_reader_finish(&source->reader, NULL);
    follower.has_failed |= print && !follower.has_failed && !show_news(&follower, print);
    RELEASE_TABLE(follower.sources, free_source);
    RELEASE_TABLE(follower.notices, free);
    return !follower.has_failed && (report->runs || complain("no log has come"));
}
