#include "core/image/line_table.h"

#include "core/base/map.h"
#include "core/image/reader.h"

enum standard_opcode {
    OP_EXTENDED,
    OP_COPY,
    OP_ADVANCE_PC,
    OP_ADVANCE_LINE,
    OP_SET_FILE,
    OP_CONST_ADD_PC = 8,
    OP_FIXED_ADVANCE_PC,
};

/* NVIDIA's OP_INLINED_AT names the row, counted from 1 in its sequence, of the call being inlined. */
enum extended_opcode { OP_END_SEQUENCE = 1, OP_SET_ADDRESS, OP_INLINED_AT = 0x90 };

/* For the folders and files of DWARF 5. */
enum content { CONTENT_PATH = 1, CONTENT_FOLDER };
enum form {
    FORM_DATA2 = 0x05,
    FORM_STRING = 0x08,
    FORM_DATA1 = 0x0b,
    FORM_STRP = 0x0e,
    FORM_UDATA = 0x0f,
    FORM_DATA16 = 0x1e,
    FORM_LINE_STRP,
};

#define JOINED UINT64_MAX /* as a folder: the name is the whole path */

struct entry {
    const char *name;
    uint64_t folder;
};

typedef VEC(struct entry) entries;

struct place {
    uint64_t address, file, line;
};

struct unit_header {
    uint8_t address_step, default_is_statement;
    int8_t line_base;
    uint8_t line_range, opcode_base;
};

struct machine {
    struct arena *arena;
    struct image_bytes table, strings, line_strings;
    struct map relocations; /* from an offset in the table to its Elf64_Rela */
    line_sequences finished;

    struct unit_header header;
    struct image_bytes operand_counts;
    entries folders, files; /* by number */

    struct line_sequence sequence;
    uint64_t address, file, line;
    const struct image_location *inlined_at;

    /* For a search, which keeps only the latest row. */
    bool is_search, is_discarded;
    uint64_t wanted;
    struct place latest;
    const struct image_location *found;
};

static void add_relocations(struct machine *machine, struct image_bytes section, size_t entry_size)
{
    for (size_t offset = 0; offset + entry_size <= section.size; offset += entry_size) {
        Elf64_Rela *relocation = ARENA_NEW(machine->arena, Elf64_Rela);
        read_at(section, offset, relocation, entry_size);
        map_put(machine->arena, &machine->relocations, &relocation->r_offset, sizeof relocation->r_offset,
                relocation);
    }
}

/* Before DWARF 5 they are numbered from 1. */
static void read_old_files(struct machine *machine, struct reader *header)
{
    struct arena *arena = machine->arena;
    VEC_PUSH(arena, machine->folders, (struct entry){"", 0});
    for (const char *folder; *(folder = read_string(header));)
        VEC_PUSH(arena, machine->folders, (struct entry){folder, 0});
    VEC_PUSH(arena, machine->files, (struct entry){"", 0});
    for (const char *name; *(name = read_string(header));) {
        VEC_PUSH(arena, machine->files, (struct entry){name, read_leb128(header, false)});
        read_leb128(header, false); /* the file's time */
        read_leb128(header, false); /* and its size */
    }
}

/* A text goes in `name`, and a number in `folder`. */
static struct entry read_field(const struct machine *machine, struct reader *header, uint64_t form)
{
    switch (form) {
    case FORM_STRING:
        return (struct entry){read_string(header), 0};
    case FORM_STRP:
        return (struct entry){string_at(machine->strings, read_unsigned(header, 4)), 0};
    case FORM_LINE_STRP:
        return (struct entry){string_at(machine->line_strings, read_unsigned(header, 4)), 0};
    case FORM_UDATA:
        return (struct entry){"", read_leb128(header, false)};
    case FORM_DATA1:
    case FORM_DATA2:
        return (struct entry){"", read_unsigned(header, form == FORM_DATA1 ? 1 : 2)};
    default:
        /* Nothing can be read after a form of unknown size. */
        read_bytes(header, form == FORM_DATA16 ? 16 : UINT64_MAX);
        return (struct entry){"", 0};
    }
}

