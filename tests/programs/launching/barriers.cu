// Hand-made grid barriers, each in a grid that is as large as fits. The clones would need more registers.
#include <cstdio>
#include <cstdlib>

enum poll { ADD, OR, ACQUIRE, CACHED, IN_CALLEE };

__device__ __noinline__ unsigned peek(unsigned *word) { return atomicMax(word, 0); }

template <poll how> __device__ unsigned look(unsigned *word)
{
    unsigned seen = 0;
    if (how == ACQUIRE)
        asm volatile("ld.acquire.gpu.u32 %0, [%1];" : "=r"(seen) : "l"(word) : "memory");
    if (how == CACHED)
        asm volatile("ld.global.cg.u32 %0, [%1];" : "=r"(seen) : "l"(word) : "memory");
    if (how == IN_CALLEE)
        seen = peek(word);
    return how == ADD ? atomicAdd(word, 0) : how == OR ? atomicOr(word, 0) : seen;
}

template <poll how> __global__ void meet(float *out, float **tables, const int *index, unsigned *arrived, int n)
{
    for (int j = threadIdx.x; j < n; j += blockDim.x)
        out[j] = tables[j & 7][j] + tables[index[j + 1]][j] * tables[index[j + 2]][j + 1] + tables[index[j + 3]][index[j]];
    if (!threadIdx.x) {
        atomicAdd(arrived, 1);
        while (look<how>(arrived) < gridDim.x) {}
    }
    __syncthreads();
}

template <poll how> void run(unsigned *arrived)
{
    int each, multiprocessors;
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&each, meet<how>, 256, 0);
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaMemset(arrived, 0, sizeof *arrived);
    meet<how><<<each * multiprocessors, 256>>>(nullptr, nullptr, nullptr, arrived, 0);
    if (cudaDeviceSynchronize() || cudaGetLastError())
        exit(2);
}

int main()
{
    unsigned *arrived;
    cudaMalloc(&arrived, sizeof *arrived);
    run<ADD>(arrived);
#ifndef __CUDACC_DEBUG__
    run<OR>(arrived);
    run<ACQUIRE>(arrived);
    run<CACHED>(arrived);
    run<IN_CALLEE>(arrived);
#endif
    puts("ok");
}
