// Racy kernels and their race-free twins. Usage: pairs racy|fixed [NAME...]
//
// Each PAIR has a `data` array of zeroes, in global or shared memory as SHARED says, and `flags` in global memory.
// The two sides of a race are marked `// RACE`; one mark stands for both if they are the same line.
#include <cooperative_groups.h>
#include <cstdio>
#include <cstring>
#include <cuda/atomic>
#include <cuda/barrier>
#include <cuda_pipeline.h>
#include <mma.h>
#include <vector>

namespace cg = cooperative_groups;

enum { WORDS = 1024 };

struct pair_row {
    const char *name;
    void (*kernels[2])(int *, int *, int *);
    int blocks, threads;
};

static std::vector<pair_row> &rows()
{
    static std::vector<pair_row> all;
    return all;
}

#define PAIR(name, blocks, threads)                                                                   \
    template <bool RACY> __global__ void name(int *data, int *flags, int *out);                       \
    static int name##_row = (rows().push_back({#name, {name<false>, name<true>}, blocks, threads}), 0); \
    template <bool RACY> __global__ void name(int *data, int *flags, int *out)

#define SHARED                                        \
    __shared__ __align__(32) int storage[WORDS];      \
    data = storage;                                   \
    for (int i = T; i < WORDS; i += blockDim.x)       \
        storage[i] = 0;                               \
    __syncthreads()

#define T ((int)threadIdx.x)
#define B ((int)blockIdx.x)
#define ID (B * (int)blockDim.x + T)
#define UNLESS_RACY if (!RACY)
#define INLINE __device__ __forceinline__

template <cuda::thread_scope SCOPE> using atomic = cuda::atomic_ref<int, SCOPE>;
using device_atomic = atomic<cuda::thread_scope_device>;
using block_atomic = atomic<cuda::thread_scope_block>;

INLINE void wait_for(int *flag, int value = 1)
{
    while (atomicAdd(flag, 0) < value) {
    }
}

INLINE void lock(int *word)
{
    while (atomicCAS(word, 0, 1)) {
    }
    __threadfence();
}

INLINE void unlock(int *word)
{
    __threadfence();
    atomicExch(word, 0);
}

// ---- Lanes of a warp ----

PAIR(lanes_write_read, 1, 32)
{
    SHARED;
    data[T] = T + 1; // RACE
    UNLESS_RACY __syncwarp();
    out[T] = data[T ^ 1]; // RACE
}

PAIR(lanes_read_write, 1, 32)
{
    out[T] = data[0]; // RACE
    UNLESS_RACY __syncwarp();
    if (T == 0)
        data[0] = 7; // RACE
}

PAIR(lanes_write_write, 1, 32)
{
    SHARED;
    data[RACY ? T / 2 : T] = T; // RACE
    __syncwarp();
    out[T] = data[T];
}

PAIR(lanes_outside_mask, 1, 32)
{
    SHARED;
    data[T] = T + 1; // RACE
    __syncwarp(T < 16 ? 0xffff : 0xffff0000);
    out[T] = data[T ^ (RACY ? 16 : 8)]; // RACE
}

PAIR(lanes_after_wider_sync, 1, 32)
{
    SHARED;
    if (T < 24)
        __syncwarp(0xffffff);
    data[T] = T + 1; // RACE
    if (T < (RACY ? 8 : 16))
        __syncwarp(RACY ? 0xff : 0xffff);
    if (T < 8)
        out[T] = data[T + 8]; // RACE
}

PAIR(lanes_through_third, 1, 32)
{
    if (T == 0)
        data[0] = 1; // RACE
    if (T < 2)
        __syncwarp(3);
    if (T == (RACY ? 3 : 1) || T == 2)
        __syncwarp(RACY ? 12 : 6);
    if (T == 2)
        out[0] = data[0]; // RACE
}

