/* The inspector's kernels and memory in one context. Nothing here waits for the device, once it is loaded. */
#pragma once

#include "core/device/scan.h"
#include "core/inspect/element.h"
#include "preload/context.h"

struct scanner;

/* For the current context; NULL if it cannot be had. The first call loads a module, which may wait for
 * running kernels. Takes both locks. */
struct scanner *scanner_current(void);
/* These need the state lock. The first gives NULL if there is none. */
struct scanner *scanner_find(CUcontext context);
void scanner_drop(struct scanner *scanner);
/* A place for a result, which is not ready; NULL if all are taken. */
struct scan_result *scanner_take_slot(struct scanner *scanner);
void scanner_return_slot(struct scanner *scanner, struct scan_result *slot);

/* The rest need its context to be current, and no lock. */

/* Whether its kernels may read all of a range of that allocation, which is one of the driver's. */
bool scanner_reaches(const struct scanner *scanner, const struct allocation *root, uint64_t base,
                     uint64_t size);
/* Gives memory that will say which elements are not finite at this point of the stream; or 0. */
CUdeviceptr scanner_mark(const struct scanner *scanner, uint64_t base, const struct layout *layout,
                         CUstream stream);
/* `marks` may be 0. */
bool scanner_scan(const struct scanner *scanner, uint64_t base, const struct layout *layout,
                  CUdeviceptr marks, struct scan_result *slot, CUstream stream);
void scanner_free_marks(CUdeviceptr marks, CUstream stream);
