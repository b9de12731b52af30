/* Findings that the host makes. */
#pragma once

#include "core/memory/allocation.h"
#include "preload/host_stack.h"

/* All of it is copied. */
struct host_finding {
    enum finding_kind kind;
    enum severity severity;
    const char *message, *detail, *remark; /* the last two may be NULL */
    const struct host_stack *stack;        /* of the call, or of the launch if there is a `kernel` */
    const char *kernel;
    uint64_t launch;
    const struct allocation *buffer; /* or NULL */
    uint64_t address;                /* or 0 */
    uint64_t count;                  /* 0 is 1 */
};

/* Those with the same message, kernel and stack are one. Needs the state lock. */
void host_finding_add(struct host_finding finding);
/* Likewise, but those with the same key are one. */
void host_finding_add_as(const char *key, struct host_finding finding);

/* A finding that is in no session yet. Needs the state lock. */
struct finding host_finding_describe(const struct host_finding *from);

/* Adds `allocation #2 (400 bytes)`. */
void text_add_buffer(struct text *text, const struct allocation *buffer);
/* "s", unless `count` is 1. */
const char *plural(uint64_t count);
