/* For the `init` check: a byte of device memory for each of the program's, which is 0 until that is written.
 *
 * Whatever goes wrong, the answer is to distrust a shadow: kernels then take all of its allocation as
 * written.
 */
#pragma once

#include "core/memory/allocation.h"
#include "preload/memory/transfer.h"

/* Gives one to an allocation that is about to be added, if the check is on and there is room. */
void shadow_make(struct allocation *wanted);
/* No kernel uses it any more; or, for the second, none will once `stream` gets here. 0 is none. */
void shadow_free(uint64_t shadow);
void shadow_free_in_stream(uint64_t shadow, CUstream stream);
/* Counts an allocation that found no room for one, with `sign` 1, or takes that back. Needs the state lock.
 */
void shadow_count_lack(const struct allocation *allocation, int sign);
/* Takes it from an allocation that no kernel uses any more, to free it later. Needs the state lock. */
void shadow_retire(struct allocation *allocation);

/* The number of the allocation at `address` if it has a shadow that is trusted, else 0. */
uint64_t shadow_owner(uint64_t address);
/* From an address to its byte of shadow, as kernels see it now; 0 for none. */
uint64_t shadow_distance(uint64_t address);
/* For a plain copy: passes the source's marks on. False if it cannot. */
bool shadow_copy(const struct transfer *transfer, CUstream stream);
/* Marks bytes as written: in a stream that is not capturing, or before it returns. */
void shadow_mark(const struct box *box, CUstream stream);
void shadow_mark_now(const struct box *box);
/* Makes bytes unwritten again, once `stream` gets here. */
void shadow_clear(uint64_t address, uint64_t size, CUstream stream);

/* It takes NULL, and needs the state lock. */
void shadow_distrust_one(struct allocation *allocation);
void shadow_distrust(uint64_t address);
void shadows_distrust_all(void);
void shadows_distrust_kind(enum allocation_kind kind);
bool shadows_are_lacking(void);
/* Whether shadows_distrust_all() has met the allocation at `address`; for the second, any that is still live.
 */
bool shadow_is_stale(uint64_t address);
bool shadows_are_stale(void);

/* Lets every context that runs checked kernels reach them. Needs the device lock. */
void shadows_share(void);
/* Frees them all, and gives whether that released any memory. */
bool shadows_yield(void);
/* What they take on the current device. */
uint64_t shadows_bytes(void);
