#include "core/image/fatbin.h"

#include "core/base/limits.h"
#include "core/image/reader.h"

#include <lz4.h>
#include <zstd.h>

#define MAX_LZ4_RATIO 255

struct fatbin_header {
    uint32_t magic;
    uint16_t version, header_size;
    uint64_t entries_size;
};

struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t payload_size;
    uint32_t compressed_size;
    uint32_t options_locator; /* the offset of a struct string_locator, or 0 */
    uint16_t minor, major;
    uint32_t arch;
    struct string_locator {
        uint32_t offset, length;
    } source_name;
    uint64_t flags, reserved, unpacked_size;
};

enum { KIND_PTX = 1, KIND_CUBIN = 2, KIND_LTO_IR = 8 };
enum { FLAG_LZ4 = 0x2000, FLAG_ZSTD = 0x8000, FLAG_ARCH_SPECIFIC = 0x100000, FLAG_FAMILY = 0x200000 };

bool fatbin_unwrap(const void *image, size_t size, struct fatbin_wrapper *wrapper, struct diag *diag)
{
    if (size != IMAGE_UNSIZED)
        return diag_fail(diag, "a fatbin wrapper has no meaning outside its own process");
    memcpy(wrapper, image, sizeof *wrapper);
    if (wrapper->version != 1 && wrapper->version != 2)
        return diag_fail(diag, "unknown fatbin wrapper version %u", wrapper->version);
    if (wrapper->version == 1)
        wrapper->unlinked = NULL;
    if (image_identify(wrapper->fatbin, IMAGE_UNSIZED) != IMAGE_FATBIN)
        return diag_fail(diag, "damaged fatbin wrapper: it points to no fatbin");
    return true;
}

bool fatbin_measure(struct image_bytes *fatbin, struct diag *diag)
{
    struct fatbin_header header;
    if (!read_at(*fatbin, 0, &header, sizeof header))
        return diag_fail(diag, "damaged fatbin: its header is cut short");
    if (header.version != 1 || header.header_size < sizeof header)
        return diag_fail(diag, "unknown fatbin version %u, with a header of %u bytes", header.version,
                         header.header_size);
    if (reader_at(*fatbin, header.header_size, header.entries_size).failed)
        return diag_fail(diag, "damaged fatbin: its entries are cut short");
    fatbin->size = header.header_size + header.entries_size;
    return true;
}

bool image_next_fatbin(struct image_bytes *rest, struct image_bytes *fatbin)
{
    const uint8_t *start;
    while (rest->size > 0 && (start = memmem(rest->data, rest->size, FATBIN_MAGIC, strlen(FATBIN_MAGIC)))) {
        size_t available = rest->size - (size_t)(start - rest->data);
        *fatbin = (struct image_bytes){start, available};
        bool found = fatbin_measure(fatbin, NULL);
        size_t step = found ? fatbin->size : 1;
        *rest = (struct image_bytes){start + step, available - step};
        if (found)
            return true;
    }
    return false;
}

static const char *header_string(struct arena *arena, struct image_bytes header, struct string_locator at)
{
    struct reader string = reader_at(header, at.offset, at.length);
    return string.failed ? "" : arena_string(arena, (const char *)string.rest.data, at.length);
}

static enum image_format entry_format(uint16_t kind)
{
    switch (kind) {
    case KIND_PTX:
        return IMAGE_PTX;
    case KIND_CUBIN:
        return IMAGE_CUBIN;
    case KIND_LTO_IR:
        return IMAGE_LTO_IR;
    default:
        return IMAGE_UNKNOWN;
    }
}

