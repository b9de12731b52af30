/* The GPUDBG_SIM_* variables. A bad value is named, and the default is used. */
#include "core/base/text.h"
#include "sim/driver/device.h"

#include <ctype.h>
#include <strings.h>
#include <unistd.h>

enum { DEFAULT_ARCH = 90, OLDEST_DRIVER = 12000, DEFAULT_DRIVER = 13000, NEWEST_DRIVER = 13020 };

struct settings settings = {.arch = DEFAULT_ARCH, .device_count = 1, .driver_version = DEFAULT_DRIVER};

/* Without surrounding blanks, and the caller's to free; NULL when unset or empty. */
static char *read_variable(const char *name)
{
    const char *value = getenv(name);
    if (!value)
        return NULL;
    while (isspace((unsigned char)*value))
        value++;
    size_t length = strlen(value);
    while (length > 0 && isspace((unsigned char)value[length - 1]))
        length--;
    return length ? strndup(value, length) : NULL;
}

/* -1 unless the text is a number that an int holds. */
static int to_number(const char *text)
{
    size_t digits = strspn(text, "0123456789");
    long number = strtol(text, NULL, 10);
    return digits > 0 && !text[digits] && number <= INT32_MAX ? (int)number : -1;
}

static void read_arch(void)
{
    AUTO_FREE char *value = read_variable("GPUDBG_SIM_ARCH");
    if (!value)
        return;
    AUTO_TEXT struct text allowed = {0};
    for (const struct model *model = models; model->arch; model++) {
        if ((int)model->arch == to_number(value)) {
            settings.arch = model->arch;
            return;
        }
        text_format(&allowed, "%s%u", model == models ? "" : ", ", model->arch);
    }
    complain("GPUDBG_SIM_ARCH=%s is not one of %s; using %u", value, text_string(&allowed), settings.arch);
}

static void read_device_count(void)
{
    AUTO_FREE char *value = read_variable("GPUDBG_SIM_DEVICES");
    if (!value)
        return;
    int count = to_number(value);
    if (count >= 0 && count <= MAX_DEVICES)
        settings.device_count = count;
    else
        complain("GPUDBG_SIM_DEVICES=%s is not a number from 0 to %d; using 1", value, MAX_DEVICES);
}

static void read_seed(void)
{
    AUTO_FREE char *value = read_variable("GPUDBG_SIM_SEED");
    int seed = value ? to_number(value) : 0;
    if (seed >= 0)
        settings.seed = (unsigned)seed;
    else
        complain("GPUDBG_SIM_SEED=%s is not a number from 0 to %d; using 0", value, INT32_MAX);
}

void settings_read_version(void)
{
    AUTO_FREE char *value = read_variable("GPUDBG_SIM_DRIVER");
    int version = value ? to_number(value) : DEFAULT_DRIVER;
    if (version >= OLDEST_DRIVER && version <= NEWEST_DRIVER)
        settings.driver_version = version;
    else
        complain("GPUDBG_SIM_DRIVER=%s is not a number from %d to %d; using %d", value, OLDEST_DRIVER,
                 NEWEST_DRIVER, DEFAULT_DRIVER);
}

static char *read_path(const char *name)
{
    char *path = read_variable(name);
    if (!path || strcasecmp(path, "none") != 0)
        return path;
    free(path);
    return NULL;
}

static void read_ptxas(void)
{
    char *path = read_path("GPUDBG_SIM_PTXAS");
    if (path && access(path, X_OK) != 0) {
        complain("GPUDBG_SIM_PTXAS=%s is not the path of a program; going on without it", path);
        free(path);
        return;
    }
    settings.ptxas = path;
}

void settings_read(void)
{
    read_arch();
    read_device_count();
    read_seed();
    read_ptxas();
    settings.stats_path = read_path("GPUDBG_SIM_STATS");
}
