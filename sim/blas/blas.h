/* cuBLAS and cuBLASLt for the simulator. Calls check their arguments as the manual says, and launch a task.
 */
#pragma once

#include "sim/blas/task.h"
#include "sim/entry_point.h"

#include <cuda.h>

/* Whatever these headers declare is exported. */
#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

struct cublasContext {
    cudaStream_t stream;
    cublasPointerMode_t pointer_mode;
    cublasAtomicsMode_t atomics_mode;
    cublasMath_t math_mode;
    cublasEmulationStrategy_t emulation;
    int sm_count_target;
};

/* The call in progress. */
struct call {
    cublasHandle_t handle;
    const char *name;
};

#define THIS_CALL ((struct call){handle, __func__})
#define NEED_HANDLE(handle)                       \
    do {                                          \
        if (!(handle))                            \
            return CUBLAS_STATUS_NOT_INITIALIZED; \
    } while (0)
/* Like NVIDIA's library, says which argument is wrong. */
#define REQUIRE(name, condition)                                                          \
    do {                                                                                  \
        if (!(condition))                                                                 \
            return explain(CUBLAS_STATUS_INVALID_VALUE, "%s needs %s", name, #condition); \
    } while (0)

/* One line on stderr, unless it repeats the last. Returns `status`. */
cublasStatus_t explain(cublasStatus_t status, const char *format, ...) PRINTF_LIKE(2, 3);
/* Makes device 0's context current unless one is, as the runtime would. */
cublasStatus_t enter_context(void);
cublasStatus_t task_launch(const struct task *task, cudaStream_t stream);
/* In the handle's stream. It waits if an operand is on the host. */
cublasStatus_t task_submit(struct call call, struct task *task);

struct matrix vector_of(const void *address, cudaDataType type, int64_t count, int64_t increment);
struct matrix matrix_of(const void *address, cudaDataType type, int64_t leading, cublasOperation_t operation);
struct scalar scalar_of(const void *address, cudaDataType type, bool is_on_device);
/* As the handle's pointer mode has them. */
struct scalar handle_scalar(cublasHandle_t handle, const void *address, cudaDataType type);
struct matrix handle_result(cublasHandle_t handle, const void *address, cudaDataType type);

static inline bool is_operation(cublasOperation_t operation)
{
    return (unsigned)operation <= CUBLAS_OP_C;
}

/* gemm.c: the type that sums are kept in, with a complex one's real part; false if there is none. */
bool compute_type_decode(cublasComputeType_t compute, cudaDataType *type);
/* Whether the manual lists a product of these types. */
bool gemm_supports(cudaDataType compute, cudaDataType a, cudaDataType b, cudaDataType c);

/* Each routine has a form for each type and for each width of integer. These give a macro its suffix and
 * integer type, and then its letter, C type and data type. */
#define EACH_WIDTH(X, ...) X(, int, __VA_ARGS__) X(_64, int64_t, __VA_ARGS__)
#define EACH_REAL(X) EACH_WIDTH(X, S, float, CUDA_R_32F) EACH_WIDTH(X, D, double, CUDA_R_64F)
#define EACH_COMPLEX(X) EACH_WIDTH(X, C, cuComplex, CUDA_C_32F) EACH_WIDTH(X, Z, cuDoubleComplex, CUDA_C_64F)
#define EACH_TYPE(X) EACH_REAL(X) EACH_COMPLEX(X)
