// Matrix instructions, with the fragment layouts of the PTX manual. It needs sm_90.
#include <cstdint>
#include <cstring>

#include <cuda_bf16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include "expect.h"

// Small integers, which every format holds and sums exactly.
__host__ __device__ int a_at(int m, int k)
{
    return (m * 5 + k * k) % 7 - 3;
}
__host__ __device__ int b_at(int k, int n)
{
    return (k * 3 + n * n * 2 + k / 4) % 5 - 2;
}
__host__ __device__ int c_at(int m, int n)
{
    return m - 2 * n;
}

static float *out;

static void expect_product(int rows, int columns, int depth)
{
    OK(cudaDeviceSynchronize());
    for (int m = 0; m < rows; m++)
        for (int n = 0; n < columns; n++) {
            int sum = c_at(m, n);
            for (int k = 0; k < depth; k++)
                sum += a_at(m, k) * b_at(k, n);
            EXPECT(out[m * columns + n] == sum);
        }
}

// All these forms have four registers of A and two of B, each with a run of elements along k.
#define MMA(name, T, Sum, constraint, form)                                                             \
    __global__ void name(float *out)                                                                    \
    {                                                                                                   \
        constexpr int RUN = 4 / sizeof(T);                                                              \
        int group = threadIdx.x / 4, member = threadIdx.x % 4;                                          \
        uint32_t a[4], b[2];                                                                            \
        Sum d[4];                                                                                       \
        for (int i = 0; i < 4; i++) {                                                                   \
            T left[RUN], right[RUN];                                                                    \
            for (int j = 0; j < RUN; j++) {                                                             \
                left[j] = T(float(a_at(group + i % 2 * 8, (i / 2 * 4 + member) * RUN + j)));            \
                right[j] = T(float(b_at((i % 2 * 4 + member) * RUN + j, group)));                       \
            }                                                                                           \
            memcpy(&a[i], left, 4);                                                                     \
            memcpy(&b[i % 2], right, 4);                                                                \
            d[i] = c_at(group + i / 2 * 8, member * 2 + i % 2);                                         \
        }                                                                                               \
        asm("mma.sync.aligned." form " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};" \
            : constraint(d[0]), constraint(d[1]), constraint(d[2]), constraint(d[3])                    \
            : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                        \
        for (int i = 0; i < 4; i++)                                                                     \
            out[(group + i / 2 * 8) * 8 + member * 2 + i % 2] = d[i];                                   \
    }

MMA(mma_tf32, float, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
MMA(mma_f16, __half, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
MMA(mma_bf16, __nv_bfloat16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
MMA(mma_e4m3, __nv_fp8_e4m3, float, "+f", "m16n8k32.row.col.f32.e4m3.e4m3.f32")
MMA(mma_s8, int8_t, int, "+r", "m16n8k32.row.col.s32.s8.s8.s32")

// A is stored by rows, and B and C by columns, all with the same padded stride.
template <class T, class Sum, int M, int N, int K> __global__ void with_wmma(float *out)
{
    using namespace nvcuda::wmma;
    constexpr int STRIDE = 48;
    __shared__ alignas(32) T a[M][STRIDE], b[N][STRIDE];
    __shared__ alignas(32) Sum c[N][STRIDE], d[M][N];
    for (int i = threadIdx.x, j = 0; j < 32; j++) {
        if (i < M)
            a[i][j] = T(float(a_at(i, j)));
        if (i < N)
            b[i][j] = T(float(b_at(j, i))), c[i][j] = Sum(float(c_at(j, i)));
    }
    __syncthreads();
    fragment<matrix_a, M, N, K, T, row_major> left;
    fragment<matrix_b, M, N, K, T, col_major> right;
    fragment<accumulator, M, N, K, Sum> sum;
    load_matrix_sync(left, a[0], STRIDE);
    load_matrix_sync(right, b[0], STRIDE);
    load_matrix_sync(sum, c[0], STRIDE, mem_col_major);
    mma_sync(sum, left, right, sum);
    store_matrix_sync(d[0], sum, N, mem_row_major);
    __syncthreads();
    for (int i = threadIdx.x; i < M * N; i += 32)
        out[i] = float(d[i / N][i % N]);
}

template <class T, class Sum, int M, int N, int K> static void test_wmma()
{
    with_wmma<T, Sum, M, N, K><<<1, 32>>>(out);
    expect_product(M, N, K);
}

// Two tiles are loaded transposed; the second is turned back in registers; then they are stored in each
// other's places.
__global__ void move_tiles(float *out)
{
    __shared__ alignas(16) uint16_t tiles[2][8][8];
    for (int i = threadIdx.x; i < 128; i += 32)
        tiles[i / 64][i / 8 % 8][i % 8] = i;
    __syncthreads();
    uint32_t first, second, row = __cvta_generic_to_shared(tiles[threadIdx.x / 8 % 2][threadIdx.x % 8]);
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.trans.shared.b16 {%0, %1}, [%2];"
                 : "=r"(first), "=r"(second)
                 : "r"(row)
                 : "memory");
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(second));
    __syncthreads();
    asm volatile("stmatrix.sync.aligned.m8n8.x2.shared.b16 [%0], {%1, %2};" ::"r"(row), "r"(second),
                 "r"(first)
                 : "memory");
    __syncthreads();
    for (int i = threadIdx.x; i < 128; i += 32)
        out[i] = tiles[i / 64][i / 8 % 8][i % 8];
    out[128 + threadIdx.x] = first >> 16;
}

int main()
{
    out = managed<float>(256);
    const struct {
        void (*kernel)(float *);
        int depth;
    } products[] = {{mma_tf32, 8}, {mma_f16, 16}, {mma_bf16, 16}, {mma_e4m3, 32}, {mma_s8, 32}};
    for (auto product : products) {
        memset(out, 0, 256 * sizeof *out);
        product.kernel<<<1, 32>>>(out);
        expect_product(16, 8, product.depth);
    }
    test_wmma<__half, __half, 16, 16, 16>();
    test_wmma<__nv_bfloat16, float, 32, 8, 16>();
    test_wmma<signed char, int, 8, 32, 16>();
    test_wmma<double, double, 8, 8, 4>();

    move_tiles<<<1, 32>>>(out);
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < 64; i++)
        EXPECT(out[i] == 64 + i && out[64 + i] == i % 8 * 8 + i / 8);
    for (int lane = 0; lane < 32; lane++)
        EXPECT(out[128 + lane] == (lane % 4 * 2 + 1) * 8 + lane / 4);
    puts("ok");
}
