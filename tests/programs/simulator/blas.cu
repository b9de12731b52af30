// cuBLAS against plain loops. The argument chooses a scenario, which prints "ok" if all of it is right.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_fp8.h>

#include <cmath>
#include <complex>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <vector>

#define EXPECT(condition) \
    ((condition) ? (void)0 : (printf("line %d: %s\n", __LINE__, #condition), exit(1)))
#define OK(call) EXPECT((call) == 0)

using number = std::complex<double>;
static cublasHandle_t handle;
static const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T, H = CUBLAS_OP_C;

template <typename E> number get(E e) { return (double)(float)e; }
number get(double e) { return e; }
number get(cuComplex e) { return {e.x, e.y}; }
number get(cuDoubleComplex e) { return {e.x, e.y}; }
template <typename E> void set(E &e, number n) { e = (E)(float)n.real(); }
void set(cuComplex &e, number n) { e = {(float)n.real(), (float)n.imag()}; }
void set(cuDoubleComplex &e, number n) { e = {n.real(), n.imag()}; }

// Small whole numbers, so that products are exact in every type.
template <typename E> E *random_array(size_t count)
{
    E *array;
    OK(cudaMallocManaged(&array, (count + 1) * sizeof(E)));
    for (size_t i = 0; i < count; i++)
        set(array[i], {rand() % 7 - 3., rand() % 7 - 3.});
    return array;
}

template <typename E> std::vector<number> values(const E *array, size_t count)
{
    OK(cudaDeviceSynchronize());
    std::vector<number> result(count);
    for (size_t i = 0; i < count; i++)
        result[i] = get(array[i]);
    return result;
}

template <typename E> number at(const E *a, int ld, cublasOperation_t op, int row, int column)
{
    number value = get(op == N ? a[row + column * ld] : a[column + row * ld]);
    return op == H ? conj(value) : value;
}

static bool near(number a, number b, double tolerance = 1e-5)
{
    return abs(a - b) <= tolerance * (1 + abs(b));
}

// All of C is compared, so that a write between its columns shows.
template <typename In, typename Out, typename Scale>
void try_gemms(cudaDataType in, cudaDataType out, cublasComputeType_t compute, int operations = 3)
{
    for (int trial = 0; trial < 18; trial++) {
        int m = 1 + rand() % 8, n = trial == 4 ? 300 : 1 + rand() % 8, k = 1 + rand() % 8, batch = 1 + trial % 3;
        auto ta = cublasOperation_t(rand() % operations), tb = cublasOperation_t(rand() % operations);
        int ld = 304, stride = ld * (n > 8 ? n : 8);
        In *a = random_array<In>(batch * stride), *b = random_array<In>(batch * stride);
        Out *c = random_array<Out>(batch * stride);
        Scale *scalars = random_array<Scale>(2);
        auto wanted = values(c, batch * stride);
        void **pointers;
        OK(cudaMallocManaged(&pointers, 9 * sizeof *pointers));
        for (int s = 0, o = 0; s < batch; s++, o += stride) {
            pointers[s] = a + o, pointers[3 + s] = b + o, pointers[6 + s] = c + o;
            for (int i = 0; i < m * n; i++) {
                number sum = 0, &result = wanted[o + i % m + i / m * ld];
                for (int j = 0; j < k; j++)
                    sum += at(a + o, ld, ta, i % m, j) * at(b + o, ld, tb, j, i / m);
                result = get(scalars[0]) * sum + get(scalars[1]) * result;
            }
        }
        OK(cublasSetPointerMode(handle, cublasPointerMode_t(trial % 2)));
        if (batch == 1)
            OK(cublasGemmEx(handle, ta, tb, m, n, k, scalars, a, in, ld, b, in, ld, scalars + 1, c, out, ld,
                            compute, CUBLAS_GEMM_DEFAULT));
        else if (batch == 2)
            OK(cublasGemmBatchedEx(handle, ta, tb, m, n, k, scalars, pointers, in, ld, pointers + 3, in, ld,
                                   scalars + 1, pointers + 6, out, ld, batch, compute, CUBLAS_GEMM_DEFAULT));
        else
            OK(cublasGemmStridedBatchedEx_64(handle, ta, tb, m, n, k, scalars, a, in, ld, stride, b, in, ld,
                                             stride, scalars + 1, c, out, ld, stride, batch, compute,
                                             CUBLAS_GEMM_DEFAULT));
        EXPECT(values(c, batch * stride) == wanted);
    }
}

static void gemm()
{
    try_gemms<float, float, float>(CUDA_R_32F, CUDA_R_32F, CUBLAS_COMPUTE_32F_FAST_TF32);
    try_gemms<double, double, double>(CUDA_R_64F, CUDA_R_64F, CUBLAS_COMPUTE_64F);
    try_gemms<cuComplex, cuComplex, cuComplex>(CUDA_C_32F, CUDA_C_32F, CUBLAS_COMPUTE_32F);
    try_gemms<double2, double2, double2>(CUDA_C_64F, CUDA_C_64F, CUBLAS_COMPUTE_64F);
    try_gemms<half, half, half>(CUDA_R_16F, CUDA_R_16F, CUBLAS_COMPUTE_16F);
    try_gemms<half, float, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
    try_gemms<nv_bfloat16, nv_bfloat16, float>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
    try_gemms<int8_t, int, int>(CUDA_R_8I, CUDA_R_32I, CUBLAS_COMPUTE_32I, 2);

    // What has a factor of 0 is not read.
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_HOST));
    float *x = random_array<float>(3), zero = 0, two = 2;
    x[0] = 3, x[1] = NAN, x[2] = INFINITY;
    OK(cublasSgemm(handle, N, N, 1, 1, 1, &two, x, 1, x, 1, &zero, x + 1, 1));
    EXPECT(values(x, 2)[1] == 18.);
    OK(cublasSgemm(handle, N, N, 1, 1, 1, &zero, x + 2, 1, x + 2, 1, &two, x + 1, 1));
    EXPECT(values(x, 2)[1] == 36.);
    OK(cublasSgemm(handle, N, N, 1, 1, 1, &two, x + 2, 1, x, 1, &two, x + 1, 1));
    EXPECT(values(x, 2)[1] == (double)INFINITY);
}

static void level2()
{
    enum { M = 5, K = 3, LD = 6 };
    cuComplex *a = random_array<cuComplex>(LD * LD), *x = random_array<cuComplex>(12);
    cuComplex *y = random_array<cuComplex>(12), *c = random_array<cuComplex>(LD * K), alpha{2, -1}, beta{0, 1};
    for (cublasOperation_t op : {N, T, H}) {
        int rows = op == N ? M : K, depth = op == N ? K : M;
        auto wanted = values(y, 12);
        for (int i = 0; i < rows; i++) {
            wanted[2 * i] *= get(beta);
            for (int j = 0; j < depth; j++)
                wanted[2 * i] += get(alpha) * at(a, LD, op, i, j) * get(x[2 * (depth - 1 - j)]);
        }
        OK(cublasCgemv(handle, op, M, K, &alpha, a, LD, x, -2, &beta, y, 2));
        EXPECT(values(y, 12) == wanted);
    }
    auto wanted = values(c, LD * K);
    for (int i = 0; i < M; i++)
        for (int j = 0; j < K; j++)
            wanted[i + j * LD] = get(alpha) * at(a, LD, H, i, j) + get(beta) * wanted[i + j * LD] +
                                 get(alpha) * get(x[i]) * conj(get(x[2 * j]));
    OK(cublasCgeam(handle, H, N, M, K, &alpha, a, LD, &beta, c, LD, c, LD));
    OK(cublasCgerc(handle, M, K, &alpha, x, 1, x, 2, c, LD));
    EXPECT(values(c, LD * K) == wanted);
}

static void level1()
{
    using list = std::vector<number>;
    float *x = random_array<float>(4), *y = random_array<float>(4), *on_device = random_array<float>(1);
    float two = 2, result, first[] = {3, -4, 0, 4}, second[] = {1, 2, 3, 4}, back[4] = {};
    int index;
    OK(cublasSetVector(4, sizeof(float), first, 1, x, 1));
    OK(cublasSetMatrix(2, 2, sizeof(float), second, 2, y, 2));
    OK(cublasSdot(handle, 4, x, 1, y, -1, &result));
    EXPECT(result == 4);
    OK(cublasSdot(handle, 0, x, 1, y, 1, &result));
    EXPECT(result == 0);
    OK(cublasSnrm2(handle, 2, x, 1, &result));
    EXPECT(result == 5);
    OK(cublasSasum(handle, 2, x + 1, 2, &result));
    EXPECT(result == 8);
    OK(cublasIsamax(handle, 4, x, 1, &index));
    EXPECT(index == 2);
    OK(cublasIsamin(handle, 4, x, 1, &index));
    EXPECT(index == 3);
    OK(cublasSaxpy(handle, 2, &two, x, 1, y, 2));
    OK(cublasSscal(handle, 3, &two, x, 1));
    OK(cublasSswap(handle, 1, x, 1, y + 3, 1));
    EXPECT(values(x, 4) == (list{4, -8, 0, 4}) && values(y, 4) == (list{7, 2, -5, 6}));
    OK(cublasScopy(handle, 2, x, 1, y, -1));
    OK(cublasGetVector(2, sizeof(float), y, 1, back, 2));
    EXPECT(back[0] == -8 && back[1] == 0 && back[2] == 4);

    // Each rotation is made to zero its second element.
    float a = 4, b = -8, c, s, d1 = 1, d2 = 2, x1 = 4, y1 = -8, param[5];
    OK(cublasSrotg(handle, &a, &b, &c, &s));
    OK(cublasSrot(handle, 1, x, 1, x + 1, 1, &c, &s));
    EXPECT(near(values(x, 1)[0], a) && near(x[1], 0) && near(a * a, 80));
    OK(cublasSrotmg(handle, &d1, &d2, &x1, &y1, param));
    OK(cublasSrotm(handle, 1, y + 1, 1, y, 1, param));
    EXPECT(near(values(y, 2)[1], x1) && near(y[0], 0));
    double2 *z = random_array<double2>(2), za{1, 2}, zb{3, -1}, zs, sum;
    double zc, norm;
    z[0] = za, z[1] = zb;
    OK(cublasZdotc(handle, 1, z, 1, z + 1, 1, &sum));
    OK(cublasDzasum(handle, 2, z, 1, &norm));
    EXPECT(get(sum) == number(1, -7) && norm == 7);
    OK(cublasZrotg(handle, &za, &zb, &zc, &zs));
    OK(cublasZrot(handle, 1, z, 1, z + 1, 1, &zc, &zs));
    EXPECT(near(values(z, 1)[0], get(za)) && near(get(z[1]), 0));

    half *h = random_array<half>(2), half_result;
    h[0] = 3, h[1] = 4;
    OK(cublasScalEx(handle, 2, &two, CUDA_R_32F, h, CUDA_R_16F, 1, CUDA_R_32F));
    OK(cublasNrm2Ex(handle, 2, h, CUDA_R_16F, 1, &half_result, CUDA_R_16F, CUDA_R_32F));
    EXPECT(get(half_result) == 10.);
    OK(cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE));
    OK(cublasSasum(handle, 2, y + 2, 1, on_device));
    EXPECT(values(on_device, 1)[0] == 11.);
}

