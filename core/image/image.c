/* Tells the formats apart, and presents each as a list of entries. */
#include "core/image/image.h"

#include "core/image/cubin.h"
#include "core/image/fatbin.h"

#include <ctype.h>

#define BITCODE_MAGIC "BC\xc0\xde"
#define NVVM_CONTAINER_MAGIC "\xed\x43\x4e\x7f"

/* No magic has a NUL in it, so this never reads past the end of a short string. */
static bool has_magic(struct image_bytes bytes, const char *magic)
{
    return bytes.size >= strlen(magic) && starts_with((const char *)bytes.data, magic);
}

static struct image_bytes skip(struct image_bytes bytes, size_t count)
{
    return (struct image_bytes){bytes.data + count, bytes.size - count};
}

static struct image_bytes skip_blanks(struct image_bytes text)
{
    while (text.size > 0 && isspace(text.data[0]))
        text = skip(text, 1);
    return text;
}

static struct image_bytes skip_byte_order_mark(struct image_bytes text)
{
    return has_magic(text, BYTE_ORDER_MARK) ? skip(text, strlen(BYTE_ORDER_MARK)) : text;
}

static struct image_bytes skip_past(struct image_bytes text, const char *end)
{
    const uint8_t *found = memmem(text.data, text.size, end, strlen(end));
    return skip(text, found ? (size_t)(found - text.data) + strlen(end) : text.size);
}

enum image_format image_identify(const void *image, size_t size)
{
    struct image_bytes bytes = {image, size};
    if (!image)
        return IMAGE_UNKNOWN;
    if (has_magic(bytes, FATBIN_MAGIC))
        return IMAGE_FATBIN;
    if (has_magic(bytes, FATBIN_WRAPPER_MAGIC))
        return IMAGE_WRAPPER;
    if (has_magic(bytes, BITCODE_MAGIC) || has_magic(bytes, NVVM_CONTAINER_MAGIC))
        return IMAGE_LTO_IR;
    if (cubin_is_magic(image, size))
        return IMAGE_CUBIN;
    /* PTX opens with a comment or a directive. Whether it is any good is for the parser to say. */
    bytes = skip_blanks(skip_byte_order_mark(bytes));
    bool is_ptx = has_magic(bytes, "//") || has_magic(bytes, "/*") || has_magic(bytes, ".");
    return is_ptx ? IMAGE_PTX : IMAGE_UNKNOWN;
}

bool image_measure(const void *image, size_t size, struct image_bytes *bytes, struct diag *diag)
{
    struct fatbin_wrapper wrapper;
    *bytes = (struct image_bytes){image, size};
    switch (image_identify(image, size)) {
    case IMAGE_PTX:
        bytes->size = size == IMAGE_UNSIZED ? strlen(image) : strnlen(image, size);
        return true;
    case IMAGE_CUBIN:
        return cubin_measure(bytes, diag);
    case IMAGE_FATBIN:
        return fatbin_measure(bytes, diag);
    case IMAGE_WRAPPER:
        if (!fatbin_unwrap(image, size, &wrapper, diag))
            return false;
        bytes->data = wrapper.fatbin;
        return fatbin_measure(bytes, diag);
    case IMAGE_LTO_IR:
        return diag_fail(diag, "LTO IR can be read only by NVIDIA's linker");
    default:
        return diag_fail(diag, "not PTX, a cubin or a fatbin");
    }
}

static struct image_arch read_arch(struct image_bytes text)
{
    struct image_arch arch = {0};
    for (; text.size > 0 && isdigit(text.data[0]) && arch.number < 1000; text = skip(text, 1))
        arch.number = arch.number * 10 + (text.data[0] - '0');
    if (has_magic(text, "a") || has_magic(text, "f"))
        arch.suffix = (char)text.data[0];
    return arch;
}

/* Outside comments, only `.version N.N` and `.target` can come before the target's name. */
static struct image_arch ptx_arch(struct image_bytes text)
{
    while (text.size > 0) {
        if (has_magic(text, "//"))
            text = skip_past(text, "\n");
        else if (has_magic(text, "/*"))
            text = skip_past(skip(text, 2), "*/");
        else if (has_magic(text, "sm_") || has_magic(text, "compute_"))
            return read_arch(skip_past(text, "_"));
        else
            text = skip(text, 1);
    }
    return (struct image_arch){0};
}

struct listing {
    struct arena *arena;
    struct image_bytes bytes;
    image_entries *entries;
};

static void list_entries(void *context)
{
    struct listing *listing = context;
    struct image_entry entry = {.stored = listing->bytes, .source_name = "", .options = ""};
    entry.format = image_identify(entry.stored.data, entry.stored.size);
    if (entry.format == IMAGE_FATBIN) {
        *listing->entries = fatbin_entries(listing->arena, entry.stored);
        return;
    }
    if (entry.format == IMAGE_CUBIN) {
        struct cubin cubin = cubin_open(listing->arena, entry.stored);
        entry.arch = cubin_arch(&cubin);
    } else {
        entry.stored = skip_byte_order_mark(entry.stored);
        entry.arch = ptx_arch(entry.stored);
    }
    entry.unpacked_size = entry.stored.size;
    VEC_PUSH(listing->arena, *listing->entries, entry);
}

bool image_list(struct arena *arena, const void *image, size_t size, image_entries *entries,
                struct diag *diag)
{
    struct listing listing = {.arena = arena, .entries = entries};
    *entries = (image_entries){0};
    return image_measure(image, size, &listing.bytes, diag) && arena_run(arena, list_entries, &listing, diag);
}

struct unpacking {
    struct arena *arena;
    const struct image_entry *entry;
    struct image_bytes *bytes;
};

static void unpack_entry(void *context)
{
    struct unpacking *unpacking = context;
    *unpacking->bytes = fatbin_unpack(unpacking->arena, unpacking->entry);
}

bool image_unpack(struct arena *arena, const struct image_entry *entry, struct image_bytes *bytes,
                  struct diag *diag)
{
    return arena_run(arena, unpack_entry, &(struct unpacking){arena, entry, bytes}, diag);
}
