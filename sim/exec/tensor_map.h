/* What the 128 bytes of a tensor map hold. The layout is the implementation's own. */
#pragma once

#include <stdint.h>

enum { TENSOR_MAP_BYTES = 128, TENSOR_MAP_ALIGNMENT = 64, MAX_TENSOR_RANK = 5, MAX_BOX_SIDE = 256 };

/* The enumerations are numbered as tensormap.replace numbers them. */
enum tensor_element {
    TENSOR_U8,
    TENSOR_U16,
    TENSOR_U32,
    TENSOR_S32,
    TENSOR_U64,
    TENSOR_S64,
    TENSOR_F16,
    TENSOR_F32,
    TENSOR_F32_FTZ,
    TENSOR_F64,
    TENSOR_BF16,
    TENSOR_TF32,
    TENSOR_TF32_FTZ,
    TENSOR_ELEMENT_COUNT,
};

enum { TENSOR_SWIZZLE_COUNT = 4 };

struct tensor_map {
    uint64_t address;
    uint64_t unused; /* libraries clear a bit here, to work round a fault of NVIDIA's driver */
    uint64_t strides[MAX_TENSOR_RANK - 1]; /* in bytes, from the second dimension */
    uint32_t sides[MAX_TENSOR_RANK], box[MAX_TENSOR_RANK], steps[MAX_TENSOR_RANK];
    uint8_t last_dimension, element, interleave, swizzle, atomicity, fills_with_nan;
};
_Static_assert(sizeof(struct tensor_map) <= TENSOR_MAP_BYTES, "a map fits in a CUtensorMap");

unsigned tensor_element_bytes(enum tensor_element element);
