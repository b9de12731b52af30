// Asynchronous copies and matrix instructions. It needs compute capability 9.0.
#include "planted.cuh"

#include <cuda_fp16.h>
#include <mma.h>

using namespace nvcuda;

__device__ unsigned place(const void *shared)
{
    return __cvta_generic_to_shared(shared);
}

// The last thread copies only the bytes that are left, and one row is not read at all.
__global__ void async_copy(int *out, const char *in, int size, int bug)
{
    __shared__ __align__(16) int tile[WARP * 4];
    int t = threadIdx.x, bytes = min(16, size + bug - 16 * t);
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place(tile + 4 * t)), "l"(in + 16 * t), "r"(max(bytes, 0))); // FINDS oob: read of 6 bytes
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    asm volatile("{ .reg .pred p; setp.eq.u32 p, %2, 0; cp.async.ca.shared.global [%0], [%1], 4, p; }" ::"r"(place(tile + t)), "l"(in + 4096), "r"(bug)); // FINDS oob: read of 4 bytes
    asm volatile("cp.async.ca.shared.global [%0], [%1], 8;" ::"r"(place(tile + 64 + 2 * (t + bug))), "l"(in)); // FINDS oob: byte 512 of shared variable tile
    asm volatile("cp.async.wait_all;" ::: "memory");
    __syncthreads();
    out[t] = tile[t] + tile[4 * t + 1];
}

// A copy that is skipped must not leave the threads waiting.
__global__ void bulk_copy(int *out, const int *in, int bug)
{
    __shared__ __align__(16) int tile[2 * WARP];
    __shared__ unsigned long long barrier;
    int t = threadIdx.x, bytes = 4 * WARP + 16 * bug, is_done = 0;
    if (t == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(place(&barrier)));
        asm volatile("fence.proxy.async;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(place(&barrier)), "r"(bytes));
        asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(place(tile)), "l"(in), "r"(bytes), "r"(place(&barrier)) : "memory"); // FINDS oob: its last 16 bytes are past the end
    }
    __syncthreads();
    while (!is_done)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], 0; selp.b32 %0, 1, 0, p; }" : "=r"(is_done) : "r"(place(&barrier)) : "memory");
    if (t == 0) {
        asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;" ::"l"(out + bug), "r"(place(tile)) : "memory"); // FINDS misaligned: write of 128 bytes
        asm volatile("cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::: "memory");
    }
}

// Lanes whose addresses are not used may hold anything.
__global__ void matrix_rows(int *out, int bug)
{
    __shared__ __align__(16) int rows[16][4];
    int t = threadIdx.x, a, b;
    rows[t / 2][t % 2] = rows[t / 2][2 + t % 2] = t;
    __syncthreads();
    asm volatile("ldmatrix.sync.aligned.m8n8.x2.shared.b16 {%0, %1}, [%2];" : "=r"(a), "=r"(b) : "r"(place(rows) + 16 * (t + bug)) : "memory"); // FINDS oob: byte 256 of shared variable rows
    __syncthreads();
    asm volatile("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" ::"r"(place(rows) + 16 * (t - bug)), "r"(a + b) : "memory"); // FINDS oob: 16 bytes before the start
    __syncthreads();
    out[t] = rows[t / 2][t % 4];
}

__global__ void matrix_tiles(int *out, const half *a, const half *b, int stride, int bug)
{
    __shared__ __align__(32) float product[16 * 16];
    wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> left;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::col_major> right;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
    wmma::fill_fragment(sum, 0);
    wmma::load_matrix_sync(left, a, stride + 8 * bug); // FINDS oob: read of 752 bytes
    wmma::load_matrix_sync(right, b + 16, 32);
    wmma::mma_sync(sum, left, right, sum);
    wmma::store_matrix_sync(product + 8 * bug, sum, 16, wmma::mem_col_major); // FINDS oob: elements 8 to 263 of shared variable product
    __syncthreads();
    out[threadIdx.x] = bug ? 0 : product[threadIdx.x * 8];
}

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS);
    RUN(async_copy, counting<char>(30 * 16 + 5), 30 * 16 + 5);
    RUN(bulk_copy, counting<int>(WARP));
    RUN(matrix_rows);
    RUN(matrix_tiles, counting<half>(16 * 16), counting<half>(16 * 32), 16);
}
