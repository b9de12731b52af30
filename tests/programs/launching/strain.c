/* Heavy loads, and a machine that runs out of things. */
#include "rig.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <unistd.h>

static void fill_and_check(void)
{
    CUdeviceptr out = new_buffer();
    launch(function("fill"), risky, NULL, out, 5);
    expect_all(out, 5);
}

static void one_launch(void)
{
    start();
    fill_and_check();
}

static void faulting_threads(void)
{
    enum { BLOCKS = 2048, TOO_MANY = 512 };
    start();
    CUdeviceptr out = new_buffer();
    CHECK(cuLaunchKernel(function("fill"), BLOCKS, 1, 1, COUNT + TOO_MANY, 1, 1, 0, NULL,
                         (void *[]){&out, &(unsigned){5}}, NULL));
    expect_all(out, 5);
}

static long resident_bytes(void)
{
    char line[100], *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    REQUIRE(file && fgets(line, sizeof line, file) && strtol(line, &rest, 10) && fclose(file) == 0);
    return strtol(rest, NULL, 10) * sysconf(_SC_PAGESIZE);
}

/* Prints how much the process grew during all but the first tenth of $LAUNCHES. */
static void many_launches(void)
{
    const char *launches = getenv("LAUNCHES");
    REQUIRE(launches);
    unsigned count = strtoul(launches, NULL, 10);
    start();
    CUdeviceptr out = new_buffer();
    CUfunction add = function("add");
    long before = 0;
    for (unsigned i = 1; i <= count; i++) {
        launch(add, i == count ? risky : COUNT, NULL, out, 1);
        if (i == count / 10)
            before = resident_bytes();
    }
    printf("%ld\n", resident_bytes() - before);
    expect_all(out, count);
}

static void many_allocations(void)
{
    enum { LIVE = 200000 };
    static CUdeviceptr buffers[LIVE];
    start();
    for (int i = 0; i < LIVE; i++)
        CHECK(cuMemAlloc(&buffers[i], BYTES));
    for (int i = 0; i < LIVE; i += LIVE / 100)
        launch(function("fill"), i == LIVE / 2 ? risky : COUNT, NULL, buffers[i], i);
    expect_all(buffers[LIVE / 2], LIVE / 2);
}

enum { WORKERS = 8, ROUNDS = 100 };
static pthread_barrier_t all_ready;

/* The first calls coincide, and an address that one thread frees comes back to another. */
static void *work(void *unused)
{
    CUcontext own;
    CUmodule loaded;
    CUfunction fill;
    pthread_barrier_wait(&all_ready);
    CHECK(cuInit(0));
    CHECK(cuDevicePrimaryCtxRetain(&own, 0));
    CHECK(cuCtxSetCurrent(own));
    CHECK(cuModuleLoad(&loaded, ptx_path));
    CHECK(cuModuleGetFunction(&fill, loaded, "fill"));
    CUstream stream = new_stream();
    for (unsigned round = 0; round < ROUNDS; round++) {
        CUdeviceptr out = new_buffer();
        launch(fill, risky, stream, out, round);
        CHECK(cuStreamSynchronize(stream));
        expect_all(out, round);
        CHECK(cuMemFree(out));
    }
    CHECK(cuModuleUnload(loaded));
    return unused;
}

static void host_threads(void)
{
    pthread_t workers[WORKERS];
    pthread_barrier_init(&all_ready, NULL, WORKERS);
    for (int i = 0; i < WORKERS; i++)
        REQUIRE(pthread_create(&workers[i], NULL, work, NULL) == 0);
    for (int i = 0; i < WORKERS; i++)
        pthread_join(workers[i], NULL);
}

/* No file can grow from here on, as on a disk that has filled. Trying also raises SIGXFSZ. */
static void full_disk(void)
{
    start();
    REQUIRE(setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}) == 0);
    fill_and_check();
}

/* Unlike permissions, this stops root too. */
static void folder_that_is_gone(void)
{
    char folder[] = "goneXXXXXX", path[4096];
    REQUIRE(mkdtemp(folder) && chdir(folder) == 0 && getcwd(path, sizeof path) && rmdir(path) == 0);
    one_launch();
}

/* Run with stderr closed, so that the file gets its number. */
static void file_in_place_of_stderr(void)
{
    int file = open("data", O_WRONLY | O_CREAT, 0600);
    REQUIRE(file == STDERR_FILENO && write(file, "data\n", 5) == 5);
    one_launch();
}

static void stderr_that_nobody_reads(void)
{
    int ends[2];
    REQUIRE(pipe(ends) == 0 && dup2(ends[1], STDERR_FILENO) >= 0 && close(ends[0]) == 0);
    one_launch();
}

/* Gives the largest block. */
static CUdeviceptr take_all_memory(void)
{
    CUdeviceptr largest = 0, taken;
    for (size_t size = (size_t)1 << 40; size; size /= 2)
        while (cuMemAlloc(&taken, size) == CUDA_SUCCESS)
            largest = largest ? largest : taken;
    return largest;
}

/* Launches once with no memory left, and once when there is some again. */
static void no_device_memory(void)
{
    start();
    CUdeviceptr out = new_buffer(), largest = take_all_memory();
    launch(function("fill"), COUNT, NULL, out, 7);
    expect_all(out, 7);
    CHECK(cuMemFree(largest));
    fill_and_check();
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(one_launch),
        SCENARIO(faulting_threads),
        SCENARIO(many_launches),
        SCENARIO(many_allocations),
        SCENARIO(host_threads),
        SCENARIO(full_disk),
        SCENARIO(folder_that_is_gone),
        SCENARIO(file_in_place_of_stderr),
        SCENARIO(stderr_that_nobody_reads),
        SCENARIO(no_device_memory),
    };
    return run_scenario(argc, argv, scenarios, COUNT_OF(scenarios));
}
