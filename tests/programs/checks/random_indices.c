/* Launches the kernel that test_random_indices.py writes, and prints each thread's sum. */
#include "../launching/rig.h"

static void run(void)
{
    start();
    CUdeviceptr out = new_buffer(), small, large;
    CHECK(cuMemAlloc(&small, BYTES));
    CHECK(cuMemAlloc(&large, 8 * (size_t)BYTES));
    CHECK(cuLaunchKernel(function("indexed"), 1, 1, 1, COUNT, 1, 1, 0, NULL, (void *[]){&out, &small, &large},
                         NULL));
    unsigned sums[COUNT];
    CHECK(cuMemcpyDtoH(sums, out, BYTES));
    for (int i = 0; i < COUNT; i++)
        printf("%u\n", sums[i]);
}

int main(int argc, char **argv)
{
    return run_scenario(argc, argv, &(struct scenario)SCENARIO(run), 1);
}
