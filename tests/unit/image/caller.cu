extern __device__ int callee(int *value);

extern "C" __global__ void caller(int *value, short at)
{
    value[at] = callee(value);
}
