/* cuBLASLt's descriptors and their attributes. */
#include "sim/blas/lt.h"

/* These two are only kept, since there is one algorithm. */
struct __attribute__((may_alias)) preference {
    uint64_t max_workspace_bytes, impl_mask;
    uint32_t search_mode, reduction_mask, a_alignment, b_alignment, c_alignment, d_alignment;
    float max_waves;
};

struct __attribute__((may_alias)) algorithm {
    uint32_t id, tile, split_k, reduction, swizzling, custom, stages;
    uint16_t inner_shape, cluster_shape;
};

/* Tables of these are indexed by attribute. */
struct field {
    size_t offset, size;
};

#define FIELD(owner, name)                                            \
    {                                                                 \
        offsetof(struct owner, name), sizeof((struct owner *)0)->name \
    }

static const struct field layout_fields[] = {
#define X(attribute, name) [CUBLASLT_MATRIX_LAYOUT_##attribute] = FIELD(layout, name)
    X(TYPE, type),
    X(ORDER, order),
    X(ROWS, rows),
    X(COLS, cols),
    X(LD, ld),
    X(BATCH_COUNT, batch_count),
    X(STRIDED_BATCH_OFFSET, batch_offset),
    X(PLANE_OFFSET, plane_offset),
    X(BATCH_MODE, batch_mode),
#undef X
};

static const struct field matmul_fields[] = {
#define X(attribute, name) [CUBLASLT_MATMUL_DESC_##attribute] = FIELD(matmul, name)
    X(COMPUTE_TYPE, compute_type),
    X(SCALE_TYPE, scale_type),
    X(POINTER_MODE, pointer_mode),
    X(TRANSA, transa),
    X(TRANSB, transb),
    X(TRANSC, transc),
    X(FILL_MODE, fill_mode),
    X(EPILOGUE, epilogue),
    X(BIAS_POINTER, bias),
    X(BIAS_BATCH_STRIDE, bias_batch_stride),
    X(EPILOGUE_AUX_POINTER, aux),
    X(EPILOGUE_AUX_LD, aux_ld),
    X(EPILOGUE_AUX_BATCH_STRIDE, aux_batch_stride),
    X(ALPHA_VECTOR_BATCH_STRIDE, alpha_batch_stride),
    X(SM_COUNT_TARGET, sm_count_target),
    X(A_SCALE_POINTER, a_scale),
    X(B_SCALE_POINTER, b_scale),
    X(C_SCALE_POINTER, c_scale),
    X(D_SCALE_POINTER, d_scale),
    X(AMAX_D_POINTER, d_amax),
    X(EPILOGUE_AUX_DATA_TYPE, aux_type),
    X(EPILOGUE_AUX_SCALE_POINTER, aux_scale),
    X(EPILOGUE_AUX_AMAX_POINTER, aux_amax),
    X(FAST_ACCUM, fast_accum),
    X(BIAS_DATA_TYPE, bias_type),
    X(A_SCALE_MODE, a_scale_mode),
    X(B_SCALE_MODE, b_scale_mode),
    X(C_SCALE_MODE, c_scale_mode),
    X(D_SCALE_MODE, d_scale_mode),
    X(EPILOGUE_AUX_SCALE_MODE, aux_scale_mode),
    X(D_OUT_SCALE_POINTER, d_out_scale),
    X(D_OUT_SCALE_MODE, d_out_scale_mode),
#undef X
};

static const struct field transform_fields[] = {
#define X(attribute, name) [CUBLASLT_MATRIX_TRANSFORM_DESC_##attribute] = FIELD(transform, name)
    X(SCALE_TYPE, scale_type),
    X(POINTER_MODE, pointer_mode),
    X(TRANSA, transa),
    X(TRANSB, transb),
#undef X
};

