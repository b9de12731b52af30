/* The GEMM family, GEMV, GER and GEAM. */
#include "sim/blas/blas.h"

/* A matrix or vector as a call gives it. */
struct given {
    const void *address;
    cudaDataType type;
    int64_t step;   /* the leading dimension, or the increment */
    int64_t stride; /* between members of a batch */
};

struct batch {
    int64_t count;
    bool has_pointers;
};

#define ONE ((struct batch){1, false})
#define STRIDED ((struct batch){batchCount, false})
#define POINTERS ((struct batch){batchCount, true})
#define GIVEN(address, type, step, stride) ((struct given){address, type, step, stride})

static struct matrix batched(struct matrix operand, struct given given, struct batch batch)
{
    operand.batch_stride = given.stride;
    operand.is_pointer_array = batch.has_pointers;
    return operand;
}

static struct matrix matrices(struct given given, cublasOperation_t operation, struct batch batch)
{
    return batched(matrix_of(given.address, given.type, given.step, operation), given, batch);
}

static struct matrix vectors(struct given given, int64_t count, struct batch batch)
{
    return batched(vector_of(given.address, given.type, count, given.step), given, batch);
}

static int64_t max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

bool compute_type_decode(cublasComputeType_t compute, cudaDataType *type)
{
    switch ((int)compute) {
    /* Before CUDA 11 the argument was a data type, and C programs still pass one. */
    case CUDA_R_16F:
    case CUBLAS_COMPUTE_16F ... CUBLAS_COMPUTE_16F_PEDANTIC:
        *type = CUDA_R_16F;
        return true;
    case CUDA_R_32F:
    case CUDA_C_32F:
    case CUBLAS_COMPUTE_32F ... CUBLAS_COMPUTE_32F_PEDANTIC:
    case CUBLAS_COMPUTE_32F_FAST_16F ... CUBLAS_COMPUTE_32F_EMULATED_16BFX9:
        *type = CUDA_R_32F;
        return true;
    case CUDA_R_64F:
    case CUDA_C_64F:
    case CUBLAS_COMPUTE_64F ... CUBLAS_COMPUTE_64F_PEDANTIC:
        *type = CUDA_R_64F;
        return true;
    case CUDA_R_32I:
    case CUBLAS_COMPUTE_32I ... CUBLAS_COMPUTE_32I_PEDANTIC:
        *type = CUDA_R_32I;
        return true;
    default:
        return false;
    }
}

bool gemm_supports(cudaDataType compute, cudaDataType a, cudaDataType b, cudaDataType c)
{
    static const cudaDataType listed[][3] = {
        {CUDA_R_16F, CUDA_R_16F, CUDA_R_16F},   {CUDA_R_32I, CUDA_R_8I, CUDA_R_32I},
        {CUDA_R_32F, CUDA_R_16BF, CUDA_R_16BF}, {CUDA_R_32F, CUDA_R_16F, CUDA_R_16F},
        {CUDA_R_32F, CUDA_R_8I, CUDA_R_32F},    {CUDA_R_32F, CUDA_R_16BF, CUDA_R_32F},
        {CUDA_R_32F, CUDA_R_16F, CUDA_R_32F},   {CUDA_R_32F, CUDA_R_32F, CUDA_R_32F},
        {CUDA_R_32F, CUDA_C_8I, CUDA_C_32F},    {CUDA_R_32F, CUDA_C_32F, CUDA_C_32F},
        {CUDA_R_64F, CUDA_R_64F, CUDA_R_64F},   {CUDA_R_64F, CUDA_C_64F, CUDA_C_64F},
    };
    for (size_t i = 0; i < COUNT_OF(listed); i++)
        if (listed[i][0] == compute && listed[i][1] == a && a == b && listed[i][2] == c)
            return true;
    return false;
}

