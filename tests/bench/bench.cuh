// What the benchmarks share. Each is small by default; given `full`, it fills a large GPU and verifies a sample.
// It prints its figures on stderr as NAME=VALUE, then the part's name if it has several. BENCH_ONCE in the
// environment cuts the repeats to one, for slow tools.
#pragma once

#include <cuda_runtime.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define CHECK(call)                                                                         \
    do {                                                                                    \
        cudaError_t status = (call);                                                        \
        if (status != cudaSuccess) {                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, cudaGetErrorString(status)); \
            exit(2);                                                                        \
        }                                                                                   \
    } while (0)

inline bool is_given(const char *word, int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (strcmp(argv[i], word) == 0)
            return true;
    return false;
}

inline unsigned mix(unsigned x)
{
    x = (x ^ (x >> 15)) * 2654435761u + 12345u;
    x = (x ^ (x >> 13)) * 2246822519u;
    return x ^ (x >> 16);
}

// Values in [-1, 1), the same in every run.
inline std::vector<float> noise(size_t count, unsigned seed)
{
    std::vector<float> values(count);
    float *value = values.data();
    for (size_t i = 0; i < count; i++)
        value[i] = (mix((unsigned)i + seed * 1000000007u) >> 8) / 8388608.0f - 1.0f;
    return values;
}

template <class T> static T *allocate(size_t count)
{
    T *device;
    CHECK(cudaMalloc((void **)&device, count * sizeof(T)));
    return device;
}

template <class T> static T *upload(const std::vector<T> &host)
{
    T *device = allocate<T>(host.size());
    CHECK(cudaMemcpy(device, host.data(), host.size() * sizeof(T), cudaMemcpyHostToDevice));
    return device;
}

template <class T> static std::vector<T> download(const T *device, size_t count)
{
    std::vector<T> host(count);
    CHECK(cudaMemcpy(host.data(), device, count * sizeof(T), cudaMemcpyDeviceToHost));
    return host;
}

inline int repeats_allowed(int wanted)
{
    return getenv("BENCH_ONCE") ? 1 : wanted;
}

// Runs `work` once to warm up, then prints the mean time of `repeats` more.
template <class Work> static void measure(int repeats, Work work, const char *part = "")
{
    repeats = repeats_allowed(repeats);
    cudaEvent_t start, stop;
    CHECK(cudaEventCreate(&start));
    CHECK(cudaEventCreate(&stop));
    work();
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    CHECK(cudaEventRecord(start));
    for (int i = 0; i < repeats; i++)
        work();
    CHECK(cudaGetLastError());
    CHECK(cudaEventRecord(stop));
    CHECK(cudaEventSynchronize(stop));
    float ms;
    CHECK(cudaEventElapsedTime(&ms, start, stop));
    fprintf(stderr, "kernel_us=%.3f %s\n", ms * 1000 / repeats, part);
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));
}

inline void expect(size_t index, double got, double want, double tolerance)
{
    if (fabs(got - want) <= tolerance)
        return;
    printf("MISMATCH at %zu: got %.9g, want %.9g\n", index, got, want);
    exit(1);
}
