/* A driver call's arguments, told apart by their C types. */
#pragma once

#include "core/base/text.h"
#include "preload/driver.h"

enum argument_type {
    ARGUMENT_BITS, /* a handle, an address or flags */
    ARGUMENT_SIGNED,
    ARGUMENT_UNSIGNED,
    ARGUMENT_STRING,
    ARGUMENT_STREAM,
    ARGUMENT_KERNEL,
    ARGUMENT_LAUNCH,
    ARGUMENT_COPY_2D,
    ARGUMENT_COPY_3D,
    ARGUMENT_BITS_OUT,
    ARGUMENT_SIZE_OUT,
    ARGUMENT_COUNT_OUT,
};

struct argument {
    const char *name;
    enum argument_type type;
    const void *value;
    size_t size;
};

/* clang-format off */
#define ARGUMENT_TYPE(x) _Generic((x), \
    int: ARGUMENT_SIGNED, unsigned: ARGUMENT_UNSIGNED, unsigned long: ARGUMENT_UNSIGNED, \
    const char *: ARGUMENT_STRING, CUstream: ARGUMENT_STREAM, \
    CUfunction: ARGUMENT_KERNEL, CUkernel: ARGUMENT_KERNEL, const CUlaunchConfig *: ARGUMENT_LAUNCH, \
    const CUDA_MEMCPY2D *: ARGUMENT_COPY_2D, const CUDA_MEMCPY3D *: ARGUMENT_COPY_3D, \
    CUdeviceptr *: ARGUMENT_BITS_OUT, void **: ARGUMENT_BITS_OUT, CUcontext *: ARGUMENT_BITS_OUT, \
    CUmodule *: ARGUMENT_BITS_OUT, CUlibrary *: ARGUMENT_BITS_OUT, CUfunction *: ARGUMENT_BITS_OUT, \
    CUkernel *: ARGUMENT_BITS_OUT, CUstream *: ARGUMENT_BITS_OUT, CUevent *: ARGUMENT_BITS_OUT, \
    CUgraph *: ARGUMENT_BITS_OUT, CUgraphExec *: ARGUMENT_BITS_OUT, CUgraphNode *: ARGUMENT_BITS_OUT, \
    CUmemoryPool *: ARGUMENT_BITS_OUT, CUarray *: ARGUMENT_BITS_OUT, CUlinkState *: ARGUMENT_BITS_OUT, \
    size_t *: ARGUMENT_SIZE_OUT, unsigned *: ARGUMENT_COUNT_OUT, default: ARGUMENT_BITS)

/* ARGUMENTS(a, b) lists the variables a and b, as an array's initialisers. It takes up to 12. */
#define ARGUMENTS(...) __VA_OPT__(ARGUMENTS_12(__VA_ARGS__)) {0}
#define ARGUMENTS_1(x) {#x, ARGUMENT_TYPE(x), &(x), sizeof(__typeof__(x))},
#define ARGUMENTS_2(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_1(__VA_ARGS__))
#define ARGUMENTS_3(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_2(__VA_ARGS__))
#define ARGUMENTS_4(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_3(__VA_ARGS__))
#define ARGUMENTS_5(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_4(__VA_ARGS__))
#define ARGUMENTS_6(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_5(__VA_ARGS__))
#define ARGUMENTS_7(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_6(__VA_ARGS__))
#define ARGUMENTS_8(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_7(__VA_ARGS__))
#define ARGUMENTS_9(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_8(__VA_ARGS__))
#define ARGUMENTS_10(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_9(__VA_ARGS__))
#define ARGUMENTS_11(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_10(__VA_ARGS__))
#define ARGUMENTS_12(x, ...) ARGUMENTS_1(x) __VA_OPT__(ARGUMENTS_11(__VA_ARGS__))
/* clang-format on */

/* Adds " (a=1, b=0x20)". What a result points at is read only if the call `has_succeeded`. */
void arguments_describe(struct text *out, const struct argument *arguments, bool has_succeeded);
