/* The blocks that a program's own allocator gives out, from whichever source tells of them.
 *
 * These are called from outside any hook, and only if pools_are_tracked(). `call` names the program's call in
 * a finding; or is NULL, where a mistake deserves none. */
#pragma once

#include "core/base/util.h"
#include "core/device/layout.h"

/* For what the preload exports besides the driver's functions. */
#define EXPORTED __attribute__((visibility("default")))

bool pools_are_tracked(void);
/* These two are false too if they are not tracked. The second is for memory in a pool or a block. */
bool pools_is_device_memory(uint64_t address);
bool pools_is_carved(uint64_t address);

bool pools_declare(const char *call, uint64_t base, uint64_t size, const char *name, bool is_pool);
bool pools_resize_block(const char *call, uint64_t base, uint64_t size);
/* With `only_in_pool`, a block in anything else just becomes part of that again. */
bool pools_retire_block(const char *call, uint64_t base, bool only_in_pool);
bool pools_reset(const char *call, uint64_t base);
bool pools_retire(const char *call, uint64_t base);
bool pools_set_name(const char *call, uint64_t base, const char *name);
/* `forbids` is ACCESS_READS, ACCESS_WRITES, both or neither. */
bool pools_protect(const char *call, uint64_t base, uint8_t forbids);
void pools_unprotect_all(void);
void pools_mark_written(uint64_t base, uint64_t size);

/* nvtx.c: why launches are only partly checked at present, or NULL. */
const char *nvtx_gap(void);

/* For an allocator that tells of every block in the allocations that it uses, which so become pools. */
void pools_note_cached_block(uint64_t base, uint64_t size);
void pools_note_cached_free(uint64_t base);
