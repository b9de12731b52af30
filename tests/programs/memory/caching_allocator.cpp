// Stands in for PyTorch's libc10_cuda.so; or, with PROFILER, for libc10.so. The C++ compiler, and not the
// test, decides the function's symbol and how its arguments travel.
#include <stddef.h>
#include <stdint.h>

namespace c10
{
struct Device {
    Device(int8_t type, int8_t index) : type(type), index(index)
    {
    }
    int8_t type, index;
};

void reportMemoryUsageToProfiler(void *block, int64_t change, size_t allocated, size_t reserved,
                                 Device device);
} // namespace c10

#ifdef PROFILER
static long total;

void c10::reportMemoryUsageToProfiler(void *, int64_t change, size_t allocated, size_t reserved,
                                      Device device)
{
    if (allocated == 1 && reserved == 2 && device.index == 3)
        total += change;
}

extern "C" long profiled()
{
    return total;
}
#else
extern "C" void report(void *block, long change, bool is_cuda)
{
    c10::reportMemoryUsageToProfiler(block, change, 1, 2, c10::Device(is_cuda, 3));
}
#endif
