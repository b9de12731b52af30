// Expressions that ptxas fuses, with accesses and stores in among them.
#define KERNEL(name, type) extern "C" __global__ void name(type *out, const type *a, const type *b, const type *c, const type *d)

KERNEL(product_less, float)
{
    int t = threadIdx.x;
    out[t] = a[t] * b[t] - c[t];
}

KERNEL(determinant, float)
{
    int t = threadIdx.x;
    out[t] = a[t] * d[t] - b[t] * c[t];
}

KERNEL(wide_determinant, double)
{
    int t = threadIdx.x;
    out[t] = a[t] * d[t] - b[t] * c[t];
}

// The second address is not known until the first load is done, so a check comes between.
KERNEL(load_between, float)
{
    int t = threadIdx.x;
    float product = a[t] * b[t];
    asm volatile("" : "+f"(product));
    out[t] = product - c[__float_as_int(d[t])];
}

KERNEL(store_between, float)
{
    int t = threadIdx.x;
    float left = a[t] * d[t], right = b[t] * c[t];
    asm volatile("" : "+f"(left), "+f"(right));
    out[t + 32] = a[t] + 1;
    out[t] = left - right + c[(int)out[64]];
}
