/* Allocations, laid out as the real driver lays them out.
 *
 * A heap is a list of blocks. Kernels can reach all of a block, so a small overrun is silent, while copies
 * and queries go by the size that was asked for. */
#pragma once

#include "sim/driver/address_space.h"

enum memory_kind {
    MEMORY_DEVICE,
    MEMORY_VARIABLES,
    MEMORY_MALLOC, /* of kernels */
    MEMORY_POOL,
    MEMORY_MAPPED,   /* by cuMemMap */
    MEMORY_IMPORTED, /* by cuIpcOpenMemHandle */
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
};

/* A bit for each device. */
struct access {
    uint32_t read, write;
};

struct heap {
    enum memory_kind kind;
    CUcontext context; /* NULL if it outlives contexts */
    CUdevice device;
    CUmemoryPool pool;
    struct list blocks;
    uint64_t reserved_bytes;
};

struct block {
    struct span span;
    struct heap *heap;
    struct span_set allocations;
    uint64_t no_room_for; /* the smallest size known not to fit, or 0 */
    bool is_shared;       /* among small allocations */
    CUdevice device;
    struct access access; /* of mapped and registered memory */
    struct physical *physical;
    struct backing export; /* once other processes may map it */
    uint64_t imported_inode;
    unsigned times_opened;
};

struct allocation {
    struct span span; /* rounded up */
    uint64_t size, id;
    struct block *block;
    unsigned host_flags;
    bool syncs_copies;        /* CU_POINTER_ATTRIBUTE_SYNC_MEMOPS */
    bool is_variable;         /* its module frees it */
    struct page_hints *hints; /* of managed memory, for each page; NULL until one is given */

    /* Of pool memory. A freed one keeps its place until `freed_by` has run, or while a graph can revive it.
     */
    bool is_freed, is_in_graph;
    struct op *freed_by;
    uint64_t freed_in_stream;
};

/* NULL when there is no room. */
struct allocation *heap_allocate(struct heap *heap, uint64_t size);
/* A block, and one allocation, for memory that is mapped already. */
struct allocation *heap_adopt(struct heap *heap, struct span span);
/* A new block whose one allocation is at `offset`. */
struct allocation *heap_place(struct heap *heap, uint64_t block_size, uint64_t offset, uint64_t size);
/* For heaps of a fixed size, which do not grow by themselves. */
bool heap_grow(struct heap *heap, uint64_t size);
void heap_free(struct allocation *allocation);
/* Releases empty blocks while the heap is larger than `keep`. */
void heap_trim(struct heap *heap, uint64_t keep);
void heap_release(struct heap *heap);

/* The allocation whose requested bytes include the address, or NULL. What kernels get from malloc() is
 * unknown to the host API, and so is not found. */
struct allocation *memory_find(uint64_t address);
/* The same, if it starts at that address. */
struct allocation *memory_find_base(uint64_t address);
struct block *memory_find_block(uint64_t address, uint64_t size);
/* Whether the range lies in one allocation, or in mappings that follow one another. */
bool memory_covers(uint64_t address, uint64_t size);
enum memory_kind memory_kind(const struct allocation *allocation);
bool memory_is_host(enum memory_kind kind);

/* What a kernel of this context can reach round the address. */
struct exec_range;
bool memory_translate(CUcontext context, uint64_t address, struct exec_range *range);

uint64_t memory_free_bytes(CUdevice device);
bool memory_charge(CUdevice device, uint64_t size);
void memory_refund(CUdevice device, uint64_t size);
CUresult access_apply(struct access *access, const CUmemAccessDesc *descriptions, size_t count);
CUresult access_query(struct access access, const CUmemLocation *location, CUmemAccess_flags *flags);
