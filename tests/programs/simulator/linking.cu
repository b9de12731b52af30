// Built as a program, or with -DLIBRARY as a library. The arguments are libraries to open and run.
#include <dlfcn.h>

#include <cstdio>

__device__ int increment = 1;

static __global__ void count_up(int *out)
{
    out[threadIdx.x] = threadIdx.x + increment; // BUG: out-of-bounds
}

// Ignores errors, as careless programs do.
static int sum_on_device(int threads)
{
    int *out, values[4] = {}, ten = 10;
    cudaMalloc(&out, sizeof values);
    cudaMemcpyToSymbol(increment, &ten, sizeof ten);
    count_up<<<1, threads>>>(out);
    cudaMemcpy(values, out, sizeof values, cudaMemcpyDeviceToHost);
    cudaFree(out);
    return values[0] + values[1] + values[2] + values[3];
}

#ifdef LIBRARY
extern "C" int run(int threads)
{
    return sum_on_device(threads);
}
#else
int main(int, char **argv)
{
    printf("%d\n", sum_on_device(4));
    while (*++argv) {
        void *library = dlopen(*argv, RTLD_NOW);
        if (!library)
            return puts(dlerror()), 1;
        auto run = (int (*)(int))dlsym(library, "run");
        printf("%d\n", run(4));
        dlclose(library);
    }
}
#endif
