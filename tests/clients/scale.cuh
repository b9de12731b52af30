// The kernel that the clients of CUDA C++ share. Its last block has threads past the end of `out`.
extern "C" __global__ void scale(float *out, const float *in, int n)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = i < n ? in[i] : 0;
#ifdef FIXED
    if (i < n)
#endif
        out[i] = 2 * value; // BUG: oob
}
