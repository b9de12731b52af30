/* What the cubins from the driver's linker were made of. These need the device lock. */
#pragma once

#include "core/load/link_inputs.h"
#include "preload/compile.h"

struct link {
    CUlinkState state;   /* NULL once it is destroyed */
    struct digest cubin; /* zero until it is completed */
    struct link_inputs inputs;
    struct jit_choices choices;
    struct link *prev, *next;
};

/* The link that made this image, or NULL. */
const struct link *link_that_made(const void *image, size_t size);
