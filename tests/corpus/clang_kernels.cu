// For clang's PTX. It needs no CUDA headers, since clang lags behind them.
#define __global__ __attribute__((global))
#define __device__ __attribute__((device))
#define __shared__ __attribute__((shared))
#define __constant__ __attribute__((constant))

extern "C" __device__ int vprintf(const char *, void *);

struct Shape {
    __device__ virtual float area(float) const { return 0; }
};

struct Square : Shape {
    float side;
    __device__ float area(float scale) const override { return side * side * scale; }
};

struct Matrix {
    double cells[3][3];
    char tag;
};

__constant__ float weights[4] = {1, 2.5f, -0.0f, __builtin_inff()};
__device__ int counter;
__device__ int *root = &counter;
__device__ const char *names[] = {"première", "second"};
extern __shared__ float dynamic[];

__device__ __attribute__((noinline)) Matrix transposed(Matrix m)
{
    for (int i = 0; i < 3; i++)
        for (int j = 0; j < i; j++)
            m.cells[i][j] = m.cells[j][i];
    return m;
}

__device__ int depth(const int *parents, int node)
{
    return node < 0 ? 0 : 1 + depth(parents, parents[node]) * depth(parents, node - 1);
}

__global__ void reduce(const float *__restrict__ in, float *out, int n)
{
    __shared__ float tile[128];
    unsigned t = __nvvm_read_ptx_sreg_tid_x();
    float sum = 0;
    for (int i = t; i < n; i += 128)
        sum += in[i] * weights[i % 4] + dynamic[i];
    tile[t] = sum;
    __syncthreads();
    __nvvm_atom_add_gen_f(out, tile[127 - t]);
}

__global__ void mixed(Matrix m, Matrix *out, Shape **shapes, int *parents, __int128 *wide)
{
    Square square;
    square.side = m.cells[0][0];
    shapes[0] = &square;
    *out = transposed(m);
    int count = depth(parents, *root) + shapes[parents[0]]->area(2);
    wide[count] *= wide[0];
    vprintf(names[count % 2], &count);
}
