// Computes each expression on the device and on the host. For the narrow formats the host's answers come from
// NVIDIA's headers, which have plain C++ beside the PTX; for the rest, from the C library.
#include <cfenv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <random>

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "expect.h"

constexpr int COUNT = 1 << 12;

struct inputs {
    float x, y, z;
    double u, v, w;
    __half h, i;
    __nv_bfloat16 b, c;
    long long n;
};

static inputs *samples;
static double *results;
static int failures;

template <class F> __global__ void apply(F function, const inputs *in, double *out)
{
    int at = blockIdx.x * blockDim.x + threadIdx.x;
    out[at] = function(in[at]);
}

// `tolerance` is relative; with none, even the sign of a zero counts.
template <class F, class G> static void compare(const char *name, F device, G host, double tolerance = 0)
{
    apply<<<COUNT / 256, 256>>>(device, samples, results);
    OK(cudaDeviceSynchronize());
    for (int at = 0; at < COUNT; at++) {
        double got = results[at], wanted = host(samples[at]);
        bool is_close = tolerance && fabs(got - wanted) <= tolerance * fabs(wanted) + 1e-37;
        if (is_close || !memcmp(&got, &wanted, sizeof got) || (std::isnan(got) && std::isnan(wanted)))
            continue;
        printf("%s of input %d (x %a, u %a): %a, not %a\n", name, at, samples[at].x, samples[at].u, got,
               wanted);
        failures++;
        return;
    }
}

