// Runs CUDA's math functions over ordinary and extreme finite inputs. Each kernel is launched on the inputs whose
// result is finite, and then on the others; the program prints how many those are. A run with "first" finds out
// which are which, since a checked run could not do that without tripping.
#include "planted.cuh"

#include <cfloat>
#include <cmath>
#include <cstring>
#include <string>

#define UNARY(X)                                                                                             \
    X(acos) X(acosh) X(asin) X(asinh) X(atan) X(atanh) X(cbrt) X(ceil) X(cos) X(cosh) X(cospi)               \
    X(cyl_bessel_i0) X(cyl_bessel_i1) X(erf) X(erfc) X(erfcinv) X(erfcx) X(erfinv) X(exp) X(exp10) X(exp2)   \
    X(expm1) X(j0) X(j1) X(lgamma) X(log) X(log10) X(log1p) X(log2) X(logb) X(normcdf) X(normcdfinv)         \
    X(rcbrt) X(round) X(rsqrt) X(sin) X(sinh) X(sinpi) X(sqrt) X(tan) X(tanh) X(tgamma) X(y0) X(y1)
#define BINARY(X) X(atan2) X(fdim) X(fmax) X(fmod) X(hypot) X(nextafter) X(pow) X(remainder) X(rhypot)
#define FAST(X) X(__cosf) X(__exp10f) X(__expf) X(__log10f) X(__log2f) X(__logf) X(__sinf) X(__tanf)

#define KERNEL(name, type, expression)                                \
    extern "C" __global__ void of_##name(type *out, const type *in)   \
    {                                                                 \
        [[maybe_unused]] type x = in[2 * blockIdx.x], y = in[2 * blockIdx.x + 1]; \
        out[blockIdx.x] = expression;                                 \
    }
#define OF_ONE(name) KERNEL(name##f, float, name##f(x)) KERNEL(name, double, name(x))
#define OF_TWO(name) KERNEL(name##f, float, name##f(x, y)) KERNEL(name, double, name(x, y))
#define OF_FAST(name) KERNEL(name, float, name(x))
UNARY(OF_ONE)
BINARY(OF_TWO)
FAST(OF_FAST)
KERNEL(__powf, float, __powf(x, y))
KERNEL(__fdividef, float, __fdividef(x, y))
KERNEL(ldexpf, float, ldexpf(x, fminf(fmaxf(y, -400), 400)))
KERNEL(norm3df, float, norm3df(x, y, x))

template <class T> std::vector<T> inputs(bool has_two)
{
    using limits = std::numeric_limits<T>;
    std::vector<T> ones, pairs;
    for (T x : {T(0), limits::denorm_min(), limits::min(), T(1e-20), T(0.3), T(0.5), T(1), T(1.5), T(2), T(3), T(20),
                T(40), T(88), T(100), T(200), T(710), T(1e4), T(1e10), T(1e20), limits::max()})
        ones.insert(ones.end(), {x, -x});
    for (size_t i = 0; i < ones.size(); i++)
        for (size_t j = 0; j < (has_two ? ones.size() : 1); j += 1 + (i + j) % 3)
            pairs.insert(pairs.end(), {ones[i], ones[j]});
    return pairs;
}

template <class T> std::vector<T> results(void (*kernel)(T *, const T *), const std::vector<T> &pairs)
{
    static T *in = fresh<T>(4096), *out = fresh<T>(2048);
    std::vector<T> got(pairs.size() / 2);
    if (got.empty())
        return got;
    CHECK(cudaMemcpy(in, pairs.data(), pairs.size() * sizeof(T), cudaMemcpyHostToDevice));
    kernel<<<got.size(), 1>>>(out, in);
    CHECK(cudaMemcpy(got.data(), out, got.size() * sizeof(T), cudaMemcpyDeviceToHost));
    return got;
}

// One letter for each input: f if its result is finite, else n.
FILE *letters;
bool is_first;
int launches;

template <class T> void sweep(const char *name, void (*kernel)(T *, const T *), bool has_two)
{
    std::vector<T> pairs = inputs<T>(has_two), good, bad;
    if (is_first) {
        for (T result : results(kernel, pairs))
            fputc(std::isfinite(result) ? 'f' : 'n', letters);
        return;
    }
    for (size_t i = 0; i < pairs.size(); i += 2) {
        std::vector<T> &group = fgetc(letters) == 'f' ? good : bad;
        group.insert(group.end(), {pairs[i], pairs[i + 1]});
    }
    results(kernel, good);
    printf("of_%s %d %zu\n", name, ++launches, bad.size() / 2);
    launches += !results(kernel, bad).empty();
}

int main(int, char **arguments)
{
    is_first = !strcmp(arguments[1], "first");
    letters = fopen("letters", is_first ? "w" : "r");
#define SWEEP(name, has_two) sweep(#name, of_##name, has_two);
#define SWEEP_ONE(name) SWEEP(name##f, false) SWEEP(name, false)
#define SWEEP_TWO(name) SWEEP(name##f, true) SWEEP(name, true)
#define SWEEP_FAST(name) SWEEP(name, false)
    UNARY(SWEEP_ONE)
    BINARY(SWEEP_TWO)
    FAST(SWEEP_FAST)
    SWEEP(__powf, true) SWEEP(__fdividef, true) SWEEP(ldexpf, true) SWEEP(norm3df, true)
    return fclose(letters);
}
