/* How prints and failed assertions get from the device to the host. C and CUDA C++ both compile this file.
 *
 * A thread claims words of a ring with atomics in device memory, writes its record there, and seals it. The
 * ring is in pinned host memory. The host takes records, zeroes their words, and says how far it has got. */
#pragma once

#include <stdint.h>

/* What a SITE_PRINT is. */
enum print_kind {
    PRINT_CALL,        /* of vprintf */
    PRINT_COMMENT,     /* // PRINTF */
    PRINT_BAD_COMMENT, /* it never runs; the site's `instruction` says what is wrong */
    PRINT_ASSERT,      /* a call of __assertfail. Its arguments: condition, file, line, function */
    /* Those of gpudbg/device.h. Their arguments: file, line and text as one string, then the values. */
    PRINT_ASSERT_INDEX,
    PRINT_ASSERT_NOT_NAN,
    PRINT_ASSERT_FINITE,
    PRINT_ASSERT_POSITIVE,
    PRINT_KINDS,
};

/* The `counts` of a device_site of gpudbg/device.h's. */
enum { ASSERT_FAILURES, ASSERT_IS_SENT };

enum {
    PRINT_MOST_ARGUMENTS = 32,
    PRINT_LONGEST_FORMAT = 4096,
    PRINT_LONGEST_STRING = 1024,
    PRINT_CALLERS = 7
};

/* Assertions have a ring of their own, so that no flood of prints keeps one out. */
enum { RING_PRINTS, RING_ASSERTIONS, RING_COUNT };
enum { DROP_PER_THREAD, DROP_NO_ROOM, DROP_REASONS, DROP_SLOTS = 64 };

/* A seal is one of these XOR the record's position, which tells it from data. */
#define SEAL_READY 0xA5D3C9E1U
#define SEAL_TAKEN 0x5A2C361EU

/* A buffer of one entry, as gpudbg/prints.h reads it, follows it. */
struct print_header {
    uint32_t words, seal; /* written last, in one piece */
    uint32_t kernel, site;
    uint64_t launch;
    uint32_t caller_count, callers[PRINT_CALLERS];
};

/* In pinned host memory, followed by the rings. Positions count words, and never wrap. */
struct print_board {
    uint64_t consumed[RING_COUNT];
    /* The largest of each row is a recent total. With one slot, a slow thread could put an old total back. */
    uint64_t dropped[DROP_REASONS][DROP_SLOTS];
};

struct print_ring {
    uint64_t address, words; /* a power of two */
    uint64_t wanted;         /* `claimed`, plus what threads are asking for now */
    uint64_t claimed;
};

/* In device memory, one per context. */
struct print_counters {
    uint64_t board;
    uint32_t per_thread;
    uint32_t has_sent_assert;
    struct print_ring rings[RING_COUNT];
    uint64_t dropped[DROP_REASONS];
};
