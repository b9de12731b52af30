/* What the programs in this folder share. A buffer's name is how the tests find its record. */
#pragma once

#include <cstdio>
#include <cstdlib>
#include <gpudbg/gpudbg.h>
#include <vector>

#define REQUIRE(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define CHECK(call) REQUIRE((call) == cudaSuccess)
#define DONE(call) REQUIRE((call) == GPUDBG_DONE)

enum { N = 64 };

[[noreturn]] static void fail(int line, const char *what)
{
    fprintf(stderr, "line %d: %s\n", line, what);
    exit(2);
}

template <class T> static T *buffer(const char *name, size_t count = N, int byte = 0)
{
    T *made;
    CHECK(cudaMalloc(&made, count * sizeof(T)));
    CHECK(cudaMemset(made, byte, count * sizeof(T)));
    gpudbg_set_name(made, name);
    return made;
}
