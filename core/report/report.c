#include "core/report/report.h"

#include "core/report/frames.h"
#include "core/session/selection.h"
#include "core/trace/analysis.h"

#include <utlist.h>

/* What is beyond these is counted, and not listed. */
enum { MOST_NOTE_BYTES = 16 << 20, MOST_ALARM_BYTES = 32 << 20, MOST_OPERATIONS = 1 << 17 };
/* Each trace keeps these, since an operation's times may come long after it. */
enum { FEWEST_OPERATIONS = 2048 };
/* What a finding takes here, whatever its record's length. */
enum { FINDING_OVERHEAD = 256 };

struct likeness_count {
    struct digest likeness;
    uint64_t count;
    UT_hash_handle hh;
};

struct run *report_run(struct report *report, const char *session)
{
    struct run *run;
    HASH_FIND_STR(report->runs, session, run);
    if (run || !(run = calloc(1, sizeof *run)))
        return run;
    if ((run->session = strdup(session)))
        HASH_ADD_KEYPTR(hh, report->runs, run->session, strlen(session), run);
    if (run->hh.tbl)
        return run;
    free(run->session);
    free(run);
    return NULL;
}

/* ---- What makes two findings the same ---- */

bool is_runs_own(const struct finding *finding)
{
    return finding->kind == FINDING_PRINTF || finding->point;
}

/* Nodes may have the program in different folders. */
static void digest_add_stack(struct digest *digest, const struct stack *stack)
{
    for (const struct frame *frame = stack->frames; frame && frame < stack->frames + stack->count; frame++) {
        const char *file = has_source_line(frame) ? frame->file : frame->object;
        digest_add_text(digest, file ? basename(file) : frame->instruction);
        digest_add_number(digest, has_source_line(frame) ? frame->line : frame->offset + frame->ptx_line);
    }
}

/* A message's numbers, such as the size of a leak, differ from rank to rank. So may its plurals. */
static void digest_add_wording(struct digest *digest, const char *message)
{
    static const char skipped[] = "0123456789+-. ";
    for (const char *at = message ? message : ""; *(at += strspn(at, skipped));) {
        size_t length = strcspn(at, skipped);
        digest_add(digest, at, length - (at[length - 1] == 's'));
        at += length;
    }
}

static struct digest likeness_of(const struct run *run, const struct finding *finding)
{
    struct digest digest = {0};
    if (is_runs_own(finding)) {
        digest_add_text(&digest, run->session);
        return digest;
    }
    digest_add_text(&digest, finding_kind_spelling(finding));
    digest_add_number(&digest, finding->severity);
    digest_add_text(&digest, finding->kernel);
    if (!message_has_operands(finding))
        digest_add_wording(&digest, finding->message);
    /* Either side of a race may come first. */
    struct digest one = {0}, other = {0};
    digest_add_stack(&one, finding_where(finding));
    if (is_device_stack(finding, &finding->other_stack))
        digest_add_stack(&other, &finding->other_stack);
    digest_add_number(&digest, one.low + other.low);
    return digest;
}

static struct likeness_count *find_likeness(const struct run *run, struct digest likeness)
{
    struct likeness_count *seen;
    HASH_FIND(hh, run->likenesses, &likeness, sizeof likeness, seen);
    return seen;
}

static bool count_likeness(struct run *run, struct digest likeness)
{
    struct likeness_count *seen = find_likeness(run, likeness);
    if (!seen && (seen = calloc(1, sizeof *seen))) {
        seen->likeness = likeness;
        HASH_ADD(hh, run->likenesses, likeness, sizeof likeness, seen);
    }
    if (seen && seen->hh.tbl)
        return ++seen->count;
    free(seen);
    return false;
}

/* ---- Adding findings ---- */

struct occurrence *run_occurrence(const struct run *run, uint64_t id)
{
    struct occurrence *occurrence;
    HASH_FIND(hh, run->occurrences, &id, sizeof id, occurrence);
    return occurrence;
}

