/* The table of allocations: a skip list that the host writes while kernels read it. Both C and CUDA C++
 * compile this file. */
#pragma once

#include <stdint.h>

enum { RANGE_LEVELS = 10, NULL_PAGE_BYTES = 1 << 16 };
#define RANGE_LIVE UINT64_MAX

/* Node 0 is the head: it starts at address 0, is empty, and holds the list's height in `guard`.
 *
 * A launch may still be queued when the table changes, so the nodes that a change touches are first copied.
 * The copies form a list of their own, and each node that the change makes points to it. Copies have such a
 * past too. In time they are reused; the head's `written` is the latest launch that may need one of those. */
struct range_node {
    uint64_t base, size;
    uint64_t last_launch; /* the last launch that may use it; RANGE_LIVE until it is freed */
    uint64_t written;     /* the address of a byte for each of its own, 0 until that is written; or 0 */
    uint64_t made_after;  /* launches up to this one saw `past` here, and in the gap up to the next node */
    uint32_t past;
    uint16_t guard;              /* bytes after it that gpudbg holds, so that nothing else lies there */
    uint8_t adjoins;             /* a buffer may run on into it from its neighbour */
    uint8_t forbids;             /* ACCESS_READS, ACCESS_WRITES or both */
    uint32_t next[RANGE_LEVELS]; /* 0 ends a level */
};
