/* The algorithms of scripts/bench-simulator, as both CUDA and OpenCL C. scalar.c has them as plain loops.
 * `x` holds floats from 0 to 1 and `k` integers below 2^16. Blocks have 256 threads. */
#ifdef __CUDACC__
#define KERNEL(name) extern "C" __global__ void name(const float *x, const int *k, float *out, int n)
#define SHARED __shared__
#define BARRIER() __syncthreads()
#define THREAD ((int)threadIdx.x)
#define BLOCK ((int)blockIdx.x)
#define INCREMENT(place) atomicAdd(place, 1)
#else
#define KERNEL(name) kernel void name(global const float *x, global const int *k, global float *out, int n)
#define SHARED local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((int)get_local_id(0))
#define BLOCK ((int)get_group_id(0))
#define INCREMENT(place) atomic_inc(place)
#endif
#define ID (BLOCK * 256 + THREAD)

KERNEL(triad)
{
    if (ID < n)
        out[ID] = x[ID] + 3 * x[n + ID];
}

KERNEL(stencil)
{
    int i = ID, row = i / n, column = i % n;
    if (row > 0 && row < n - 1 && column > 0 && column < n - 1)
        out[i] = 0.2f * (x[i] + x[i - 1] + x[i + 1] + x[i - n] + x[i + n]);
}

KERNEL(naive_product)
{
    int row = ID / n, column = ID % n;
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[row * n + i] * x[(n + i) * n + column];
    out[ID] = sum;
}

KERNEL(tiled_product)
{
    SHARED float a[16][16], b[16][16];
    int across = THREAD % 16, down = THREAD / 16;
    int row = BLOCK / (n / 16) * 16 + down, column = BLOCK % (n / 16) * 16 + across;
    float sum = 0;
    for (int tile = 0; tile < n; tile += 16) {
        a[down][across] = x[row * n + tile + across];
        b[down][across] = x[(n + tile + down) * n + column];
        BARRIER();
        for (int i = 0; i < 16; i++)
            sum += a[down][i] * b[i][across];
        BARRIER();
    }
    out[row * n + column] = sum;
}

KERNEL(tree_sum)
{
    SHARED float sums[256];
    sums[THREAD] = x[ID];
    for (int step = 128; step > 0; step /= 2) {
        BARRIER();
        if (THREAD < step)
            sums[THREAD] += sums[THREAD + step];
    }
    if (THREAD == 0)
        out[BLOCK] = sums[0];
}

KERNEL(histogram)
{
    SHARED int counts[256];
    counts[THREAD] = 0;
    BARRIER();
    for (int i = 0; i < 16; i++)
        INCREMENT(&counts[k[(BLOCK * 16 + i) * 256 + THREAD] & 255]);
    BARRIER();
    out[ID] = counts[THREAD];
}

KERNEL(sparse_product)
{
    int start = ID * 16, end = start + 1 + (k[ID] & 15);
    float sum = 0;
    for (int i = start; i < end; i++)
        sum += x[i] * x[k[i]];
    out[ID] = sum;
}

KERNEL(softmax)
{
    float most = 0, sum = 0;
    for (int i = 0; i < 16; i++)
        most = fmax(most, x[i * n + ID]);
    for (int i = 0; i < 16; i++)
        sum += exp(x[i * n + ID] - most);
    for (int i = 0; i < 16; i++)
        out[i * n + ID] = exp(x[i * n + ID] - most) / sum;
}

KERNEL(mandelbrot)
{
    float across = ID % n * 3.0f / n - 2, down = ID / n * 2.0f / n - 1, a = 0, b = 0;
    int steps = 0;
    for (; steps < 64 && a * a + b * b < 4; steps++) {
        float next = a * a - b * b + across;
        b = 2 * a * b + down;
        a = next;
    }
    out[ID] = steps;
}
