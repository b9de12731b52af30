/* How a process starts, forks and ends. */
#include "rig.h"

#include <sys/wait.h>
#include <unistd.h>

static void two_launches(void)
{
    start();
    CUdeviceptr out = new_buffer();
    launch(function("add"), COUNT, NULL, out, 1);
    launch(function("fill"), risky, NULL, out, 5);
    CUresult result = cuCtxSynchronize();
    fputs(result == CUDA_SUCCESS ? "synchronised\n" : "the kernel failed\n", stderr);
    if (result == CUDA_SUCCESS)
        expect_all(out, 5);
}

static void idle(void)
{
}

static void no_launch(void)
{
    start();
}

static void no_wait(void)
{
    start();
    launch(function("fill"), risky + 2, NULL, new_buffer(), 5);
}

static void own_status(void)
{
    two_launches();
    exit(3);
}

static void abrupt_exit(void)
{
    two_launches();
    _exit(0);
}

static void hang(void)
{
    start();
    CUdeviceptr out = new_buffer(), flag = new_buffer();
    CHECK(cuLaunchKernel(function("await"), 1, 1, 1, risky, 1, 1, 0, NULL, (void *[]){&out, &flag}, NULL));
    CHECK(cuCtxSynchronize());
}

static void run_crowded(void)
{
    static char rest[4088];
    CUdeviceptr out = new_buffer();
    unsigned value;
    CHECK(cuLaunchKernel(function("crowded"), 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&out, rest}, NULL));
    CHECK(cuMemcpyDtoH(&value, out, sizeof value));
    REQUIRE(value == 7);
}

static void crowded(void)
{
    start();
    run_crowded();
}

static void crowded_and_others(void)
{
    two_launches();
    run_crowded();
}

static void print_status_of(pid_t child)
{
    int status;
    REQUIRE(child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status));
    printf("child: %d\n", WEXITSTATUS(status));
}

static void fork_after_use(void)
{
    two_launches();
    pid_t child = fork();
    if (!child)
        exit(0);
    print_status_of(child);
    launch(function("add"), COUNT, NULL, new_buffer(), 1);
}

static void fork_before_use(void)
{
    EXPECT(CUDA_ERROR_NOT_INITIALIZED, cuCtxSynchronize());
    pid_t child = fork();
    if (!child) {
        two_launches();
        exit(0);
    }
    print_status_of(child);
}

static void run_child(void)
{
    start();
    launch(function("add"), COUNT, NULL, new_buffer(), 1);
    pid_t child = fork();
    if (!child) {
        execl("/proc/self/exe", "child", ptx_path, "two_launches", "bug", NULL);
        _exit(127);
    }
    print_status_of(child);
}

/* The kernel `heavy` is in the test's own PTX. */
static CUdeviceptr data_for_heavy(size_t threads)
{
    enum { NUMBERS = 64 };
    CUdeviceptr data;
    CHECK(cuMemAlloc(&data, threads * NUMBERS * sizeof(float)));
    CHECK(cuMemsetD32(data, 0, threads * NUMBERS));
    return data;
}

static void full_block(void)
{
    start();
    int most;
    CHECK(cuFuncGetAttribute(&most, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function("heavy")));
    REQUIRE(most == 1024);
    launch(function("heavy"), most, NULL, data_for_heavy(most), 0);
    CHECK(cuCtxSynchronize());
}

static void full_grid(void)
{
    enum { THREADS = 128 };
    start();
    int per_multiprocessor, multiprocessors;
    CUdeviceptr data = data_for_heavy(THREADS);
    CHECK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&per_multiprocessor, function("heavy"), THREADS, 0));
    CHECK(cuDeviceGetAttribute(&multiprocessors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 0));
    CHECK(cuLaunchCooperativeKernel(function("heavy"), per_multiprocessor * multiprocessors, 1, 1, THREADS, 1,
                                    1, 0, NULL, (void *[]){&data, &(unsigned){0}}));
    CHECK(cuCtxSynchronize());
}

int main(int argc, char **argv)
{
    static const struct scenario scenarios[] = {
        SCENARIO(two_launches),
        SCENARIO(idle),
        SCENARIO(no_launch),
        SCENARIO(no_wait),
        SCENARIO(own_status),
        SCENARIO(abrupt_exit),
        SCENARIO(hang),
        SCENARIO(crowded),
        SCENARIO(crowded_and_others),
        SCENARIO(fork_after_use),
        SCENARIO(fork_before_use),
        SCENARIO(run_child),
        SCENARIO(full_block),
        SCENARIO(full_grid),
    };
    return run_scenario(argc, argv, scenarios, COUNT_OF(scenarios));
}
