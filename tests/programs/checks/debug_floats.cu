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

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS);
    RUN(root, counting<float>(WARP));
    RUN(halves, counting<half>(WARP));
}
