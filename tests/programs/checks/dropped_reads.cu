// Every kernel has a read that races with a write. With `bug` its value comes to matter; without, it is dropped.
#include "planted.cuh"

#define ALL 0xffffffffu
#define T ((int)threadIdx.x)

constexpr int THREADS = 2 * WARP;

// The clamped reads are of the first element or of the last, so that they come before its write and after it.
__device__ __forceinline__ int clamped(int i, int n, bool is_first)
{
    return i < n ? i : is_first ? 0 : n - 1;
}

template <bool IS_FIRST> __global__ void held_in_array(int *row, int n, int bug)
{
    int held[2];
#pragma unroll
    for (int u = 0; u < 2; u++)
        held[u] = row[clamped(T + u * THREADS, n, IS_FIRST)];
#pragma unroll
    for (int u = 0; u < 2; u++)
        if (int i = T + u * THREADS; i < n + bug * WARP)
            row[i] = held[u] * 3;
}

__global__ void selected_in_shared(int *out, int bug)
{
    __shared__ int cells[THREADS];
    cells[T] = T;
    __syncthreads();
    int left = cells[T < WARP ? T + WARP : T];
    asm("" : "+r"(left));
    cells[T] = T >= WARP - bug ? left + 1 : 0;
    __syncthreads();
    out[T] = cells[T ^ 1];
}

// The warp that has no row of its own goes through the last one too.
__global__ void rows_of_warps(int *rows, int count, int width, int bug)
{
    int *row = rows + min(T / WARP, count - 1) * width, sum = 0;
    for (int i = T % WARP; i < width; i += WARP)
        sum += row[i];
    for (int step = WARP / 2; step; step /= 2)
        sum += __shfl_xor_sync(ALL, sum, step);
    if (T / WARP < count + bug)
        rows[T / WARP * width + T % WARP] = sum;
}

// Whether the value is wanted is in data that is loaded after it.
__global__ void by_later_data(int *cells, const int *wanted, int rounds, int bug)
{
#pragma unroll 1
    for (int i = 0; i < rounds; i++) {
        int value = cells[T ^ WARP];
        asm volatile("" : "+r"(value)::"memory");
        if (wanted[i] == (bug ? rounds - 1 : -1))
            cells[THREADS + T] = value;
    }
    cells[T] = 1;
}

// The last prefetch is of the next thread's first element.
__global__ void prefetched(int *cells, int count, int bug)
{
    int *own = cells + T * count, next = own[0], sum = 0;
#pragma unroll 1
    for (int i = 0; i < count + bug; i++) {
        sum += next;
        next = own[min(i + 1, count)];
    }
    own[0] = sum;
}

__global__ void part_of_vector(int4 *cells, int bug)
{
    int4 other = cells[T ^ WARP];
    asm("" : "+r"(other.x), "+r"(other.y), "+r"(other.z), "+r"(other.w));
    cells[T].w = other.x + other.y + other.z + (bug ? other.w : 0);
}

__device__ __noinline__ int chosen(int first, int second, bool is_first)
{
    return is_first ? first * 3 : second;
}

__global__ void through_call(int *cells, int bug)
{
    cells[T] = chosen(cells[T ^ WARP], T, bug);
}

// The value is wanted only after a barrier, which does not order its read.
__global__ void across_barrier(int *cells, const int *wanted, int bug)
{
    int value = cells[bug ? T ^ WARP : T];
    cells[T] = 2;
    __syncthreads();
    if (wanted[T] >= 0)
        cells[THREADS + T] = value;
}

// In these the value is still undecided when it leaves its thread, or when the thread synchronises. The bug is
// that each thread reads the next block's element.
template <bool IS_FIRST> __global__ void staged_in_tile(int *cells, int n, int bug)
{
    __shared__ int tile[THREADS];
    int i = blockIdx.x * THREADS + T;
    tile[T] = cells[IS_FIRST ? clamped(i + bug * THREADS, n, true) : min(i + bug * THREADS, n - 1)];
    __syncthreads();
    if (i < n)
        cells[i] = tile[T] + tile[T ^ 1];
}

__global__ void copied_to_tile(int *cells, int n, int bug)
{
    __shared__ int tile[THREADS];
    int i = blockIdx.x * THREADS + T;
    const int *from = cells + clamped(i + bug * THREADS, n, true);
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], 4; cp.async.wait_all;" ::"r"((unsigned)__cvta_generic_to_shared(tile + T)),
                 "l"(from) : "memory");
#else
    tile[T] = *from;
#endif
    __syncthreads();
    if (i < n)
        cells[i] = tile[T ^ 1];
}

__global__ void held_across_barrier(int *cells, const int *wanted, int n, int bug)
{
    int i = blockIdx.x * THREADS + T, value = cells[(i + bug * THREADS) % n];
    asm volatile("" : "+r"(value)::"memory");
    __syncthreads();
    if (i < n + wanted[0])
        cells[i] = value * 2;
}

__global__ void rows_of_half_warps(int *cells, int n, int bug)
{
    int row = (blockIdx.x * THREADS + T) / 16, sum = cells[clamped(row + bug * 4, n / 16, true) * 16 + T % 16];
    for (int step = 8; step; step /= 2)
        sum += __shfl_xor_sync(ALL, sum, step, 16);
    if (row < n / 16)
        cells[row * 16 + T % 16] = sum;
}

#define RUN_GRID(kernel, ...)                     \
    do {                                          \
        kernel<<<3, THREADS>>>(__VA_ARGS__, bug); \
        show(#kernel, out);                       \
    } while (0)

#define RUN_BLOCK(kernel, ...)                  \
    do {                                        \
        kernel<<<1, THREADS>>>(__VA_ARGS__, bug); \
        show(#kernel, out);                     \
    } while (0)

int main(int count, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS), *wanted = counting<int>(WORDS);
    if (count > 2) {
        RUN_GRID(staged_in_tile<true>, out, 80);
        RUN_GRID(staged_in_tile<false>, out, 80);
        RUN_GRID(copied_to_tile, out, 80);
        RUN_GRID(held_across_barrier, out, wanted, 80);
        RUN_GRID(rows_of_half_warps, out, 80);
        return 0;
    }
    RUN_BLOCK(held_in_array<true>, out, 40);
    RUN_BLOCK(held_in_array<false>, out, 40);
    RUN_BLOCK(selected_in_shared, out);
    RUN_BLOCK(rows_of_warps, out, 1, 100);
    RUN_BLOCK(by_later_data, out, wanted, 50);
    RUN_BLOCK(prefetched, out, 4);
    RUN_BLOCK(part_of_vector, (int4 *)out);
    RUN_BLOCK(through_call, out);
    RUN_BLOCK(across_barrier, out, wanted);
}
