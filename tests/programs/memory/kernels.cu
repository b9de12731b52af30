extern "C" __global__ void fill(unsigned *out, unsigned value)
{
    out[threadIdx.x] = value;
}

extern "C" __global__ void add(unsigned *out, unsigned value)
{
    out[threadIdx.x] += value;
}

extern "C" __global__ void fill_through(unsigned **table, unsigned value)
{
    table[0][threadIdx.x] = value;
}

extern "C" __global__ void fill_when_told(unsigned *volatile *table, unsigned value)
{
    unsigned *out;
    while (!(out = *table))
        __nanosleep(1000);
    out[threadIdx.x] = value;
}

extern "C" __global__ void poke(unsigned *out, int index)
{
    out[index] = 1;
}

extern "C" __global__ void await(volatile unsigned *flag, unsigned value)
{
    while (*flag != value)
        __nanosleep(1000);
}

/* The simulator needs PTX, so these stand in for kernels that have none: gpudbg cannot clone a kernel that
 * takes its own address. */
#define OPAQUE(name) asm volatile("{ .reg .u64 own_address; mov.u64 own_address, " name "; }")

extern "C" __global__ void opaque_poke(unsigned *out, int index)
{
    OPAQUE("opaque_poke");
    out[index] = 1;
}

extern "C" __global__ void opaque_fill(unsigned *out, unsigned value)
{
    OPAQUE("opaque_fill");
    out[threadIdx.x] = value;
}

extern "C" __global__ void opaque_fill_through(unsigned **table, unsigned value)
{
    OPAQUE("opaque_fill_through");
    table[0][threadIdx.x] = value;
}