static void read_entries(struct machine *machine, struct reader *header, entries *list)
{
    uint64_t fields = read_unsigned(header, 1);
    const struct reader formats = *header;
    for (uint64_t i = 0; i < 2 * fields; i++)
        read_leb128(header, false);
    for (uint64_t count = read_leb128(header, false); count && fields && !header->failed; count--) {
        struct reader format = formats;
        struct entry entry = {"", 0};
        for (uint64_t i = 0; i < fields; i++) {
            uint64_t content = read_leb128(&format, false);
            struct entry field = read_field(machine, header, read_leb128(&format, false));
            entry.name = content == CONTENT_PATH ? field.name : entry.name;
            entry.folder = content == CONTENT_FOLDER ? field.folder : entry.folder;
        }
        VEC_PUSH(machine->arena, *list, entry);
    }
}

static bool read_header(struct machine *machine, struct reader *unit)
{
    uint64_t version = read_unsigned(unit, 2);
    read_bytes(unit, version >= 5 ? 2 : 0); /* the sizes of an address and a segment */
    struct reader header = read_bytes(unit, read_unsigned(unit, 4));
    machine->header.address_step = (uint8_t)read_unsigned(&header, 1);
    read_bytes(&header, version >= 4 ? 1 : 0); /* operations in an instruction */
    read_into(&header, &machine->header.default_is_statement,
              sizeof machine->header - offsetof(struct unit_header, default_is_statement));
    if (version < 2 || version > 5 || !machine->header.line_range || !machine->header.opcode_base)
        return false;
    machine->operand_counts = read_bytes(&header, machine->header.opcode_base - 1).rest;
    machine->folders.count = machine->files.count = 0;
    if (version < 5) {
        read_old_files(machine, &header);
    } else {
        read_entries(machine, &header, &machine->folders);
        read_entries(machine, &header, &machine->files);
    }
    return !header.failed;
}

static void start_sequence(struct machine *machine)
{
    machine->sequence = (struct line_sequence){0};
    machine->address = 0;
    machine->file = machine->line = 1;
    machine->inlined_at = NULL;
    machine->latest = (struct place){0};
    machine->is_discarded = false;
}

static const char *under_folder(struct machine *machine, uint64_t folder, const char *name)
{
    const char *start = folder < machine->folders.count ? machine->folders.items[folder].name : "";
    return *name && *name != '/' && *start ? arena_join(machine->arena, start, "/", name) : name;
}

/* Folder 0 is where the compiler ran, and the others may be relative to it. */
static const char *path_of(struct machine *machine, uint64_t number)
{
    if (number >= machine->files.count)
        return "";
    struct entry *file = &machine->files.items[number];
    if (file->folder != JOINED) {
        file->name = under_folder(machine, file->folder, file->name);
        file->name = file->folder ? under_folder(machine, 0, file->name) : file->name;
        file->folder = JOINED;
    }
    return file->name;
}

static const struct image_location *locate(struct machine *machine, struct place place)
{
    struct image_location *location = ARENA_NEW(machine->arena, struct image_location);
    location->file = path_of(machine, place.file);
    location->line = (uint32_t)place.line;
    location->inlined_at = machine->inlined_at;
    return location;
}

static void add_row(struct machine *machine)
{
    struct place place = {machine->address, machine->file, machine->line};
    if (!machine->is_search) {
        VEC_PUSH(machine->arena, machine->sequence.rows,
                 (struct line_row){place.address, locate(machine, place)});
        return;
    }
    struct place latest = machine->latest;
    if (latest.line && !machine->is_discarded && latest.address <= machine->wanted &&
        machine->wanted < place.address)
        machine->found = locate(machine, latest);
    machine->latest = place;
}

static void set_address(struct machine *machine, struct reader *operands)
{
    uint64_t offset = (uint64_t)(operands->rest.data - machine->table.data);
    const Elf64_Rela *relocation = map_get(&machine->relocations, &offset, sizeof offset);
    machine->address = read_unsigned(operands, 8);
    /* The linker leaves the rows of a function that it has dropped at address 0. */
    machine->is_discarded = !machine->address;
    if (relocation) {
        machine->sequence.symbol = ELF64_R_SYM(relocation->r_info);
        machine->address += (uint64_t)relocation->r_addend;
    }
}

