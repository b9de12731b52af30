// Sorts keys with Thrust, then takes per-block totals and prefix sums with CUB in one reused scratch union.
// checks: all
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <vector>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <thrust/execution_policy.h>
#include <thrust/sort.h>
#define CK(call) do { cudaError_t e_ = (call); if (e_) { printf("line %d: %s\n", __LINE__, cudaGetErrorName(e_)); exit(2); } } while (0)
template <class T> T* alloc(size_t n) { T* d; CK(cudaMalloc(&d, n * sizeof(T))); return d; }
template <class T> T* upload(const std::vector<T>& h) {
  T* d = alloc<T>(h.size()); CK(cudaMemcpy(d, h.data(), h.size() * sizeof(T), cudaMemcpyHostToDevice)); return d;
}
template <class T> std::vector<T> download(const T* d, size_t n) {
  std::vector<T> h(n); CK(cudaGetLastError()); CK(cudaMemcpy(h.data(), d, n * sizeof(T), cudaMemcpyDeviceToHost)); return h;
}

constexpr int BLOCK = 128;
__global__ void block_statistics(int* totals, int* prefix, const unsigned char* keys, int n) {
  using Reduce = cub::BlockReduce<int, BLOCK>;
  using Scan = cub::BlockScan<int, BLOCK>;
  __shared__ union { Reduce::TempStorage reduce; Scan::TempStorage scan; } scratch;
  int i = blockIdx.x * BLOCK + threadIdx.x, v = i < n ? keys[i] : 0, before;
  int total = Reduce(scratch.reduce).Sum(v);
  if (threadIdx.x == 0) totals[blockIdx.x] = total;
  __syncthreads();
  Scan(scratch.scan).ExclusiveSum(v, before);
  if (i < n) prefix[i] = before;
}

int main() {
  const int n = 300, blocks = (n + BLOCK - 1) / BLOCK;
  std::vector<unsigned char> keys(n);
  for (int i = 0; i < n; i++) keys[i] = i * 89 % 251;
  unsigned char* d_keys = upload(keys);
  int *d_totals = alloc<int>(blocks), *d_prefix = alloc<int>(n);
  thrust::sort(thrust::device, d_keys, d_keys + n);
  block_statistics<<<blocks, BLOCK>>>(d_totals, d_prefix, d_keys, n);
  std::sort(keys.begin(), keys.end());
  std::vector<int> totals(blocks), prefix(n);
  for (int i = 0; i < n; i++) { prefix[i] = totals[i / BLOCK]; totals[i / BLOCK] += keys[i]; }
  int bad = download(d_keys, n) != keys;
  bad += download(d_totals, blocks) != totals;
  bad += download(d_prefix, n) != prefix;
  CK(cudaFree(d_keys)); CK(cudaFree(d_totals)); CK(cudaFree(d_prefix));
  puts(bad ? "MISMATCH" : "ok");
  return bad != 0;
}
