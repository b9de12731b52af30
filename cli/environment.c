#include "cli/environment.h"

#include "cli/cli.h"
#include "core/load/digest.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#define REDIRECT_FILE "libsimredirect.so"

struct library {
    const char *file;
    const char *folders[2]; /* from this program's: in an installed tree, and in a build folder */
};

static const struct library preload = {PRELOAD_FILE, {BIN_TO_LIB, "../preload"}};
static const struct library simulator = {"libcuda.so.1", {BIN_TO_LIB "/gpudbg/sim", "../sim"}};

bool set_variable(const char *name, const char *value)
{
    return setenv(name, value, true) == 0 || complain("cannot set %s: %s", name, strerror(errno));
}

/* Never leaves an empty entry, which in a search path would mean the current folder. */
static bool set_joined(const char *name, const char *first, char separator, const char *second)
{
    AUTO_TEXT struct text value = {0};
    text_add(&value, first ? first : "");
    if (second && *second) {
        text_append(&value, &separator, value.length ? 1 : 0);
        text_add(&value, second);
    }
    return value.failed ? complain("out of memory") : set_variable(name, text_string(&value));
}

/* The caller frees it. NULL, having complained, if the library is not there. */
static char *find_folder(const struct library *library)
{
    AUTO_FREE char *own_folder = realpath("/proc/self/exe", NULL);
    if (!own_folder) {
        complain("cannot tell where gpudbg is installed: /proc/self/exe: %s", strerror(errno));
        return NULL;
    }
    *strrchr(own_folder, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(library->folders); i++) {
        AUTO_TEXT struct text folder = {0}, file = {0};
        text_format(&folder, "%s/%s", own_folder, library->folders[i]);
        text_format(&file, "%s/%s", text_string(&folder), library->file);
        char *found = access(text_string(&file), R_OK) == 0 ? realpath(text_string(&folder), NULL) : NULL;
        if (found)
            return found;
    }
    complain("cannot find %s in %s/%s; when moving gpudbg, move the whole installed tree", library->file,
             own_folder, library->folders[0]);
    return NULL;
}

char *environment_preload_folder(void)
{
    return find_folder(&preload);
}

char *environment_simulator_folder(void)
{
    return find_folder(&simulator);
}

/* The loader's variables have no way to quote these. */
#define LOADER_SEPARATORS " :;$"

/* Only its owner can change what it holds, so nobody else can choose the library that is loaded. */
static bool make_own_folder(const char *path)
{
    struct stat status;
    if ((mkdir(path, 0755) != 0 && errno != EEXIST) || lstat(path, &status) != 0)
        return false;
    errno = EPERM;
    return S_ISDIR(status.st_mode) && status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
}

/* The library's folder, or a link to it if the loader cannot use its path. The link stays, for processes that
 * outlive the run. The caller frees it. NULL, having complained, on failure. */
static char *folder_for_loader(const struct library *library)
{
    char *found = find_folder(library);
    if (!found || !strpbrk(found, LOADER_SEPARATORS))
        return found;
    AUTO_FREE char *folder = found;
    struct digest digest = {0};
    digest_add_text(&digest, folder);
    AUTO_FREE char *links = text_new(P_tmpdir "/gpudbg-links-%u", geteuid());
    char *link = links ? text_new("%s/%016" PRIx64, links, digest.low) : NULL;
    if (link && make_own_folder(links) && (symlink(folder, link) == 0 || errno == EEXIST))
        return link;
    complain("the dynamic loader cannot use the path %s, and no link to it can be made in %s: %s", folder,
             links ? links : P_tmpdir, strerror(errno));
    free(link);
    return NULL;
}

bool environment_add_preload(void)
{
    const char *existing = getenv("LD_PRELOAD");
    /* Two copies would check each other's kernels. */
    if (existing && strstr(existing, PRELOAD_FILE))
        return true;
    AUTO_FREE char *folder = folder_for_loader(&preload);
    if (!folder)
        return false;
    AUTO_TEXT struct text path = {0};
    text_format(&path, "%s/" PRELOAD_FILE, folder);
    /* AddressSanitizer insists on being first, so ours goes last. A program that links it cannot have that,
     * and need not, since we replace nothing that it does. */
    if (!set_joined("ASAN_OPTIONS", "verify_asan_link_order=0", ':', getenv("ASAN_OPTIONS")))
        return false;
    return path.failed ? complain("out of memory") : set_joined("LD_PRELOAD", existing, ':', path.data);
}

bool environment_add_simulator(void)
{
    AUTO_FREE char *folder = folder_for_loader(&simulator);
    if (!folder || !set_joined("LD_LIBRARY_PATH", folder, ':', getenv("LD_LIBRARY_PATH")))
        return false;
    const char *existing = getenv("LD_PRELOAD");
    if (existing && strstr(existing, REDIRECT_FILE))
        return true;
    /* GCC 12's LeakSanitizer can misjudge the thread-local data of a library that is opened late, and crash.
     */
    if (!set_joined("ASAN_OPTIONS", "intercept_tls_get_addr=0", ':', getenv("ASAN_OPTIONS")))
        return false;
    AUTO_FREE char *redirect = text_new("%s/" REDIRECT_FILE, folder);
    return redirect ? set_joined("LD_PRELOAD", existing, ':', redirect) : complain("out of memory");
}

static const struct {
    const char *variable, *value;
    /* Where the variable is a list of flags: the user has set the switch only if the list has this. */
    const char *mention;
} framework_switches[] = {
    {"CUPY_COMPILE_WITH_PTX", "1", ""},
    {"PYCUDA_DEFAULT_NVCC_FLAGS", "-lineinfo", "-line"},
    {"XLA_FLAGS", "--xla_gpu_generate_line_info=true", "xla_gpu_generate_line_info"},
    {"XLA_PYTHON_CLIENT_ALLOCATOR", "platform", ""},
};

bool environment_add_framework_switches(void)
{
    for (size_t i = 0; i < COUNT_OF(framework_switches); i++) {
        const char *variable = framework_switches[i].variable, *existing = getenv(variable);
        if (existing && strstr(existing, framework_switches[i].mention))
            continue;
        if (!set_joined(variable, existing, ' ', framework_switches[i].value))
            return false;
    }
    return true;
}

void environment_list_framework_switches(struct text *out)
{
    for (size_t i = 0; i < COUNT_OF(framework_switches); i++)
        text_format(out, "%s%s=%s", i ? ", " : "", framework_switches[i].variable,
                    framework_switches[i].value);
}
