/* gpudbg run: turns flags into variables, then becomes the program. */
#include "cli/cli.h"
#include "cli/environment.h"
#include "cli/report_files.h"
#include "core/session/option_table.h"
#include "core/session/suppressions.h"

#include <errno.h>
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

static void show_complaint(void *unused, const char *line)
{
    (void)unused;
    complain("%s", line);
}

/* The path is made absolute, since the program's processes may start in other folders. */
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

static bool vet_variables(void)
{
    struct options options;
    bool good = options_load(&options, environ, show_complaint, NULL);
    good = good && (!options.suppressions || vet_suppressions(options.suppressions));
    options_release(&options);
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
    bool ready = vet_variables() && environment_add_preload() &&
                 (!simulated || environment_add_simulator()) && environment_add_framework_switches();
    return ready ? become(arguments) : EXIT_TROUBLE;
}
