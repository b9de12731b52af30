#include "cli/cli.h"
#include "cli/supervisor.h"
#include "core/session/printable.h"

#include <errno.h>
#include <stdio.h>

bool complain(const char *format, ...)
{
    AUTO_TEXT struct text raw = {0}, line = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vformat(&raw, format, arguments);
    va_end(arguments);
    text_add_printable(&line, text_string(&raw));
    fprintf(stderr, "gpudbg: %s\n", raw.failed || line.failed ? "out of memory" : text_string(&line));
    return false;
}

bool print_text(const struct text *text)
{
    if (text->failed)
        return complain("out of memory");
    if (fputs(text_string(text), stdout) < 0 || fflush(stdout) != 0)
        return complain("cannot write to stdout: %s", strerror(errno));
    return true;
}

static int command_help(char **arguments)
{
    (void)arguments;
    return print_help();
}

static int command_version(char **arguments)
{
    (void)arguments;
    AUTO_TEXT struct text version = {0};
    text_add(&version, "gpudbg " GPUDBG_VERSION "\n");
    return print_text(&version) ? EXIT_CLEAN : EXIT_TROUBLE;
}

static const struct {
    const char *name;
    int (*run)(char **arguments);
} commands[] = {
    {"run", command_run},
    {"report", command_report},
    {"replay", command_replay},
    {REPLAY_HERE, command_replay_here},
    {SIGNAL_WITNESS, command_signal_witness},
    {"ptx", command_ptx},
    {"doctor", command_doctor},
    {"help", command_help},
    {"--help", command_help},
    {"-h", command_help},
    {"--version", command_version},
    {"complete-words", command_complete},
};

int main(int count, char **arguments)
{
    for (size_t i = 0; count > 1 && i < COUNT_OF(commands); i++)
        if (same_text(arguments[1], commands[i].name))
            return commands[i].run(arguments + 2);
    if (count > 1)
        complain("unknown command '%s'; expected run, report, replay, ptx or doctor (see gpudbg --help)",
                 arguments[1]);
    else
        complain("expected a command: run, report, replay, ptx or doctor (see gpudbg --help)");
    return EXIT_TROUBLE;
}
