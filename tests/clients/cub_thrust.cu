// CUB and Thrust, chosen by the first argument. Each has a bug in a functor unless the second is --fixed.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <numeric>
#include <vector>

#include <cub/cub.cuh>
#include <thrust/device_vector.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/scan.h>
#include <thrust/sort.h>
#include <thrust/transform.h>

constexpr int N = 20000, TABLE = 100;

struct lookup {
    const int *table;
    int period;
    __host__ __device__ int operator()(int key) const { return table[key % period]; } // BUG: oob
};

using vector = thrust::device_vector<int>;

static int *raw(vector &values) { return thrust::raw_pointer_cast(values.data()); }

// Each CUB algorithm is called twice: for the size of its workspace, then for the result.
template <class Call> static void with_workspace(Call call)
{
    size_t size = 0;
    call(nullptr, size);
    thrust::device_vector<char> workspace(size);
    call(thrust::raw_pointer_cast(workspace.data()), size);
}

static vector with_cub(vector keys, lookup look)
{
    vector sorted(N), sums(N);
    with_workspace([&](void *workspace, size_t &size) {
        cub::DeviceRadixSort::SortKeys(workspace, size, raw(keys), raw(sorted), N);
    });
    auto values = thrust::make_transform_iterator(raw(sorted), look);
    with_workspace([&](void *workspace, size_t &size) {
        cub::DeviceScan::InclusiveSum(workspace, size, values, raw(sums), N);
    });
    return sums;
}

static vector with_thrust(vector keys, lookup look)
{
    thrust::sort(keys.begin(), keys.end());
    thrust::transform(keys.begin(), keys.end(), keys.begin(), look);
    thrust::inclusive_scan(keys.begin(), keys.end(), keys.begin());
    return keys;
}

int main(int argc, char **argv)
{
    std::vector<int> keys(N), table(TABLE), sums(N);
    for (int i = 0; i < N; i++)
        keys[i] = i * 7919 % 10007;
    std::iota(table.begin(), table.end(), 3);

    vector device_table(table);
    bool fixed = argc > 2 && !strcmp(argv[2], "--fixed");
    lookup look{raw(device_table), fixed ? TABLE : TABLE + 1};
    vector result = (argc > 1 && !strcmp(argv[1], "cub") ? with_cub : with_thrust)(keys, look);
    thrust::copy(result.begin(), result.end(), sums.begin());

    std::sort(keys.begin(), keys.end());
    for (int i = 0, sum = 0; i < N; i++)
        if (sums[i] != (sum += table[keys[i] % TABLE]))
            return printf("sum %d is %d, not %d\n", i, sums[i], sum), 1;
    puts("ok");
}
