/* cuBLASLt's product and transform, and its one algorithm. */
#include "sim/blas/lt.h"

#define UNUSED __attribute__((unused))
#define SIMULATED(name, condition, what)                                                            \
    do {                                                                                            \
        if (!(condition))                                                                           \
            return explain(CUBLAS_STATUS_NOT_SUPPORTED, "%s with %s is not simulated", name, what); \
    } while (0)

/* A layout's matrix after its operation. The address is filled in later. */
struct shaped {
    struct matrix operand;
    int64_t rows, cols, batch;
};

static cublasStatus_t shape(const char *name, cublasLtMatrixLayout_t descriptor, cublasOperation_t operation,
                            struct shaped *out)
{
    const struct layout *layout = (const struct layout *)descriptor;
    REQUIRE(name, layout && is_operation(operation));
    SIMULATED(name, layout->order == CUBLASLT_ORDER_COL || layout->order == CUBLASLT_ORDER_ROW,
              "a tiled order");
    SIMULATED(name, layout->plane_offset == 0, "planar complex matrices");
    SIMULATED(name, type_size(layout->type), "this data type");
    int64_t rows = (int64_t)layout->rows, cols = (int64_t)layout->cols, ld = layout->ld;
    bool by_rows = layout->order == CUBLASLT_ORDER_ROW, is_transposed = operation != CUBLAS_OP_N;
    REQUIRE(name, rows >= 0 && cols >= 0 && layout->batch_count > 0);
    REQUIRE(name, ld == 0 || ld >= (by_rows ? cols : rows));
    *out = (struct shaped){matrix_of(NULL, layout->type, ld, by_rows != is_transposed),
                           is_transposed ? cols : rows, is_transposed ? rows : cols, layout->batch_count};
    out->operand.is_conjugated = operation == CUBLAS_OP_C;
    out->operand.batch_stride = layout->batch_count > 1 ? layout->batch_offset : 0;
    out->operand.is_pointer_array = layout->batch_mode == CUBLASLT_BATCH_MODE_POINTER_ARRAY;
    return CUBLAS_STATUS_SUCCESS;
}

static bool is_fp8(cudaDataType type)
{
    return type == CUDA_R_8F_E4M3 || type == CUDA_R_8F_E5M2;
}

static bool supports_types(const struct matmul *matmul, const struct task *task)
{
    cudaDataType compute, scale = matmul->scale_type;
    cudaDataType a = task->a.type, b = task->b.type, c = task->c.type, d = task->d.type;
    if (!compute_type_decode(matmul->compute_type, &compute))
        return false;
    if (is_fp8(a) && is_fp8(b))
        return compute == CUDA_R_32F && scale == CUDA_R_32F && (a == CUDA_R_8F_E4M3 || b == CUDA_R_8F_E4M3) &&
               (c == CUDA_R_16BF || c == CUDA_R_16F || c == CUDA_R_32F) && (d == c || is_fp8(d));
    if (compute == CUDA_R_32I && scale == CUDA_R_32F)
        return a == CUDA_R_8I && b == a && c == a && d == a;
    return gemm_supports(compute, a, b, c) && d == c && scale == (type_is_complex(c) ? c : compute);
}

static struct matrix optional_float(const void *address)
{
    return address ? vector_of(address, CUDA_R_32F, 1, 0) : (struct matrix){0};
}

static cublasStatus_t plan_scales(const char *name, const struct matmul *matmul, struct task *task)
{
    SIMULATED(name,
              !(matmul->a_scale_mode | matmul->b_scale_mode | matmul->c_scale_mode | matmul->d_scale_mode |
                matmul->aux_scale_mode) &&
                  !matmul->d_out_scale,
              "block or vector scaling");
    bool has_scales = matmul->a_scale || matmul->b_scale || matmul->c_scale || matmul->d_scale ||
                      matmul->aux_scale || matmul->d_amax || matmul->aux_amax;
    REQUIRE(name, !has_scales || is_fp8(task->a.type));
    struct epilogue *epilogue = &task->epilogue;
    epilogue->a_scale = optional_float(matmul->a_scale);
    epilogue->b_scale = optional_float(matmul->b_scale);
    epilogue->c_scale = optional_float(matmul->c_scale);
    epilogue->d_scale = optional_float(is_fp8(task->d.type) ? matmul->d_scale : NULL);
    epilogue->aux_scale = optional_float(matmul->aux_scale);
    epilogue->d_amax = optional_float(matmul->d_amax);
    epilogue->aux_amax = optional_float(matmul->aux_amax);
    return CUBLAS_STATUS_SUCCESS;
}

