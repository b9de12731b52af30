#include "preload/completion.h"

#include "core/report/text_lines.h"
#include "preload/memory/faults.h"
#include "preload/memory/flights.h"
#include "preload/memory/hooks.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <stdatomic.h>
#include <time.h>
#include <utlist.h>

static const uint64_t patience_ns = 2000000000, load_patience_ns = 10000000000, longest_nap_ns = 1000000;
/* An earlier kernel of the same stream is far more often slow than waiting for the host. */
static const uint64_t own_stream_patience_ns = 60000000000;

struct expected {
    uint64_t number;
    char *kernel, *gap;
    bool is_partial;
    CUevent event;     /* NULL if an earlier record's stands for this one too */
    CUcontext context; /* the event's */
    struct expected *prev, *next;
};

static struct expected *expected;
static pthread_mutex_t expected_lock = PTHREAD_MUTEX_INITIALIZER;

/* Sleeps a little, unless patience has run out. */
static bool waits_on(uint64_t start, uint64_t patience)
{
    uint64_t waited = session_time(process.session) - start;
    if (waited < patience)
        nanosleep(&(struct timespec){.tv_nsec = waited / 8 < longest_nap_ns ? waited / 8 : longest_nap_ns},
                  NULL);
    return waited < patience;
}

CUresult completion_poll(CUevent event, uint64_t patience)
{
    uint64_t start = session_time(process.session);
    CUresult result;
    while ((result = event ? driver.cuEventQuery(event) : driver.cuStreamQuery(NULL)) ==
               CUDA_ERROR_NOT_READY &&
           waits_on(start, patience))
        continue;
    return result;
}

static CUresult poll_streams(CUcontext context, uint64_t patience)
{
    uint64_t start = session_time(process.session);
    CUresult result;
    while ((result = captures_query_context(context)) == CUDA_ERROR_NOT_READY && waits_on(start, patience))
        continue;
    return result;
}

static CUresult poll_by_event(CUcontext context, uint64_t patience)
{
    CUevent event;
    CUresult result = driver.cuEventCreate(&event, CU_EVENT_DISABLE_TIMING);
    if (result != CUDA_SUCCESS)
        return result;
    result = captures_record_context(context, event);
    if (result != CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
        result = completion_poll(result ? NULL : event, patience);
    driver.cuEventDestroy(event);
    return result;
}

static CUresult poll_context(CUcontext context, uint64_t patience)
{
    AUTO_VISIT struct visit visit = driver_visit(context);
    uint64_t latest = flights_latest();
    return flights_landed((driver.records_contexts ? poll_by_event : poll_streams)(context, patience), NULL,
                          latest);
}

CUresult completion_wait_for_context(const struct context *context)
{
    CUresult result = poll_context(context->handle, patience_ns);
    return result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED ? CUDA_ERROR_NOT_READY : result;
}

bool completion_is_stuck(CUcontext context, const CUstream *own)
{
    /* So that a kernel that never ends costs one wait, and not one for each launch. */
    static atomic_bool was_stuck;
    enum waiting waiting = flights_waiting();
    bool is_soon_given_up = waiting == WAITS_FOR_HOST || flights_are_open_beside(context, own);
    uint64_t patience = was_stuck ? 0 : is_soon_given_up ? load_patience_ns : own_stream_patience_ns;
    CUresult result = is_soon_given_up || waiting ? poll_context(context, patience) : CUDA_SUCCESS;
    bool is_stuck = result == CUDA_ERROR_NOT_READY ||
                    (result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED && waiting == WAITS_FOR_HOST);
    was_stuck = is_stuck;
    return is_stuck;
}

static void report(const struct expected *launch)
{
    HOLD(state_lock);
    struct tally tally = session_tally(process.session, launch->number);
    struct launch_outcome outcome = {
        launch->number,     launch->kernel ? launch->kernel : "?", launch->gap,
        launch->is_partial, tally.by_severity[SEVERITY_ERROR],     tally.by_severity[SEVERITY_WARNING]};
    enum level needed = outcome.new_errors ? LEVEL_ERROR : outcome.new_warnings ? LEVEL_WARN : LEVEL_INFO;
    AUTO_TEXT struct text line = {0};
    render_launch(&line, &outcome);
    if (process.options.level >= needed)
        process_write(text_string(&line));
}

static void report_completed(uint64_t patience)
{
    AUTO_VISIT struct visit visit = driver_visit(NULL);
    for (struct expected *first; (first = expected);) {
        CUresult result = first->event ? completion_poll(first->event, patience) : CUDA_SUCCESS;
        if (result == CUDA_ERROR_NOT_READY)
            return;
        if (result == CUDA_SUCCESS)
            watch_synchronised();
        else
            faults_note(result, "the launch's completion");
        report(first);
        DL_DELETE(expected, first);
        if (first->event)
            driver.cuEventDestroy(first->event);
        free(first->kernel);
        free(first->gap);
        free(first);
    }
}

void completion_expect(const struct launch_record *records, size_t count, CUstream stream)
{
    if (process.options.report != REPORT_KERNEL)
        return;
    pthread_mutex_lock(&expected_lock);
    /* After one launch has outlasted our patience, those behind it are not waited for. */
    uint64_t patience = expected ? 0 : patience_ns;
    for (const struct launch_record *record = records; record < records + count; record++) {
        struct expected *launch = malloc(sizeof *launch);
        if (!launch)
            break;
        *launch = (struct expected){.number = record->number,
                                    .kernel = strdup(record->kernel),
                                    .gap = record->gap ? strdup(record->gap) : NULL,
                                    .is_partial = record->is_partial};
        if (record == records)
            launch->event = driver_event_after(stream, &launch->context);
        DL_APPEND(expected, launch);
    }
    report_completed(patience);
    pthread_mutex_unlock(&expected_lock);
}

void completion_report(void)
{
    if (process.options.report != REPORT_KERNEL || pthread_mutex_trylock(&expected_lock) != 0)
        return;
    report_completed(0);
    pthread_mutex_unlock(&expected_lock);
}

void completion_forget(CUcontext context)
{
    pthread_mutex_lock(&expected_lock);
    for (struct expected *launch = expected; launch; launch = launch->next)
        if (launch->context == context)
            launch->event = NULL;
    pthread_mutex_unlock(&expected_lock);
}
