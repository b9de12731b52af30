/* What a session of the program's has gathered: the run's findings since it began, and its own. All of this
 * needs the state lock. */
#pragma once

#include "core/base/text.h"
#include "core/session/finding.h"

struct own_event;

/* All zeroes has all of the run's findings. */
struct events {
    char *kernels;    /* for kernel_list_selects(); NULL for all, and the host too */
    uint64_t *before; /* the counts of the run's findings when it began */
    size_t before_count;
    struct own_event *own;
};

struct event {
    const struct finding *finding;
    uint64_t count; /* since it began */
};

struct event_list {
    struct event *items; /* the caller frees it; NULL when memory has run out */
    size_t count;
};

/* These two give false when memory runs out. The second takes over `finding`, and counts it with an earlier
 * one that has the same `key`, unless that is NULL. */
bool events_begin(struct events *events, const char *kernels);
bool events_add(struct events *events, struct finding finding, const char *key);
void events_release(struct events *events);

bool events_cover(const struct events *events, const char *kernel);
/* In order of time. FINDING_KIND_COUNT lists every kind. */
struct event_list events_list(const struct events *events, enum finding_kind kind);
struct tally events_tally(struct event_list list);
void events_render(struct text *out, struct event_list list);
