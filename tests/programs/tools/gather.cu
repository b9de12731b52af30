// Prints its buffers' addresses and one result. With an argument, the last thread reads past the end.
#include <cstdio>

enum { COUNT = 96, STRIDE = 8 };

__device__ __noinline__ float halve(float x, int times)
{
    return times ? halve(x, times - 1) / 2 : x;
}

__global__ void gather(float *out, const float *in, float factor, int beyond)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float x = in[i * STRIDE + (i == COUNT - 1 ? beyond : 0)];
    float scaled = x * factor;
    out[i] = halve(scaled, blockIdx.x);
}

__global__ void sum_some(float *data)
{
    __shared__ float part[32];
    part[threadIdx.x] = 0;
    if (threadIdx.x % 3 == 0)
        part[threadIdx.x] = sqrtf(data[threadIdx.x]);
    __syncthreads();
    data[COUNT + threadIdx.x] = part[31 - threadIdx.x];
}

int main(int argc, char **)
{
    static float host[COUNT * STRIDE];
    float *in, *out;
    for (float &each : host)
        each = 3;
    cudaMalloc(&in, sizeof host);
    cudaMalloc(&out, COUNT * sizeof(float));
    cudaMemcpy(in, host, sizeof host, cudaMemcpyHostToDevice);
    gather<<<2, COUNT / 2>>>(out, in, 2, argc > 1 ? STRIDE : 0);
    sum_some<<<1, 32>>>(in);
    cudaError_t error = cudaMemcpy(host, out, COUNT * sizeof(float), cudaMemcpyDeviceToHost);
    printf("%llu %llu %g %g\n", (unsigned long long)in, (unsigned long long)out, host[4], host[5]);
    return error;
}
