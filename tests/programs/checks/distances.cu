// Kernels that are given +Inf, for "unreachable", and only pass it on. With the bug, one distance overflows too.
#include "planted.cuh"

#include <cmath>
#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

// Every `in` has an Inf at index 3, and a large finite value at index 5.
__global__ void relax(int *out, const float *in, int bug)
{
    ((float *)out)[threadIdx.x] = in[threadIdx.x] + in[bug ? 5 : 6]; // FINDS inf: add.f32 3e+38, 3e+38
}

__global__ void from_argument(int *out, const float *in, float limit, int)
{
    ((float *)out)[threadIdx.x] = fmaxf(limit * 2, in[threadIdx.x] / 2);
}

__global__ void along_path(int *out, const float *in, int length, int bug)
{
    float sum = 0;
    for (int i = 0; i < length; i++)
        sum += in[threadIdx.x] * (bug ? 1 : 0.01f); // FINDS inf: Inf from
    ((float *)out)[threadIdx.x] = sum;
}

// A product over (min, +), with a tile that is copied as plain bits.
__global__ void tiled(int *out, const float *in, int length, int)
{
    __shared__ __align__(16) float tile[WARP];
    if (threadIdx.x < WARP / 4)
        ((uint4 *)tile)[threadIdx.x] = ((const uint4 *)in)[threadIdx.x];
    __syncthreads();
    float best = INFINITY;
    for (int i = 0; i < length; i++)
        best = fminf(best, tile[threadIdx.x] + tile[6 + i]);
    ((float *)out)[threadIdx.x] = best;
}

__global__ void copied_in(int *out, const float *in, int length, int)
{
    __shared__ float tile[WARP];
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"(
                     (unsigned)__cvta_generic_to_shared(tile + threadIdx.x)),
                 "l"(in + threadIdx.x)
                 : "memory");
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < length; i++)
        sum += tile[(threadIdx.x + i) % WARP];
    ((float *)out)[threadIdx.x] = sum;
}

__device__ __noinline__ double doubled(double x, int bug)
{
    return x * (bug ? 1e300 : 2); // FINDS inf: mul.f64
}

__global__ void far_and_wide(int *out, const float *in, int bug)
{
    double total = in[threadIdx.x];
    for (int distance = WARP / 2; distance; distance /= 2)
        total += __shfl_xor_sync(~0U, total, distance);
    ((double *)out)[threadIdx.x] = total;
    ((double *)out)[WARP + threadIdx.x] = doubled(in[threadIdx.x], bug) + 1;
}

__global__ void on_the_stack(int *out, const float *in, int length, int)
{
    float kept[8];
    for (int i = 0; i < length; i++)
        kept[i] = in[i] + 1;
    ((float *)out)[threadIdx.x] = kept[threadIdx.x % 8] / 2;
}

__global__ void narrow(int *out, const float *in, int)
{
    half2 pair = __floats2half2_rn(threadIdx.x == 5 ? 1 : in[threadIdx.x], 1);
    ((half2 *)out)[threadIdx.x] = __hadd2(__shfl_xor_sync(~0U, pair, 1), __float2half2_rn(1));
}

__global__ void powers(int *out, const float *in, int bug)
{
    double x = in[threadIdx.x];
    ((double *)out)[threadIdx.x] = pow(x, in[2] - 3.0 * bug); // FINDS inf: Inf from
}

__global__ void summed(int *out, const float *in, float *sum, int)
{
    atomicAdd(sum, in[threadIdx.x]);
}

// The rows from 8 on are padding, whose 0 / 0 is dropped after a trip through shared memory.
__global__ void padded_tile(int *out, const float *in, int bug)
{
    __shared__ __align__(32) float tile[16 * 16];
    __shared__ int visitors;
    visitors = 0;
    __syncthreads();
    atomicAdd(&visitors, 1);
    for (int i = threadIdx.x; i < 16 * 16; i += WARP) {
        float weight = i < 8 * 16 ? in[6] : in[0];
        tile[i] = weight / weight; // FINDS nan: division by zero
    }
    __syncthreads();
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    wmma::load_matrix_sync(sums, tile, 16, wmma::mem_row_major);
    for (float &sum : sums.x)
        sum *= visitors;
    wmma::store_matrix_sync(tile, sums, 16, wmma::mem_row_major);
    __syncthreads();
    for (int i = threadIdx.x; i < (8 + bug) * 16; i += WARP)
        ((float *)out)[i] = tile[i];
}

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS);
    float *in = counting<float>(WORDS), special[] = {INFINITY, 4, 3e38f};
    CHECK(cudaMemcpy(in + 3, special, sizeof special, cudaMemcpyHostToDevice));
    RUN(relax, in);
    RUN(from_argument, in, INFINITY);
    RUN(along_path, in, 7);
    RUN(tiled, in, 9);
    RUN(copied_in, in, 3);
    RUN(far_and_wide, in);
    RUN(on_the_stack, in, 8);
    RUN(narrow, in);
    RUN(powers, in);
    RUN(summed, in, counting<float>(1));
    RUN(padded_tile, in);
}