/* `compute` is a cublasComputeType_t or a data type. */
static cublasStatus_t gemm(struct call call, cublasOperation_t transa, cublasOperation_t transb, int64_t m,
                           int64_t n, int64_t k, const void *alpha, struct given A, struct given B,
                           const void *beta, struct given C, struct batch batch, int compute)
{
    NEED_HANDLE(call.handle);
    int64_t lda = A.step, ldb = B.step, ldc = C.step, batchCount = batch.count;
    cudaDataType scale;
    REQUIRE(call.name, is_operation(transa) && is_operation(transb));
    REQUIRE(call.name, m >= 0 && n >= 0 && k >= 0 && batchCount >= 0);
    REQUIRE(call.name, lda >= max(1, transa == CUBLAS_OP_N ? m : k));
    REQUIRE(call.name, ldb >= max(1, transb == CUBLAS_OP_N ? k : n));
    REQUIRE(call.name, ldc >= max(1, m));
    if (!compute_type_decode(compute, &scale) || !gemm_supports(scale, A.type, B.type, C.type))
        return explain(CUBLAS_STATUS_NOT_SUPPORTED,
                       "%s has no product of types %d and %d into %d, computed as %d", call.name, A.type,
                       B.type, C.type, compute);
    if (scale == CUDA_R_32I && (lda % 4 || ldb % 4))
        return explain(CUBLAS_STATUS_NOT_SUPPORTED, "%s needs lda and ldb to be multiples of 4", call.name);
    if (m == 0 || n == 0 || batchCount == 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(call.name, alpha && beta && C.address);
    scale = type_is_complex(C.type) ? C.type : scale;
    struct matrix c = matrices(C, CUBLAS_OP_N, batch);
    return task_submit(call, &(struct task){matrices(A, transa, batch), matrices(B, transb, batch), c, c,
                                            .alpha = handle_scalar(call.handle, alpha, scale),
                                            .beta = handle_scalar(call.handle, beta, scale), .m = m, .n = n,
                                            .k = k, .batch = batchCount, .kind = TASK_GEMM});
}

#define GEMM_HEAD(integer) \
    cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, integer m, integer n, integer k
#define GEMM(a, b, c, batch, compute) \
    gemm(THIS_CALL, transa, transb, m, n, k, alpha, a, b, beta, c, batch, compute)

#define PLAIN_GEMM(name, integer, T, type)                                                              \
    EXPORT cublasStatus_t name(GEMM_HEAD(integer), const T *alpha, const T *A, integer lda, const T *B, \
                               integer ldb, const T *beta, T *C, integer ldc)                           \
    {                                                                                                   \
        return GEMM(GIVEN(A, type, lda, 0), GIVEN(B, type, ldb, 0), GIVEN(C, type, ldc, 0), ONE, type); \
    }
#define BATCHED_GEMMS(stem, suffix, integer, T, type)                                                        \
    EXPORT cublasStatus_t stem##Batched##suffix(GEMM_HEAD(integer), const T *alpha, const T *const A[],      \
                                                integer lda, const T *const B[], integer ldb, const T *beta, \
                                                T *const C[], integer ldc, integer batchCount)               \
    {                                                                                                        \
        return GEMM(GIVEN(A, type, lda, 0), GIVEN(B, type, ldb, 0), GIVEN(C, type, ldc, 0), POINTERS, type); \
    }                                                                                                        \
    EXPORT cublasStatus_t stem##StridedBatched##suffix(GEMM_HEAD(integer), const T *alpha, const T *A,       \
                                                       integer lda, long long strideA, const T *B,           \
                                                       integer ldb, long long strideB, const T *beta, T *C,  \
                                                       integer ldc, long long strideC, integer batchCount)   \
    {                                                                                                        \
        return GEMM(GIVEN(A, type, lda, strideA), GIVEN(B, type, ldb, strideB),                              \
                    GIVEN(C, type, ldc, strideC), STRIDED, type);                                            \
    }
