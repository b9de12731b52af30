// A program whose kernels each have a bug when `bug` is 1, and are correct when it is 0.
// A comment `FINDS kind: text` marks the line that gpudbg must name, and text that its report must have.
#include <cstdio>
#include <cstdlib>
#include <vector>

#define CHECK(call)                                                    \
    do {                                                               \
        if (cudaError_t error = (call)) {                              \
            printf("line %d: %s\n", __LINE__, cudaGetErrorName(error)); \
            exit(2);                                                   \
        }                                                              \
    } while (0)

constexpr int WARP = 32, WORDS = 1024;

template <class T> T *fresh(size_t count)
{
    T *buffer;
    CHECK(cudaMalloc(&buffer, count * sizeof(T)));
    return buffer;
}

template <class T> T *counting(size_t count)
{
    std::vector<T> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = T(int(i % 61));
    T *buffer = fresh<T>(count);
    CHECK(cudaMemcpy(buffer, values.data(), count * sizeof(T), cudaMemcpyHostToDevice));
    return buffer;
}

// Prints a digest of WORDS words, so that a checked run can be compared with a plain one.
inline void show(const char *name, const void *buffer)
{
    std::vector<unsigned> words(WORDS);
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(words.data(), buffer, WORDS * sizeof(unsigned), cudaMemcpyDeviceToHost));
    unsigned digest = 0;
    for (unsigned word : words)
        digest = digest * 31 + word;
    printf("%s %08x\n", name, digest);
}

// One warp runs the kernel, with `out` before its other arguments and `bug` after them.
#define RUN_SHARED(kernel, bytes, ...)                      \
    do {                                                    \
        kernel<<<1, WARP, bytes>>>(out, ##__VA_ARGS__, bug); \
        show(#kernel, out);                                 \
    } while (0)
#define RUN(kernel, ...) RUN_SHARED(kernel, 0, ##__VA_ARGS__)
