/* CUDA arrays, and the texture and surface objects that kernels read them through. An array is stored row
 * after row, in device memory whose address the program never learns. All three belong to their context. */
#pragma once

#include "sim/driver/memory.h"
#include "sim/exec/exec.h"

struct CUarray_st {
    struct handle handle;
    CUcontext context;
    CUDA_ARRAY3D_DESCRIPTOR descriptor;
    struct exec_image image; /* with no rules for sampling */
};

/* Fills in the type and channels. */
CUresult image_set_format(struct exec_image *image, CUarray_format format, unsigned channels);
uint32_t image_texel_bytes(const struct exec_image *image);
/* For a kernel. False unless `handle` is a texture or surface object of that context. */
bool image_find(CUcontext context, uint64_t handle, struct exec_image *image);
