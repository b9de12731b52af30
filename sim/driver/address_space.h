/* Where simulated memory lives in the host process.
 *
 * Device addresses lie in a window that the host cannot touch, and their bytes in a second window of the same
 * size. That one is never unmapped, so no bug in a kernel can crash the process. Pinned and managed memory
 * has a third window, in which both sides use the same address. */
#pragma once

#include "sim/driver/driver.h"
#include "sim/driver/span.h"

#define PAGE_BYTES UINT64_C(4096)
/* The GPU's page: the unit in which device memory is mapped. */
#define BLOCK_BYTES (UINT64_C(2) << 20)

CUresult address_space_init(void);

/* Places `span`, whose size is set, and keeps a pointer to it until address_space_release(). */
bool address_space_reserve(struct span *span, uint64_t alignment, bool host_visible);
/* The same for device addresses that `span` names. They may be any that are free, in a window or not. */
bool address_space_reserve_at(struct span *span);
void address_space_release(struct span *span);
/* Whether the address lies in a window, and so cannot be the program's own memory. */
bool address_space_owns(uint64_t address);
void *address_space_bytes(uint64_t address);

/* Gives a reserved range fresh memory, which on the device is not zero. */
bool address_space_commit(struct span span);
void address_space_decommit(struct span span);
/* Brackets anything that holds on to address_space_bytes() without the lock. */
void address_space_begin_use(void);
void address_space_end_use(void);
bool address_space_is_in_use(void);

/* Memory that can be mapped at several device addresses: a part of a file. A size of 0 means none. */
struct backing {
    int file;
    uint64_t offset, size;
};

bool address_space_create_shared(uint64_t size, struct backing *backing);
/* The same in a file of its own, which can be given to another process. */
bool address_space_create_file(uint64_t size, struct backing *backing);
/* Moves a committed range into such a file. */
bool address_space_share(struct span span, struct backing *backing);
bool address_space_map_shared(struct span span, struct backing backing);
void address_space_destroy_shared(struct backing backing);
