#include "preload/record/recorder.h"

#include "core/record/choice.h"
#include "preload/memory/faults.h"
#include "preload/memory/flights.h"
#include "preload/process.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>
#include <utlist.h>

#define LOG_SUFFIX ".jsonl"

static const uint64_t second = 1000000000;

struct take {
    struct snapshot snapshot;
    const struct kernel *kernel;
    CUstream stream;
    CUcontext context;
    char *checks, *path;
    bool is_saved; /* perhaps without its outputs */
    struct take *next;
};

/* A kernel of which the user has been told that it could not be recorded. */
struct refusal {
    char *kernel;
    bool is_final;
    struct refusal *next;
};

/* Under the state lock. */
static struct take *running;
static struct refusal *refusals;
static bool has_saved_any, has_saved_failure;

static bool is_named(uint64_t number)
{
    return record_list_selects(process.options.record, number);
}

bool recorder_wants(uint64_t number)
{
    if (!process.options.record)
        return false;
    HOLD(state_lock);
    return is_named(number) || (!has_saved_failure && record_list_has_error(process.options.record));
}

/* ---- Launches that cannot be recorded ---- */

static struct refusal *find_refusal(const struct kernel *kernel)
{
    struct refusal *refusal = refusals;
    while (refusal && !same_text(refusal->kernel, kernel->name))
        refusal = refusal->next;
    return refusal;
}

static void refuse(const struct kernel *kernel, uint64_t number, const char *why, bool is_final)
{
    HOLD(state_lock);
    struct refusal *refusal = find_refusal(kernel);
    if (!refusal || is_final || is_named(number))
        process_say(LEVEL_WARN, "launch %" PRIu64 " of %s cannot be recorded: %s", number, kernel->shown_name,
                    why);
    if (!refusal && (refusal = calloc(1, sizeof *refusal))) {
        if (!(refusal->kernel = strdup(kernel->name))) {
            free(refusal);
            return;
        }
        LL_PREPEND(refusals, refusal);
    }
    if (refusal)
        refusal->is_final |= is_final;
}

void recorder_refuse(const struct kernel *kernel, uint64_t number, const char *why)
{
    if (kernel && recorder_wants(number))
        refuse(kernel, number, why, false);
}

/* A kernel that waits for the host, or for a later launch, would cost the whole wait each time. */
static bool is_given_up(const struct kernel *kernel, uint64_t number)
{
    HOLD(state_lock);
    const struct refusal *refusal = find_refusal(kernel);
    return refusal && refusal->is_final && !is_named(number);
}

/* ---- Saving ---- */

static char *path_for(uint64_t number)
{
    const char *named = session_log_path(process.session);
    struct stat status;
    bool is_file =
        named && (lstat(named, &status) != 0 || S_ISREG(status.st_mode) || !starts_with(named, "/dev/"));
    AUTO_FREE char *log = is_file ? strdup(named) : text_new("gpudbg-%d", getpid());
    if (!log)
        return NULL;
    size_t length = strlen(log), suffix = strlen(LOG_SUFFIX);
    if (length > suffix && same_text(log + length - suffix, LOG_SUFFIX))
        log[length - suffix] = '\0';
    char *path = text_new("%s-%" PRIu64 ".gpurec", log, number);
    /* Another run or process may share the log. */
    for (unsigned copy = 2; path && access(path, F_OK) == 0; copy++) {
        free(path);
        path = text_new("%s-%" PRIu64 ".%u.gpurec", log, number, copy);
    }
    return path;
}

/* Needs the state lock. */
static bool is_worth_saving(struct take *take, bool has_faulted)
{
    uint64_t number = take->snapshot.recording.launch.number;
    struct tally tally = session_tally(process.session, number);
    bool has_failed = has_faulted || tally.by_severity[SEVERITY_ERROR] || tally.by_kind[FINDING_NAN].findings;
    bool is_first_failure = has_failed && !has_saved_failure && record_list_has_error(process.options.record);
    has_saved_failure |= is_first_failure;
    bool is_worth = take->is_saved || is_first_failure || is_named(number);
    has_saved_any |= is_worth;
    return is_worth;
}

void recorder_tell_omission(const struct recorded_launch *launch)
{
    if (launch->omitted)
        process_say(LEVEL_WARN,
                    "the recording lacks %s, so the replay of a kernel that uses them has false errors",
                    launch->omitted);
}

static void save(struct take *take, bool is_whole, struct diag *diag)
{
    struct recording *recording = &take->snapshot.recording;
    if (!take->path)
        take->path = path_for(recording->launch.number);
    recording->launch.checks = take->checks;
    if (!is_whole || !(take->path || diag_fail(diag, "out of memory")) ||
        !recording_write(recording, take->path, diag))
        process_say(LEVEL_ERROR, "launch %" PRIu64 " was not recorded%s: %s", recording->launch.number,
                    take->is_saved ? " with its outputs" : "", diag->message);
    else if (!take->is_saved)
        process_say(LEVEL_WARN, "recorded launch %" PRIu64 " of %s; run it again with `gpudbg replay %s`",
                    recording->launch.number, take->kernel->shown_name, take->path);
    if (is_whole && !take->is_saved)
        recorder_tell_omission(&recording->launch);
    take->is_saved = true;
}

