// Its module has a variable, so it is replaced whole when it is loaded.
#include <gpudbg/gpudbg.h>

#include <cstdio>

__device__ int total;

__global__ void add(int *out)
{
    out[threadIdx.x] = atomicAdd(&total, 1); // add's store
}

int main(int, char **argv)
{
    int *out, sum = 0;
    cudaMalloc(&out, 32 * sizeof(int));
    add<<<1, 32>>>(out);
    gpudbg_disable_point(1);
    add<<<1, 32>>>(out);
    gpudbg_enable_point(1);
    gpudbg_add_breakpoint(argv[1], NULL);
    gpudbg_add_watchpoint(out, sizeof(int), GPUDBG_WATCH_WRITES, NULL, NULL);
    add<<<1, 32>>>(out);
    cudaMemcpyFromSymbol(&sum, total, sizeof sum);
    printf("%d\n", sum);
}
