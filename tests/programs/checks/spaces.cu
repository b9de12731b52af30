// Accesses in every state space, and through pointers that could be in any.
#include "planted.cuh"

#include <cuda/atomic>

__constant__ int weights[WARP], biases[WARP];
__device__ int totals[WARP], others[WARP];

__global__ void shared_before(int *out, int bug)
{
    __shared__ int first[WARP], second[WARP];
    int t = threadIdx.x;
    first[t] = second[t] = t;
    __syncthreads();
    out[t] = first[31 - t] + second[(t ^ 1) - bug]; // FINDS oob: element -1 of shared variable second (32 x 4
}

__global__ void dynamic_after_static(int *out, int bug)
{
    __shared__ int own[WARP];
    extern __shared__ int rest[];
    int t = threadIdx.x;
    own[t] = rest[t] = t;
    __syncthreads();
    out[t] = own[t ^ 1] + rest[t + bug]; // FINDS oob: element 32 of the launch's dynamic shared memory
}

__global__ void swapped_tiles(int *out, int rounds, int bug)
{
    __shared__ int ping[WARP], pong[WARP], after[WARP];
    int t = threadIdx.x, *from = ping, *to = pong;
    ping[t] = pong[t] = after[t] = t;
    for (int round = 0; round < rounds; round++) {
        __syncthreads();
        to[t] = from[(t ^ round) + bug] + 1; // FINDS oob: element 32 of shared variable p
        int *old = from;
        from = to;
        to = old;
    }
    out[t] = from[t] + after[t ^ 1];
}

__device__ __noinline__ int pick(const int *from, int index)
{
    return from[index]; // FINDS oob: element 32 of
}

__device__ __noinline__ int pick_local(const int *from, int index)
{
    return from[index]; // FINDS oob: element 8 of a local array (8 x 4 bytes)
}

__device__ __noinline__ int last_of(const int *end)
{
    return end[-1];
}

__global__ void passed_shared(int *out, int bug)
{
    __shared__ int left[WARP], right[WARP];
    int t = threadIdx.x;
    left[t] = right[t] = t;
    __syncthreads();
    out[t] = pick(left, t + bug) + pick(right, t) + pick(out + WARP, t) + pick(weights, t) +
             last_of(left + WARP) + last_of(right + WARP) + last_of(out + 2 * WARP);
}

__global__ void two_local_arrays(int *out, int length, int bug)
{
    int low[8], high[8], t = threadIdx.x;
    for (int i = 0; i < length; i++)
        low[i] = high[i] = i * t;
    out[t] = low[t % 8 + bug]; // FINDS oob: element 8 of a local array (8 x 4 bytes)
    out[t] += high[t % 8 - bug]; // FINDS oob: element -1 of a local array
}

__global__ void passed_local(int *out, int length, int bug)
{
    int low[8], high[8], t = threadIdx.x;
    for (int i = 0; i < length; i++)
        low[i] = high[i] = i * t;
    out[t] = pick_local(low, t % 8 + bug) + pick_local(high, t % 8) + last_of(low + 8) + last_of(high + 8);
}

__global__ void variables(int *out, int bug)
{
    int t = threadIdx.x;
    atomicAdd(&totals[t + bug], biases[t]); // FINDS oob: element 32 of variable totals
    out[t] = others[t] + weights[t + bug]; // FINDS oob: element 32 of constant variable weights
}

__device__ __noinline__ void put(int *to, int value)
{
    *to = value; // FINDS oob: to read-only memory
}

__global__ void written_constant(int *out, int bug)
{
    put(bug ? weights : out + threadIdx.x, 1);
}

struct Table {
    int values[WARP];
};

__global__ void indexed_parameter(int *out, const __grid_constant__ Table table, int bug)
{
    out[threadIdx.x] = table.values[threadIdx.x + bug]; // FINDS oob: element 32 of a parameter
}

__global__ void misaligned(int *out, const char *bytes, const float4 *vectors, int bug)
{
    __shared__ __align__(16) char staged[WARP * 16];
    int t = threadIdx.x;
    for (int i = t; i < WARP * 16; i += WARP)
        staged[i] = bytes[i];
    __syncthreads();
    out[t] = *(const int *)(bytes + 4 * t + bug); // FINDS misaligned: 1 more than a multiple of 4
    out[t] += *(const short *)(staged + 2 * t + bug); // FINDS misaligned: shared variable staged
    float4 vector = vectors[t]; // FINDS misaligned: 4 more than a multiple of 16
    out[t] += vector.x + vector.y + vector.z + vector.w;
}

