// Allocates, frees and reads at random from a seed, and prints each step for a model to judge.
// Every byte of memory is 1, so a read gives 0 only if it was skipped.
#include "planted.cuh"

#include <random>

template <class T> __device__ int read(const char *from)
{
    T value = *(const volatile T *)from;
    return value != 0;
}

__device__ int read_as(int width, const char *from)
{
    return width == 1 ? read<char>(from) : width == 4 ? read<int>(from) : read<long long>(from);
}

extern "C" __global__ void by_argument(int *out, const char *buffer, const char *const *, long offset, int width)
{
    *out = read_as(width, buffer + offset);
}

extern "C" __global__ void by_table(int *out, const char *, const char *const *table, long offset, int width)
{
    *out = read_as(width, *table + offset);
}

struct Buffer {
    char *base;
    long size;
    bool is_live;
};

int main(int, char **arguments)
{
    std::mt19937 random(atoi(arguments[1]));
    auto below = [&](long limit) { return long(random() % limit); };
    std::vector<Buffer> buffers;
    int *out = fresh<int>(1), got;
    char **table = fresh<char *>(1);
    for (int step = 0; step < 400; step++) {
        if (buffers.size() < 2 || below(8) == 0) {
            long size = 1 + below(below(2) ? 40 : 5000);
            buffers.push_back({fresh<char>(size), size, true});
            CHECK(cudaMemset(buffers.back().base, 1, size));
            printf("allocate %ld %ld\n", (long)buffers.back().base, size);
        }
        Buffer &buffer = buffers[below(buffers.size())], &other = buffers[below(buffers.size())];
        if (buffer.is_live && below(20) == 0) {
            CHECK(cudaFree(buffer.base));
            buffer.is_live = false;
            printf("free %ld\n", (long)buffer.base);
        }
        int widths[] = {1, 4, 8}, width = widths[below(3)], is_by_table = below(2);
        long offsets[] = {below(buffer.size), buffer.size - 12 + below(24), -below(16), other.base - buffer.base};
        long offset = buffer.is_live ? offsets[below(4)] : 0;
        if (below(8))
            offset &= -width;
        CHECK(cudaMemcpy(table, &buffer.base, sizeof(char *), cudaMemcpyHostToDevice));
        (is_by_table ? by_table : by_argument)<<<1, 1>>>(out, buffer.base, table, offset, width);
        CHECK(cudaMemcpy(&got, out, sizeof got, cudaMemcpyDeviceToHost));
        printf("%s %ld %ld %d %d\n", is_by_table ? "by_table" : "by_argument", (long)buffer.base, offset, width, got);
    }
}
