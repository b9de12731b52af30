/* Handles and their modes, versions, the names of statuses, and copies of vectors and matrices. */
#include "sim/blas/blas.h"

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle)
{
    REQUIRE(__func__, handle);
    TRY(enter_context());
    *handle = calloc(1, sizeof **handle);
    return *handle ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

/* The manual says that it synchronises the device. */
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle)
{
    NEED_HANDLE(handle);
    cuCtxSynchronize();
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

/* A cuBLAS handle also serves as one of these. */
cublasStatus_t cublasLtCreate(cublasLtHandle_t *lightHandle)
{
    return cublasCreate_v2((cublasHandle_t *)lightHandle);
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t lightHandle)
{
    return cublasDestroy_v2((cublasHandle_t)lightHandle);
}

#define MODE(name, type, field, is_valid)                              \
    cublasStatus_t cublasSet##name(cublasHandle_t handle, type value)  \
    {                                                                  \
        NEED_HANDLE(handle);                                           \
        REQUIRE(__func__, is_valid);                                   \
        handle->field = value;                                         \
        return CUBLAS_STATUS_SUCCESS;                                  \
    }                                                                  \
    cublasStatus_t cublasGet##name(cublasHandle_t handle, type *value) \
    {                                                                  \
        NEED_HANDLE(handle);                                           \
        REQUIRE(__func__, value);                                      \
        *value = handle->field;                                        \
        return CUBLAS_STATUS_SUCCESS;                                  \
    }
MODE(Stream_v2, cudaStream_t, stream, true)
MODE(PointerMode_v2, cublasPointerMode_t, pointer_mode, (unsigned)value <= CUBLAS_POINTER_MODE_DEVICE)
MODE(AtomicsMode, cublasAtomicsMode_t, atomics_mode, (unsigned)value <= CUBLAS_ATOMICS_ALLOWED)
MODE(MathMode, cublasMath_t, math_mode,
     (unsigned)value < 2 * CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION)
MODE(EmulationStrategy, cublasEmulationStrategy_t, emulation,
     (unsigned)value <= CUBLAS_EMULATION_STRATEGY_EAGER)
MODE(SmCountTarget, int, sm_count_target, value >= 0)

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t workspaceSizeInBytes)
{
    (void)workspaceSizeInBytes;
    NEED_HANDLE(handle);
    REQUIRE(__func__, (uintptr_t)workspace % 256 == 0);
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetVersion_v2(cublasHandle_t handle, int *version)
{
    (void)handle;
    REQUIRE(__func__, version);
    *version = CUBLAS_VERSION;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetProperty(libraryPropertyType type, int *value)
{
    REQUIRE(__func__, value && (unsigned)type <= PATCH_LEVEL);
    *value = (int[]){CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH}[type];
    return CUBLAS_STATUS_SUCCESS;
}

size_t cublasLtGetVersion(void)
{
    return CUBLAS_VERSION;
}

size_t cublasGetCudartVersion(void)
{
    return CUDA_VERSION;
}

static const struct status {
    cublasStatus_t code;
    const char *name, *text;
} * find_status(cublasStatus_t code)
{
#define STATUS(name, text)                                 \
    {                                                      \
        CUBLAS_STATUS_##name, "CUBLAS_STATUS_" #name, text \
    }
    static const struct status statuses[] = {
        STATUS(SUCCESS, "success"),
        STATUS(NOT_INITIALIZED, "the library was not initialized"),
        STATUS(ALLOC_FAILED, "an allocation failed"),
        STATUS(INVALID_VALUE, "an argument has an invalid value"),
        STATUS(ARCH_MISMATCH, "the device lacks a feature"),
        STATUS(MAPPING_ERROR, "an access to device memory failed"),
        STATUS(EXECUTION_FAILED, "the function failed to run on the device"),
        STATUS(INTERNAL_ERROR, "an internal operation failed"),
        STATUS(NOT_SUPPORTED, "the function is not supported"),
        STATUS(LICENSE_ERROR, "a license is missing"),
    };
    static const struct status unknown = {.name = "<unknown>", .text = "<unknown>"};
    for (size_t i = 0; i < COUNT_OF(statuses); i++)
        if (statuses[i].code == code)
            return &statuses[i];
    return &unknown;
}

const char *cublasGetStatusName(cublasStatus_t status)
{
    return find_status(status)->name;
}

const char *cublasGetStatusString(cublasStatus_t status)
{
    return find_status(status)->text;
}

#define ALIAS(name) __typeof__(cublas##name) cublasLt##name __attribute__((alias("cublas" #name)));
ALIAS(GetProperty)
ALIAS(GetCudartVersion)
ALIAS(GetStatusName)
ALIAS(GetStatusString)

/* `stream` is NULL for a copy that waits. */
static cublasStatus_t copy_matrix(const char *name, int64_t rows, int64_t cols, int64_t elemSize,
                                  const void *A, int64_t lda, void *B, int64_t ldb,
                                  const cudaStream_t *stream)
{
    REQUIRE(name, rows >= 0 && cols >= 0);
    REQUIRE(name, elemSize > 0 && lda > 0 && ldb > 0);
    TRY(enter_context());
    if (rows == 0 || cols == 0)
        return CUBLAS_STATUS_SUCCESS;
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = (uintptr_t)A,
                          .srcPitch = (cols > 1 ? lda : rows) * elemSize,
                          .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .dstDevice = (uintptr_t)B,
                          .dstPitch = (cols > 1 ? ldb : rows) * elemSize,
                          .WidthInBytes = rows * elemSize,
                          .Height = cols};
    CUresult result;
    if (copy.srcPitch == copy.WidthInBytes && copy.dstPitch == copy.WidthInBytes)
        result = stream ? cuMemcpyAsync(copy.dstDevice, copy.srcDevice, copy.WidthInBytes * cols, *stream)
                        : cuMemcpy(copy.dstDevice, copy.srcDevice, copy.WidthInBytes * cols);
    else
        result = stream ? cuMemcpy2DAsync(&copy, *stream) : cuMemcpy2DUnaligned(&copy);
    return result ? CUBLAS_STATUS_MAPPING_ERROR : CUBLAS_STATUS_SUCCESS;
}

#define COPIES(suffix, integer, verb)                                                                      \
    cublasStatus_t cublas##verb##Vector##suffix(integer n, integer size, const void *x, integer incx,      \
                                                void *y, integer incy)                                     \
    {                                                                                                      \
        return copy_matrix(__func__, 1, n, size, x, incx, y, incy, NULL);                                  \
    }                                                                                                      \
    cublasStatus_t cublas##verb##VectorAsync##suffix(integer n, integer size, const void *x, integer incx, \
                                                     void *y, integer incy, cudaStream_t stream)           \
    {                                                                                                      \
        return copy_matrix(__func__, 1, n, size, x, incx, y, incy, &stream);                               \
    }                                                                                                      \
    cublasStatus_t cublas##verb##Matrix##suffix(integer rows, integer cols, integer size, const void *A,   \
                                                integer lda, void *B, integer ldb)                         \
    {                                                                                                      \
        return copy_matrix(__func__, rows, cols, size, A, lda, B, ldb, NULL);                              \
    }                                                                                                      \
    cublasStatus_t cublas##verb##MatrixAsync##suffix(integer rows, integer cols, integer size,             \
                                                     const void *A, integer lda, void *B, integer ldb,     \
                                                     cudaStream_t stream)                                  \
    {                                                                                                      \
        return copy_matrix(__func__, rows, cols, size, A, lda, B, ldb, &stream);                           \
    }
EACH_WIDTH(COPIES, Set)
EACH_WIDTH(COPIES, Get)
