#include "core/image/cubin.h"

#include "core/base/map.h"
#include "core/image/reader.h"

enum {
    FIRST_ABI_WITH_NOTES = 8, /* earlier ones keep everything in e_flags */
    OLD_FLAG_ARCH_SPECIFIC = 0x800,
    SYMBOL_IS_KERNEL = 0x10, /* in st_other */
};

/* .nv.info and .nv.compat are runs of these. */
struct record {
    uint8_t attribute;
    uint16_t value;
    struct reader data;
};

enum { FORMAT_SIZED = 4 };
enum {
    COMPAT_ARCH_SPECIFIC = 0x09,
    INFO_FRAME_BYTES = 0x11,
    INFO_STACK_BYTES = 0x12,
    INFO_PARAMETER = 0x17,
    INFO_REGISTERS = 0x2f,
    INFO_LARGE_PARAMETER = 0x45
};

bool cubin_is_magic(const void *image, size_t size)
{
    Elf64_Ehdr header;
    return size >= SELFMAG && strncmp(image, ELFMAG, SELFMAG) == 0 &&
           (!read_at((struct image_bytes){image, size}, 0, &header, sizeof header) ||
            header.e_machine == EM_CUDA);
}

static bool read_section_header(struct image_bytes bytes, const Elf64_Ehdr *header, uint64_t index,
                                Elf64_Shdr *section)
{
    return read_at(bytes, header->e_shoff + index * sizeof *section, section, sizeof *section);
}

/* Counts too large for the ELF header are kept in section 0. */
static uint32_t count_sections(struct image_bytes bytes, const Elf64_Ehdr *header)
{
    Elf64_Shdr first;
    if (header->e_shnum || !header->e_shoff || !read_section_header(bytes, header, 0, &first))
        return header->e_shnum;
    return (uint32_t)first.sh_size;
}

/* NVIDIA's own section types include some that, like SHT_NOBITS, have a size and no bytes. */
static bool has_bytes(const Elf64_Shdr *section)
{
    if (section->sh_type >= SHT_LOPROC)
        return !(section->sh_flags & SHF_WRITE);
    return section->sh_type != SHT_NOBITS && section->sh_type != SHT_NULL;
}

static bool extend(struct image_bytes bytes, uint64_t offset, uint64_t length, size_t *end)
{
    if (reader_at(bytes, offset, length).failed)
        return false;
    if (offset + length > *end)
        *end = offset + length;
    return true;
}

bool cubin_measure(struct image_bytes *cubin, struct diag *diag)
{
    Elf64_Ehdr header;
    if (!read_at(*cubin, 0, &header, sizeof header))
        return diag_fail(diag, "damaged cubin: its header is cut short");
    if (header.e_ident[EI_CLASS] != ELFCLASS64 || header.e_shentsize != sizeof(Elf64_Shdr))
        return diag_fail(diag, "damaged cubin: it is not 64-bit ELF");
    uint32_t count = count_sections(*cubin, &header);
    size_t end = sizeof header;
    if (!extend(*cubin, header.e_shoff, (uint64_t)count * sizeof(Elf64_Shdr), &end) ||
        !extend(*cubin, header.e_phoff, (uint64_t)header.e_phnum * header.e_phentsize, &end))
        return diag_fail(diag, "damaged cubin: its tables are cut short");
    for (uint32_t i = 0; i < count; i++) {
        Elf64_Shdr section;
        read_section_header(*cubin, &header, i, &section);
        if (has_bytes(&section) && !extend(*cubin, section.sh_offset, section.sh_size, &end))
            return diag_fail(diag, "damaged cubin: section %u is cut short", i);
    }
    cubin->size = end;
    return true;
}

static struct image_bytes section_names(struct image_bytes bytes, const Elf64_Ehdr *header)
{
    Elf64_Shdr section;
    read_section_header(bytes, header, 0, &section);
    read_section_header(bytes, header,
                        header->e_shstrndx == SHN_XINDEX ? section.sh_link : header->e_shstrndx, &section);
    return reader_at(bytes, section.sh_offset, section.sh_size).rest;
}

struct cubin cubin_open(struct arena *arena, struct image_bytes bytes)
{
    if (!cubin_is_magic(bytes.data, bytes.size))
        arena_fail(arena, 0, 0, "damaged cubin: it is not a CUDA ELF file");
    return cubin_open_any_elf(arena, bytes);
}

