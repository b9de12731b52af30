#include <gpudbg/tool_device.h>

// Once for each group of a warp's threads that gets here together.
GPUDBG_DEVICE_FUNCTION void count(unsigned long long *total)
{
    unsigned lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    if (lane == __ffs(__activemask()) - 1)
        atomicAdd(total, 1);
}