#define GEMMS(suffix, integer, letter, T, type)                   \
    PLAIN_GEMM(cublas##letter##gemm_v2##suffix, integer, T, type) \
    BATCHED_GEMMS(cublas##letter##gemm, suffix, integer, T, type)
EACH_TYPE(GEMMS)

/* The header declares the routines of half types only to C++. */
#pragma GCC diagnostic ignored "-Wmissing-prototypes"

#define OTHER_GEMMS(suffix, integer, stem, T, type) \
    PLAIN_GEMM(stem##suffix, integer, T, type)      \
    BATCHED_GEMMS(stem, suffix, integer, T, type)
EACH_WIDTH(OTHER_GEMMS, cublasHgemm, uint16_t, CUDA_R_16F)
EACH_WIDTH(OTHER_GEMMS, cublasCgemm3m, cuComplex, CUDA_C_32F)
PLAIN_GEMM(cublasZgemm3m, int, cuDoubleComplex, CUDA_C_64F)
PLAIN_GEMM(cublasZgemm3m_64, int64_t, cuDoubleComplex, CUDA_C_64F)

#define MIXED_GEMM(suffix, integer, stem, T)                                                                \
    cublasStatus_t stem##suffix(GEMM_HEAD(integer), const T *alpha, const void *A, cudaDataType Atype,      \
                                integer lda, const void *B, cudaDataType Btype, integer ldb, const T *beta, \
                                void *C, cudaDataType Ctype, integer ldc)                                   \
    {                                                                                                       \
        if (type_is_complex(Ctype) != (sizeof(T) == sizeof(cuComplex)))                                     \
            return explain(CUBLAS_STATUS_NOT_SUPPORTED, "%s has no result of type %d", __func__, Ctype);    \
        return GEMM(GIVEN(A, Atype, lda, 0), GIVEN(B, Btype, ldb, 0), GIVEN(C, Ctype, ldc, 0), ONE,         \
                    CUDA_R_32F);                                                                            \
    }
EACH_WIDTH(MIXED_GEMM, cublasSgemmEx, float)
EACH_WIDTH(MIXED_GEMM, cublasCgemmEx, cuComplex)
EACH_WIDTH(MIXED_GEMM, cublasCgemm3mEx, cuComplex)

/* Every algorithm is the same one here. */
#define EX_TAIL cublasComputeType_t computeType, __attribute__((unused)) cublasGemmAlgo_t algo
#define EX_GEMMS(suffix, integer, ...)                                                                      \
    cublasStatus_t cublasGemmEx##suffix(GEMM_HEAD(integer), const void *alpha, const void *A,               \
                                        cudaDataType Atype, integer lda, const void *B, cudaDataType Btype, \
                                        integer ldb, const void *beta, void *C, cudaDataType Ctype,         \
                                        integer ldc, EX_TAIL)                                               \
    {                                                                                                       \
        return GEMM(GIVEN(A, Atype, lda, 0), GIVEN(B, Btype, ldb, 0), GIVEN(C, Ctype, ldc, 0), ONE,         \
                    computeType);                                                                           \
    }                                                                                                       \
    cublasStatus_t cublasGemmBatchedEx##suffix(                                                             \
        GEMM_HEAD(integer), const void *alpha, const void *const A[], cudaDataType Atype, integer lda,      \
        const void *const B[], cudaDataType Btype, integer ldb, const void *beta, void *const C[],          \
        cudaDataType Ctype, integer ldc, integer batchCount, EX_TAIL)                                       \
    {                                                                                                       \
        return GEMM(GIVEN(A, Atype, lda, 0), GIVEN(B, Btype, ldb, 0), GIVEN(C, Ctype, ldc, 0), POINTERS,    \
                    computeType);                                                                           \
    }                                                                                                       \
    cublasStatus_t cublasGemmStridedBatchedEx##suffix(                                                      \
        GEMM_HEAD(integer), const void *alpha, const void *A, cudaDataType Atype, integer lda,              \
        long long strideA, const void *B, cudaDataType Btype, integer ldb, long long strideB,               \
        const void *beta, void *C, cudaDataType Ctype, integer ldc, long long strideC, integer batchCount,  \
        EX_TAIL)                                                                                            \
    {                                                                                                       \
        return GEMM(GIVEN(A, Atype, lda, strideA), GIVEN(B, Btype, ldb, strideB),                           \
                    GIVEN(C, Ctype, ldc, strideC), STRIDED, computeType);                                   \
    }
EACH_WIDTH(EX_GEMMS, )