struct cubin cubin_open_any_elf(struct arena *arena, struct image_bytes bytes)
{
    struct diag diag;
    if (!cubin_measure(&bytes, &diag))
        arena_fail(arena, 0, 0, "%s", diag.message);
    struct cubin cubin;
    read_at(bytes, 0, &cubin.header, sizeof cubin.header);
    cubin.section_count = count_sections(bytes, &cubin.header);
    cubin.sections = ARENA_ARRAY(arena, struct cubin_section, cubin.section_count);
    struct image_bytes names = section_names(bytes, &cubin.header);
    for (uint32_t i = 0; i < cubin.section_count; i++) {
        Elf64_Shdr section;
        read_section_header(bytes, &cubin.header, i, &section);
        cubin.sections[i].name = string_at(names, section.sh_name);
        if (has_bytes(&section))
            cubin.sections[i].bytes = reader_at(bytes, section.sh_offset, section.sh_size).rest;
    }
    return cubin;
}

struct image_bytes cubin_section(const struct cubin *cubin, const char *name)
{
    for (uint32_t i = 0; i < cubin->section_count; i++)
        if (same_text(cubin->sections[i].name, name))
            return cubin->sections[i].bytes;
    return (struct image_bytes){0};
}

static bool next_record(struct reader *reader, struct record *record)
{
    uint64_t format = read_unsigned(reader, 1);
    record->attribute = (uint8_t)read_unsigned(reader, 1);
    record->value = (uint16_t)read_unsigned(reader, 2);
    record->data = read_bytes(reader, format == FORMAT_SIZED ? record->value : 0);
    return !reader->failed;
}

/* Gives the body of the next ELF note. */
static struct reader next_note(struct reader *notes)
{
    Elf64_Nhdr header;
    read_into(notes, &header, sizeof header);
    read_bytes(notes, align_up(header.n_namesz, 4));
    return read_bytes(notes, align_up(header.n_descsz, 4));
}

const char *cubin_ptxas_arguments(const struct cubin *cubin)
{
    struct reader notes = {.rest = cubin_section(cubin, ".note.nv.tkinfo")};
    while (notes.rest.size > 0) {
        struct reader note = next_note(&notes);
        struct {
            uint32_t version, file, tool, tool_version, branch, arguments; /* offsets into what follows */
        } run;
        if (read_into(&note, &run, sizeof run) && starts_with(string_at(note.rest, run.tool), "ptxas"))
            return string_at(note.rest, run.arguments);
    }
    return "";
}

struct image_arch cubin_arch(const struct cubin *cubin)
{
    uint32_t flags = cubin->header.e_flags;
    if (cubin->header.e_ident[EI_ABIVERSION] < FIRST_ABI_WITH_NOTES)
        return (struct image_arch){flags & 0xff, flags & OLD_FLAG_ARCH_SPECIFIC ? 'a' : '\0'};
    struct image_arch arch = {.number = flags >> 8 & 0xff};
    struct reader records = {.rest = cubin_section(cubin, ".nv.compat")};
    for (struct record record; next_record(&records, &record);)
        if (record.attribute == COMPAT_ARCH_SPECIFIC && record.value)
            arch.suffix = 'a';
    return arch;
}

unsigned cubin_source_arch(const struct cubin *cubin)
{
    if (cubin->header.e_ident[EI_ABIVERSION] < FIRST_ABI_WITH_NOTES)
        return cubin->header.e_flags >> 16 & 0xff;
    struct reader notes = {.rest = cubin_section(cubin, ".note.nv.cuinfo")};
    struct reader note = next_note(&notes);
    read_bytes(&note, 2); /* the note's version */
    unsigned arch = (unsigned)read_unsigned(&note, 2);
    return arch ? arch : cubin_arch(cubin).number;
}

bool cubin_defines(const struct cubin *cubin, const char *function)
{
    for (uint32_t i = 0; i < cubin->section_count; i++) {
        const char *name = cubin->sections[i].name;
        if (starts_with(name, ".text.") && same_text(name + strlen(".text."), function))
            return true;
    }
    return false;
}

