// Each scenario has one launch that `init` checks whole, and one that it cannot.
#include "planted.cuh"

#include <string>

__global__ void hold_locally(int *out, const int *unwritten, int count, int wanted)
{
    volatile int held[WORDS];
    for (int i = 0; i < count; i++)
        held[i] = unwritten[i];
    held[0] = 1;
    *out = held[wanted];
}

// The first block waits until the last has written its own shared memory.
__global__ void outlast_others(int *out, int *is_done)
{
    extern __shared__ volatile int cells[];
    bool is_first = !blockIdx.x, is_last = blockIdx.x == gridDim.x - 1;
    for (int i = threadIdx.x; i < 8 * WORDS && (is_first || blockIdx.x + 2 >= gridDim.x); i += WARP)
        cells[i] = i;
    if (is_last)
        atomicExch(is_done, gridDim.x);
    while (is_first && atomicAdd(is_done, 0) != gridDim.x) {}
    for (int i = threadIdx.x; i < 8 * WORDS && is_first; i += WARP)
        out[threadIdx.x] = cells[i] + 1;
}

__global__ void add_one(int *out, const int *in)
{
    *out = *in + 1;
}

__global__ void fetch(int *out, cudaTextureObject_t texture)
{
    *out = texture ? tex1Dfetch<int>(texture, 0) : 0;
}

int main(int, char **arguments)
{
    std::string name = arguments[1];
    int *out = counting<int>(WORDS), *unwritten = fresh<int>(WORDS);
    if (name == "local") {
        for (int count : {200, 300})
            hold_locally<<<1, 1>>>(out, unwritten, count, 0);
    } else if (name == "shared") {
        // The marks are for 32 MiB, and a block takes 2 KiB more than it has.
        for (int blocks : {8, 32 * 1024 / 34 + 2})
            outlast_others<<<blocks, WARP, 8 * WORDS * sizeof(int)>>>(out, counting<int>(1));
    } else if (name == "stale") {
        add_one<<<1, 1>>>(out, out);
        add_one<<<1, 1>>>(out, unwritten);
        add_one<<<1, 1>>>(out, counting<int>(1));
    } else {
        add_one<<<1, 1>>>(out, out);
        fetch<<<1, 1>>>(out, 0);
    }
    CHECK(cudaDeviceSynchronize());
}
