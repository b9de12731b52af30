/* Runs a recording again, in a process that `gpudbg replay` has started for it. */
#pragma once

#include "core/load/source.h"
#include "core/record/recording.h"
#include "preload/context.h"
#include "preload/host_stack.h"

/* A range of the recorded process's addresses, and what to add to them here. */
struct placement {
    uint64_t base, end, shift;
};

typedef VEC(struct placement) placements;

/* All that is done with it needs its recording's arena running, and fails through that. */
struct replay {
    struct recording recording;
    struct source source; /* its module is NULL if there is no PTX to read */
    CUdevice device;
    const struct context *context;
    CUmodule module;
    uint64_t granule;
    placements reservations, moves;
    struct map stacks;
    bool does_match;
};

/* replay.c */
void replay_require(struct replay *replay, CUresult result, const char *what);
const struct host_stack *replay_stack(struct replay *replay, uint64_t id);

/* ---- replay_memory.c ---- */

/* Before there is a context, whose own memory could take the addresses. */
void replay_reserve(struct replay *replay);
/* Once the module is loaded. Changes the recording, so that its addresses are this process's. */
void replay_restore_memory(struct replay *replay);

/* replay_compare.c. `result` is the launch's. */
void replay_compare(struct replay *replay, CUresult result);
