#include "core/base/text.h"
#include "core/record/format.h"
#include "core/report/quiet_write.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>
#include <xxhash.h>
#include <zstd.h>

enum { PACKED_BYTES = 1 << 17, FAST_LEVEL = 1 };

/* After a failure it does nothing, so `error` is looked at once. */
struct writer {
    int file, error;
    ZSTD_CCtx *packer;
    XXH64_state_t *checksum;
    char *packed;
    struct file_header header;
    bool is_measuring;
};

static void pack(struct writer *writer, const void *bytes, size_t size, ZSTD_EndDirective directive)
{
    ZSTD_inBuffer in = {bytes, size, 0};
    for (size_t left = 1; !writer->error && (directive == ZSTD_e_end ? left > 0 : in.pos < size);) {
        ZSTD_outBuffer out = {writer->packed, PACKED_BYTES, 0};
        left = ZSTD_compressStream2(writer->packer, &out, &in, directive);
        writer->error = ZSTD_isError(left) ? ENOMEM
                        : out.pos          ? quiet_write(writer->file, out.dst, out.pos)
                                           : 0;
        XXH64_update(writer->checksum, out.dst, out.pos);
        writer->header.stored_size += out.pos;
    }
}

static void put(struct writer *writer, const void *bytes, size_t size)
{
    if (writer->is_measuring)
        writer->header.records_size += size;
    else
        pack(writer, bytes, size, ZSTD_e_continue);
}

static struct blob field_bytes(const void *item, struct field field)
{
    void *member = (char *)item + field.offset;
    if (field.type == FIELD_TEXT)
        return (struct blob){*(uint8_t **)member, *(char **)member ? strlen(*(char **)member) : 0};
    return field.type == FIELD_BLOB ? *(struct blob *)member : (struct blob){member, sizeof(uint64_t)};
}

static void put_record(struct writer *writer, enum record_kind kind, const void *item)
{
    const struct record_layout *layout = &record_layouts[kind];
    struct record_header header = {0};
    memcpy(header.tag, layout->tag, sizeof header.tag);
    while (layout->fields[header.field_count].type)
        header.field_count++;
    put(writer, &header, sizeof header);
    for (const struct field *field = layout->fields; field->type; field++) {
        struct blob bytes = field_bytes(item, *field);
        put(writer, &bytes.size, sizeof bytes.size);
        put(writer, bytes.data, bytes.size);
        put(writer, &(uint64_t){0}, padded_field(bytes.size) - bytes.size);
    }
}

static void put_records(struct writer *writer, const struct recording *recording)
{
    put_record(writer, RECORD_LAUNCH, &recording->launch);
    VEC_EACH (image, recording->images)
        put_record(writer, RECORD_IMAGE, image);
    VEC_EACH (argument, recording->arguments)
        put_record(writer, RECORD_ARGUMENT, argument);
    VEC_EACH (setting, recording->settings)
        put_record(writer, RECORD_SETTING, setting);
    VEC_EACH (memory, recording->memory)
        put_record(writer, RECORD_MEMORY, memory);
    VEC_EACH (frame, recording->frames)
        put_record(writer, RECORD_FRAME, frame);
}

static int put_all(struct writer *writer, const struct recording *recording)
{
    writer->is_measuring = true;
    put_records(writer, recording);
    writer->is_measuring = false;
    ZSTD_CCtx_setParameter(writer->packer, ZSTD_c_compressionLevel, FAST_LEVEL);
    ZSTD_CCtx_setPledgedSrcSize(writer->packer, writer->header.records_size);
    XXH64_reset(writer->checksum, writer->header.records_size);
    if (lseek(writer->file, sizeof writer->header, SEEK_SET) < 0)
        return errno;
    put_records(writer, recording);
    pack(writer, NULL, 0, ZSTD_e_end);
    if (writer->error)
        return writer->error;
    writer->header.checksum = XXH64_digest(writer->checksum);
    return lseek(writer->file, 0, SEEK_SET) < 0
               ? errno
               : quiet_write(writer->file, (const char *)&writer->header, sizeof writer->header);
}

/* Gives an errno. */
static int write_file(int file, const struct recording *recording)
{
    struct writer writer = {file,
                            0,
                            ZSTD_createCCtx(),
                            XXH64_createState(),
                            malloc(PACKED_BYTES),
                            .header = {RECORDING_MAGIC, .version = RECORDING_VERSION}};
    int error = writer.packer && writer.checksum && writer.packed ? put_all(&writer, recording) : ENOMEM;
    ZSTD_freeCCtx(writer.packer);
    XXH64_freeState(writer.checksum);
    free(writer.packed);
    return close(file) != 0 && !error ? errno : error;
}

bool recording_write(const struct recording *recording, const char *path, struct diag *diag)
{
    AUTO_FREE char *draft = text_new("%s.XXXXXX", path);
    int file = draft ? mkostemp(draft, O_CLOEXEC) : -1;
    int error = file < 0 ? errno : write_file(file, recording);
    if (!error && rename(draft, path) != 0)
        error = errno;
    if (error && file >= 0)
        unlink(draft);
    return !error || diag_fail(diag, "cannot write %.180s: %s", path, strerror(error));
}
