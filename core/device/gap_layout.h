/* How a kernel says that its launch is only partly checked. Both C and CUDA C++ compile this file. */
#pragma once

#include <stdint.h>

/* X(name, what the summary says) */
#define DEVICE_GAPS(X)                                                                                       \
    X(PRIVATE_TAINTS, "init lost track of unwritten values in a thread's local memory, as it held too many") \
    X(SHARED_MARKS, "init lost track of some blocks' shared memory, as too many ran at one time")            \
    X(RACE_TABLE, "not checked: some races, as their table overflowed: raise GPUDBG_RACE_MEMORY")            \
    X(RACE_PAIRS, "not reported: some races, as too many pairs of accesses have had one")                    \
    X(RACE_CLOCK, "not checked: some races, as a thread synchronised more often than its clock can count")   \
    X(RACE_BLOCKS, "not checked: some races, as the grid has more than 4,194,304 blocks")                    \
    X(RACE_COPIES, "not checked: some races, as a thread had too many asynchronous copies in flight")        \
    X(RACE_RUNS, "not checked: races in a graph's loop, as a later launch took its counter")                 \
    X(SYNC_RECORD, "not checked: some blocks' barriers, as another running block took their record")         \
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
