#include "core/breaks/debug_info.h"

#include <ctype.h>

enum {
    TAG_PARAMETER = 0x05,
    TAG_POINTER = 0x0f,
    TAG_REFERENCE = 0x10,
    TAG_TYPEDEF = 0x16,
    TAG_BASE = 0x24,
    TAG_CONST = 0x26,
    TAG_VARIABLE = 0x34,
    TAG_VOLATILE = 0x35,
    TAG_RESTRICT = 0x37,
    AT_LOCATION = 0x02,
    AT_NAME = 0x03,
    AT_BYTE_SIZE = 0x0b,
    AT_LOW_PC = 0x11,
    AT_HIGH_PC = 0x12,
    AT_ENCODING = 0x3e,
    AT_TYPE = 0x49,
    FORM_BLOCK2 = 0x03,
    FORM_BLOCK4 = 0x04,
    FORM_STRING = 0x08,
    FORM_BLOCK = 0x09,
    FORM_BLOCK1 = 0x0a,
    FORM_SDATA = 0x0d,
    FORM_UDATA = 0x0f,
    FORM_REF_UDATA = 0x15,
    FORM_FLAG_PRESENT = 0x19,
    OP_ADDR = 0x03,
    OP_REGX = 0x90,
    ENCODING_FLOAT = 4,
    ENCODING_SIGNED = 5,
    ENCODING_SIGNED_CHAR = 6,
    UNIT_HEADER_BYTES = 11,
    MAX_NESTING = 64,
};

/* A byte of a section. A value that starts here may be counted from a label. */
struct cell {
    const char *label;
    uint8_t byte;
};

typedef VEC(struct cell) section;

struct cursor {
    const section *in;
    uint64_t at;
};

struct entry {
    uint64_t tag, size, encoding, type;
    const char *name, *from, *to;
    uint64_t location; /* in .debug_info, or with `has_list` in .debug_loc */
    bool has_location, has_list;
};

struct reading {
    struct arena *arena;
    section abbreviations, info, lists;
    struct map by_offset;
    VEC(struct entry *) variables;
};

static size_t name_length(const char *at, const char *end)
{
    size_t length = 0;
    while (at + length < end && (isalnum((unsigned char)at[length]) || strchr("_$.", at[length])))
        length++;
    return length;
}

static void assemble(struct arena *arena, section *out, const char *at, const char *end)
{
    for (unsigned bytes = 1; at < end; at++) {
        size_t length = name_length(at, end);
        if (starts_with(at, "//"))
            at += strcspn(at, "\n");
        if (!length)
            continue;
        if (starts_with(at, ".b") && isdigit((unsigned char)at[2])) {
            bytes = strtoul(at + 2, NULL, 10) / 8;
            at += length - 1;
            continue;
        }
        const char *label = isdigit((unsigned char)*at) ? NULL : arena_string(arena, at, length);
        if (label && at[length] == '+') {
            at += length + 1;
            length = name_length(at, end);
        }
        uint64_t value = isdigit((unsigned char)*at) ? strtoull(at, NULL, 0) : 0;
        at += length - 1;
        for (unsigned i = 0; i < bytes && i < sizeof value && at[1] != ':'; i++)
            VEC_PUSH(arena, *out, (struct cell){i ? NULL : label, value >> 8 * i});
    }
}

static section read_section(struct arena *arena, const struct ptx_module *module, const char *name)
{
    section out = {0};
    PTX_EACH_STMT (item, module->items) {
        const char *start = item->text.start;
        const char *open = item->kind == PTX_STMT_DEBUG && starts_with(start, ".section")
                               ? memchr(start, '{', item->text.length)
                               : NULL;
        if (open && memmem(start, open - start, name, strlen(name)))
            assemble(arena, &out, open, start + item->text.length);
    }
    return out;
}

/* Past the end there are only zeroes, which end every list. */
static struct cell peek(const struct cursor *cursor)
{
    return cursor->at < cursor->in->count ? cursor->in->items[cursor->at] : (struct cell){0};
}