static void run_extended(struct machine *machine, struct reader *program)
{
    struct reader operands = read_bytes(program, read_leb128(program, false));
    uint64_t opcode = read_unsigned(&operands, 1);
    if (opcode == OP_END_SEQUENCE) {
        if (machine->is_search)
            add_row(machine);
        else
            VEC_PUSH(machine->arena, machine->finished, machine->sequence);
        start_sequence(machine);
    } else if (opcode == OP_SET_ADDRESS) {
        set_address(machine, &operands);
    } else if (opcode == OP_INLINED_AT) {
        uint64_t row = read_leb128(&operands, false);
        bool exists = row >= 1 && row <= machine->sequence.rows.count;
        machine->inlined_at = exists ? machine->sequence.rows.items[row - 1].location : NULL;
    }
}

static void run_standard(struct machine *machine, uint8_t opcode, struct reader *program)
{
    const struct unit_header *header = &machine->header;
    switch (opcode) {
    case OP_EXTENDED:
        run_extended(machine, program);
        break;
    case OP_COPY:
        add_row(machine);
        break;
    case OP_ADVANCE_PC:
        machine->address += read_leb128(program, false) * header->address_step;
        break;
    case OP_ADVANCE_LINE:
        machine->line += read_leb128(program, true);
        break;
    case OP_SET_FILE:
        machine->file = read_leb128(program, false);
        break;
    case OP_CONST_ADD_PC:
        machine->address +=
            (uint64_t)((255 - header->opcode_base) / header->line_range) * header->address_step;
        break;
    case OP_FIXED_ADVANCE_PC:
        machine->address += read_unsigned(program, 2);
        break;
    default:
        for (unsigned i = 0; i < machine->operand_counts.data[opcode - 1]; i++)
            read_leb128(program, false);
    }
}

static void run_special(struct machine *machine, uint8_t opcode)
{
    const struct unit_header *header = &machine->header;
    int step = opcode - header->opcode_base;
    machine->address += (uint64_t)(step / header->line_range) * header->address_step;
    machine->line += (uint64_t)(header->line_base + step % header->line_range);
    add_row(machine);
}

static void run_units(struct machine *machine)
{
    for (struct reader units = {.rest = machine->table}; units.rest.size > 0 && !machine->found;) {
        struct reader unit = read_bytes(&units, read_unsigned(&units, 4));
        if (!read_header(machine, &unit))
            continue;
        start_sequence(machine);
        while (unit.rest.size > 0) {
            uint8_t opcode = (uint8_t)read_unsigned(&unit, 1);
            if (opcode < machine->header.opcode_base)
                run_standard(machine, opcode, &unit);
            else
                run_special(machine, opcode);
        }
    }
}

line_sequences line_table_read(struct arena *arena, const struct cubin *cubin, const char *section)
{
    struct machine machine = {.arena = arena, .table = cubin_section(cubin, section)};
    add_relocations(&machine, cubin_section(cubin, arena_format(arena, ".rela%s", section)),
                    sizeof(Elf64_Rela));
    add_relocations(&machine, cubin_section(cubin, arena_format(arena, ".rel%s", section)),
                    sizeof(Elf64_Rel));
    run_units(&machine);
    return machine.finished;
}

const struct image_location *line_table_search(struct arena *arena, const struct cubin *elf, uint64_t address)
{
    struct machine machine = {.arena = arena,
                              .table = cubin_section(elf, ".debug_line"),
                              .strings = cubin_section(elf, ".debug_str"),
                              .line_strings = cubin_section(elf, ".debug_line_str"),
                              .is_search = true,
                              .wanted = address};
    run_units(&machine);
    return machine.found;
}

const struct image_location *line_table_find(const struct line_sequence *sequence, uint64_t address)
{
    uint32_t low = 0, high = sequence->rows.count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (sequence->rows.items[middle].address <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? sequence->rows.items[low - 1].location : NULL;
}