static const struct epilogue_row {
    cublasLtEpilogue_t code;
    enum activation activation;
    enum bias_use bias_use;
    bool has_aux;
} epilogues[] = {
    {CUBLASLT_EPILOGUE_DEFAULT, ACTIVATION_NONE, BIAS_NONE, false},
    {CUBLASLT_EPILOGUE_BIAS, ACTIVATION_NONE, BIAS_ADDED, false},
    {CUBLASLT_EPILOGUE_RELU, ACTIVATION_RELU, BIAS_NONE, false},
    {CUBLASLT_EPILOGUE_RELU_AUX, ACTIVATION_RELU, BIAS_NONE, true},
    {CUBLASLT_EPILOGUE_RELU_BIAS, ACTIVATION_RELU, BIAS_ADDED, false},
    {CUBLASLT_EPILOGUE_RELU_AUX_BIAS, ACTIVATION_RELU, BIAS_ADDED, true},
    {CUBLASLT_EPILOGUE_DRELU, ACTIVATION_DRELU, BIAS_NONE, true},
    {CUBLASLT_EPILOGUE_DRELU_BGRAD, ACTIVATION_DRELU, BIAS_SUMS_D, true},
    {CUBLASLT_EPILOGUE_GELU, ACTIVATION_GELU, BIAS_NONE, false},
    {CUBLASLT_EPILOGUE_GELU_AUX, ACTIVATION_GELU, BIAS_NONE, true},
    {CUBLASLT_EPILOGUE_GELU_BIAS, ACTIVATION_GELU, BIAS_ADDED, false},
    {CUBLASLT_EPILOGUE_GELU_AUX_BIAS, ACTIVATION_GELU, BIAS_ADDED, true},
    {CUBLASLT_EPILOGUE_DGELU, ACTIVATION_DGELU, BIAS_NONE, true},
    {CUBLASLT_EPILOGUE_DGELU_BGRAD, ACTIVATION_DGELU, BIAS_SUMS_D, true},
    {CUBLASLT_EPILOGUE_BGRADA, ACTIVATION_NONE, BIAS_SUMS_A, false},
    {CUBLASLT_EPILOGUE_BGRADB, ACTIVATION_NONE, BIAS_SUMS_B, false},
};

static cudaDataType default_bias_type(const struct task *task)
{
    if (is_fp8(task->a.type))
        return task->c.type == CUDA_R_16F ? CUDA_R_16F : CUDA_R_16BF;
    return task->d.type == CUDA_R_8I ? CUDA_R_32F : task->d.type;
}

