/* Copies of the images that go into one link. */
#pragma once

#include "core/image/image.h"

/* All zeroes is empty. */
struct link_inputs {
    struct arena arena;
    VEC(const void *) images; /* followed by NULL, as image_select_linked() takes them */
    size_t bytes;
    struct diag failure; /* why one is missing; else its message is empty */
};

/* Takes PTX, a cubin or a fatbin, or the fatbins in an object file or an archive. */
void link_inputs_add(struct link_inputs *inputs, const void *data, size_t size);
void link_inputs_release(struct link_inputs *inputs);
