// Launches to record, chosen by the first argument. In each, launch 2 is the one that matters.
#include <cooperative_groups.h>
#include <cstdio>
#include <cstring>
#include <gpudbg/gpudbg.h>
#include <string>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 100 };

__global__ void count_up(int *out)
{
    out[threadIdx.x] = threadIdx.x;
}

__global__ void add(int *to, const int *from, int count)
{
    if (threadIdx.x < count)
        to[threadIdx.x] += from[threadIdx.x] + 1; // the sum
}

struct Node {
    Node *next;
    int *values;
    int count;
};

__global__ void walk(const Node *node)
{
    for (; node; node = node->next)
        if (threadIdx.x < node->count)
            node->values[threadIdx.x] += 7; // the walk
}

__constant__ int factor;
__device__ int table[N];
__device__ int *cursor;
__device__ int *elsewhere;

__global__ void aim(int *buffer)
{
    cursor = table + 10;
    elsewhere = buffer;
}

__global__ void use_variables()
{
    cursor[threadIdx.x] += factor;
    elsewhere[threadIdx.x + 20] = cursor[threadIdx.x]; // through variables
}

__global__ void take_root(float *values)
{
    values[threadIdx.x] = sqrtf(values[threadIdx.x] - 1); // the root
}

__global__ void reverse(int *values, int last)
{
    extern __shared__ int staged[];
    staged[last - threadIdx.x] = values[threadIdx.x];
    __syncthreads();
    values[threadIdx.x] = staged[last - (N - 1 - threadIdx.x)];
}

__global__ void rotate(int *values)
{
    cooperative_groups::grid_group grid = cooperative_groups::this_grid();
    int next = values[(grid.thread_rank() + 1) % grid.size()];
    grid.sync();
    values[grid.thread_rank()] = next;
}

__global__ void name_cluster(int *out)
{
#if __CUDA_ARCH__ >= 900
    out[blockIdx.x] = cooperative_groups::this_cluster().num_blocks();
#endif
}

__global__ void give_up(const int *values)
{
    if (values[threadIdx.x] == 42)
        __trap();
}

__global__ void wait_for_host(volatile int *flag, int *out)
{
    out[threadIdx.x] = 1;
    while (!*flag)
        continue;
}

template <class T> static T *allocate(size_t count = N)
{
    T *buffer;
    cudaMalloc(&buffer, count * sizeof(T));
    cudaMemset(buffer, 0, count * sizeof(T));
    return buffer;
}

template <class T> static T *upload(T value)
{
    T *buffer = allocate<T>(1);
    cudaMemcpy(buffer, &value, sizeof value, cudaMemcpyHostToDevice);
    return buffer;
}

static void walk_list(int *first, int *second, int second_count)
{
    walk<<<1, 128>>>(upload(Node{upload(Node{nullptr, second, second_count}), first, N}));
}

static void run_graph(int *a, int *b, bool has_host_node)
{
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t exec;
    cudaStreamCreate(&stream);
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    cudaMemsetAsync(b, 1, N * sizeof *b, stream);
    add<<<1, 128, 0, stream>>>(b, a, N + 1);
    add<<<1, 128, 0, stream>>>(a, b, N);
    if (has_host_node)
        cudaLaunchHostFunc(
            stream, [](void *) {}, nullptr);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&exec, graph);
    cudaGraphLaunch(exec, stream);
    cudaGraphLaunch(exec, stream);
}

static void run_cluster(int *out)
{
    cudaLaunchAttribute attribute = {cudaLaunchAttributeClusterDimension};
    attribute.val.clusterDim = {2, 1, 1};
    cudaLaunchConfig_t config = {4, 1, 0, nullptr, &attribute, 1};
    cudaLaunchKernelEx(&config, name_cluster, out);
}

