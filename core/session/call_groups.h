/* The groups of driver calls that GPUDBG_LOG_MASK chooses among. gpudbg.h has the same bits. */
#pragma once

#include "core/base/util.h"

/* X(name, spelling, bit) */
#define CALL_GROUPS(X)          \
    X(CONTEXT, "context", 0x01) \
    X(MODULE, "module", 0x02)   \
    X(MEMORY, "memory", 0x04)   \
    X(COPY, "copy", 0x08)       \
    X(LAUNCH, "launch", 0x10)   \
    X(SYNC, "sync", 0x20)       \
    X(STREAM, "stream", 0x40)   \
    X(GRAPH, "graph", 0x80)

enum call_group {
#define X(name, spelling, bit) CALLS_##name = (bit),
    CALL_GROUPS(X)
#undef X
};

/* `name` is a driver function's. */
enum call_group call_group_of(const char *name);
/* Reads a list such as "launch,copy" or "all,-sync", or a number. False, leaving `mask` alone, if it is
 * neither. */
bool call_mask_parse(const char *list, unsigned *mask);
bool call_mask_valid(const char *list);
