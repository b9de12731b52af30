/* Runs one block whose threads follow scripts. The arguments are the block's size, then for each thread in
 * turn its steps, as an action and an operand, ending in `0 0`. */
#include <cstdlib>
#include <vector>

enum action { END, SYNC_WARP, BALLOT, WHOLE_BARRIER, SYNC_PAIR, ARRIVE_PAIR };

__global__ void follow(unsigned *steps, const unsigned *starts)
{
    for (unsigned *step = steps + starts[threadIdx.x]; step[0] != END; step += 2) {
        if (step[0] == SYNC_WARP)
            __syncwarp(step[1]);
        else if (step[0] == BALLOT)
            step[1] = __ballot_sync(step[1], true);
        else if (step[0] == WHOLE_BARRIER)
            asm volatile("barrier.sync %0;" ::"r"(step[1]));
        else if (step[0] == SYNC_PAIR)
            asm volatile("barrier.sync %0, 64;" ::"r"(step[1]));
        else
            asm volatile("barrier.arrive %0, 64;" ::"r"(step[1]));
    }
}

static unsigned *upload(const std::vector<unsigned> &values)
{
    unsigned *copy;
    cudaMalloc(&copy, values.size() * sizeof *copy);
    cudaMemcpy(copy, values.data(), values.size() * sizeof *copy, cudaMemcpyHostToDevice);
    return copy;
}

int main(int argc, char **argv)
{
    std::vector<unsigned> steps, starts{0};
    for (int i = 2; i < argc; i++) {
        steps.push_back(strtoul(argv[i], nullptr, 10));
        if (i % 2 && steps[steps.size() - 2] == END)
            starts.push_back(steps.size());
    }
    follow<<<1, atoi(argv[1])>>>(upload(steps), upload(starts));
    return cudaDeviceSynchronize() != cudaSuccess;
}
