#include "core/load/find_program.h"

#include <sys/stat.h>
#include <unistd.h>

static char *program_at(const char *start, size_t length, const char *separator, const char *name)
{
    AUTO_TEXT struct text path = {0};
    struct stat status;
    text_format(&path, "%.*s%s%s", (int)length, start, separator, name);
    bool is_program = length && stat(text_string(&path), &status) == 0 && S_ISREG(status.st_mode) &&
                      access(text_string(&path), X_OK) == 0;
    return is_program ? text_take(&path) : NULL;
}

char *find_on_path(const char *name)
{
    char *found = NULL;
    for (const char *folders = getenv("PATH"); folders && *folders && !found;) {
        size_t length = strcspn(folders, ":");
        found = program_at(folders, length, "/", name);
        folders += length + (folders[length] == ':');
    }
    return found;
}

char *find_ptxas(const struct options *options)
{
    static const struct {
        const char *variable, *rest;
    } places[] = {{"TRITON_PTXAS_PATH", ""}, {"CUDA_HOME", "/bin/ptxas"}, {"CUDA_PATH", "/bin/ptxas"}};
    static const char usual[] = "/usr/local/cuda/bin";
    if (options->ptxas)
        return strchr(options->ptxas, '/') ? strdup(options->ptxas) : find_on_path(options->ptxas);
    char *found = NULL;
    for (size_t i = 0; i < COUNT_OF(places) && !found; i++) {
        const char *start = getenv(places[i].variable);
        found = start ? program_at(start, strlen(start), "", places[i].rest) : NULL;
    }
    if (!found)
        found = find_on_path("ptxas");
    return found ? found : program_at(usual, strlen(usual), "/", "ptxas");
}
