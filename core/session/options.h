/* What the user asked for. option_table.c describes each option. */
#pragma once

#include "core/session/checks.h"

enum level { LEVEL_OFF, LEVEL_ERROR, LEVEL_WARN, LEVEL_INFO, LEVEL_DEBUG, LEVEL_TRACE };
enum report_time { REPORT_EXIT, REPORT_KERNEL };
enum log_signal { LOG_SIGNAL_NONE, LOG_SIGNAL_USR1, LOG_SIGNAL_USR2 };
enum pools { POOLS_ON, POOLS_OFF };
enum host_stacks { HOST_STACKS_ON, HOST_STACKS_OFF };
enum on_break { ON_BREAK_AUTO, ON_BREAK_LOG, ON_BREAK_PAUSE };
enum on_error { ON_ERROR_CONTINUE, ON_ERROR_TRAP, ON_ERROR_ABORT, ON_ERROR_PAUSE };

/* It owns its strings. */
struct options {
    unsigned checks; /* CHECK_ bits */
    enum float_origin float_origin;
    enum level level;
    char *log;      /* for log_path_expand(); NULL for no log */
    bool log_named; /* so it is written even when nothing is found */
    char *log_mask; /* for call_mask_parse(); NULL for all */
    uint64_t log_size;
    enum log_signal log_signal;
    enum report_time report;
    enum on_error on_error;
    unsigned exit_code;
    unsigned required_share; /* for share_falls_short() */
    char *kernels;           /* for kernel_list_selects() */
    char *launches;          /* for launch_list_selects() */
    char *suppressions;      /* a path; NULL for none */
    char *inspect;           /* for buffer_list_matches() */
    uint64_t print_buffer;
    unsigned print_per_thread;
    enum host_stacks host_stack;
    bool trace;
    char *record; /* for record_list_selects(); NULL for none */
    uint64_t record_size;
    unsigned record_wait;
    char *tools;
    char *breakpoints, *watchpoints; /* for spec_list_next() */
    enum on_break on_break;
    uint64_t quarantine;
    uint64_t race_memory; /* 0 to fit the device */
    enum pools pools;
    char *cache; /* a folder; "auto" for the user's own; NULL for no cache */
    uint64_t cache_size;
    char *ptxas; /* NULL to look for one */
    /* The simulator reads these for itself; they are here so that a mistake in them is named. */
    unsigned sim_arch, sim_devices, sim_driver, sim_seed;
    char *sim_stats, *sim_ptxas;
};

/* `line` is printable, with neither "gpudbg: " nor a newline. */
typedef void options_complaint(void *context, const char *line);

/* Fills `options` from the defaults and the GPUDBG_ variables of `environment`, which is like `environ`.
 * Complains once for each bad value or unknown name, and then returns false. That option keeps its default,
 * so `options` is usable either way. */
bool options_load(struct options *options, char *const *environment, options_complaint *complain,
                  void *context);
void options_release(struct options *options);
