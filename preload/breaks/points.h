/* The table of breakpoints and watchpoints. All but the first two need the state lock. */
#pragma once

#include "core/breaks/places.h"
#include "core/session/finding.h"
#include "preload/host_stack.h"

struct point {
    uint32_t id;
    enum point_kind kind;
    char *text;
    struct point_spec *spec; /* NULL once it is removed; queued launches may still hit it */
    bool is_enabled, has_condition;
    bool has_fired; /* for `nonfinite`, which stops only at the first */
    uint64_t hits;
    uint64_t passes; /* on the host, whatever its condition said */
    struct surroundings seen;
    /* A watchpoint's range: empty until its allocation is made, and after that is freed. */
    struct device_bounds range;
    enum element_type type; /* of what is there, as far as kernels have shown that */
    bool is_readable;
    struct point *prev, *next; /* among those that are not removed */
};

/* Takes those of the environment, the first time. Gives whether there has ever been a point. */
bool points_exist(void);
uint64_t points_generation(void);

extern struct point *points;

#define EACH_ENABLED_POINT(point)                                      \
    for (struct point *point = points; point; (point) = (point)->next) \
        if ((point)->is_enabled)

/* NULL, with the reason, if it is refused. */
struct point *points_add(spec_parser *parse, const char *text, struct diag *diag);
/* It may have been removed. NULL if there never was one. */
struct point *point_with_id(uint64_t id);
void point_set_enabled(struct point *point, bool is_enabled);
void point_remove(struct point *point);
/* Brings the watchpoints' ranges up to date with the allocations. Gives a number that changes when any point
 * does. */
uint64_t points_refresh(void);
/* Whether bits that have no type of their own are floats to its condition. */
bool point_holds_floats(const struct point *point);
/* "breakpoint" or "watchpoint". */
const char *point_noun(const struct point *point);

/* ---- hits.c ---- */

/* Counts a hit that the host sees, if the condition holds. */
bool point_passes(struct point *point, struct condition_facts facts);
/* Takes over `hit`, which needs no kind, severity or host stack. Those of one point with the same `place` are
 * one finding, which this gives; or NULL. */
struct finding *hits_add(struct point *point, const char *place, struct finding hit,
                         const struct host_stack *stack, uint64_t count);
/* Words an access to `address`. `values` are as in a probe_record, and `type` may be unknown. */
void hit_describe_access(struct finding *hit, uint64_t address, unsigned flags, const uint64_t *values,
                         enum element_type type, uint32_t bytes);
/* The type that launches so far have given the buffer there, if it has that size. */
enum element_type hit_type_at(uint64_t address, uint32_t bytes);
/* Says once that something cannot be hit, or not seen. */
void hits_note(const char *kernel, const char *format, ...) PRINTF_LIKE(2, 3);

/* ---- pause.c. These two need no lock. ---- */

bool pause_is_wanted(void);
/* Waits for what is in `stream` so far, and pauses if that has made a hit. */
void pause_after(void *stream);
/* The next pause is to show it. */
void pause_for(const struct finding *hit, bool is_new);
