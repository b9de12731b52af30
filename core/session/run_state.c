#include "core/session/run_state.h"

#include "core/report/text_lines.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

/* Its value is the page's path in /proc, a blank, and the page's name. */
#define VARIABLE "_GPUDBG_RUN"

static struct run_state *map(int descriptor)
{
    void *page = mmap(NULL, sizeof(struct run_state), PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    return page == MAP_FAILED ? NULL : page;
}

/* The size is in the name so that a preload with another layout finds no page. */
static void add_link_start(struct text *link)
{
    text_format(link, "/memfd:gpudbg-%zu-", sizeof(struct run_state));
}

struct run_state *run_state_create(int *descriptor)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    AUTO_TEXT struct text link = {0};
    add_link_start(&link);
    size_t start = link.length;
    text_format(&link, "%lld.%ld", (long long)now.tv_sec, now.tv_nsec);
    if (link.failed || (*descriptor = memfd_create(strchr(link.data, ':') + 1, MFD_CLOEXEC)) < 0)
        return NULL;
    /* /proc may be of another namespace, with other process ids. */
    AUTO_FREE char *self = realpath("/proc/self", NULL);
    AUTO_FREE char *value = self ? text_new("%s/fd/%d %s", self, *descriptor, link.data + start) : NULL;
    bool is_ready =
        value && ftruncate(*descriptor, sizeof(struct run_state)) == 0 && setenv(VARIABLE, value, true) == 0;
    return is_ready ? map(*descriptor) : NULL;
}

struct run_state *run_state_open(void)
{
    const char *value = getenv(VARIABLE), *name = value ? strchr(value, ' ') : NULL;
    AUTO_FREE char *path = name ? strndup(value, name - value) : NULL;
    if (!path)
        return NULL;
    /* After the run has ended, or on another host, the path may lead to some other process's file. */
    AUTO_TEXT struct text expected = {0};
    add_link_start(&expected);
    text_add(&expected, name + 1);
    char link[128] = "";
    if (expected.failed || readlink(path, link, sizeof link - 1) < 0 || !starts_with(link, expected.data))
        return NULL;
    int descriptor = open(path, O_RDWR | O_CLOEXEC);
    if (descriptor < 0)
        return NULL;
    struct run_state *state = map(descriptor);
    close(descriptor);
    return state;
}

void run_state_close(struct run_state *state)
{
    if (state)
        munmap(state, sizeof *state);
}

static void add_messages(struct run_messages *messages, uint64_t count, const char *first)
{
    if (count && atomic_fetch_add(&messages->count, count) == 0)
        memcpy(messages->first, first, strnlen(first, sizeof messages->first - 1));
}

void run_state_note_error(struct run_state *state, const struct finding *error, const char *log_path)
{
    AUTO_TEXT struct text line = {0};
    text_format(&line, "process %d (%s): %.300s", getpid(), program_invocation_short_name,
                error->message ? error->message : finding_kind_spelling(error));
    if (error->kernel) {
        text_add(&line, " in ");
        text_add_kernel(&line, error->kernel);
    }
    if (log_path)
        text_format(&line, "; log in %s", log_path);
    add_messages(&state->errors, 1, text_string(&line));
}

static void note_trouble(const char *what, const char *cause)
{
    struct run_state *state = run_state_open();
    AUTO_FREE char *message = state ? text_new("%s: %s", what, cause) : NULL;
    if (state)
        add_messages(&state->troubles, 1, message ? message : what);
    run_state_close(state);
}

void run_state_note_trouble(const char *message)
{
    note_trouble("a process was not checked", message);
}

void run_state_note_unlogged_error(const char *log_path)
{
    note_trouble("a process had an error, and could not write its log", log_path);
}

void run_state_add(struct run_state *outer, const struct run_state *inner, bool counts_errors)
{
    outer->processes += inner->processes;
    outer->launches += inner->launches;
    outer->checked += inner->checked;
    outer->left_out += inner->left_out;
    add_messages(&outer->errors, counts_errors ? inner->errors.count : 0, inner->errors.first);
    add_messages(&outer->troubles, inner->troubles.count, inner->troubles.first);
}
