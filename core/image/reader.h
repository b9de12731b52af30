/* Reads little-endian data within bounds. A read past the end gives zero and sets `failed`, so a caller
 * checks once, after a group of reads. */
#pragma once

#include "core/image/image.h"

struct reader {
    struct image_bytes rest;
    bool failed;
};

/* A reader of `length` bytes at `offset`; failed if they do not lie within `bytes`. */
static inline struct reader reader_at(struct image_bytes bytes, uint64_t offset, uint64_t length)
{
    if (!bytes.data || offset > bytes.size || length > bytes.size - offset)
        return (struct reader){.failed = true};
    return (struct reader){.rest = {bytes.data + offset, length}};
}

static inline struct reader read_bytes(struct reader *reader, uint64_t length)
{
    struct reader part = reader_at(reader->rest, 0, length);
    if (part.failed)
        *reader = part;
    else
        reader->rest = (struct image_bytes){reader->rest.data + length, reader->rest.size - length};
    return part;
}

static inline bool read_into(struct reader *reader, void *out, size_t size)
{
    struct reader part = read_bytes(reader, size);
    if (part.failed)
        memset(out, 0, size);
    else
        memcpy(out, part.rest.data, size);
    return !part.failed;
}

static inline bool read_at(struct image_bytes bytes, uint64_t offset, void *out, size_t size)
{
    struct reader reader = reader_at(bytes, offset, size);
    return read_into(&reader, out, size);
}

static inline uint64_t read_unsigned(struct reader *reader, size_t size)
{
    uint64_t value = 0;
    read_into(reader, &value, size);
    return value;
}

static inline uint64_t read_leb128(struct reader *reader, bool is_signed)
{
    uint64_t value = 0, byte;
    unsigned shift = 0;
    do {
        byte = read_unsigned(reader, 1);
        if (shift < 64) {
            value |= (byte & 0x7f) << shift;
            shift += 7;
        }
    } while (byte & 0x80);
    return is_signed && shift < 64 && (byte & 0x40) ? value | UINT64_MAX << shift : value;
}

/* "" when the NUL is missing. */
static inline const char *read_string(struct reader *reader)
{
    const char *start = (const char *)reader->rest.data;
    struct reader string = read_bytes(reader, start ? strnlen(start, reader->rest.size) + 1 : 1);
    return string.failed || !start ? "" : start;
}

static inline const char *string_at(struct image_bytes table, uint64_t offset)
{
    struct reader reader = reader_at(table, offset, table.size - offset);
    return read_string(&reader);
}
