// Scales three vectors. The last one's length is not a multiple of the block size, and the kernel has no
// bounds test, so its last 24 threads write past the end. Unchecked, the program prints the right answers.
#include <cstdio>
#include <vector>

__global__ void scale(float *out, const float *in, float k, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
#ifdef FIXED
    if (i >= n)
        return;
#endif
    out[i] = in[i] * k; // BUG: oob
}

int main()
{
    const int capacity = 1024, block = 128;
    std::vector<float> host(capacity, 1.5f);
    float *in;
    cudaMalloc(&in, capacity * sizeof(float));
    cudaMemcpy(in, host.data(), capacity * sizeof(float), cudaMemcpyHostToDevice);

    for (int n : {512, 1024, 1000}) {
        float *out;
        cudaMalloc(&out, n * sizeof(float));
        scale<<<(n + block - 1) / block, block>>>(out, in, 2.0f, n);
        cudaMemcpy(host.data(), out, n * sizeof(float), cudaMemcpyDeviceToHost);
        cudaFree(out);
        if (cudaError_t error = cudaGetLastError()) {
            fprintf(stderr, "%s\n", cudaGetErrorString(error));
            return 1;
        }
        printf("out[%d] = %g\n", n - 1, host[n - 1]);
    }
    cudaFree(in);
}
