/* What the float passes and their helper share. */
#pragma once

#include <stdint.h>

/* An origin is 0 for a finite value. Otherwise it has these flags and a site, plus one: that of its birth, or
 * of the load that brought a NaN in. It has none for a literal Inf, or for another value from outside. The
 * flags are ordered so that the larger of two origins is the one to report: a NaN before an Inf, an older one
 * before one that may be born now, and a birth before a load. */
#define ORIGIN_NAN 0x80000000U
#define ORIGIN_OLD 0x40000000U
#define ORIGIN_NOT_FINITE 0x20000000U
#define ORIGIN_BORN 0x10000000U
/* It stands for the origin that has been kept for its site. If there is none, the
 * value came from outside; or with ORIGIN_ELSE_BORN, it was born at that site. */
#define ORIGIN_KEPT 0x08000000U
#define ORIGIN_ELSE_BORN 0x04000000U
/* It came from memory or an argument, by a load that is not known. */
#define ORIGIN_ARRIVED 0x02000000U
/* A sum, product or conversion overflowed, so a division by the value gives a wrong result. */
#define ORIGIN_OVERFLOW 0x01000000U
/* In place of a site: one of the toolkit's functions, until the call that led there is known. */
#define BORN_IN_LIBRARY SITE_MASK

/* A float that may not be finite, where it got out. Several take the place of the frame's spans. */
struct device_escape {
    uint32_t site; /* with one of the flags below, or none */
    uint32_t origin;
    uint64_t address;
};

/* It has not got out yet, and its origin is kept for the site. */
#define ESCAPE_IS_KEPT 0x80000000U
/* Only an overflow is reported. */
#define ESCAPE_IS_DIVISOR 0x40000000U
/* With no birth it is still worth a note, unless it is an Inf that has ORIGIN_ARRIVED. */
#define ESCAPE_GETS_NOTE 0x20000000U

/* The flags of a site that keeps origins, in place of an access's. */
enum {
    KEEPS_SHARED = 1,    /* the values pass between threads */
    KEEPS_PRIVATE = 2,   /* they are those of the thread's own memory */
    KEEPS_OVERFLOWS = 4, /* a birth at the site itself may have ORIGIN_OVERFLOW */
};

enum { THREAD_ORIGINS = 6 };

/* The origins that a thread has kept for itself. Those that other threads need, or that find no room here, go
 * to their site. */
struct thread_origins {
    uint64_t owner; /* the launch and block that the rest is of; nothing starts it */
    uint32_t count, padding;
    struct {
        uint32_t key, origin; /* the key is the site, with the origin's ORIGIN_NAN */
    } entries[THREAD_ORIGINS];
};
