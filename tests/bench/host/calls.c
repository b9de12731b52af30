/* Times driver calls against idle_driver.c, with 100,000 allocations live.
 *
 * Usage: calls FRAMES, which is how many to add to the stack. For each kind of call it prints the name, the
 * median batch's CPU time in nanoseconds a call, and how many calls the driver got for each. */
#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { LIVE = 100000, BATCH = 1000, BATCHES = 101, BYTES = 256, WORKING_SET = 64 };

extern unsigned long idle_driver_calls;

static const char ptx[] =
    ".version 8.0\n.target sm_90\n.address_size 64\n"
    ".visible .entry add(.param .u64 a, .param .u64 b, .param .u64 c, .param .f32 s) {\n"
    ".reg .b64 %p<3>; .reg .f32 %f<3>;\n"
    "ld.param.u64 %p0, [a]; ld.param.u64 %p1, [b]; ld.param.u64 %p2, [c];\n"
    "ld.param.f32 %f0, [s]; ld.global.f32 %f1, [%p1]; ld.global.f32 %f2, [%p2];\n"
    "fma.rn.f32 %f0, %f0, %f1, %f2; st.global.f32 [%p0], %f0; ret; }\n";

static CUfunction add, closed;
static CUdeviceptr live[LIVE], passing[BATCH];

static void check(CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "a call failed with %d\n", result);
    exit(1);
}

static unsigned random_below(unsigned limit)
{
    static unsigned long long state;
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return (state >> 33) % limit;
}

static void launch_among(CUfunction kernel, unsigned buffers)
{
    float factor = 2;
    void *arguments[] = {NULL, NULL, NULL, &factor};
    for (int i = 0; i < 3; i++)
        arguments[i] = &live[(size_t)random_below(buffers) * (LIVE / buffers)];
    check(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL));
}

static void launch(int index)
{
    (void)index;
    launch_among(add, WORKING_SET);
}

static void launch_on_any(int index)
{
    (void)index;
    launch_among(add, LIVE);
}

static void launch_unchecked(int index)
{
    (void)index;
    launch_among(closed, WORKING_SET);
}

static void allocate(int index)
{
    check(cuMemAlloc(&passing[index], BYTES));
}

static void release(int index)
{
    check(cuMemFree(passing[index]));
}

static struct kind {
    const char *name;
    void (*call)(int index);
    double nanoseconds[BATCHES];
    unsigned long driver_calls;
} kinds[] = {
    {.name = "launch", .call = launch},
    {.name = "launch_on_any", .call = launch_on_any},
    {.name = "launch_unchecked", .call = launch_unchecked},
    {.name = "allocation", .call = allocate},
    {.name = "free", .call = release},
};
enum { KINDS = sizeof kinds / sizeof *kinds };

static double cpu_nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void time_batch(struct kind *kind, int batch)
{
    unsigned long calls = idle_driver_calls;
    double start = cpu_nanoseconds();
    for (int i = 0; i < BATCH; i++)
        kind->call(i);
    kind->nanoseconds[batch] = (cpu_nanoseconds() - start) / BATCH;
    kind->driver_calls = idle_driver_calls - calls;
}

__attribute__((noinline)) static void time_below(int frames) // NOLINT(misc-no-recursion)
{
    if (frames > 0)
        time_below(frames - 1);
    else
        for (int i = 0; i < BATCHES * KINDS; i++)
            time_batch(&kinds[i % KINDS], i / KINDS);
    /* No tail call. */
    __asm__ volatile("" ::: "memory");
}

static int compare(const void *left, const void *right)
{
    const double *a = left, *b = right;
    return (*a > *b) - (*a < *b);
}

int main(int argc, char **argv)
{
    CUcontext context;
    CUmodule module;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
    check(cuModuleLoadData(&module, ptx));
    check(cuModuleGetFunction(&add, module, "add"));
    /* The driver takes anything, and gpudbg finds no such kernel in this. */
    check(cuModuleLoadData(&module, ".version 8.0\n.target sm_90\n.address_size 64\n"));
    check(cuModuleGetFunction(&closed, module, "add"));
    for (int i = 0; i < LIVE; i++)
        check(cuMemAlloc(&live[i], BYTES));
    time_below(argc > 1 ? (int)strtol(argv[1], NULL, 10) : 0);
    for (struct kind *kind = kinds; kind < kinds + KINDS; kind++) {
        qsort(kind->nanoseconds, BATCHES, sizeof(double), compare);
        printf("%s %.0f %.1f\n", kind->name, kind->nanoseconds[BATCHES / 2],
               (double)kind->driver_calls / BATCH);
    }
    return 0;
}
