#include "preload/inspect/scans.h"

#include "core/inspect/buffer_list.h"
#include "preload/inspect/records.h"
#include "preload/process.h"
#include "preload/watch.h"

#include <utlist.h>

/* In the order that they were sent. */
static struct scan *awaited;
static atomic_uint scan_count;
/* Held for reading from seeing that a buffer is live until its scan is in a stream. */
static pthread_rwlock_t sending = PTHREAD_RWLOCK_INITIALIZER;

unsigned long long stream_identity(CUstream stream)
{
    unsigned long long id;
    return driver.cuStreamGetId(stream, &id) ? (uintptr_t)stream : id;
}

struct scan *scan_new(struct subject *subject)
{
    struct scan *scan = malloc(sizeof *scan);
    if (!scan) {
        records_count_missed_scan();
        return NULL;
    }
    *scan = (struct scan){.subject = subject, .reading = READING_NONE};
    subject->scans_in_flight++;
    scan_count++;
    return scan;
}

void scan_free(struct scan *scan)
{
    if (scan->slot)
        scanner_return_slot(scan->scanner, scan->slot);
    if (!--scan->subject->scans_in_flight)
        scan->subject->has_stream = scan->subject->is_shared = false;
    scan_count--;
    free(scan);
}

void scans_note_writer(struct subject *subject, unsigned long long stream)
{
    subject->is_shared |= subject->has_stream && subject->stream != stream;
}

/* ---- Sending ---- */

static bool find_root(const struct scan *scan, struct allocation *root)
{
    HOLD(state_lock);
    const struct allocation *found = allocations_holding(&process.allocations, scan->subject->base);
    if (found)
        *root = *found;
    return found && subject_is_live(scan->subject);
}

static bool can_reach(const struct scan *scan, const struct allocation *root)
{
    return scan->scanner && scanner_reaches(scan->scanner, root, scan->subject->base,
                                            scan->layout.count * element_format(scan->layout.type).bytes);
}

void scan_send_marks(struct scan *scan, CUstream stream)
{
    struct allocation root;
    pthread_rwlock_rdlock(&sending);
    if (find_root(scan, &root) && can_reach(scan, &root))
        scan->marks = scanner_mark(scan->scanner, scan->subject->base, &scan->layout, stream);
    pthread_rwlock_unlock(&sending);
}

static bool take_slot(struct scan *scan)
{
    HOLD(state_lock);
    if (!(scan->slot = scanner_take_slot(scan->scanner))) {
        inspector_take_results();
        scan->slot = scanner_take_slot(scan->scanner);
    }
    return scan->slot;
}

bool scan_send(struct scan *scan, CUstream stream)
{
    struct allocation root;
    pthread_rwlock_rdlock(&sending);
    bool is_live = find_root(scan, &root);
    bool is_sent =
        is_live && can_reach(scan, &root) && take_slot(scan) &&
        scanner_scan(scan->scanner, scan->subject->base, &scan->layout, scan->marks, scan->slot, stream);
    pthread_rwlock_unlock(&sending);
    if (is_live && !is_sent) {
        HOLD(state_lock);
        records_count_missed_scan();
    }
    return is_sent;
}

void inspector_note_free(void)
{
    if (scan_count && pthread_rwlock_wrlock(&sending) == 0)
        pthread_rwlock_unlock(&sending);
}

/* ---- Results ---- */

void scan_await(struct scan *scan)
{
    DL_APPEND(awaited, scan);
}

bool inspector_has_scans(void)
{
    return scan_count;
}

/* Without marks, all that can be said is that the scan before found none. */
static struct census written_by(const struct scan *scan, enum trouble trouble)
{
    const struct buffer_record *record = scan->subject->record;
    const struct scan_sums *sums = &scan->slot->sums;
    bool was_clean = record->scans && record->layout.type == scan->layout.type &&
                     !record->statistics.not_finite[trouble_census(trouble)].count;
    if (!scan->writers.first || (!scan->marks && !was_clean))
        return (struct census){0};
    return trouble == TROUBLE_NAN ? sums_written_nans(sums, scan->reading) : sums->census[CENSUS_NEW_INF];
}

static bool blame(const struct scan *scan, enum trouble trouble, struct census written)
{
    struct subject *subject = scan->subject;
    struct onset *onset = &subject->record->onsets[trouble];
    /* A block that has been given back may have a new owner in another stream. */
    bool is_reused = !scan->is_given && subject->owner.layer && !subject_is_live(subject);
    bool is_unsure = scan->is_contested || subject->is_shared || is_reused || !scan->marks;
    bool is_weak = is_unsure && !scan->is_given;
    if (!written.count || (onset->elements.count && (is_weak || !subject->is_onset_weak[trouble])))
        return false;
    free(onset->kernel);
    *onset = (struct onset){written, scan->writers.first, scan->writers.last, strdup(scan->writers.kernel),
                            is_unsure};
    subject->is_onset_weak[trouble] = is_weak;
    if (!is_weak)
        records_raise_alarm(subject->record, trouble, &subject->owner, watch_launch_stack(onset->launch));
    return true;
}

static void take_result(const struct scan *scan)
{
    struct buffer_record *record = scan->subject->record;
    struct census nans = written_by(scan, TROUBLE_NAN), infs = written_by(scan, TROUBLE_INF);
    struct statistics statistics = statistics_of_sums(&scan->slot->sums, scan->layout.type);
    records_set_statistics(record, &scan->layout, &statistics, scan->launch);
    bool has_gone_bad = blame(scan, TROUBLE_NAN, nans);
    has_gone_bad |= blame(scan, TROUBLE_INF, infs);
    records_note(record, scan->subject->is_singled_out, has_gone_bad);
}

static void stop_awaiting(struct scan *scan)
{
    DL_DELETE(awaited, scan);
    scan_free(scan);
}

/* A stream's results come in order, but may do so while the list is walked. So a result is taken only after
 * those that were ready before it, which a walk from the latest back is sure to see. */
void inspector_take_results(void)
{
    struct scan *scan, *next;
    for (scan = awaited ? awaited->prev : NULL; scan; scan = scan == awaited ? NULL : scan->prev)
        scan->is_ready = __atomic_load_n(&scan->slot->is_ready, __ATOMIC_ACQUIRE);
    bool has_any = false;
    DL_FOREACH_SAFE (awaited, scan, next) {
        if (!scan->is_ready)
            continue;
        /* What the checks saw in the launch comes first. */
        if (!has_any)
            watch_take_events();
        has_any = true;
        take_result(scan);
        stop_awaiting(scan);
    }
}

/* With NULL, those of every scanner. */
static void give_up(const struct scanner *scanner)
{
    inspector_take_results();
    struct scan *scan, *next;
    DL_FOREACH_SAFE (awaited, scan, next) {
        if (scanner && scan->scanner != scanner)
            continue;
        records_count_missed_scan();
        stop_awaiting(scan);
    }
}

void inspector_end_context(CUcontext context)
{
    HOLD(state_lock);
    struct scanner *scanner = scanner_find(context);
    if (!scanner)
        return;
    give_up(scanner);
    scanner_drop(scanner);
}

void inspector_end_process(void)
{
    give_up(NULL);
    records_end();
    AUTO_TEXT struct text unmatched = {0};
    buffer_list_add_unmatched(&unmatched, process.options.inspect, subjects_matched_items());
    if (unmatched.length)
        process_say(LEVEL_WARN, "GPUDBG_INSPECT: no launch used a buffer that matches %s",
                    text_string(&unmatched));
}
