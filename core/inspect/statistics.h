/* What a scan of a buffer comes to. */
#pragma once

#include "core/device/scan.h"
#include "core/inspect/element.h"

enum { NOT_FINITE_KINDS = CENSUS_MINUS_INF + 1 };

struct statistics {
    uint64_t finite;                  /* the next five are of these elements, and 0 if there are none */
    double min, max, mean, deviation; /* the last is the population's, as numpy.std gives */
    uint64_t exact_min, exact_max;    /* of integers; signed ones in two's complement */
    struct census not_finite[NOT_FINITE_KINDS];
};

/* These two leave the thread's floating-point environment as it was, and are not affected by it. */
struct statistics statistics_of_sums(const struct scan_sums *sums, enum element_type type);
struct statistics statistics_of_array(const void *elements, uint64_t count, enum element_type type);

/* How a launch treats a buffer. */
enum reading { READING_UNKNOWN, READING_NONE, READING_SOME };

/* The NaNs that a launch put there, from a scan that had marks. */
struct census sums_written_nans(const struct scan_sums *sums, enum reading reading);
