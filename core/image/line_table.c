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

struct unit_header {
    uint8_t address_step, default_is_statement;
    int8_t line_base;
    uint8_t line_range, opcode_base;
};

struct machine {
    struct arena *arena;
    struct image_bytes table;
    struct map relocations; /* from an offset in the table to its Elf64_Rela */
    line_sequences finished;

    struct unit_header header;
    struct image_bytes operand_counts;
    VEC(const char *) files;

    struct line_sequence sequence;
    uint64_t address, file, line;
    const struct image_location *inlined_at;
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

static void read_files(struct machine *machine, struct reader *header)
{
    struct arena *arena = machine->arena;
    VEC(const char *) folders = {0};
    for (const char *folder; *(folder = read_string(header));)
        VEC_PUSH(arena, folders, folder);
    machine->files.count = 0;
    for (const char *name; *(name = read_string(header));) {
        uint64_t folder = read_leb128(header, false);
        read_leb128(header, false); /* the file's time */
        read_leb128(header, false); /* and its size */
        if (name[0] != '/' && folder >= 1 && folder <= folders.count)
            name = arena_format(arena, "%s/%s", folders.items[folder - 1], name);
        VEC_PUSH(arena, machine->files, name);
    }
}

static bool read_header(struct machine *machine, struct reader *unit)
{
    uint64_t version = read_unsigned(unit, 2);
    struct reader header = read_bytes(unit, read_unsigned(unit, 4));
    read_into(&header, &machine->header, sizeof machine->header);
    if (version < 2 || version > 3 || !machine->header.line_range || !machine->header.opcode_base)
        return false;
    machine->operand_counts = read_bytes(&header, machine->header.opcode_base - 1).rest;
    read_files(machine, &header);
    return !header.failed;
}

static void start_sequence(struct machine *machine)
{
    machine->sequence = (struct line_sequence){0};
    machine->address = 0;
    machine->file = machine->line = 1;
    machine->inlined_at = NULL;
}

static void add_row(struct machine *machine)
{
    struct image_location *location = ARENA_NEW(machine->arena, struct image_location);
    bool has_file = machine->file >= 1 && machine->file <= machine->files.count;
    location->file = has_file ? machine->files.items[machine->file - 1] : "";
    location->line = (uint32_t)machine->line;
    location->inlined_at = machine->inlined_at;
    VEC_PUSH(machine->arena, machine->sequence.rows, (struct line_row){machine->address, location});
}

static void set_address(struct machine *machine, struct reader *operands)
{
    uint64_t offset = (uint64_t)(operands->rest.data - machine->table.data);
    const Elf64_Rela *relocation = map_get(&machine->relocations, &offset, sizeof offset);
    machine->address = read_unsigned(operands, 8);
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

line_sequences line_table_read(struct arena *arena, const struct cubin *cubin, const char *section)
{
    struct machine machine = {.arena = arena, .table = cubin_section(cubin, section)};
    add_relocations(&machine, cubin_section(cubin, arena_format(arena, ".rela%s", section)),
                    sizeof(Elf64_Rela));
    add_relocations(&machine, cubin_section(cubin, arena_format(arena, ".rel%s", section)),
                    sizeof(Elf64_Rel));
    for (struct reader units = {.rest = machine.table}; units.rest.size > 0;) {
        struct reader unit = read_bytes(&units, read_unsigned(&units, 4));
        if (!read_header(&machine, &unit))
            continue;
        start_sequence(&machine);
        while (unit.rest.size > 0) {
            uint8_t opcode = (uint8_t)read_unsigned(&unit, 1);
            if (opcode < machine.header.opcode_base)
                run_standard(&machine, opcode, &unit);
            else
                run_special(&machine, opcode);
        }
    }
    return machine.finished;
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
