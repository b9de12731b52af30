#include "core/session/session.h"

#include "core/report/log_writer.h"
#include "core/report/suppressions_json.h"
#include "core/report/text_lines.h"
#include "core/session/default_suppressions.h"
#include "core/session/log_path.h"
#include "core/session/option_paths.h"
#include "core/session/printable.h"
#include "core/session/run_state.h"
#include "core/session/selection.h"
#include "core/session/share.h"

#include <time.h>
#include <uthash.h>
#include <utlist.h>

static const uint64_t second = 1000000000, longest_pause = 60 * second;

enum { MOST_UNUSED_RULES_SHOWN = 5 };

struct entry {
    struct finding finding;
    char *key;
    uint64_t logged_count;
    bool is_allowed;
    UT_hash_handle hh;
};

struct waiting_print {
    struct finding finding;
    struct waiting_print *prev, *next;
};

struct gap_entry {
    size_t index; /* in coverage.gaps */
    UT_hash_handle hh;
    char key[];
};

struct session {
    const struct options *options;
    session_output *output;
    uint64_t started;
    struct log_writer *log; /* NULL for none */
    struct run_state *run;  /* NULL unless the process is under `gpudbg run` */
    bool log_has_failed;
    bool log_is_wanted; /* for more than prints */
    struct entry *entries, *first_unshown;
    struct entry *suppressed; /* they are kept only so that their repeats are known */
    struct suppressions suppressions, defaults;
    bool are_suppressions_logged;
    bool (*is_allowed)(const struct finding *);
    struct waiting_print *prints;
    uint64_t findings;
    struct coverage coverage;
    struct gap_entry *gaps;
    struct text gap_key;
    bool has_changed;
    uint64_t next_checkpoint;
};

static uint64_t monotonic_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * second + now.tv_nsec;
}

uint64_t session_time(const struct session *session)
{
    return monotonic_time() - session->started;
}

static void load_suppressions(struct session *session, const char *path)
{
    struct diag diag;
    if (suppressions_load(&session->suppressions, path, &diag) || session->options->level == LEVEL_OFF)
        return;
    AUTO_TEXT struct text line = {0};
    text_add(&line, "gpudbg: GPUDBG_SUPPRESSIONS: ");
    text_add_printable(&line, path);
    text_format(&line, diag.line ? ":%u: " : ": ", diag.line);
    text_add_printable(&line, diag.message);
    text_add(&line, "; nothing is suppressed\n");
    session->output(text_string(&line));
}

struct session *session_new(const struct options *options, session_output *output)
{
    struct session *session = calloc(1, sizeof *session);
    if (!session)
        return NULL;
    *session = (struct session){.options = options, .output = output, .started = monotonic_time()};
    AUTO_FREE char *path = options->log ? log_path_expand(options->log) : NULL;
    if (options->log && !(path && (session->log = log_writer_new(path_from_here(path), options->checks)))) {
        free(session);
        return NULL;
    }
    default_suppressions_load(&session->defaults);
    if (options->suppressions)
        load_suppressions(session, path_from_here(options->suppressions));
    session->run = run_state_open();
    return session;
}

static struct finding take_waiting_print(struct session *session)
{
    AUTO_FREE struct waiting_print *first = session->prints;
    DL_DELETE(session->prints, first);
    return first->finding;
}

static void free_entries(struct entry *table)
{
    struct entry *entry = table;
    HASH_CLEAR(hh, table);
    for (struct entry *next; entry; entry = next) {
        next = entry->hh.next;
        finding_release(&entry->finding);
        free(entry->key);
        free(entry);
    }
}

void session_free(struct session *session)
{
    free_entries(session->entries);
    free_entries(session->suppressed);
    suppressions_release(&session->suppressions);
    suppressions_release(&session->defaults);
    struct gap_entry *gap = session->gaps;
    HASH_CLEAR(hh, session->gaps);
    for (struct gap_entry *next; gap; gap = next) {
        next = gap->hh.next;
        free(gap);
    }
    while (session->prints) {
        struct finding print = take_waiting_print(session);
        finding_release(&print);
    }
    coverage_release(&session->coverage);
    text_release(&session->gap_key);
    log_writer_free(session->log);
    run_state_close(session->run);
    free(session);
}

static void note_log_result(struct session *session, bool is_written, const struct diag *diag)
{
    if (is_written || session->log_has_failed)
        return;
    session->log_has_failed = true;
    AUTO_TEXT struct text line = {0};
    text_format(&line, "gpudbg: %s\n", diag->message);
    if (session->options->level >= LEVEL_ERROR)
        session->output(text_string(&line));
}

