/* What gpudbg keeps in each CUDA context that runs checked kernels. */
#pragma once

#include "core/base/diag.h"
#include "core/memory/allocations.h"
#include "preload/driver.h"

struct program;

enum { MARKER_SLOTS = 4096 };

struct context {
    CUcontext handle;
    CUdevice device;
    CUstream stream; /* ours; it waits for no other */
    CUdeviceptr counters;
    CUdeviceptr heap_blocks, shared_marks, unwritten_table, sync_table; /* 0 until a kernel needs them */
    uint64_t race_tables;                                               /* as device_counters has it */
    bool has_tried_race_tables;
    struct print_inbox *prints; /* NULL until a kernel needs it */
    struct pinned *pinned;
    struct mailbox *mailbox;
    CUdeviceptr mailbox_address;
    uint32_t *markers; /* see flights.h */
    CUdeviceptr markers_address;
    struct range_mirror mirror;
    struct range_node *next_nodes; /* the mirror to switch to, and its address on the device */
    CUdeviceptr next_table;
    bool has_failed; /* it is dead, and that has been reported */
    struct context *next;
};

/* Changed under both locks. */
extern struct context *contexts;

/* These need the device lock. The first gives the current context's state, making it if need be. */
struct context *context_get(struct diag *diag);
struct context *context_find(CUcontext handle);
/* Zeroed host memory that kernels reach at `*address`, for as long as the context lasts; or NULL. */
void *context_pin(struct context *context, size_t size, CUdeviceptr *address, struct diag *diag);
/* Once the driver has destroyed the context. */
void context_drop(struct context *context);

/* These use the context's own stream and wait for it. The context must be current. */
CUresult context_upload(const struct context *context, CUdeviceptr to, const void *from, size_t size);
CUresult context_download(const struct context *context, void *to, CUdeviceptr from, size_t size);

/* These take the locks that they need, except that `has_device_lock` says the caller holds that one. */
struct context *context_current(void);
/* So that the map has room for one more. */
void contexts_make_room(void);
void contexts_add_allocation(struct allocation allocation, bool has_device_lock);
void contexts_add_variable(CUdeviceptr address, size_t size, const char *name, struct program *program,
                           bool has_device_lock);
/* From now on, an address that is in no allocation may still be valid. */
void contexts_allow_unknown_memory(const char *why);
