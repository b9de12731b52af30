/* For a tool's device code. Compile that with `nvcc -arch=compute_75 -rdc=true -ptx`. */
#ifndef GPUDBG_TOOL_DEVICE_H
#define GPUDBG_TOOL_DEVICE_H

#include <stdint.h>

/* In device memory. Its ring is in the host's: the number of records taken, then the slots, each of which
 * starts with its record's number plus one. */
typedef struct gpudbg_channel {
    unsigned long long sent;
    uint64_t ring;
    uint32_t slots, slot_words;
} gpudbg_channel;

#ifdef __CUDACC__

/* Defines a function that gpudbg_insert_call() can name. */
#define GPUDBG_DEVICE_FUNCTION extern "C" __device__ __noinline__

/* Sends a record of the tool's `record_size` to its `record` callback. None is lost: when the host is behind,
 * this waits. A thread's records arrive in order. */
template <class Record>
__device__ __forceinline__ void gpudbg_send(gpudbg_channel *channel, const Record &record)
{
    volatile uint64_t *ring = (volatile uint64_t *)channel->ring;
    uint64_t number = atomicAdd(&channel->sent, 1), words[(sizeof record + 7) / 8] = {};
    volatile uint64_t *slot = ring + 1 + (uint32_t)number % channel->slots * channel->slot_words;
    memcpy(words, &record, sizeof record);
    while (number - ring[0] >= channel->slots) {
    }
    for (uint32_t i = 0; i < sizeof words / 8 && i + 1 < channel->slot_words; i++)
        slot[1 + i] = words[i];
    __threadfence_system();
    slot[0] = number + 1;
}

#endif
#endif
