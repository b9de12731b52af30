extern __device__ int callee(int *value);

extern "C" __global__ void caller(int *value)
{
    value[1] = callee(value);
}
