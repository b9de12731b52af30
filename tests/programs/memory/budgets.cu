// Run as `PROGRAM SCENARIO [bug]`: pointers that lead into a neighbour, and programs that use a budget up.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <gpudbg/gpudbg.h>
#include <thread>

#define CHECK(call) ((call) ? (printf("line %d failed\n", __LINE__), exit(2)) : (void)0)

enum { N = 1024, PARTS = 6, MIB = 1 << 20 };

static bool bug;

template <class T> static T *allocate(size_t count)
{
    T *buffer;
    CHECK(cudaMalloc(&buffer, count * sizeof(T)));
    return buffer;
}

template <class T> static T **table_of(T *pointer)
{
    T **table = allocate<T *>(1);
    CHECK(cudaMemcpy(table, &pointer, sizeof pointer, cudaMemcpyHostToDevice));
    return table;
}

// Blocks that lie side by side, as a caching allocator's do.
static float *adjacent_blocks()
{
    float *arena = allocate<float>(PARTS * N);
    gpudbg_declare_pool(arena, PARTS * N * sizeof(float), NULL);
    for (int part = 0; part < PARTS; part++)
        gpudbg_declare_block(arena + part * N, N * sizeof(float), NULL);
    return arena;
}

__global__ void fill(float *out, long first, long end, long step)
{
    for (long i = first + (blockIdx.x * blockDim.x + threadIdx.x) * step; i < end;
         i += gridDim.x * blockDim.x * step)
        out[i] = 1;
}

__global__ void fill_through(float **table, long first, long end)
{
    long i = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (i < end)
        table[0][i] = 1;
}

__global__ void jump(float *out, unsigned thread, long to)
{
    unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
    out[i == thread ? to : i] = 1;
}

// ---- A pointer that is the start of one allocation, and reaches another ----

// The second buffer's indices begin just where that makes its pointer the start of the first.
static void shifted()
{
    float *lower = allocate<float>(N), *upper = allocate<float>(N);
    long first = upper - lower;
    fill<<<4, 256>>>(lower, 0, N, 1);
    if (bug)
        jump<<<4, 64>>>(lower, 200, first + N / 2);
    else
        fill<<<2, 128>>>(upper - first, first + 1, first + N - 1, 1);
}

static void shifted_in_a_table()
{
    float *lower = allocate<float>(N), *upper = allocate<float>(4 * N);
    long first = upper - lower;
    fill_through<<<16, 256>>>(table_of(lower), first + bug * 2 * N, first + (bug ? 2 * N + 32 : 4 * N));
}

__global__ void set_last(float *out, long first, long last)
{
    long i = first + blockIdx.x * blockDim.x + threadIdx.x;
    if (i > last - 8)
        out[i] = 1;
}

// Each kernel touches little of its partition. The bug is a lone wild index that meets the start of one.
static void shifted_to_a_halo()
{
    float *arena = adjacent_blocks(), *lower = allocate<float>(N), *larger = allocate<float>(4 * N);
    for (int part = 2; part < PARTS; part++) {
        fill<<<1, 32>>>(arena, part * N, part * N + 8, 1);
        set_last<<<4, 256>>>(arena, part * N, (part + 1) * N - 1);
    }
    fill_through<<<1, 32>>>(table_of(lower), larger - lower, larger - lower + 8);
    if (bug)
        jump<<<1, 1>>>(arena, 0, 2 * N);
}

static void shifted_in_a_pool()
{
    float *arena = adjacent_blocks();
    for (int part = 0; part < PARTS; part++)
        fill<<<4, 256>>>(arena, part * N, (part + 1) * N, 1);
    if (bug)
        fill_through<<<8, 256>>>(table_of(arena), 0, 2 * N);
}

// Every thread strays, and the neighbour is covered whole.
static void twice_too_long()
{
    fill<<<1, 256>>>(adjacent_blocks(), 0, bug ? 2 * N : N, 1);
}

// Only a kernel's first launches can tell that from a shifted pointer, and a refused one is none of them.
static void after_refused_launches()
{
    for (int launch = 0; launch < 8; launch++) {
        fill<<<1, 256, MIB>>>(NULL, 0, 0, 1);
        CHECK(!cudaGetLastError());
    }
    twice_too_long();
}

static void past_a_view()
{
    float *view = adjacent_blocks() + N / 2;
    for (int launch = 0; launch < 10; launch++)
        fill<<<4, 256>>>(view, 0, N / 2 + (bug && launch == 9), 1);
}

// ---- Guards ----

static float *without_a_guard()
{
    float *layers[200];
    for (float *&layer : layers)
        layer = allocate<float>(2 * MIB / sizeof(float));
    return layers[198];
}

static void unguarded_in_a_late_launch()
{
    const long half = MIB / sizeof(float);
    float *layer = without_a_guard();
    for (int launch = 0; launch < 10; launch++)
        fill<<<1, 256>>>(layer + half, half - 256, half + (bug && launch == 9), 1);
}

static void unguarded_with_a_stride()
{
    const long half = MIB / sizeof(float);
    fill<<<64, 256>>>(without_a_guard() + half, 1000, half + bug * 2000, 2000);
}

static void small_after_many_large()
{
    without_a_guard();
    float *buffer = allocate<float>(N);
    allocate<float>(N);
    fill<<<64, 256>>>(buffer + 1, 1000, N + 1000 * bug - 1, 100);
}

// It leaves no room for another parameter, so a kernel that takes it runs unchecked.
struct Huge {
    char bytes[32756];
};

