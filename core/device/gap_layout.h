/* How a kernel says that its launch is only partly checked. Both C and CUDA C++ compile this file. */
#pragma once

#include <stdint.h>

/* X(name, what the summary says) */
#define DEVICE_GAPS(X)                                                                                       \
    X(PRIVATE_TAINTS, "init lost track of unwritten values in a thread's local memory, as it held too many") \
    X(SHARED_MARKS, "init lost track of some blocks' shared memory, as too many ran at one time")            \
    X(EVENTS, "not reported: some findings, as too many places had their first at one time")                 \
    X(CALL_PATHS, "not reported: some callers of functions with findings, as there were too many")           \
    X(OLD_BLOCKS,                                                                                            \
      "not checked: some accesses, as too many blocks were replaced while the launch was queued")            \
    X(REUSED_BLOCK,                                                                                          \
      "not checked: uses of a block that was free at the launch, and given out again before it ran")         \
    X(UNKNOWN_MEMORY, "not checked: accesses to memory whose bounds gpudbg does not know")                   \
    X(HEAP, "not checked: the device heap, as its table is full or unchecked code may have used it")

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
