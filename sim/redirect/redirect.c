/* A preloaded library that sends calls of NVIDIA's runtime and cuBLAS to the simulator's.
 *
 * The search path does that for most shared libraries. This is for the rest: copies that are linked
 * statically, found by an RPATH, or opened by their full path. Each public function that an object's symbol
 * table names gets a jump to ours, before the object's constructors register any kernel.
 *
 * The moment comes from __gmon_start__, which the start-up code of every object calls first if it is defined.
 * LD_AUDIT would give one too, but it leaves no room for the thread-local data of the likes of TSan.
 * It runs while the dynamic loader is initialising objects, and so on one thread at a time. */
#include "core/image/cubin.h"
#include "sim/entry_point.h"
#include "sim/redirect/compilers.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdio.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PAGE_BYTES = 4096, FUNCTION_ALIGNMENT = 16 };

/* A library is known by functions that a program's own wrappers would not trouble to define. The first row of
 * a prefix whose marks are all there decides. */
static const struct library {
    const char *prefix, *marks[3];
    const char *ours; /* NULL for a version that is not simulated */
} libraries[] = {
    {"cuda",
     {"__cudaRegisterFatBinary", "cudaChooseDevice", "cudaGetDeviceProperties_v2"},
     "libcudart.so.12"},
    {"cuda", {"__cudaRegisterFatBinary", "cudaChooseDevice", "cudaThreadExit"}, NULL},
    {"cuda", {"__cudaRegisterFatBinary", "cudaChooseDevice"}, "libcudart.so.13"},
    {"cublas", {"cublasCreate_v2", "cublasGetCudartVersion"}, "libcublas.so.13"},
    {"cublas", {"cublasLtCreate", "cublasLtGetCudartVersion"}, "libcublas.so.13"},
};

struct object {
    struct dl_phdr_info loaded;
    const char *path;
    struct image_bytes file, symbols, names;
};

struct __attribute__((packed)) jump {
    uint8_t move_to_r11[2];
    void *target;
    uint8_t jump_to_r11[3];
};

/* The index'th symbol's name, if it is a function that the object defines. */
static const char *function_at(const struct object *object, size_t index, Elf64_Sym *symbol)
{
    memcpy(symbol, object->symbols.data + index * sizeof *symbol, sizeof *symbol);
    return ELF64_ST_TYPE(symbol->st_info) == STT_FUNC && symbol->st_shndx != SHN_UNDEF &&
                   symbol->st_name < object->names.size
               ? (const char *)object->names.data + symbol->st_name
               : NULL;
}

static bool defines(const struct object *object, const char *wanted)
{
    Elf64_Sym symbol;
    for (size_t i = 0; i < object->symbols.size / sizeof symbol; i++) {
        const char *name = function_at(object, i, &symbol);
        if (name && same_text(name, wanted))
            return true;
    }
    return false;
}

static bool has_room(const struct object *object, const Elf64_Sym *function)
{
    uint64_t start = function->st_value;
    uint64_t size =
        start % FUNCTION_ALIGNMENT ? function->st_size : align_up(function->st_size, FUNCTION_ALIGNMENT);
    for (int i = 0; i < object->loaded.dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->loaded.dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) && start >= segment->p_vaddr &&
            start - segment->p_vaddr + sizeof(struct jump) <= segment->p_memsz)
            return size >= sizeof(struct jump);
    }
    return false;
}

/* The pages stay executable throughout, since other threads may be running in them. */
static bool protect_code(const struct object *object, int more)
{
    for (int i = 0; i < object->loaded.dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &object->loaded.dlpi_phdr[i];
        uintptr_t start = object->loaded.dlpi_addr + segment->p_vaddr, skipped = start % PAGE_BYTES;
        if (segment->p_type == PT_LOAD && segment->p_flags == (PF_R | PF_X) &&
            mprotect((void *)(start - skipped), segment->p_memsz + skipped, PROT_READ | PROT_EXEC | more))
            return false;
    }
    return true;
}

static void write_jumps(const struct object *object, const char *prefix, void *ours)
{
    Elf64_Sym symbol;
    for (size_t i = 0; i < object->symbols.size / sizeof symbol; i++) {
        const char *name = function_at(object, i, &symbol);
        if (!name || !starts_with(name + strspn(name, "_"), prefix) || !has_room(object, &symbol))
            continue;
        struct jump jump = {{0x49, 0xbb}, dlsym(ours, name), {0x41, 0xff, 0xe3}};
        void *entry = (void *)(object->loaded.dlpi_addr + symbol.st_value);
        if (jump.target && jump.target != entry && memcmp(entry, &jump, sizeof jump) != 0)
            memcpy(entry, &jump, sizeof jump);
    }
    dlerror(); /* of the functions that are not public */
}

