// Every kernel reads unwritten memory. With `bug`, the value comes to matter; without, it is dropped on its way.
#include "planted.cuh"
#include <cuda_fp16.h>
#include <mma.h>

#define ALL 0xffffffffu
#define T threadIdx.x

// Of each buffer `in`, the first GOOD elements, or rows, are written.
constexpr int GOOD = 5;

__global__ void selected(int *out, const int *in, int bug)
{
    int value = *(volatile int *)&in[T]; // FINDS uninit: element 5 of allocation
    out[T] = (T < GOOD + bug ? value : 7) * 3;
}

__global__ void reduced(int *out, const int *in, int bug)
{
    int sum = *(volatile int *)&in[T % 8]; // FINDS uninit: element 5 of allocation
    for (int step = 1; step < (bug ? 8 : 4); step *= 2)
        sum += __shfl_xor_sync(ALL, T % 8 <= GOOD ? sum : 0, step);
    if (T % 8 == 0)
        out[T] = sum;
}

__global__ void voted(int *out, const int *in, int bug)
{
    unsigned positive = __ballot_sync(ALL, in[T] > 0); // FINDS uninit: element 5 of allocation
    out[T] = __popc(positive & (1 << GOOD + bug) - 1) + __any_sync(ALL, T == 0 || in[T] > 3);
}

__global__ void through_math(int *out, const float *in, int bug)
{
    float x = in[T]; // FINDS uninit: element 5 of allocation
    float y = tanhf(x) + sinf(x) + logf(x + 2) + powf(x + 1, 1.5f) + erff(x) + sqrt((double)x);
    if (__shfl_xor_sync(ALL, y, 0) > -1 & T < GOOD + bug)
        out[T] = 1;
}

__global__ void in_a_loop(int *out, const int *in, int rounds, int bug)
{
    int next = in[0], sum = 0;
#pragma unroll 1
    for (int i = 0; i < rounds + bug; i++) {
        sum += next;
        next = *(volatile int *)&in[i + 1]; // FINDS uninit: element 5 of allocation
    }
    out[T] = sum;
}

struct Pair {
    short tag;
    int value;
};

__device__ __noinline__ Pair swapped(Pair pair, int other)
{
    return {(short)other, pair.tag + pair.value};
}

__device__ __noinline__ int fetch(const int *from)
{
    return *(volatile int *)from; // FINDS uninit: element 5 of allocation
}

__global__ void through_calls(int *out, const int *in, int bug)
{
    Pair pair = swapped({1, (int)T}, fetch(in + T));
    out[T] = T < GOOD + bug ? pair.tag + pair.value : pair.value;
}

__global__ void through_local(int *out, const int *in, int count, int bug)
{
    int held[8];
#pragma unroll 1
    for (int i = 0; i < count; i++)
        held[i] = in[i] + 1; // FINDS uninit: element 5 of allocation
    held[count - 1] = 4;
    out[T] = held[T % (GOOD + bug)] + held[7];
}

__global__ void through_shared(int *out, const int *in, int bug)
{
    __shared__ int first[WARP];
    __shared__ short second[WARP];
    first[T] = in[T]; // FINDS uninit: element 5 of allocation
    __syncthreads();
    second[T] = first[WARP - 1 - T] * 2;
    __syncthreads();
    out[T] = second[WARP - 1 - T % (GOOD + bug)] + 1;
    first[T] = 1;
    __syncthreads();
    out[T] += first[T ^ 1];
}

// A transposition moves whatever is there, and what was unwritten still is.
__global__ void staged(int *, const int *in, int *copy, int)
{
    __shared__ int tile[WARP];
    tile[T] = in[T];
    __syncthreads();
    copy[T] = tile[WARP - 1 - T];
}

__global__ void after_staging(int *out, const int *copy, int bug)
{
    out[T] = copy[WARP - 1 - T % (GOOD + 10 * bug)] + 1; // FINDS uninit: of allocation
}

__global__ void packed(int *out, const half *in, int bug)
{
    half2 two = ((const half2 *)in)[T % 3]; // FINDS uninit: element 2 of allocation
    two = __shfl_xor_sync(ALL, __hmul2(two, two), 3);
    out[T] = __half2float(__low2half(two)) + (bug ? __high2float(two) : 0);
}

