// Different bugs that share a source line. Each argument turns one on. The nth bug of `kernel` is hit by n threads.
#include <cstring>
#include <gpudbg/device.h>

struct Shifts {
    int read, other_buffer, write, caller, other_caller, inlined, other_inlined;
};

__device__ __noinline__ float called(const float *from, int i)
{
    return from[i];
}

__device__ __forceinline__ float inlined(const float *from, int i)
{
    return from[i];
}

__global__ void kernel(float *out, const float *a, const float *b, Shifts by)
{
    int i = threadIdx.x;
    float sum = called(a, i + by.caller);  // first call
    sum += called(b, i + by.other_caller); // second call
    sum += inlined(a, i + by.inlined);
    sum += inlined(a, i + by.other_inlined);
    out[i + by.write] = sum + a[i + by.read] + b[i + by.other_buffer];
}

__device__ __noinline__ float tree(const float *from, int node, int end)
{
    if (node >= end)
        return 0;
    float left = tree(from, 2 * node, end);
    float right = tree(from, 2 * node + 1, end);
    return left * right + from[31 + node];
}

__global__ void recursion(float *out, const float *a, int end)
{
    *out = tree(a, 1, end);
}

__device__ __forceinline__ void require_positive(float value)
{
    GPUDBG_ASSERT_POSITIVE(value);
}

__global__ void assertions(float first, float second)
{
    require_positive(first);
    require_positive(second);
}

static void clear(float *buffer, int extra)
{
    cudaMemset(buffer, 0, 128 + extra);
}

int main(int count, char **words)
{
    auto has = [&](const char *bug) {
        int found = 0;
        for (int i = 1; i < count; i++)
            found |= !strcmp(words[i], bug);
        return found;
    };
    float *buffers[3];
    for (float *&buffer : buffers) {
        cudaMalloc(&buffer, 128);
        clear(buffer, 0);
    }
    kernel<<<1, 32>>>(buffers[0], buffers[1], buffers[2],
                      {has("read"), 2 * has("other_buffer"), 3 * has("write"), 4 * has("caller"),
                       5 * has("other_caller"), 6 * has("inlined"), 7 * has("other_inlined")});
    recursion<<<1, 1>>>(buffers[0], buffers[1], 16 * has("recursion"));
    assertions<<<1, 1>>>(!has("assertions"), -2 * has("assertions") + 1);
    clear(buffers[1], has("copy"));
    clear(buffers[2], has("other_copy"));
    cudaDeviceSynchronize();
}