static uint64_t take_fixed(struct cursor *cursor, unsigned bytes)
{
    uint64_t value = 0;
    for (unsigned i = 0; i < bytes; i++, cursor->at++)
        value |= (uint64_t)peek(cursor).byte << 8 * i;
    return value;
}

static uint64_t take_varying(struct cursor *cursor)
{
    uint64_t value = 0, byte = 0x80;
    for (unsigned shift = 0; byte & 0x80; shift += 7) {
        byte = take_fixed(cursor, 1);
        value |= shift < 64 ? (byte & 0x7f) << shift : 0;
    }
    return value;
}

static const char *take_string(struct arena *arena, struct cursor *cursor)
{
    VEC(char) string = {0};
    do
        VEC_PUSH(arena, string, (char)take_fixed(cursor, 1));
    while (string.items[string.count - 1]);
    return string.items;
}

/* Gives false for a form that is not known, after which nothing can be read. */
static bool take_attribute(struct arena *arena, struct cursor *info, struct entry *entry, uint64_t name,
                           uint64_t form)
{
    static const uint8_t fixed_bytes[] = {
        [0x01] = 8,        [FORM_BLOCK2] = 2, [FORM_BLOCK4] = 4, [0x05] = 2, [0x06] = 4, [0x07] = 8,
        [FORM_BLOCK1] = 1, [0x0b] = 1,        [0x0c] = 1,        [0x0e] = 4, [0x10] = 8, [0x11] = 1,
        [0x12] = 2,        [0x13] = 4,        [0x14] = 8,        [0x17] = 4};
    const char *label = peek(info).label, *string = NULL;
    uint64_t value = 0;
    if (form < COUNT_OF(fixed_bytes) && fixed_bytes[form])
        value = take_fixed(info, fixed_bytes[form]);
    else if (form == FORM_BLOCK || form == FORM_SDATA || form == FORM_UDATA || form == FORM_REF_UDATA)
        value = take_varying(info);
    else if (form == FORM_STRING)
        string = take_string(arena, info);
    else if (form != FORM_FLAG_PRESENT)
        return false;
    bool is_block = form == FORM_BLOCK || form == FORM_BLOCK1 || form == FORM_BLOCK2 || form == FORM_BLOCK4;
    if (name == AT_LOCATION) {
        entry->has_location = !is_block || value;
        entry->has_list = !is_block;
        entry->location = is_block ? info->at : value;
    }
    info->at += is_block ? (uint32_t)value : 0;
    entry->name = name == AT_NAME ? string : entry->name;
    entry->from = name == AT_LOW_PC ? label : entry->from;
    entry->to = name == AT_HIGH_PC ? label : entry->to;
    entry->size = name == AT_BYTE_SIZE ? value : entry->size;
    entry->encoding = name == AT_ENCODING ? value : entry->encoding;
    entry->type = name == AT_TYPE ? value : entry->type;
    return true;
}

/* Leaves the cursor at the tag. */
static struct cursor find_abbreviation(const section *abbreviations, uint64_t wanted)
{
    struct cursor cursor = {abbreviations, 0};
    for (uint64_t code; (code = take_varying(&cursor)) && code != wanted;) {
        take_varying(&cursor);
        cursor.at++;
        for (uint64_t name = 1; name; take_varying(&cursor))
            name = take_varying(&cursor);
    }
    return cursor;
}

