/* What may be pointers among the arguments of a kernel whose code gpudbg has not read. */
#pragma once

#include "preload/launch.h"

enum { MAX_WORDS = 512 };

struct words {
    size_t count;
    uint64_t items[MAX_WORDS];
};

/* Adds each aligned 8 bytes that could be an address, as far as there is room and the driver tells. */
void parameters_read_words(struct words *words, const struct request *request);
