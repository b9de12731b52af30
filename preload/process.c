#include "preload/process.h"

#include "core/report/colour.h"
#include "core/report/quiet_write.h"
#include "core/session/option_paths.h"
#include "core/session/printable.h"
#include "core/session/run_state.h"
#include "preload/abrupt_exit.h"
#include "preload/breaks/breaks.h"
#include "preload/driver.h"
#include "preload/in_flight.h"
#include "preload/inspect/inspector.h"
#include "preload/memory/memory.h"
#include "preload/prints.h"
#include "preload/record/recorder.h"
#include "preload/tool/tools.h"
#include "preload/trace/journal.h"
#include "preload/watch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

struct process process = {.state_lock = PTHREAD_MUTEX_INITIALIZER, .device_lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_bool is_checking, is_used;
/* The process started with it closed, so its number goes to some file that is none of our business. */
static bool lacks_stderr;
static pthread_once_t started = PTHREAD_ONCE_INIT, resolved = PTHREAD_ONCE_INIT;

void process_write(const char *lines)
{
    if (lacks_stderr)
        return;
    AUTO_TEXT struct text coloured = {0};
    if (*lines && wants_colour(STDERR_FILENO))
        text_add_coloured(&coloured, lines);
    if (coloured.length && !coloured.failed)
        lines = coloured.data;
    quiet_write(STDERR_FILENO, lines, strlen(lines));
}

void process_say(enum level level, const char *format, ...)
{
    if (process.options.level < level)
        return;
    AUTO_TEXT struct text raw = {0}, line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&raw, format, arguments);
    va_end(arguments);
    text_add(&line, "gpudbg: ");
    text_add_printable(&line, text_string(&raw));
    text_add(&line, "\n");
    process_write(text_string(&line));
}

static void add_complaint(void *complaints, const char *line)
{
    text_format(complaints, "gpudbg: %s\n", line);
}

/* A child can use CUDA only if its parent has not. Then it starts a session of its own. */
static void reset_in_child(void)
{
    is_checking = false;
    if (is_used)
        return;
    started = resolved = (pthread_once_t)PTHREAD_ONCE_INIT;
    process =
        (struct process){.state_lock = PTHREAD_MUTEX_INITIALIZER, .device_lock = PTHREAD_MUTEX_INITIALIZER};
}

static void start(void)
{
    AUTO_TEXT struct text complaints = {0};
    options_load(&process.options, environ, add_complaint, &complaints);
    if (process.options.level > LEVEL_OFF)
        process_write(text_string(&complaints));
    process.session = session_new(&process.options, process_write);
    is_checking = process.session && pthread_atfork(NULL, NULL, reset_in_child) == 0;
    if (!is_checking)
        process_say(LEVEL_ERROR, "out of memory; nothing is checked");
    else
        tools_start();
}

bool process_has_session(void)
{
    pthread_once(&started, start);
    return is_checking;
}

bool process_is_checking(void)
{
    pthread_once(&resolved, driver_resolve);
    return process_has_session();
}

void process_note_use(void)
{
    if (is_used || atomic_exchange(&is_used, true))
        return;
    HOLD(state_lock);
    session_start_log(process.session);
}

void process_react_to_error(void)
{
    abrupt_exit_fail_with((int)process.options.exit_code);
    if (!process.options.exit_code && process.options.log_named && session_log_path(process.session) &&
        !session_has_log(process.session))
        run_state_note_unlogged_error(session_log_path(process.session));
    recorder_note_error();
    enum on_error reaction = process.options.on_error;
    if (reaction != ON_ERROR_ABORT && reaction != ON_ERROR_PAUSE)
        return;
    prints_rescue();
    in_flight_update(true);
    session_show(process.session, 0);
    if (reaction == ON_ERROR_ABORT) {
        process_say(LEVEL_ERROR, "aborting, as GPUDBG_ON_ERROR asks");
        abort();
    }
    process_say(LEVEL_ERROR, "paused; attach with `gdb -p %d`, or go on with `kill -CONT %d`", getpid(),
                getpid());
    raise(SIGSTOP);
}

void process_judge_coverage(void)
{
    if (!session_meets_required_share(process.session))
        abrupt_exit_fail_with((int)process.options.exit_code);
}

static void end_session(void)
{
    HOLD(state_lock);
    watch_end_process();
    breaks_end_process();
    memory_end_process();
    recorder_end_process();
    inspector_end_process();
    journal_end();
    is_checking = false;
    session_end(process.session);
    process_judge_coverage();
    if (session_tally(process.session, 0).by_severity[SEVERITY_ERROR])
        abrupt_exit_fail_with((int)process.options.exit_code);
}

static void at_exit(int status, void *unused)
{
    (void)unused;
    if (is_used && is_checking) {
        /* So that the summary comes after the program's own output. */
        fflush(stdout);
        tools_stop();
        end_session();
    }
    /* glibc lets a handler call exit(): the remaining handlers run, and the later status stands. */
    if (abrupt_exit_status(status) != status)
        exit(abrupt_exit_status(status));
}

/* Registered this early, the handler runs after the program's own and after its destructors. */
__attribute__((constructor)) static void at_load(void)
{
    int programs_errno = errno;
    lacks_stderr = fcntl(STDERR_FILENO, F_GETFD) < 0;
    option_paths_make_absolute(environ);
    errno = programs_errno;
    on_exit(at_exit, NULL);
}
