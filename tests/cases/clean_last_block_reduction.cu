// Single-launch sum in which the last block to finish adds up every block's partial result.
// checks: all
#include <cstdio>
#include <cstdlib>
#include <vector>
#define CK(call) do { cudaError_t e_ = (call); if (e_) { printf("line %d: %s\n", __LINE__, cudaGetErrorName(e_)); exit(2); } } while (0)
template <class T> T* alloc(size_t n) { T* d; CK(cudaMalloc(&d, n * sizeof(T))); return d; }
template <class T> T* upload(const std::vector<T>& h) {
  T* d = alloc<T>(h.size()); CK(cudaMemcpy(d, h.data(), h.size() * sizeof(T), cudaMemcpyHostToDevice)); return d;
}
template <class T> std::vector<T> download(const T* d, size_t n) {
  std::vector<T> h(n); CK(cudaGetLastError()); CK(cudaMemcpy(h.data(), d, n * sizeof(T), cudaMemcpyDeviceToHost)); return h;
}

constexpr int BLOCK = 64;
__device__ unsigned blocks_done;

__device__ int block_sum(int v) {
  __shared__ int part[BLOCK];
  part[threadIdx.x] = v;
  for (int d = BLOCK / 2; d > 0; d /= 2) {
    __syncthreads();
    if (threadIdx.x < d) part[threadIdx.x] += part[threadIdx.x + d];
  }
  return threadIdx.x == 0 ? part[0] : 0;
}
__global__ void sum_all(int* total, int* partial, const int* x) {
  __shared__ bool is_last;
  int sum = block_sum(x[blockIdx.x * BLOCK + threadIdx.x]);
  if (threadIdx.x == 0) {
    partial[blockIdx.x] = sum;
    __threadfence();
    is_last = atomicInc(&blocks_done, gridDim.x - 1) == gridDim.x - 1;  // wraps to 0 for the next launch
    __threadfence();
  }
  __syncthreads();
  if (!is_last) return;
  sum = block_sum(threadIdx.x < gridDim.x ? partial[threadIdx.x] : 0);
  if (threadIdx.x == 0) *total = sum;
}

int main() {
  const int blocks = 10, n = blocks * BLOCK;
  int *d_partial = alloc<int>(blocks), *d_total = alloc<int>(1), bad = 0;
  for (int round = 1; round <= 2; round++) {
    std::vector<int> x(n);
    int want = 0;
    for (int i = 0; i < n; i++) want += x[i] = i * round % 31;
    int* d_x = upload(x);
    sum_all<<<blocks, BLOCK>>>(d_total, d_partial, d_x);
    bad += download(d_total, 1)[0] != want;
    CK(cudaFree(d_x));
  }
  CK(cudaFree(d_partial)); CK(cudaFree(d_total));
  puts(bad ? "MISMATCH" : "ok");
  return bad != 0;
}
