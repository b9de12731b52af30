#include <gpudbg/tool_device.h>

GPUDBG_DEVICE_FUNCTION unsigned multiply_wrongly(unsigned a, unsigned b, unsigned thread, unsigned flipped_bits)
{
    unsigned product = __float_as_uint(__uint_as_float(a) * __uint_as_float(b));
    return blockIdx.x * blockDim.x + threadIdx.x == thread ? product ^ flipped_bits : product;
}
