/* What any number of logs add up to. It keeps only the latest state of each run, and a finding that several
 * runs share once, so its size does not follow the logs'. */
#pragma once

#include "core/inspect/ledger.h"
#include "core/load/digest.h"
#include "core/report/buffer_history.h"
#include "core/report/in_flight.h"
#include "core/report/ranks.h"
#include "core/session/finding.h"
#include "core/session/suppressions.h"
#include "core/trace/trace.h"

#include <uthash.h>

/* Empties a hash table, and frees each item with `release`. */
#define RELEASE_TABLE(table, release)            \
    do {                                         \
        __typeof__(table) item = (table), after; \
        HASH_CLEAR(hh, table);                   \
        for (; item; item = after) {             \
            after = item->hh.next;               \
            release(item);                       \
        }                                        \
    } while (0)

/* One run's share of a finding. */
struct occurrence {
    uint64_t id, count, launch, time_ns;
    uint32_t block[3], thread[3];
    bool is_revised;
    const struct run *run;
    struct logged_finding *merged;
    struct occurrence *next; /* in another run */
    UT_hash_handle hh;
};

/* Findings of one run are never merged: the nth with some likeness joins the nth of every other run. */
struct finding_key {
    struct digest likeness;
    uint64_t nth;
};

struct logged_finding {
    struct finding finding; /* the first run's, with the count and the blocks of all */
    struct occurrence *occurrences, *last;
    uint64_t run_count, revised_count;
    enum severity revised_severity;
    char *revised_remark;
    bool is_listed;
    struct logged_finding *prev, *next; /* among those that are listed */
    struct finding_key key;
    UT_hash_handle hh;
};

/* One process. It and its occurrences are hash tables that keep the order of the log, through `hh.next`. */
struct run {
    char *session;
    char *program, *host, *checks; /* may be NULL */
    uint64_t pid, start_time;
    struct rank rank;
    bool complete;
    struct occurrence *occurrences;
    struct likeness_count *likenesses;
    uint64_t last_dropped_id;
    struct coverage coverage;
    struct in_flight in_flight;
    struct suppressions suppressions; /* that the process applied */
    struct ledger buffers;
    struct buffer_history *histories;
    struct trace trace;
    UT_hash_handle hh;
};

/* All zeroes chooses everything. The lists are as in selection.h, with demangled names. */
struct report_filter {
    const char *kinds, *kernels, *launches;
    enum severity least;
};

/* All zeroes is empty. */
struct report {
    /* The caller may set these before it reads. */
    struct report_filter filter;
    struct suppressions suppressions; /* the report takes them over */
    bool fails_on_warnings;
    unsigned required_share;                                 /* for share_falls_short() */
    bool keeps_operations;                                   /* all of them, however many */
    const char *source_root;                                 /* absolute; or NULL */
    void (*improve)(void *context, struct finding *finding); /* gets each new finding before it is judged */
    void *context;

    struct run *runs;
    struct logged_finding *findings; /* in the order of the logs */
    struct logged_finding *by_key;   /* the suppressed too */
    uint64_t kept_bytes[2];          /* of records: notes, and the others */
    struct tally unlisted;           /* those for which there was no room */
    uint64_t filtered;
    uint64_t operations;      /* since the traces were last folded */
    uint64_t damaged_lines;   /* they were not JSON, and were skipped */
    uint64_t unknown_records; /* of a type that this version does not know */
};

/* These two give NULL or false when memory runs out. The second takes over `finding`, whose record had that
 * many bytes. */
struct run *report_run(struct report *report, const char *session);
bool report_add_finding(struct report *report, struct run *run, struct finding finding, size_t bytes);
/* NULL if the report has not kept it. */
struct occurrence *run_occurrence(const struct run *run, uint64_t id);
void occurrence_count(struct occurrence *occurrence, uint64_t count, const struct block_map *blocks);
/* Takes over `remark`. It has effect at the finish, if every run has revised the finding. */
void report_revise(struct occurrence *occurrence, enum severity severity, char *remark);
/* Notes one more, and sums up the older ones when there are many. False when memory runs out. */
bool report_count_operation(struct report *report);
/* After the last record. */
void report_finish(struct report *report);
void report_release(struct report *report);

/* The finding as that run saw it. It owns nothing. */
struct finding occurrence_finding(const struct occurrence *occurrence);
/* A print or a hit, which says something about its own run only, and so is not merged. */
bool is_runs_own(const struct finding *finding);

struct report_totals {
    struct tally tally;
    struct coverage coverage;         /* gaps with the same kernel and reason are merged */
    struct suppressions suppressions; /* the report's own and the runs', with equal rules merged */
    uint64_t runs, incomplete_runs;
};

/* Its strings are the report's. False when memory runs out. Release it either way. */
bool report_totals(const struct report *report, struct report_totals *totals);
void report_totals_release(struct report_totals *totals);

/* Whether so little was checked that the report fails. If so, it adds why. */
bool report_lacks_coverage(struct text *why, const struct report *report, const struct coverage *coverage);

static inline bool report_fails_on(const struct report *report, enum severity severity)
{
    return severity == SEVERITY_ERROR || (severity == SEVERITY_WARNING && report->fails_on_warnings);
}

static inline bool report_fails(const struct report *report, const struct tally *tally)
{
    return tally->by_severity[SEVERITY_ERROR] ||
           (report->fails_on_warnings && tally->by_severity[SEVERITY_WARNING]);
}
