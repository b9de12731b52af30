/* Builds the recording of one launch. Its context must be current, and its stream idle. */
#pragma once

#include "core/base/map.h"
#include "core/record/recording.h"
#include "preload/launch.h"

struct snapshot {
    struct recording recording;
    const struct context *context;
    uint64_t bytes;   /* of contents */
    struct map seen;  /* the allocations and the stacks that it has */
    uint32_t reached; /* how much of its memory the launch can reach; the rest are neighbours */
    bool has_surroundings;
};

/* A launch that is about to be sent. */
struct subject {
    const struct request *request;
    const CUlaunchConfig *config;
    bool is_cooperative;
    const struct checked_launch *launch;
    uint64_t number;
};

/* snapshot.c. `snapshot` starts as all zeroes; release its recording either way. */
bool snapshot_take(struct snapshot *snapshot, const struct subject *subject, struct diag *diag);

/* ---- snapshot_memory.c ---- */

/* These two need a running arena. The second adds what the arguments and the variables lead to. */
void snapshot_add_variable(struct snapshot *snapshot, const char *symbol, uint64_t base, uint64_t size);
void snapshot_add_reachable(struct snapshot *snapshot);
/* Adds neighbours and host stacks, which cost too much to take for every launch. Needs the state lock. */
bool snapshot_add_surroundings(struct snapshot *snapshot, struct diag *diag);
/* After that, and after the launch. */
bool snapshot_add_outputs(struct snapshot *snapshot, struct diag *diag);