PAIR(lanes_after_uneven_syncs, 1, 32)
{
    for (int i = 0; i < 3 && T < 8; i++)
        __syncwarp(0xff);
    data[T] = T + 1; // RACE
    UNLESS_RACY __syncwarp();
    out[T] = data[31 - T]; // RACE
}

PAIR(lanes_volatile, 1, 32)
{
    SHARED;
    volatile int *part = data;
    part[T] = T + 1; // RACE
    UNLESS_RACY __syncwarp();
    out[T] = part[T ^ 1]; // RACE
}

PAIR(lanes_poll_data, 1, 32)
{
    SHARED;
    volatile int *part = data;
    while (!RACY && T && !part[T - 1]) {
    }
    part[T] = T ? part[T - 1] + 1 : 1; // RACE
}

// The first look comes before the loop, and then a variable ends the loop.
PAIR(lanes_poll_in_turns, 1, 32)
{
    volatile int *part = data;
    for (bool is_done = !T && (part[0] = 1); !is_done;) { // RACE
        int before = RACY ? 1 : part[T - 1];
        if (before) {
            part[T] = before + part[T - 1]; // RACE
            is_done = true;
        }
    }
    if (T == 31)
        part[32] = 7;
    int seen = RACY ? 1 : part[32];
    while (!seen)
        seen = part[32];
    out[T] = seen;
}

PAIR(lanes_in_tiles, 1, 64)
{
    SHARED;
    auto tile = cg::tiled_partition<8>(cg::this_thread_block());
    for (int round = 0; round < 3; round++) {
        data[T] = T + round; // RACE
        tile.sync();
        out[T] += data[T ^ 1]; // RACE
        UNLESS_RACY tile.sync();
    }
}

// ---- Warps of a block ----

PAIR(warps_write_read, 2, 64)
{
    SHARED;
    data[T] = T + 1; // RACE
    UNLESS_RACY __syncthreads();
    out[ID] = data[T ^ 32]; // RACE
}

PAIR(warps_read_write, 2, 128)
{
    SHARED;
    out[ID] = data[0]; // RACE
    UNLESS_RACY __syncthreads();
    if (T == 127)
        data[0] = 1; // RACE
    __syncthreads();
    out[ID] += data[0];
}

PAIR(warps_write_write, 1, 64)
{
    if (T == 0)
        data[0] = 1; // RACE
    UNLESS_RACY __syncthreads();
    out[T] = T;
    if (T == 32)
        data[0] = 2; // RACE
}

PAIR(warps_with_warp_sync, 1, 64)
{
    out[T] = data[0]; // RACE
    RACY ? __syncwarp() : __syncthreads();
    if (T == 0)
        data[0] = 1; // RACE
}

PAIR(warps_counting_barrier, 1, 64)
{
    data[T] = T + 1; // RACE
    int count = RACY ? 64 : __syncthreads_count(T < 5);
    out[T] = data[63 - T] + count; // RACE
}

PAIR(warps_after_exit, 1, 96)
{
    data[T] = T + 1; // RACE
    if (T >= 64)
        return;
    UNLESS_RACY __syncthreads();
    out[T] = data[T + 32]; // RACE
}

PAIR(warps_volatile, 1, 64)
{
    SHARED;
    volatile int *part = data;
    part[T] = T + 1; // RACE
    UNLESS_RACY __syncthreads();
    out[T] = part[T ^ 32]; // RACE
}

PAIR(warps_with_fence_only, 1, 64)
{
    data[T] = T + 1; // RACE
    __threadfence();
    UNLESS_RACY __syncthreads();
    out[T] = data[T ^ 32]; // RACE
}

PAIR(warps_sum_with_shuffles, 1, 64)
{
    __shared__ int sums[2];
    int sum = T;
    for (int step = 1; step < 32; step *= 2)
        sum += __shfl_xor_sync(~0, sum, step);
    if (T % 32 == 0)
        sums[T / 32] = sum; // RACE
    UNLESS_RACY __syncthreads();
    if (T < 32)
        out[T] = __shfl_xor_sync(~0, sums[T % 2], 1); // RACE
}