/* An entry starts with the labels of the scope that it is in. */
static void read_entries(struct reading *reading)
{
    struct entry scopes[MAX_NESTING] = {0};
    struct cursor info = {&reading->info, UNIT_HEADER_BYTES};
    for (unsigned depth = 0; info.at < reading->info.count && depth + 1 < MAX_NESTING;) {
        uint64_t offset = info.at, code = take_varying(&info);
        if (!code && depth-- <= 1)
            return;
        if (!code)
            continue;
        struct cursor shape = find_abbreviation(&reading->abbreviations, code);
        struct entry *entry = ARENA_NEW(reading->arena, struct entry);
        *entry =
            (struct entry){.tag = take_varying(&shape), .from = scopes[depth].from, .to = scopes[depth].to};
        bool has_children = take_fixed(&shape, 1);
        for (uint64_t name; (name = take_varying(&shape));)
            if (!take_attribute(reading->arena, &info, entry, name, take_varying(&shape)))
                return;
        map_put(reading->arena, &reading->by_offset, arena_copy(reading->arena, &offset, sizeof offset),
                sizeof offset, entry);
        if ((entry->tag == TAG_VARIABLE || entry->tag == TAG_PARAMETER) && entry->name && entry->has_location)
            VEC_PUSH(reading->arena, reading->variables, entry);
        if (has_children)
            scopes[++depth] = *entry;
    }
}

static enum element_type type_of(const struct reading *reading, const struct entry *entry)
{
    for (int steps = 0;
         steps < MAX_NESTING && (entry = map_get(&reading->by_offset, &entry->type, sizeof entry->type));
         steps++) {
        uint64_t tag = entry->tag;
        if (tag == TAG_POINTER || tag == TAG_REFERENCE)
            return ELEMENT_U64;
        if (tag == TAG_TYPEDEF || tag == TAG_CONST || tag == TAG_VOLATILE || tag == TAG_RESTRICT)
            continue;
        if (tag != TAG_BASE || !entry->size || entry->size > sizeof(uint64_t))
            break;
        if (entry->encoding == ENCODING_FLOAT)
            return entry->size == 8 ? ELEMENT_F64 : entry->size == 4 ? ELEMENT_F32 : ELEMENT_UNKNOWN;
        bool is_signed = entry->encoding == ENCODING_SIGNED || entry->encoding == ENCODING_SIGNED_CHAR;
        return (is_signed ? ELEMENT_I8 : ELEMENT_U8) + __builtin_ctzll(entry->size);
    }
    return ELEMENT_UNKNOWN;
}

/* A register's number is the letters of its name. */
static const char *holder_at(struct arena *arena, struct cursor expression)
{
    uint64_t operation = take_fixed(&expression, 1);
    if (operation != OP_REGX)
        return operation == OP_ADDR ? peek(&expression).label : NULL;
    uint64_t letters = take_varying(&expression);
    if (!letters)
        return NULL;
    letters = __builtin_bswap64(letters << (__builtin_clzll(letters) & ~7));
    return arena_format(arena, "%.8s", (const char *)&letters);
}

static void add_stretches(const struct reading *reading, const struct entry *entry, source_variables *found)
{
    struct source_variable variable = {entry->name, NULL, entry->from, entry->to, type_of(reading, entry)};
    struct cursor cursor = {entry->has_list ? &reading->lists : &reading->info, entry->location};
    if (!entry->has_list && variable.from && variable.to &&
        (variable.holder = holder_at(reading->arena, cursor)))
        VEC_PUSH(reading->arena, *found, variable);
    while (entry->has_list && (variable.from = peek(&cursor).label)) {
        cursor.at += sizeof(uint64_t);
        variable.to = peek(&cursor).label;
        cursor.at += sizeof(uint64_t);
        uint64_t length = take_fixed(&cursor, 2);
        if (variable.to && length && (variable.holder = holder_at(reading->arena, cursor)))
            VEC_PUSH(reading->arena, *found, variable);
        cursor.at += length;
    }
}

source_variables debug_info_read(struct arena *arena, const struct ptx_module *module)
{
    struct reading reading = {.arena = arena,
                              .abbreviations = read_section(arena, module, ".debug_abbrev"),
                              .info = read_section(arena, module, ".debug_info"),
                              .lists = read_section(arena, module, ".debug_loc")};
    read_entries(&reading);
    source_variables found = {0};
    VEC_EACH (entry, reading.variables)
        add_stretches(&reading, *entry, &found);
    return found;
}