static cublasLtMatrixLayout_t layout(cudaDataType type, int rows, int columns, int ld)
{
    cublasLtMatrixLayout_t result;
    OK(cublasLtMatrixLayoutCreate(&result, type, rows, columns, ld));
    return result;
}

template <typename V> void choose(cublasLtMatmulDesc_t operation, cublasLtMatmulDescAttributes_t which, V value)
{
    OK(cublasLtMatmulDescSetAttribute(operation, which, &value, sizeof value));
}

static double gelu(double x)
{
    return x / 2 * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x)));
}

static void epilogues()
{
    enum { M = 16, COLUMNS = 24, K = 8, BITS = 128 };
    auto lt = (cublasLtHandle_t)handle;
    float *a = random_array<float>(M * K), *b = random_array<float>(K * COLUMNS), alpha = 0.125, beta = 0.25;
    float *c = random_array<float>(M * COLUMNS), *d = random_array<float>(M * COLUMNS);
    auto la = layout(CUDA_R_32F, K, M, K), lb = layout(CUDA_R_32F, K, COLUMNS, K);
    auto lc = layout(CUDA_R_32F, M, COLUMNS, M);
    for (uint32_t code : {1, 2, 4, 6, 32, 36, 130, 134, 136, 152, 160, 164, 192, 208, 256, 512}) {
        float *bias = random_array<float>(COLUMNS), *aux = random_array<float>(M * COLUMNS);
        uint8_t *bits = random_array<uint8_t>(BITS / 8 * COLUMNS);
        for (int i = 0; i < BITS / 8 * COLUMNS; i++)
            bits[i] = rand();
        bool uses_bits = code & (2 | 8);
        cublasLtMatmulDescOpaque_t operation;
        cublasLtMatmulPreferenceOpaque_t preference;
        cublasLtMatmulHeuristicResult_t found;
        int count;
        OK(cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        OK(cublasLtMatmulPreferenceInit(&preference));
        choose(&operation, CUBLASLT_MATMUL_DESC_TRANSA, T);
        choose(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE, code);
        choose(&operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
        choose(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, uses_bits ? (void *)bits : aux);
        choose(&operation, CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, uses_bits ? int64_t{BITS} : int64_t{M});
        OK(cublasLtMatmulAlgoGetHeuristic(lt, &operation, la, lb, lc, lc, &preference, 1, &found, &count));
        EXPECT(count == 1);
        OK(cublasLtMatmul(lt, &operation, &alpha, a, la, b, lb, &beta, c, lc, d, lc, &found.algo, 0, 0, 0));
        OK(cudaDeviceSynchronize());
        for (int i = 0; i < M; i++) {
            double of_d = 0;
            for (int j = 0; j < COLUMNS; j++) {
                double x = beta * c[i + j * M] + (code & 4 ? bias[i] : 0), of_a = 0, of_b = 0;
                for (int l = 0; l < K; l++)
                    x += alpha * a[l + i * K] * b[l + j * K], of_a += a[l + i * K], of_b += b[l + j * K];
                bool bit = bits[(j * BITS + i) / 8] >> i % 8 & 1;
                double kept = aux[i + j * M], slope = (gelu(kept + 1e-6) - gelu(kept - 1e-6)) / 2e-6;
                EXPECT((code & 130) != 130 || bit == (x > 0));
                EXPECT((code & 160) != 160 || near(kept, x));
                x = code & 2 ? fmax(x, 0) : code & 8 ? x * bit : code & 32 ? gelu(x) : code & 64 ? x * slope : x;
                EXPECT(near(d[i + j * M], x));
                EXPECT((code != 256 || bias[i] == of_a) && (code != 512 || bias[j] == of_b));
                of_d += x;
            }
            EXPECT(!(code & 16) || near(bias[i], of_d));
        }
    }
}

static void lt_forms()
{
    enum { SIDE = 16, AREA = SIDE * SIDE };
    auto lt = (cublasLtHandle_t)handle;
    auto *a = random_array<__nv_fp8_e4m3>(AREA), *b = random_array<__nv_fp8_e4m3>(AREA);
    float *d = random_array<float>(AREA), *e = random_array<float>(AREA), *scale = random_array<float>(2);
    float one = 1, zero = 0, largest = 0;
    auto narrow = layout(CUDA_R_8F_E4M3, SIDE, SIDE, SIDE), wide = layout(CUDA_R_32F, SIDE, SIDE, SIDE);
    auto by_rows = layout(CUDA_R_32F, SIDE, SIDE, SIDE);
    int32_t order = CUBLASLT_ORDER_ROW;
    OK(cublasLtMatrixLayoutSetAttribute(by_rows, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order));
    cublasLtMatmulDesc_t operation;
    cublasLtMatrixTransformDesc_t transform;
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    OK(cublasLtMatrixTransformDescCreate(&transform, CUDA_R_32F));
    scale[0] = 0.5;
    choose(operation, CUBLASLT_MATMUL_DESC_TRANSA, T);
    choose(operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, scale);
    choose(operation, CUBLASLT_MATMUL_DESC_AMAX_D_POINTER, scale + 1);
    OK(cublasLtMatmul(lt, operation, &one, a, narrow, b, narrow, &zero, d, wide, d, wide, 0, 0, 0, 0));
    OK(cublasLtMatrixTransform(lt, transform, &one, d, wide, &zero, 0, 0, e, by_rows, 0));
    OK(cudaDeviceSynchronize());
    for (int i = 0; i < AREA; i++) {
        number sum = 0;
        for (int j = 0; j < SIDE; j++)
            sum += at(a, SIDE, T, i / SIDE, j) * at(b, SIDE, N, j, i % SIDE) / 2.;
        EXPECT(get(e[i]) == sum);
        largest = fmax(largest, abs(sum));
    }
    EXPECT(scale[1] == largest);
    OK(cublasLtMatmulDescDestroy(operation));
}

__global__ void add_one(const float *from, float *to)
{
    *to = *from + 1;
}

// A kernel reads what only cuBLAS has written, in a stream and then in a graph.
static void order()
{
    float *x, *square, one = 1, zero = 0, result = 1;
    cudaStream_t stream;
    cudaGraph_t graph;
    cudaGraphExec_t replay;
    OK(cudaMalloc(&x, sizeof *x));
    OK(cudaMalloc(&square, sizeof *x));
    OK(cudaMemcpy(x, &one, sizeof *x, cudaMemcpyDefault));
    OK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    OK(cudaDeviceSynchronize());
    OK(cublasSetStream(handle, stream));
    for (int captures = 0; captures < 2; captures++) {
        if (captures)
            OK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(cublasSgemm(handle, N, N, 1, 1, 1, &one, x, 1, x, 1, &zero, square, 1));
        add_one<<<1, 1, 0, stream>>>(square, x);
    }
    one = 100; // its value was captured
    OK(cudaStreamEndCapture(stream, &graph));
    OK(cudaGraphInstantiate(&replay, graph));
    OK(cudaGraphLaunch(replay, stream));
    OK(cudaGraphLaunch(replay, stream));
    OK(cublasSasum(handle, 1, x, 1, &result));
    EXPECT(result == 26);
}

// The first call to touch the device was cuBLAS's.
static void reset()
{
    OK(cublasDestroy(handle));
    OK(cudaDeviceReset());
    OK(cublasCreate(&handle));
    order();
}

static void overrun()
{
    float *x, two = 2;
    OK(cudaMalloc(&x, 4 * sizeof *x));
    OK(cublasSscal(handle, 5, &two, x, 1));
    OK(cudaFree(x));
}

static void bad_arguments()
{
    float *x = random_array<float>(16), one = 1;
    const auto invalid = CUBLAS_STATUS_INVALID_VALUE, unsupported = CUBLAS_STATUS_NOT_SUPPORTED;
    EXPECT(cublasSgemm(0, N, N, 2, 2, 2, &one, x, 2, x, 2, &one, x, 2) == CUBLAS_STATUS_NOT_INITIALIZED);
    EXPECT(cublasSgemm(handle, N, N, -1, 2, 2, &one, x, 2, x, 2, &one, x, 2) == invalid);
    EXPECT(cublasSgemm(handle, T, N, 2, 2, 3, &one, x, 2, x, 3, &one, x, 2) == invalid);
    EXPECT(cublasSgemm(handle, N, N, 2, 2, 2, 0, x, 2, x, 2, &one, x, 2) == invalid);
    EXPECT(cublasSgemv(handle, N, 2, 2, &one, x, 2, x, 0, &one, x, 1) == invalid);
    EXPECT(cublasSetVector(1, 0, &one, 1, x, 1) == invalid);
    EXPECT(cublasGemmEx(handle, N, N, 1, 1, 1, &one, x, CUDA_R_16F, 1, x, CUDA_R_32F, 1, &one, x, CUDA_R_32F, 1,
                        CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT) == unsupported);
    EXPECT(cublasSsyrk(handle, CUBLAS_FILL_MODE_LOWER, N, 1, 1, &one, x, 1, &one, x, 1) == unsupported);
    cublasLtMatmulDesc_t operation;
    OK(cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    EXPECT(cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, x, 8) == invalid);
    auto square = layout(CUDA_R_32F, 2, 2, 2), tall = layout(CUDA_R_32F, 3, 2, 3);
    EXPECT(cublasLtMatmul((cublasLtHandle_t)handle, operation, &one, x, square, x, tall, &one, x, square, x,
                          square, 0, 0, 0, 0) == invalid);

    float on_host[1] = {};
    OK(cublasSscal(handle, 1, &one, on_host, 1));
    EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
    EXPECT(cublasSscal(handle, 1, &one, x, 1) == CUBLAS_STATUS_EXECUTION_FAILED);
}

int main(int, char **argv)
{
    OK(cublasCreate(&handle));
#define SCENARIO(name) \
    if (!strcmp(argv[1], #name)) \
    name(), puts("ok")
    SCENARIO(gemm);
    SCENARIO(level2);
    SCENARIO(level1);
    SCENARIO(epilogues);
    SCENARIO(lt_forms);
    SCENARIO(order);
    SCENARIO(reset);
    SCENARIO(overrun);
    SCENARIO(bad_arguments);
    OK(cublasDestroy(handle));
}
