#include "core/report/log_reader.h"

#include "core/inspect/buffer_json.h"
#include "core/report/decode.h"
#include "core/report/log_format.h"
#include "core/report/suppressions_json.h"
#include "core/trace/trace_json.h"

#include <errno.h>
#include <unistd.h>

enum { LONGEST_LINE_MIB = 64 };

/* One record, on its way into its run. */
struct intake {
    struct decoder decoder;
    struct report *report;
    struct run *run;
    const json_t *record;
    size_t bytes;
};

static void replace_string(struct intake *intake, const char *key, char **string)
{
    free(*string);
    *string = decode_string(&intake->decoder, intake->record, key);
}

static uint64_t number_of(struct intake *intake, const char *key)
{
    return decode_number(&intake->decoder, intake->record, key);
}

static uint64_t id_of(struct intake *intake)
{
    return decode_required_number(&intake->decoder, intake->record, "id");
}

static void read_session(struct intake *intake)
{
    struct run *run = intake->run;
    replace_string(intake, "program", &run->program);
    replace_string(intake, "host", &run->host);
    replace_string(intake, "checks", &run->checks);
    run->pid = number_of(intake, "pid");
    run->start_time = number_of(intake, "start_time");
    run->rank = (struct rank){json_is_number(json_object_get(intake->record, "rank")),
                              number_of(intake, "rank"), number_of(intake, "world_size")};
}

static void read_finding(struct intake *intake)
{
    struct finding finding = decode_finding(&intake->decoder, intake->record);
    if (intake->decoder.bad_key)
        finding_release(&finding);
    else if (!report_add_finding(intake->report, intake->run, finding, intake->bytes))
        intake->decoder.out_of_memory = true;
}

static void read_count(struct intake *intake)
{
    struct occurrence *occurrence = run_occurrence(intake->run, id_of(intake));
    uint64_t count = decode_required_number(&intake->decoder, intake->record, "count");
    struct block_map blocks = decode_blocks(&intake->decoder, intake->record);
    if (occurrence)
        occurrence_count(occurrence, count, &blocks);
}

static void read_revision(struct intake *intake)
{
    struct occurrence *occurrence = run_occurrence(intake->run, id_of(intake));
    if (occurrence)
        report_revise(occurrence, decode_severity(&intake->decoder, intake->record),
                      decode_string(&intake->decoder, intake->record, "remark"));
}

static void read_coverage(struct intake *intake)
{
    coverage_release(&intake->run->coverage);
    intake->run->coverage = decode_coverage(&intake->decoder, intake->record);
}

static void read_in_flight(struct intake *intake)
{
    in_flight_release(&intake->run->in_flight);
    intake->run->in_flight = decode_in_flight(&intake->decoder, intake->record);
}

static void read_suppressions(struct intake *intake)
{
    suppressions_release(&intake->run->suppressions);
    intake->run->suppressions = decode_suppressions(&intake->decoder, intake->record);
}

static void read_buffer(struct intake *intake)
{
    struct run *run = intake->run;
    uint64_t id = id_of(intake);
    decode_buffer_record(&intake->decoder, intake->record, &run->buffers);
    const struct buffer_record *buffer;
    HASH_FIND(hh, run->buffers.records, &id, sizeof id, buffer);
    intake->decoder.out_of_memory |= buffer && !buffer_history_add(&run->histories, buffer);
}

static void read_inspection(struct intake *intake)
{
    intake->run->buffers.gaps = decode_inspection_gaps(&intake->decoder, intake->record);
}

static void read_operation(struct intake *intake)
{
    decode_operation(&intake->decoder, intake->record, &intake->run->trace);
    intake->decoder.out_of_memory |= !report_count_operation(intake->report);
}

static void read_timing(struct intake *intake)
{
    decode_timing(&intake->decoder, intake->record, &intake->run->trace);
}

static void read_metadata(struct intake *intake)
{
    decode_metadata(&intake->decoder, intake->record, &intake->run->trace);
}

static void read_end(struct intake *intake)
{
    intake->run->complete = true;
}

static const struct record_type {
    const char *name;
    void (*read)(struct intake *intake);
} record_types[] = {
    {"session", read_session},   {"finding", read_finding},     {"count", read_count},
    {"coverage", read_coverage}, {"buffer", read_buffer},       {"inspection", read_inspection},
    {"revision", read_revision}, {"operation", read_operation}, {"timing", read_timing},
    {"metadata", read_metadata}, {"in_flight", read_in_flight}, {"suppressions", read_suppressions},
    {"end", read_end},
};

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

static bool read_known_record(struct intake *intake, const struct record_type *type, struct diag *diag)
{
    const char *session = json_string_value(json_object_get(intake->record, "session"));
    struct decoder *decoder = &intake->decoder;
    intake->run = session ? report_run(intake->report, session) : NULL;
    *decoder =
        (struct decoder){.out_of_memory = session && !intake->run, .bad_key = session ? NULL : "session"};
    if (intake->run)
        type->read(intake);
    if (decoder->out_of_memory)
        return diag_fail(diag, "out of memory");
    return !decoder->bad_key ||
           diag_fail(diag, "\"%s\" is missing or malformed in this %s record", decoder->bad_key, type->name);
}

