// The part of variables.cu that may be compiled separately.
__constant__ float weights[4] = {9, 9, 9, 9};
__device__ float *table_end = table + 32;

__device__ float twice(float value)
{
    return 2 * value;
}
