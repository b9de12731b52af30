/* An inspected buffer's statistics over its scans. */
#pragma once

#include "core/inspect/ledger.h"

struct buffer_sample {
    uint64_t scans, launch;
    uint64_t finite, nans, infinities;
    double min, mean, max;
};

/* A hash table, by the buffer's id. */
struct buffer_history {
    uint64_t id;
    struct buffer_sample *samples; /* in order */
    size_t count;
    UT_hash_handle hh;
};

/* Adds the record's scan, if it is new. False when memory runs out. */
bool buffer_history_add(struct buffer_history **table, const struct buffer_record *record);
/* NULL if it has none. */
struct buffer_history *buffer_history_find(struct buffer_history *table, uint64_t id);
void buffer_history_free(struct buffer_history *history);
