#include "core/load/digest.h"

#include <link.h>
#include <xxhash.h>

void digest_add(struct digest *digest, const void *bytes, size_t size)
{
    XXH128_hash_t piece = XXH3_128bits(bytes, size);
    const uint64_t both[] = {digest->low, digest->high, piece.low64, piece.high64};
    XXH128_hash_t chained = XXH3_128bits(both, sizeof both);
    *digest = (struct digest){chained.low64, chained.high64};
}

void digest_add_text(struct digest *digest, const char *text)
{
    digest_add(digest, text, text ? strlen(text) + 1 : 0);
}

void digest_add_number(struct digest *digest, uint64_t number)
{
    digest_add(digest, &number, sizeof number);
}

static bool add_build_id(struct digest *digest, const char *notes, size_t size)
{
    for (const char *at = notes; at + sizeof(ElfW(Nhdr)) <= notes + size;) {
        const ElfW(Nhdr) *note = (const void *)at;
        const char *body = at + sizeof *note + align_up(note->n_namesz, 4);
        if (note->n_type == NT_GNU_BUILD_ID) {
            digest_add(digest, body, note->n_descsz);
            return true;
        }
        at = body + align_up(note->n_descsz, 4);
    }
    return false;
}

bool digest_add_build(struct digest *digest)
{
    /* The linker's name for the ELF header of the program or library that this code is in. */
    extern const char own_start[] __asm__("__ehdr_start") __attribute__((visibility("hidden")));
    const ElfW(Ehdr) *header = (const void *)own_start;
    const ElfW(Phdr) *segments = (const void *)(own_start + header->e_phoff);
    uintptr_t bias = 0;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_LOAD && segments[i].p_offset == 0)
            bias = (uintptr_t)own_start - segments[i].p_vaddr;
    for (size_t i = 0; i < header->e_phnum; i++)
        if (segments[i].p_type == PT_NOTE &&
            add_build_id(digest, (const char *)(bias + segments[i].p_vaddr), segments[i].p_memsz))
            return true;
    return false;
}