void session_start_log(struct session *session)
{
    struct diag diag;
    if (session->run)
        session->run->processes++;
    if (session->log && session->options->log_named)
        note_log_result(session, log_start(session->log, &diag), &diag);
}

const char *session_log_path(const struct session *session)
{
    return session->log ? log_absolute_path(session->log) : NULL;
}

static void log_coverage(struct session *session)
{
    struct diag diag;
    if (session->log)
        note_log_result(session, log_write_coverage(session->log, &session->coverage, &diag), &diag);
}

static void log_suppressions(struct session *session)
{
    if (!session->suppressions.path || session->are_suppressions_logged || !session_has_log(session))
        return;
    struct diag diag;
    struct encoder members = {json_object()};
    encode_suppressions(&members, &session->suppressions);
    note_log_result(session, log_write_record(session->log, "suppressions", members, &diag), &diag);
    session->are_suppressions_logged = true;
}

static void log_counts(struct session *session)
{
    struct diag diag;
    for (struct entry *entry = session->entries; entry && session->log; entry = entry->hh.next) {
        if (entry->finding.count > entry->logged_count)
            note_log_result(session, log_write_count(session->log, &entry->finding, &diag), &diag);
        entry->logged_count = entry->finding.count;
    }
    log_coverage(session);
    log_suppressions(session);
    session->has_changed = false;
}

void session_save_prints(struct session *session)
{
    while (session->prints) {
        struct diag diag;
        struct finding print = take_waiting_print(session);
        note_log_result(session, log_write_finding(session->log, &print, &diag), &diag);
        if (print.id == 1)
            log_coverage(session);
        finding_release(&print);
    }
}

static void want_log(struct session *session)
{
    session->log_is_wanted = true;
    session_save_prints(session);
}

void session_add_print(struct session *session, struct finding print)
{
    struct waiting_print *waiting = session->log ? malloc(sizeof *waiting) : NULL;
    if (!waiting) {
        finding_release(&print);
        return;
    }
    print.id = ++session->findings;
    print.time_ns = session_time(session);
    print.count = 1;
    waiting->finding = print;
    DL_APPEND(session->prints, waiting);
    if (log_started_path(session->log))
        session_save_prints(session);
}

void session_drop_prints(struct session *session, uint64_t count, bool is_per_thread)
{
    session->coverage.dropped_prints += count;
    session->coverage.dropped_per_thread += is_per_thread ? count : 0;
    session->has_changed |= count > 0;
}

struct finding *session_find(struct session *session, const char *key)
{
    struct entry *entry;
    HASH_FIND_STR(session->entries, key, entry);
    if (!entry)
        HASH_FIND_STR(session->suppressed, key, entry);
    return entry ? &entry->finding : NULL;
}

struct finding *session_add(struct session *session, const char *key, struct finding finding)
{
    finding.is_suppressed = suppressions_take(&session->suppressions, &finding) ||
                            default_suppressions_take(&session->defaults, &finding);
    struct entry **table = finding.is_suppressed ? &session->suppressed : &session->entries;
    struct entry *entry = calloc(1, sizeof *entry);
    if (entry && (entry->key = strdup(key)))
        HASH_ADD_KEYPTR(hh, *table, entry->key, strlen(key), entry);
    if (!entry || !entry->hh.tbl) {
        finding_release(&finding);
        free(entry ? entry->key : NULL);
        free(entry);
        return NULL;
    }
    if (finding.is_suppressed) {
        session->are_suppressions_logged = false;
        entry->finding = finding;
        entry->finding.severity = SEVERITY_NOTE;
        return &entry->finding;
    }
    entry->is_allowed =
        finding.severity != SEVERITY_NOTE && session->is_allowed && session->is_allowed(&finding);
    if (entry->is_allowed)
        finding.severity = SEVERITY_NOTE;
    want_log(session);
    finding.id = ++session->findings;
    finding.time_ns = session_time(session);
    finding.count = entry->logged_count = 1;
    struct diag diag;
    if (session->log)
        note_log_result(session, log_write_finding(session->log, &finding, &diag), &diag);
    if (session->run && finding.severity == SEVERITY_ERROR && session->options->exit_code)
        run_state_note_error(session->run, &finding,
                             session_has_log(session) ? session_log_path(session) : NULL);
    /* A run that is killed now should still say that something was launched. */
    if (finding.id == 1)
        log_coverage(session);
    finding.count = 0;
    entry->finding = finding;
    if (!session->first_unshown)
        session->first_unshown = entry;
    return &entry->finding;
}

