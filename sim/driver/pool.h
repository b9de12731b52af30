/* Stream-ordered allocation. */
#pragma once

#include "sim/driver/memory.h"

struct CUmemPoolHandle_st {
    struct handle handle;
    struct heap heap;
    struct access access;
    struct list pending; /* allocations whose free has been submitted, and may not have run */
    uint64_t used_bytes, max_bytes;
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
    bool is_builtin, is_destroyed;
};

/* Frees in the order of `stream`, or at once if that is NULL. */
CUresult pool_free(struct allocation *allocation, CUstream stream);
/* What each synchronisation does: memory above a pool's release threshold goes back to the device. */
void pool_release_unused(void);

/* A graph's allocation has one address for as long as any graph holds it. It starts out freed. */
CUresult pool_reserve_for_graph(CUdevice device, uint64_t size, struct allocation **allocation);
void pool_revive(struct allocation *allocation);
void pool_leave_graph(struct allocation *allocation);