__global__ void loaded_misaligned(int *out, int *const *table, int bug)
{
    out[threadIdx.x] = table[bug][threadIdx.x]; // FINDS misaligned: 2 more than a multiple of 4
}

// The bounds of two arguments are handed on through a swap.
__global__ void swapped_buffers(int *out, int *from, int *to, long far, int rounds, int bug)
{
    int t = threadIdx.x;
    for (int round = 0; round < rounds; round++) {
        to[t] = from[t + (round == 1) * bug * far] + 1; // FINDS oob: it lands in allocation #1
        int *old = from;
        from = to;
        to = old;
    }
    out[t] = from[t];
}

// The library updates the whole word that holds the last byte.
__global__ void byte_atomics(int *out, char *bytes, int)
{
    cuda::atomic_ref<char, cuda::thread_scope_device>(bytes[threadIdx.x % 5]).fetch_add(1);
    __syncthreads();
    out[threadIdx.x] = bytes[4];
}

// ---- The heap, and calls through pointers ----

__global__ void take_blocks(int *out, int **blocks, int bug)
{
    int t = threadIdx.x, *block = blocks[t] = (int *)malloc((t + 1) * sizeof(int));
    for (int i = 0; i <= t; i++)
        block[i] = i;
    out[t] = t;
}

__global__ void use_blocks(int *out, int **blocks, int bug)
{
    int t = threadIdx.x, *block = blocks[t];
    out[t] = block[t + (t == 4) * bug]; // FINDS oob: element 5 of a block of the device heap (5 x 4 bytes)
    if (bug && t == 9)
        free(block + 1); // FINDS double-free: invalid free
    free(block);
    if (bug)
        out[t] = *(volatile int *)block; // FINDS use-after-free: a block of the device heap
    if (bug)
        free(block); // FINDS double-free: which is already freed
}

struct Pair {
    short a;
    double b;
};

struct Shape {
    virtual __device__ Pair at(const int *from, Pair index) const = 0;
};

struct Forwards : Shape {
    __device__ Pair at(const int *from, Pair index) const override
    {
        return {short(from[index.a] % 7), index.b + 1}; // FINDS oob: element 32 of allocation
    }
};

struct Backwards : Shape {
    __device__ Pair at(const int *from, Pair index) const override
    {
        return {short(from[WARP - index.a] * 2), index.b * 2};
    }
};

__global__ void virtual_call(int *out, const int *in, int bug)
{
    Forwards forwards;
    Backwards backwards;
    int t = threadIdx.x;
    const Shape *volatile shape = t % 2 ? (Shape *)&forwards : &backwards;
    Pair got = shape->at(in, {short(t % 2 ? t + bug : t + 1), t * 0.5});
    out[t] = got.a + got.b;
}

__global__ void inner_jump(int *out, const int *inner, ptrdiff_t far, int bug)
{
    int t = threadIdx.x;
    out[t] = inner[t == 5 && bug ? far : t]; // FINDS oob: it lands in allocation
}

// Right, though the pointer lies in one buffer and reaches only another.
__global__ void biased(int *out, const int *pointer, ptrdiff_t bias, int)
{
    out[threadIdx.x] = pointer[bias + threadIdx.x];
}

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS), *in = counting<int>(WARP);
    char *bytes = counting<char>(WORDS);
    int *pointers[] = {out + WARP, (int *)(bytes + 2)}, **table = fresh<int *>(WARP);
    CHECK(cudaMemcpy(table, pointers, sizeof pointers, cudaMemcpyHostToDevice));
    RUN(shared_before);
    RUN_SHARED(dynamic_after_static, WARP * sizeof(int));
    RUN(swapped_tiles, 5);
    RUN(passed_shared);
    RUN(two_local_arrays, 8);
    RUN(passed_local, 8);
    RUN(variables);
    RUN(written_constant);
    RUN(indexed_parameter, Table{{1, 2, 3}});
    RUN(misaligned, bytes, (float4 *)(counting<float>(WORDS) + bug));
    RUN(loaded_misaligned, table);
    int *ping = counting<int>(WARP), *pong = counting<int>(WARP);
    RUN(swapped_buffers, ping, pong, out + WORDS / 2 - pong, 3);
    RUN(byte_atomics, counting<char>(5));
    RUN(take_blocks, table);
    RUN(use_blocks, table);
    RUN(virtual_call, in);
    int *whole = counting<int>(WORDS);
    RUN(inner_jump, whole + WARP, in - (whole + WARP));
    RUN(biased, whole + WARP, in - (whole + WARP));
}
