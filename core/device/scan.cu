/* The buffer inspector's kernels. Each runs in blocks of SCAN_THREADS. */
#include "scan.h"

#define KERNEL extern "C" __global__ __launch_bounds__(SCAN_THREADS) void
#define EACH_ELEMENT(index, request)                                                        \
    for (uint64_t index = blockIdx.x * SCAN_THREADS + threadIdx.x; index < (request).count; \
         index += gridDim.x * SCAN_THREADS)

enum { WARP = 32, WARPS = SCAN_THREADS / WARP, SUMS_WORDS = sizeof(scan_sums) / sizeof(uint64_t) };

/* Lane 0 ends with the sums of the first `lanes`. */
SCAN_PART void merge_lanes(scan_sums *sums, unsigned lanes)
{
#pragma unroll 1
    for (unsigned distance = lanes / 2; distance; distance /= 2) {
        unsigned long long words[SUMS_WORDS];
        memcpy(words, sums, sizeof words);
#pragma unroll
        for (unsigned long long &word : words)
            word = __shfl_xor_sync(~0U, word, distance);
        scan_sums other;
        memcpy(&other, words, sizeof other);
        sums_merge(sums, &other);
    }
}

/* Thread 0 ends with the block's. Only the first `threads` have any. */
SCAN_PART void merge_threads(scan_sums *sums, uint64_t threads)
{
    __shared__ scan_sums of_warp[WARPS];
    if (threadIdx.x / WARP * WARP < threads)
        merge_lanes(sums, WARP);
    if (threadIdx.x % WARP == 0)
        of_warp[threadIdx.x / WARP] = *sums;
    __syncthreads();
    if (threadIdx.x >= WARP)
        return;
    *sums = of_warp[threadIdx.x % WARPS];
    merge_lanes(sums, WARPS);
}

SCAN_PART void publish(const scan_sums *sums, uint64_t address)
{
    scan_result *result = (scan_result *)address;
    result->sums = *sums;
    __threadfence_system();
    *(volatile uint32_t *)&result->is_ready = 1;
}

KERNEL gpudbg_mark(scan_request request)
{
    EACH_ELEMENT(index, request)
    {
        uint64_t bits = element_at(request.base, index, request.format.bytes);
        ((uint8_t *)request.marks)[index] = element_mark(bits, request.format);
    }
}

KERNEL gpudbg_scan(scan_request request)
{
    scan_sums sums = {};
    EACH_ELEMENT(index, request)
    {
        uint32_t before = request.marks ? ((const uint8_t *)request.marks)[index] : (uint32_t)MARK_FINITE;
        sums_add(&sums, element_at(request.base, index, request.format.bytes), index, before, request.format);
    }
    moments_close(&sums.moments);
    merge_threads(&sums, request.count);
    if (threadIdx.x == 0 && request.partials)
        ((scan_sums *)request.partials)[blockIdx.x] = sums;
    else if (threadIdx.x == 0)
        publish(&sums, request.result);
}

/* One block, after a scan by several. */
KERNEL gpudbg_merge(scan_request request)
{
    scan_sums sums = {};
    for (uint32_t block = threadIdx.x; block < request.blocks; block += SCAN_THREADS)
        sums_merge(&sums, (const scan_sums *)request.partials + block);
    merge_threads(&sums, request.blocks);
    if (threadIdx.x == 0)
        publish(&sums, request.result);
}
