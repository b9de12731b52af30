/* Each buffer's name starts with the type that its kernel's code shows. */
#include "rig.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define I threadIdx.x

struct particle {
    float mass;
    int id;
};

struct view {
    int count;
    double *values;
};

template <class T> __global__ void square(const T *in, T *out)
{
    out[I] = in[I] * in[I];
}

template <class From, class To> __global__ void convert(const From *in, To *out)
{
    out[I] = (To)in[I];
}

template <class T> __global__ void third(const T *in, T *out)
{
    out[I] = in[I] / (T)blockDim.x;
}

template <class T> __global__ void copy(const T *in, T *out)
{
    memcpy(out + I, in + I, sizeof(T));
}

template <class T> __global__ void total(T *out, T amount)
{
    atomicAdd(out, amount);
}

__global__ void library(const float *a, float *b, const double *c, double *d)
{
    b[I] = logf(a[I] + 1);
    d[I] = exp(c[I]);
}

__global__ void by_bits(const float *in, float *out)
{
    out[I] = __int_as_float(0x5f3759df - (__float_as_int(in[I] + 1) >> 1));
}

__global__ void largest(const float *in, float *out)
{
    atomicMax((int *)out, __float_as_int(in[I] * 2));
}

__global__ void wide_halves(const float4 *in, float4 *out)
{
    float4 packed = in[I];
    __half2 *pairs = (__half2 *)&packed;
#pragma unroll
    for (int i = 0; i < 4; i++)
        pairs[i] = __hmul2(pairs[i], pairs[i]);
    out[I] = packed;
}

__global__ void wide_floats(const float4 *in, float4 *out)
{
    float4 v = in[I];
    out[I] = make_float4(v.x + v.y, v.y * v.z, v.w, 0);
}

__global__ void wide_copy(const float4 *in, float4 *out)
{
    __shared__ float4 tile[N];
    tile[I] = in[I];
    __syncthreads();
    out[I] = tile[N - 1 - I];
}

__global__ void gather(const int *index, const float *in, float *out)
{
    out[I] = in[index[I]] + 1;
}

__global__ void retire(particle *all)
{
    all[I].mass *= 2;
    all[I].id = -1;
}

__global__ void member(view of)
{
    of.values[I] += of.count;
}

__global__ void clear(float *out)
{
    out[I] = 0;
}

template <class From, class To>
static void run(void (*kernel)(const From *, To *), const char *in, const char *out)
{
    kernel<<<1, N>>>(buffer<From>(in), buffer<To>(out));
}

int main()
{
    run(square<float>, "f32 factor", "f32 square");
    run(square<double>, "f64 factor", "f64 square");
    run(square<__half>, "f16 factor", "f16 square");
    run(square<__half2>, "f16 pair", "f16 squares");
    run(square<__nv_bfloat16>, "bf16 factor", "bf16 square");
    run(square<int>, "i32? factor", "i32? square");
    run(convert<float, __half>, "f32 to f16", "f16 from f32");
    run(convert<__nv_bfloat16, float>, "bf16 to f32", "f32 from bf16");
    run(convert<float, __nv_bfloat16>, "f32 to bf16", "bf16 from f32");
    run(convert<unsigned char, float>, "u8 to f32", "f32 from u8");
    run(convert<signed char, float>, "i8 to f32", "f32 from i8");
    run(convert<short, double>, "i16 to f64", "f64 from i16");
    run(convert<unsigned short, float>, "u16 to f32", "f32 from u16");
    run(convert<unsigned, float>, "u32 to f32", "f32 from u32");
    run(convert<double, long long>, "f64 to i64", "i64 from f64");
    run(convert<unsigned long long, double>, "u64 to f64", "f64 from u64");
    run(third<int>, "i32 dividend", "i32 quotient");
    run(copy<float>, "unknown original", "unknown copy");
    run(by_bits, "f32 by bits", "unknown made of bits");
    run(largest, "f32 candidates", "f32|unknown largest");
    run(wide_halves, "f16 in float4", "f16 out float4");
    run(wide_floats, "f32 in float4", "f32 out float4");
    run(wide_copy, "unknown in float4", "unknown out float4");
    total<<<1, N>>>(buffer<float>("f32 total"), 1.f);
    total<<<1, N>>>(buffer<int>("i32? total"), 1);
    library<<<1, N>>>(buffer<float>("f32 for logf"), buffer<float>("f32 logf"), buffer<double>("f64 for exp"),
                      buffer<double>("f64 exp"));
    gather<<<1, N>>>(buffer<int>("i32 index"), buffer<float>("f32 table"), buffer<float>("f32 gathered"));
    retire<<<1, N>>>(buffer<particle>("unknown structures"));
    member<<<1, N>>>({3, buffer<double>("f64 member")});
    clear<<<1, N>>>(buffer<float>("unknown zeroes"));
    CHECK(cudaDeviceSynchronize());
}