static bool read_record(struct intake *intake, struct diag *diag)
{
    if (is_session(intake->record) && !version_readable(intake->record, diag))
        return false;
    for (size_t i = 0; i < COUNT_OF(record_types); i++)
        if (member_is(intake->record, "type", record_types[i].name))
            return read_known_record(intake, &record_types[i], diag);
    intake->report->unknown_records++;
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
        {"\x89GPUREC", "it is a recording: give it to `gpudbg replay`"},
        {"\177ELF", "it is a program or library"},
        {"[", "it may be a JSON array: give one record a line, as `jq -c '.[]'` does"},
        {"gpudbg: ", "it is a text report: give the .jsonl file instead"},
    };
    const char *cause = "its first line is not a session record";
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (starts_with(first_line, others[i].start))
            cause = others[i].cause;
    return diag_fail(diag, "not a gpudbg log: %s", cause);
}

static bool note_slot(struct log_reader *reader, const struct run *run, struct diag *diag)
{
    if (reader->slot_count && reader->slots[reader->slot_count - 1].run == run)
        reader->slot_count--;
    struct slot_place *slots = reallocarray(reader->slots, reader->slot_count + 1, sizeof *slots);
    if (!slots)
        return diag_fail(diag, "out of memory");
    reader->slots = slots;
    slots[reader->slot_count++] = (struct slot_place){reader->offset, run};
    return true;
}

static bool read_line(struct log_reader *reader, struct diag *diag)
{
    const char *start = text_string(&reader->line), *end = start + reader->line.length;
    /* A crash of the machine can leave zeroes where a write should have been. */
    while (reader->is_recognised && start < end && !*start)
        start++;
    reader->report->damaged_lines += start > text_string(&reader->line);
    /* On any line, since logs may have been joined. */
    if (starts_with(start, BYTE_ORDER_MARK))
        start += strlen(BYTE_ORDER_MARK);
    start += strspn(start, " \t\r");
    if (start == end)
        return true;

    json_error_t error;
    json_auto_t *record = json_loadb(start, end - start, JSON_ALLOW_NUL, &error);
    if (!record && json_error_code(&error) == json_error_out_of_memory)
        return diag_fail(diag, "out of memory");
    if (!reader->is_recognised && !is_session(record) && (record || !log_starts_session(start)))
        return refuse_other_file(start, diag);
    if (!reader->is_recognised && !record && strstr(start, "}\r{"))
        return diag_fail(diag, "its lines end in CR alone: convert them to LF");
    reader->is_recognised = true;
    if (!json_is_object(record)) {
        reader->report->damaged_lines++;
        return true;
    }
    reader->has_record = true;
    struct intake intake = {.report = reader->report, .record = record, .bytes = end - start};
    return read_record(&intake, diag) && (!reader->is_following || !member_is(record, "type", "in_flight") ||
                                          note_slot(reader, intake.run, diag));
}

static bool fail_at_line(const struct log_reader *reader, struct diag *diag)
{
    if (diag && reader->is_recognised)
        diag->line = reader->lines + 1;
    return false;
}

static bool end_line(struct log_reader *reader, struct diag *diag)
{
    if (!read_line(reader, diag))
        return fail_at_line(reader, diag);
    reader->lines++;
    reader->offset += reader->line.length + 1;
    reader->line.length = 0;
    text_add(&reader->line, "");
    return true;
}

static bool extend_line(struct log_reader *reader, const char *bytes, size_t length, struct diag *diag)
{
    if (reader->line.length + length > (size_t)LONGEST_LINE_MIB << 20)
        return diag_fail(diag, "not a gpudbg log: a line is longer than %d MiB", LONGEST_LINE_MIB);
    text_append(&reader->line, bytes, length);
    return !reader->line.failed || diag_fail(diag, "out of memory");
}

bool log_reader_feed(struct log_reader *reader, const char *bytes, size_t length, struct diag *diag)
{
    for (const char *end = bytes + length; bytes < end;) {
        const char *newline = memchr(bytes, '\n', end - bytes);
        if (!extend_line(reader, bytes, (newline ? newline : end) - bytes, diag))
            return fail_at_line(reader, diag);
        if (newline && !end_line(reader, diag))
            return false;
        bytes = newline ? newline + 1 : end;
    }
    return true;
}

bool log_reader_finish(struct log_reader *reader, struct diag *diag)
{
    if (!end_line(reader, diag))
        return false;
    return reader->has_record ||
           diag_fail(diag,
                     reader->is_recognised ? "the log ends inside its first record" : "the file is empty");
}

/* A line that is caught in mid-change does not parse, and is taken the next time. */
void log_reader_refresh(struct log_reader *reader, int descriptor)
{
    for (const struct slot_place *slot = reader->slots; slot < reader->slots + reader->slot_count; slot++) {
        char line[LOG_SLOT_BYTES];
        ssize_t length = slot->run->complete ? 0 : pread(descriptor, line, sizeof line, (off_t)slot->offset);
        json_auto_t *record = length > 0 ? json_loadb(line, length, JSON_DISABLE_EOF_CHECK, NULL) : NULL;
        if (member_is(record, "type", "in_flight"))
            read_record(&(struct intake){.report = reader->report, .record = record}, NULL);
    }
}

void log_reader_release(struct log_reader *reader)
{
    text_release(&reader->line);
    free(reader->slots);
    *reader = (struct log_reader){0};
}

bool report_read(struct report *report, FILE *log, struct diag *diag)
{
    __attribute__((cleanup(log_reader_release))) struct log_reader reader = {.report = report};
    char piece[1 << 16];
    for (size_t length; (length = fread(piece, 1, sizeof piece, log));)
        if (!log_reader_feed(&reader, piece, length, diag))
            return false;
    return ferror(log) ? diag_fail(diag, "%s", strerror(errno)) : log_reader_finish(&reader, diag);
}
