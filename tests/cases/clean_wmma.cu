// Tensor-core matrix product, stored both straight to global memory and through a shared tile.
// checks: all
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <vector>
#include <cuda_fp16.h>
#include <mma.h>
#define CK(call) do { cudaError_t e_ = (call); if (e_) { printf("line %d: %s\n", __LINE__, cudaGetErrorName(e_)); exit(2); } } while (0)
template <class T> T* alloc(size_t n) { T* d; CK(cudaMalloc(&d, n * sizeof(T))); return d; }
template <class T> T* upload(const std::vector<T>& h) {
  T* d = alloc<T>(h.size()); CK(cudaMemcpy(d, h.data(), h.size() * sizeof(T), cudaMemcpyHostToDevice)); return d;
}
template <class T> std::vector<T> download(const T* d, size_t n) {
  std::vector<T> h(n); CK(cudaGetLastError()); CK(cudaMemcpy(h.data(), d, n * sizeof(T), cudaMemcpyDeviceToHost)); return h;
}

using namespace nvcuda;
constexpr int M = 16, N = 32, K = 32;
__global__ void gemm(float* c, float* relu, const __half* a, const __half* b) {
  __shared__ __align__(32) __half staged_a[M * K];
  __shared__ __align__(32) float staged_c[M * N];
  for (int i = threadIdx.x; i < M * K; i += blockDim.x) staged_a[i] = a[i];
  __syncthreads();
  int col = threadIdx.x / 32 * 16;  // the second warp's tiles end exactly at the ends of b, c and staged_c
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> fa;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> fb;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> acc;
  wmma::fill_fragment(acc, 0.f);
  for (int k = 0; k < K; k += 16) {
    wmma::load_matrix_sync(fa, staged_a + k, K);
    wmma::load_matrix_sync(fb, b + k * N + col, N);
    wmma::mma_sync(acc, fa, fb, acc);
  }
  wmma::store_matrix_sync(c + col, acc, N, wmma::mem_row_major);
  wmma::store_matrix_sync(staged_c + col, acc, N, wmma::mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < M * N; i += blockDim.x) relu[i] = fmaxf(staged_c[i], 0.f);
}
__global__ void add_into(float* y, const float* x) { y[blockIdx.x * N + threadIdx.x] += x[blockIdx.x * N + threadIdx.x]; }

int main() {
  std::vector<__half> a(M * K), b(K * N);
  for (int i = 0; i < M * K; i++) a[i] = __float2half(i % 7 - 3);
  for (int i = 0; i < K * N; i++) b[i] = __float2half(i % 5 - 2);
  __half *d_a = upload(a), *d_b = upload(b);
  float *d_c = alloc<float>(M * N), *d_relu = alloc<float>(M * N);
  gemm<<<1, 64>>>(d_c, d_relu, d_a, d_b);
  add_into<<<M, N>>>(d_relu, d_c);
  auto out = download(d_relu, M * N);
  int bad = 0;
  for (int i = 0; i < M * N; i++) {
    float dot = 0.f;
    for (int k = 0; k < K; k++) dot += __half2float(a[i / N * K + k]) * __half2float(b[k * N + i % N]);
    bad += out[i] != dot + fmaxf(dot, 0.f);
  }
  CK(cudaFree(d_a)); CK(cudaFree(d_b)); CK(cudaFree(d_c)); CK(cudaFree(d_relu));
  puts(bad ? "MISMATCH" : "ok");
  return bad != 0;
}
