/* A process's place in a job. */
#pragma once

#include "core/base/text.h"

/* All zeroes is none. */
struct rank {
    bool is_known;
    uint64_t number; /* from 0 */
    uint64_t world;  /* how many there are, or 0 */
};

/* What the launcher has told this process. */
struct rank rank_from_environment(void);

/* Sorts `numbers` and drops repeats. Gives how many are left. */
size_t numbers_sort(uint64_t *numbers, size_t count);
/* Adds "0-3, 7" for sorted numbers. */
void text_add_ranges(struct text *out, const uint64_t *numbers, size_t count);
/* The same for the numbers below `end` that are not among them. */
void text_add_other_ranges(struct text *out, const uint64_t *numbers, size_t count, uint64_t end);
