/* What the functions of gpudbg.h find by name. Programs depend on these for good: add, and never change. */
#define GPUDBG_DISABLE
#include "include/gpudbg/gpudbg.h"
#include "preload/memory/pools.h"

#include <errno.h>

#define DEFINE(name, parameters, action)                                                                  \
    EXPORTED gpudbg_status gpudbg_v1_##name parameters;                                                   \
    _Static_assert(__builtin_types_compatible_p(__typeof__(gpudbg_v1_##name), __typeof__(gpudbg_##name)), \
                   #name);                                                                                \
    gpudbg_status gpudbg_v1_##name parameters                                                             \
    {                                                                                                     \
        __attribute__((unused)) const char *call = "gpudbg_" #name;                                       \
        int saved_errno = errno;                                                                          \
        gpudbg_status status = !pools_are_tracked() ? GPUDBG_ABSENT                                       \
                               : (action)           ? GPUDBG_DONE                                         \
                                                    : GPUDBG_REFUSED;                                               \
        errno = saved_errno;                                                                              \
        return status;                                                                                    \
    }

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
       pools_protect(call, (uintptr_t)base, access == GPUDBG_READ_ONLY))
DEFINE(mark_written, (const void *base, size_t size), (pools_mark_written((uintptr_t)base, size), true))
/* clang-format on */