bool session_may_suppress(const struct session *session, const char *kernel)
{
    return session->suppressions.count || session->is_allowed ||
           default_suppressions_name(&session->defaults, kernel);
}

void session_revise(struct session *session, struct finding *finding, const char *remark)
{
    struct diag diag;
    free(finding->remark);
    finding->remark = strdup(remark);
    if (session->log && !finding->is_suppressed)
        note_log_result(session, log_write_revision(session->log, finding, &diag), &diag);
}

void session_set_allowance(struct session *session, bool (*is_allowed)(const struct finding *))
{
    session->is_allowed = is_allowed;
}

/* An emptied key matches no other, and the entry keeps its place in the order. */
void session_forget_repeats(struct session *session)
{
    for (struct entry *entry = session->entries; entry; entry = entry->hh.next)
        if (entry->is_allowed || entry->finding.severity != SEVERITY_NOTE)
            entry->key[0] = '\0';
}

void session_count(struct session *session, struct finding *finding, uint64_t more)
{
    finding->count += more;
    session->has_changed |= more > 0;
}

void session_add_blocks(struct session *session, struct finding *finding, struct block_map blocks)
{
    if (!block_map_join(&finding->blocks, &blocks))
        return;
    ((struct entry *)finding)->logged_count = 0;
    session->has_changed = true;
}

const struct finding *session_next(const struct session *session, const struct finding *finding)
{
    const struct entry *next = finding ? ((const struct entry *)finding)->hh.next : session->entries;
    return next ? &next->finding : NULL;
}

struct tally session_tally(const struct session *session, uint64_t launch)
{
    struct tally tally = {0};
    for (const struct entry *entry = session->entries; entry; entry = entry->hh.next)
        if (!launch || entry->finding.launch == launch)
            tally_add(&tally, &entry->finding);
    return tally;
}

void session_log_record(struct session *session, const char *type, struct encoder members)
{
    struct diag diag;
    want_log(session);
    if (session->log)
        note_log_result(session, log_write_record(session->log, type, members, &diag), &diag);
    else
        json_decref(members.json);
}

bool session_has_log(const struct session *session)
{
    return session->log && log_started_path(session->log);
}

void session_log_in_flight(struct session *session, const struct in_flight *in_flight, bool starts_log)
{
    struct diag diag;
    /* Not only at exit, since many a healthy process ends by a signal or _exit(). */
    if (!starts_log && session_has_log(session) && !session->options->log_named && !session->log_is_wanted &&
        !session->findings) {
        log_withdraw(session->log);
        session->are_suppressions_logged = false;
    }
    /* A program that is merely slow should not hear that its folder cannot be written to. */
    if (!session_has_log(session)) {
        if (!starts_log || !session->log || !log_start(session->log, NULL))
            return;
        session_save_prints(session);
        log_counts(session);
    }
    note_log_result(session, log_write_in_flight(session->log, in_flight, &diag), &diag);
}

void session_log_buffer(struct session *session, const struct buffer_record *buffer)
{
    struct diag diag;
    want_log(session);
    if (session->log)
        note_log_result(session, log_write_buffer(session->log, buffer, &diag), &diag);
}

void session_log_inspection_gaps(struct session *session, const struct inspection_gaps *gaps)
{
    struct diag diag;
    want_log(session);
    if (session->log)
        note_log_result(session, log_write_inspection_gaps(session->log, gaps, &diag), &diag);
}

static struct gap_entry *add_gap(struct session *session, struct coverage_gap gap)
{
    struct coverage *coverage = &session->coverage;
    const struct text *key = &session->gap_key;
    struct coverage_gap *gaps = reallocarray(coverage->gaps, coverage->gap_count + 1, sizeof *gaps);
    coverage->gaps = gaps ? gaps : coverage->gaps;
    struct gap_entry *entry = calloc(1, sizeof *entry + key->length);
    if (gaps && entry && gap.kernel && gap.reason) {
        memcpy(entry->key, key->data, key->length);
        HASH_ADD_KEYPTR(hh, session->gaps, entry->key, key->length, entry);
    }
    if (!entry || !entry->hh.tbl) {
        free(gap.kernel);
        free(gap.reason);
        free(entry);
        return NULL;
    }
    entry->index = coverage->gap_count++;
    coverage->gaps[entry->index] = gap;
    return entry;
}