__global__ void masked_tail(int *out, const char *in, int bug)
{
    unsigned word = ((const unsigned *)in)[1]; // FINDS uninit: element 1 of allocation
    out[T] = (word & ~0u >> 8 * (3 - bug)) * 3;
}

__global__ void as_index(int *out, const int *in, int bug)
{
    int index = *(volatile int *)&in[T]; // FINDS uninit: element 5 of allocation
    if (T < GOOD + bug)
        out[T + (index >> 31 & 32)] = 1;
}

__global__ void in_atomic(int *out, const int *in, int bug)
{
    __shared__ int total;
    int value = *(volatile int *)&in[T]; // FINDS uninit: element 5 of allocation
    if (T == 0)
        total = 0;
    __syncthreads();
    if (T < GOOD + bug)
        atomicAdd(&total, value);
}

__global__ void printed(int *, const int *in, int bug)
{
    int value = *(volatile int *)&in[T]; // FINDS uninit: element 5 of allocation
    if (T == GOOD - 1 + bug)
        printf("%d\n", value);
}

__global__ void times_zero(int *out, const int *in, int zero, int bug)
{
    int value = *(volatile int *)&in[T]; // FINDS uninit: element 5 of allocation
    out[T] = (T < GOOD + bug ? value : 0) * zero;
}

// ---- Attention on one warp: 16 queries, 16 keys, 16 numbers in each ----

__device__ __forceinline__ unsigned in_shared(const void *pointer)
{
    return __cvta_generic_to_shared(pointer);
}

#define COPY_ROWS(to, from) \
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(in_shared(to + T * 8)), "l"(from + T * 8))
#define LOAD_MATRIX(how, to, from)                                            \
    asm volatile("ldmatrix.sync.aligned.m8n8.x4" how ".shared.b16 {%0, %1, %2, %3}, [%4];" \
                 : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])         \
                 : "r"(in_shared(from + T % 16 * 16 + T / 16 * 8)))

