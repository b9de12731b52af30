/* A breakpoint or a watchpoint as the user writes it. */
#pragma once

#include "core/breaks/condition.h"

enum { MAX_POINTS = 64, LONGEST_TARGET = 511 };

enum point_kind {
    POINT_LINE,
    POINT_PTX,
    POINT_NONFINITE,
    POINT_KERNEL,
    POINT_LAUNCH,
    POINT_SLOWER,
    POINT_WATCH
};

struct point_spec {
    enum point_kind kind;
    char target[LONGEST_TARGET + 1]; /* a file, a list of kernels or one of launches */
    uint32_t line;
    uint64_t nanoseconds;
    uint64_t allocation;   /* its number; 0 if `offset` is an address */
    uint64_t offset, size; /* size 0 is all of the allocation */
    unsigned accesses;     /* PROBE_READS and PROBE_WRITES */
    struct condition condition;
};

static inline bool point_is_in_code(const struct point_spec *spec)
{
    return spec->kind == POINT_LINE || spec->kind == POINT_PTX;
}

typedef bool spec_parser(struct point_spec *spec, const char *text, struct diag *diag);
spec_parser breakpoint_parse, watchpoint_parse;

/* Takes the next item off a list that semicolons divide. The caller frees it. NULL at the end. */
char *spec_list_next(const char **list);
bool breakpoint_list_valid(const char *list, struct diag *diag);
bool watchpoint_list_valid(const char *list, struct diag *diag);

/* A number in decimal or with 0x, and perhaps K, M or G. Moves `*at` past it and the blanks around it. */
bool spec_take_size(const char **at, uint64_t *size);

/* ---- What a clone needs to know of them. These have no stray bytes, since they go into the cache's key.
 * ---- */

struct stop {
    uint32_t point;
    uint32_t line;
    char file[LONGEST_TARGET + 1]; /* empty for a line of the PTX */
    struct value_names values;
};

struct probe_set {
    uint32_t flags; /* PROBE_READS, PROBE_WRITES and PROBE_IS_NONFINITE */
    uint32_t count;
    struct stop stops[];
};

static inline size_t probe_set_size(uint32_t count)
{
    return sizeof(struct probe_set) + count * sizeof(struct stop);
}

/* `set` has room for MAX_POINTS stops, and started as all zeroes. */
void probe_set_add(struct probe_set *set, uint32_t point, const struct point_spec *spec);
/* For two valid lists, either of which may be NULL. The caller frees it. NULL when memory runs out. */
struct probe_set *probe_set_of_lists(const char *breakpoints, const char *watchpoints);
