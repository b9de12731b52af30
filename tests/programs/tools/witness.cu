#include <gpudbg/tool_device.h>

struct sighting {
    uint32_t tag, thread;
    uint64_t value;
};

GPUDBG_DEVICE_FUNCTION void see64(gpudbg_channel *channel, uint32_t tag, uint64_t value)
{
    gpudbg_send(channel, sighting{tag, threadIdx.x, value});
}

GPUDBG_DEVICE_FUNCTION void see32(gpudbg_channel *channel, uint32_t tag, uint32_t value)
{
    see64(channel, tag, value);
}

GPUDBG_DEVICE_FUNCTION void see_word_at(gpudbg_channel *channel, uint32_t tag, const uint32_t *address)
{
    see64(channel, tag, *address);
}

GPUDBG_DEVICE_FUNCTION void flood(gpudbg_channel *channel, uint32_t tag, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        gpudbg_send(channel, sighting{tag, threadIdx.x, i});
}

GPUDBG_DEVICE_FUNCTION uint32_t same(uint32_t value)
{
    return value;
}
