#include "core/report/log_reader.h"

#include "core/inspect/buffer_json.h"
#include "core/report/decode.h"
#include "core/report/log_format.h"
#include "core/session/printable.h"
#include "core/trace/trace_json.h"

#include <errno.h>

enum { LONGEST_LINE_MIB = 64 };

static void read_session(struct decoder *decoder, struct run *run, const json_t *record)
{
    free(run->program);
    free(run->host);
    run->program = decode_string(decoder, record, "program");
    run->host = decode_string(decoder, record, "host");
    run->pid = decode_number(decoder, record, "pid");
}

static struct logged_finding *find_finding(const struct run *run, uint64_t id)
{
    struct logged_finding *entry;
    HASH_FIND(hh, run->findings, &id, sizeof id, entry);
    return entry;
}

static struct logged_finding *add_finding(struct run *run, uint64_t id)
{
    struct logged_finding *entry = calloc(1, sizeof *entry);
    if (!entry)
        return NULL;
    entry->finding.id = id;
    HASH_ADD(hh, run->findings, finding.id, sizeof id, entry);
    if (entry->hh.tbl)
        return entry;
    free(entry);
    return NULL;
}

static void read_finding(struct decoder *decoder, struct run *run, const json_t *record)
{
    struct finding finding = decode_finding(decoder, record);
    struct logged_finding *entry = find_finding(run, finding.id);
    if (!entry)
        entry = add_finding(run, finding.id);
    if (!entry) {
        decoder->out_of_memory = true;
        finding_release(&finding);
        return;
    }
    finding_release(&entry->finding);
    entry->finding = finding;
}

static void read_count(struct decoder *decoder, struct run *run, const json_t *record)
{
    struct logged_finding *entry = find_finding(run, decode_required_number(decoder, record, "id"));
    uint64_t count = decode_required_number(decoder, record, "count");
    if (entry && count > entry->finding.count)
        entry->finding.count = count;
}

static void read_revision(struct decoder *decoder, struct run *run, const json_t *record)
{
    struct logged_finding *entry = find_finding(run, decode_required_number(decoder, record, "id"));
    if (!entry)
        return;
    entry->finding.severity = decode_severity(decoder, record);
    free(entry->finding.remark);
    entry->finding.remark = decode_string(decoder, record, "remark");
}

static void read_coverage(struct decoder *decoder, struct run *run, const json_t *record)
{
    coverage_release(&run->coverage);
    run->coverage = decode_coverage(decoder, record);
}

static void read_buffer(struct decoder *decoder, struct run *run, const json_t *record)
{
    decode_buffer_record(decoder, record, &run->buffers);
}

static void read_inspection(struct decoder *decoder, struct run *run, const json_t *record)
{
    run->buffers.gaps = decode_inspection_gaps(decoder, record);
}

static void read_operation(struct decoder *decoder, struct run *run, const json_t *record)
{
    decode_operation(decoder, record, &run->trace);
}

static void read_timing(struct decoder *decoder, struct run *run, const json_t *record)
{
    decode_timing(decoder, record, &run->trace);
}

static void read_metadata(struct decoder *decoder, struct run *run, const json_t *record)
{
    decode_metadata(decoder, record, &run->trace);
}

static void read_end(struct decoder *decoder, struct run *run, const json_t *record)
{
    (void)decoder, (void)record;
    run->complete = true;
}

static const struct record_type {
    const char *name;
    void (*read)(struct decoder *decoder, struct run *run, const json_t *record);
} record_types[] = {
    {"session", read_session},   {"finding", read_finding},
    {"count", read_count},       {"coverage", read_coverage},
    {"buffer", read_buffer},     {"inspection", read_inspection},
    {"revision", read_revision}, {"operation", read_operation},
    {"timing", read_timing},     {"metadata", read_metadata},
    {"end", read_end},
};

static struct run *find_or_add_run(struct report *report, const char *session)
{
    struct run *run;
    HASH_FIND_STR(report->runs, session, run);
    if (run)
        return run;
    run = calloc(1, sizeof *run);
    if (!run)
        return NULL;
    run->session = strdup(session);
    if (run->session)
        HASH_ADD_KEYPTR(hh, report->runs, run->session, strlen(session), run);
    if (run->hh.tbl)
        return run;
    free(run->session);
    free(run);
    return NULL;
}

static bool member_is(const json_t *record, const char *key, const char *expected)
{
    const char *value = json_string_value(json_object_get(record, key));
    return value && same_text(value, expected);
}

static bool is_session(const json_t *record)
{
    return member_is(record, "type", "session") && member_is(record, "format", LOG_FORMAT);
}

