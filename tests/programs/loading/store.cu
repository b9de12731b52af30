// scale.cu has another function of this name.
static __device__ __noinline__ float adjusted(float value)
{
    return fabsf(value);
}

__device__ void store(float *out, int i, float value)
{
    out[i] = adjusted(value); // the store
}