#define ON_DEVICE(expression) [] __device__(inputs a) -> double { return expression; }
#define ON_HOST(expression) [](inputs a) -> double { return expression; }
#define SAME(expression) compare(#expression, ON_DEVICE(expression), ON_HOST(expression))
#define EACH_ROUNDING(name, argument, to)                                                        \
    SAME(to(name##_rn(argument))), SAME(to(name##_rz(argument))), SAME(to(name##_rd(argument))), \
        SAME(to(name##_ru(argument)))

static void test_narrow_formats()
{
    EACH_ROUNDING(__float2half, a.x, __half2float);
    EACH_ROUNDING(__float2bfloat16, a.x, __bfloat162float);
    EACH_ROUNDING(__int2half, int(a.n), __half2float);
    SAME(__half2float(__double2half(a.u)));
    SAME(__bfloat162float(__double2bfloat16(a.u)));
    SAME(__bfloat162float(__ll2bfloat16_rn(a.n)));
    SAME(__half2short_rz(a.h));
    SAME(__half2uint_rz(a.h));
    SAME(double(__half2ll_rz(a.h)));
    SAME(__bfloat162int_rz(a.b));
    SAME(__half2float(__hadd(a.h, a.i)));
    SAME(__half2float(__hmul(a.h, a.i)));
    SAME(__half2float(__hsub_sat(a.h, a.i)) + 1);
    SAME(__half2float(__hmax(a.h, a.i)));
    SAME(__half2float(__hmin_nan(a.h, a.i)));
    SAME(__bfloat162float(__hadd(a.b, a.c)));
    SAME(__bfloat162float(__hmul(a.b, a.c)));
    SAME(__bfloat162float(__hmin(a.b, a.c)));
    SAME(__high2float(__hmul2(__half2(a.h, a.i), __half2(a.i, a.i))));
    SAME(__low2float(__hsub2(__nv_bfloat162(a.b, a.c), __nv_bfloat162(a.c, a.c))));
    SAME(__high2float(__floats2half2_rn(a.x, a.y)));
    SAME(__hltu2_mask(__half2(a.h, a.i), __half2(a.i, a.h)));
    SAME(__high2float(__hge2(__nv_bfloat162(a.b, a.c), __nv_bfloat162(a.c, a.b))));
    SAME(float(__nv_fp8_e4m3(a.x)));
    SAME(float(__nv_fp8_e5m2(a.x)));
    SAME(float(__nv_fp8_e4m3(a.h)));
    SAME(float2(__nv_fp8x2_e5m2(float2{a.x, a.y})).y);
}

template <class F> static double rounding(int mode, F compute, inputs a)
{
    fesetround(mode);
    volatile double result = compute(a);
    fesetround(FE_TONEAREST);
    return result;
}

#define DIRECTED(name, suffix, arguments, mode, expression)   \
    compare(#name #suffix, ON_DEVICE(name##suffix arguments), \
            [](inputs a) { return rounding(mode, ON_HOST(expression), a); })
#define ROUNDED(name, arguments, expression)                       \
    DIRECTED(name, _rn, arguments, FE_TONEAREST, expression),      \
        DIRECTED(name, _rz, arguments, FE_TOWARDZERO, expression), \
        DIRECTED(name, _rd, arguments, FE_DOWNWARD, expression),   \
        DIRECTED(name, _ru, arguments, FE_UPWARD, expression)

static void test_rounding()
{
    ROUNDED(__fadd, (a.x, a.y), a.x + a.y);
    ROUNDED(__fmaf, (a.x, a.y, a.z), fmaf(a.x, a.y, a.z));
    ROUNDED(__fdiv, (a.x, a.y), a.x / a.y);
    ROUNDED(__fsqrt, (a.x), sqrtf(a.x));
    ROUNDED(__dmul, (a.u, a.v), a.u * a.v);
    ROUNDED(__fma, (a.u, a.v, a.w), fma(a.u, a.v, a.w));
    ROUNDED(__drcp, (a.u), 1 / a.u);
    ROUNDED(__double2float, (a.u), float(a.u));
    ROUNDED(__ll2float, (a.n), float(a.n));
    ROUNDED(__ll2double, (a.n), double(a.n));
}

// The bounds are a little wider than those of the programming guide.
#define CLOSE(name, floats, doubles)                                                 \
    compare(#name "f", ON_DEVICE(name##f floats), ON_HOST(name##f floats), 0x1p-20), \
        compare(#name, ON_DEVICE(name doubles), ON_HOST(name doubles), 0x1p-49)
#define UNARY(name) CLOSE(name, (a.x), (a.u))
#define BINARY(name) CLOSE(name, (a.x, a.y), (a.u, a.v))

static void test_math_library()
{
    UNARY(sin), UNARY(tan), UNARY(acos), UNARY(exp), UNARY(expm1), UNARY(log), UNARY(log1p), UNARY(tanh);
    UNARY(asinh), UNARY(cbrt), UNARY(erf), UNARY(round), UNARY(rint), UNARY(logb);
    BINARY(pow), BINARY(atan2), BINARY(hypot), BINARY(fmod), BINARY(remainder), BINARY(nextafter);
}

// Edge cases, any bits at all, and ordinary numbers with few bits, which makes ties common.
template <class T> static T pick(std::mt19937_64 &random)
{
    static const double edges[] = {0,        1,       0.5,      2.5,      448,
                                   464,      57344,   61440,    65504,    65520,
                                   0x1p-10,  0x1p-25, 0x1p-126, 0x1p-149, 0x1.fffffep127,
                                   INFINITY, NAN};
    uint64_t bits = random();
    double sign = random() % 2 ? 1 : -1;
    T value;
    switch (random() % 4) {
    case 0:
        return T(sign * edges[bits % (sizeof edges / sizeof *edges)]);
    case 1:
        memcpy(static_cast<void *>(&value), &bits, sizeof value);
        // The C library treats a signalling NaN specially.
        return std::isnan(double(value)) ? T(NAN) : value;
    default:
        int length = 1 + random() % 53;
        return T(sign * ldexp(double(bits >> (64 - length)), int(random() % 32) - 16 - length));
    }
}

int main()
{
    std::mt19937_64 random(1);
    samples = managed<inputs>(COUNT);
    results = managed<double>(COUNT);
    for (int at = 0; at < COUNT; at++)
        samples[at] = {pick<float>(random),
                       pick<float>(random),
                       pick<float>(random),
                       pick<double>(random),
                       pick<double>(random),
                       pick<double>(random),
                       pick<__half>(random),
                       pick<__half>(random),
                       pick<__nv_bfloat16>(random),
                       pick<__nv_bfloat16>(random),
                       (long long)random() >> random() % 64};
    test_narrow_formats();
    test_rounding();
    test_math_library();
    return failures || puts("ok") < 0;
}
