/* Barriers and collectives, misused and not. `waits` runs every correct kernel, and `waits NAME` the buggy
 * twin of one. A line that the finding must name has the comment `NAME: WORDS`; `hangs` ends the words of a
 * bug that does. Each kernel writes what it computes to `out`, which is summed and printed. */
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cstdio>
#include <cstring>

namespace cg = cooperative_groups;

#define KERNEL(name) template <bool BUG> __global__ void name(int *out, int n)
#define TID ((int)((threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x))
#define LANE (TID % 32)
#define WARP (TID / 32)
#define OWN out[blockIdx.x * 128 + TID]
#define BAR(action, number, threads) \
    asm volatile("bar." action " %0, %1;" ::"r"(number), "r"(threads) : "memory")

const unsigned ALL = ~0U;

/* ---- Barriers of the whole block ---- */

KERNEL(skipped_barrier)
{
    if (!BUG || WARP == 1)
        __syncthreads(); // skipped_barrier: different barriers
    OWN = n;
    __syncthreads(); // skipped_barrier: different barriers
}

KERNEL(split_warp)
{
    if (TID % 2 && BUG) {
        OWN = 1;
        __syncthreads(); // split_warp: divergent code
        atomicAdd(&OWN, 2);
    } else {
        atomicAdd(&OWN, 3);
        __syncthreads(); // split_warp: divergent code
        OWN *= n;
    }
}

KERNEL(uneven_loop)
{
#pragma unroll 1
    for (int i = BUG ? TID : 0; i < n + 64; i += blockDim.x) {
        OWN += i;
        __syncthreads(); // uneven_loop: different barriers
    }
    OWN = __syncthreads_count(OWN > 0); // uneven_loop: different barriers
}

__device__ __noinline__ int exchange(int value)
{
    __shared__ int slots[64];
    slots[TID] = value;
    __syncthreads(); // two_calls: different barriers
    return slots[TID ^ 32];
}

KERNEL(two_calls)
{
    if (BUG && WARP == 0)
        atomicAdd(&OWN, exchange(n)); // two_calls: different barriers
    else
        OWN = exchange(TID) * 3; // two_calls: different barriers
}

KERNEL(two_numbers)
{
    asm volatile("barrier.sync %0;" ::"r"(BUG ? WARP : n % 16)); // two_numbers: different barriers, hangs
    OWN = 1;
}

KERNEL(warp_skips)
{
    int value = 1;
    if (!BUG || WARP == 0) {
        __syncthreads(); // warp_skips: some threads of the block skip
        value = 2;
    }
    if (LANE == 3)
        atomicAdd(&OWN, value);
}

KERNEL(work_after_uneven_loop)
{
    int sum = 0;
    for (int i = BUG ? TID : 0; i < 10 * n + 5; i += blockDim.x) {
        sum += i, cg::this_thread_block().sync(); // work_after_uneven_loop: some threads of the block skip
    }
    OWN = sum;
}

KERNEL(skip_inside_loop)
{
    for (int i = 0; i < n / 4; i++) {
        if (!BUG || i != 2 || TID < n - 3)
            __syncthreads(); // skip_inside_loop: some threads of the block skip
        OWN += i;
    }
}

__device__ __noinline__ int wait_and_double(int value)
{
    __syncthreads(); // skipped_call: some threads of the block skip
    return 2 * value;
}

KERNEL(skipped_call)
{
    int value = TID;
    if (!BUG || TID < n + 8)
        value = wait_and_double(value); // skipped_call: some threads of the block skip
    OWN = value;
}

__device__ __noinline__ void wait_if_below(int limit)
{
    if (TID >= limit)
        return;
    __syncthreads(); // return_from_function: some threads of the block skip
}

KERNEL(return_from_function)
{
    wait_if_below(BUG ? n + 8 : 2 * n); // return_from_function: some threads of the block skip
    OWN = 1;
}

/* All skip the barrier in the same passes, and some return between those. */
KERNEL(skips_and_exits)
{
    for (int i = 0; i < 9; i++) {
        if (out[blockIdx.x * 128 + 127] + i % 3 == 1)
            __syncthreads();
        wait_if_below(i % 2 * 128);
        OWN += i;
        if (TID % 11 == i) {
            OWN *= 2;
            return;
        }
    }
    OWN += n;
}

/* Each warp meets the other's barrier before it exits. */
KERNEL(barriers_in_turn)
{
    if (WARP == 0)
        __barrier_sync(0);
    OWN = n;
    if (WARP == out[blockIdx.x * 128 + 127] + 1)
        __barrier_sync(0);
    atomicAdd(&OWN, 1);
}

KERNEL(early_exits)
{
    if (TID >= n + 5) {
        OWN = -1;
        return;
    }
    for (int i = 0; i <= TID % 7; i++) {
        OWN += i;
        __syncthreads();
    }
}