static cublasStatus_t gemv(struct call call, cublasOperation_t trans, int64_t m, int64_t n, const void *alpha,
                           struct given A, struct given x, const void *beta, struct given y,
                           struct batch batch, cudaDataType scale)
{
    NEED_HANDLE(call.handle);
    int64_t lda = A.step, incx = x.step, incy = y.step, batchCount = batch.count;
    REQUIRE(call.name, is_operation(trans));
    REQUIRE(call.name, m >= 0 && n >= 0 && batchCount >= 0);
    REQUIRE(call.name, lda >= max(1, m));
    REQUIRE(call.name, incx != 0 && incy != 0);
    if (m == 0 || n == 0 || batchCount == 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(call.name, alpha && beta);
    if (batch.has_pointers && (incx < 0 || incy < 0))
        return explain(CUBLAS_STATUS_NOT_SUPPORTED, "%s with a negative increment is not simulated",
                       call.name);
    int64_t rows = trans == CUBLAS_OP_N ? m : n, depth = trans == CUBLAS_OP_N ? n : m;
    struct matrix result = vectors(y, rows, batch);
    return task_submit(call, &(struct task){matrices(A, trans, batch), vectors(x, depth, batch), result,
                                            result, .alpha = handle_scalar(call.handle, alpha, scale),
                                            .beta = handle_scalar(call.handle, beta, scale), .m = rows,
                                            .n = 1, .k = depth, .batch = batchCount, .kind = TASK_GEMV});
}

#define GEMV_HEAD(integer, S) \
    cublasHandle_t handle, cublasOperation_t trans, integer m, integer n, const S *alpha
#define GEMV(a, x, y, batch, scale) gemv(THIS_CALL, trans, m, n, alpha, a, x, beta, y, batch, scale)
/* S, In and Out are the types of the scalars, the inputs and the output. */
#define BATCHED_GEMVS(suffix, integer, letters, S, scale, In, in, Out, out)                                \
    EXPORT cublasStatus_t cublas##letters##gemvBatched##suffix(                                            \
        GEMV_HEAD(integer, S), const In *const A[], integer lda, const In *const x[], integer incx,        \
        const S *beta, Out *const y[], integer incy, integer batchCount)                                   \
    {                                                                                                      \
        return GEMV(GIVEN(A, in, lda, 0), GIVEN(x, in, incx, 0), GIVEN(y, out, incy, 0), POINTERS, scale); \
    }                                                                                                      \
    EXPORT cublasStatus_t cublas##letters##gemvStridedBatched##suffix(                                     \
        GEMV_HEAD(integer, S), const In *A, integer lda, long long strideA, const In *x, integer incx,     \
        long long stridex, const S *beta, Out *y, integer incy, long long stridey, integer batchCount)     \
    {                                                                                                      \
        return GEMV(GIVEN(A, in, lda, strideA), GIVEN(x, in, incx, stridex), GIVEN(y, out, incy, stridey), \
                    STRIDED, scale);                                                                       \
    }
#define GEMVS(suffix, integer, letter, T, type)                                                           \
    cublasStatus_t cublas##letter##gemv_v2##suffix(GEMV_HEAD(integer, T), const T *A, integer lda,        \
                                                   const T *x, integer incx, const T *beta, T *y,         \
                                                   integer incy)                                          \
    {                                                                                                     \
        return GEMV(GIVEN(A, type, lda, 0), GIVEN(x, type, incx, 0), GIVEN(y, type, incy, 0), ONE, type); \
    }                                                                                                     \
    BATCHED_GEMVS(suffix, integer, letter, T, type, T, type, T, type)
EACH_TYPE(GEMVS)
EACH_WIDTH(BATCHED_GEMVS, HSH, float, CUDA_R_32F, void, CUDA_R_16F, void, CUDA_R_16F)
EACH_WIDTH(BATCHED_GEMVS, HSS, float, CUDA_R_32F, void, CUDA_R_16F, void, CUDA_R_32F)
EACH_WIDTH(BATCHED_GEMVS, TST, float, CUDA_R_32F, void, CUDA_R_16BF, void, CUDA_R_16BF)
EACH_WIDTH(BATCHED_GEMVS, TSS, float, CUDA_R_32F, void, CUDA_R_16BF, void, CUDA_R_32F)