void occurrence_count(struct occurrence *occurrence, uint64_t count, const struct block_map *blocks)
{
    block_map_join(&occurrence->merged->finding.blocks, blocks);
    uint64_t *total = &occurrence->merged->finding.count;
    if (count <= occurrence->count)
        return;
    if (__builtin_add_overflow(*total, count - occurrence->count, total))
        *total = UINT64_MAX;
    occurrence->count = count;
}

static void describe_occurrence(struct occurrence *occurrence, const struct finding *finding)
{
    occurrence->launch = finding->launch;
    occurrence->time_ns = finding->time_ns;
    memcpy(occurrence->block, finding->block, sizeof finding->block);
    memcpy(occurrence->thread, finding->thread, sizeof finding->thread);
    occurrence_count(occurrence, finding->count, &finding->blocks);
}

static bool add_occurrence(struct run *run, struct logged_finding *merged, const struct finding *finding)
{
    struct occurrence *occurrence = malloc(sizeof *occurrence);
    if (!occurrence)
        return false;
    *occurrence = (struct occurrence){.id = finding->id, .run = run, .merged = merged};
    HASH_ADD(hh, run->occurrences, id, sizeof finding->id, occurrence);
    if (!occurrence->hh.tbl) {
        free(occurrence);
        return false;
    }
    *(merged->last ? &merged->last->next : &merged->occurrences) = occurrence;
    merged->last = occurrence;
    merged->run_count++;
    describe_occurrence(occurrence, finding);
    return count_likeness(run, merged->key.likeness);
}

static unsigned hash_of(const struct finding_key *key)
{
    return key->likeness.low + key->nth;
}

static void improve(const struct report *report, struct finding *finding)
{
    if (report->improve)
        report->improve(report->context, finding);
}

/* Takes what `finding` owns. */
static bool add_merged(struct report *report, struct run *run, struct finding *finding,
                       struct finding_key key)
{
    struct logged_finding *merged = calloc(1, sizeof *merged);
    if (!merged)
        return false;
    merged->key = key;
    HASH_ADD_BYHASHVALUE(hh, report->by_key, key, sizeof key, hash_of(&key), merged);
    if (!merged->hh.tbl) {
        free(merged);
        return false;
    }
    if (!add_occurrence(run, merged, finding))
        return false;
    improve(report, finding);
    merged->finding = *finding;
    *finding = (struct finding){0};
    merged->is_listed = !suppressions_take(&report->suppressions, &merged->finding);
    if (merged->is_listed)
        DL_APPEND(report->findings, merged);
    return true;
}

static void replace(const struct report *report, struct occurrence *occurrence, struct finding *finding)
{
    struct logged_finding *merged = occurrence->merged;
    describe_occurrence(occurrence, finding);
    if (occurrence != merged->occurrences)
        return;
    improve(report, finding);
    struct finding old = merged->finding;
    merged->finding = *finding;
    merged->finding.count = old.count;
    merged->finding.blocks = old.blocks;
    *finding = old;
    merged->revised_count -= occurrence->is_revised;
    occurrence->is_revised = false;
}

static struct logged_finding *find_merged(const struct report *report, const struct finding_key *key)
{
    struct logged_finding *merged;
    HASH_FIND_BYHASHVALUE(hh, report->by_key, key, sizeof *key, hash_of(key), merged);
    return merged;
}

static bool is_chosen(const struct report_filter *filter, const struct finding *finding)
{
    return finding->severity >= filter->least &&
           kind_list_selects(filter->kinds, finding_kind_spelling(finding)) &&
           kernel_list_selects(filter->kernels, finding->kernel ? finding->kernel : "") &&
           launch_list_selects(filter->launches, finding->launch);
}

/* Ids rise, so a log that is given twice is counted once, though nothing of it is kept. */
static bool drop(struct run *run, const struct finding *finding)
{
    bool is_new = finding->id > run->last_dropped_id;
    run->last_dropped_id = is_new ? finding->id : run->last_dropped_id;
    return is_new;
}

static bool take_room(struct report *report, const struct finding *finding, size_t bytes)
{
    bool is_alarm = finding->severity > SEVERITY_NOTE;
    if (report->kept_bytes[is_alarm] >= (is_alarm ? MOST_ALARM_BYTES : MOST_NOTE_BYTES))
        return false;
    report->kept_bytes[is_alarm] += bytes + FINDING_OVERHEAD;
    return true;
}

