// Correct programs to look around in. The first argument chooses one. Allocation #1 is `in`, and #2 is `out`.
#include <cuda_fp16.h>
#include <gpudbg/gpudbg.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>

enum { N = 1000, BLOCKS = 8, THREADS = 128 };

__global__ void scale(float *out, const float *in, int n, float k)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    // no code here
    if (i < n) {
        float value = in[i] * k;
        out[i] = value; // scale's store
    }
}

__device__ __noinline__ void put(float *to, float value)
{
    *to = value; // put's store
}

__global__ void stray(float *out)
{
    if (blockIdx.x == 1 && threadIdx.x == 5)
        put(out + 17, -1.5f); // the call
}

__global__ void rows(float *out, const float *in, int count)
{
    for (int row = 0; row < count; row++)
        out[row * 32 + threadIdx.x] = in[row] + 1; // in a loop
}

__global__ void wide(float4 *out, float x)
{
    out[threadIdx.x] = make_float4(x, x + 1, x + 2, threadIdx.x); // a vector
}

__global__ void halve(__half *out, const float *in)
{
    out[threadIdx.x] = __float2half(in[threadIdx.x] * 4096); // to half
}

__global__ void tally(int *counter)
{
    atomicAdd(counter + (threadIdx.x >> 10), 3); // an atomic
}

__global__ void idle(long long cycles)
{
    for (long long start = clock64(); clock64() - start < cycles;)
        __nanosleep(1000);
}

static float *in, *out, host[N];

static void run_scale(float k, cudaStream_t stream = 0)
{
    scale<<<BLOCKS, THREADS, 0, stream>>>(out, in, N, k);
}

static void show_points(const char *when)
{
    gpudbg_point points[4];
    size_t count = 0;
    cudaDeviceSynchronize();
    gpudbg_list_points(points, 4, &count);
    printf("%s:", when);
    for (size_t i = 0; i < count; i++)
        printf(" %u%s=%d", points[i].id, points[i].is_enabled ? "" : "(off)", (int)points[i].hits);
    printf("\n");
}

// Nothing waits between a launch and the next change, so a change must leave queued launches alone.
template <typename Launch> static void change_points(const char *place, Launch launch)
{
    unsigned stop = 0, watch = 0;
    launch();
    gpudbg_add_breakpoint(place, &stop);
    launch();
    gpudbg_add_watchpoint(out + 10, 5 * sizeof(float), GPUDBG_WATCH_WRITES, "new > 22", &watch);
    launch();
    gpudbg_disable_point(stop);
    launch();
    show_points("added");
    gpudbg_enable_point(stop);
    gpudbg_remove_point(watch);
    launch();
    show_points("swapped");
    gpudbg_clear_points();
    launch();
    show_points("cleared");
}

static cudaGraphExec_t capture(cudaStream_t stream)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemsetAsync(out + 500, 0, sizeof(float), stream);
    run_scale(2, stream);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&exec, graph, 0);
    return exec;
}

int main(int argc, char **argv)
{
    auto is = [&](const char *name) { return argc > 1 && !strcmp(argv[1], name); };
    if (is("refusals")) {
        printf("%d", gpudbg_add_breakpoint("points.cu:1 if", NULL));
        cudaFree(0);
        printf(" %d", gpudbg_add_breakpoint(NULL, NULL));
        printf(" %d", gpudbg_add_watchpoint(host, 0, GPUDBG_WATCH_BOTH, NULL, NULL));
        printf(" %d\n", gpudbg_remove_point(7));
        return 0;
    }
    if (is("early"))
        gpudbg_add_breakpoint("kernel=scale", NULL);
    if (is("reset")) {
        cudaMalloc(&in, sizeof host);
        cudaMemset(in, 0, sizeof host);
        scale<<<BLOCKS, THREADS>>>(in, in, N, 1);
        cudaDeviceReset();
    }
    for (int i = 0; i < N; i++)
        host[i] = i;
    cudaStream_t stream;
    cudaMalloc(&in, sizeof host);
    cudaMalloc(&out, sizeof host);
    cudaStreamCreate(&stream);
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice); // the upload
    cudaMemset(out, 0, sizeof host);                           // the fill
    if (is("changes")) {
        change_points(argv[2], [] { run_scale(2); });
    } else if (is("graph") || is("graph changes")) {
        cudaGraphExec_t exec = capture(stream);
        if (is("graph changes"))
            change_points(argv[2], [&] { cudaGraphLaunch(exec, stream); });
        for (int i = 0; i < 3 && is("graph"); i++)
            cudaGraphLaunch(exec, stream);
    } else if (is("shapes")) {
        rows<<<1, 32>>>(out, in, 7);
        wide<<<1, 32>>>((float4 *)out, 10);
        halve<<<1, 17>>>((__half *)(out + 500), in);
        tally<<<1, 1>>>((int *)out + 900);
        cudaMemset2D(out + 600, 40, 0, 8, 5); // rows of a fill
    } else if (is("storm")) {
        tally<<<1024, 1024>>>((int *)out);
    } else if (is("overflow")) {
        run_scale(2);
        run_scale(3.41e35f);
        run_scale(1e38f);
    } else if (is("slow")) {
        idle<<<1, 1>>>(100000);
    } else {
        run_scale(2);
        stray<<<2, 32>>>(out);
        run_scale(3);
    }
    cudaDeviceSynchronize();
    cudaError_t error = cudaMemcpy(host, out, sizeof host, cudaMemcpyDeviceToHost); // the download
    printf("%g %g %s\n", host[17], host[999], cudaGetErrorName(error));
    return error != cudaSuccess;
}
