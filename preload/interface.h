/* For the files that define what the functions of gpudbg.h find by name. */
#pragma once

#define GPUDBG_DISABLE
#include "include/gpudbg/gpudbg.h"
#include "preload/memory/pools.h"

#include <errno.h>

/* `action` gives whether it was done, and may use `call`, the function's name. */
#define DEFINE_CALL(name, parameters, is_available, action)                                               \
    EXPORTED gpudbg_status gpudbg_v1_##name parameters;                                                   \
    _Static_assert(__builtin_types_compatible_p(__typeof__(gpudbg_v1_##name), __typeof__(gpudbg_##name)), \
                   #name);                                                                                \
    gpudbg_status gpudbg_v1_##name parameters                                                             \
    {                                                                                                     \
        __attribute__((unused)) const char *call = "gpudbg_" #name;                                       \
        int saved_errno = errno;                                                                          \
        gpudbg_status status = !(is_available) ? GPUDBG_ABSENT : (action) ? GPUDBG_DONE : GPUDBG_REFUSED; \
        errno = saved_errno;                                                                              \
        return status;                                                                                    \
    }
