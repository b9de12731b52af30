#include "core/record/format.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>
#include <zstd.h>

#define ADDRESS_LIMIT (UINT64_C(1) << 60)

struct reader {
    struct recording *recording;
    FILE *file;
    uint8_t *stored;
    struct blob rest;
};

#define REFUSE(reader, ...) arena_fail(&(reader)->recording->arena, 0, 0, __VA_ARGS__)

static void require(struct reader *reader, bool is_so, const char *otherwise)
{
    if (!is_so)
        REFUSE(reader, "the recording is damaged: %s", otherwise);
}

/* ---- The file ---- */

static const char *what_else(const struct file_header *header)
{
    static const struct {
        const char *start, *cause;
    } others[] = {
        {"\x1F\x8B", ": it is compressed with gzip: unpack it first"},
        {"\x28\xB5\x2F\xFD", ": it is compressed with zstd: unpack it first"},
        {"\x89GPUREC\r", " any more: its line ends were converted: copy it again, as a binary file"},
        {"{\"type\"", ", but a log: `gpudbg report` reads those"},
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (memcmp(header->magic, others[i].start, strlen(others[i].start)) == 0)
            return others[i].cause;
    return "; GPUDBG_RECORD makes those";
}

static struct file_header read_header(struct reader *reader)
{
    struct file_header header = {0};
    size_t size = fread(&header, 1, sizeof header, reader->file);
    if (ferror(reader->file))
        REFUSE(reader, "%s", strerror(errno));
    if (!size ||
        memcmp(header.magic, RECORDING_MAGIC, size < sizeof header.magic ? size : sizeof header.magic) != 0)
        REFUSE(reader, "not a gpudbg recording%s", size ? what_else(&header) : ", but empty");
    if (header.version > RECORDING_VERSION)
        REFUSE(reader,
               "the recording has format version %" PRIu64
               ", and this gpudbg reads up to %d: use a newer one",
               header.version, RECORDING_VERSION);
    require(reader, size == sizeof header, "it is cut short, within its header");
    require(reader, header.version > 0, "it has no version");
    return header;
}

static void check_length(struct reader *reader, uint64_t present, uint64_t expected)
{
    if (present < expected)
        REFUSE(reader, "the recording is damaged: it is cut short, by %" PRIu64 " bytes", expected - present);
    require(reader, present == expected, "there are bytes after its end");
}

static void unpack(struct reader *reader)
{
    struct file_header header = read_header(reader);
    struct stat status;
    if (fstat(fileno(reader->file), &status) == 0 && S_ISREG(status.st_mode))
        check_length(reader, status.st_size - sizeof header, header.stored_size);
    if (header.stored_size > ADDRESS_LIMIT || !(reader->stored = malloc(header.stored_size + 1)))
        REFUSE(reader, "out of memory");
    size_t size = fread(reader->stored, 1, header.stored_size + 1, reader->file);
    if (ferror(reader->file))
        REFUSE(reader, "%s", strerror(errno));
    check_length(reader, size, header.stored_size);
    require(reader, XXH64(reader->stored, size, header.records_size) == header.checksum,
            "its checksum is wrong");
    require(reader, ZSTD_getFrameContentSize(reader->stored, size) == header.records_size,
            "it does not unpack");
    reader->rest =
        (struct blob){arena_alloc(&reader->recording->arena, header.records_size, 1), header.records_size};
    require(reader,
            ZSTD_decompress(reader->rest.data, reader->rest.size, reader->stored, size) == reader->rest.size,
            "it does not unpack");
}

/* ---- Records ---- */

static uint8_t *take(struct reader *reader, uint64_t size)
{
    require(reader, size <= reader->rest.size, "a record runs past the end");
    reader->rest.size -= size;
    return (reader->rest.data += size) - size;
}

static struct blob take_field(struct reader *reader)
{
    struct blob field;
    memcpy(&field.size, take(reader, sizeof field.size), sizeof field.size);
    field.data = take(reader, field.size);
    require(reader, !*take(reader, padded_field(field.size) - field.size), "a field has no end");
    return field;
}

static void store_field(struct reader *reader, void *member, enum field_type type, struct blob bytes)
{
    if (type == FIELD_NUMBER) {
        require(reader, bytes.size == sizeof(uint64_t), "a number has the wrong size");
        memcpy(member, bytes.data, bytes.size);
    } else if (type == FIELD_TEXT) {
        *(const char **)member = bytes.size ? (const char *)bytes.data : NULL;
    } else {
        *(struct blob *)member = bytes;
    }
}

static void *new_item(struct recording *recording, enum record_kind kind)
{
#define NEW(list)                                                                          \
    VEC_PUSH(&recording->arena, recording->list, (__typeof__(*recording->list.items)){0}); \
    return &recording->list.items[recording->list.count - 1]
    switch (kind) {
    case RECORD_IMAGE:
        NEW(images);
    case RECORD_ARGUMENT:
        NEW(arguments);
    case RECORD_SETTING:
        NEW(settings);
    case RECORD_MEMORY:
        NEW(memory);
    case RECORD_FRAME:
        NEW(frames);
    default:
        return &recording->launch;
    }
#undef NEW
}

static void take_record(struct reader *reader)
{
    struct record_header header;
    memcpy(&header, take(reader, sizeof header), sizeof header);
    enum record_kind kind = 0;
    while (kind < RECORD_KINDS && memcmp(header.tag, record_layouts[kind].tag, sizeof header.tag) != 0)
        kind++;
    if (kind == RECORD_KINDS && !islower((unsigned char)header.tag[0]))
        REFUSE(reader, "the recording has a part, %.4s, that this gpudbg does not know: use a newer one",
               header.tag);
    const struct field *field = kind < RECORD_KINDS ? record_layouts[kind].fields : &(struct field){0};
    char *item = kind < RECORD_KINDS ? new_item(reader->recording, kind) : NULL;
    for (uint32_t i = 0; i < header.field_count; i++) {
        struct blob bytes = take_field(reader);
        if (!field->type)
            continue;
        store_field(reader, item + field->offset, field->type, bytes);
        field++;
    }
}

/* ---- Sense, which a checksum does not vouch for ---- */

static bool is_sound(const struct recorded_memory *memory)
{
    const struct blob *contents[] = {&memory->before, &memory->after, &memory->written};
    for (size_t i = 0; i < COUNT_OF(contents); i++)
        if (contents[i]->size && contents[i]->size != memory->size)
            return false;
    return memory->base && memory->base < ADDRESS_LIMIT && memory->size && memory->size < ADDRESS_LIMIT &&
           memory->guard <= UINT32_MAX && memory->layer <= RECORDING_MAX_LAYER &&
           (memory->before.size || !(memory->symbol || memory->flags & MEMORY_IS_OUTPUT));
}

static void check_sense(struct reader *reader)
{
    const struct recording *recording = reader->recording;
    const struct recorded_launch *launch = &recording->launch;
    require(reader, launch->kernel && launch->number, "it names no launch");
    require(reader, recording->images.count, "it has no module");
    uint64_t all = launch->shared_bytes | launch->capability;
    for (int axis = 0; axis < 3; axis++)
        all |= launch->grid[axis] | launch->block[axis];
    require(reader, all <= UINT32_MAX, "its launch has an impossible shape");
    VEC_EACH (memory, recording->memory)
        require(reader, is_sound(memory), "a buffer's size or place is impossible");
}

static void read_all(void *context)
{
    struct reader *reader = context;
    unpack(reader);
    while (reader->rest.size)
        take_record(reader);
    check_sense(reader);
}

bool recording_read(struct recording *recording, const char *path, struct diag *diag)
{
    *recording = (struct recording){0};
    struct reader reader = {recording, .file = fopen(path, "rbe")};
    if (!reader.file)
        return diag_fail(diag, "%s", strerror(errno));
    bool is_read = arena_run(&recording->arena, read_all, &reader, diag);
    free(reader.stored);
    fclose(reader.file);
    return is_read;
}