static const struct field preference_fields[] = {
#define X(attribute, name) [CUBLASLT_MATMUL_PREF_##attribute] = FIELD(preference, name)
    X(SEARCH_MODE, search_mode),
    X(MAX_WORKSPACE_BYTES, max_workspace_bytes),
    X(REDUCTION_SCHEME_MASK, reduction_mask),
    X(MIN_ALIGNMENT_A_BYTES, a_alignment),
    X(MIN_ALIGNMENT_B_BYTES, b_alignment),
    X(MIN_ALIGNMENT_C_BYTES, c_alignment),
    X(MIN_ALIGNMENT_D_BYTES, d_alignment),
    X(MAX_WAVES_COUNT, max_waves),
    X(IMPL_MASK, impl_mask),
#undef X
};

static const struct field algorithm_fields[] = {
#define X(attribute, name) [CUBLASLT_ALGO_CONFIG_##attribute] = FIELD(algorithm, name)
    X(ID, id),
    X(TILE_ID, tile),
    X(SPLITK_NUM, split_k),
    X(REDUCTION_SCHEME, reduction),
    X(CTA_SWIZZLING, swizzling),
    X(CUSTOM_OPTION, custom),
    X(STAGES_ID, stages),
    X(INNER_SHAPE_ID, inner_shape),
    X(CLUSTER_SHAPE_ID, cluster_shape),
#undef X
};

static cublasStatus_t set_field(const char *name, void *descriptor, struct field attribute, const void *buf,
                                size_t sizeInBytes)
{
    REQUIRE(name, descriptor && buf);
    REQUIRE(name, attribute.size > 0 && sizeInBytes == attribute.size);
    memcpy((char *)descriptor + attribute.offset, buf, sizeInBytes);
    return CUBLAS_STATUS_SUCCESS;
}

/* With a size of 0, it only asks for the size. */
static cublasStatus_t get_field(const char *name, const void *descriptor, struct field attribute, void *buf,
                                size_t sizeInBytes, size_t *sizeWritten)
{
    REQUIRE(name, descriptor && attribute.size > 0);
    REQUIRE(name, sizeInBytes ? buf && sizeInBytes == attribute.size : sizeWritten != NULL);
    if (sizeInBytes)
        memcpy(buf, (const char *)descriptor + attribute.offset, sizeInBytes);
    if (sizeWritten)
        *sizeWritten = attribute.size;
    return CUBLAS_STATUS_SUCCESS;
}

#define FIELD_AT(fields, index) ((unsigned)(index) < COUNT_OF(fields) ? fields[index] : (struct field){0})
#define ATTRIBUTES(stem, Written, Read, Attribute, fields)                                             \
    cublasStatus_t stem##SetAttribute(Written descriptor, Attribute attr, const void *buf,             \
                                      size_t sizeInBytes)                                              \
    {                                                                                                  \
        return set_field(__func__, descriptor, FIELD_AT(fields, attr), buf, sizeInBytes);              \
    }                                                                                                  \
    cublasStatus_t stem##GetAttribute(Read descriptor, Attribute attr, void *buf, size_t sizeInBytes,  \
                                      size_t *sizeWritten)                                             \
    {                                                                                                  \
        return get_field(__func__, descriptor, FIELD_AT(fields, attr), buf, sizeInBytes, sizeWritten); \
    }
