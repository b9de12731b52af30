// Launch paths as the CUDA runtime takes them. Run as `PROGRAM SCENARIO [bug]`.
#include <cuda.h>
#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <string>
#include <thread>

#define CHECK(call)                                                              \
    do {                                                                         \
        if (cudaError_t error = (call)) {                                        \
            fprintf(stderr, "line %d: %s\n", __LINE__, cudaGetErrorName(error)); \
            exit(2);                                                             \
        }                                                                        \
    } while (0)

constexpr int COUNT = 32, LINKS = 200;
static int risky = COUNT;

__device__ int step = 1;

// It uses a variable, so its library is replaced.
__global__ void advance(int *out)
{
    atomicAdd(&out[threadIdx.x], step); // BUG: oob
}

__device__ __noinline__ unsigned follow(const int *next, int at)
{
    return at < 0 ? 0 : follow(next, next[at]) * 3 ^ at;
}

__global__ void walk(const int *next, int *out)
{
    *out = follow(next, LINKS - 1);
}

static int *new_buffer(int count)
{
    int *buffer;
    CHECK(cudaMalloc(&buffer, count * sizeof(int)));
    CHECK(cudaMemset(buffer, 0, count * sizeof(int)));
    return buffer;
}

static void print_first(const int *buffer)
{
    int value;
    CHECK(cudaGetLastError());
    CHECK(cudaMemcpy(&value, buffer, sizeof value, cudaMemcpyDeviceToHost));
    printf("%d\n", value);
}

static void threads_and_reset()
{
    for (int threads : {COUNT, risky}) {
        std::thread([=] {
            int *out = new_buffer(COUNT);
            advance<<<1, threads>>>(out);
            print_first(out);
        }).join();
        CHECK(cudaDeviceReset());
    }
}

// The graph is captured again for each replay, as language models' decoders do.
static void graph_updates()
{
    int *out = new_buffer(COUNT);
    cudaGraphExec_t exec = nullptr;
    for (int threads : {COUNT, risky, COUNT}) {
        cudaGraph_t graph;
        cudaGraphExecUpdateResultInfo info;
        CHECK(cudaStreamBeginCapture(cudaStreamPerThread, cudaStreamCaptureModeGlobal));
        advance<<<1, threads>>>(out);
        CHECK(cudaStreamEndCapture(cudaStreamPerThread, &graph));
        CHECK(exec ? cudaGraphExecUpdate(exec, graph, &info) : cudaGraphInstantiate(&exec, graph, 0));
        CHECK(cudaGraphDestroy(graph));
        CHECK(cudaGraphLaunch(exec, 0));
    }
    print_first(out);
    CHECK(cudaGraphExecDestroy(exec));
}

// libc's own dlsym() leads past any preload.
static size_t drivers_stack_limit()
{
    auto find = (decltype(&dlsym))dlsym(dlopen("libc.so.6", RTLD_NOW), "dlsym");
    size_t bytes = 0;
    ((decltype(&cuCtxGetLimit))find(dlopen("libcuda.so.1", RTLD_NOW), "cuCtxGetLimit"))(&bytes,
                                                                                        CU_LIMIT_STACK_SIZE);
    return bytes;
}

static void recursion()
{
    int *next = new_buffer(LINKS), *out = new_buffer(COUNT), chain[LINKS];
    for (int i = 0; i < LINKS; i++)
        chain[i] = i - 1;
    CHECK(cudaMemcpy(next, chain, sizeof chain, cudaMemcpyHostToDevice));
    for (size_t limit : {4096, 5120}) {
        CHECK(cudaDeviceSetLimit(cudaLimitStackSize, limit));
        advance<<<1, COUNT>>>(out);
        size_t before = drivers_stack_limit();
        walk<<<1, 1>>>(next, out);
        print_first(out);
        CHECK(cudaDeviceGetLimit(&limit, cudaLimitStackSize));
        printf("%zu\n", limit);
        fprintf(stderr, "limit %zu, before %zu, after %zu\n", limit, before, drivers_stack_limit());
    }
}

int main(int argc, char **argv)
{
    std::string scenario = argc > 1 ? argv[1] : "";
    risky += argc > 2;
    if (scenario == "threads_and_reset")
        threads_and_reset();
    else if (scenario == "graph_updates")
        graph_updates();
    else if (scenario == "recursion")
        recursion();
    else
        return 2;
}
