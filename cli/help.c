#include "cli/cli.h"
#include "core/session/option_table.h"

enum { WIDTH = 80, INDENT = 6 };

/* Completion reads the commands, their flags and the flags' values from this. */
const char usage_text[] = "Finds the bugs in an unmodified CUDA program's kernels.\n"
                          "\n"
                          "  gpudbg run [--sim] [OPTIONS] [--] PROGRAM [ARGUMENT...]\n"
                          "      Runs PROGRAM with its kernels checked; with --sim, on the CPU simulator.\n"
                          "  gpudbg report [--format text|json|sarif|junit|html|trace] [OPTIONS] LOG...\n"
                          "      Prints what the logs hold (a LOG may be a folder; `-` is stdin), with each\n"
                          "      finding once for all ranks. Exits 0 if there were no errors, 1 if there\n"
                          "      were, and 2 if a log is unreadable. `trace` is a timeline for Perfetto.\n"
                          "        --kind LIST, --kernel GLOBS, --launch RANGES   show only these\n"
                          "        --severity note|warning|error   show only this and above\n"
                          "        --fail-on error|warning         exit 1 for this and above\n"
                          "        --require-checked PERCENT       exit 1 if fewer launches were checked\n"
                          "        --follow                        keep reading until the job ends\n"
                          "        --suppressions FILE             leave these findings out\n"
                          "        --write-suppressions FILE       add rules for the findings to FILE\n"
                          "        --source-root FOLDER            where the sources are now\n"
                          "        --symbols PATH                  unstripped programs, for host stacks\n"
                          "        --color auto|always|never\n"
                          "  gpudbg replay [--sim] [OPTIONS] RECORDING\n"
                          "      Runs a launch that --record saved, and says whether its outputs match.\n"
                          "  gpudbg ptx extract|instrument|strip|tokens [--module N] FILE\n"
                          "      Prints the PTX in FILE (PTX, a fatbin, cubin, object, executable or\n"
                          "      library; `-` is stdin): as it is, with checked clones of its kernels,\n"
                          "      without them again, or a token a line. --module picks one of several.\n"
                          "      instrument also takes --checks, --float-origin, --break and --watch.\n"
                          "  gpudbg ptx lint [--format text|json|sarif] [--module N] FILE\n"
                          "      Finds faults in that PTX without running it. Exits 1 if there are errors.\n"
                          "  gpudbg doctor [--sim] [OPTIONS] [PROGRAM...]\n"
                          "      Says what can be checked here and in each PROGRAM, library or image, and\n"
                          "      how to get the rest.\n"
                          "  gpudbg --help | --version\n"
                          "\n"
                          "Options of run and replay. Each is a variable: --on-error is GPUDBG_ON_ERROR.\n"
                          "\n";

static void add_wrapped(struct text *out, const char *words)
{
    for (size_t column = 0; *words; words += strspn(words, " ")) {
        size_t length = strcspn(words, " ");
        if (column && column + 1 + length > WIDTH) {
            text_add(out, "\n");
            column = 0;
        }
        size_t blanks = column ? 1 : INDENT;
        text_format(out, "%*s%.*s", (int)blanks, "", (int)length, words);
        column += blanks + length;
        words += length;
    }
    text_add(out, "\n");
}

int print_help(void)
{
    AUTO_TEXT struct text help = {0};
    text_add(&help, usage_text);
    for (const struct option_row *option = option_table; option->name; option++) {
        text_add(&help, "  ");
        option_add_flag(&help, option);
        text_format(&help, " %s (default: %s)\n", option->values, option->default_value);
        add_wrapped(&help, option->help);
    }
    return print_text(&help) ? EXIT_CLEAN : EXIT_TROUBLE;
}