static void remove_gap(struct session *session, struct gap_entry *entry)
{
    struct coverage *coverage = &session->coverage;
    struct coverage_gap *gap = &coverage->gaps[entry->index];
    free(gap->kernel);
    free(gap->reason);
    memmove(gap, gap + 1, (--coverage->gap_count - entry->index) * sizeof *gap);
    for (struct gap_entry *later = entry->hh.next; later; later = later->hh.next)
        later->index--;
    if (session->gaps)
        HASH_DEL(session->gaps, entry);
    free(entry);
}

void session_count_launch(struct session *session, const char *kernel, const char *gap, bool partial,
                          int change)
{
    struct coverage *coverage = &session->coverage;
    coverage->launches += change;
    coverage->checked += gap ? 0 : change;
    coverage->partial += gap && partial ? change : 0;
    session->has_changed = true;
    if (session->run) {
        session->run->launches += change;
        session->run->checked += gap ? 0 : change;
        session->run->left_out += gap && same_text(gap, LEFT_OUT_REASON) ? change : 0;
    }
    if (!gap)
        return;
    struct text *key = &session->gap_key;
    key->length = 0;
    text_append(key, kernel, strlen(kernel) + 1);
    text_add(key, gap);
    if (key->failed)
        return;
    struct gap_entry *entry;
    HASH_FIND(hh, session->gaps, key->data, key->length, entry);
    if (!entry)
        entry = add_gap(session, (struct coverage_gap){strdup(kernel), strdup(gap), partial, 0});
    if (entry && (coverage->gaps[entry->index].launches += change) == 0)
        remove_gap(session, entry);
}

void session_show(struct session *session, uint64_t age_ns)
{
    static const enum level needed[] = {
        [SEVERITY_NOTE] = LEVEL_INFO, [SEVERITY_WARNING] = LEVEL_WARN, [SEVERITY_ERROR] = LEVEL_ERROR};
    for (struct entry *entry; (entry = session->first_unshown); session->first_unshown = entry->hh.next) {
        if (session_time(session) - entry->finding.time_ns < age_ns)
            return;
        if (session->options->level < needed[entry->finding.severity])
            continue;
        AUTO_TEXT struct text lines = {0};
        render_finding(&lines, &entry->finding);
        session->output(text_string(&lines));
    }
}

void session_checkpoint(struct session *session)
{
    uint64_t now = session->has_changed ? session_time(session) : 0;
    if (!session->has_changed || now < session->next_checkpoint)
        return;
    session->next_checkpoint = now + (now / 4 < longest_pause ? now / 4 : longest_pause);
    log_counts(session);
}

void session_flush(struct session *session)
{
    if (session->has_changed)
        log_counts(session);
    session_show(session, 0);
}

bool session_meets_required_share(const struct session *session)
{
    unsigned required = session->options->required_share;
    AUTO_TEXT struct text why = {0};
    text_add(&why, "gpudbg: ");
    if ((session->run && session->run->required_share == required) ||
        !share_falls_short(&why, required, session->coverage.checked, session->coverage.launches))
        return true;
    text_add(&why, "\n");
    if (session->options->level >= LEVEL_ERROR)
        session->output(text_string(&why));
    return false;
}

static bool wants_summary(const struct session *session, const struct tally *tally)
{
    enum level level = session->options->level;
    bool has_gaps = session->coverage.checked < session->coverage.launches;
    return level >= LEVEL_INFO || (level >= LEVEL_ERROR && tally->by_severity[SEVERITY_ERROR]) ||
           (level >= LEVEL_WARN && (tally->by_severity[SEVERITY_WARNING] || has_gaps));
}

void session_end(struct session *session)
{
    struct diag diag;
    if (session->log && !session->log_is_wanted && !session->options->log_named)
        log_withdraw(session->log);
    if (!session_has_log(session))
        session->coverage.dropped_prints = 0;
    log_counts(session);
    if (session->log)
        note_log_result(session, log_write_end(session->log, &diag), &diag);
    session_show(session, 0);
    struct tally tally = session_tally(session, 0);
    if (!wants_summary(session, &tally))
        return;
    AUTO_TEXT struct text lines = {0};
    render_suppressions(&lines, &session->suppressions, MOST_UNUSED_RULES_SHOWN);
    render_summary(&lines, &tally, &session->coverage, session->log ? log_started_path(session->log) : NULL);
    session->output(text_string(&lines));
}
