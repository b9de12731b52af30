/* How a kernel says that its launch is only partly checked. Both C and CUDA C++ compile this file. */
#pragma once

#include <stdint.h>

/* X(name, what the summary says) */
#define DEVICE_GAPS(X)                                                                                       \
    X(PRIVATE_TAINTS, "init lost track of unwritten values in a thread's local memory, as it held too many") \
    X(SHARED_MARKS, "init lost track of some blocks' shared memory, as too many ran at one time")            \
    X(EVENTS, "not reported: some findings, as too many places had their first at one time")

enum device_gap {
    GAP_NONE,
#define X(name, reason) GAP_##name,
    DEVICE_GAPS(X)
#undef X
        GAP_COUNT
};

/* A word has the kernel's id in its upper half, then the gap, then the low bits of the launch's number. */
enum { GAP_SLOTS = 16384, GAP_LAUNCH_BITS = 24, GAP_LAUNCH_MASK = (1 << GAP_LAUNCH_BITS) - 1 };

/* In the mailbox. A launch's slot is its number modulo GAP_SLOTS; the host clears what it has read. */
struct gap_inbox {
    uint64_t has_any;
    uint64_t slots[GAP_SLOTS];
};