/* Nothing proves this uniform. */
KERNEL(loaded_condition)
{
    __shared__ int rounds;
    if (TID == 0)
        rounds = blockIdx.x + 2;
    __syncthreads();
    if (TID % 5 == 4)
        return;
    for (int i = 0; i < rounds; i++) {
        if (__syncthreads_or(TID == i))
            OWN += __syncthreads_count(TID < n);
        else
            __syncthreads();
    }
}

KERNEL(unaligned_barriers)
{
    if (TID % 3) {
        OWN = 1;
        __barrier_sync(0);
    } else {
        __barrier_sync(0);
        OWN = 2;
    }
    __syncthreads();
}

/* ---- Named barriers ---- */

KERNEL(pipeline)
{
    __shared__ int slots[32];
    if (WARP == 2)
        return;
    for (int i = 0; i < 6; i++) {
        if (WARP == 0) {
            slots[LANE] = i * TID;
            BAR("arrive", BUG && i == 4 ? 3 : 1, 64);
            BAR("sync", 2, 64); // pipeline: wait for each other, hangs
        } else {
            BAR("sync", 1, 64); // pipeline: wait for each other, hangs
            OWN += slots[LANE];
            BAR("arrive", 2, 64);
        }
    }
}

KERNEL(stray_syncthreads)
{
    for (int i = 0; i < n % 3 + 2; i++)
        if (WARP < 2 - BUG)
            BAR("sync", 1, 64); // stray_syncthreads: wait for each other, hangs
    __syncthreads();            // stray_syncthreads: wait for each other, hangs
    OWN = 1;
}

KERNEL(large_count)
{
    BAR("sync", 1, BUG ? 128 : 96); // large_count: more threads than the block has, hangs
    OWN = 1;
}

KERNEL(teams)
{
    for (int i = 0; i < 3; i++) {
        if (WARP < 2) {
            for (int j = 0; j < 5; j++)
                BAR("sync", 1, 64);
            asm volatile("bar.sync 3;");
        } else {
            BAR("sync", 0, 64);
            asm volatile("bar.sync 3;");
            OWN += i;
        }
        __syncthreads();
    }
}

KERNEL(mixed_forms)
{
    for (int i = 0; i < 5; i++) {
        if (WARP == 0)
            BAR("sync", 0, 64);
        else
            __syncthreads();
        __syncthreads();
        if (WARP == 0)
            BAR("arrive", 0, 64);
        else
            __syncthreads();
        BAR("sync", 1, 64);
        OWN += i;
    }
}

/* ---- Masks ---- */

KERNEL(caller_left_out)
{
    const unsigned mask = BUG ? 0xffff : 0x1ffff;
    if (LANE <= 16)
        OWN = __ballot_sync(mask, TID % 3); // caller_left_out: lane 16 is not in mask 0x0000ffff
}

KERNEL(lane_at_barrier)
{
    if (LANE < 16)
        OWN = __any_sync(BUG ? ALL : 0xffff, TID == n); // lane_at_barrier: never comes, hangs
    __syncthreads();                                    // lane_at_barrier: never comes, hangs
}

KERNEL(unequal_masks)
{
    __syncwarp(BUG && LANE == 3 ? 0xffff : 0xffU << (LANE & 24)); // unequal_masks: 0x0000ffff, hangs
    OWN = 1;
}

KERNEL(unequal_kinds)
{
    if (LANE % 2)
        OWN = __all_sync(ALL, TID); // unequal_kinds: never comes, hangs
    else
        OWN = BUG ? __shfl_sync(ALL, TID, 2) : __all_sync(ALL, n) * 2; // unequal_kinds: never comes, hangs
}

/* No two of these lanes name each other. */
KERNEL(ring)
{
    if (TID < 3)
        __syncwarp(BUG ? 1U << TID | 1U << (TID + 1) % 3 : 7); // ring: never comes, hangs
    OWN = 1;
}

KERNEL(divergent_matrix)
{
    int value = TID;
    if (!BUG || LANE)
        asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;"
                     : "+r"(value)); // divergent_matrix: never comes, hangs
    __syncwarp();                    // divergent_matrix: never comes, hangs
    OWN = value;
}

KERNEL(meeting_elsewhere)
{
    int value = TID;
    for (int i = 0; i < 3; i++) {
        if (LANE % 3 == i) {
            value += __shfl_xor_sync(ALL, value * 3, 1);
            __syncwarp();
        } else {
            atomicAdd(&OWN, __shfl_xor_sync(ALL, value, 2));
            __syncwarp();
        }
        __syncwarp(0xfU << (LANE & 28));
    }
    OWN += value;
}

