/* What the functions of gpudbg.h find by name. Programs depend on these for good: add, and never change. */
#include "preload/interface.h"

#define DEFINE(name, parameters, action) DEFINE_CALL(name, parameters, pools_are_tracked(), action)

EXPORTED gpudbg_status gpudbg_v1_probe(void);

gpudbg_status gpudbg_v1_probe(void)
{
    return GPUDBG_DONE;
}

/* clang-format off */
DEFINE(declare_pool, (const void *base, size_t size, const char *name),
       pools_declare(call, (uintptr_t)base, size, name, true))
DEFINE(reset_pool, (const void *base), pools_reset(call, (uintptr_t)base))
DEFINE(retire_pool, (const void *base), pools_retire(call, (uintptr_t)base))
DEFINE(declare_block, (const void *base, size_t size, const char *name),
       pools_declare(call, (uintptr_t)base, size, name, false))
DEFINE(retire_block, (const void *base), pools_retire_block(call, (uintptr_t)base, false))
DEFINE(set_name, (const void *base, const char *name), pools_set_name(call, (uintptr_t)base, name))
DEFINE(protect, (const void *base, gpudbg_access access),
       pools_protect(call, (uintptr_t)base, access == GPUDBG_READ_ONLY ? ACCESS_WRITES : 0))
DEFINE(mark_written, (const void *base, size_t size), (pools_mark_written((uintptr_t)base, size), true))
/* clang-format on */
