/* The types of elements, and their values. */
#include "sim/blas/task.h"
#include "sim/exec/real.h"

static const struct type {
    uint8_t part_bytes, parts;
    enum ptx_type format;
    cudaDataType real_part;
} types[] = {
    [CUDA_R_16F] = {2, 1, PTX_F16, CUDA_R_16F},
    [CUDA_C_16F] = {2, 2, PTX_F16, CUDA_R_16F},
    [CUDA_R_16BF] = {2, 1, PTX_BF16, CUDA_R_16BF},
    [CUDA_C_16BF] = {2, 2, PTX_BF16, CUDA_R_16BF},
    [CUDA_R_32F] = {4, 1, PTX_F32, CUDA_R_32F},
    [CUDA_C_32F] = {4, 2, PTX_F32, CUDA_R_32F},
    [CUDA_R_64F] = {8, 1, PTX_F64, CUDA_R_64F},
    [CUDA_C_64F] = {8, 2, PTX_F64, CUDA_R_64F},
    [CUDA_R_8I] = {1, 1, PTX_S8, CUDA_R_8I},
    [CUDA_C_8I] = {1, 2, PTX_S8, CUDA_R_8I},
    [CUDA_R_8U] = {1, 1, PTX_U8, CUDA_R_8U},
    [CUDA_R_32I] = {4, 1, PTX_S32, CUDA_R_32I},
    [CUDA_R_64I] = {8, 1, PTX_S64, CUDA_R_64I},
    [CUDA_R_8F_E4M3] = {1, 1, PTX_E4M3, CUDA_R_8F_E4M3},
    [CUDA_R_8F_E5M2] = {1, 1, PTX_E5M2, CUDA_R_8F_E5M2},
};

size_t type_size(cudaDataType type)
{
    return (unsigned)type < COUNT_OF(types) ? types[type].part_bytes * types[type].parts : 0;
}

bool type_is_complex(cudaDataType type)
{
    return type_size(type) && types[type].parts == 2;
}

cudaDataType type_real_part(cudaDataType type)
{
    return type_size(type) ? types[type].real_part : type;
}

static double decode(const struct type *type, const void *bytes)
{
    switch (type->format) {
    case PTX_F32:
        return *(const float *)bytes;
    case PTX_F64:
        return *(const double *)bytes;
    case PTX_S8:
        return *(const int8_t *)bytes;
    case PTX_U8:
        return *(const uint8_t *)bytes;
    case PTX_S32:
        return *(const int32_t *)bytes;
    case PTX_S64:
        return (double)*(const int64_t *)bytes;
    default:
        return real_decode(type->format,
                           type->part_bytes == 1 ? *(const uint8_t *)bytes : *(const uint16_t *)bytes);
    }
}

static double round_within(double value, double low, double high)
{
    return isnan(value) ? 0 : fmin(fmax(nearbyint(value), low), high);
}

/* Eight-bit results saturate, and a 32-bit sum wraps as its accumulator would. */
static void encode(const struct type *type, void *bytes, double value)
{
    switch (type->format) {
    case PTX_F32:
        *(float *)bytes = (float)value;
        break;
    case PTX_F64:
        *(double *)bytes = value;
        break;
    case PTX_S8:
    case PTX_U8:
        *(uint8_t *)bytes = (uint8_t)(int)(type->format == PTX_S8 ? round_within(value, INT8_MIN, INT8_MAX)
                                                                  : round_within(value, 0, UINT8_MAX));
        break;
    case PTX_S32:
        *(uint32_t *)bytes = (uint32_t)(int64_t)round_within(value, -0x1p62, 0x1p62);
        break;
    case PTX_S64:
        *(int64_t *)bytes = (int64_t)value;
        break;
    default:
        if (type->part_bytes == 1)
            *(uint8_t *)bytes = (uint8_t)real_encode_finite(type->format, value, ROUND_NEAREST);
        else
            *(uint16_t *)bytes = (uint16_t)real_encode(type->format, value, ROUND_NEAREST);
    }
}

number element_decode(cudaDataType type, const void *bytes)
{
    const struct type *row = &types[type];
    return __builtin_complex(decode(row, bytes),
                             row->parts == 2 ? decode(row, (const char *)bytes + row->part_bytes) : 0.0);
}

void element_encode(cudaDataType type, void *bytes, number value)
{
    const struct type *row = &types[type];
    encode(row, bytes, creal(value));
    if (row->parts == 2)
        encode(row, (char *)bytes + row->part_bytes, cimag(value));
}
