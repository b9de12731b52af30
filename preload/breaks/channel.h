/* What the points keep in one context. */
#pragma once

#include "core/device/probe_layout.h"
#include "preload/context.h"

#include <uthash.h>

enum { SAMPLE_SLOTS = 1024 };

/* The watched bytes before and after a copy or a fill, in pinned memory. */
struct sample {
    uint64_t values[2];
    uint32_t is_done, padding;
};

struct channel {
    struct context *context;
    struct probe_inbox *inbox;
    CUdeviceptr inbox_address, tallies;
    struct sample *samples;
    CUdeviceptr samples_address;
    bool is_sample_taken[SAMPLE_SLOTS];
    /* Tables last as long as the context, and equal ones are one. */
    struct table *tables;
    CUdeviceptr room, room_end;
    CUdeviceptr current;
    uint64_t current_version;
    struct slot {
        struct finding *finding;
        struct point *point;
        uint64_t counted;
    } slots[PROBE_SLOTS];
    bool has_hits, may_have_more;
    struct channel *next;
};

/* Makes it if need be, so it takes both locks. NULL if that fails. */
struct channel *channel_of(struct context *context);

/* These need the state lock. */
void records_take(struct channel *channel);
void transfers_take(void);
/* Counts those that are still queued, without their values. With NULL, in every channel. */
void transfers_give_up(const struct channel *channel);
