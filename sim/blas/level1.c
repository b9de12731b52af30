/* Level 1: the routines of vectors. */
#include "sim/blas/blas.h"

#define X_AND_Y(xType, yType) vector_of(x, xType, n, incx), vector_of(y, yType, n, incy)

static bool is_floating(cudaDataType type)
{
    cudaDataType part = type_real_part(type);
    return part == CUDA_R_16F || part == CUDA_R_16BF || part == CUDA_R_32F || part == CUDA_R_64F;
}

/* Half types are computed in single precision. */
static cudaDataType execution_type(cudaDataType type)
{
    return type == CUDA_R_16F || type == CUDA_R_16BF ? CUDA_R_32F : type;
}

static cublasStatus_t check(struct call call, struct matrix x, struct matrix y, bool are_others_listed)
{
    NEED_HANDLE(call.handle);
    return is_floating(x.type) && x.type == y.type && are_others_listed
               ? CUBLAS_STATUS_SUCCESS
               : explain(CUBLAS_STATUS_NOT_SUPPORTED, "%s does not take this mix of types", call.name);
}

static cublasStatus_t submit(struct call call, enum task_kind kind, int64_t n, struct task *task)
{
    task->kind = kind;
    task->m = n;
    task->n = task->batch = 1;
    return task_submit(call, task);
}

