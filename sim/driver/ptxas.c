/* Has the real assembler judge a module, and count its registers. */
#include "sim/driver/program.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

struct files {
    char folder[PATH_MAX - 16], input[PATH_MAX], output[PATH_MAX], log[PATH_MAX];
};

static bool name_files(struct files *files)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(files->folder, sizeof files->folder, "%s/gpudbg-sim-XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    if (!mkdtemp(files->folder))
        return false;
    snprintf(files->input, sizeof files->input, "%s/module.ptx", files->folder);
    snprintf(files->output, sizeof files->output, "%s/module.cubin", files->folder);
    snprintf(files->log, sizeof files->log, "%s/log", files->folder);
    return true;
}

static void remove_files(const struct files *files)
{
    unlink(files->input);
    unlink(files->output);
    unlink(files->log);
    rmdir(files->folder);
}

static bool write_input(const char *path, struct ptx_span source)
{
    FILE *file = fopen(path, "we");
    if (!file)
        return false;
    bool written = fwrite(source.start, 1, source.length, file) == source.length;
    return fclose(file) == 0 && written;
}

/* The environment is left empty, so that nothing is preloaded into ptxas. The exit status is not used, since
 * a program that ignores SIGCHLD never gets one. */
static bool run(char *const *command, const char *log)
{
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return false;
    pid_t child;
    bool started =
        posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600) == 0 &&
        posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO) == 0 &&
        posix_spawn(&child, command[0], &actions, NULL, command, (char *[]){NULL}) == 0;
    posix_spawn_file_actions_destroy(&actions);
    while (started && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return started;
}

static CUresult assemble(struct files *files, const struct ptx_module *ptx, unsigned max_registers,
                         struct image_code *assembled, struct text *log)
{
    char arch[32], limit[32];
    snprintf(arch, sizeof arch, "-arch=sm_%u%.1s", settings.arch, &ptx->target_suffix);
    snprintf(limit, sizeof limit, "-maxrregcount=%u", max_registers);
    char *command[] = {(char *)settings.ptxas,       arch, "-o", files->output, files->input,
                       max_registers ? limit : NULL, NULL};
    if (!write_input(files->input, ptx->source) || !run(command, files->log)) {
        complain("cannot run GPUDBG_SIM_PTXAS=%s", settings.ptxas);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    AUTO_TEXT struct text cubin = {0};
    image_code_release(assembled);
    if (text_add_file(&cubin, files->output))
        image_select(cubin.data, cubin.length, settings.arch, assembled, NULL);
    if (assembled->has_cubin)
        return CUDA_SUCCESS;
    text_add_file(log, files->log);
    return CUDA_ERROR_INVALID_PTX;
}

CUresult ptxas_assemble(const struct ptx_module *ptx, unsigned max_registers, struct image_code *assembled,
                        struct text *log)
{
    AUTO_FREE struct files *files = malloc(sizeof *files);
    REQUIRE(files, OUT_OF_MEMORY);
    if (!name_files(files)) {
        complain("cannot make the folder %s for ptxas: %s", files->folder, strerror(errno));
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    CUresult result = assemble(files, ptx, max_registers, assembled, log);
    remove_files(files);
    return result;
}