static bool next_parameter(struct reader *records, uint32_t *ordinal, uint32_t *size)
{
    for (struct record record; next_record(records, &record);) {
        struct {
            uint32_t index;
            uint16_t ordinal, offset;
            uint32_t size;
        } parameter;
        if ((record.attribute != INFO_PARAMETER && record.attribute != INFO_LARGE_PARAMETER) ||
            !read_into(&record.data, &parameter, sizeof parameter))
            continue;
        *ordinal = parameter.ordinal;
        *size = record.attribute == INFO_PARAMETER ? parameter.size >> 18 : parameter.size & 0xffff;
        return true;
    }
    return false;
}

/* ptxas lists the last parameter first, and nvlink turns that round. */
static void read_parameters(struct arena *arena, struct image_bytes info, struct image_kernel *kernel)
{
    uint32_t ordinal, size;
    for (struct reader records = {.rest = info}; next_parameter(&records, &ordinal, &size);)
        kernel->parameter_count++;
    kernel->parameter_sizes = ARENA_ARRAY(arena, uint32_t, kernel->parameter_count);
    for (struct reader records = {.rest = info}; next_parameter(&records, &ordinal, &size);)
        if (ordinal < kernel->parameter_count)
            kernel->parameter_sizes[ordinal] = size;
}

static struct image_kernel *needs_by_symbol(struct arena *arena, const struct cubin *cubin,
                                            size_t symbol_count)
{
    struct image_kernel *needs = ARENA_ARRAY(arena, struct image_kernel, symbol_count);
    struct reader records = {.rest = cubin_section(cubin, ".nv.info")};
    for (struct record record; next_record(&records, &record);) {
        uint64_t symbol = read_unsigned(&record.data, 4);
        uint32_t value = (uint32_t)read_unsigned(&record.data, 4);
        if (symbol >= symbol_count)
            continue;
        if (record.attribute == INFO_REGISTERS)
            needs[symbol].registers = value;
        bool is_size = record.attribute == INFO_FRAME_BYTES || record.attribute == INFO_STACK_BYTES;
        if (is_size && value != UINT32_MAX && value > needs[symbol].stack_bytes)
            needs[symbol].stack_bytes = value;
    }
    return needs;
}

/* From a function's name to the bytes of its .nv.info section. */
static struct map info_by_function(struct arena *arena, const struct cubin *cubin)
{
    struct map info = {0};
    for (uint32_t i = 0; i < cubin->section_count; i++) {
        if (!starts_with(cubin->sections[i].name, ".nv.info."))
            continue;
        const char *function = cubin->sections[i].name + strlen(".nv.info.");
        map_put(arena, &info, function, strlen(function), &cubin->sections[i].bytes);
    }
    return info;
}

static bool is_external_variable(const struct cubin *cubin, const Elf64_Sym *symbol)
{
    if (ELF64_ST_BIND(symbol->st_info) != STB_GLOBAL || symbol->st_shndx >= cubin->section_count)
        return false;
    const char *section = cubin->sections[symbol->st_shndx].name;
    return starts_with(section, ".nv.global") || same_text(section, ".nv.constant3");
}

void cubin_list_symbols(struct arena *arena, const struct cubin *cubin, struct image_code *code)
{
    struct image_bytes symbols = cubin_section(cubin, ".symtab"), names = cubin_section(cubin, ".strtab");
    size_t count = symbols.size / sizeof(Elf64_Sym);
    const struct image_kernel *needs = needs_by_symbol(arena, cubin, count);
    struct map infos = info_by_function(arena, cubin);
    for (size_t i = 0; i < count; i++) {
        Elf64_Sym symbol;
        read_at(symbols, i * sizeof symbol, &symbol, sizeof symbol);
        struct image_kernel kernel = needs[i];
        kernel.name = string_at(names, symbol.st_name);
        const struct image_bytes *info = map_get(&infos, kernel.name, strlen(kernel.name));
        code->calls_heap |= same_text(kernel.name, "malloc") || same_text(kernel.name, "free");
        if (is_external_variable(cubin, &symbol))
            VEC_PUSH(arena, code->variables, kernel.name);
        if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || !(symbol.st_other & SYMBOL_IS_KERNEL) || !info)
            continue;
        read_parameters(arena, *info, &kernel);
        VEC_PUSH(arena, code->kernels, kernel);
    }
}
