// The birth of a NaN or an Inf in each format, and its way out. It needs compute capability 9.0.
#include "planted.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

using namespace nvcuda;

// Every `in` counts up from 0.
__global__ void difference(int *out, const float *in, int bug)
{
    int t = threadIdx.x;
    float masked = t == 7 && bug ? -INFINITY : in[t], top = t == 7 && bug == in[1] ? -INFINITY : in[t + 1];
    float shifted = masked - top; // FINDS nan: NaN from sub.f32 -inf, -inf
    ((float *)out)[t] = expf(shifted) * 2;
}

__global__ void quotients(int *out, const float *in, const double *wide, int bug)
{
    int t = threadIdx.x;
    ((float *)out)[t] = in[3] / in[t + !bug]; // FINDS inf: division by zero: div.rn.f32 3, 0
    ((double *)out)[WARP + t] = wide[t] / wide[t + !bug]; // FINDS nan: into allocation #1, element 32
    out[4 * WARP + t] = sqrtf(in[t] - bug); // FINDS nan: converted to an integer
}

__global__ void logarithms(int *out, const float *in, const double *wide, int bug)
{
    int t = threadIdx.x;
    ((float *)out)[t] = logf(in[t + !bug]); // FINDS inf: the logarithm of zero
    ((double *)out)[WARP + t] = log(wide[t + !bug]); // FINDS inf: the logarithm of zero
    ((float *)out)[4 * WARP + t] = in[t] == 0 ? -INFINITY : logf(in[t] + 1);
}

__global__ void fused_operand(int *out, const float *in, int bug)
{
    int t = threadIdx.x;
    float large = in[t] * (bug ? 1e37f : 1);
    ((float *)out)[t] = large * in[2] - in[1]; // FINDS inf: Inf from mul.f32
}

__device__ __noinline__ float root(float x)
{
    return sqrtf(x); // FINDS nan: sqrt.rn.f32 -1
}

__global__ void far_from_home(int *out, const float *in, int rounds, int bug)
{
    __shared__ float tile[WARP];
    int t = threadIdx.x;
    float value = rsqrtf(in[t] + 1 - 2 * bug * (t == 0)); // FINDS nan: into allocation #1, element 30
    for (int i = 0; i < rounds; i++)
        value = i % 2 ? value * 0.5f : -value;
    tile[t] = __shfl_xor_sync(~0U, value, 1);
    __syncthreads();
    ((float *)out)[t] = (double)tile[31 - t] + in[t];
}

__global__ void through_call(int *out, const float *in, int bug)
{
    ((float *)out)[threadIdx.x] = root(in[threadIdx.x] - bug) + 1;
}

// The first lane's NaN goes into shared memory, and no further.
__global__ void discarded(int *out, const float *in, int)
{
    __shared__ float tile[WARP];
    int t = threadIdx.x;
    tile[t] = in[t] / in[t];
    __syncthreads();
    ((float *)out)[t] = t == 31 ? 0 : tile[31 - t] * 2;
}

// The compiler gives the library's code no line. A call does not keep shared memory from being followed.
__global__ void powers(int *out, const float *in, int bug)
{
    __shared__ double tile[WARP];
    int t = threadIdx.x;
    ((float *)out)[4 * WARP + t] = powf(in[t] - bug, 2.2f); // FINDS nan: outside its domain
    tile[t] = pow(double(in[t]), 0.7) / in[t];
    __syncthreads();
    ((double *)out)[t] = t == 31 ? 0 : tile[31 - t];
}

// Of two NaNs in local memory, only one gets out.
__global__ void local_arrays(int *out, const float *in, int length, int bug)
{
    float kept[8], dropped[8];
    int t = threadIdx.x;
    for (int i = 0; i < length; i++)
        kept[i] = sqrtf(in[i] - bug); // FINDS nan: sqrt
    for (int i = 0; i < length; i++)
        dropped[i] = in[i] / in[i];
    ((float *)out)[t] = kept[t % 8] + dropped[1 + t % 7];
}

