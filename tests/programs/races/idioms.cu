// Correct code whose synchronisation is looser than the memory model asks for.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>
#include <thrust/execution_policy.h>
#include <thrust/remove.h>
#include <thrust/unique.h>

namespace cg = cooperative_groups;

enum { COUNT = 8192 };

__global__ void wide_tiles(int *out)
{
    auto tile = cg::tiled_partition<128>(cg::this_thread_block());
    int own = threadIdx.x;
    out[own] = cg::reduce(tile, own, cg::plus<int>()) + cg::inclusive_scan(tile, own) + tile.any(own == 5);
}

__global__ void flag_between_lanes(int *data, volatile int *flag)
{
    if (threadIdx.x == 0) {
        data[0] = 5;
        __threadfence();
        *flag = 1;
    }
    if (threadIdx.x == 1 && *flag) {
        __threadfence();
        data[1] = data[0];
    }
}

struct counts_calls {
    int *calls;

    __device__ bool operator()(int value) const
    {
        return (*calls += value) & 1; // RACE
    }
};

// With an argument, the user's own predicate has a race.
int main(int argc, char **)
{
    static int values[COUNT];
    int *data;
    for (int i = 0; i < COUNT; i++)
        values[i] = i / 2 % 7;
    cudaMalloc(&data, sizeof values);
    cudaMemcpy(data, values, sizeof values, cudaMemcpyHostToDevice);
    if (argc > 1)
        thrust::remove_if(thrust::device, data + 1, data + COUNT, counts_calls{data});
    thrust::remove(thrust::device, data, data + COUNT, 3);
    thrust::unique(thrust::device, data, data + COUNT);
    wide_tiles<<<1, 256>>>(data);
    cudaMemset(data, 0, sizeof values);
    flag_between_lanes<<<1, 32>>>(data, data + 2);
    return cudaDeviceSynchronize();
}
