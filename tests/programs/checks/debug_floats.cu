// With -G, math functions and the operators of halves are calls, and values go through memory as plain bits.
#include "planted.cuh"

#include <cuda_fp16.h>

__global__ void root(int *out, const float *in, int bug)
{
    float values[2] = {sqrtf(in[threadIdx.x] - bug)}; // FINDS nan: sqrt
    values[1 - threadIdx.x / WARP] = in[0] / in[0];
    ((float *)out)[threadIdx.x] = values[threadIdx.x / WARP];
}

__global__ void halves(int *out, const half *in, int bug)
{
    half2 pair = __half2half2(in[threadIdx.x]), scale = __float2half2_rn(bug ? 2400 : 2);
    half2 grown = __hmul2(pair, scale); // FINDS inf: __hmul2
    ((half2 *)out)[threadIdx.x] = grown;
}

// The first lane's NaN goes into shared memory, which no function is told of, and only the bug lets it out.
__global__ void staged(int *out, const half *in, int bug)
{
    __shared__ float tile[WARP];
    float x = in[threadIdx.x] * half(2);
    tile[threadIdx.x] = x / x; // FINDS nan: division by zero
    __syncthreads();
    if (threadIdx.x < 31 || bug)
        ((float *)out)[threadIdx.x] = tile[31 - threadIdx.x];
}

__device__ void copy_one(float *to, const float *from)
{
    *to = *from;
}

__global__ void handed_out(int *out, const float *in, int bug)
{
    __shared__ float tile[WARP];
    tile[threadIdx.x] = sqrtf(in[threadIdx.x] - bug); // FINDS nan: sqrt
    copy_one((float *)out + threadIdx.x, tile + threadIdx.x);
}

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS);
    RUN(root, counting<float>(WARP));
    RUN(staged, counting<half>(WARP));
    RUN(handed_out, counting<float>(WARP));
    RUN(halves, counting<half>(WARP));
}