// The test keeps this address from the replay.
static int *registered_at_fixed_address()
{
    void *host =
        mmap((void *)0x200000000000, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    cudaHostRegister(host, 4096, cudaHostRegisterMapped);
    return (int *)host;
}

static void run(std::string name, int *a, int *b)
{
    if (name == "clean" || name == "overrun") {
        add<<<1, 128>>>(b, a, name == "clean" ? N : N + 3);
        add<<<1, 128>>>(a, b, name == "clean" ? N : N + 5);
    } else if (name == "list") {
        walk_list(a, b, N + 1);
    } else if (name == "host") {
        int *managed, *pinned;
        cudaMallocManaged(&managed, N * sizeof *managed);
        cudaMallocHost(&pinned, N * sizeof *pinned);
        for (int i = 0; i < N; i++)
            managed[i] = pinned[i] = i;
        walk_list(managed, pinned, N + 1);
    } else if (name == "fixed") {
        walk_list(a, registered_at_fixed_address(), N);
    } else if (name == "freed") {
        cudaFree(b);
        walk_list(a, b, N);
    } else if (name == "blocks") {
        int *arena = allocate<int>(4096);
        gpudbg_declare_pool(arena, 4096 * sizeof *arena, "arena");
        gpudbg_declare_block(arena, N * sizeof *arena, "weights");
        gpudbg_declare_block(arena + N, N * sizeof *arena, "biases");
        add<<<1, 128>>>(arena, a, N + 1);
    } else if (name == "protected") {
        gpudbg_set_name(b, "frozen");
        gpudbg_protect(b, GPUDBG_READ_ONLY);
        add<<<1, 128>>>(b, a, N);
    } else if (name == "variables") {
        int three = 3;
        cudaMemcpyToSymbol(factor, &three, sizeof three);
        cudaMemcpyToSymbol(table, a, N * sizeof *a, 0, cudaMemcpyDeviceToDevice);
        use_variables<<<1, 90>>>();
    } else if (name == "nan") {
        take_root<<<1, N>>>((float *)b);
    } else if (name == "uninit") {
        cudaMalloc(&b, N * sizeof *b);
        cudaMemset(b, 0, (N - 1) * sizeof *b);
        add<<<1, 128>>>(a, b, N);
    } else if (name == "shared") {
        enum { BYTES = 60000 };
        cudaFuncSetAttribute(reverse, cudaFuncAttributeMaxDynamicSharedMemorySize, BYTES);
        reverse<<<1, N, BYTES>>>(a, BYTES / sizeof(int) - 1);
    } else if (name == "cooperative") {
        void *arguments[] = {&a};
        cudaLaunchCooperativeKernel((void *)rotate, 2, N / 2, arguments);
    } else if (name == "cluster") {
        run_cluster(b);
    } else if (name == "graph" || name == "host-node") {
        run_graph(a, b, name == "host-node");
    } else if (name == "trap") {
        give_up<<<1, N>>>(a);
    } else if (name == "wild") {
        add<<<1, 128>>>(nullptr, a, N);
    } else if (name == "waiting" || name == "hung") {
        volatile int *flag;
        cudaMallocHost((void **)&flag, sizeof *flag);
        *flag = 0;
        wait_for_host<<<1, name == "hung" ? N + 1 : N>>>(flag, b);
        *flag = name == "waiting";
    }
}

int main(int, char **arguments)
{
    allocate<char>(64 << 20); // nothing leads here
    int *a = allocate<int>(), *b = allocate<int>(), result[N] = {};
    if (std::string(arguments[1]) == "variables")
        aim<<<1, 1>>>(b);
    else
        count_up<<<1, N>>>(a);
    if (chdir("/") == 0) // recordings still go beside the log
        run(arguments[1], a, b);
    cudaError_t status = cudaDeviceSynchronize();
    cudaMemcpy(result, a, sizeof result, cudaMemcpyDeviceToHost);
    printf("%s %d %d\n", cudaGetErrorName(status), result[0], result[N - 1]);
}
