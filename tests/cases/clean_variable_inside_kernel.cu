// A counter that is declared inside a function exists once, whichever kernel or clone of it runs.
// checks: bounds,nan,inf
#include <cstdio>

__device__ __noinline__ unsigned next_ticket()
{
    unsigned ticket;
    asm volatile("{ .global .u32 tickets = 100; atom.global.add.u32 %0, [tickets], 1; }" : "=r"(ticket));
    return ticket;
}

template <int SCALE> __global__ void draw(float *out)
{
    *out = next_ticket() * 0.5f * SCALE;
}

int main()
{
    float *out;
    cudaMallocManaged(&out, sizeof *out);
    for (int i = 0; i < 12; i++) {
        (i % 3 ? draw<2> : draw<4>)<<<1, 1>>>(out);
        if (cudaDeviceSynchronize() || *out != (100 + i) * (i % 3 ? 1 : 2))
            return printf("ticket %d is %g\n", i, *out);
    }
    return cudaFree(out);
}
