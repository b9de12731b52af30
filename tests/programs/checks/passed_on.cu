// A NaN that goes from kernel to kernel. The argument says who makes it: the host, or a kernel.
#include "planted.cuh"

#include <cmath>
#include <cstring>

__global__ void take_root(float *to, const float *from)
{
    to[threadIdx.x] = sqrtf(from[threadIdx.x] - 0.5f);
}

__global__ void scale(float *to, const float *from)
{
    __shared__ float tile[WARP];
    tile[threadIdx.x] = from[threadIdx.x];
    __syncthreads();
    to[threadIdx.x] = tile[threadIdx.x ^ 1] * 3;
}

__global__ void shift(float *to, const float *from)
{
    to[threadIdx.x] = from[threadIdx.x] + 3;
}

__global__ void unrelated(float *to, const float *from)
{
    to[threadIdx.x] = from[threadIdx.x] / from[threadIdx.x];
}

int main(int, char **arguments)
{
    float *in = counting<float>(WARP), *middle = counting<float>(WARP), *out = counting<float>(WORDS), nan = NAN;
    if (!strcmp(arguments[1], "host"))
        CHECK(cudaMemcpy(middle + 5, &nan, sizeof nan, cudaMemcpyHostToDevice));
    else
        take_root<<<1, WARP>>>(middle, in);
    scale<<<1, WARP>>>(out, middle);
    shift<<<1, WARP>>>(out, middle);
    unrelated<<<1, WARP>>>(out, in);
    show("out", out);
}
