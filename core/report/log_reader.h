/* Reads logs a line at a time, keeping only the latest state of each run. */
#pragma once

#include "core/base/diag.h"
#include "core/inspect/ledger.h"
#include "core/session/finding.h"
#include "core/trace/trace.h"

#include <stdio.h>
#include <uthash.h>

/* These two are hash tables that keep the order of the log: walk them through `hh.next`. */

struct logged_finding {
    struct finding finding;
    UT_hash_handle hh;
};

/* One process. */
struct run {
    char *session;
    char *program, *host; /* may be NULL */
    uint64_t pid;
    bool complete;
    struct logged_finding *findings;
    struct coverage coverage;
    struct ledger buffers;
    struct trace trace;
    UT_hash_handle hh;
};

/* All zeroes is empty. */
struct report {
    struct run *runs;
    uint64_t damaged_lines;   /* they were not JSON, and were skipped */
    uint64_t unknown_records; /* of a type that this version does not know */
};

/* Adds a log to `report`. On failure `diag` has the cause, and the line if there is one. */
bool report_read(struct report *report, FILE *log, struct diag *diag);
void report_release(struct report *report);

struct report_totals {
    struct tally tally;
    struct coverage coverage; /* gaps with the same kernel and reason are merged */
    uint64_t runs, incomplete_runs;
};

/* The caller frees `coverage.gaps`, whose strings are the report's. False when memory runs out. */
bool report_totals(const struct report *report, struct report_totals *totals);
