/* gpudbg run: turns flags into variables, runs the program, and judges all the processes under it. */
#include "cli/cli.h"
#include "cli/environment.h"
#include "cli/report_files.h"
#include "cli/supervisor.h"
#include "core/session/option_paths.h"
#include "core/session/option_table.h"
#include "core/session/run_state.h"
#include "core/session/selection.h"
#include "core/session/share.h"
#include "core/session/suppressions.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/wait.h>
#include <unistd.h>

/* As a shell has them. */
enum { EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };

static bool export_option(const struct option_row *option, const char *value)
{
    AUTO_TEXT struct text variable = {0};
    option_add_variable(&variable, option);
    if (variable.failed)
        return complain("out of memory");
    return set_variable(variable.data, value);
}

static bool export_flag(char ***cursor)
{
    const char *flag = **cursor;
    int length = (int)flag_length(flag);
    const struct option_row *option = option_by_flag(flag, length);
    if (!option)
        return complain("unknown option %.*s (see gpudbg --help)", length, flag);
    const char *value = flag_value(cursor);
    if (!value)
        return false;
    struct options trial = {0};
    AUTO_TEXT struct text remark = {0};
    bool good = option_set(&trial, option, value, &remark);
    options_release(&trial);
    if (!good)
        return complain("%.*s %s: %s", length, flag, value, text_string(&remark));
    return export_option(option, value);
}

/* A path such as /dev/stdin means another file in each process. */
static bool vet_suppressions(const char *path)
{
    __attribute__((cleanup(suppressions_release))) struct suppressions suppressions = {0};
    struct diag diag;
    if (!suppressions_load(&suppressions, path, &diag))
        return complain_of_file(path, &diag);
    AUTO_FREE char *absolute = realpath(path, NULL);
    return absolute ? set_variable(OPTION_PREFIX "SUPPRESSIONS", absolute)
                    : complain("%s: the program cannot read this again: use a file", path);
}

static bool vet_variables(struct options *options)
{
    bool good = load_options(options) && (!options->suppressions || vet_suppressions(options->suppressions));
    option_paths_make_absolute(environ);
    return good;
}

static int become(char **command)
{
    execvp(command[0], command);
    int error = errno;
    if (error == ENOENT && !strchr(command[0], '/') && access(command[0], X_OK) == 0)
        complain("cannot run %s: it is not on the PATH; did you mean ./%s?", command[0], command[0]);
    else
        complain("cannot run %s: %s", command[0], strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* Adds why the run fails although the program has not, if it does. */
static bool find_failure(struct text *why, const struct run_state *run, const struct options *options)
{
    if (run->errors.count) {
        text_format(why, "the run had %" PRIu64 " %s in %.*s", run->errors.count,
                    run->errors.count == 1 ? "error," : "errors, the first", (int)sizeof run->errors.first,
                    run->errors.first);
        return true;
    }
    if (run->processes && run->left_out == run->launches && kernel_list_names_any(options->kernels)) {
        text_format(why, "--kernels %s matches no kernel that was launched", options->kernels);
        return true;
    }
    return share_falls_short(why, options->required_share, run->checked, run->launches);
}

static int judge(const struct run_state *run, const struct options *options, int status)
{
    AUTO_TEXT struct text why = {0};
    if (run->troubles.count)
        text_format(&why, "%.*s", (int)sizeof run->troubles.first, run->troubles.first);
    bool fails = run->troubles.count || find_failure(&why, run, options);
    /* A program that exits with our code has most likely just printed its summary. */
    bool is_said = run->errors.count && WIFEXITED(status) && WEXITSTATUS(status) == (int)options->exit_code;
    if (fails && !is_said && options->level >= LEVEL_ERROR)
        complain("%s", text_string(&why));
    if (WIFSIGNALED(status))
        return supervisor_die_by(WTERMSIG(status));
    if (WEXITSTATUS(status) || !fails)
        return WEXITSTATUS(status);
    return run->troubles.count ? EXIT_TROUBLE : (int)options->exit_code;
}

static int run_and_judge(char **command, const struct options *options)
{
    int descriptor;
    struct run_state *outer = run_state_open(), *run = run_state_create(&descriptor);
    if (!run) {
        complain("cannot share memory with the program: %s", strerror(errno));
        return EXIT_TROUBLE;
    }
    run->required_share = options->required_share;
    int status = supervise(become, command, descriptor);
    if (outer)
        run_state_add(outer, run, options->exit_code);
    return status < 0 ? EXIT_TROUBLE : judge(run, options, status);
}

int command_run(char **arguments)
{
    bool simulated = false;
    for (; *arguments && **arguments == '-'; arguments++) {
        if (same_text(*arguments, "--")) {
            arguments++;
            break;
        }
        if (is_help_flag(*arguments))
            return print_help();
        if (same_text(*arguments, "--sim"))
            simulated = true;
        else if (!export_flag(&arguments))
            return EXIT_TROUBLE;
    }
    if (!*arguments) {
        complain("run needs a program: gpudbg run [--sim] [OPTIONS] -- PROGRAM [ARGUMENT...]");
        return EXIT_TROUBLE;
    }
    __attribute__((cleanup(options_release))) struct options options = {0};
    bool ready = vet_variables(&options) && environment_add_preload() &&
                 (!simulated || environment_add_simulator()) && environment_add_framework_switches();
    return ready ? run_and_judge(arguments, &options) : EXIT_TROUBLE;
}
