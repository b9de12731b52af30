/* nvcc's container for several builds of one program, and the wrapper that its runtime registers. */
#pragma once

#include "core/image/image.h"

#define FATBIN_MAGIC "\x50\xed\x55\xba"
#define FATBIN_WRAPPER_MAGIC "\xb1\x43\x62\x46"

struct fatbin_wrapper {
    uint32_t magic, version;
    const void *fatbin;
    const void *const *unlinked; /* in version 2, the fatbins that were linked, up to a NULL */
};

bool fatbin_unwrap(const void *image, size_t size, struct fatbin_wrapper *wrapper, struct diag *diag);
bool fatbin_measure(struct image_bytes *fatbin, struct diag *diag);

/* These need a running arena, and fail through it. */
image_entries fatbin_entries(struct arena *arena, struct image_bytes fatbin);
struct image_bytes fatbin_unpack(struct arena *arena, const struct image_entry *entry);