PAIR(warps_at_their_own_barriers, 1, 64)
{
    __shared__ int box[32];
    if (T < 32) {
        asm volatile("barrier.sync 0;" ::: "memory");
        box[T] = T; // RACE
        asm volatile("barrier.sync 0; // of the writers" ::: "memory");
    } else {
        asm volatile("barrier.sync 0; // of the readers" ::: "memory");
        UNLESS_RACY asm volatile("barrier.sync 0; // early" ::: "memory");
        out[T] = box[T - 32]; // RACE
        if (RACY)
            asm volatile("barrier.sync 0; // late" ::: "memory");
    }
}

PAIR(named_barrier_of_others, 1, 128)
{
    data[T] = T + 1; // RACE
    asm volatile("bar.sync %0, 64;" ::"r"(1 + T / 64) : "memory");
    out[T] = data[T ^ (RACY ? 64 : 32)]; // RACE
}

PAIR(named_barrier_in_loop, 1, 128)
{
    for (int round = 0; round < 3 && T < 64; round++) {
        data[T] = T + round; // RACE
        asm volatile("bar.sync 1, 64;" ::: "memory");
        out[T] += data[T ^ 32]; // RACE
        UNLESS_RACY asm volatile("bar.sync 1, 64;" ::: "memory");
    }
}

PAIR(named_barrier_arrival, 1, 64)
{
    if (T < 32) {
        if (RACY)
            asm volatile("bar.arrive 1, 64;" ::: "memory");
        data[T] = T + 1; // RACE
        UNLESS_RACY asm volatile("bar.arrive 1, 64;" ::: "memory");
    } else {
        asm volatile("bar.sync 1, 64;" ::: "memory");
        out[T] = data[T - 32]; // RACE
    }
}

PAIR(block_flag, 1, 64)
{
    if (T == 0) {
        data[0] = 1; // RACE
        block_atomic(flags[0]).store(1, RACY ? cuda::memory_order_relaxed : cuda::memory_order_release);
    } else if (T == 32) {
        while (!block_atomic(flags[0]).load(cuda::memory_order_acquire)) {
        }
        out[0] = data[0]; // RACE
    }
}

PAIR(shared_lock_without_fence, 1, 64)
{
    SHARED;
    if (T % 32 == 0) {
        while (atomicCAS(&data[0], 0, 1)) {
        }
        if (!RACY || T)
            __threadfence_block();
        data[1] += T + 1; // RACE
        __threadfence_block();
        atomicExch(&data[0], 0);
    }
}

PAIR(shared_lock, 2, 96)
{
    SHARED;
    if (T % 32 == 0) {
        while (atomicCAS(&data[0], 0, 1)) {
        }
        UNLESS_RACY __threadfence_block();
        data[1] += T; // RACE
        UNLESS_RACY __threadfence_block();
        atomicExch(&data[0], 0);
    }
    __syncthreads();
    out[ID] = data[1];
}

// ---- Blocks of a grid ----

PAIR(blocks_write_write, 2, 1)
{
    data[RACY ? 0 : B] = B + 1; // RACE
}

PAIR(blocks_write_read, 2, 32)
{
    data[ID] = ID + 1; // RACE
    __syncthreads();
    out[ID] = data[ID ^ (RACY ? 32 : 1)]; // RACE
}

PAIR(blocks_read_write, 3, 64)
{
    out[ID] = data[RACY ? 0 : B]; // RACE
    __syncthreads();
    if (ID == 128)
        data[RACY ? 0 : B] = 1; // RACE
}

PAIR(blocks_flag_without_fence, 2, 1)
{
    if (B == 0) {
        data[0] = 1; // RACE
        UNLESS_RACY __threadfence();
        atomicExch(flags, 1);
    } else {
        wait_for(flags);
        __threadfence();
        out[0] = data[0]; // RACE
    }
}

