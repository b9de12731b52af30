// The second file of the runtime test, which is built with -rdc=true.
__device__ int bias = 100;
static __device__ int own = 20;

__device__ int biased(int value)
{
    return value + bias + own++;
}
