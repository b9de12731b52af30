#include "preload/compilers.h"

#include "core/image/keep_ptx.h"

#include <dlfcn.h>
#include <link.h>

#define COMPILE "nvrtcCompileProgram"
#define LINK "nvJitLinkCreate"

/* ---- For programs that look the functions up ---- */

/* A process may hold two versions of each library, and nvJitLink has two names for its function. */
#define SLOTS(X) X(0) X(1) X(2) X(3) X(4) X(5)
enum { FIRST_LINKER_SLOT = 2, SLOT_COUNT = 6 };

static compiler_call *found[SLOT_COUNT];

#define X(slot)                                                                      \
    static int stand_in_##slot(void *subject, int count, const char *const *options) \
    {                                                                                \
        struct compiler target = {__atomic_load_n(&found[slot], __ATOMIC_ACQUIRE),   \
                                  (slot) >= FIRST_LINKER_SLOT};                      \
        return call_keeping_ptx(target, subject, count, options);                    \
    }
SLOTS(X)
#undef X

bool compilers_hook(const char *name)
{
    return name && (same_text(name, COMPILE) || same_text(name, LINK) || starts_with(name, "__" LINK "_"));
}

void *compilers_stand_in(const char *name, void *real)
{
#define X(slot) stand_in_##slot,
    static compiler_call *const stand_ins[SLOT_COUNT] = {SLOTS(X)};
#undef X
    bool is_linker = !same_text(name, COMPILE);
    int end = is_linker ? SLOT_COUNT : FIRST_LINKER_SLOT;
    for (int slot = is_linker ? FIRST_LINKER_SLOT : 0; slot < end; slot++) {
        compiler_call *held = NULL;
        if (__atomic_compare_exchange_n(&found[slot], &held, real, false, __ATOMIC_ACQ_REL,
                                        __ATOMIC_ACQUIRE) ||
            held == real)
            return stand_ins[slot];
    }
    return real;
}

/* ---- For programs that are linked with the libraries ---- */

struct search {
    const char *stem;
    unsigned to_skip;
    char *path;
};

static int note_library(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    struct search *search = context;
    if (!starts_with(basename(library->dlpi_name), search->stem) || search->to_skip-- > 0)
        return 0;
    search->path = strdup(library->dlpi_name);
    return 1;
}

/* The library may have come with a plug-in, out of RTLD_NEXT's sight, and under a name that a packager gave.
 */
static compiler_call *find_loaded(const char *stem, const char *name, const char *version)
{
    void *call = dlvsym(RTLD_NEXT, name, version);
    for (unsigned skipped = 0; !call; skipped++) {
        struct search search = {stem, skipped, NULL};
        dl_iterate_phdr(note_library, &search);
        if (!search.path)
            break;
        void *library = dlopen(search.path, RTLD_LAZY | RTLD_NOLOAD);
        free(search.path);
        if (library) {
            call = dlvsym(library, name, version);
            dlclose(library);
        }
    }
    dlerror();
    return call;
}

/* Each is exported under the library's own symbol version alone, which exports.map lists. So only code that
 * was linked with that very library gets it, and dlsym() never does. */
#define EXPORT(function, name, stem, major, is_linker)                                           \
    __attribute__((visibility("default"))) compiler_call function;                               \
    __asm__(".symver " #function ", " name "@" stem ".so." #major ", remove");                   \
    int function(void *subject, int count, const char *const *options)                           \
    {                                                                                            \
        enum { INTERNAL_ERROR = (is_linker) ? 6 : 11 };                                          \
        struct compiler target = {find_loaded(stem, name, stem ".so." #major), is_linker};       \
        return target.call ? call_keeping_ptx(target, subject, count, options) : INTERNAL_ERROR; \
    }

EXPORT(compile_12, COMPILE, "libnvrtc", 12, false)
EXPORT(compile_13, COMPILE, "libnvrtc", 13, false)
EXPORT(link_13, "__" LINK "_13_0", "libnvJitLink", 13, true)
