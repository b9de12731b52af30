/* The types that a buffer's elements may have. For the host and the device. */
#pragma once

#include <stdint.h>

/* X(name, spelling, bytes, kind, bits of a float's fraction). The order is that of gpudbg_type. */
#define ELEMENT_TYPES(X)          \
    X(F16, "f16", 2, FLOAT, 10)   \
    X(BF16, "bf16", 2, FLOAT, 7)  \
    X(F32, "f32", 4, FLOAT, 23)   \
    X(F64, "f64", 8, FLOAT, 52)   \
    X(I8, "i8", 1, SIGNED, 0)     \
    X(I16, "i16", 2, SIGNED, 0)   \
    X(I32, "i32", 4, SIGNED, 0)   \
    X(I64, "i64", 8, SIGNED, 0)   \
    X(U8, "u8", 1, UNSIGNED, 0)   \
    X(U16, "u16", 2, UNSIGNED, 0) \
    X(U32, "u32", 4, UNSIGNED, 0) \
    X(U64, "u64", 8, UNSIGNED, 0)

enum element_type {
    ELEMENT_UNKNOWN,
#define X(name, spelling, bytes, kind, fraction) ELEMENT_##name,
    ELEMENT_TYPES(X)
#undef X
        ELEMENT_TYPE_COUNT
};

enum element_kind { ELEMENT_IS_OPAQUE, ELEMENT_IS_FLOAT, ELEMENT_IS_SIGNED, ELEMENT_IS_UNSIGNED };

struct element_format {
    uint32_t bytes;
    enum element_kind kind;
    uint32_t fraction_bits;
};
