/* What the programs in this folder share. Each is run as `PROGRAM KERNELS.ptx SCENARIO [bug]`.
 *
 * Buffers hold COUNT numbers. A scenario has one launch of `risky` threads, which is one too many with `bug`.
 * It checks its own results, and the program then prints "ok". */
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition, 0))
#define EXPECT(wanted, call) expect_result(wanted, call, __LINE__, #call)
#define CHECK(call) expect_result(CUDA_SUCCESS, call, __LINE__, #call)
#define SCENARIO(name) \
    {                  \
#name, name    \
    }
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

enum { COUNT = 32, BYTES = COUNT * sizeof(unsigned) };

struct scenario {
    const char *name;
    void (*run)(void);
};

static const char *ptx_path;
static unsigned risky;
static CUcontext context;
static CUmodule module;

__attribute__((noreturn)) static inline void fail(int line, const char *what, int result)
{
    fprintf(stderr, "line %d: %s: %d\n", line, what, result);
    exit(2);
}

static inline void expect_result(CUresult wanted, CUresult result, int line, const char *call)
{
    if (result != wanted)
        fail(line, call, result);
}

static inline void start(void)
{
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&context, 0));
    CHECK(cuCtxSetCurrent(context));
    CHECK(cuModuleLoad(&module, ptx_path));
}

static inline CUfunction function(const char *name)
{
    CUfunction found;
    CHECK(cuModuleGetFunction(&found, module, name));
    return found;
}

static inline CUlibrary new_library(void)
{
    CUlibrary library;
    CHECK(cuLibraryLoadFromFile(&library, ptx_path, NULL, NULL, 0, NULL, NULL, 0));
    return library;
}

static inline CUkernel kernel_of(CUlibrary library, const char *name)
{
    CUkernel found;
    CHECK(cuLibraryGetKernel(&found, library, name));
    return found;
}

static inline CUstream new_stream(void)
{
    CUstream stream;
    CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    return stream;
}

/* It holds zeroes. */
static inline CUdeviceptr new_buffer(void)
{
    CUdeviceptr buffer;
    CHECK(cuMemAlloc(&buffer, BYTES));
    CHECK(cuMemsetD32(buffer, 0, COUNT));
    return buffer;
}

/* Of `fill` or `add`. */
static inline void launch(void *kernel, unsigned threads, CUstream stream, CUdeviceptr out, unsigned value)
{
    CHECK(cuLaunchKernel(kernel, 1, 1, 1, threads, 1, 1, 0, stream, (void *[]){&out, &value}, NULL));
}

/* Waits for the default stream and those that it waits for. */
static inline void expect_all(CUdeviceptr buffer, unsigned value)
{
    unsigned found[COUNT];
    CHECK(cuMemcpyDtoH(found, buffer, BYTES));
    for (int i = 0; i < COUNT; i++)
        if (found[i] != value)
            fail(__LINE__, "a wrong value", (int)found[i]);
}

static inline int run_scenario(int argc, char **argv, const struct scenario *scenarios, size_t count)
{
    REQUIRE(argc >= 3);
    ptx_path = argv[1];
    risky = COUNT + (argc > 3);
    for (size_t i = 0; i < count; i++) {
        if (strcmp(scenarios[i].name, argv[2]) != 0)
            continue;
        scenarios[i].run();
        puts("ok");
        return 0;
    }
    fail(__LINE__, "no such scenario", 0);
}