__global__ void unchecked_fill(float *out, Huge huge)
{
    out[threadIdx.x] = huge.bytes[0];
}

static void guards_beside_a_poller()
{
    static Huge huge;
    std::atomic<bool> stop{false};
    cudaStream_t stream;
    cudaEvent_t event;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaEventCreate(&event));
    CHECK(cudaEventRecord(event, stream));
    char *delay = allocate<char>(4 * MIB);
    std::thread poller([&] {
        while (!stop)
            cudaEventQuery(event);
    });
    for (int i = 0; i < 400; i++) {
        float *buffer;
        CHECK(cudaMallocAsync(&buffer, 1024, stream));
        CHECK(cudaMemsetAsync(delay, 0, 4 * MIB, stream));
        unchecked_fill<<<1, 256 + (bug && i == 399), 0, stream>>>(buffer, huge);
        CHECK(cudaStreamSynchronize(stream));
        CHECK(cudaFreeAsync(buffer, stream));
    }
    stop = true;
    poller.join();
}

// The driver puts two of these in a page, but only one that has a guard.
static void many_half_pages()
{
    size_t before, after, total;
    for (int i = 0; i < 300; i++)
        allocate<char>(MIB);
    CHECK(cudaMemGetInfo(&before, &total));
    for (int i = 0; i < 300; i++)
        allocate<char>(MIB);
    CHECK(cudaMemGetInfo(&after, &total));
    CHECK(before - after > 310L * MIB);
}

static void shares_of_what_is_free()
{
    const size_t shares = 100, page = 2 * MIB;
    size_t available, total;
    CHECK(cudaMemGetInfo(&available, &total));
    for (size_t share = 0; share < shares; share++)
        allocate<char>((available / page + share) / shares * page);
}

// ---- Streams that replay graphs ----

static void many_streams()
{
    enum { STREAMS = 4200 };
    float *buffer = allocate<float>(1);
    cudaGraphExec_t replays[2];
    for (int i = -2; i < STREAMS; i++) {
        cudaStream_t stream;
        cudaGraph_t graph;
        CHECK(cudaStreamCreate(&stream));
        if (i < 0) {
            CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
            jump<<<1, 1, 0, stream>>>(buffer, 0, i + 2);
            CHECK(cudaStreamEndCapture(stream, &graph));
            CHECK(cudaGraphInstantiate(&replays[i + 2], graph));
        } else {
            CHECK(cudaGraphLaunch(replays[bug && i == STREAMS - 2], stream));
            CHECK(cudaStreamSynchronize(stream));
        }
        CHECK(cudaStreamDestroy(stream));
    }
}

// ---- The cache of bounds ----

// The kernel caches a block's bounds, and meets the block again, smaller, 65,536 frees later.
static void come_round(bool launches_between)
{
    float *arena = adjacent_blocks(), *other = arena + 2 * N;
    float **table = table_of(arena), **other_table = table_of(other);
    fill_through<<<1, 64>>>(table, 0, 64);
    gpudbg_retire_block(arena);
    gpudbg_declare_block(arena, (bug ? 32 : 64) * sizeof(float), NULL);
    for (int i = 1; i < 1 << 16; i++) {
        if (launches_between)
            fill_through<<<1, 1>>>(other_table, 0, 0);
        gpudbg_retire_block(other);
        gpudbg_declare_block(other, N * sizeof(float), NULL);
    }
    fill_through<<<1, 64>>>(table, 0, 64);
}

// ---- The device heap ----

__global__ void take(int **block)
{
    *block = (int *)malloc(16);
}

__global__ void unchecked_take(int **block, Huge huge)
{
    *block = (int *)malloc(16 + huge.bytes[0]);
}

__global__ void touch(int **block, int index)
{
    (*block)[index] = 1;
}

static void heap_after(bool takes_unseen)
{
    static Huge huge;
    int **block = allocate<int *>(1);
    take<<<1, 1>>>(block);
    CHECK(cudaDeviceSynchronize());
    if (takes_unseen)
        unchecked_take<<<1, 1>>>(block, huge);
    else
        unchecked_fill<<<1, 1>>>(allocate<float>(1), huge);
    touch<<<1, 1>>>(block, 3 + bug);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*run)();
    } scenarios[] = {
        {"shifted", shifted},
        {"shifted_in_a_table", shifted_in_a_table},
        {"shifted_in_a_pool", shifted_in_a_pool},
        {"shifted_to_a_halo", shifted_to_a_halo},
        {"after_refused_launches", after_refused_launches},
        {"many_half_pages", many_half_pages},
        {"shares_of_what_is_free", shares_of_what_is_free},
        {"many_streams", many_streams},
        {"twice_too_long", twice_too_long},
        {"past_a_view", past_a_view},
        {"unguarded_in_a_late_launch", unguarded_in_a_late_launch},
        {"unguarded_with_a_stride", unguarded_with_a_stride},
        {"small_after_many_large", small_after_many_large},
        {"guards_beside_a_poller", guards_beside_a_poller},
        {"many_frees", [] { come_round(false); }},
        {"many_frees_and_launches", [] { come_round(true); }},
        {"heap_after_an_unchecked_launch", [] { heap_after(false); }},
        {"heap_after_an_unchecked_malloc", [] { heap_after(true); }},
    };
    bug = argc > 2;
    for (const auto &scenario : scenarios) {
        if (strcmp(scenario.name, argv[1]) != 0)
            continue;
        scenario.run();
        CHECK(cudaDeviceSynchronize());
        puts("ok");
        return 0;
    }
    return 2;
}
