/* Assertions for kernels that record the offending values and let the kernel go on.
 *
 *     GPUDBG_ASSERT_INDEX(index, length)   0 <= index < length, for integers of any type
 *     GPUDBG_ASSERT_NOT_NAN(value)
 *     GPUDBG_ASSERT_FINITE(value)
 *     GPUDBG_ASSERT_POSITIVE(value)        value > 0, which a NaN is not
 *
 * Each evaluates its arguments once, with or without gpudbg. On the host, and with GPUDBG_DISABLE defined,
 * that is all it does. There is nothing to link, and no other header is needed.
 *
 * An assertion is one PTX instruction whose result nothing reads, so ptxas makes no machine code of it.
 * gpudbg knows it by the name of that result, and puts the test in its place. Built programs depend on these
 * names and operands for good.
 */
#ifndef GPUDBG_DEVICE_H
#define GPUDBG_DEVICE_H

#if defined(__CUDA_ARCH__) && !defined(GPUDBG_DISABLE)

#define GPUDBG_SPELL_(number) #number
#define GPUDBG_PLACE_(line, text) __FILE__ "\n" GPUDBG_SPELL_(line) "\n" text
#define GPUDBG_INLINE_ static __device__ inline __attribute__((always_inline))

GPUDBG_INLINE_ void gpudbg_mark_index_(const char *place, long long index, long long length)
{
    asm volatile(
        "{ .reg .b64 gpudbg_assert_index; mad.lo.s64 gpudbg_assert_index, %0, %1, %2; }" ::"l"(place),
        "l"(index), "l"(length));
}

/* A float is passed as it is, since converting a product would keep it from being fused with a sum. */
#define GPUDBG_MARKS_(test)                                                                                \
    GPUDBG_INLINE_ void gpudbg_mark_##test##_(const char *place, float value)                              \
    {                                                                                                      \
        asm volatile("{ .reg .b64 gpudbg_assert_" #test "; slct.b64.f32 gpudbg_assert_" #test              \
                     ", %0, %0, %1; }" ::"l"(place),                                                       \
                     "f"(value));                                                                          \
    }                                                                                                      \
    GPUDBG_INLINE_ void gpudbg_mark_##test##_(const char *place, double value)                             \
    {                                                                                                      \
        asm volatile("{ .reg .b64 gpudbg_assert_" #test "; xor.b64 gpudbg_assert_" #test                   \
                     ", %0, %1; }" ::"l"(place),                                                           \
                     "d"(value));                                                                          \
    }                                                                                                      \
    template <class T> GPUDBG_INLINE_ void gpudbg_mark_##test##_(const char *place, const T &value)        \
    {                                                                                                      \
        gpudbg_mark_##test##_(place, static_cast<typename gpudbg_real_<(sizeof value > 2)>::type>(value)); \
    }

/* Narrow types such as __half convert only to float. */
template <bool IS_WIDE> struct gpudbg_real_ {
    typedef float type;
};
template <> struct gpudbg_real_<true> {
    typedef double type;
};

GPUDBG_MARKS_(not_nan)
GPUDBG_MARKS_(finite)
GPUDBG_MARKS_(positive)

#undef GPUDBG_MARKS_
#undef GPUDBG_INLINE_

#define GPUDBG_ASSERT_INDEX(index, length)                                                      \
    gpudbg_mark_index_(GPUDBG_PLACE_(__LINE__, "GPUDBG_ASSERT_INDEX(" #index ", " #length ")"), \
                       (long long)(index), (long long)(length))
#define GPUDBG_ASSERT_NOT_NAN(value) \
    gpudbg_mark_not_nan_(GPUDBG_PLACE_(__LINE__, "GPUDBG_ASSERT_NOT_NAN(" #value ")"), (value))
#define GPUDBG_ASSERT_FINITE(value) \
    gpudbg_mark_finite_(GPUDBG_PLACE_(__LINE__, "GPUDBG_ASSERT_FINITE(" #value ")"), (value))
#define GPUDBG_ASSERT_POSITIVE(value) \
    gpudbg_mark_positive_(GPUDBG_PLACE_(__LINE__, "GPUDBG_ASSERT_POSITIVE(" #value ")"), (value))

#else

#define GPUDBG_ASSERT_INDEX(index, length) ((void)(index), (void)(length))
#define GPUDBG_ASSERT_NOT_NAN(value) ((void)(value))
#define GPUDBG_ASSERT_FINITE(value) ((void)(value))
#define GPUDBG_ASSERT_POSITIVE(value) ((void)(value))

#endif
#endif
