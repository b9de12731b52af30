/* 128 bits that stand for some content. All zeroes is the digest of nothing. */
#pragma once

#include "core/base/util.h"

struct digest {
    uint64_t low, high;
};

/* Where one piece ends and the next begins is part of the content. */
void digest_add(struct digest *digest, const void *bytes, size_t size);
/* `text` may be NULL. */
void digest_add_text(struct digest *digest, const char *text);
void digest_add_number(struct digest *digest, uint64_t number);
/* Adds what sets this build of gpudbg apart. False if the linker left no build id. */
bool digest_add_build(struct digest *digest);

static inline bool digest_equals(struct digest a, struct digest b)
{
    return a.low == b.low && a.high == b.high;
}