PAIR(blocks_narrow_fence, 2, 1)
{
    if (B == 0) {
        data[0] = 1; // RACE
        RACY ? __threadfence_block() : __threadfence();
        atomicExch(flags, 1);
    } else {
        wait_for(flags);
        __threadfence();
        out[0] = data[0]; // RACE
    }
}

PAIR(blocks_write_after_fence, 2, 1)
{
    if (B == 0) {
        __threadfence();
        data[0] = 1; // RACE
        UNLESS_RACY __threadfence();
        atomicExch(flags, 1);
    } else {
        wait_for(flags);
        __threadfence();
        out[0] = data[0]; // RACE
    }
}

PAIR(blocks_volatile_flag, 2, 1)
{
    if (B == 0) {
        data[0] = 1; // RACE
        UNLESS_RACY __threadfence();
        *(volatile int *)flags = 1;
    } else {
        while (!*(volatile int *)flags) {
        }
        __threadfence();
        out[0] = data[0]; // RACE
    }
}

PAIR(blocks_release_acquire, 2, 1)
{
    if (B == 0) {
        data[0] = 1; // RACE
        device_atomic(flags[0]).store(1, RACY ? cuda::memory_order_relaxed : cuda::memory_order_release);
    } else {
        while (!device_atomic(flags[0]).load(cuda::memory_order_acquire)) {
        }
        out[0] = data[0]; // RACE
    }
}

PAIR(blocks_flag_for_whole_block, 2, 64)
{
    if (B == 0) {
        data[T] = T + 1; // RACE
        UNLESS_RACY __syncthreads();
        if (T == 0)
            device_atomic(flags[0]).store(1, cuda::memory_order_release);
    } else {
        while (T == 0 && !device_atomic(flags[0]).load(cuda::memory_order_acquire)) {
        }
        __syncthreads();
        out[T] = data[T]; // RACE
    }
}

PAIR(blocks_flag_for_whole_warp, 2, 32)
{
    if (B == 0) {
        data[T] = T + 1; // RACE
        __syncwarp();
        if (T == 0)
            device_atomic(flags[0]).store(1, cuda::memory_order_release);
    } else {
        while (T == 0 && !device_atomic(flags[0]).load(cuda::memory_order_acquire)) {
        }
        UNLESS_RACY __syncwarp();
        out[T] = data[T]; // RACE
    }
}

PAIR(blocks_flag_before_barrier, 2, 64)
{
    if (B == 0) {
        data[T] = T + 1; // RACE
        __threadfence();
        UNLESS_RACY __syncthreads();
        if (T == 0)
            atomicExch(flags, 1);
    } else {
        wait_for(flags);
        __threadfence();
        out[T] = data[T]; // RACE
    }
}

PAIR(blocks_flag_by_shuffle, 2, 32)
{
    int seen = 0;
    if (B == 0) {
        data[T] = T + 1; // RACE
        __threadfence();
        if (__all_sync(~0, T < 32) && T == 0)
            atomicExch(flags, 1);
        return;
    }
    while (!RACY && T == 0 && !seen)
        seen = device_atomic(*flags).load(cuda::memory_order_acquire);
    if (__shfl_sync(~0, seen, 0) || RACY)
        out[T] = data[T]; // RACE
}

PAIR(blocks_chain_of_flags, 3, 1)
{
    if (B == 0)
        data[0] = 1; // RACE
    if (B > (RACY ? 1 : 0))
        wait_for(&flags[B - 1]);
    __threadfence();
    atomicExch(&flags[B], 1);
    if (B == 2)
        out[0] = data[0]; // RACE
}

