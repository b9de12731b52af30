// Instantiates one of CUB's device algorithms, chosen with -D, for the sake of its PTX. It is never run.
#include <cstddef>

#define CALL(algorithm, ...)                                                        \
    void instantiate(void *scratch, size_t bytes, float *values, int *keys, int n) \
    {                                                                               \
        cub::algorithm(scratch, bytes, __VA_ARGS__);                                \
    }

struct Less {
    __device__ bool operator()(float a, float b) const { return a < b; }
};

struct Positive {
    __device__ bool operator()(float value) const { return value > 0; }
};

#if defined(ALGORITHM_reduce)
#include <cub/device/device_reduce.cuh>
CALL(DeviceReduce::Sum, values, values + n, n)
#elif defined(ALGORITHM_reduce_by_key)
#include <cub/device/device_reduce.cuh>
CALL(DeviceReduce::ReduceByKey, keys, keys + n, values, values + n, keys + 2 * n, cuda::std::plus<>{}, n)
#elif defined(ALGORITHM_segmented_reduce)
#include <cub/device/device_segmented_reduce.cuh>
CALL(DeviceSegmentedReduce::Max, values, values + n, n, keys, keys + 1)
#elif defined(ALGORITHM_scan)
#include <cub/device/device_scan.cuh>
CALL(DeviceScan::InclusiveSum, values, values + n, n)
#elif defined(ALGORITHM_select)
#include <cub/device/device_select.cuh>
CALL(DeviceSelect::If, values, values + n, keys, n, Positive{})
#elif defined(ALGORITHM_run_length)
#include <cub/device/device_run_length_encode.cuh>
CALL(DeviceRunLengthEncode::NonTrivialRuns, keys, keys + n, keys + 2 * n, keys + 3 * n, n)
#elif defined(ALGORITHM_histogram)
#include <cub/device/device_histogram.cuh>
CALL(DeviceHistogram::HistogramEven, values, keys, 65, 0.0f, 1.0f, n)
#elif defined(ALGORITHM_radix_sort)
#include <cub/device/device_radix_sort.cuh>
CALL(DeviceRadixSort::SortPairs, keys, keys + n, values, values + n, n)
#elif defined(ALGORITHM_merge_sort)
#include <cub/device/device_merge_sort.cuh>
CALL(DeviceMergeSort::SortKeys, values, n, Less{})
#elif defined(ALGORITHM_adjacent_difference)
#include <cub/device/device_adjacent_difference.cuh>
CALL(DeviceAdjacentDifference::SubtractLeftCopy, values, values + n, n)
#endif