// As Triton changes a layout: the values go through shared memory as plain bits, and a mask drops the first.
__global__ void restaged(int *out, const float *in, int bug)
{
    __shared__ int tile[WARP];
    int t = threadIdx.x;
    tile[t] = __float_as_int(in[t] / in[t]); // FINDS nan: division by zero
    __syncthreads();
    if (t < 31 || bug)
        out[t] = tile[31 - t];
}

__global__ void halves(int *out, const half *in, int bug)
{
    int t = threadIdx.x;
    half scale = bug ? 2400.f : 2.f;
    ((half *)out)[t] = in[t] * scale; // FINDS inf: Inf from mul.f16
    half2 pair = ((const half2 *)in)[t / 2], zero = __float2half2_rn(0);
    half2 grown = __hfma2(pair, __half2half2(scale), zero); // FINDS inf: elements 
    ((half2 *)out)[WARP + t] = __lowhigh2highlow(grown);
}

__global__ void brain_floats(int *out, const nv_bfloat16 *in, int bug)
{
    int t = threadIdx.x;
    nv_bfloat16 square = in[t] * nv_bfloat16(bug ? 1e38f : 1.f); // FINDS inf: bf16
    ((float *)out)[t] = __bfloat162float(square) + 1;
}

__global__ void narrowed(int *out, const float *in, int bug)
{
    int t = threadIdx.x;
    ((half2 *)out)[t] = __floats2half2_rn(in[t], in[t] * (bug ? 3000 : 3)); // FINDS inf: cvt.rn.f16x2.f32
    // Eight-bit formats saturate, but keep a NaN.
    ((__nv_fp8x2_e4m3 *)out)[4 * WARP + t] = __nv_fp8x2_e4m3(float2{in[t] * 1e6f, sqrtf(in[t] - bug)}); // FINDS nan: sqrt
    ((float *)out)[4 * WARP + t] = in[t] * 1.0e36 * (bug ? 100 : 1); // FINDS inf: cvt.rn.f32.f64
}

__global__ void summed(int *, float *sum, int bug)
{
    atomicAdd(sum, bug ? 3e37f : 3e30f); // FINDS inf: Inf from atom
}

__global__ void product(int *out, const half *in, int bug)
{
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, 16, half> sum;
    wmma::fill_fragment(sum, 0);
    wmma::load_matrix_sync(left, in, 16);
    wmma::load_matrix_sync(right, in, 16);
    // Unrolled, a result shares a register with another addend, and ptxas 13.0 overwrites that too early.
#pragma unroll 1
    for (int i = 0; i < 1 + 4 * bug; i++)
        wmma::mma_sync(sum, left, right, sum); // FINDS inf: Inf from wmma.mma
    wmma::store_matrix_sync((half *)out, sum, 16, wmma::mem_row_major);
}

// One lane's factor spoils other lanes' results, and that is no birth.
__global__ void spoilt_factor(int *out, const float *in, int bug)
{
    int t = threadIdx.x;
    float weight = sqrtf(in[t] - bug), sums[4] = {}; // FINDS nan: sqrt
    half2 pair = __floats2half2_rn(weight, 1);
    asm("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5}, {%5}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(*(int *)&pair), "r"(0x3c003c00));
    ((float4 *)out)[t] = {sums[0], sums[1], sums[2], sums[3]};
}

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS);
    float *in = counting<float>(WORDS);
    double *wide = counting<double>(WORDS);
    half *narrow = counting<half>(WORDS);
    RUN(difference, in);
    RUN(quotients, in, wide);
    RUN(logarithms, in, wide);
    RUN(fused_operand, in);
    RUN(far_from_home, in, 3);
    RUN(through_call, in);
    RUN(discarded, in);
    RUN(powers, in);
    RUN(local_arrays, in, 8);
    RUN(restaged, in);
    RUN(halves, narrow);
    RUN(brain_floats, counting<nv_bfloat16>(WORDS));
    RUN(narrowed, in);
    RUN(summed, counting<float>(1));
    RUN(product, narrow);
    RUN(spoilt_factor, in);
}
