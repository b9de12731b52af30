// A tile of 8 rows is normalised and stored by a tensor copy, which drops the rows past the matrix's 5. Those are
// 0 / 0. With an argument, plain stores write the whole tile, so the NaNs do get out.
#include <cstdio>
#include <cuda.h>

enum { ROWS = 5, TILE_ROWS = 8, COLUMNS = 32 };

template <bool IS_CLIPPED> __global__ void normalise(const __grid_constant__ CUtensorMap map, float *out, float scale)
{
    __shared__ __align__(128) float tile[TILE_ROWS][COLUMNS];
    float x = threadIdx.y < ROWS ? scale : 0;
    tile[threadIdx.y][threadIdx.x] = x / (x + x);
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
    __syncthreads();
    if (!IS_CLIPPED)
        out[threadIdx.y * COLUMNS + threadIdx.x] = tile[threadIdx.y][COLUMNS - 1 - threadIdx.x];
    else if (!threadIdx.x && !threadIdx.y)
        asm volatile("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {0, 0}], [%1];"
                     "cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;" ::"l"(&map),
                     "r"((unsigned)__cvta_generic_to_shared(tile)) : "memory");
}

int main(int count, char **)
{
    float *out, last;
    decltype(&cuTensorMapEncodeTiled) encode;
    CUtensorMap map;
    const cuuint64_t sizes[] = {COLUMNS, ROWS}, pitch = sizeof(float[COLUMNS]);
    const cuuint32_t box[] = {COLUMNS, TILE_ROWS}, steps[] = {1, 1};
    if (cudaMalloc(&out, TILE_ROWS * pitch) || cudaMemset(out, 0, TILE_ROWS * pitch) ||
        cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", (void **)&encode, 12000, 0) ||
        encode(&map, CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, out, sizes, &pitch, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE,
               CU_TENSOR_MAP_SWIZZLE_NONE, CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE))
        return 2;
    (count > 1 ? normalise<false> : normalise<true>)<<<1, dim3(COLUMNS, TILE_ROWS)>>>(map, out, 3);
    if (cudaMemcpy(&last, out + TILE_ROWS * COLUMNS - 1, sizeof last, cudaMemcpyDeviceToHost))
        return 2;
    puts(last == last ? "finite" : "NaN");
}
