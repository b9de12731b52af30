#include "core/session/option_table.h"

#include "core/breaks/spec.h"
#include "core/inspect/buffer_list.h"
#include "core/record/choice.h"
#include "core/session/call_groups.h"
#include "core/session/log_path.h"
#include "core/session/selection.h"

#include <ctype.h>

#define FIELD(name) offsetof(struct options, name)

const struct option_row option_table[] = {
    {"CHECKS", OPTION_CHECKS, FIELD(checks), "LIST", DEFAULT_CHECKS,
     .help = "The checks to run: `bounds`, `nan`, `inf`, `race`, `init`, `sync`, `leak`, `all` or `none`. "
             "`all,-inf` takes one away.",
     .allowed = "a list of bounds, nan, inf, race, init, sync, leak, all and none, such as all,-inf"},
    {"FLOAT_ORIGIN", OPTION_CHOICE, FIELD(float_origin), "auto|exact|store", "auto",
     .help = "`exact` carries the origin of every float; `store` costs far less, and names nearly all "
             "births; `auto` "
             "is exact for a kernel's first 4 launches and after it has tripped."},
    {"LEVEL", OPTION_CHOICE, FIELD(level), "off|error|warn|info|debug|trace", "info",
     .help = "How much goes to stderr. `debug` adds driver calls."},
    {"LOG", OPTION_TEXT, FIELD(log), "PATH", "gpudbg-%p.jsonl",
     .help = "The log, or `none`. `%p` is the process id, `%h` the host, `%r` the rank and `%q{VAR}` a "
             "variable. The default log is made at the first finding, a named one once CUDA is used. An "
             "existing log is "
             "added to.",
     .allowed = "none, or a path that may have %p, %h, %r, %q{VAR} and %%", .null_word = "none",
     .valid = log_path_valid, .path = PATH_PATTERN},
    {"LOG_MASK", OPTION_TEXT, FIELD(log_mask), "GROUPS", "all",
     .help = "The driver calls to log: `context`, `module`, `memory`, `copy`, `launch`, `sync`, `stream`, "
             "`graph`, "
             "`all` or `none`. `all,-sync` takes one away.",
     .allowed =
         "a list of context, module, memory, copy, launch, sync, stream, graph, all and none, or a number",
     .null_word = "all", .valid = call_mask_valid},
    {"LOG_SIZE", OPTION_SIZE, FIELD(log_size), "SIZE", "0",
     .help = "The most that the log of driver calls writes to stderr. `0` is no cap."},
    {"LOG_SIGNAL", OPTION_CHOICE, FIELD(log_signal), "none|usr1|usr2", "none",
     .help = "A signal that turns the log of driver calls on, and off again."},
    {"REPORT", OPTION_CHOICE, FIELD(report), "exit|kernel", "exit",
     .help = "`exit` shows findings by the next synchronisation and a summary at exit; `kernel` also "
             "reports on each launch as it completes."},
    {"ON_ERROR", OPTION_CHOICE, FIELD(on_error), "continue|trap|abort|pause", "continue",
     .help = "After an error, `continue` skips the bad access and goes on; `trap` ends the kernel; `abort` "
             "ends the process; `pause` stops the process, so that a debugger can attach."},
    {"EXIT_CODE", OPTION_NUMBER, FIELD(exit_code), "N", "66",
     .help = "The exit status when there were errors and the program would have returned 0. `0` leaves it "
             "alone.",
     .most = 255},
    {"REQUIRE_CHECKED", OPTION_SHARE, FIELD(required_share), "PERCENT", "0",
     .help = "The run fails, as for an error, unless at least this percentage of its launches were fully "
             "checked.",
     .allowed = "a percentage from 0 to 100, such as 99.5"},
    {"KERNELS", OPTION_TEXT, FIELD(kernels), "GLOBS", "all",
     .help = "The kernels to check, by mangled, demangled or bare name. `!` excludes: `gemm*,!*_ref`.",
     .allowed = "a list of name globs, such as gemm*,!*_ref", .null_word = "all", .valid = kernel_list_valid},
    {"LAUNCHES", OPTION_TEXT, FIELD(launches), "RANGES", "all",
     .help = "The launches to check, numbered from 1: `5,100-200,1000-`.",
     .allowed = "a list of numbers from 1 and ranges, such as 5,100-200,1000-", .null_word = "all",
     .valid = launch_list_valid},
    {"SUPPRESSIONS", OPTION_TEXT, FIELD(suppressions), "FILE", "none",
     .help = "A file of findings to leave out, such as `gpudbg report --write-suppressions` writes.",
     .null_word = "none", .path = PATH_FILE},
    {"INSPECT", OPTION_TEXT, FIELD(inspect), "BUFFERS", "none",
     .help =
         "The buffers to take statistics of after each launch: `all`, or a list of numbers and name globs, "
         "such as `#3,weights*`.",
     .allowed = "all, or a list of buffers' numbers and names, such as #3,weights*", .null_word = "none",
     .valid = buffer_list_valid},
    {"PRINT_BUFFER", OPTION_SIZE, FIELD(print_buffer), "SIZE", "1M",
     .help = "How much of what kernels print is copied to the log. A print counts as its text and 64 bytes."},
    {"PRINT_PER_THREAD", OPTION_NUMBER, FIELD(print_per_thread), "N", "32",
     .help = "How many of one thread's prints in one launch are copied.", .most = INT32_MAX},
    {"HOST_STACK", OPTION_CHOICE, FIELD(host_stack), "on|off", "on",
     .help = "Whether each launch, allocation and free notes the host's call stack, for findings to show."},
    {"TRACE", OPTION_SWITCH, FIELD(trace), "1|0|on|off", "off",
     .help = "Whether every launch, copy and memset is logged, with its device time and its buffers."},
    {"RECORD", OPTION_TEXT, FIELD(record), "LAUNCHES", "none",
     .help = "The launches to save for `gpudbg replay`, as `*.gpurec` beside the log: numbers and ranges, or "
             "`error` "
             "for the first with an error or a NaN. Until then, `error` waits for each launch and copies its "
             "buffers.",
     .allowed = "none, or a list of error, launch numbers and ranges, such as error,5,100-200",
     .null_word = "none", .valid = record_list_valid},
    {"RECORD_SIZE", OPTION_SIZE, FIELD(record_size), "SIZE", "1G",
     .help = "A launch that can reach more memory than this is not recorded."},
    {"RECORD_WAIT", OPTION_NUMBER, FIELD(record_wait), "SECONDS", "30",
     .help = "How long recording waits for a launch, and for the work before it.", .least = 1, .most = 86400},
    {"BREAK", OPTION_TEXT, FIELD(breakpoints), "LIST", "none",
     .help = "Breakpoints, with `;` between them: `file.cu:42`, `ptx:310`, `kernel=GLOB`, `launch=N`, "
             "`nonfinite` or `slower=5ms`. Each may end in `if CONDITION`.",
     .allowed = "a list of FILE:LINE, ptx:LINE, kernel=GLOB, launch=N, nonfinite and slower=TIME",
     .null_word = "none", .judge = breakpoint_list_valid},
    {"WATCH", OPTION_TEXT, FIELD(watchpoints), "LIST", "none",
     .help = "Watchpoints, with `;` between them: `ADDRESS+SIZE` or `#ALLOCATION[+OFFSET+SIZE]`, then `:r`, "
             "`:w` (the default) or `:rw`. Each may end in `if CONDITION`.",
     .allowed = "a list of ADDRESS+SIZE and #ALLOCATION[+OFFSET+SIZE], each perhaps with :r, :w or :rw",
     .null_word = "none", .judge = watchpoint_list_valid},
    {"ON_BREAK", OPTION_CHOICE, FIELD(on_break), "auto|log|pause", "auto",
     .help = "After a hit, `log` goes on; `pause` waits for the launch, then gives a prompt, or stops the "
             "process if there is no terminal. `auto` pauses if errors do."},
    {"TOOLS", OPTION_TEXT, FIELD(tools), "LIST", "none",
     .help = "Instrumentation tools to load: shared libraries, with commas between them.",
     .null_word = "none", .path = PATH_LIBRARIES},
    {"QUARANTINE", OPTION_SIZE, FIELD(quarantine), "SIZE", "512M",
     .help = "How much freed memory is kept from the driver, so that a use after free meets no new owner. "
             "It is given up when the program needs it."},
    {"RACE_MEMORY", OPTION_SIZE, FIELD(race_memory), "SIZE", "0",
     .help =
         "The device memory that `race` takes in each context, rounded down to a power of two. `0` is 16M "
         "for each multiprocessor, and at most an eighth of what is free."},
    {"POOLS", OPTION_CHOICE, FIELD(pools), "on|off", "on",
     .help = "Whether the blocks that PyTorch, NVTX and `gpudbg.h` tell of get bounds of their own."},
    {"CACHE", OPTION_TEXT, FIELD(cache), "FOLDER", "auto",
     .help = "Where rewritten kernels are kept for later runs, or `none`. `auto` is `gpudbg` in "
             "`$XDG_CACHE_HOME`, else in `~/.cache`.",
     .null_word = "none", .path = PATH_FILE},
    {"CACHE_SIZE", OPTION_SIZE, FIELD(cache_size), "SIZE", "256M",
     .help = "The most that the cache holds. What was used longest ago goes first."},
    {"PTXAS", OPTION_TEXT, FIELD(ptxas), "PATH", "auto",
     .help = "The `ptxas` for PTX that the driver is too old to compile. `auto` tries Triton's variable, "
             "`CUDA_HOME`, `CUDA_PATH`, the `PATH` and `/usr/local/cuda`.",
     .null_word = "auto", .path = PATH_PROGRAM},
    {"SIM_ARCH", OPTION_NUMBER, FIELD(sim_arch), "N", "90",
     .help = "The simulated compute capability: `80` is 8.0.", .least = 50, .most = 129},
    {"SIM_DEVICES", OPTION_NUMBER, FIELD(sim_devices), "N", "1", .help = "The number of simulated devices.",
     .most = 16},
    {"SIM_DRIVER", OPTION_NUMBER, FIELD(sim_driver), "N", "13000",
     .help = "The CUDA version of the simulated driver, which lacks all later calls: `12020` is 12.2.",
     .least = 12000, .most = 13020},
    {"SIM_SEED", OPTION_NUMBER, FIELD(sim_seed), "N", "0",
     .help = "Unless `0`, the simulator shuffles lanes, warps and blocks with this seed.", .most = INT32_MAX},
    {"SIM_STATS", OPTION_TEXT, FIELD(sim_stats), "PATH", "none",
     .help = "A file in which the simulator writes its counts, as JSON, at exit.", .null_word = "none",
     .path = PATH_FILE},
    {"SIM_PTXAS", OPTION_TEXT, FIELD(sim_ptxas), "PATH", "none",
     .help = "A `ptxas` that the simulator runs on each module, refusing what it refuses.",
     .null_word = "none", .path = PATH_FILE},
    {0},
};

void option_add_flag(struct text *out, const struct option_row *option)
{
    text_add(out, "--");
    for (const char *at = option->name; *at; at++)
        text_format(out, "%c", *at == '_' ? '-' : tolower((unsigned char)*at));
}

void option_add_variable(struct text *out, const struct option_row *option)
{
    text_format(out, OPTION_PREFIX "%s", option->name);
}

static const struct option_row *find_option(const char *spelling, size_t length,
                                            void (*spell)(struct text *, const struct option_row *))
{
    for (const struct option_row *option = option_table; option->name; option++) {
        AUTO_TEXT struct text name = {0};
        spell(&name, option);
        if (name.length == length && strncmp(text_string(&name), spelling, length) == 0)
            return option;
    }
    return NULL;
}

const struct option_row *option_by_variable(const char *variable, size_t length)
{
    return find_option(variable, length, option_add_variable);
}

const struct option_row *option_by_flag(const char *flag, size_t length)
{
    return find_option(flag, length, option_add_flag);
}
