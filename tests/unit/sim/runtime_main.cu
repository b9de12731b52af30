// Drives the simulator's runtime as a program would: with separate compilation, a per-thread default stream
// and two devices.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define EXPECT(condition) ((condition) ? (void)0 : fail(__LINE__, #condition))
#define OK(call) EXPECT((call) == cudaSuccess)

extern __device__ int bias;
extern __device__ int biased(int value);
static __device__ int own = 3;
__constant__ int scale;
__managed__ int result;

__global__ void combine(int value)
{
    result = biased(value * scale) + own++;
}

__global__ void add(int *word, int number)
{
    atomicAdd(word, number);
}

static void fail(int line, const char *condition)
{
    fprintf(stderr, "line %d: %s (%s)\n", line, condition, cudaGetErrorName(cudaGetLastError()));
    exit(EXIT_FAILURE);
}

static int *new_word()
{
    int *word;
    OK(cudaMalloc(&word, sizeof *word));
    OK(cudaMemset(word, 0, sizeof *word));
    return word;
}

static int read_word(const int *word)
{
    int value;
    OK(cudaMemcpy(&value, word, sizeof value, cudaMemcpyDefault));
    return value;
}

static void test_symbols_across_files()
{
    const int two = 2, thousand = 1000;
    OK(cudaMemcpyToSymbol(scale, &two, sizeof two));
    OK(cudaMemcpyToSymbolAsync(bias, &thousand, sizeof thousand));
    combine<<<1, 1>>>(200);
    OK(cudaDeviceSynchronize());
    EXPECT(result == 1423);
    int value;
    OK(cudaMemcpyFromSymbol(&value, own, sizeof value));
    EXPECT(value == 4);
}

// Stream 0 can be captured only because it is the per-thread one.
static void test_graph()
{
    int *word = new_word(), ten = 10;
    cudaGraph_t graph;
    OK(cudaStreamBeginCapture(nullptr, cudaStreamCaptureModeGlobal));
    add<<<1, 1>>>(word, 1);
    OK(cudaStreamEndCapture(nullptr, &graph));

    cudaGraphNode_t kernel, copy;
    size_t count = 1;
    cudaKernelNodeParams params;
    OK(cudaGraphGetNodes(graph, &kernel, &count));
    OK(cudaGraphKernelNodeGetParams(kernel, &params));
    EXPECT(params.func == reinterpret_cast<void *>(add));
    void *arguments[] = {&word, &ten};
    params.kernelParams = arguments;
    OK(cudaGraphKernelNodeSetParams(kernel, &params));

    int *seen;
    cudaMemcpy3DParms described;
    OK(cudaMallocHost(&seen, sizeof *seen));
    OK(cudaGraphAddMemcpyNode1D(&copy, graph, &kernel, 1, seen, word, sizeof *seen, cudaMemcpyDeviceToHost));
    OK(cudaGraphMemcpyNodeGetParams(copy, &described));
    EXPECT(described.kind == cudaMemcpyDeviceToHost && described.dstPtr.ptr == seen);

    cudaGraphExec_t replay;
    OK(cudaGraphInstantiate(&replay, graph));
    OK(cudaGraphLaunch(replay, nullptr));
    OK(cudaStreamSynchronize(nullptr));
    EXPECT(*seen == 10);
}

static void test_general_nodes()
{
    int *word = new_word(), number = 1, given = 77, taken = 0;
    void *arguments[] = {&word, &number};
    cudaGraph_t graph;
    cudaGraphNode_t kernel, in, out;
    cudaGraphNodeParams params = {cudaGraphNodeTypeKernel};
    params.kernel = {reinterpret_cast<void *>(add), 1, 1, 0, arguments};
    OK(cudaGraphCreate(&graph, 0));
    OK(cudaGraphAddNode(&kernel, graph, nullptr, nullptr, 0, &params));
    OK(cudaGraphAddMemcpyNodeToSymbol(&in, graph, nullptr, 0, scale, &given, 4, 0, cudaMemcpyHostToDevice));
    OK(cudaGraphAddMemcpyNodeFromSymbol(&out, graph, &in, 1, &taken, scale, 4, 0, cudaMemcpyDeviceToHost));

    cudaGraphExec_t replay;
    OK(cudaGraphInstantiate(&replay, graph));
    number = 30;
    OK(cudaGraphExecNodeSetParams(replay, kernel, &params));
    OK(cudaGraphLaunch(replay, nullptr));
    EXPECT(read_word(word) == 30 && taken == 77);
}

static void test_launch_forms()
{
    int *word = new_word(), one = 1, blocks;
    cudaDeviceProp properties;
    OK(cudaGetDeviceProperties(&properties, 0));
    OK(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, add, 1024, 0));
    blocks *= properties.multiProcessorCount;
    void *arguments[] = {&word, &one};
    OK(cudaLaunchCooperativeKernel(add, blocks, 1024, arguments));
    EXPECT(cudaLaunchCooperativeKernel(add, blocks + 1, 1024, arguments) == cudaErrorCooperativeLaunchTooLarge);

    cudaLaunchConfig_t config = {2, 1, 60000};
    EXPECT(cudaLaunchKernelEx(&config, add, word, 5) == cudaErrorInvalidValue);
    OK(cudaFuncSetAttribute(add, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000));
    OK(cudaLaunchKernelEx(&config, add, word, 5));
    EXPECT(read_word(word) == blocks * 1024 + 10);
}

static void test_volume()
{
    cudaPitchedPtr volume;
    char host[9] = "";
    OK(cudaMalloc3D(&volume, make_cudaExtent(2, 2, 2)));
    OK(cudaMemset3D(volume, '.', make_cudaExtent(2, 2, 2)));
    OK(cudaMemcpy2D(static_cast<char *>(volume.ptr) + volume.pitch, volume.pitch, "ab", 1, 1, 2,
                    cudaMemcpyHostToDevice));
    cudaMemcpy3DParms out = {};
    out.srcPtr = volume;
    out.dstPtr = make_cudaPitchedPtr(host, 2, 2, 2);
    out.extent = make_cudaExtent(2, 2, 2);
    out.kind = cudaMemcpyDeviceToHost;
    OK(cudaMemcpy3D(&out));
    EXPECT(strcmp(host, "..a.b...") == 0);
}

static void test_second_device_and_reset()
{
    int *first = new_word(), device;
    OK(cudaSetDevice(1));
    int *second = new_word();
    add<<<1, 7>>>(second, 1);
    OK(cudaMemcpyPeer(first, 0, second, 1, sizeof *first));
    OK(cudaDeviceReset());
    OK(cudaGetDevice(&device));
    second = new_word();
    add<<<1, 2>>>(second, 1);
    EXPECT(device == 1 && read_word(first) == 7 && read_word(second) == 2);
}

int main()
{
    test_symbols_across_files();
    test_graph();
    test_general_nodes();
    test_launch_forms();
    test_volume();
    test_second_device_and_reset();
}
