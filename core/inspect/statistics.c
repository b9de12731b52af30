#include "core/inspect/statistics.h"

#include <fenv.h>
#include <math.h>

/* Sums over longer runs would lose more digits. */
enum { RUN_LENGTH = 64 };

/* The program may trap on underflow, or flush subnormal numbers to zero. */
#define WITH_DEFAULT_FLOATS __attribute__((cleanup(fesetenv), unused)) fenv_t environment = default_floats()

static fenv_t default_floats(void)
{
    fenv_t before;
    fegetenv(&before);
    fesetenv(FE_DFL_ENV);
    return before;
}

static double value_of_key(uint64_t key, enum element_kind kind, uint64_t *exact)
{
    if (kind == ELEMENT_IS_FLOAT)
        return double_of(key & TOP_BIT ? key ^ TOP_BIT : ~key);
    *exact = kind == ELEMENT_IS_SIGNED ? key ^ TOP_BIT : key;
    return kind == ELEMENT_IS_SIGNED ? (double)(int64_t)*exact : (double)key;
}

struct statistics statistics_of_sums(const struct scan_sums *sums, enum element_type type)
{
    WITH_DEFAULT_FLOATS;
    const struct moments *moments = &sums->moments;
    struct statistics result = {.finite = moments->count};
    memcpy(result.not_finite, sums->census, sizeof result.not_finite);
    if (!result.finite)
        return result;
    result.min = value_of_key(moments->lowest, element_format(type).kind, &result.exact_min);
    result.max = value_of_key(moments->highest, element_format(type).kind, &result.exact_max);
    double scale = power_of_two((int64_t)moments->exponent - DOUBLE_BIAS);
    /* Rounding must not take either past what is possible, which may be the largest double. */
    result.mean = fmin(fmax((moments->pivot + moments->offset) * scale, result.min), result.max);
    result.deviation = fmin(sqrt(fmax(moments->squares, 0) / (double)result.finite) * scale,
                            fmax(fabs(result.min), fabs(result.max)));
    return result;
}

struct statistics statistics_of_array(const void *elements, uint64_t count, enum element_type type)
{
    WITH_DEFAULT_FLOATS;
    struct element_format format = element_format(type);
    struct scan_sums all = {0};
    for (uint64_t start = 0; start < count; start += RUN_LENGTH) {
        struct scan_sums run = {0};
        for (uint64_t i = start; i < count && i < start + RUN_LENGTH; i++)
            sums_add(&run, element_at((uintptr_t)elements, i, format.bytes), i, MARK_FINITE, format);
        moments_close(&run.moments);
        sums_merge(&all, &run);
    }
    return statistics_of_sums(&all, type);
}

/* Arithmetic changes a NaN's bits, so one that has changed may only have been updated in place. It is new if
 * the launch does not read the buffer, if it overwrote other NaNs with numbers, or if nothing but NaNs, which
 * are then filler, can have been there to read. */
struct census sums_written_nans(const struct scan_sums *sums, enum reading reading)
{
    const struct census *census = sums->census;
    struct census written = census[CENSUS_NEW_NAN];
    bool was_filler = !written.count && !sums->moments.count && !census[CENSUS_PLUS_INF].count &&
                      !census[CENSUS_MINUS_INF].count;
    if (reading == READING_NONE || census[CENSUS_CURED_NAN].count ||
        (reading == READING_UNKNOWN && was_filler))
        census_merge(&written, census[CENSUS_CHANGED_NAN]);
    return written;
}
