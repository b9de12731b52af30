// Scales many arrays in one launch, through tables of pointers: each thread loads two, and uses each once.
// Usage: pointer_table [full]. Small by default; `full` fills a large GPU and verifies a sample.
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

__global__ void scale_all(float *const *outputs, const float *const *inputs, float s, int n)
{
    float *out = outputs[blockIdx.y];
    const float *in = inputs[blockIdx.y];
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        out[i] = s * in[i];
}

static unsigned mix(unsigned x)
{
    x = (x ^ (x >> 15)) * 2654435761u + 12345u;
    x = (x ^ (x >> 13)) * 2246822519u;
    return x ^ (x >> 16);
}

// Values in [-1, 1), the same in every run.
static std::vector<float> noise(size_t count, unsigned seed)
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

// Runs `work` once to warm up, then times `repeats` more.
template <class Work> static void measure(int repeats, Work work)
{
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
    fprintf(stderr, "kernel_ms=%.3f\n", ms);
    CHECK(cudaEventDestroy(start));
    CHECK(cudaEventDestroy(stop));
}

static void expect(size_t index, double got, double want, double tolerance)
{
    if (fabs(got - want) <= tolerance)
        return;
    printf("MISMATCH at %zu: got %.9g, want %.9g\n", index, got, want);
    exit(1);
}

int main(int argc, char **argv)
{
    const bool full = argc > 1 && strcmp(argv[1], "full") == 0;
    const int arrays = 64, n = (full ? 1 << 19 : 1 << 10) - 37;
    const int repeats = full ? 100 : 3;
    std::vector<float> values = noise(n, 1);
    std::vector<float *> in, out;
    for (int i = 0; i < arrays; i++) {
        in.push_back(upload(values));
        out.push_back(allocate<float>(n));
    }
    float **ins = upload(in), **outs = upload(out);

    measure(repeats, [&] { scale_all<<<dim3((n + 255) / 256, arrays), 256>>>(outs, ins, 3.0f, n); });

    std::vector<float> last = download(out.back(), n);
    for (int i = 0; i < n; i++)
        expect(i, last[i], 3.0 * values[i], 1e-6);
    puts("ok");
    return 0;
}