/* Without outputs, in case the process does not live to see them. Needs the state lock. */
static void save_early(struct take *take)
{
    struct diag diag;
    if (!take->is_saved && is_worth_saving(take, false))
        save(take, snapshot_add_surroundings(&take->snapshot, &diag), &diag);
}

static void save_all_early(void)
{
    for (struct take *take = running; take; take = take->next)
        save_early(take);
}

void recorder_note_error(void)
{
    if (process.options.on_error == ON_ERROR_ABORT || process.options.on_error == ON_ERROR_PAUSE)
        save_all_early();
}

void recorder_end_process(void)
{
    save_all_early();
    if (!process.options.record || has_saved_any)
        return;
    bool has_errors = session_tally(process.session, 0).by_severity[SEVERITY_ERROR];
    if (has_errors || !record_list_has_error(process.options.record))
        process_say(LEVEL_WARN, "GPUDBG_RECORD=%s: none of the %" PRIu64 " launches was recorded",
                    process.options.record, process.launches);
}

/* ---- Around a launch ---- */

static void release(struct take *take)
{
    recording_release(&take->snapshot.recording);
    free(take->checks);
    free(take->path);
    free(take);
}

static CUresult wait_for_stream(const struct take *take, uint64_t patience_ns)
{
    uint64_t latest = flights_latest(), start = session_time(process.session);
    for (;;) {
        CUresult result = driver.cuStreamQuery(take->stream);
        uint64_t waited = session_time(process.session) - start;
        if (result != CUDA_ERROR_NOT_READY || waited >= patience_ns)
            return flights_landed(result, &take->stream, latest);
        usleep(waited / 8 < second / 1000 ? waited / 8000 : 1000);
    }
}

static bool prepare(struct take *take, const struct subject *subject)
{
    if (driver.cuStreamGetCtx(take->stream, &take->context))
        return false;
    AUTO_VISIT struct visit visit = driver_visit(take->context);
    CUresult result = wait_for_stream(take, process.options.record_wait * second);
    struct diag diag;
    if (result == CUDA_ERROR_NOT_READY)
        refuse(take->kernel, subject->number,
               "earlier work in its stream has not ended: raise GPUDBG_RECORD_WAIT", true);
    if (result != CUDA_SUCCESS)
        return false;
    if (snapshot_take(&take->snapshot, subject, &diag))
        return true;
    refuse(take->kernel, subject->number, diag.message, false);
    return false;
}

struct take *recorder_begin(const struct subject *subject)
{
    const struct kernel *kernel = subject->launch->kernel;
    if (!recorder_wants(subject->number) || !kernel || is_given_up(kernel, subject->number))
        return NULL;
    struct take *take = calloc(1, sizeof *take);
    if (!take)
        return NULL;
    struct text checks = {0};
    checks_format(&checks, process.options.checks);
    *take = (struct take){.kernel = kernel, .stream = subject->request->stream, .checks = text_take(&checks)};
    if (!prepare(take, subject)) {
        release(take);
        return NULL;
    }
    HOLD(state_lock);
    LL_PREPEND(running, take);
    return take;
}

static void save_while_running(struct take *take)
{
    HOLD(state_lock);
    save_early(take);
}

static CUresult wait_for_launch(struct take *take)
{
    CUresult result = wait_for_stream(take, second);
    for (unsigned waited = 1; result == CUDA_ERROR_NOT_READY && waited < process.options.record_wait;
         waited++) {
        save_while_running(take);
        result = wait_for_stream(take, second);
    }
    if (result == CUDA_SUCCESS)
        synchronised(result);
    else
        faults_note(result, "the launch's completion");
    return result;
}

/* From now on only the caller has it. Gives whether it is to be saved, and `*is_whole`. */
static bool take_back(struct take *take, const CUresult *result, bool *is_whole, struct diag *diag)
{
    HOLD(state_lock);
    LL_DELETE(running, take);
    if (!result || !is_worth_saving(take, *result != CUDA_SUCCESS && *result != CUDA_ERROR_NOT_READY))
        return false;
    *is_whole = snapshot_add_surroundings(&take->snapshot, diag);
    return true;
}

void recorder_end(struct take *take, bool was_sent)
{
    if (!take)
        return;
    AUTO_VISIT struct visit visit = driver_visit(take->context);
    struct recorded_launch *launch = &take->snapshot.recording.launch;
    CUresult result = was_sent ? wait_for_launch(take) : CUDA_SUCCESS;
    struct diag diag;
    bool is_whole = false;
    if (take_back(take, was_sent ? &result : NULL, &is_whole, &diag)) {
        launch->has_ended = result != CUDA_ERROR_NOT_READY;
        launch->result = launch->has_ended ? result : 0;
        save(take, is_whole && (result != CUDA_SUCCESS || snapshot_add_outputs(&take->snapshot, &diag)),
             &diag);
    } else if (result == CUDA_ERROR_NOT_READY) {
        refuse(take->kernel, launch->number,
               "it has not ended, and will not be waited for again: raise GPUDBG_RECORD_WAIT", true);
    }
    release(take);
}
