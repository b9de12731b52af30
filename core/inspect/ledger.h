/* What the inspector knows of each buffer: the records that the log holds and the reports show. */
#pragma once

#include "core/inspect/statistics.h"

#include <uthash.h>

/* A -Inf is not among these, since masks are made of it. */
enum trouble { TROUBLE_NAN, TROUBLE_INF, TROUBLE_KINDS };

/* When a buffer first went bad in one way. All zeroes is never. */
struct onset {
    struct census elements;
    uint64_t launch;      /* 0 if a call found them, which cannot tell who wrote them */
    uint64_t last_launch; /* if more than `launch`, any of those launches of a graph may have done it */
    char *kernel;         /* of `launch`; may be NULL */
    bool is_unsure;       /* something else may have written them meanwhile */
};

/* It owns its strings. */
struct buffer_record {
    uint64_t id; /* from 1, within one process; 0 while it is in no ledger */
    char *label; /* `block #5 "weights"` */
    char *name;  /* may be NULL */
    uint64_t number, base, size;
    bool is_on_host;
    struct layout layout;
    uint64_t scans;
    uint64_t launch; /* the latest scan came after it; 0 if a call asked for that scan */
    struct statistics statistics;
    struct onset onsets[TROUBLE_KINDS];
    bool is_logged, is_left_out; /* for the process that makes it: as it stands; of a full ledger */
    UT_hash_handle hh;
};

/* What the records do not show. */
struct inspection_gaps {
    uint64_t unlisted_buffers; /* the ledger was full */
    uint64_t missed_scans;
};

/* All zeroes is empty. */
struct ledger {
    struct buffer_record *records; /* in order, through `hh.next` */
    struct inspection_gaps gaps;
};

static inline bool record_is_problem(const struct buffer_record *record)
{
    return record->onsets[TROUBLE_NAN].elements.count || record->onsets[TROUBLE_INF].elements.count;
}

static inline enum census_kind trouble_census(enum trouble trouble)
{
    return trouble == TROUBLE_NAN ? CENSUS_NAN : CENSUS_PLUS_INF;
}

/* 0 if none is blamed. */
uint64_t record_first_bad_launch(const struct buffer_record *record);
const char *trouble_name(enum trouble trouble);
void record_free(struct buffer_record *record);

/* Takes over a record that has an id, in place of any with that id. False when memory runs out. */
bool ledger_put(struct ledger *ledger, struct buffer_record *record);
/* Gives the record an id and takes it over, if there is room. Some room is kept for those that the user has
 * singled out, and some more for problems. Gives whether it is in. */
bool ledger_admit(struct ledger *ledger, struct buffer_record *record, bool is_singled_out);
void ledger_release(struct ledger *ledger);
