// CUB's radix sort and prefix sum: decoupled look-back, and much shared memory at data-dependent addresses.
// Parts: sort, scan.
#include "bench.cuh"

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>

// `algorithm` is called as CUB's are: first to ask how much scratch memory it needs.
template <class Algorithm> static void measure_cub(int repeats, const char *part, Algorithm algorithm)
{
    size_t bytes = 0;
    CHECK(algorithm(nullptr, bytes));
    char *scratch = allocate<char>(bytes);
    measure(repeats, [&] { CHECK(algorithm(scratch, bytes)); }, part);
    CHECK(cudaFree(scratch));
}

static void sort(bool full)
{
    const int n = (full ? 1 << 24 : 1 << 15) - 37;
    std::vector<unsigned> keys(n);
    unsigned sum = 0;
    for (int i = 0; i < n; i++)
        sum += keys[i] = mix(i);
    unsigned *in = upload(keys), *out = allocate<unsigned>(n);

    measure_cub(full ? 100 : 1, "sort", [&](void *scratch, size_t &bytes) {
        return cub::DeviceRadixSort::SortKeys(scratch, bytes, in, out, n);
    });

    keys = download(out, n);
    for (int i = 0; i < n; i++) {
        expect(i, i == 0 || keys[i - 1] <= keys[i], true, 0);
        sum -= keys[i];
    }
    expect(n, sum, 0, 0);
    CHECK(cudaFree(in));
    CHECK(cudaFree(out));
}

static void scan(bool full)
{
    const int n = (full ? 1 << 25 : 1 << 16) - 37;
    // Small whole numbers keep each sum exact, in whatever order it is added.
    std::vector<float> values(n);
    for (int i = 0; i < n; i++)
        values[i] = (int)(mix(i) % 5) - 2;
    float *in = upload(values), *out = allocate<float>(n);

    measure_cub(full ? 400 : 1, "scan", [&](void *scratch, size_t &bytes) {
        return cub::DeviceScan::InclusiveSum(scratch, bytes, in, out, n);
    });

    std::vector<float> sums = download(out, n);
    double sum = 0;
    for (int i = 0; i < n; i++)
        expect(i, sums[i], sum += values[i], 0);
    CHECK(cudaFree(in));
    CHECK(cudaFree(out));
}

int main(int argc, char **argv)
{
    const bool full = is_given("full", argc, argv);
    if (is_given("sort", argc, argv))
        sort(full);
    if (is_given("scan", argc, argv))
        scan(full);
    puts("ok");
    return 0;
}
