/* Encoding tensor maps. */
#include "sim/exec/tensor_map.h"

#include "sim/driver/device.h"

#define ELEMENT(name) CU_TENSOR_MAP_DATA_TYPE_##name

enum { TENSOR_ALIGNMENT = 16, MAX_STEP = 8, STRIDE_BITS = 40, FIRST_ARCH_WITH_TENSOR_MAPS = 90 };

static const enum tensor_element elements[] = {
    [ELEMENT(UINT8)] = TENSOR_U8,
    [ELEMENT(UINT16)] = TENSOR_U16,
    [ELEMENT(UINT32)] = TENSOR_U32,
    [ELEMENT(INT32)] = TENSOR_S32,
    [ELEMENT(UINT64)] = TENSOR_U64,
    [ELEMENT(INT64)] = TENSOR_S64,
    [ELEMENT(FLOAT16)] = TENSOR_F16,
    [ELEMENT(FLOAT32)] = TENSOR_F32,
    [ELEMENT(FLOAT64)] = TENSOR_F64,
    [ELEMENT(BFLOAT16)] = TENSOR_BF16,
    [ELEMENT(FLOAT32_FTZ)] = TENSOR_F32_FTZ,
    [ELEMENT(TFLOAT32)] = TENSOR_TF32,
    [ELEMENT(TFLOAT32_FTZ)] = TENSOR_TF32_FTZ,
};

CUresult tensor_map_set_address(CUtensorMap *map, void *address)
{
    REQUIRE(map && (uintptr_t)map % TENSOR_MAP_ALIGNMENT == 0 && address &&
                (uintptr_t)address % TENSOR_ALIGNMENT == 0,
            INVALID_VALUE);
    memcpy((char *)map + offsetof(struct tensor_map, address), &address, sizeof address);
    return CUDA_SUCCESS;
}

CUresult tensor_map_encode(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank, void *address,
                           const cuuint64_t *sides, const cuuint64_t *strides, const cuuint32_t *box,
                           const cuuint32_t *steps, CUtensorMapInterleave interleave,
                           CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                           CUtensorMapFloatOOBfill fill)
{
    REQUIRE(settings.arch >= FIRST_ARCH_WITH_TENSOR_MAPS && (unsigned)type < COUNT_OF(elements) &&
                !interleave && (unsigned)swizzle < TENSOR_SWIZZLE_COUNT,
            NOT_SUPPORTED);
    REQUIRE(rank > 0 && rank <= MAX_TENSOR_RANK && sides && (strides || rank == 1) && box && steps,
            INVALID_VALUE);
    REQUIRE(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B && (unsigned)fill <= (type >= ELEMENT(FLOAT16)),
            INVALID_VALUE);
    struct tensor_map map = {(uintptr_t)address, .last_dimension = (uint8_t)(rank - 1),
                             .element = elements[type], .swizzle = swizzle, .fills_with_nan = fill};
    for (uint32_t i = 0; i < rank; i++) {
        REQUIRE(sides[i] - 1 <= UINT32_MAX && box[i] - 1 < MAX_BOX_SIDE && steps[i] - 1 < MAX_STEP,
                INVALID_VALUE);
        map.sides[i] = sides[i] > UINT32_MAX ? UINT32_MAX : (uint32_t)sides[i];
        map.box[i] = box[i];
        map.steps[i] = steps[i];
    }
    for (uint32_t i = 0; i + 1 < rank; i++) {
        REQUIRE(strides[i] % TENSOR_ALIGNMENT == 0 && strides[i] >> STRIDE_BITS == 0, INVALID_VALUE);
        map.strides[i] = strides[i];
    }
    uint32_t row_bytes = box[0] * tensor_element_bytes(map.element);
    REQUIRE(row_bytes % TENSOR_ALIGNMENT == 0 &&
                (!swizzle || row_bytes <= (uint32_t)TENSOR_ALIGNMENT << swizzle),
            INVALID_VALUE);
    TRY(tensor_map_set_address(out, address));
    memcpy(memset(out, 0, sizeof *out), &map, sizeof map);
    return CUDA_SUCCESS;
}
