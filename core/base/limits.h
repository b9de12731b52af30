/* The largest input that gpudbg takes. docs/limits.md has these, and the limits of each parser. */
#pragma once

#include "core/base/diag.h"

enum { MAX_FILE_MIB = 4096, MAX_UNPACKED_MIB = 1024, MAX_PTX_MIB = 256 };

/* As cuDriverGetVersion gives it. */
enum { OLDEST_DRIVER = 12020 };
#define OLDEST_DRIVER_NEED "gpudbg needs 12.2 (driver 535) or later"
#define OLDEST_DRIVER_ADVICE \
    OLDEST_DRIVER_NEED ", and may miss launches or hang with this one: update the driver"

/* `what` is the subject of the message: "the PTX". */
static inline bool size_within(uint64_t bytes, unsigned most_mib, const char *what, struct diag *diag)
{
    uint64_t mib = (bytes >> 20) + (bytes % (1 << 20) != 0);
    return mib <= most_mib || diag_fail(diag, "%s takes %llu MiB, and gpudbg's limit is %u MiB", what,
                                        (unsigned long long)mib, most_mib);
}
