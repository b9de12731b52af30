// The tests rely on the line numbers in this file.
struct wide {
    double values[5];
};

__device__ inline float twice(const float *values, int i)
{
    return 2 * values[i];
}

extern "C" __global__ void first(float *out, const float *in, char bias, wide more)
{
    float value = twice(in, threadIdx.x);
    out[threadIdx.x] = value + bias + more.values[2];
}

extern "C" __global__ void second(float *out, const float *in)
{
    atomicAdd(out, 1.0f);
    out[threadIdx.x + 1] = twice(in, 7);
}
