#include "core/report/log_writer.h"

#include "core/inspect/buffer_json.h"
#include "core/report/encode.h"
#include "core/report/json_text.h"
#include "core/report/log_format.h"
#include "core/report/quiet_write.h"
#include "core/report/ranks.h"
#include "core/session/checks.h"
#include "core/session/printable.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/utsname.h>
#include <time.h>
#include <unistd.h>

struct log_writer {
    char *path;
    char *absolute_path; /* the program may change folder before the first finding */
    char session[17];
    unsigned checks;
    time_t start_time;
    bool started;
    int descriptor; /* -1 while closed */
    dev_t device;
    ino_t inode;
    uint64_t written; /* bytes */
    bool is_on_nfs;
    off_t slot;            /* where the in_flight record is; 0 for nowhere */
    uint64_t next_slot_ns; /* when another may be added */
};

static char *absolute(const char *path)
{
    AUTO_FREE char *folder = path[0] == '/' ? NULL : getcwd(NULL, 0);
    struct text whole = {0};
    text_format(&whole, "%s%s%s", folder ? folder : "", folder ? "/" : "", path);
    return text_take(&whole);
}

/* Process ids repeat across hosts, containers and runs. */
static unsigned long long new_session_id(void)
{
    unsigned long long id;
    if (getrandom(&id, sizeof id, GRND_NONBLOCK) == sizeof id)
        return id;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return ((unsigned long long)getpid() << 42) ^ (now.tv_sec * 1000000000ULL + now.tv_nsec);
}

struct log_writer *log_writer_new(const char *path, unsigned checks)
{
    struct log_writer *log = malloc(sizeof *log);
    if (!log)
        return NULL;
    *log = (struct log_writer){.path = strdup(path),
                               .absolute_path = absolute(path),
                               .checks = checks,
                               .start_time = time(NULL),
                               .descriptor = -1};
    snprintf(log->session, sizeof log->session, "%016llx", new_session_id());
    if (log->path && log->absolute_path)
        return log;
    log_writer_free(log);
    return NULL;
}

/* A program may close every descriptor, and then get our number for a file of its own. */
static bool still_open(const struct log_writer *log, struct stat *status)
{
    return log->descriptor >= 0 && fstat(log->descriptor, status) == 0 && status->st_dev == log->device &&
           status->st_ino == log->inode;
}

void log_writer_free(struct log_writer *log)
{
    if (!log)
        return;
    struct stat status;
    if (still_open(log, &status))
        close(log->descriptor);
    free(log->path);
    free(log->absolute_path);
    free(log);
}

static bool fail(const struct log_writer *log, struct diag *diag, const char *cause)
{
    AUTO_TEXT struct text path = {0};
    text_add_printable_up_to(&path, log->path, 150);
    return diag_fail(diag, "cannot write the log %s: %s", text_string(&path), cause);
}

