// The same for the runtime API; see facts.h.
#include <cstdio>

__device__ int table[4];
__managed__ int counter = 5;

__global__ void add(int *value)
{
    atomicAdd(value, table[0] + 1);
}

__global__ void __launch_bounds__(64) bounded()
{
}

__global__ void stop()
{
    __trap();
}

static void say(const char *name, cudaError_t result)
{
    printf("runtime, %s: %s\n", name, cudaGetErrorName(result));
}

static void launch_facts(int *device)
{
    add<<<0, 1>>>(device);
    say("no blocks, peek", cudaPeekAtLastError());
    say("no blocks", cudaGetLastError());
    say("no blocks, asked again", cudaGetLastError());
    add<<<1, 2048>>>(device);
    say("2048 threads", cudaGetLastError());
    add<<<1, 1, 100000>>>(device);
    say("too much shared memory", cudaGetLastError());
    bounded<<<1, 128>>>();
    say("over the launch bounds", cudaGetLastError());
    say("launch null", cudaLaunchKernel(nullptr, 1, 1, nullptr, 0, nullptr));
    add<<<1, 3>>>(&counter);
    say("synchronize", cudaDeviceSynchronize());
    printf("runtime, managed variable: %d\n", counter);
}

static void memory_facts(int *device)
{
    int host[8] = {};
    void *pointer = host;
    say("allocate 0", cudaMalloc(&pointer, 0));
    printf("runtime, allocate 0 gives null: %d\n", pointer == nullptr);
    say("allocate 0 managed", cudaMallocManaged(&pointer, 0));
    say("free host memory", cudaFree(host));
    say("copy past the size", cudaMemcpy(device, host, 32, cudaMemcpyHostToDevice));
    say("copy of a bad kind", cudaMemcpy(device, host, 4, static_cast<cudaMemcpyKind>(7)));
    say("copy in the wrong direction", cudaMemcpy(device, host, 4, cudaMemcpyDeviceToHost));
    say("copy rows wider than the pitch", cudaMemcpy2D(device, 4, host, 8, 8, 2, cudaMemcpyHostToDevice));
    say("copy past a symbol", cudaMemcpyToSymbol(table, host, 32));
    say("copy to no symbol", cudaMemcpyToSymbol(host, host, 4));
    say("copy from a managed symbol", cudaMemcpyFromSymbol(host, counter, 4));
    cudaPointerAttributes attributes;
    say("describe host memory", cudaPointerGetAttributes(&attributes, host));
    printf("runtime, host memory: type %d, device %d, host pointer %d\n", attributes.type, attributes.device,
           attributes.hostPointer != nullptr);
}

int main()
{
    int *device = nullptr;
    say("device 99", cudaSetDevice(99));
    cudaGetLastError();
    say("allocate", cudaMalloc(&device, 16));
    launch_facts(device);
    memory_facts(device);
    say("reset", cudaDeviceReset());
    say("after reset, free old memory", cudaFree(device));
    say("after reset, allocate", cudaMalloc(&device, 16));
    stop<<<1, 1>>>();
    say("trap", cudaDeviceSynchronize());
    say("after trap, last error", cudaGetLastError());
    say("after trap, last error again", cudaGetLastError());
    say("after trap, allocate", cudaMalloc(&device, 16));
}
