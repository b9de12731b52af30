// Overflows that a division hides, beside the ones that do no harm; and floats that are only printed.
#include "planted.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

template <class T> __device__ T warp_sum(T value)
{
    for (int distance = WARP / 2; distance; distance /= 2)
        value += __shfl_xor_sync(~0U, value, distance); // FINDS inf: used as a divisor
    return value;
}

// Every `in` counts up from 0.
__global__ void float_norm(int *out, const float *in, int length, int bug)
{
    float scale = bug ? 1e19f : 1, sum = 0;
    for (int i = threadIdx.x; i < length; i += WARP) {
        float x = in[i] * scale;
        sum += x * x; // FINDS inf: used as a divisor
    }
    ((float *)out)[threadIdx.x] = in[threadIdx.x] / sqrtf(sum + 1e-6f);
}

__global__ void double_norm(int *out, const double *in, int bug)
{
    __shared__ double total;
    double x = in[threadIdx.x] * (bug ? 1e153 : 1);
    double square = __dmul_rn(x, x); // FINDS inf: used as a divisor
    square = fmax(square, __shfl_down_sync(~0U, square, 16));
    if (threadIdx.x == 15)
        total = square;
    __syncthreads();
    ((double *)out)[threadIdx.x] = x * rsqrt(total);
}

// Each square is finite, and only their sum is not.
__global__ void half_mean(int *out, const half *in, int bug)
{
    half x = in[threadIdx.x] * half(bug ? 8.f : 1.f);
    ((half *)out)[threadIdx.x] = x / warp_sum(x * x);
}

__global__ void narrowed_divisor(int *out, const float *in, int bug)
{
    half total = __float2half((in[threadIdx.x] + 1) * (bug ? 4000 : 4)); // FINDS inf: used as a divisor
    ((half *)out)[threadIdx.x] = hrcp(total);
}

__global__ void brain_norm(int *out, const nv_bfloat16 *in, int bug)
{
    nv_bfloat16 x = in[threadIdx.x + 1] * nv_bfloat16(bug ? 1e19f : 1.f);
    nv_bfloat16 square = x * x; // FINDS inf: used as a divisor
    ((float *)out)[threadIdx.x] = __fdividef(1, __uint_as_float(__bfloat16_as_ushort(square) << 16));
}

// Each of these overflows on the way to the right answer.
__global__ void activations(int *out, const float *in, int)
{
    float x = (in[threadIdx.x] - 16) * 50, *y = (float *)out + 16 * threadIdx.x;
    half h = x;
    double wide = x;
    y[0] = 1 / (1 + expf(-x));
    y[1] = x / (1 + __expf(-x));
    y[2] = 1 - 2 / (exp2f(2.885f * x) + 1);
    y[3] = 1 / (1 + exp(-wide));
    y[4] = 1 / (1 + exp(0.8875 * wide));
    y[5] = half(1) / (half(1) + hexp(-h));
    y[6] = h / (half(1) + hexp(half(-1.6f) * (h + half(0.0447f) * h * h * h)));
    float bell = coshf(x / 16), e = expf(x / 16);
    y[7] = 1 / (bell * bell);
    y[8] = e / ((1 + e) * (1 + e));
    y[9] = half(1) / (half(1) + half(e));
    y[10] = 1 / (1 / in[threadIdx.x] + 1);
    y[11] = 1 / (expf(x) + expf(-x));
    y[12] = 1 / (1 + powf(10, x / 8));
}

__global__ void expected_overflow(int *out, const float *in, int)
{
    float x = (in[threadIdx.x] + 1) * 1e19f, square = x * x;
    ((float *)out)[threadIdx.x] = isinf(square) ? 1 : x * rsqrtf(square);
}

__global__ void printed(int *out, const float *in, const half *narrow, int bug)
{
    double unprinted = 1 / double(in[0]);
    float root = sqrtf(in[0] - bug); // FINDS nan: printed
    half grown = narrow[30] * half(bug ? 3000.f : 3.f); // FINDS inf: printed
    if (threadIdx.x == 0)
        printf("%d %f %s %g %f\n", unprinted > 0, root, "and", float(grown), -INFINITY);
}

__global__ void folded(int *out, const float *in, int bug)
{
    const float large = 1e30f;
    if (bug)
        ((float *)out)[threadIdx.x] = in[threadIdx.x + 1] * (large * large); // FINDS inf: an infinite constant
}

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS);
    float *in = counting<float>(WORDS);
    half *narrow = counting<half>(WORDS);
    RUN(float_norm, in, 200);
    RUN(double_norm, counting<double>(WARP));
    RUN(half_mean, narrow);
    RUN(narrowed_divisor, in);
    RUN(brain_norm, counting<nv_bfloat16>(WORDS));
    RUN(activations, in);
    RUN(expected_overflow, in);
    RUN(printed, in, narrow);
    RUN(folded, in);
}