static bool version_readable(const json_t *session, struct diag *diag)
{
    const json_t *version = json_object_get(session, "version");
    if (!json_is_number(version))
        return diag_fail(diag, "the session record has no version number");
    if (json_number_value(version) >= LOG_VERSION + 1)
        return diag_fail(diag,
                         "the log has format version %g and this gpudbg reads version %d: use a newer gpudbg",
                         json_number_value(version), LOG_VERSION);
    return true;
}

static bool read_known_record(struct report *report, const struct record_type *type, const json_t *record,
                              struct diag *diag)
{
    const char *session = json_string_value(json_object_get(record, "session"));
    struct run *run = session ? find_or_add_run(report, session) : NULL;
    struct decoder decoder = {.out_of_memory = session && !run, .bad_key = session ? NULL : "session"};
    if (run)
        type->read(&decoder, run, record);
    if (decoder.out_of_memory)
        return diag_fail(diag, "out of memory");
    return !decoder.bad_key ||
           diag_fail(diag, "\"%s\" is missing or malformed in this %s record", decoder.bad_key, type->name);
}

static bool read_record(struct report *report, const json_t *record, struct diag *diag)
{
    if (is_session(record) && !version_readable(record, diag))
        return false;
    for (size_t i = 0; i < COUNT_OF(record_types); i++)
        if (member_is(record, "type", record_types[i].name))
            return read_known_record(report, &record_types[i], record, diag);
    report->unknown_records++;
    return true;
}

static bool refuse_other_file(const char *first_line, struct diag *diag)
{
    static const struct {
        const char *start, *cause;
    } others[] = {
        {"\x1F\x8B", "it is compressed with gzip: unpack it first"},
        {"\x28\xB5\x2F\xFD", "it is compressed with zstd: unpack it first"},
        {"\xFF\xFE", "it is UTF-16: convert it to UTF-8"},
        {"\xFE\xFF", "it is UTF-16: convert it to UTF-8"},
        {"\177ELF", "it is a program or library"},
        {"gpudbg: ", "it is a text report: give the .jsonl file instead"},
    };
    const char *cause = "its first line is not a session record";
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (starts_with(first_line, others[i].start))
            cause = others[i].cause;
    return diag_fail(diag, "not a gpudbg log: %s", cause);
}

struct reader {
    struct report *report;
    bool recognised; /* the file starts as a log does */
    bool any_record;
};

static bool read_line(struct reader *reader, const struct text *line, struct diag *diag)
{
    const char *start = text_string(line), *end = start + line->length;
    /* On any line, since logs may have been joined. */
    if (starts_with(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    start += strspn(start, " \t\r");
    if (start == end)
        return true;

    json_error_t error;
    json_auto_t *record = json_loadb(start, end - start, 0, &error);
    if (!record && json_error_code(&error) == json_error_out_of_memory)
        return diag_fail(diag, "out of memory");
    if (!reader->recognised && !is_session(record) && (record || !log_starts_session(start)))
        return refuse_other_file(start, diag);
    reader->recognised = true;
    if (!json_is_object(record)) {
        reader->report->damaged_lines++;
        return true;
    }
    reader->any_record = true;
    return read_record(reader->report, record, diag);
}

static bool fetch_line(FILE *log, struct text *line, struct diag *diag)
{
    for (int next; (next = getc_unlocked(log)) != EOF && next != '\n';) {
        text_append(line, &(char){(char)next}, 1);
        if (line->failed)
            return diag_fail(diag, "out of memory");
        if (line->length > (size_t)LONGEST_LINE_MIB << 20)
            return diag_fail(diag, "not a gpudbg log: a line is longer than %d MiB", LONGEST_LINE_MIB);
    }
    return !ferror(log) || diag_fail(diag, "%s", strerror(errno));
}

bool report_read(struct report *report, FILE *log, struct diag *diag)
{
    struct reader reader = {.report = report};
    for (uint32_t number = 1; !feof(log); number++) {
        AUTO_TEXT struct text line = {0};
        if (!fetch_line(log, &line, diag) || !read_line(&reader, &line, diag)) {
            if (diag && reader.recognised)
                diag->line = number;
            return false;
        }
    }
    return reader.any_record ||
           diag_fail(diag, reader.recognised ? "the log ends inside its first record" : "the file is empty");
}

static void free_run(struct run *run)
{
    struct logged_finding *entry = run->findings;
    HASH_CLEAR(hh, run->findings);
    while (entry) {
        struct logged_finding *next = entry->hh.next;
        finding_release(&entry->finding);
        free(entry);
        entry = next;
    }
    coverage_release(&run->coverage);
    ledger_release(&run->buffers);
    trace_release(&run->trace);
    free(run->session);
    free(run->program);
    free(run->host);
    free(run);
}

void report_release(struct report *report)
{
    struct run *run = report->runs;
    HASH_CLEAR(hh, report->runs);
    while (run) {
        struct run *next = run->hh.next;
        free_run(run);
        run = next;
    }
    *report = (struct report){0};
}