static int open_for_appending(const char *path)
{
    /* Only a regular file is read back. O_NONBLOCK makes a pipe without a reader fail, not hang. */
    struct stat status;
    int access = stat(path, &status) == 0 && !S_ISREG(status.st_mode) ? O_WRONLY : O_RDWR | O_CREAT;
    int opened = open(path, access | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    if (opened < 0)
        return -1;
    fcntl(opened, F_SETFL, O_APPEND);
    if (opened > STDERR_FILENO)
        return opened;
    /* The program has closed a standard stream, and what it writes there must not land in the log. */
    int moved = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(opened);
    return moved;
}

static bool is_log_or_blank(int descriptor)
{
    char head[256] = "";
    ssize_t length = pread(descriptor, head, sizeof head - 1, 0);
    const char *line = head + (starts_with(head, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0);
    line += strspn(line, " \t\r\n");
    return (line - head == length && length < (ssize_t)sizeof head - 1) || log_starts_session(line);
}

static bool open_file(struct log_writer *log, struct stat *status, struct diag *diag)
{
    log->descriptor = -1;
    int descriptor = open_for_appending(log->absolute_path);
    if (descriptor < 0)
        return fail(log, diag, strerror(errno));
    const char *cause = NULL;
    if (fstat(descriptor, status) != 0)
        cause = strerror(errno);
    else if (S_ISREG(status->st_mode) && !is_log_or_blank(descriptor))
        cause = "a file of that name exists and is not a gpudbg log";
    if (cause) {
        close(descriptor);
        return fail(log, diag, cause);
    }
    log->descriptor = descriptor;
    log->device = status->st_dev;
    log->inode = status->st_ino;
    struct statfs system;
    log->is_on_nfs = fstatfs(descriptor, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
    return true;
}

/* A killed process or a full disk can leave half a line, which must not swallow the next record. */
static bool ends_mid_line(int descriptor, const struct stat *status)
{
    char last;
    return S_ISREG(status->st_mode) && status->st_size > 0 &&
           pread(descriptor, &last, 1, status->st_size - 1) == 1 && last != '\n';
}

/* On NFS an append is a look at the size and then a write, so two hosts can overwrite each other. A lock
 * keeps them apart, and brings the size up to date. Its holder may have been stopped, so the wait is short.
 */
static void set_lock(const struct log_writer *log, short type)
{
    enum { TRIES = 500, PAUSE_NS = 2000000 };
    for (int i = 0; log->is_on_nfs && i < TRIES; i++) {
        if (fcntl(log->descriptor, F_SETLK, &(struct flock){.l_type = type}) == 0 ||
            (errno != EAGAIN && errno != EACCES))
            return;
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
    }
}

/* `line` has a newline at both ends. */
static bool append(struct log_writer *log, const struct text *line, struct diag *diag)
{
    if (line->failed)
        return fail(log, diag, strerror(ENOMEM));
    struct stat status = {0};
    if (!still_open(log, &status) && !open_file(log, &status, diag))
        return false;
    set_lock(log, F_WRLCK);
    size_t skipped = ends_mid_line(log->descriptor, &status) ? 0 : 1;
    int error = quiet_write(log->descriptor, line->data + skipped, line->length - skipped);
    set_lock(log, F_UNLCK);
    log->written += line->length - skipped;
    return !error || fail(log, diag, strerror(error));
}

/* These two take over `record`. */
static struct text line_of(struct encoder record)
{
    struct text line = {0};
    text_add(&line, "\n");
    text_add_json(&line, record.json, JSON_COMPACT);
    json_decref(record.json);
    return line;
}

static bool write_record(struct log_writer *log, struct encoder record, struct diag *diag)
{
    AUTO_TEXT struct text line = line_of(record);
    text_add(&line, "\n");
    return append(log, &line, diag);
}

static struct encoder new_record(const struct log_writer *log, const char *type)
{
    return (struct encoder){json_pack("{ssss}", "type", type, "session", log->session)};
}

bool log_start(struct log_writer *log, struct diag *diag)
{
    if (log->started)
        return true;
    AUTO_TEXT struct text checks = {0};
    checks_format(&checks, log->checks);
    struct utsname system;
    struct encoder record = {
        json_pack("{sssssi}", "type", "session", "format", LOG_FORMAT, "version", LOG_VERSION)};
    encode_string(&record, "session", log->session);
    encode_string(&record, "gpudbg", GPUDBG_VERSION);
    encode_string(&record, "program", program_invocation_name);
    encode_number(&record, "pid", getpid());
    encode_string(&record, "host", uname(&system) == 0 ? system.nodename : NULL);
    struct rank rank = rank_from_environment();
    if (rank.is_known)
        encode_number(&record, "rank", rank.number);
    encode_if_known(&record, "world_size", rank.world);
    encode_number(&record, "start_time", log->start_time);
    encode_string(&record, "checks", checks.data);
    log->started = write_record(log, record, diag);
    return log->started;
}

const char *log_started_path(const struct log_writer *log)
{
    return log->started ? log->path : NULL;
}

void log_withdraw(struct log_writer *log)
{
    struct stat status, named;
    if (!still_open(log, &status) || (uint64_t)status.st_size != log->written ||
        lstat(log->absolute_path, &named) != 0 || named.st_dev != log->device || named.st_ino != log->inode ||
        unlink(log->absolute_path) != 0)
        return;
    close(log->descriptor);
    log->descriptor = -1;
    log->started = false;
    log->written = log->slot = log->next_slot_ns = 0;
}

bool log_write_finding(struct log_writer *log, const struct finding *finding, struct diag *diag)
{
    if (!log_start(log, diag))
        return false;
    struct encoder record = new_record(log, "finding");
    encode_finding(&record, finding);
    return write_record(log, record, diag);
}

bool log_write_buffer(struct log_writer *log, const struct buffer_record *buffer, struct diag *diag)
{
    if (!log_start(log, diag))
        return false;
    struct encoder record = new_record(log, "buffer");
    encode_buffer_record(&record, buffer);
    return write_record(log, record, diag);
}

bool log_write_inspection_gaps(struct log_writer *log, const struct inspection_gaps *gaps, struct diag *diag)
{
    if (!log_start(log, diag))
        return false;
    struct encoder record = new_record(log, "inspection");
    encode_inspection_gaps(&record, gaps);
    return write_record(log, record, diag);
}

bool log_write_record(struct log_writer *log, const char *type, struct encoder members, struct diag *diag)
{
    json_auto_t *given = members.json;
    if (!log_start(log, diag))
        return false;
    struct encoder record = new_record(log, type);
    if (json_object_update(record.json, given) == 0)
        return write_record(log, record, diag);
    json_decref(record.json);
    return fail(log, diag, strerror(ENOMEM));
}

bool log_write_count(struct log_writer *log, const struct finding *finding, struct diag *diag)
{
    if (!log->started)
        return true;
    struct encoder record = new_record(log, "count");
    encode_number(&record, "id", finding->id);
    encode_number(&record, "count", finding->count);
    encode_blocks(&record, &finding->blocks);
    return write_record(log, record, diag);
}

bool log_write_revision(struct log_writer *log, const struct finding *finding, struct diag *diag)
{
    if (!log->started)
        return true;
    struct encoder record = new_record(log, "revision");
    encode_number(&record, "id", finding->id);
    encode_string(&record, "severity", severity_name(finding->severity));
    encode_string(&record, "remark", finding->remark);
    return write_record(log, record, diag);
}

bool log_write_coverage(struct log_writer *log, const struct coverage *coverage, struct diag *diag)
{
    if (!log->started)
        return true;
    struct encoder record = new_record(log, "coverage");
    encode_coverage(&record, coverage);
    return write_record(log, record, diag);
}

/* With as many of the groups as fit. */
static struct text slot_line(const struct log_writer *log, struct in_flight in_flight)
{
    for (;; in_flight.group_count--) {
        struct encoder record = new_record(log, "in_flight");
        encode_in_flight(&record, &in_flight);
        struct text line = line_of(record);
        if (line.length <= LOG_SLOT_BYTES || !in_flight.group_count) {
            text_format(&line, "%*s\n", (int)(LOG_SLOT_BYTES - line.length), "");
            return line;
        }
        text_release(&line);
    }
}

/* Only if the line is still ours: the file may have been emptied or replaced. */
static bool rewrite_slot(const struct log_writer *log, const char *line)
{
    char old[LOG_SLOT_BYTES];
    size_t identity = strstr(line, log->session) + strlen(log->session) - line;
    struct stat status;
    if (!log->slot || !still_open(log, &status) ||
        pread(log->descriptor, old, sizeof old, log->slot) != sizeof old ||
        memcmp(old, line, identity) != 0 || memchr(old, '\n', sizeof old) != old + sizeof old - 1 ||
        fcntl(log->descriptor, F_SETFL, 0) != 0)
        return false;
    /* On Linux, O_APPEND overrules pwrite()'s offset. */
    set_lock(log, F_WRLCK);
    bool is_written = pwrite(log->descriptor, line, sizeof old, log->slot) == sizeof old;
    set_lock(log, F_UNLCK);
    fcntl(log->descriptor, F_SETFL, O_APPEND);
    return is_written;
}

bool log_write_in_flight(struct log_writer *log, const struct in_flight *in_flight, struct diag *diag)
{
    if (!log->started)
        return true;
    AUTO_TEXT struct text line = slot_line(log, *in_flight);
    if ((!line.failed && rewrite_slot(log, line.data + 1)) || in_flight->time_ns < log->next_slot_ns)
        return true;
    log->next_slot_ns = in_flight->time_ns + in_flight->time_ns / 4;
    bool is_added = append(log, &line, diag);
    off_t end = is_added ? lseek(log->descriptor, 0, SEEK_CUR) : 0;
    log->slot = end > LOG_SLOT_BYTES ? end - LOG_SLOT_BYTES : 0;
    return is_added;
}

bool log_write_end(struct log_writer *log, struct diag *diag)
{
    return !log->started || write_record(log, new_record(log, "end"), diag);
}

const char *log_absolute_path(const struct log_writer *log)
{
    return log->absolute_path;
}
