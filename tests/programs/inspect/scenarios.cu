/* Run as `PROGRAM SCENARIO [ARGUMENT...]`. The tests leave kernels whose names start with `opaque` unchecked.
 */
#include "rig.cuh"

#include <cmath>
#include <string>

#define I threadIdx.x

static char **arguments;

__global__ void ramp(float *out, float first)
{
    out[I] = first + I;
}

__global__ void twice(const float *in, float *out)
{
    out[I] = 2 * in[I];
}

__global__ void mask(float *scores)
{
    scores[I] = I % 2 ? -INFINITY : scores[I] + 1;
}

__global__ void opaque_twice(const float *in, float *out)
{
    out[I] = 2 * in[I];
}

/* A NaN where `in` is `pole`. */
__global__ void opaque_ratio(const float *in, float *out, float pole)
{
    out[I] = (in[I] - pole) / (in[I] - pole);
}

__global__ void opaque_through(float **table, float value)
{
    table[0][I + 7] = value;
}

__global__ void opaque_nothing(const void *)
{
}

__global__ void opaque_wait(volatile int *gate, float *)
{
    while (!*gate)
        ;
}

__global__ void opaque_open(volatile int *gate)
{
    *gate = 1;
}

__device__ float history[N];

__global__ void remember(const float *in)
{
    history[I] = in[I] * 3;
}

__global__ void spoil_one(float *out, size_t index, float zero)
{
    out[index] = zero / zero;
}

static float *ramped(const char *name)
{
    float *made = buffer<float>(name);
    ramp<<<1, N>>>(made, 0);
    return made;
}

static float *declared(const char *name, int byte = 0)
{
    float *made = buffer<float>(name, N, byte);
    const size_t shape[] = {4, N / 4};
    DONE(gpudbg_declare_buffer(made, GPUDBG_F32, 2, shape));
    return made;
}

/* Only a pole from 0 to N - 1 makes a NaN. */
static void pipeline()
{
    float *input = ramped("input"), *ratios = ramped("ratios"), *output = ramped("output");
    opaque_ratio<<<1, N>>>(input, ratios, -1);
    opaque_ratio<<<1, N>>>(input, ratios, atof(arguments[0]));
    twice<<<1, N>>>(ratios, output);
    opaque_nothing<<<1, 1>>>(buffer<float>("mystery"));
}

static void innocent()
{
    float *input = ramped("input");
    opaque_ratio<<<1, N / 2>>>(input, declared("half written", 0xff), -1);
    mask<<<1, N>>>(ramped("masked"));
    float *spoiled = declared("spoiled by the host"), nan = NAN;
    CHECK(cudaMemcpy(spoiled + 3, &nan, sizeof nan, cudaMemcpyHostToDevice));
    opaque_twice<<<1, N>>>(spoiled, spoiled);
    twice<<<1, N>>>(spoiled, spoiled);
}

static void over_garbage()
{
    opaque_ratio<<<1, N / 2>>>(ramped("input"), declared("half written", 0xff), 21);
}

static void indirect()
{
    float *target = declared("target"), **table = buffer<float *>("table", 1);
    CHECK(cudaMemcpy(table, &target, sizeof target, cudaMemcpyHostToDevice));
    DONE(gpudbg_watch_buffer(target));
    opaque_through<<<1, 2>>>(table, -INFINITY);
    opaque_through<<<1, 2>>>(table, INFINITY);
    DONE(gpudbg_unwatch_buffer(target));
    opaque_through<<<1, 2>>>(table, NAN);
}

static void graph()
{
    float *input = ramped("input"), *ratios = ramped("ratios"), *output = ramped("output");
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    size_t nodes;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
    twice<<<1, N, 0, stream>>>(input, input);
    opaque_ratio<<<1, N, 0, stream>>>(input, ratios, 4.5);
    twice<<<1, N, 0, stream>>>(ratios, output);
    REQUIRE(gpudbg_inspect_buffer(input, stream, NULL) == GPUDBG_REFUSED);
    CHECK(cudaStreamEndCapture(stream, &graph));
    CHECK(cudaGraphGetNodes(graph, NULL, &nodes));
    REQUIRE(nodes == 3);
    CHECK(cudaGraphInstantiate(&exec, graph, 0));
    CHECK(cudaGraphLaunch(exec, stream));
    ramp<<<1, N, 0, stream>>>(input, 0.25);
    CHECK(cudaGraphLaunch(exec, stream));
}

