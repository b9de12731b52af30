// Programs at the limits of the race check. The argument chooses one.
#include <cooperative_groups.h>
#include <cstring>

enum { THREADS = 256, BLOCKS = 1024 };

__global__ void number(int *data)
{
    data[blockIdx.x * THREADS + threadIdx.x] = threadIdx.x;
}

__global__ void add(int *sums, const int *terms)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    sums[i] += terms[i];
}

__global__ void reverse(int *data, int words)
{
    extern __shared__ int whole[];
    for (int i = threadIdx.x; i < words; i += blockDim.x)
        whole[i] = i;
    __syncthreads();
    data[blockIdx.x * blockDim.x + threadIdx.x] = whole[words - 1 - threadIdx.x];
}

__global__ void raise_flag(int *data)
{
    data[0] = 1;
}

__global__ void shift(int *data)
{
    __shared__ int tile[THREADS + 1];
    tile[threadIdx.x] = threadIdx.x + 1;
    data[threadIdx.x] = tile[threadIdx.x + 1];
}

__global__ void total(int *data)
{
    data[0] += threadIdx.x;
}

template <bool BARRIER_IN_LOOP> __global__ void keep_in_step(int *data, int rounds, int steps)
{
#pragma unroll 1
    for (int round = 0; round < (BARRIER_IN_LOOP ? rounds : 1); round++)
        __syncthreads();
    data[threadIdx.x ^ 1] = 1;
    for (int i = 0; i < steps; i++)
        __syncwarp();
    data[threadIdx.x] = 2;
}

__global__ void meet(int *data)
{
    data[blockIdx.x] = 1;
    cooperative_groups::this_grid().sync();
    data[2 + blockIdx.x] = data[blockIdx.x ^ 1];
}

// Each run reads what another block wrote in the run before.
__global__ void step(int *data, const int *round)
{
    data[*round % 2 * 2 + blockIdx.x] = data[(*round + 1) % 2 * 2 + (blockIdx.x ^ 1)] + 1;
}

__global__ void count(int *round, cudaGraphConditionalHandle again)
{
    cudaGraphSetConditional(again, ++*round < 4);
}

static void use_all_shared_memory(int *data)
{
    int bytes;
    cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0);
    cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    reverse<<<1, THREADS, bytes>>>(data, bytes / sizeof(int));
}

static void loop_in_graph(int *data)
{
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaGraphNode_t node;
    cudaStream_t stream;
    cudaGraphNodeParams loop = {cudaGraphNodeTypeConditional};
    cudaGraphCreate(&graph, 0);
    cudaStreamCreate(&stream);
    cudaGraphConditionalHandleCreate(&loop.conditional.handle, graph, 1, cudaGraphCondAssignDefault);
    loop.conditional.type = cudaGraphCondTypeWhile;
    loop.conditional.size = 1;
    cudaGraphAddNode(&node, graph, nullptr, nullptr, 0, &loop);
    cudaStreamBeginCaptureToGraph(stream, loop.conditional.phGraph_out[0], nullptr, nullptr, 0,
                                  cudaStreamCaptureModeRelaxed);
    step<<<2, 1, 0, stream>>>(data, data + 4);
    count<<<1, 1, 0, stream>>>(data + 4, loop.conditional.handle);
    cudaStreamEndCapture(stream, nullptr);
    cudaGraphInstantiate(&exec, graph);
    cudaGraphLaunch(exec, stream);
}

static void fill_the_device(int *data)
{
    size_t free_bytes, total;
    void *rest;
    number<<<1, THREADS>>>(data);
    cudaMemGetInfo(&free_bytes, &total);
    cudaMalloc(&rest, free_bytes - (64 << 20));
    number<<<1, THREADS>>>(data);
}

int main(int argc, char **argv)
{
    int *data, *terms;
    if (argc < 2 || cudaMalloc(&terms, 256) || cudaMalloc(&data, BLOCKS * THREADS * sizeof(int)) || cudaMemset(data, 0, 32))
        return 2;
    if (!strcmp(argv[1], "crowd"))
        number<<<BLOCKS, THREADS>>>(data);
    for (int i = 0; i < 40 && !strcmp(argv[1], "often"); i++)
        number<<<BLOCKS / 8, THREADS>>>(data);
    // More launches than a record's bits for them can tell apart.
    for (int i = 0; i < 2500 && !strcmp(argv[1], "often"); i++)
        reverse<<<i < 1024 ? 2 : 1, 32, 128>>>(data + 1024, 32);
    if (!strcmp(argv[1], "shared"))
        use_all_shared_memory(data);
    if (!strcmp(argv[1], "same"))
        raise_flag<<<2, THREADS>>>(data);
    if (!strcmp(argv[1], "clock")) {
        keep_in_step<false><<<1, 32>>>(data, 1, 20000);
        keep_in_step<true><<<1, 32>>>(data, 1, 20000);
        keep_in_step<true><<<1, 32>>>(data, 1, 10000);
    }
    void *arguments[] = {&data};
    if (!strcmp(argv[1], "grid"))
        cudaLaunchCooperativeKernel((void *)meet, 2, 1, arguments);
    if (!strcmp(argv[1], "lanes"))
        shift<<<1, 32>>>(data);
    if (!strcmp(argv[1], "warps"))
        shift<<<1, THREADS>>>(data);
    if (!strcmp(argv[1], "total"))
        total<<<1, 32>>>(data);
    if (!strcmp(argv[1], "freed") && !cudaFree(terms))
        total<<<1, 32>>>(terms);
    if (!strcmp(argv[1], "stray"))
        add<<<1, dim3(32, 2)>>>(terms + 65, data);
    if (!strcmp(argv[1], "loop"))
        loop_in_graph(data);
    if (!strcmp(argv[1], "fill"))
        fill_the_device(data);
    if (!strcmp(argv[1], "flat"))
        add<<<2, 32>>>(data, terms);
    if (!strcmp(argv[1], "in_place"))
        add<<<2, 32>>>(data, data);
    if (!strcmp(argv[1], "rows"))
        add<<<2, dim3(32, 2)>>>(data, terms);
    if (!strcmp(argv[1], "layers"))
        add<<<dim3(2, 1, 3), 32>>>(data, terms);
    if (!strcmp(argv[1], "shifted"))
        add<<<2, 32>>>(data, data + 1);
    return cudaGetLastError() || cudaDeviceSynchronize();
}
