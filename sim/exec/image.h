/* What textures and surfaces share: finding the object, and naming a place in it. */
#pragma once

#include "sim/exec/decode.h"
#include "sim/exec/machine.h"

/* op->at is the handle, and op->list the texel's registers. */
struct image_access {
    const struct operand *layer;                 /* NULL unless it is layered */
    const struct operand *coordinates, *offsets; /* the offsets may be NULL */
    uint32_t dimensions;
    bool is_cube, has_real_coordinates;
};

/* Takes the geometry, and reads operand `index`, which is [handle, coordinates]. */
struct image_access *decode_image_access(struct decoder *decoder, uint32_t index,
                                         enum ptx_type coordinate_type);
/* It lasts until the worker's next call. */
const struct exec_image *image_of(struct warp *warp, const struct op *op, unsigned lane);
/* `x` is in bytes, and `z` is the slice, layer or face. */
uint64_t image_address(const struct exec_image *image, uint64_t x, uint64_t y, uint64_t z);