/* One stream's kernel waits for a launch that the host has yet to make, while another spoils a buffer. */
static void streams()
{
    float *input = ramped("input"), *ratios = ramped("ratios"), *idle = ramped("idle");
    int *gate = buffer<int>("gate");
    cudaStream_t waiting, working;
    CHECK(cudaStreamCreateWithFlags(&waiting, cudaStreamNonBlocking));
    CHECK(cudaStreamCreateWithFlags(&working, cudaStreamNonBlocking));
    /* Loading a kernel may wait for the running ones. */
    opaque_open<<<1, 1>>>(gate + 1);
    opaque_ratio<<<1, N>>>(input, ratios, -1);
    CHECK(cudaDeviceSynchronize());
    opaque_wait<<<1, 1, 0, waiting>>>(gate, idle);
    opaque_ratio<<<1, N, 0, working>>>(input, ratios, 9);
    opaque_open<<<1, 1, 0, working>>>(gate);
}

static void variable()
{
    float *input = ramped("input");
    remember<<<1, N>>>(input);
    opaque_ratio<<<1, N>>>(input, input, 11);
    remember<<<1, N>>>(input);
}

/* Enough for several blocks to scan. */
static void large()
{
    float *values = buffer<float>("values", 20000);
    CHECK(cudaMemset(values + 100, 0xff, 9000 * sizeof(float)));
    ramp<<<1, N>>>(values + 5000, 0);
    spoil_one<<<1, 1>>>(values, 19999, 0);
}

static void pool()
{
    float *arena = buffer<float>("arena", 4 * N, 0xff), *input = arena, *ratios = arena + 2 * N;
    DONE(gpudbg_declare_pool(arena, 4 * N * sizeof(float), "scratch"));
    DONE(gpudbg_declare_block(input, N * sizeof(float), "input"));
    DONE(gpudbg_declare_block(ratios, N * sizeof(float), "ratios"));
    ramp<<<1, N>>>(input, 0);
    ramp<<<1, N>>>(ratios, 0);
    opaque_ratio<<<1, N>>>(input, ratios, 5);
    DONE(gpudbg_retire_block(ratios));
    DONE(gpudbg_declare_block(ratios, N * sizeof(float), "next owner"));
    ramp<<<1, 1>>>(ratios, 0);
}

static void lifetimes()
{
    float *input = ramped("input"), *temporary;
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    CHECK(cudaMallocAsync(&temporary, N * sizeof(float), stream));
    gpudbg_set_name(temporary, "temporary");
    twice<<<1, N, 0, stream>>>(input, temporary);
    CHECK(cudaFreeAsync(temporary, stream));
    opaque_nothing<<<1, 1>>>(NULL);
    CHECK(cudaFree(input));
    opaque_nothing<<<1, 1>>>(input);
    ramped("before the reset");
    CHECK(cudaDeviceReset());
    ramped("after the reset");
}

static void many_launches()
{
    float *values = buffer<float>("values");
    for (int i = 0; i < 300; i++)
        ramp<<<1, N>>>(values, i);
}

static void many_buffers()
{
    for (int i = 0; i < 1100; i++) {
        float *untyped = buffer<float>("one of many");
        opaque_nothing<<<1, 1>>>(untyped);
        CHECK(cudaFree(untyped));
    }
    opaque_ratio<<<1, N>>>(ramped("input"), ramped("ratios"), 0);
}

static void print(const gpudbg_statistics &s)
{
    printf("%d %lu %lu %a %a %a %a", s.type, s.count, s.finite, s.min, s.max, s.mean, s.std);
    for (gpudbg_census census : {s.nan, s.plus_inf, s.minus_inf})
        printf(" %lu %lu", census.count, census.first);
    printf(" %lu\n", s.went_bad_at);
}