static cublasStatus_t plan_aux(const char *name, const struct matmul *matmul, struct task *task)
{
    enum activation activation = task->epilogue.activation;
    bool is_bits = activation == ACTIVATION_RELU || activation == ACTIVATION_DRELU;
    int64_t aux_ld = matmul->aux_ld, per_element = is_bits ? 8 : 1, multiple = is_bits ? 128 : 8;
    cudaDataType type = is_bits                              ? CUDA_R_8U
                        : matmul->aux_type == TYPE_OF_OUTPUT ? task->d.type
                                                             : (cudaDataType)matmul->aux_type;
    REQUIRE(name, aux_ld >= task->m && aux_ld % multiple == 0);
    REQUIRE(name, matmul->aux_batch_stride % multiple == 0 && type_size(type));
    task->epilogue.aux = matrix_of(matmul->aux, type, aux_ld / per_element, CUBLAS_OP_N);
    task->epilogue.aux.batch_stride = matmul->aux_batch_stride / per_element;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t plan_epilogue(const char *name, const struct matmul *matmul, struct task *task)
{
    const struct epilogue_row *row = epilogues;
    while (row < epilogues + COUNT_OF(epilogues) && row->code != matmul->epilogue)
        row++;
    bool is_known_epilogue = row < epilogues + COUNT_OF(epilogues);
    REQUIRE(name, is_known_epilogue);
    SIMULATED(name, row == epilogues || !type_is_complex(task->d.type), "an epilogue on complex numbers");
    task->epilogue.activation = row->activation;
    task->epilogue.bias_use = row->bias_use;
    if (row->bias_use != BIAS_NONE) {
        cudaDataType bias_type =
            matmul->bias_type == TYPE_OF_OUTPUT ? default_bias_type(task) : (cudaDataType)matmul->bias_type;
        REQUIRE(name, type_size(bias_type));
        task->epilogue.bias = vector_of(matmul->bias, bias_type, 1, 1);
        task->epilogue.bias.batch_stride = matmul->bias_batch_stride;
    }
    return row->has_aux ? plan_aux(name, matmul, task) : CUBLAS_STATUS_SUCCESS;
}

/* All of the task but its matrices' addresses and its scalars. */
static cublasStatus_t plan(const char *name, cublasLtHandle_t handle, cublasLtMatmulDesc_t descriptor,
                           const cublasLtMatrixLayout_t layouts[4], struct task *task)
{
    NEED_HANDLE(handle);
    const struct matmul *matmul = (const struct matmul *)descriptor;
    REQUIRE(name, matmul);
    struct shaped A = {0}, B = {0}, C = {0}, D = {0};
    TRY(shape(name, layouts[0], matmul->transa, &A));
    TRY(shape(name, layouts[1], matmul->transb, &B));
    TRY(shape(name, layouts[2] ? layouts[2] : layouts[3], matmul->transc, &C));
    TRY(shape(name, layouts[3], CUBLAS_OP_N, &D));
    REQUIRE(name, A.rows == D.rows && A.cols == B.rows && B.cols == D.cols);
    REQUIRE(name, C.rows == D.rows && C.cols == D.cols);
    REQUIRE(name, (A.batch == D.batch || A.batch == 1) && (B.batch == D.batch || B.batch == 1));
    REQUIRE(name, (unsigned)matmul->pointer_mode <= CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_HOST);
    SIMULATED(name, matmul->fill_mode == CUBLAS_FILL_MODE_FULL, "a fill mode");
    *task = (struct task){A.operand,   B.operand,        C.operand,
                          D.operand,   .m = D.rows,      .n = D.cols,
                          .k = A.cols, .batch = D.batch, .kind = TASK_LT_MATMUL,
                          .call = name};
    if (!supports_types(matmul, task))
        return explain(CUBLAS_STATUS_NOT_SUPPORTED, "%s does not take this mix of types", name);
    TRY(plan_scales(name, matmul, task));
    return plan_epilogue(name, matmul, task);
}

static void add_scalars(const struct matmul *matmul, const void *alpha, const void *beta, struct task *task)
{
    cublasLtPointerMode_t mode = matmul->pointer_mode;
    task->alpha = scalar_of(alpha, matmul->scale_type, mode != CUBLASLT_POINTER_MODE_HOST);
    task->alpha.device.row_stride = mode >= CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
    task->alpha.device.batch_stride = matmul->alpha_batch_stride;
    if (mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO)
        return;
    task->beta =
        scalar_of(beta, matmul->scale_type,
                  mode == CUBLASLT_POINTER_MODE_DEVICE || mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR);
    task->beta.device.row_stride = mode == CUBLASLT_POINTER_MODE_DEVICE_VECTOR;
}

#define LAYOUTS ((cublasLtMatrixLayout_t[]){Adesc, Bdesc, Cdesc, Ddesc})

cublasStatus_t cublasLtMatmul(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t computeDesc,
                              const void *alpha, const void *A, cublasLtMatrixLayout_t Adesc, const void *B,
                              cublasLtMatrixLayout_t Bdesc, const void *beta, const void *C,
                              cublasLtMatrixLayout_t Cdesc, void *D, cublasLtMatrixLayout_t Ddesc,
                              UNUSED const cublasLtMatmulAlgo_t *algo, UNUSED void *workspace,
                              UNUSED size_t workspaceSizeInBytes, cudaStream_t stream)
{
    const struct matmul *matmul = (const struct matmul *)computeDesc;
    struct task task = {0};
    TRY(plan(__func__, lightHandle, computeDesc, LAYOUTS, &task));
    if (task.m == 0 || task.n == 0)
        return CUBLAS_STATUS_SUCCESS;
    REQUIRE(__func__, alpha && D);
    REQUIRE(__func__, beta || matmul->pointer_mode == CUBLASLT_POINTER_MODE_ALPHA_DEVICE_VECTOR_BETA_ZERO);
    REQUIRE(__func__, !task.epilogue.bias.is_present || matmul->bias);
    REQUIRE(__func__, !task.epilogue.aux.is_present || matmul->aux);
    task.a.address = (uintptr_t)A;
    task.b.address = (uintptr_t)B;
    task.c.address = (uintptr_t)C;
    task.d.address = (uintptr_t)D;
    task.c.is_pointer_array &= C != NULL;
    add_scalars(matmul, alpha, beta, &task);
    return task_launch(&task, stream);
}

cublasStatus_t cublasLtMatmulAlgoCheck(cublasLtHandle_t lightHandle, cublasLtMatmulDesc_t operationDesc,
                                       cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                       cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                       const cublasLtMatmulAlgo_t *algo,
                                       cublasLtMatmulHeuristicResult_t *result)
{
    TRY(plan(__func__, lightHandle, operationDesc, LAYOUTS, &(struct task){0}));
    REQUIRE(__func__, algo && result);
    *result = (cublasLtMatmulHeuristicResult_t){.algo = result->algo, .wavesCount = 1};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t lightHandle,
                                              cublasLtMatmulDesc_t operationDesc,
                                              cublasLtMatrixLayout_t Adesc, cublasLtMatrixLayout_t Bdesc,
                                              cublasLtMatrixLayout_t Cdesc, cublasLtMatrixLayout_t Ddesc,
                                              cublasLtMatmulPreference_t preference, int requestedAlgoCount,
                                              cublasLtMatmulHeuristicResult_t heuristicResultsArray[],
                                              int *returnAlgoCount)
{
    REQUIRE(__func__, preference && requestedAlgoCount > 0 && heuristicResultsArray && returnAlgoCount);
    *returnAlgoCount = 0;
    TRY(plan(__func__, lightHandle, operationDesc, LAYOUTS, &(struct task){0}));
    for (int i = 0; i < requestedAlgoCount; i++)
        heuristicResultsArray[i] = (cublasLtMatmulHeuristicResult_t){
            .state = i ? CUBLAS_STATUS_NOT_SUPPORTED : CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
    *returnAlgoCount = 1;
    return CUBLAS_STATUS_SUCCESS;
}

#define ANY_TYPES                                                                                         \
    UNUSED cublasComputeType_t computeType, UNUSED cudaDataType_t scaleType, UNUSED cudaDataType_t Atype, \
        UNUSED cudaDataType_t Btype, UNUSED cudaDataType_t Ctype, UNUSED cudaDataType_t Dtype

cublasStatus_t cublasLtMatmulAlgoGetIds(cublasLtHandle_t lightHandle, ANY_TYPES, int requestedAlgoCount,
                                        int algoIdsArray[], int *returnAlgoCount)
{
    NEED_HANDLE(lightHandle);
    REQUIRE(__func__, requestedAlgoCount > 0 && algoIdsArray && returnAlgoCount);
    algoIdsArray[0] = 0;
    *returnAlgoCount = 1;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatmulAlgoInit(cublasLtHandle_t lightHandle, ANY_TYPES, int algoId,
                                      cublasLtMatmulAlgo_t *algo)
{
    NEED_HANDLE(lightHandle);
    REQUIRE(__func__, algo && algoId >= 0);
    *algo = (cublasLtMatmulAlgo_t){0};
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasLtMatrixTransform(cublasLtHandle_t lightHandle,
                                       cublasLtMatrixTransformDesc_t transformDesc, const void *alpha,
                                       const void *A, cublasLtMatrixLayout_t Adesc, const void *beta,
                                       const void *B, cublasLtMatrixLayout_t Bdesc, void *C,
                                       cublasLtMatrixLayout_t Cdesc, cudaStream_t stream)
{
    NEED_HANDLE(lightHandle);
    const struct transform *transform = (const struct transform *)transformDesc;
    REQUIRE(__func__, transform && C && type_size(transform->scale_type));
    SIMULATED(__func__, (unsigned)transform->pointer_mode <= CUBLASLT_POINTER_MODE_DEVICE,
              "vectors of scalars");
    struct shaped result = {0};
    TRY(shape(__func__, Cdesc, CUBLAS_OP_N, &result));
    struct task task = {.d = result.operand,
                        .m = result.rows,
                        .n = result.cols,
                        .batch = result.batch,
                        .kind = TASK_GEAM,
                        .call = __func__};
    task.d.address = (uintptr_t)C;
    for (int i = 0; i < 2; i++) {
        const void *address = i ? B : A, *factor = i ? beta : alpha;
        struct shaped term = {0};
        if (!address)
            continue;
        TRY(shape(__func__, i ? Bdesc : Adesc, i ? transform->transb : transform->transa, &term));
        REQUIRE(__func__, factor && term.rows == result.rows && term.cols == result.cols);
        term.operand.address = (uintptr_t)address;
        *(i ? &task.b : &task.a) = term.operand;
        *(i ? &task.beta : &task.alpha) = scalar_of(factor, transform->scale_type, transform->pointer_mode);
    }
    return task_launch(&task, stream);
}
