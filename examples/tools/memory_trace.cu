#include "memory_trace.h"

#include <gpudbg/tool_device.h>

GPUDBG_DEVICE_FUNCTION void trace(unsigned runs, unsigned site, uint64_t address, gpudbg_channel *channel)
{
    unsigned active = __activemask(), lane;
    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    request whole = {site, __ballot_sync(active, runs && __isGlobal((void *)address))};
    for (int i = 0; i < WARP; i++)
        whole.addresses[i] = __shfl_sync(active, address, active >> i & 1 ? i : lane);
    if (lane == __ffs(whole.lanes) - 1)
        gpudbg_send(channel, whole);
    __syncwarp(active);
}