__device__ __forceinline__ void multiply(float *sum, const unsigned *a, unsigned b0, unsigned b1)
{
    asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sum[0]), "+f"(sum[1]), "+f"(sum[2]), "+f"(sum[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

__device__ __forceinline__ unsigned pack(float low, float high)
{
    half2 two = __floats2half2_rn(low, high);
    return *(unsigned *)&two;
}

// The bugs: one query too many is stored, one key too few is masked, and a row of V is not cleared.
template <int WHICH> __global__ void attention(int *out, const half *q, const half *k, const half *v, int bug)
{
    __shared__ alignas(16) half qs[256], ks[256], vs[256], os[256];
    COPY_ROWS(qs, q); // FINDS uninit: read of 16 bytes
    COPY_ROWS(ks, k); // FINDS uninit: read of 16 bytes
    COPY_ROWS(vs, v); // FINDS uninit: read of 16 bytes
    asm volatile("cp.async.wait_all;" ::: "memory");
    if (T / 2 >= GOOD + (WHICH == 2 && bug))
        *(uint4 *)&vs[T * 8] = {};
    __syncwarp();
    unsigned a[4], b[4];
    float scores[8] = {}, result[8] = {};
    LOAD_MATRIX("", a, qs);
    LOAD_MATRIX("", b, ks);
    multiply(scores, a, b[0], b[2]);
    multiply(scores + 4, a, b[1], b[3]);
#pragma unroll
    for (int i = 0; i < 8; i++)
        scores[i] = i / 4 * 8 + T % 4 * 2 + i % 2 < GOOD + (WHICH == 1 && bug) ? scores[i] / 4096 : -INFINITY;
#pragma unroll
    for (int row = 0; row < 4; row += 2) {
        float most = fmaxf(fmaxf(scores[row], scores[row + 1]), fmaxf(scores[row + 4], scores[row + 5]));
        most = fmaxf(most, __shfl_xor_sync(ALL, most, 1));
        most = fmaxf(most, __shfl_xor_sync(ALL, most, 2));
        a[row / 2] = pack(expf(scores[row] - most), expf(scores[row + 1] - most));
        a[row / 2 + 2] = pack(expf(scores[row + 4] - most), expf(scores[row + 5] - most));
    }
    LOAD_MATRIX(".trans", b, vs);
    multiply(result, a, b[0], b[1]);
    multiply(result + 4, a, b[2], b[3]);
    asm volatile("stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(in_shared(os + T % 16 * 16 + T / 16 * 8)),
                 "r"(pack(result[0], result[1])), "r"(pack(result[2], result[3])),
                 "r"(pack(result[4], result[5])), "r"(pack(result[6], result[7]))
                 : "memory");
    __syncwarp();
    if (T / 2 < GOOD + (WHICH == 0 && bug))
        ((uint4 *)out)[T] = ((uint4 *)os)[T];
}

__global__ void transposed(int *out, const half *rows, int bug)
{
    unsigned two = ((const unsigned *)rows)[T / 4 * 8 + T % 4]; // FINDS uninit: element 40 of allocation
    asm("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(two));
    if (T % 4 * 2 < GOOD)
        out[T] = (two >> 16 * bug & 0xffff) + 1;
}

// A has GOOD rows, and B as many columns.
template <int WHICH> __global__ void tiles(int *out, const half *a, const half *b, int bug)
{
    using namespace nvcuda::wmma;
    __shared__ alignas(32) half columns[16][24];
    __shared__ alignas(32) float product[16][20];
    for (int i = T; i < GOOD * 16; i += WARP)
        columns[i % 16][i / 16] = b[i];
    __syncwarp();
    fragment<matrix_a, 16, 16, 16, half, row_major> left;
    fragment<matrix_b, 16, 16, 16, half, row_major> right;
    fragment<accumulator, 16, 16, 16, float> sum;
    fill_fragment(sum, 0);
    load_matrix_sync(left, a, 16);          // FINDS uninit: of allocation
    load_matrix_sync(right, columns[0], 24); // FINDS uninit: shared variable columns
    mma_sync(sum, left, right, sum);
    store_matrix_sync(product[0], sum, 20, mem_row_major);
    __syncwarp();
    for (int row = 0; row < GOOD + (WHICH == 0 && bug); row++)
        if (T < GOOD + (WHICH == 1 && bug))
            out[row * WARP + T] = product[row][T];
}

__global__ void beside_tile(int *out, float *matrix, int bug)
{
    using namespace nvcuda::wmma;
    fragment<accumulator, 16, 16, 16, float> ones;
    fill_fragment(ones, 1);
    store_matrix_sync(matrix, ones, WARP, mem_row_major);
    __syncwarp();
    out[T] = matrix[T / 2 * WARP + 15 + (bug && T == 0)] * 2; // FINDS uninit: element 16 of allocation
}

template <class E> E *partly(int row = 1)
{
    E *buffer = fresh<E>(WARP * row), *written = counting<E>(GOOD * row);
    CHECK(cudaMemcpy(buffer, written, GOOD * row * sizeof(E), cudaMemcpyDeviceToDevice));
    return buffer;
}

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS), *in = partly<int>();
    half *rows = partly<half>(16);
    RUN(selected, in);
    RUN(reduced, in);
    RUN(voted, in);
    RUN(through_math, partly<float>());
    RUN(in_a_loop, in, GOOD);
    RUN(through_calls, in);
    RUN(through_local, in, 8);
    RUN(through_shared, in);
    int *copy = counting<int>(WARP);
    RUN(staged, in, copy);
    RUN(after_staging, copy);
    RUN(packed, partly<half>());
    RUN(masked_tail, partly<char>());
    RUN(as_index, in);
    RUN(in_atomic, in);
    RUN(printed, in);
    RUN(times_zero, in, 0);
    RUN(attention<0>, rows, rows, rows);
    RUN(attention<1>, rows, rows, rows);
    RUN(attention<2>, rows, rows, rows);
    RUN(transposed, rows);
    RUN(beside_tile, fresh<float>(16 * WARP));
    RUN(tiles<0>, rows, rows);
    RUN(tiles<1>, rows, rows);
}