KERNEL(groups)
{
    cg::thread_block block = cg::this_thread_block();
    auto tile = cg::tiled_partition<8>(block);
    int sum = 0;
    for (int i = 0; i <= tile.meta_group_rank(); i++)
        sum += cg::reduce(tile, TID, cg::plus<int>());
    block.sync();
    if (TID % 3 == 0) {
        cg::coalesced_group here = cg::coalesced_threads();
        int total = cg::reduce(here, 1, cg::plus<int>());
        sum += here.shfl(total, 0) == here.size();
    }
    sum += cg::reduce(cg::tiled_partition<64>(block), TID, cg::plus<int>());
    OWN = sum;
}

/* ---- Shuffles from inactive lanes ---- */

KERNEL(short_reduction)
{
    unsigned mask = __ballot_sync(ALL, LANE < 20);
    if (LANE >= 20)
        return;
    int sum = TID;
    for (int step = 16; step; step /= 2) {
        int other = __shfl_down_sync(mask, sum, step); // short_reduction: is not in the mask
        if (BUG || LANE + step < 20)
            sum += other;
    }
    if (LANE == 0)
        OWN = sum;
}

KERNEL(exited_source)
{
    if (LANE == 5)
        return;
    OWN = __shfl_sync(ALL, TID, BUG ? n % 8 + 5 : 6); // exited_source: lane 5 has exited
}

KERNEL(exited_leader)
{
    if (LANE == !BUG)
        return;
    OWN = __shfl_sync(ALL, TID, 0); // exited_leader: lane 0 has exited
}

KERNEL(short_warp)
{
    float next = __shfl_down_sync(ALL, TID * 0.5f, 1); // short_warp: lane 8 has exited, or is past the end
    OWN = BUG || TID + 1 < blockDim.x ? next * 2 + 1 : 0;
}

/* The upper lanes add what is undefined, but none of it reaches lane 0. */
KERNEL(dropped_values)
{
    if (LANE >= 16)
        return;
    long long sum = TID;
    int most = TID;
    for (int step = 8; step; step /= 2) {
        sum += __shfl_down_sync(0xffff, sum, step);
        most = max(most, __shfl_down_sync(0xffff, most, step));
    }
    int next = __shfl_down_sync(0xffff, TID, 1), is_inside = out[blockIdx.x * 128 + 100] + (LANE < 15);
    OWN = (next & -is_inside) + next * is_inside + (is_inside && next > n);
    if (LANE == 0)
        OWN += sum + most;
}

#define ROW(name, ...)                                        \
    {                                                         \
#name, name < false>, name < true>, dim3(__VA_ARGS__) \
    }
#define CORRECT(name, ...)                               \
    {                                                    \
#name, name < false>, nullptr, dim3(__VA_ARGS__) \
    }

const struct {
    const char *name;
    void (*correct)(int *, int), (*buggy)(int *, int);
    dim3 block;
} kernels[] = {
    ROW(skipped_barrier, 8, 4, 3),
    ROW(split_warp, 64),
    ROW(uneven_loop, 64),
    ROW(two_calls, 64),
    ROW(two_numbers, 64),
    ROW(warp_skips, 64),
    ROW(work_after_uneven_loop, 64),
    ROW(skip_inside_loop, 64),
    ROW(skipped_call, 64),
    ROW(return_from_function, 64),
    CORRECT(skips_and_exits, 100),
    CORRECT(barriers_in_turn, 64),
    CORRECT(early_exits, 100),
    CORRECT(loaded_condition, 100),
    CORRECT(unaligned_barriers, 70),
    ROW(pipeline, 96),
    ROW(stray_syncthreads, 96),
    ROW(large_count, 96),
    CORRECT(teams, 128),
    CORRECT(mixed_forms, 64),
    ROW(caller_left_out, 32),
    ROW(lane_at_barrier, 64),
    ROW(unequal_masks, 32),
    ROW(unequal_kinds, 32),
    ROW(ring, 32),
    ROW(divergent_matrix, 32),
    CORRECT(meeting_elsewhere, 64),
    CORRECT(groups, 128),
    ROW(short_reduction, 64),
    ROW(exited_source, 32),
    ROW(exited_leader, 32),
    ROW(short_warp, 40),
    CORRECT(dropped_values, 64),
};

int main(int argc, char **argv)
{
    const int blocks = 3;
    int *out, results[blocks * 128];
    cudaMalloc(&out, sizeof results);
    for (const auto &kernel : kernels) {
        if (argc > 1 && strcmp(argv[1], kernel.name) != 0)
            continue;
        cudaMemset(out, 0, sizeof results);
        (argc > 1 ? kernel.buggy : kernel.correct)<<<blocks, kernel.block>>>(out, 32);
        if (cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost))
            return 1;
        unsigned sum = 0;
        for (int result : results)
            sum = sum * 31 + result;
        printf("%s %u\n", kernel.name, sum);
    }
}
