/* gpudbg doctor: what can be checked on this machine. */
#include "cli/doctor.h"

#include "cli/cli.h"
#include "cli/environment.h"
#include "core/base/limits.h"
#include "core/load/cache.h"
#include "core/load/find_program.h"
#include "core/session/printable.h"

#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#define USE_SIMULATOR "; `gpudbg run --sim` runs programs on the CPU instead"

static void add_fact(struct text *out, const char *topic, const char *fact, const char *remark)
{
    text_format(out, "%s: ", topic);
    text_add_printable(out, fact);
    text_format(out, "%s\n", remark);
}

/* Each of these names has had one ABI only. */
#define DRIVER(library, name, ...) \
    (dlsym(library, #name) ? ((__typeof__(name) *)dlsym(library, #name))(__VA_ARGS__) : CUDA_ERROR_NOT_FOUND)

/* Gives the compute capability, or 0. */
static unsigned add_device(struct text *out, void *driver, int ordinal)
{
    char name[256] = "";
    int major, minor;
    CUdevice device;
    if (DRIVER(driver, cuDeviceGet, &device, ordinal) ||
        DRIVER(driver, cuDeviceGetName, name, sizeof name - 1, device) ||
        DRIVER(driver, cuDeviceGetAttribute, &major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) ||
        DRIVER(driver, cuDeviceGetAttribute, &minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device))
        return 0;
    text_format(out, "device %d: ", ordinal);
    text_add_printable(out, name);
    text_format(out, " (sm_%d%d)\n", major, minor);
    return major * 10 + minor;
}

static bool is_in_folder(const void *code, const char *folder)
{
    Dl_info info;
    AUTO_FREE char *path = folder && dladdr(code, &info) ? realpath(info.dli_fname, NULL) : NULL;
    return path && starts_with(path, folder) && strrchr(path, '/') == path + strlen(folder);
}

/* Gives the first device's compute capability, or 0 if there is no GPU to use. */
static unsigned add_driver(struct text *out, const char *simulator)
{
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    if (!driver) {
        add_fact(out, "driver: none", dlerror(), USE_SIMULATOR);
        return 0;
    }
    if (is_in_folder(dlsym(driver, "cuInit"), simulator)) {
        text_add(out, "driver: the simulator, which is on the library path\n");
        return 0;
    }
    int version = 0, count = 0;
    CUresult result = DRIVER(driver, cuInit, 0);
    if (result || (result = DRIVER(driver, cuDriverGetVersion, &version)) ||
        (result = DRIVER(driver, cuDeviceGetCount, &count)) || !count) {
        const char *name = NULL;
        DRIVER(driver, cuGetErrorName, result ? result : CUDA_ERROR_NO_DEVICE, &name);
        text_format(out, "driver: it does not start (%s, error %d)" USE_SIMULATOR "\n",
                    name ? name : "no name", result ? result : CUDA_ERROR_NO_DEVICE);
        return 0;
    }
    text_format(out, "driver: CUDA %d.%d; %s\n", version / 1000, version % 1000 / 10,
                version < OLDEST_DRIVER ? OLDEST_DRIVER_ADVICE : OLDEST_DRIVER_NEED);
    unsigned capability = add_device(out, driver, 0);
    for (int ordinal = 1; ordinal < count; ordinal++)
        add_device(out, driver, ordinal);
    return capability;
}

/* The folder is made when it is first needed, so the nearest one that exists decides. */
static bool can_write_below(const char *folder)
{
    AUTO_FREE char *path = strdup(folder);
    char *slash = path;
    while (slash && access(path, F_OK) != 0)
        if ((slash = strrchr(path, '/')))
            *slash = '\0';
    const char *nearest = slash ? path : *folder == '/' ? "/" : ".";
    return access(nearest, W_OK | X_OK) == 0;
}

static void add_helpers(struct text *out, const struct options *options)
{
    AUTO_FREE char *ptxas = find_ptxas(options);
    if (ptxas && access(ptxas, X_OK) == 0)
        add_fact(out, "ptxas", ptxas, "");
    else
        text_add(out, "ptxas: none; needed only for PTX that is newer than the driver: set GPUDBG_PTXAS\n");
    AUTO_TEXT struct text cache = {0};
    if (cache_folder(options, &cache))
        add_fact(out, "cache", cache.data,
                 can_write_below(cache.data) ? "" : " cannot be written: set GPUDBG_CACHE to another folder");
    else
        text_add(out, "cache: none, so every run rewrites its kernels\n");
}

static void examine_machine(struct examination *examination)
{
    struct text *out = &examination->out;
    AUTO_FREE char *preload = environment_preload_folder(), *simulator = environment_simulator_folder();
    text_add(out, "gpudbg " GPUDBG_VERSION "\n");
    add_fact(out, "preload", preload ? preload : "missing", preload ? "/" PRELOAD_FILE : "");
    add_fact(out, "simulator", simulator ? simulator : "missing", "");
    examination->capability = examination->is_simulated ? 0 : add_driver(out, simulator);
    if (!examination->capability) {
        examination->is_simulated = true;
        examination->capability = examination->options.sim_arch;
    }
    add_helpers(out, &examination->options);
    text_add(out, "checks: ");
    checks_format(out, examination->options.checks);
    text_add(out, "\nframeworks: Triton and numba-cuda need nothing; `gpudbg run` sets ");
    environment_list_framework_switches(out);
    text_add(out, "\n");
}

static bool examine(struct examination *examination, char **arguments)
{
    for (; *arguments && **arguments == '-'; arguments++) {
        if (same_text(*arguments, "--")) {
            arguments++;
            break;
        }
        if (same_text(*arguments, "--sim"))
            examination->is_simulated = true;
        else if (!take_option(&arguments, &examination->options))
            return false;
    }
    examine_machine(examination);
    bool is_all_read = true;
    for (; *arguments; arguments++)
        is_all_read &= examine_file(examination, *arguments);
    return print_text(&examination->out) && is_all_read;
}

int command_doctor(char **arguments)
{
    if (asks_for_help(arguments))
        return print_help();
    struct examination examination = {0};
    bool is_done = load_options(&examination.options) && examine(&examination, arguments);
    text_release(&examination.out);
    options_release(&examination.options);
    return is_done ? EXIT_CLEAN : EXIT_TROUBLE;
}