static cublasStatus_t ger(struct call call, int64_t m, int64_t n, const void *alpha, const void *x,
                          int64_t incx, const void *y, int64_t incy, void *A, int64_t lda, cudaDataType type,
                          bool conjugates)
{
    NEED_HANDLE(call.handle);
    REQUIRE(call.name, m >= 0 && n >= 0);
    REQUIRE(call.name, incx != 0 && incy != 0);
    REQUIRE(call.name, lda >= max(1, m));
    if (m == 0 || n == 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(call.name, alpha);
    struct matrix row = vector_of(y, type, n, incy), result = matrix_of(A, type, lda, CUBLAS_OP_N);
    row.column_stride = incy;
    row.is_conjugated = conjugates;
    return task_submit(call, &(struct task){vector_of(x, type, m, incx), row, result, result,
                                            .alpha = handle_scalar(call.handle, alpha, type), .beta.value = 1,
                                            .m = m, .n = n, .k = 1, .batch = 1, .kind = TASK_GER});
}

#define GER(name, integer, T, type, conjugates)                                                  \
    cublasStatus_t name(cublasHandle_t handle, integer m, integer n, const T *alpha, const T *x, \
                        integer incx, const T *y, integer incy, T *A, integer lda)               \
    {                                                                                            \
        return ger(THIS_CALL, m, n, alpha, x, incx, y, incy, A, lda, type, conjugates);          \
    }
#define REAL_GER(suffix, integer, letter, T, type) \
    GER(cublas##letter##ger_v2##suffix, integer, T, type, false)
#define COMPLEX_GERS(suffix, integer, letter, T, type)            \
    GER(cublas##letter##geru_v2##suffix, integer, T, type, false) \
    GER(cublas##letter##gerc_v2##suffix, integer, T, type, true)
EACH_REAL(REAL_GER)
EACH_COMPLEX(COMPLEX_GERS)

static cublasStatus_t geam(struct call call, cublasOperation_t transa, cublasOperation_t transb, int64_t m,
                           int64_t n, const void *alpha, const void *A, int64_t lda, const void *beta,
                           const void *B, int64_t ldb, void *C, int64_t ldc, cudaDataType type)
{
    NEED_HANDLE(call.handle);
    REQUIRE(call.name, is_operation(transa) && is_operation(transb));
    REQUIRE(call.name, m >= 0 && n >= 0);
    REQUIRE(call.name, lda >= max(1, transa == CUBLAS_OP_N ? m : n));
    REQUIRE(call.name, ldb >= max(1, transb == CUBLAS_OP_N ? m : n));
    REQUIRE(call.name, ldc >= max(1, m));
    if (m == 0 || n == 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(call.name, A != C || (transa == CUBLAS_OP_N && lda == ldc));
    REQUIRE(call.name, B != C || (transb == CUBLAS_OP_N && ldb == ldc));
    REQUIRE(call.name, alpha && beta);
    return task_submit(call, &(struct task){matrix_of(A, type, lda, transa), matrix_of(B, type, ldb, transb),
                                            .d = matrix_of(C, type, ldc, CUBLAS_OP_N),
                                            .alpha = handle_scalar(call.handle, alpha, type),
                                            .beta = handle_scalar(call.handle, beta, type), .m = m, .n = n,
                                            .batch = 1, .kind = TASK_GEAM});
}

#define GEAM(suffix, integer, letter, T, type)                                                              \
    cublasStatus_t cublas##letter##geam##suffix(                                                            \
        cublasHandle_t handle, cublasOperation_t transa, cublasOperation_t transb, integer m, integer n,    \
        const T *alpha, const T *A, integer lda, const T *beta, const T *B, integer ldb, T *C, integer ldc) \
    {                                                                                                       \
        return geam(THIS_CALL, transa, transb, m, n, alpha, A, lda, beta, B, ldb, C, ldc, type);            \
    }
EACH_TYPE(GEAM)