#define DESCRIPTOR(stem, Attribute, ours)                                     \
    _Static_assert(sizeof(struct ours) <= sizeof(stem##Opaque_t), "it fits"); \
    ATTRIBUTES(stem, stem##_t, stem##_t, Attribute, ours##_fields)            \
    cublasStatus_t stem##Destroy(stem##_t descriptor)                         \
    {                                                                         \
        free(descriptor);                                                     \
        return CUBLAS_STATUS_SUCCESS;                                         \
    }
DESCRIPTOR(cublasLtMatrixLayout, cublasLtMatrixLayoutAttribute_t, layout)
DESCRIPTOR(cublasLtMatmulDesc, cublasLtMatmulDescAttributes_t, matmul)
DESCRIPTOR(cublasLtMatrixTransformDesc, cublasLtMatrixTransformDescAttributes_t, transform)
DESCRIPTOR(cublasLtMatmulPreference, cublasLtMatmulPreferenceAttributes_t, preference)
ATTRIBUTES(cublasLtMatmulAlgoConfig, cublasLtMatmulAlgo_t *, const cublasLtMatmulAlgo_t *,
           cublasLtMatmulAlgoConfigAttributes_t, algorithm_fields)

static cublasStatus_t fill(const char *name, void *descriptor, size_t size, const void *value, size_t needed)
{
    REQUIRE(name, descriptor);
    if (size < needed)
        return CUBLAS_STATUS_ALLOC_FAILED;
    memcpy(descriptor, value, needed);
    return CUBLAS_STATUS_SUCCESS;
}

#define FILL(descriptor, ours, ...) \
    fill(__func__, descriptor, size, &(struct ours){__VA_ARGS__}, sizeof(struct ours))
/* The body of a function that makes `*out`. */
#define CREATE(stem, out, ...)                                                       \
    REQUIRE(__func__, out);                                                          \
    *out = calloc(1, sizeof **out);                                                  \
    return *out ? stem##Init_internal(*out, sizeof **out __VA_OPT__(, ) __VA_ARGS__) \
                : CUBLAS_STATUS_ALLOC_FAILED

cublasStatus_t cublasLtMatrixLayoutInit_internal(cublasLtMatrixLayout_t matLayout, size_t size,
                                                 cudaDataType type, uint64_t rows, uint64_t cols, int64_t ld)
{
    return FILL(matLayout, layout, .type = type, .rows = rows, .cols = cols, .ld = ld, .batch_count = 1);
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *matLayout, cudaDataType type, uint64_t rows,
                                          uint64_t cols, int64_t ld)
{
    CREATE(cublasLtMatrixLayout, matLayout, type, rows, cols, ld);
}

cublasStatus_t cublasLtMatmulDescInit_internal(cublasLtMatmulDesc_t matmulDesc, size_t size,
                                               cublasComputeType_t computeType, cudaDataType_t scaleType)
{
    return FILL(matmulDesc, matmul, .compute_type = computeType, .scale_type = scaleType,
                .fill_mode = CUBLAS_FILL_MODE_FULL, .epilogue = CUBLASLT_EPILOGUE_DEFAULT,
                .aux_type = TYPE_OF_OUTPUT, .bias_type = TYPE_OF_OUTPUT);
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *matmulDesc, cublasComputeType_t computeType,
                                        cudaDataType_t scaleType)
{
    CREATE(cublasLtMatmulDesc, matmulDesc, computeType, scaleType);
}

cublasStatus_t cublasLtMatrixTransformDescInit_internal(cublasLtMatrixTransformDesc_t transformDesc,
                                                        size_t size, cudaDataType scaleType)
{
    return FILL(transformDesc, transform, .scale_type = scaleType);
}

cublasStatus_t cublasLtMatrixTransformDescCreate(cublasLtMatrixTransformDesc_t *transformDesc,
                                                 cudaDataType scaleType)
{
    CREATE(cublasLtMatrixTransformDesc, transformDesc, scaleType);
}

cublasStatus_t cublasLtMatmulPreferenceInit_internal(cublasLtMatmulPreference_t pref, size_t size)
{
    enum { ALIGNMENT = 256 };
    return FILL(pref, preference, .impl_mask = UINT64_MAX, .reduction_mask = CUBLASLT_REDUCTION_SCHEME_MASK,
                .a_alignment = ALIGNMENT, .b_alignment = ALIGNMENT, .c_alignment = ALIGNMENT,
                .d_alignment = ALIGNMENT);
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *pref)
{
    CREATE(cublasLtMatmulPreference, pref);
}