static cublasStatus_t axpy(struct call call, int64_t n, const void *alpha, cudaDataType scale,
                           struct matrix x, struct matrix y)
{
    TRY(check(call, x, y, scale == execution_type(x.type)));
    if (n <= 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(call.name, alpha);
    return submit(
        call, TASK_AXPY, n,
        &(struct task){x, y, .d = y, .alpha = handle_scalar(call.handle, alpha, scale), .beta.value = 1});
}

static cublasStatus_t scal(struct call call, int64_t n, const void *alpha, cudaDataType scale,
                           struct matrix x)
{
    TRY(check(call, x, x, scale == execution_type(x.type) || scale == type_real_part(x.type)));
    if (n <= 0 || x.row_stride <= 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(call.name, alpha);
    return submit(call, TASK_SCAL, n,
                  &(struct task){x, .d = x, .alpha = handle_scalar(call.handle, alpha, scale)});
}

static cublasStatus_t move(struct call call, enum task_kind kind, int64_t n, struct matrix x, struct matrix y)
{
    TRY(check(call, x, y, true));
    return n <= 0 ? CUBLAS_STATUS_SUCCESS : submit(call, kind, n, &(struct task){.a = x, .b = y});
}

/* A product of one row and one column. */
static cublasStatus_t dot(struct call call, int64_t n, struct matrix x, struct matrix y, void *result,
                          cudaDataType type, bool conjugates)
{
    TRY(check(call, x, y, type == x.type || type == execution_type(x.type)));
    REQUIRE(call.name, result);
    x.column_stride = x.row_stride;
    x.is_conjugated = conjugates;
    return submit(call, TASK_DOT, 1,
                  &(struct task){x, y, .d = handle_result(call.handle, result, type), .alpha.value = 1,
                                 .k = n > 0 ? n : 0});
}

static cublasStatus_t reduce(struct call call, enum task_kind kind, int64_t n, struct matrix x, void *result,
                             cudaDataType type)
{
    bool is_index = kind == TASK_AMAX || kind == TASK_AMIN;
    TRY(check(call, x, x, is_index || type == type_real_part(x.type) || type == execution_type(x.type)));
    REQUIRE(call.name, result);
    return submit(call, kind, n > 0 && x.row_stride > 0 ? n : 0,
                  &(struct task){x, .d = handle_result(call.handle, result, type)});
}

static cublasStatus_t rot(struct call call, int64_t n, struct matrix x, struct matrix y, const void *c,
                          const void *s, cudaDataType type)
{
    TRY(check(call, x, y, type == x.type || type == type_real_part(x.type)));
    if (n <= 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(call.name, c && s);
    return submit(call, TASK_ROT, n,
                  &(struct task){x, y, .alpha = handle_scalar(call.handle, c, type_real_part(type)),
                                 .beta = handle_scalar(call.handle, s, type)});
}

static cublasStatus_t rotm(struct call call, int64_t n, struct matrix x, struct matrix y, const void *param,
                           cudaDataType type)
{
    TRY(check(call, x, y, type == x.type && !type_is_complex(type)));
    if (n <= 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(call.name, param);
    return submit(call, TASK_ROTM, n, &(struct task){x, y, .c = handle_result(call.handle, param, type)});
}

static cublasStatus_t rotg(struct call call, void *a, void *b, void *c, void *s, cudaDataType type)
{
    NEED_HANDLE(call.handle);
    REQUIRE(call.name, a && b && c && s);
    cublasHandle_t handle = call.handle;
    return submit(call, TASK_ROTG, 1,
                  &(struct task){handle_result(handle, a, type), handle_result(handle, b, type),
                                 handle_result(handle, c, type_real_part(type)),
                                 .d = handle_result(handle, s, type)});
}

static cublasStatus_t rotmg(struct call call, void *d1, void *d2, void *x1, const void *y1, void *param,
                            cudaDataType type)
{
    NEED_HANDLE(call.handle);
    REQUIRE(call.name, d1 && d2 && x1 && y1 && param);
    cublasHandle_t handle = call.handle;
    return submit(call, TASK_ROTMG, 1,
                  &(struct task){handle_result(handle, d1, type), handle_result(handle, d2, type),
                                 handle_result(handle, x1, type), handle_result(handle, y1, type),
                                 .e = handle_result(handle, param, type)});
}

#define INDEX_TYPE (sizeof *result == sizeof(int) ? CUDA_R_32I : CUDA_R_64I)

#define SCAL(name, integer, S, scale, T, type)                                                \
    cublasStatus_t name(cublasHandle_t handle, integer n, const S *alpha, T *x, integer incx) \
    {                                                                                         \
        return scal(THIS_CALL, n, alpha, scale, vector_of(x, type, n, incx));                 \
    }
#define DOT(name, integer, T, type, conjugates)                                                 \
    cublasStatus_t name(cublasHandle_t handle, integer n, const T *x, integer incx, const T *y, \
                        integer incy, T *result)                                                \
    {                                                                                           \
        return dot(THIS_CALL, n, X_AND_Y(type, type), result, type, conjugates);                \
    }
#define REDUCE(name, kind, integer, T, type, R, result_type)                                   \
    cublasStatus_t name(cublasHandle_t handle, integer n, const T *x, integer incx, R *result) \
    {                                                                                          \
        return reduce(THIS_CALL, kind, n, vector_of(x, type, n, incx), result, result_type);   \
    }
#define ROT(name, integer, T, type, R, S, sine_type)                                              \
    cublasStatus_t name(cublasHandle_t handle, integer n, T *x, integer incx, T *y, integer incy, \
                        const R *c, const S *s)                                                   \
    {                                                                                             \
        return rot(THIS_CALL, n, X_AND_Y(type, type), c, s, sine_type);                           \
    }

/* R is the real type, and `norm` the letters that asum and nrm2 have. */
#define COMMON(suffix, integer, letter, lower, norm, T, type, R)                                         \
    cublasStatus_t cublas##letter##axpy_v2##suffix(cublasHandle_t handle, integer n, const T *alpha,     \
                                                   const T *x, integer incx, T *y, integer incy)         \
    {                                                                                                    \
        return axpy(THIS_CALL, n, alpha, type, X_AND_Y(type, type));                                     \
    }                                                                                                    \
    cublasStatus_t cublas##letter##copy_v2##suffix(cublasHandle_t handle, integer n, const T *x,         \
                                                   integer incx, T *y, integer incy)                     \
    {                                                                                                    \
        return move(THIS_CALL, TASK_COPY, n, X_AND_Y(type, type));                                       \
    }                                                                                                    \
    cublasStatus_t cublas##letter##swap_v2##suffix(cublasHandle_t handle, integer n, T *x, integer incx, \
                                                   T *y, integer incy)                                   \
    {                                                                                                    \
        return move(THIS_CALL, TASK_SWAP, n, X_AND_Y(type, type));                                       \
    }                                                                                                    \
    SCAL(cublas##letter##scal_v2##suffix, integer, T, type, T, type)                                     \
    ROT(cublas##letter##rot_v2##suffix, integer, T, type, R, T, type)                                    \
    REDUCE(cublas##norm##asum_v2##suffix, TASK_ASUM, integer, T, type, R, type_real_part(type))          \
    REDUCE(cublas##norm##nrm2_v2##suffix, TASK_NRM2, integer, T, type, R, type_real_part(type))          \
    REDUCE(cublasI##lower##amax_v2##suffix, TASK_AMAX, integer, T, type, integer, INDEX_TYPE)            \
    REDUCE(cublasI##lower##amin_v2##suffix, TASK_AMIN, integer, T, type, integer, INDEX_TYPE)
EACH_WIDTH(COMMON, S, s, S, float, CUDA_R_32F, float)
EACH_WIDTH(COMMON, D, d, D, double, CUDA_R_64F, double)
EACH_WIDTH(COMMON, C, c, Sc, cuComplex, CUDA_C_32F, float)
EACH_WIDTH(COMMON, Z, z, Dz, cuDoubleComplex, CUDA_C_64F, double)

#define OF_REALS(suffix, integer, letter, T, type)                                                       \
    DOT(cublas##letter##dot_v2##suffix, integer, T, type, false)                                         \
    cublasStatus_t cublas##letter##rotm_v2##suffix(cublasHandle_t handle, integer n, T *x, integer incx, \
                                                   T *y, integer incy, const T *param)                   \
    {                                                                                                    \
        return rotm(THIS_CALL, n, X_AND_Y(type, type), param, type);                                     \
    }
EACH_REAL(OF_REALS)

#define OF_COMPLEXES(suffix, integer, letter, by_real, T, type, R)                    \
    DOT(cublas##letter##dotu_v2##suffix, integer, T, type, false)                     \
    DOT(cublas##letter##dotc_v2##suffix, integer, T, type, true)                      \
    SCAL(cublas##by_real##scal_v2##suffix, integer, R, type_real_part(type), T, type) \
    ROT(cublas##by_real##rot_v2##suffix, integer, T, type, R, R, type_real_part(type))
EACH_WIDTH(OF_COMPLEXES, C, Cs, cuComplex, CUDA_C_32F, float)
EACH_WIDTH(OF_COMPLEXES, Z, Zd, cuDoubleComplex, CUDA_C_64F, double)

#define ROTG(letter, T, type, R)                                                          \
    cublasStatus_t cublas##letter##rotg_v2(cublasHandle_t handle, T *a, T *b, R *c, T *s) \
    {                                                                                     \
        return rotg(THIS_CALL, a, b, c, s, type);                                         \
    }
#define ROTMG(letter, T, type)                                                                       \
    cublasStatus_t cublas##letter##rotmg_v2(cublasHandle_t handle, T *d1, T *d2, T *x1, const T *y1, \
                                            T *param)                                                \
    {                                                                                                \
        return rotmg(THIS_CALL, d1, d2, x1, y1, param, type);                                        \
    }
ROTG(S, float, CUDA_R_32F, float)
ROTG(D, double, CUDA_R_64F, double)
ROTG(C, cuComplex, CUDA_C_32F, float)
ROTG(Z, cuDoubleComplex, CUDA_C_64F, double)
ROTMG(S, float, CUDA_R_32F)
ROTMG(D, double, CUDA_R_64F)

/* The execution type changes nothing, since all is computed in double precision. */
#define EXECUTION __attribute__((unused)) cudaDataType executionType
#define EX_X(integer, qualifier) qualifier void *x, cudaDataType xType, integer incx
#define EX_Y(integer, qualifier) qualifier void *y, cudaDataType yType, integer incy
#define EX_DOT(name, integer, conjugates)                                                             \
    cublasStatus_t name(cublasHandle_t handle, integer n, EX_X(integer, const), EX_Y(integer, const), \
                        void *result, cudaDataType resultType, EXECUTION)                             \
    {                                                                                                 \
        return dot(THIS_CALL, n, X_AND_Y(xType, yType), result, resultType, conjugates);              \
    }
#define EX_NORM(name, integer, kind)                                                          \
    cublasStatus_t name(cublasHandle_t handle, integer n, EX_X(integer, const), void *result, \
                        cudaDataType resultType, EXECUTION)                                   \
    {                                                                                         \
        return reduce(THIS_CALL, kind, n, vector_of(x, xType, n, incx), result, resultType);  \
    }
#define EX_INDEX(name, integer, kind)                                                            \
    cublasStatus_t name(cublasHandle_t handle, integer n, EX_X(integer, const), integer *result) \
    {                                                                                            \
        return reduce(THIS_CALL, kind, n, vector_of(x, xType, n, incx), result, INDEX_TYPE);     \
    }
#define EX_MOVE(name, integer, kind, qualifier)                                                      \
    cublasStatus_t name(cublasHandle_t handle, integer n, EX_X(integer, qualifier), EX_Y(integer, )) \
    {                                                                                                \
        return move(THIS_CALL, kind, n, X_AND_Y(xType, yType));                                      \
    }
#define EX_ROUTINES(suffix, integer, ...)                                                                   \
    cublasStatus_t cublasAxpyEx##suffix(cublasHandle_t handle, integer n, const void *alpha,                \
                                        cudaDataType alphaType, EX_X(integer, const), EX_Y(integer, ),      \
                                        EXECUTION)                                                          \
    {                                                                                                       \
        return axpy(THIS_CALL, n, alpha, alphaType, X_AND_Y(xType, yType));                                 \
    }                                                                                                       \
    cublasStatus_t cublasScalEx##suffix(cublasHandle_t handle, integer n, const void *alpha,                \
                                        cudaDataType alphaType, EX_X(integer, ), EXECUTION)                 \
    {                                                                                                       \
        return scal(THIS_CALL, n, alpha, alphaType, vector_of(x, xType, n, incx));                          \
    }                                                                                                       \
    cublasStatus_t cublasRotEx##suffix(cublasHandle_t handle, integer n, EX_X(integer, ), EX_Y(integer, ),  \
                                       const void *c, const void *s, cudaDataType csType, EXECUTION)        \
    {                                                                                                       \
        return rot(THIS_CALL, n, X_AND_Y(xType, yType), c, s, csType);                                      \
    }                                                                                                       \
    cublasStatus_t cublasRotmEx##suffix(cublasHandle_t handle, integer n, EX_X(integer, ), EX_Y(integer, ), \
                                        const void *param, cudaDataType paramType, EXECUTION)               \
    {                                                                                                       \
        return rotm(THIS_CALL, n, X_AND_Y(xType, yType), param, paramType);                                 \
    }                                                                                                       \
    EX_DOT(cublasDotEx##suffix, integer, false)                                                             \
    EX_DOT(cublasDotcEx##suffix, integer, true)                                                             \
    EX_NORM(cublasAsumEx##suffix, integer, TASK_ASUM)                                                       \
    EX_NORM(cublasNrm2Ex##suffix, integer, TASK_NRM2)                                                       \
    EX_INDEX(cublasIamaxEx##suffix, integer, TASK_AMAX)                                                     \
    EX_INDEX(cublasIaminEx##suffix, integer, TASK_AMIN)                                                     \
    EX_MOVE(cublasCopyEx##suffix, integer, TASK_COPY, const)                                                \
    EX_MOVE(cublasSwapEx##suffix, integer, TASK_SWAP, )
EACH_WIDTH(EX_ROUTINES, )
