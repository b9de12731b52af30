/* Their functions must still run, so they get no jump. The loaded symbol table is changed to give ours, which
 * serves every later look-up. That is how Python's bindings find them. */
#include "sim/redirect/compilers.h"

#include "core/image/keep_ptx.h"

#include <dlfcn.h>
#include <sys/mman.h>
#include <unistd.h>

static struct compiler nvrtc, linker = {.is_linker = true};

static int compile(void *program, int count, const char *const *options)
{
    return call_keeping_ptx(nvrtc, program, count, options);
}

static int create_link(void *handle, int count, const char *const *options)
{
    return call_keeping_ptx(linker, handle, count, options);
}

static const struct wrapper {
    const char *name;
    struct compiler *real;
    compiler_call *ours;
} wrappers[] = {{"nvrtcCompileProgram", &nvrtc, compile}, {"nvJitLinkCreate", &linker, create_link}};

bool compilers_is_one(const char *path)
{
    return starts_with(basename(path), "libnvrtc.") || starts_with(basename(path), "libnvJitLink.");
}

/* Changes the loaded word that came from `offset` in the file, which must be in a read-only segment. */
static void overwrite(const struct dl_phdr_info *loaded, size_t offset, uint64_t value)
{
    for (int i = 0; i < loaded->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &loaded->dlpi_phdr[i];
        if (segment->p_type != PT_LOAD || segment->p_flags & PF_W ||
            offset - segment->p_offset >= segment->p_filesz)
            continue;
        uint64_t *word = (uint64_t *)(loaded->dlpi_addr + segment->p_vaddr + offset - segment->p_offset);
        void *page = (char *)word - (uintptr_t)word % getpagesize();
        int protection = PROT_READ | (segment->p_flags & PF_X ? PROT_EXEC : 0);
        if (mprotect(page, getpagesize(), protection | PROT_WRITE) == 0)
            *word = value;
        mprotect(page, getpagesize(), protection);
    }
}

void compilers_wrap(const struct dl_phdr_info *loaded, struct image_bytes file, struct image_bytes symbols,
                    struct image_bytes names)
{
    Elf64_Sym symbol;
    for (size_t at = 0; at + sizeof symbol <= symbols.size; at += sizeof symbol) {
        memcpy(&symbol, symbols.data + at, sizeof symbol);
        if (symbol.st_shndx == SHN_UNDEF || symbol.st_name >= names.size)
            continue;
        for (const struct wrapper *each = wrappers; each < wrappers + COUNT_OF(wrappers); each++) {
            /* The first copy of each library is wrapped, and so must stay. */
            if (each->real->call || !same_text((const char *)names.data + symbol.st_name, each->name) ||
                !dlopen(loaded->dlpi_name, RTLD_LAZY | RTLD_NOLOAD))
                continue;
            each->real->call = (compiler_call *)(loaded->dlpi_addr + symbol.st_value);
            overwrite(loaded, symbols.data - file.data + at + offsetof(Elf64_Sym, st_value),
                      (uintptr_t)each->ours - loaded->dlpi_addr);
        }
    }
}