PAIR(blocks_last_one_sums, 6, 64)
{
    __shared__ bool is_last;
    data[ID] = ID + 1; // RACE
    UNLESS_RACY __threadfence();
    __syncthreads();
    if (T == 0)
        is_last = atomicAdd(flags, 1) == gridDim.x - 1;
    __syncthreads();
    __threadfence();
    for (int i = T; is_last && i < gridDim.x * blockDim.x; i += blockDim.x)
        out[T] += data[i]; // RACE
    if (is_last && T == 0)
        flags[0] = 0;
}

PAIR(blocks_different_locks, 2, 1)
{
    lock(&flags[RACY ? B : 0]);
    data[0] += B + 1; // RACE
    unlock(&flags[RACY ? B : 0]);
}

// Whichever holds the lock first, one of the two lacks the fence.
PAIR(blocks_lock_without_fence, 2, 1)
{
    while (atomicExch(flags, 1)) {
    }
    if (!RACY || B == 1)
        __threadfence();
    data[0] += B + 1; // RACE
    unlock(flags);
}

PAIR(blocks_lock_with_narrow_fence, 2, 1)
{
    while (atomicCAS(flags, 0, ID + 1)) {
    }
    RACY && B == 1 ? __threadfence_block() : __threadfence();
    data[0] += B + 1; // RACE
    unlock(flags);
}

PAIR(blocks_relaxed_lock, 3, 32)
{
    while (device_atomic(*flags).exchange(1, RACY ? cuda::memory_order_relaxed : cuda::memory_order_acquire)) {
    }
    data[0] += ID + 1; // RACE
    device_atomic(*flags).store(0, cuda::memory_order_release);
}

// A swap that claims a slot once is no lock, and needs no fence after it.
PAIR(blocks_claim_and_publish, 3, 1)
{
    if (!atomicCAS(flags, 0, 1)) {
        data[0] = B + 1; // RACE
        UNLESS_RACY __threadfence();
        atomicExch(flags, 2);
    }
    while (atomicCAS(flags, 0, 1) != 2) {
    }
    __threadfence();
    out[B] = data[0]; // RACE
}

PAIR(blocks_after_unlock, 4, 1)
{
    lock(flags);
    if (RACY)
        unlock(flags);
    data[0] += B + 1; // RACE
    UNLESS_RACY unlock(flags);
}

PAIR(blocks_lock_per_thread, 2, 64)
{
    UNLESS_RACY lock(flags);
    data[0] += T + 1; // RACE
    UNLESS_RACY unlock(flags);
}

PAIR(blocks_unrelated_signals, 4, 32)
{
    __threadfence();
    out[ID] = atomicAdd(&flags[0], 1);
    __threadfence();
    data[RACY ? T : ID] += B + 1; // RACE
    __threadfence();
    atomicAdd(&flags[1], 1);
}

PAIR(grid_sync_missing, 3, 64)
{
    data[ID] = ID + 1; // RACE
    UNLESS_RACY cg::this_grid().sync();
    out[ID] = data[(ID + 64) % 192]; // RACE
}

PAIR(grid_sync_in_loop, 3, 64)
{
    for (int round = 0; round < 3; round++) {
        data[ID] = ID + round; // RACE
        cg::this_grid().sync();
        out[ID] += data[(ID + 64) % 192]; // RACE
        UNLESS_RACY cg::this_grid().sync();
    }
}

// ---- Atomics ----

PAIR(atomic_and_plain_read, 2, 64)
{
    SHARED;
    atomicAdd(data, T); // RACE
    UNLESS_RACY __syncthreads();
    out[ID] = data[0]; // RACE
}

PAIR(atomic_and_plain_write, 2, 64)
{
    __shared__ int count;
    if (T == 0)
        count = 0; // RACE
    UNLESS_RACY __syncthreads();
    out[ID] = atomicAdd(&count, 1); // RACE
}

PAIR(atomic_behind_plain_test, 2, 32)
{
    if (!RACY || data[0] < ID) // RACE
        atomicMax(data, ID);   // RACE
}