bool report_add_finding(struct report *report, struct run *run, struct finding given, size_t bytes)
{
    __attribute__((cleanup(finding_release))) struct finding finding = given;
    struct occurrence *known = run_occurrence(run, finding.id);
    if (known) {
        replace(report, known, &finding);
        return true;
    }
    if (!is_chosen(&report->filter, &finding)) {
        report->filtered += drop(run, &finding);
        return true;
    }
    struct finding_key key = {likeness_of(run, &finding), 0};
    const struct likeness_count *seen = find_likeness(run, key.likeness);
    key.nth = seen ? seen->count : 0;
    struct logged_finding *merged = find_merged(report, &key);
    if (merged)
        return add_occurrence(run, merged, &finding);
    if (take_room(report, &finding, bytes))
        return add_merged(report, run, &finding, key);
    if (drop(run, &finding) && !suppressions_take(&report->suppressions, &finding))
        tally_add(&report->unlisted, &finding);
    return true;
}

void report_revise(struct occurrence *occurrence, enum severity severity, char *remark)
{
    struct logged_finding *merged = occurrence->merged;
    merged->revised_count += !occurrence->is_revised;
    occurrence->is_revised = true;
    free(merged->revised_remark);
    merged->revised_remark = remark;
    merged->revised_severity = severity;
}

static void apply_revision(struct report *report, struct logged_finding *merged)
{
    free(merged->finding.remark);
    merged->finding.remark = merged->revised_remark;
    merged->finding.severity = merged->revised_severity;
    merged->revised_remark = NULL;
    if (merged->finding.severity >= report->filter.least)
        return;
    DL_DELETE(report->findings, merged);
    merged->is_listed = false;
    report->filtered += merged->run_count;
}

void report_finish(struct report *report)
{
    struct logged_finding *merged, *next;
    DL_FOREACH_SAFE (report->findings, merged, next)
        if (merged->revised_count == merged->run_count)
            apply_revision(report, merged);
}

struct finding occurrence_finding(const struct occurrence *occurrence)
{
    struct finding finding = occurrence->merged->finding;
    finding.id = occurrence->id;
    finding.count = occurrence->count;
    finding.launch = occurrence->launch;
    finding.time_ns = occurrence->time_ns;
    memcpy(finding.block, occurrence->block, sizeof finding.block);
    memcpy(finding.thread, occurrence->thread, sizeof finding.thread);
    return finding;
}

/* ---- Traces ---- */

bool report_count_operation(struct report *report)
{
    if (report->keeps_operations || ++report->operations < MOST_OPERATIONS / 2)
        return true;
    size_t traces = 0;
    for (const struct run *run = report->runs; run; run = run->hh.next)
        traces += run->trace.count > 0;
    report->operations = 0;
    for (struct run *run = report->runs; run && traces; run = run->hh.next)
        if (!trace_fold(&run->trace, MOST_OPERATIONS / 2 / traces + FEWEST_OPERATIONS))
            return false;
    return true;
}

/* ---- Releasing ---- */

static void free_run(struct run *run)
{
    RELEASE_TABLE(run->occurrences, free);
    RELEASE_TABLE(run->likenesses, free);
    RELEASE_TABLE(run->histories, buffer_history_free);
    coverage_release(&run->coverage);
    in_flight_release(&run->in_flight);
    suppressions_release(&run->suppressions);
    ledger_release(&run->buffers);
    trace_release(&run->trace);
    free(run->session);
    free(run->program);
    free(run->host);
    free(run->checks);
    free(run);
}

static void free_merged(struct logged_finding *merged)
{
    finding_release(&merged->finding);
    free(merged->revised_remark);
    free(merged);
}

void report_release(struct report *report)
{
    RELEASE_TABLE(report->runs, free_run);
    RELEASE_TABLE(report->by_key, free_merged);
    suppressions_release(&report->suppressions);
    *report = (struct report){0};
}
