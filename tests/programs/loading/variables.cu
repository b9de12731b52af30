// Every kind of module variable, used from both sides. The argument is how many threads write to `table`.
// With -rdc=true and -DLINKED, variables_other.cu defines some of them.
#include <cstdio>
#include <cstdlib>

using Operation = float (*)(float);

__device__ float table[32];

#ifdef LINKED
extern __constant__ float weights[4];
extern __device__ float *table_end;
__device__ float twice(float value);
#else
#include "variables_other.cuh"
#endif

__managed__ int visits = 100;
__device__ Operation chosen = twice;
static __device__ int private_count = 5;

__global__ void fill()
{
    table[threadIdx.x] = weights[threadIdx.x % 4] + private_count; // the store
    atomicAdd(&visits, 1);
}

__global__ void last(float *out)
{
    out[0] = table_end[-1];
    private_count++;
}

// It names no variable, so its clone is in a module of its own.
__global__ void through(float *values)
{
    values[threadIdx.x] += 1;
}

__global__ void apply(Operation operation, float *out)
{
    out[1] = operation(out[0]) + (operation == twice);
}

static void check(cudaError_t error)
{
    if (error) {
        printf("%s\n", cudaGetErrorName(error));
        exit(3);
    }
}

int main(int, char **arguments)
{
    const float new_weights[4] = {1, 2, 3, 4};
    float *out, *address, results[2], first;
    int count;
    Operation operation;
    // Before any launch, so that a lazy runtime loads the module for a variable's sake.
    visits += 10;
    check(cudaMemcpyToSymbol(weights, new_weights, sizeof new_weights));
    check(cudaGetSymbolAddress((void **)&address, table));
    check(cudaMemcpyFromSymbol(&operation, chosen, sizeof operation));
    check(cudaMalloc(&out, sizeof results));
    fill<<<1, atoi(arguments[1])>>>();
    through<<<1, 32>>>(address);
    last<<<1, 1>>>(out);
    apply<<<1, 1>>>(operation, out);
    check(cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost));
    check(cudaMemcpyFromSymbol(&first, table, sizeof first));
    check(cudaMemcpyFromSymbol(&count, private_count, sizeof count));
    printf("%g %g %g %d %d\n", first, results[0], results[1], count, visits);
}
