// Each program here checks a device against what the manuals say, and prints "ok" if all is well.
#pragma once

#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) EXPECT((call) == cudaSuccess)

static inline void fail(int line, const char *condition)
{
    printf("line %d: %s (%s)\n", line, condition, cudaGetErrorName(cudaGetLastError()));
    exit(1);
}

template <class T> T *managed(size_t count)
{
    T *values;
    OK(cudaMallocManaged(&values, count * sizeof(T)));
    return values;
}