PAIR(atomic_and_volatile_write, 2, 32)
{
    if (T == 0 && B == 0 && RACY)
        atomicAdd(data, 1); // RACE
    if (T == 0 && B == 0 && !RACY)
        wait_for(data);
    if (T == 0 && B == 1)
        *(volatile int *)data = 2; // RACE
}

PAIR(atomic_and_reset, 2, 32)
{
    int ticket = out[ID] = atomicAdd(data, 1); // RACE
    if ((RACY ? ID : ticket) == 63)
        data[0] = 0; // RACE
}

PAIR(atomic_too_narrow, 2, 32)
{
    atomicAdd_block(&data[RACY ? 0 : B], 1); // RACE
}

PAIR(atomic_of_mixed_scopes, 2, 32)
{
    if (ID == 40 && RACY)
        atomicAdd_block(data, 2); // RACE
    else
        atomicAdd(data, 1); // RACE
}

PAIR(atomic_swap_loop, 2, 32)
{
    int old = data[0], assumed; // RACE
    if (RACY)
        data[0] = old * 3 + ID; // RACE
    else
        do
            old = atomicCAS(data, assumed = old, old * 3 + ID);
        while (old != assumed);
}

// ---- Bytes ----

PAIR(bytes_side_by_side, 1, 64)
{
    ((char *)data)[RACY ? T & ~1 : T] = T; // RACE
}

PAIR(halves_side_by_side, 1, 64)
{
    SHARED;
    if (T % 2)
        ((short *)data)[T] = T; // RACE
    else
        out[T] = ((short *)data)[T + RACY]; // RACE
}

PAIR(byte_inside_vector, 2, 1)
{
    if (B == 0)
        ((char *)data)[RACY ? 15 : 16] = 1; // RACE
    else
        *(int4 *)out = *(int4 *)data; // RACE
}

PAIR(word_inside_vector, 2, 1)
{
    if (B == 0)
        *(int4 *)data = {1, 2, 3, 4}; // RACE
    else
        flags[0] = data[RACY ? 3 : 4]; // RACE
}

// ---- Other ways to memory ----

__device__ __noinline__ void put(int *to, int value)
{
    *to = value; // RACE in_functions
}

__device__ __noinline__ void meet()
{
    __syncthreads();
}

PAIR(in_functions, 2, 64)
{
    SHARED;
    int own[2] = {};
    put(&own[T % 2], T);
    put(&data[T], own[0] + own[1] + 1);
    UNLESS_RACY meet();
    out[ID] = data[T ^ 32]; // RACE
}

// `out` + WORDS is `flags`, but only the launch can tell.
PAIR(arguments_that_overlap, 2, 32)
{
    out[ID] = flags[(RACY ? ID ^ 32 : ID) - WORDS] + 1; // RACE
}

PAIR(dynamic_shared, 2, 64)
{
    extern __shared__ int dynamic[];
    dynamic[T] = T + 1; // RACE
    UNLESS_RACY __syncthreads();
    out[ID] = dynamic[63 - T]; // RACE
}

PAIR(matrix_tile, 1, 64)
{
    using namespace nvcuda::wmma;
    SHARED;
    fragment<accumulator, 16, 16, 16, int> tile;
    fill_fragment(tile, T / 32);
    store_matrix_sync(data + T / 32 * (RACY ? 8 : 16), tile, 32, mem_row_major); // RACE
    __syncthreads();
    out[T] = data[T];
}

PAIR(copy_before_wait, 1, 64)
{
    __shared__ int tile[64];
    __pipeline_memcpy_async(&tile[T], &data[T], sizeof(int)); // RACE
    __pipeline_commit();
    UNLESS_RACY __pipeline_wait_prior(0);
    out[T] = tile[T]; // RACE
    __pipeline_wait_prior(0);
}

