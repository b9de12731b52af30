/* A call of cuBLAS becomes a task, which is the one argument of a kernel that runs on the host. */
#pragma once

#include "sim/host_kernel.h"

#include <complex.h>
#include <library_types.h>

/* It holds any element exactly. */
typedef double complex number;

/* A batch of matrices. A vector is one column, and a stride of 0 repeats an element. */
struct matrix {
    uint64_t address;
    int64_t row_stride, column_stride, batch_stride; /* in elements */
    cudaDataType type;
    bool is_present;
    bool is_pointer_array; /* `address` has a pointer for each of the batch */
    bool is_conjugated;
    bool is_on_host; /* the caller waits for the task, and so its own memory can be used */
};

/* In host pointer mode the value is read during the call; otherwise `device` is present. */
struct scalar {
    struct matrix device;
    number value;
};

enum activation { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_GELU, ACTIVATION_DRELU, ACTIVATION_DGELU };
enum bias_use { BIAS_NONE, BIAS_ADDED, BIAS_SUMS_D, BIAS_SUMS_A, BIAS_SUMS_B };

/* What cuBLASLt can add to a product. ReLU's `aux` is bytes of bits. */
struct epilogue {
    enum activation activation;
    enum bias_use bias_use;
    struct matrix bias, aux;
    struct matrix a_scale, b_scale, c_scale, d_scale, aux_scale, d_amax, aux_amax;
};

/* X(NAME, kernel): d = alpha a b + beta c, d = alpha a + beta b, and so on. See run_matmul.c and
 * run_vector.c. */
#define TASK_KINDS(X)    \
    X(GEMM, gemm)        \
    X(GEMV, gemv)        \
    X(GER, ger)          \
    X(DOT, dot)          \
    X(LT_MATMUL, matmul) \
    X(GEAM, geam)        \
    X(AXPY, axpy)        \
    X(SCAL, scal)        \
    X(COPY, copy)        \
    X(SWAP, swap)        \
    X(ASUM, asum)        \
    X(NRM2, nrm2)        \
    X(AMAX, amax)        \
    X(AMIN, amin)        \
    X(ROT, rot)          \
    X(ROTM, rotm)        \
    X(ROTG, rotg)        \
    X(ROTMG, rotmg)

enum task_kind {
#define X(name, kernel) TASK_##name,
    TASK_KINDS(X)
#undef X
};

struct task {
    struct matrix a, b, c, d, e;
    struct scalar alpha, beta;
    struct epilogue epilogue;
    int64_t m, n, k, batch; /* `d` is m by n; a vector has m elements */
    enum task_kind kind;
    const char *call; /* for messages */
};

/* element.c. The size is 0 for a type that is not simulated. */
size_t type_size(cudaDataType type);
bool type_is_complex(cudaDataType type);
cudaDataType type_real_part(cudaDataType type);
number element_decode(cudaDataType type, const void *bytes);
void element_encode(cudaDataType type, void *bytes, number value);

/* run.c. Loading is false, having said why, if the CPU's BLAS is missing. */
bool cpu_blas_load(void);
host_kernel task_run;