/* If this fails, the object's own code runs, and the driver says that it cannot start. */
static void redirect(const struct object *object, const struct library *library)
{
    Dl_info self;
    char path[PATH_MAX];
    if (!dladdr(libraries, &self))
        return;
    snprintf(path, sizeof path, "%.*s%s", (int)(basename(self.dli_fname) - self.dli_fname), self.dli_fname,
             library->ours);
    void *ours = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    struct link_map *map;
    if (ours && dlinfo(ours, RTLD_DI_LINKMAP, &map) == 0 && map->l_addr == object->loaded.dlpi_addr)
        return;
    if (ours && protect_code(object, PROT_WRITE))
        write_jumps(object, library->prefix, ours);
    else
        fprintf(stderr, "simulator: cannot give %s the simulator's %s: %s\n", object->path, library->ours,
                ours ? strerror(errno) : dlerror());
    protect_code(object, 0);
}

static bool holds(struct image_bytes bytes, const char *text)
{
    return bytes.size && memmem(bytes.data, bytes.size, text, strlen(text));
}

struct reading {
    struct arena arena;
    struct object *object;
};

/* Any copy of these libraries opens the driver. That test spares most objects the reading of a symbol table.
 */
static void find_symbols(void *context)
{
    struct reading *reading = context;
    struct object *object = reading->object;
    struct cubin elf = cubin_open_any_elf(&reading->arena, object->file);
    size_t header_bytes = object->loaded.dlpi_phnum * sizeof(Elf64_Phdr);
    bool is_what_was_loaded =
        elf.header.e_phoff <= object->file.size && header_bytes <= object->file.size - elf.header.e_phoff &&
        memcmp(object->file.data + elf.header.e_phoff, object->loaded.dlpi_phdr, header_bytes) == 0;
    if (!is_what_was_loaded || !holds(cubin_section(&elf, ".dynstr"), "dlopen"))
        return;
    bool is_dynamic = compilers_is_one(object->path) || !cubin_section(&elf, ".symtab").size;
    object->names = cubin_section(&elf, is_dynamic ? ".dynstr" : ".strtab");
    if (object->names.size && object->names.data[object->names.size - 1] == '\0')
        object->symbols = cubin_section(&elf, is_dynamic ? ".dynsym" : ".symtab");
}

static bool has_marks(const struct object *object, const struct library *library)
{
    for (size_t i = 0; i < COUNT_OF(library->marks) && library->marks[i]; i++)
        if (!holds(object->names, library->marks[i]) || !defines(object, library->marks[i]))
            return false;
    return true;
}

static void examine(struct object *object)
{
    struct reading reading = {.object = object};
    arena_run(&reading.arena, find_symbols, &reading, NULL);
    arena_release(&reading.arena);
    if (compilers_is_one(object->path))
        compilers_wrap(&object->loaded, object->file, object->symbols, object->names);
    const char *decided = "";
    for (const struct library *library = libraries; library < libraries + COUNT_OF(libraries); library++) {
        if (same_text(library->prefix, decided) || !has_marks(object, library))
            continue;
        decided = library->prefix;
        if (library->ours)
            redirect(object, library);
    }
}

static void examine_file(const struct dl_phdr_info *loaded)
{
    /* A program that is started as `ld.so ./app` has no interpreter, and the process's file is the loader. */
    const char *program = getauxval(AT_BASE) ? "/proc/self/exe" : (const char *)getauxval(AT_EXECFN);
    struct object object = {.loaded = *loaded, .path = *loaded->dlpi_name ? loaded->dlpi_name : program};
    int file = open(object.path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return;
    struct stat status;
    void *bytes =
        fstat(file, &status) ? MAP_FAILED : mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    close(file);
    if (bytes == MAP_FAILED)
        return;
    object.file = (struct image_bytes){bytes, status.st_size};
    examine(&object);
    munmap(bytes, status.st_size);
}

struct listing {
    struct dl_phdr_info *objects; /* NULL to count them */
    size_t count, capacity;
    unsigned long long ever_loaded;
};

static int list_object(struct dl_phdr_info *object, size_t size, void *context)
{
    (void)size;
    struct listing *listing = context;
    if (listing->count < listing->capacity)
        listing->objects[listing->count] = *object;
    listing->count++;
    listing->ever_loaded = object->dlpi_adds;
    return 0;
}

EXPORT void __gmon_start__(void);

/* New objects are the last in the loader's list. Opening ours comes back here, for just those. */
__attribute__((constructor)) void __gmon_start__(void)
{
    static unsigned long long examined;
    struct listing all = {0};
    dl_iterate_phdr(list_object, &all);
    size_t new_count = all.ever_loaded - examined < all.count ? all.ever_loaded - examined : all.count;
    if (new_count == 0)
        return;
    examined = all.ever_loaded;
    int saved_errno = errno;
    AUTO_FREE struct dl_phdr_info *objects = calloc(all.count, sizeof *objects);
    if (objects) {
        dl_iterate_phdr(list_object, &(struct listing){objects, .capacity = all.count});
        for (size_t i = all.count - new_count; i < all.count; i++)
            examine_file(&objects[i]);
    }
    errno = saved_errno;
}
