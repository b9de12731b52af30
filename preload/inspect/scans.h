/* One scan of one buffer, from its choice to its result. */
#pragma once

#include "preload/inspect/inspector.h"
#include "preload/inspect/scanner.h"
#include "preload/inspect/subjects.h"

struct scan {
    struct subject *subject;
    struct layout layout;
    uint64_t launch; /* that it comes after; 0 if a call asked for it */
    struct suspects writers;
    enum reading reading;
    bool is_given;     /* to a launch, as an argument */
    bool is_contested; /* other work may write it while it is looked at */
    CUdeviceptr marks;
    struct scanner *scanner;
    struct scan_result *slot;
    bool is_ready;
    struct scan *prev, *next;
    UT_hash_handle hh; /* in its inspection */
};

/* These need the state lock. A new one keeps its subject alive; NULL when memory runs out. */
struct scan *scan_new(struct subject *subject);
void scan_free(struct scan *scan);
/* Takes over one that has been sent, for inspector_take_results(). */
void scan_await(struct scan *scan);
/* Work in that stream may write the subject. */
void scans_note_writer(struct subject *subject, unsigned long long stream);

/* These two need the scanner's context to be current, and no lock. Neither touches a buffer that is gone. */
void scan_send_marks(struct scan *scan, CUstream stream);
bool scan_send(struct scan *scan, CUstream stream);

unsigned long long stream_identity(CUstream stream);