static struct image_entry describe_entry(struct arena *arena, const struct entry_header *header,
                                         struct image_bytes header_bytes, struct image_bytes payload)
{
    struct image_entry entry = {
        .format = entry_format(header->kind),
        .arch.number = header->arch,
        .stored = payload,
        .unpacked_size = payload.size,
        .source_name = header_string(arena, header_bytes, header->source_name),
        .options = "",
    };
    if (header->flags & (FLAG_ARCH_SPECIFIC | FLAG_FAMILY))
        entry.arch.suffix = header->flags & FLAG_ARCH_SPECIFIC ? 'a' : 'f';
    if (header->flags & (FLAG_LZ4 | FLAG_ZSTD)) {
        entry.compression = header->flags & FLAG_ZSTD ? IMAGE_ZSTD : IMAGE_LZ4;
        entry.stored.size = header->compressed_size;
        entry.unpacked_size = header->unpacked_size;
    }
    struct string_locator options;
    if (entry.format == IMAGE_PTX && header->options_locator &&
        read_at(header_bytes, header->options_locator, &options, sizeof options))
        entry.options = header_string(arena, header_bytes, options);
    return entry;
}

image_entries fatbin_entries(struct arena *arena, struct image_bytes fatbin)
{
    struct fatbin_header outer;
    read_at(fatbin, 0, &outer, sizeof outer);
    struct reader reader = reader_at(fatbin, outer.header_size, outer.entries_size);
    image_entries entries = {0};
    while (reader.rest.size > 0) {
        struct entry_header header;
        read_at(reader.rest, 0, &header, sizeof header);
        struct image_bytes header_bytes = read_bytes(&reader, header.header_size).rest;
        struct image_bytes payload = read_bytes(&reader, header.payload_size).rest;
        if (reader.failed || header.header_size < sizeof header || header.compressed_size > payload.size)
            arena_fail(arena, 0, 0, "damaged fatbin: entry %u has impossible sizes", entries.count + 1);
        VEC_PUSH(arena, entries, describe_entry(arena, &header, header_bytes, payload));
    }
    return entries;
}

/* Checked first, so that a damaged size does not cost a gigabyte. */
static bool size_is_plausible(const struct image_entry *entry)
{
    if (entry->compression == IMAGE_LZ4)
        return entry->stored.size <= LZ4_MAX_INPUT_SIZE &&
               entry->unpacked_size <= entry->stored.size * MAX_LZ4_RATIO;
    if (entry->compression == IMAGE_PLAIN)
        return entry->unpacked_size == entry->stored.size;
    unsigned long long declared = ZSTD_getFrameContentSize(entry->stored.data, entry->stored.size);
    return declared == ZSTD_CONTENTSIZE_UNKNOWN || declared == entry->unpacked_size;
}

static bool decompress(const struct image_entry *entry, char *out)
{
    const char *in = (const char *)entry->stored.data;
    size_t size = entry->unpacked_size;
    if (entry->compression == IMAGE_LZ4)
        return LZ4_decompress_safe(in, out, (int)entry->stored.size, (int)size) == (int)size;
    if (entry->compression == IMAGE_ZSTD)
        return ZSTD_decompress(out, size, in, entry->stored.size) == size;
    memcpy(out, in, size);
    return true;
}

struct image_bytes fatbin_unpack(struct arena *arena, const struct image_entry *entry)
{
    if (entry->format == IMAGE_LTO_IR)
        arena_fail(arena, 0, 0, "LTO IR can be read only by NVIDIA's linker");
    if (!size_is_plausible(entry))
        arena_fail(arena, 0, 0, "damaged fatbin: the entry for sm_%u claims to hold %llu bytes",
                   entry->arch.number, (unsigned long long)entry->unpacked_size);
    struct diag diag;
    if (!size_within(entry->unpacked_size, MAX_UNPACKED_MIB, "unpacked, its code", &diag))
        arena_fail(arena, 0, 0, "%s", diag.message);
    char *out = arena_alloc(arena, entry->unpacked_size + 1, 1);
    if (!decompress(entry, out))
        arena_fail(arena, 0, 0, "damaged fatbin: the entry for sm_%u does not decompress",
                   entry->arch.number);
    return (struct image_bytes){(const uint8_t *)out,
                                entry->format == IMAGE_PTX ? strlen(out) : entry->unpacked_size};
}
