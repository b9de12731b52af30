/* What the processes under one `gpudbg run` tell it, through a page of shared memory. A variable names the
 * page, so it is reached with every descriptor closed, and what a process writes there outlives the process.
 */
#pragma once

#include "core/base/text.h"
#include "core/session/finding.h"

#include <stdatomic.h>

/* The first of many, and how many there were. */
struct run_messages {
    _Atomic uint64_t count;
    char first[1024];
};

struct run_state {
    unsigned required_share;                      /* the run judges this for all its processes together */
    _Atomic uint64_t processes;                   /* that used CUDA */
    _Atomic uint64_t launches, checked, left_out; /* the last by GPUDBG_KERNELS */
    struct run_messages errors, troubles;
};

/* Makes one, and names it in the environment. `*descriptor` must stay open. NULL, with errno, on failure. */
struct run_state *run_state_create(int *descriptor);
/* That of the `gpudbg run` which this process is under; NULL if there is none. */
struct run_state *run_state_open(void);
void run_state_close(struct run_state *state);

void run_state_note_error(struct run_state *state, const struct finding *error, const char *log_path);
/* Something has kept this process from being checked at all, so the run must fail. */
void run_state_note_trouble(const char *message);
/* The verdict was left to a report of the logs, which will not see this error, so the run must fail. */
void run_state_note_unlogged_error(const char *log_path);
/* Passes on what a run has gathered to the run that it is under. */
void run_state_add(struct run_state *outer, const struct run_state *inner, bool counts_errors);
