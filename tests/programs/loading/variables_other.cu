extern __device__ float table[32];

#include "variables_other.cuh"
