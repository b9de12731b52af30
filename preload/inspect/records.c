#include "preload/inspect/records.h"

#include "core/inspect/buffer_text.h"
#include "preload/memory/findings.h"
#include "preload/process.h"

#include <inttypes.h>

enum { SCANS_ALL_LOGGED = 16, SUMMARY_BUFFERS = 10 };

static struct ledger ledger;

static void write_record(struct buffer_record *record)
{
    session_log_buffer(process.session, record);
    record->is_logged = true;
}

void records_note(struct buffer_record *record, bool is_singled_out, bool is_urgent)
{
    bool is_new = !record->id, is_listed = ledger_admit(&ledger, record, is_singled_out);
    ledger.gaps.unlisted_buffers -= record->is_left_out;
    record->is_left_out = !is_listed;
    ledger.gaps.unlisted_buffers += record->is_left_out;
    bool is_due =
        record->scans && (record->scans <= SCANS_ALL_LOGGED || !(record->scans & (record->scans - 1)));
    if (is_listed && process.session && !record->is_logged && (is_new || is_due || is_urgent))
        write_record(record);
}

void records_set_statistics(struct buffer_record *record, const struct layout *layout,
                            const struct statistics *statistics, uint64_t launch)
{
    record->layout = *layout;
    record->statistics = *statistics;
    record->launch = launch;
    record->scans++;
    record->is_logged = false;
    if (process.options.level < (process.options.report == REPORT_KERNEL ? LEVEL_INFO : LEVEL_DEBUG))
        return;
    AUTO_TEXT struct text line = {0};
    text_add(&line, "gpudbg: ");
    text_add_buffer_record(&line, record);
    text_add(&line, "\n");
    process_write(text_string(&line));
}

static void add_finding(const char *key, const struct buffer_record *record, enum trouble trouble,
                        struct host_finding finding)
{
    const struct onset *onset = &record->onsets[trouble];
    AUTO_TEXT struct text detail = {0}, remark = {0};
    text_format(&detail, "%s: ", record->label ? record->label : "a buffer");
    text_add_onset(&detail, record, trouble);
    if (onset->last_launch > onset->launch)
        text_format(&remark, "any of launches %" PRIu64 " to %" PRIu64 " of a graph may have written it",
                    onset->launch, onset->last_launch);
    else if (onset->is_unsure)
        text_add(&remark, "other work may have written it meanwhile");
    finding.detail = text_string(&detail);
    finding.remark = text_string(&remark);
    host_finding_add_as(key, finding);
}

static bool checks_have_found(enum finding_kind kind, const struct onset *onset)
{
    for (uint64_t launch = onset->launch; launch <= onset->last_launch; launch++) {
        struct tally tally = session_tally(process.session, launch);
        if (tally.by_kind[kind].findings && tally.by_severity[SEVERITY_WARNING])
            return true;
    }
    return false;
}

void records_raise_alarm(const struct buffer_record *record, enum trouble trouble,
                         const struct allocation *buffer, const struct host_stack *stack)
{
    static const char *const messages[TROUBLE_KINDS] = {"NaN in an inspected buffer",
                                                        "+Inf in an inspected buffer"};
    const struct onset *onset = &record->onsets[trouble];
    enum finding_kind kind = trouble == TROUBLE_NAN ? FINDING_NAN : FINDING_INF;
    if (!process.session)
        return;
    /* The checks know better where the first came from, and later ones most likely come from that. */
    static bool is_explained[TROUBLE_KINDS];
    if (!session_find(process.session, messages[trouble]) && onset->launch && !is_explained[trouble])
        is_explained[trouble] = checks_have_found(kind, onset);
    if (is_explained[trouble])
        return;
    uint64_t address = record->base + onset->elements.first * element_format(record->layout.type).bytes;
    add_finding(messages[trouble], record, trouble,
                (struct host_finding){kind, SEVERITY_WARNING, messages[trouble], .stack = stack,
                                      .kernel = onset->kernel, .launch = onset->launch, .buffer = buffer,
                                      .address = address});
}

bool records_judge_contents(struct buffer_record *record, const struct allocation *buffer,
                            const struct host_stack *stack)
{
    bool has_gone_bad = false;
    for (int trouble = 0; trouble < TROUBLE_KINDS; trouble++) {
        struct census held = record->statistics.not_finite[trouble_census(trouble)];
        if (!held.count || record->onsets[trouble].elements.count)
            continue;
        record->onsets[trouble].elements = held;
        records_raise_alarm(record, trouble, buffer, stack);
        has_gone_bad = true;
    }
    return has_gone_bad;
}

void records_count_missed_scan(void)
{
    ledger.gaps.missed_scans++;
}

static struct buffer_record *array_record(uint64_t base, const char *name)
{
    char *label = name ? text_new("host array \"%s\"", name) : text_new("the host array at 0x%" PRIx64, base);
    struct buffer_record *record = ledger.records;
    while (label && record &&
           !(record->is_on_host && record->base == base && same_text(record->label, label)))
        record = record->hh.next;
    if (!label || record || !(record = malloc(sizeof *record))) {
        struct buffer_record *found = label ? record : NULL;
        free(label);
        return found;
    }
    *record = (struct buffer_record){
        .label = label, .name = name ? strdup(name) : NULL, .base = base, .is_on_host = true};
    return record;
}

void records_note_array(uint64_t base, const char *name, const struct layout *layout,
                        const struct statistics *statistics, const struct host_stack *stack)
{
    struct buffer_record *record = array_record(base, name);
    if (!record)
        return;
    record->size = layout->count * element_format(layout->type).bytes;
    records_set_statistics(record, layout, statistics, 0);
    records_note(record, true, records_judge_contents(record, NULL, stack));
    if (!record->id)
        record_free(record);
}

void records_clear(void)
{
    for (struct buffer_record *record = ledger.records; record; record = record->hh.next) {
        if (!record->is_logged && process.session)
            write_record(record);
        for (int trouble = 0; trouble < TROUBLE_KINDS; trouble++) {
            free(record->onsets[trouble].kernel);
            record->onsets[trouble] = (struct onset){0};
        }
        record->statistics = (struct statistics){0};
        record->scans = record->launch = 0;
        record->is_logged = true;
    }
}

void records_render(struct text *out)
{
    const struct buffer_record *problem = ledger.records;
    while (problem && !record_is_problem(problem))
        problem = problem->hh.next;
    if (!problem)
        text_add(out, "gpudbg: no problem buffers\n");
    render_ledger(out, &ledger, SIZE_MAX);
}

void records_end(void)
{
    bool has_problem = false;
    for (struct buffer_record *record = ledger.records; record; record = record->hh.next) {
        has_problem |= record_is_problem(record);
        if (!record->is_logged)
            write_record(record);
    }
    bool has_gaps = ledger.gaps.missed_scans || ledger.gaps.unlisted_buffers;
    if (has_gaps)
        session_log_inspection_gaps(process.session, &ledger.gaps);
    if (process.options.level < (has_problem || has_gaps ? LEVEL_WARN : LEVEL_INFO))
        return;
    AUTO_TEXT struct text lines = {0};
    render_ledger(&lines, &ledger, SUMMARY_BUFFERS);
    session_show(process.session, 0);
    process_write(text_string(&lines));
}
