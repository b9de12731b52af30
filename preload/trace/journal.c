#include "preload/trace/journal.h"

#include "core/trace/trace_json.h"
#include "core/trace/trace_text.h"
#include "preload/process.h"

#include <inttypes.h>

/* Some 200 MB. A longer run starts afresh, and only its log has it all. */
enum { MOST_KEPT = 1 << 20, SUMMARY_ROWS = 10 };
/* An operation waits this long for its time, and is then logged without, in case it hangs. */
static const uint64_t patience_ns = 1000000000;

static atomic_int choice; /* 1 for on, -1 for off, 0 to follow the option */
static struct trace trace;
static char *part;
static size_t logged;
static uint64_t last_id, forgotten;
static bool has_new_metadata;

bool journal_is_on(void)
{
    int chosen = choice;
    return chosen ? chosen > 0 : process.options.trace;
}

void journal_set_on(bool is_on)
{
    choice = is_on ? 1 : -1;
}

static void log_metadata(void)
{
    for (struct trace_metadata *entry = trace.metadata; entry; entry = entry->hh.next) {
        if (entry->is_logged)
            continue;
        struct encoder record = {json_object()};
        encode_metadata(&record, entry);
        session_log_record(process.session, "metadata", record);
        entry->is_logged = true;
    }
    has_new_metadata = false;
}

/* In order, so that a reader need not sort them. */
static void log_operations(uint64_t patience)
{
    if (!last_id)
        return;
    if (has_new_metadata)
        log_metadata();
    if (!process.options.log)
        logged = trace.count;
    for (uint64_t now = session_time(process.session); logged < trace.count; logged++) {
        const struct operation *operation = &trace.operations[logged];
        if (operation->is_awaited && now - operation->time_ns < patience)
            return;
        struct encoder record = {json_object()};
        encode_operation(&record, &trace, operation);
        session_log_record(process.session, "operation", record);
    }
}

void journal_flush(void)
{
    log_operations(patience_ns);
}

uint64_t journal_add(struct operation operation, const char *name, const struct touches *touches,
                     const struct kernel *kernel)
{
    if (trace.count >= MOST_KEPT && !operation.graph) {
        log_operations(0);
        forgotten += trace.count;
        trace_drop_operations(&trace);
        logged = 0;
    }
    operation.id = last_id + 1;
    if (!trace_add(&trace, operation, name, part))
        return 0;
    touches_record(touches, kernel, &trace);
    return ++last_id;
}

static void take_time(void *owner, struct timing timing)
{
    HOLD(state_lock);
    struct operation gone = {.id = (uintptr_t)owner}, *kept = trace_find(&trace, gone.id);
    struct operation *operation = kept ? kept : &gone;
    operation->is_awaited = false;
    operation->is_timed = timing.is_known;
    operation->start_ns = timing.start_ns;
    operation->duration_ns = timing.duration_ns;
    if (!timing.is_known || (kept && kept >= trace.operations + logged))
        return;
    struct encoder record = {json_object()};
    encode_timing(&record, operation);
    session_log_record(process.session, "timing", record);
}

void journal_await(uint64_t id, struct timer *timer)
{
    if (id)
        timer_stop(timer, take_time, (void *)(uintptr_t)id);
    else
        timer_cancel(timer);
}

const struct trace *journal_trace(void)
{
    return &trace;
}

bool journal_begin_part(const char *label)
{
    char *copy = label ? strdup(label) : NULL;
    if (label && !copy)
        return false;
    free(part);
    part = copy;
    return true;
}

bool journal_set_metadata(const char *key, const char *value)
{
    has_new_metadata = true;
    return trace_set_metadata(&trace, key, value);
}

void journal_clear(void)
{
    log_operations(0);
    trace_release(&trace);
    journal_begin_part(NULL);
    logged = forgotten = 0;
}

void journal_render(struct text *out, size_t limit)
{
    render_trace(out, &trace, limit);
    if (forgotten)
        text_format(out, "  this leaves out the first %" PRIu64 " operations, which the log has\n",
                    forgotten);
}

void journal_end(void)
{
    log_operations(0);
    if ((!trace.count && !journal_is_on()) || process.options.level < LEVEL_INFO)
        return;
    AUTO_TEXT struct text lines = {0};
    journal_render(&lines, SUMMARY_ROWS);
    session_show(process.session, 0);
    process_write(text_string(&lines));
}
