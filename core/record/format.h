/* What the writer and the reader of recordings share. */
#pragma once

#include "core/record/recording.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they are");

#define RECORDING_MAGIC "\x89GPUREC\n"

struct file_header {
    char magic[8];
    uint64_t version;
    uint64_t stored_size, records_size; /* of what follows, and of that unpacked */
    uint64_t checksum;                  /* XXH64 of what follows, with `records_size` as the seed */
};

struct record_header {
    char tag[4]; /* a reader may skip one that starts in lower case */
    uint32_t field_count;
};

enum field_type { FIELD_END, FIELD_NUMBER, FIELD_TEXT, FIELD_BLOB };

struct field {
    enum field_type type;
    size_t offset;
};

enum record_kind {
    RECORD_LAUNCH,
    RECORD_IMAGE,
    RECORD_ARGUMENT,
    RECORD_SETTING,
    RECORD_MEMORY,
    RECORD_FRAME,
    RECORD_KINDS
};

struct record_layout {
    const char *tag;
    const struct field *fields;
};

extern const struct record_layout record_layouts[RECORD_KINDS];

/* What a field's bytes take, with the zeroes after them. */
static inline uint64_t padded_field(uint64_t size)
{
    return align_up(size + 1, 8);
}
