// Bugs that only show when something is done again and again. The argument chooses one.
#include "planted.cuh"

#include <cstring>

__global__ void search(int *out, const int *keys, int key)
{
    int i = 0;
    while (keys[i] != key)
        i++;
    *out = i;
}

__global__ void late(float *out, const float *in, float shift)
{
    float root = sqrtf(in[threadIdx.x] - shift);
    out[threadIdx.x] = root;
}

int main(int, char **arguments)
{
    int *out = counting<int>(WORDS);
    float *in = counting<float>(WARP);
    if (!strcmp(arguments[1], "search"))
        search<<<1, 1>>>(out, counting<int>(WARP), -1);
    for (int step = 0; step < 10 && !strcmp(arguments[1], "late"); step++) {
        late<<<1, WARP>>>((float *)out, in, step > 6);
        CHECK(cudaDeviceSynchronize());
    }
    show("out", out);
}
