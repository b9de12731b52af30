#include "core/report/buffer_history.h"

/* A process logs fewer. From then on the latest replaces the last. */
enum { MOST_SAMPLES = 64 };

struct buffer_history *buffer_history_find(struct buffer_history *table, uint64_t id)
{
    struct buffer_history *history;
    HASH_FIND(hh, table, &id, sizeof id, history);
    return history;
}

static struct buffer_history *history_for(struct buffer_history **table, uint64_t id)
{
    struct buffer_history *history = buffer_history_find(*table, id);
    if (history || !(history = calloc(1, sizeof *history)))
        return history;
    history->id = id;
    HASH_ADD(hh, *table, id, sizeof id, history);
    if (history->hh.tbl)
        return history;
    free(history);
    return NULL;
}

bool buffer_history_add(struct buffer_history **table, const struct buffer_record *record)
{
    if (!record->scans)
        return true;
    struct buffer_history *history = history_for(table, record->id);
    if (!history)
        return false;
    if (history->count && history->samples[history->count - 1].scans >= record->scans)
        return true;
    history->count -= history->count == MOST_SAMPLES;
    struct buffer_sample *samples = reallocarray(history->samples, history->count + 1, sizeof *samples);
    if (!samples)
        return false;
    const struct statistics *now = &record->statistics;
    history->samples = samples;
    samples[history->count++] = (struct buffer_sample){
        .scans = record->scans,
        .launch = record->launch,
        .finite = now->finite,
        .nans = now->not_finite[CENSUS_NAN].count,
        .infinities = now->not_finite[CENSUS_PLUS_INF].count + now->not_finite[CENSUS_MINUS_INF].count,
        .min = now->min,
        .mean = now->mean,
        .max = now->max,
    };
    return true;
}

void buffer_history_free(struct buffer_history *history)
{
    free(history->samples);
    free(history);
}
