// Reads of memory that nothing has written, beside copies of padding.
#include "planted.cuh"

struct Padded {
    char tag;
    double value;
    short small;
};

struct alignas(16) Point {
    float x, y, z;
};

__global__ void fill(int *, Padded *records, Point *points, int *half_done, int bug)
{
    int t = threadIdx.x;
    records[t].value = records[t].tag = records[t].small = t;
    points[t].x = points[t].y = t;
    if (!bug)
        points[t].z = t;
    if (t < WARP / 2 || !bug)
        half_done[t] = t;
}

__global__ void copy_padding(int *out, const Padded *records, Padded *copies, int)
{
    __shared__ Padded staged[WARP];
    int t = threadIdx.x;
    staged[t] = records[t];
    __syncthreads();
    copies[t] = staged[t ^ 1];
    __syncthreads();
    out[t] = copies[t ^ 2].tag + copies[t ^ 2].value + copies[t ^ 2].small;
}

__global__ void use_member(int *out, const Point *points, int)
{
    Point point = points[threadIdx.x]; // FINDS uninit: element 2 of allocation
    out[threadIdx.x] = point.x + point.y + point.z;
}

__global__ void gather(int *out, const int *half_done, int)
{
    out[threadIdx.x] = half_done[threadIdx.x]; // FINDS uninit: element 16 of allocation
}

__global__ void count(int *out, int *bins, int)
{
    out[threadIdx.x] = atomicAdd(&bins[threadIdx.x], 1) > 1000; // FINDS uninit: atomic update
}

__global__ void through_table(int *out, int *const *table, int bug)
{
    int *row = table[0], t = threadIdx.x;
    row[t + WARP * bug] = t;
    __syncthreads();
    out[t] = row[t ^ 1] + 1; // FINDS uninit: uninitialised read of 4 bytes
}

// What one block or launch wrote to shared memory does not count for the next.
__global__ void stale_shared(int *out, bool is_first, int bug)
{
    extern __shared__ char bytes[];
    int t = threadIdx.x;
    if (!bug || is_first || blockIdx.x == 0 || t != 5)
        bytes[t] = t;
    __syncthreads();
    out[blockIdx.x * WARP + t] = bytes[t ^ 1] * 3; // FINDS uninit: element 5 of the launch's dynamic shared memory
}

__device__ __noinline__ int twice(const volatile int *from)
{
    return *from * 2; // FINDS uninit: shared variable halo
}

__global__ void passed_halo(int *out, int bug)
{
    __shared__ int halo[WARP + 1];
    int t = threadIdx.x;
    halo[t] = t;
    if (!bug && t == 0)
        halo[WARP] = 0;
    __syncthreads();
    out[t] = twice(halo + t + 1) + twice(out + WARP + t);
}

struct Flags {
    unsigned low : 3, high : 7;
};

// The compiler reads the word to write a bit-field, and reads all of `slots` before it knows which it needs.
__global__ void compilers_reads(int *out, Flags *flags, int count, int)
{
    __shared__ float slots[8];
    int t = threadIdx.x;
    flags[t].low = t;
    if (t < count)
        slots[t] = t;
    __syncthreads();
    float sum = 0;
    for (int i = 0; i < 8; i++)
        sum += i < count ? slots[i] : 0.f;
    ((float *)out)[t] = sum;
}

__global__ void copy_floats(int *out, const float *from, int)
{
    ((float *)out)[threadIdx.x] = from[threadIdx.x]; // FINDS uninit: element 31 of allocation
}

int main(int, char **arguments)
{
    int bug = atoi(arguments[1]), *out = counting<int>(WORDS);
    int *half_done = fresh<int>(WARP), *bins = fresh<int>(WARP), *row = fresh<int>(2 * WARP);
    int **table = fresh<int *>(1);
    Padded *records = fresh<Padded>(WARP);
    Point *points = fresh<Point>(WARP);
    CHECK(cudaMemcpy(table, &row, sizeof row, cudaMemcpyHostToDevice));
    CHECK(cudaMemset(bins, 0, bug ? WARP : WARP * sizeof(int)));
    RUN(fill, records, points, half_done);
    RUN(copy_padding, records, fresh<Padded>(WARP));
    RUN(use_member, points);
    RUN(gather, half_done);
    RUN(count, bins);
    RUN(through_table, table);
    for (bool is_first : {true, false})
        stale_shared<<<3, WARP, WARP>>>(out, is_first, bug);
    show("stale_shared", out);
    RUN(passed_halo);
    RUN(compilers_reads, fresh<Flags>(WARP), 3);
    float *nearly_done = fresh<float>(WARP);
    CHECK(cudaMemset(nearly_done, 0, (WARP - bug) * sizeof(float)));
    RUN(copy_floats, nearly_done);
}
