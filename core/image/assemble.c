#include "core/image/assemble.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 16 };

struct files {
    char folder[PATH_MAX - 16], input[PATH_MAX], output[PATH_MAX], log[PATH_MAX];
};

static bool name_files(struct files *files)
{
    const char *temporary = getenv("TMPDIR");
    snprintf(files->folder, sizeof files->folder, "%s/gpudbg-XXXXXX",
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

/* These two return 0 or an errno. */
static int write_input(const char *path, const char *ptx, size_t length)
{
    /* Going past the limit would raise a signal. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && length > limit.rlim_cur)
        return EFBIG;
    FILE *file = fopen(path, "we");
    if (!file)
        return errno;
    bool written = fwrite(ptx, 1, length, file) == length;
    return fclose(file) == 0 && written ? 0 : errno;
}

/* The environment is left empty, so that nothing is preloaded into ptxas. The exit status is not used, since
 * a program that ignores SIGCHLD never gets one. */
static int run(const char *const *command, const char *log)
{
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error)
        return error;
    pid_t child;
    if (!(error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log, O_WRONLY | O_CREAT, 0600)) &&
        !(error = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO)))
        error = posix_spawn(&child, command[0], &actions, NULL, (char *const *)command, (char *[]){NULL});
    posix_spawn_file_actions_destroy(&actions);
    while (!error && waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
    return error;
}

bool ptxas_run(const char *ptxas, const char *const *arguments, const char *ptx, size_t length,
               struct text *cubin, struct text *log, struct diag *diag)
{
    AUTO_FREE struct files *files = malloc(sizeof *files);
    if (!files)
        return diag_fail(diag, "out of memory");
    if (!name_files(files))
        return diag_fail(diag, "cannot make the folder %s for ptxas: %s", files->folder, strerror(errno));
    const char *command[MAX_ARGUMENTS + 1] = {ptxas, files->input, "-o", files->output};
    for (size_t count = 4; *arguments && count < MAX_ARGUMENTS; count++)
        command[count] = *arguments++;
    int error = write_input(files->input, ptx, length);
    if (!error && !(error = run(command, files->log))) {
        text_add_file(cubin, files->output);
        text_add_file(log, files->log);
    }
    remove_files(files);
    return !error || diag_fail(diag, "cannot run %s: %s", ptxas, strerror(error));
}
