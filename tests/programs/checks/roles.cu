// A warp-specialised kernel: a producer and two consumers, each role with its own budget of registers.
#include "planted.cuh"

constexpr int GROUP = 128, STEPS = 4;

__device__ void wait_for(unsigned barrier, int parity)
{
    asm volatile("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }" ::"r"(barrier), "r"(parity) : "memory");
}

__device__ void arrive_at(unsigned barrier)
{
    asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(barrier) : "memory");
}

__device__ __noinline__ void keep(float *out, float sum, int bug)
{
    out[WORDS - 3 * GROUP + threadIdx.x + bug] = sum; // the bad write
}

__global__ void __launch_bounds__(3 * GROUP, 1) roles(float *out, const float *in, int steps, int bug)
{
    __shared__ float stage[GROUP];
    __shared__ unsigned long long barriers[2];
    unsigned full = __cvta_generic_to_shared(barriers), empty = full + sizeof *barriers;
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(full), "n"(GROUP));
        asm volatile("mbarrier.init.shared.b64 [%0], %1;" ::"r"(empty), "n"(2 * GROUP));
    }
    __syncthreads();
    if (threadIdx.x < GROUP) {
        asm volatile("setmaxnreg.dec.sync.aligned.u32 24;");
#pragma unroll 1
        for (int i = 0; i < steps; i++) {
            wait_for(empty, ~i & 1);
            stage[threadIdx.x] = in[i * GROUP + threadIdx.x + bug]; // the bad read
            arrive_at(full);
        }
    } else {
        asm volatile("setmaxnreg.inc.sync.aligned.u32 240;");
        float sum = 0;
#pragma unroll 1
        for (int i = 0; i < steps; i++) {
            wait_for(full, i & 1);
            sum += stage[threadIdx.x % GROUP];
            arrive_at(empty);
        }
        keep(out, sum, bug);
    }
}

int main(int, char **arguments)
{
    float *out = counting<float>(WORDS);
    roles<<<1, 3 * GROUP>>>(out, counting<float>(STEPS * GROUP), STEPS, atoi(arguments[1]));
    show("roles", out);
}
