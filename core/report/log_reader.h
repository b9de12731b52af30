/* Reads a log into a report, in pieces of any size. */
#pragma once

#include "core/base/diag.h"
#include "core/report/report.h"

#include <stdio.h>

/* Set the first two, and leave the rest zeroes. */
struct log_reader {
    struct report *report;
    bool is_following;  /* so that it can be refreshed */
    struct text line;   /* the start of one whose end is yet to come */
    uint32_t lines;     /* before it */
    uint64_t offset;    /* of its start */
    bool is_recognised; /* the file starts as a log does */
    bool has_record;
    struct slot_place { /* of the lines that their writers change in place */
        uint64_t offset;
        const struct run *run;
    } * slots;
    size_t slot_count;
};

/* On failure `diag` has the cause, and the line if there is one. What came before stays in the report. */
bool log_reader_feed(struct log_reader *reader, const char *bytes, size_t length, struct diag *diag);
/* The file has ended. */
bool log_reader_finish(struct log_reader *reader, struct diag *diag);
/* For a log that is being written: takes what the lines that change in place say now. */
void log_reader_refresh(struct log_reader *reader, int descriptor);
void log_reader_release(struct log_reader *reader);

/* Adds a whole log. */
bool report_read(struct report *report, FILE *log, struct diag *diag);
