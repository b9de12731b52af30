// Tensor copies bring in two ragged matrices, wgmma multiplies them, and another copy takes the product out.
#include <cstdint>

#include <cudaTypedefs.h>
#include <cuda_fp16.h>

#include "expect.h"

// The tiles are 64 by 16 and 8 by 16, so each overhangs its matrix.
constexpr int M = 61, N = 8, K = 12, PITCH = 16;

__device__ uint32_t shared_address(const void *pointer)
{
    return __cvta_generic_to_shared(pointer);
}

__device__ void load_tile(void *tile, const CUtensorMap *map, uint64_t *barrier)
{
    asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {0, "
                 "0}], [%2];" ::"r"(shared_address(tile)),
                 "l"(map), "r"(shared_address(barrier))
                 : "memory");
}

// For rows of 32 bytes, swizzled, so that every eight take 256 bytes.
__device__ uint64_t descriptor_of(const void *tile)
{
    return shared_address(tile) >> 4 | 1ULL << 16 | (256ULL >> 4) << 32 | 3ULL << 62;
}

__global__ void multiply(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b,
                         const __grid_constant__ CUtensorMap c, float *swizzled)
{
    __shared__ alignas(1024) __half left[64][16], right[8][16];
    __shared__ alignas(128) float product[64][8];
    __shared__ uint64_t barrier;
    uint32_t at = shared_address(&barrier), bytes = sizeof left + sizeof right;
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], 1; fence.proxy.async;"
                     "mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(at),
                     "r"(bytes)
                     : "memory");
        load_tile(left, &a, &barrier);
        load_tile(right, &b, &barrier);
    }
    __syncthreads();
    asm volatile(
        "{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], 0; @!p bra again; }" ::"r"(at)
        : "memory");
    if (threadIdx.x == 0)
        *swizzled = left[4][8];

    float d[4] = {1, 1, 1, 1};
    asm volatile("wgmma.fence.sync.aligned;"
                 "wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16 {%0, %1, %2, %3}, %4, %5, 1, -1, 1, 0, 0;"
                 "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
                 : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
                 : "l"(descriptor_of(left)), "l"(descriptor_of(right))
                 : "memory");
    // The whole warpgroup's product is complete, so a factor's memory is free for other use.
    if (threadIdx.x == 0)
        right[0][0] = right[1][1] = 100;
    for (int i = 0; i < 4; i++)
        product[threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + i / 2 * 8][threadIdx.x % 4 * 2 + i % 2] = d[i];
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (threadIdx.x == 0)
        asm volatile("cp.reduce.async.bulk.tensor.2d.global.shared::cta.add.bulk_group [%0, {0, 0}], [%1];"
                     "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&c),
                     "r"(shared_address(product))
                     : "memory");
}

template <class T>
static CUtensorMap map_of(T *matrix, cuuint64_t rows, cuuint64_t columns, cuuint32_t tile_rows)
{
    PFN_cuTensorMapEncodeTiled_v12000 encode;
    OK(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000,
                                        cudaEnableDefault));
    bool is_half = sizeof(T) == 2;
    const cuuint64_t sides[] = {columns, rows}, strides[] = {32};
    const cuuint32_t box[] = {32 / sizeof(T), tile_rows}, steps[] = {1, 1};
    CUtensorMap map;
    EXPECT(encode(&map, is_half ? CU_TENSOR_MAP_DATA_TYPE_FLOAT16 : CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2,
                  matrix, sides, strides, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
                  is_half ? CU_TENSOR_MAP_SWIZZLE_32B : CU_TENSOR_MAP_SWIZZLE_NONE,
                  CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS);
    return map;
}

int main()
{
    __half *a = managed<__half>(64 * PITCH), *b = managed<__half>(N * PITCH);
    float *c = managed<float>(64 * N), *swizzled = managed<float>(1);
    for (int i = 0; i < 64 * PITCH; i++) {
        a[i] = i % 101;
        b[i % (N * PITCH)] = i % 7 - 3;
        c[i % (64 * N)] = 5;
    }
    multiply<<<1, 128>>>(map_of(a, M, K, 64), map_of(b, N, K, 8), map_of(c, M, N, 64), swizzled);
    OK(cudaDeviceSynchronize());
    // In the second 128 bytes, the two chunks of each row have changed places.
    EXPECT(*swizzled == float(a[4 * PITCH]));
    for (int m = 0; m < 64; m++)
        for (int n = 0; n < N; n++) {
            float wanted = m < M ? 5 + 1 : 5;
            for (int k = 0; m < M && k < K; k++)
                wanted -= float(a[m * PITCH + k]) * float(b[n * PITCH + k]);
            EXPECT(c[m * N + n] == wanted);
        }
    puts("ok");
}
