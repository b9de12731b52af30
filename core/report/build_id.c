#include "core/report/build_id.h"

#include "core/base/text.h"

#include <elf.h>
#include <fcntl.h>
#include <unistd.h>

char *build_id_in_notes(const void *notes, size_t size, size_t alignment)
{
    const unsigned char *bytes = notes;
    alignment = alignment == 8 ? 8 : 4;
    Elf64_Nhdr note;
    for (size_t at = 0, value; at + sizeof note <= size; at = align_up(value + note.n_descsz, alignment)) {
        memcpy(&note, bytes + at, sizeof note);
        value = align_up(at + sizeof note + note.n_namesz, alignment);
        if (value + note.n_descsz > size || note.n_type != NT_GNU_BUILD_ID || !note.n_descsz ||
            note.n_namesz != sizeof ELF_NOTE_GNU ||
            memcmp(bytes + at + sizeof note, ELF_NOTE_GNU, sizeof ELF_NOTE_GNU) != 0)
            continue;
        struct text digits = {0};
        for (size_t i = 0; i < note.n_descsz; i++)
            text_format(&digits, "%02x", bytes[value + i]);
        return text_take(&digits);
    }
    return NULL;
}

/* By sections, since the segments of a file of debug information have no content. */
static char *build_id_in_sections(int file)
{
    Elf64_Ehdr header;
    if (pread(file, &header, sizeof header, 0) != sizeof header ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0 || header.e_ident[EI_CLASS] != ELFCLASS64)
        return NULL;
    char *id = NULL, notes[1024];
    Elf64_Shdr section;
    for (size_t i = 0; i < header.e_shnum && !id; i++) {
        if (pread(file, &section, sizeof section, (off_t)(header.e_shoff + i * sizeof section)) !=
            sizeof section)
            break;
        size_t size = section.sh_size < sizeof notes ? section.sh_size : sizeof notes;
        if (section.sh_type == SHT_NOTE &&
            pread(file, notes, size, (off_t)section.sh_offset) == (ssize_t)size)
            id = build_id_in_notes(notes, size, section.sh_addralign);
    }
    return id;
}

char *build_id_of_file(const char *path)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    char *id = build_id_in_sections(file);
    close(file);
    return id;
}
