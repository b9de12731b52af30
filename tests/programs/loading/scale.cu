// out[i] = 3 * in[i], with no test of i. -DVARIABLE keeps the 3 in a variable, and -DLINKED leaves the
// store to store.cu.
#ifdef VARIABLE
__device__ float factor = 3;
#else
constexpr float factor = 3;
#endif

#ifdef LINKED
__device__ void store(float *out, int i, float value);
#else
__device__ __forceinline__ void store(float *out, int i, float value)
{
    out[i] = value; // the store
}
#endif

// store.cu has another function of this name.
static __device__ __noinline__ float adjusted(float value)
{
    return value * factor;
}

extern "C" __global__ void k(const float *in, float *out)
{
    store(out, threadIdx.x, adjusted(in[threadIdx.x])); // the call
}