/* Takes a name, a type and two lengths for each. Prints the device's statistics, then any of the host's. */
static void files()
{
    for (char **next = arguments; *next; next += 4) {
        FILE *file = fopen(next[0], "rb");
        REQUIRE(file);
        std::vector<double> bytes(1 << 18);
        size_t size = fread(bytes.data(), 1, bytes.size() * sizeof(double), file);
        const size_t shape[] = {strtoul(next[2], NULL, 10), strtoul(next[3], NULL, 10)};
        gpudbg_type type = (gpudbg_type)atoi(next[1]);
        gpudbg_statistics found;
        char *copy = buffer<char>(next[0], size + 24, 0xff);
        CHECK(cudaMemcpy(copy, bytes.data(), size, cudaMemcpyHostToDevice));
        DONE(gpudbg_declare_buffer(copy, type, 2, shape));
        DONE(gpudbg_inspect_buffer(copy, NULL, &found));
        print(found);
        DONE(gpudbg_save_buffer(copy, NULL, (next[0] + std::string(".npy")).c_str()));
        if (type == GPUDBG_F32)
            DONE(gpudbg_scan_f32((float *)bytes.data(), shape[0] * shape[1], next[0], &found));
        if (type == GPUDBG_F64)
            DONE(gpudbg_scan_f64(bytes.data(), shape[0] * shape[1], next[0], &found));
        print(found);
        fclose(file);
    }
}

static void calls()
{
    const float early[] = {1, NAN, 3};
    gpudbg_statistics found;
    DONE(gpudbg_scan_f32(early, 3, "early", &found));
    REQUIRE(found.mean == 2 && found.nan.first == 1);
    float *typed = ramped("typed"), *untyped = buffer<float>("untyped", N, 7);
    DONE(gpudbg_inspect_buffer(typed, NULL, &found));
    REQUIRE(found.type == GPUDBG_F32 && found.count == N && found.max == N - 1 && !found.went_bad_at);
    DONE(gpudbg_inspect_buffer(typed + 60, NULL, &found));
    REQUIRE(found.count == 4 && found.min == 60);
    DONE(gpudbg_inspect_buffer(untyped, NULL, &found));
    REQUIRE(found.type == GPUDBG_UNKNOWN_TYPE && !found.count);
    DONE(gpudbg_save_buffer(untyped, NULL, "untyped.npy"));
    DONE(gpudbg_watch_buffer(typed));
    opaque_ratio<<<1, N>>>(typed, typed, 2);
    DONE(gpudbg_inspect_buffer(typed, NULL, &found));
    REQUIRE(found.went_bad_at == 2 && found.nan.first == 2);
}

static void mistakes()
{
    float *good = buffer<float>("good"), host[1];
    const size_t too_long[] = {N + 1}, huge[] = {size_t(1) << 40, size_t(1) << 40};
    for (gpudbg_status status : {
             gpudbg_watch_buffer(host),
             gpudbg_declare_buffer(good, GPUDBG_UNKNOWN_TYPE, 0, NULL),
             gpudbg_declare_buffer(good, GPUDBG_F32, 1, NULL),
             gpudbg_declare_buffer(good, GPUDBG_F32, 1, too_long),
             gpudbg_declare_buffer(good, GPUDBG_F32, 2, huge),
             gpudbg_declare_buffer(good + 1, GPUDBG_F64, 0, NULL),
             gpudbg_save_buffer(good, NULL, NULL),
             gpudbg_save_buffer(good, NULL, "no/such/folder.npy"),
             gpudbg_scan_f32(NULL, 1, NULL, NULL),
             gpudbg_scan_f32(good, 1, NULL, NULL),
         })
        REQUIRE(status == GPUDBG_REFUSED);
}

int main(int, char **argv)
{
#define SCENARIO(name) std::pair<std::string, void (*)()>(#name, name)
    arguments = argv + 2;
    for (auto [name, run] : {SCENARIO(pipeline), SCENARIO(innocent), SCENARIO(over_garbage),
                             SCENARIO(indirect), SCENARIO(graph), SCENARIO(streams), SCENARIO(variable),
                             SCENARIO(large), SCENARIO(pool), SCENARIO(lifetimes), SCENARIO(many_launches),
                             SCENARIO(many_buffers), SCENARIO(files), SCENARIO(calls), SCENARIO(mistakes)}) {
        if (name != argv[1])
            continue;
        run();
        CHECK(cudaDeviceSynchronize());
        return 0;
    }
    fail(__LINE__, "no such scenario");
}
