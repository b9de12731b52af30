/* The assertions of gpudbg/device.h in a loop, on a product that is fused with its sum. */
#include <gpudbg/device.h>

extern "C" __global__ void gather(float *out, const float *in, const int *indices, int n, float scale)
{
    for (int i = threadIdx.x; i < n; i += blockDim.x) {
        int index = indices[i];
        GPUDBG_ASSERT_INDEX(index, n);
        GPUDBG_ASSERT_POSITIVE(scale);
        float old = out[i], product = in[index] * scale;
        GPUDBG_ASSERT_FINITE(product);
        out[i] = product + old;
    }
}
