/* What cuBLASLt's opaque descriptors hold. A program may keep them in its own memory, and copy them. */
#pragma once

#include "sim/blas/blas.h"

struct __attribute__((may_alias)) layout {
    uint32_t type;
    int32_t order;
    uint64_t rows, cols;
    int64_t ld;
    int32_t batch_count;
    uint32_t batch_mode;
    int64_t batch_offset, plane_offset;
};

struct __attribute__((may_alias)) matmul {
    int32_t compute_type, scale_type, pointer_mode, transa, transb, transc, fill_mode;
    uint32_t epilogue;
    void *bias, *aux;
    int64_t bias_batch_stride, aux_ld, aux_batch_stride, alpha_batch_stride;
    void *a_scale, *b_scale, *c_scale, *d_scale, *aux_scale, *d_out_scale, *d_amax, *aux_amax;
    int32_t sm_count_target, aux_type, bias_type;
    int32_t a_scale_mode, b_scale_mode, c_scale_mode, d_scale_mode, aux_scale_mode, d_out_scale_mode;
    int8_t fast_accum;
};

struct __attribute__((may_alias)) transform {
    int32_t scale_type, pointer_mode, transa, transb;
};

/* For the types of the bias and the auxiliary matrix. */
enum { TYPE_OF_OUTPUT = -1 };
