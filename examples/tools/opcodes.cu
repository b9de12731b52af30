#include <gpudbg/tool_device.h>

GPUDBG_DEVICE_FUNCTION void count(unsigned runs, unsigned long long *counts, unsigned opcode)
{
    if (runs)
        atomicAdd(&counts[opcode], 1);
}
