/* Finds births without carrying origins, so that a correct program pays only for a few tests.
 *
 * The code is cut into short segments with no branch. At a segment's end, one test covers the values that
 * have got out, and the *suspect* ones that go on to later segments: those that come from outside, or from an
 * instruction that often gives birth, such as a division. If one is not finite, cold code computes the
 * segment again, this time with origins, and keeps the origin of what goes on.
 *
 * Sums and products of values that have been tested are not suspect, so the inner loop of a matrix product
 * has no test. Registers that such untested code connects form a group, which shares one kept origin. If a
 * value is not finite and its group has none, it was born in that code. */
#pragma once

#include "core/instrument/float_escapes.h"

enum step_role {
    STEP_COMPUTE, /* the instruction can be run again */
    STEP_RELAY,   /* it cannot, but it hands on the values of registers, as a shuffle does */
    STEP_OTHER,
    STEP_TEST,
};

#define GROUP_PRIVATE UINT32_MAX /* the thread's own memory, and arguments and results, in all functions */

struct step {
    enum step_role kind;
    struct ptx_stmt *instr;
    bool is_suspect; /* its result is */
    bool is_needed;  /* by a test, so the cold code has it */
    struct escape *escape;
    uint32_t group; /* that keeps the origin, for an escape that has ESCAPE_IS_KEPT */
};

struct segment {
    VEC(struct step) steps;
    struct ptx_stmt *end; /* the first statement after it */
    uint32_t tests;
};

/* There is one for each register and then each shared variable. Only a root has more than a parent. */
struct group {
    uint32_t parent;
    const struct ptx_stmt *birth; /* stands for its untested arithmetic; NULL if it has none */
    bool is_unsure;               /* that has operands that no test has seen */
    bool is_shared;               /* its values pass between threads */
    uint32_t site;                /* plus one, once it has one */
};

struct segments {
    struct watch *watch;
    VEC(struct segment) tested;
    struct group *groups;
};

/* float_segments.c */

struct segments segments_find(struct watch *watch);
struct group *segments_group(struct segments *segments, uint32_t member);

/* float_replay.c */

void segments_add_tests(struct segments *segments);