PAIR(copy_waited_after_barrier, 1, 64)
{
    __shared__ int tile[64];
    __pipeline_memcpy_async(&tile[T], &data[T], sizeof(int)); // RACE
    __pipeline_commit();
    __syncthreads();
    __pipeline_wait_prior(0);
    UNLESS_RACY __syncthreads();
    out[T] = tile[T ^ 32]; // RACE
}

PAIR(copy_of_later_group, 1, 64)
{
    __shared__ int4 tiles[2][64];
    for (int stage = 0; stage < 2; stage++) {
        __pipeline_memcpy_async(&tiles[stage][T], (int4 *)data + stage * 64 + T, sizeof(int4)); // RACE
        __pipeline_commit();
    }
    __pipeline_wait_prior(1);
    __syncthreads();
    out[T] = tiles[RACY][T ^ 32].y; // RACE
    __pipeline_wait_prior(0);
}

#pragma nv_diag_suppress static_var_with_dynamic_init
#define MBARRIER(name)                                       \
    __shared__ cuda::barrier<cuda::thread_scope_block> name; \
    if (T == 0)                                              \
        init(&name, blockDim.x);                             \
    __syncthreads()

PAIR(mbarrier_in_loop, 1, 64)
{
    MBARRIER(barrier);
    for (int round = 0; round < 3; round++) {
        data[T] = T + round; // RACE
        barrier.arrive_and_wait();
        out[T] += data[T ^ 32]; // RACE
        UNLESS_RACY barrier.arrive_and_wait();
    }
}

PAIR(mbarrier_before_wait, 1, 64)
{
    MBARRIER(barrier);
    data[T] = T + 1; // RACE
    auto token = barrier.arrive();
    UNLESS_RACY barrier.wait(std::move(token));
    out[T] = data[T ^ 32]; // RACE
}

PAIR(mbarrier_of_copy, 1, 64)
{
    __shared__ __align__(16) int tile[256];
    MBARRIER(barrier);
    cuda::memcpy_async(cg::this_thread_block(), tile, data, cuda::aligned_size_t<16>(sizeof tile), barrier); // RACE
    UNLESS_RACY barrier.arrive_and_wait();
    out[T] = tile[255 - T]; // RACE
    barrier.arrive_and_wait();
}

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define CLUSTER_SYNC() cg::this_cluster().sync()
#else
#define CLUSTER_SYNC()
#endif

PAIR(cluster_of_others, 4, 32)
{
    data[ID] = ID + 1; // RACE
    CLUSTER_SYNC();
    out[ID] = data[ID ^ (RACY ? 64 : 32)]; // RACE
}

static bool is_chosen(const char *name, int argc, char **argv)
{
    for (int i = 2; i < argc; i++)
        if (!strcmp(argv[i], name))
            return true;
    return argc == 2;
}

int main(int argc, char **argv)
{
    int *data, *out;
    if (argc < 2 || cudaMalloc(&data, WORDS * sizeof(int)) || cudaMalloc(&out, 2 * WORDS * sizeof(int)))
        return 2;
    for (const pair_row &row : rows()) {
        if (!is_chosen(row.name, argc, argv))
            continue;
        cudaLaunchAttribute attribute = {cudaLaunchAttributeCooperative};
        attribute.val.cooperative = !strncmp(row.name, "grid", 4);
        if (!strncmp(row.name, "cluster", 7)) {
            attribute.id = cudaLaunchAttributeClusterDimension;
            attribute.val.clusterDim = {2, 1, 1};
        }
        cudaLaunchConfig_t config = {dim3(row.blocks), dim3(row.threads), 256, 0, &attribute, 1};
        cudaMemset(data, 0, WORDS * sizeof(int));
        cudaMemset(out, 0, 2 * WORDS * sizeof(int));
        if (cudaLaunchKernelEx(&config, row.kernels[!strcmp(argv[1], "racy")], data, out + WORDS, out) ||
            cudaDeviceSynchronize())
            return printf("%s failed\n", row.name), 2;
    }
    return cudaFree(data) || cudaFree(out);
}
