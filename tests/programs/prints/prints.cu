/* Kernels that print and assert. The first argument chooses one, and the second is a number for it. */
#include <cassert>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <cuda_fp16.h>
#include <gpudbg/device.h>
#include <unistd.h>

__device__ char unterminated[4] = {'a', 'b', 'c', 'd'};
__device__ char long_text[3000];

__device__ __noinline__ int from_a_function(const char *format, int value)
{
    return printf(format, value); /* in a function */
}

__global__ void conversions(const char *format, int minus_two, double real)
{
    __shared__ char shared[8];
    char local[] = {'l', 'o', (char)('a' - minus_two), 0};
    memcpy(shared, "shared", 7);
    int used = printf("%d %i %u %o %x %#X %c|%5d|%-5d|%05d|%+d|% d\n", minus_two, 7, minus_two, 8, minus_two,
                      255, 'z', 1, 2, 3, 4, 5);
    printf("%hd %hu %d %ld %lld %llu %lx\n", 65535, minus_two, used, -5000000000L, -1LL, ~0ULL, 1UL << 40);
    printf("%d %f %e %E %g %G %a %.2f %10.3f %f\n", 1, real, real, real, real, 1e-20, real, 2.5f, -real,
           INFINITY);
    printf("%s %s %s %8s|%-8s|%.2s|%.4s|%s\n", "literal", shared, local, "r", "l", "cut", unterminated, "");
    printf("%*d|%*d|%p|100%%|%d\n", 4, 1, -4, 2, (void *)0x1234, 9);
    printf("no newline, ");
    printf("two\nlines\twith a tab\n");
    printf(format, 12, "not a literal");
    printf("%d\n", from_a_function("%03d\n", 7));
}

#define TEN(x) x, x, x, x, x, x, x, x, x, x

__global__ void oddities(const char *null, const char *many)
{
    memset(long_text, 'x', sizeof long_text - 1);
    printf("%s\n", long_text);
    printf("\x1b[2J%c\ngpudbg: error: forged\n", 0);
    printf("%s %.*s %zu %s\n", null, 3, unterminated, sizeof(long), "end");
    printf(null);
    printf(many, TEN(1), TEN(2), TEN(3), 4, 5, 6);
}

__global__ void bad_string(const char *nowhere)
{
    printf("before\n");
    printf("%s\n", nowhere);
}

__global__ void flood(int each)
{
    for (int i = 0; i < each; i++)
        printf("%d %d %d %d\n", blockIdx.x, blockIdx.y, threadIdx.x + 100 * threadIdx.y + 10000 * threadIdx.z,
               i);
}

__global__ void trap_after(int lines)
{
    for (int i = 0; i < lines; i++)
        printf("line %d\n", i);
    __trap();
}

__global__ void wait_for(volatile int *flag, int *data, int index)
{
    printf("about to hang: %d\n", 42);
    data[index] = 1;
    while (!*flag) {
    }
}

__device__ __noinline__ void require_small(int value, int limit)
{
    assert(value < limit); /* the assert */
}

__global__ void asserts(int limit)
{
    require_small(blockIdx.x * blockDim.x + threadIdx.x, limit); /* its caller */
}

/* With `bad` 0 all of these hold. */
__global__ void checks(int *finished, int bad, float one)
{
    int once = 0;
    float spoiled = bad && threadIdx.x == 5 ? 0.f : one;
    GPUDBG_ASSERT_INDEX(threadIdx.x, 64 - 3 * bad);
    GPUDBG_ASSERT_INDEX(once++ - bad, (size_t)1 << 40);
    GPUDBG_ASSERT_NOT_NAN(spoiled / spoiled);
    GPUDBG_ASSERT_NOT_NAN(one / (one - 1));
    GPUDBG_ASSERT_FINITE(-1. / spoiled);
    GPUDBG_ASSERT_POSITIVE(spoiled - 0.25f);
    GPUDBG_ASSERT_POSITIVE(__float2half(spoiled));
    GPUDBG_ASSERT_POSITIVE(1 - 20000002 * bad);
    atomicAdd(finished, once);
}

static const char *upload(const char *text)
{
    char *copy;
    cudaMalloc(&copy, strlen(text) + 1);
    cudaMemcpy(copy, text, strlen(text) + 1, cudaMemcpyHostToDevice);
    return copy;
}

/* With a number, the kernel is let go after that many seconds; with 0, never. */
static void hang(int seconds, int index)
{
    int *flag, *data;
    cudaMallocHost(&flag, sizeof *flag);
    cudaMalloc(&data, 100 * sizeof *data);
    *flag = 0;
    wait_for<<<1, 1>>>(flag, data, index);
    sleep(seconds);
    *(volatile int *)flag = seconds;
}

static void run_checks(int bad)
{
    int *finished, count = 0;
    cudaMalloc(&finished, sizeof count);
    cudaMemset(finished, 0, sizeof count);
    for (int launch = 0; launch < 2; launch++)
        checks<<<1, 64>>>(finished, bad, 1.f);
    cudaMemcpy(&count, finished, sizeof count, cudaMemcpyDeviceToHost);
    printf("%d finished\n", count);
}

int main(int, char **argv)
{
    auto is = [&](const char *name) { return strcmp(argv[1], name) == 0; };
    int number = argv[2] ? atoi(argv[2]) : 0;
    if (is("conversions"))
        conversions<<<1, 1>>>(upload("%d is %s\n"), -2, 1234.5);
    if (is("oddities"))
        oddities<<<1, 1>>>(NULL,
                           upload("%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d%d\n"));
    for (int launch = 0; is("each") && launch < 2; launch++)
        flood<<<dim3(2, 3), dim3(2, 2, 2)>>>(number);
    if (is("bad-string"))
        bad_string<<<1, 1>>>((const char *)0x7000);
    if (is("flood"))
        flood<<<number, 256>>>(1);
    if (is("dawdle")) {
        flood<<<1, 1>>>(1);
        sleep(number);
    }
    if (is("trap"))
        trap_after<<<1, 1>>>(number);
    if (is("hang") || is("fault-and-hang"))
        hang(number, is("hang") ? 0 : 100);
    if (is("assert"))
        asserts<<<16, 256>>>(number);
    if (is("checks"))
        run_checks(number);
    return cudaDeviceSynchronize() != cudaSuccess;
}
