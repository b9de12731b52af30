// Builds expression trees with device malloc, then evaluates them recursively through function pointers.
// checks: all
#include <cstdio>
#include <cstdlib>
#include <vector>
#define CK(call) do { cudaError_t e_ = (call); if (e_) { printf("line %d: %s\n", __LINE__, cudaGetErrorName(e_)); exit(2); } } while (0)
template <class T> T* alloc(size_t n) { T* d; CK(cudaMalloc(&d, n * sizeof(T))); return d; }
template <class T> std::vector<T> download(const T* d, size_t n) {
  std::vector<T> h(n); CK(cudaGetLastError()); CK(cudaMemcpy(h.data(), d, n * sizeof(T), cudaMemcpyDeviceToHost)); return h;
}

struct Node { Node *left, *right; int value; };
using Operation = int (*)(int, int);
__device__ int add(int a, int b) { return a + b; }
__device__ int subtract(int a, int b) { return a - b; }
__device__ int multiply(int a, int b) { return a * b % 1009; }
__device__ Operation operations[3] = {add, subtract, multiply};

__device__ Node* grow(int seed, int depth) {
  Node* node = static_cast<Node*>(malloc(sizeof(Node)));
  if (!node) return nullptr;
  node->value = seed;
  node->left = depth ? grow(2 * seed + 1, depth - 1) : nullptr;
  node->right = depth ? grow(2 * seed + 2, depth - 1) : nullptr;
  return node;
}
__device__ void consume(Node* node, int* result) {  // result points into the caller's stack frame
  int a = 0, b = 0;
  if (node->left) { consume(node->left, &a); consume(node->right, &b); }
  *result = node->left ? operations[node->value % 3](a, b) : node->value;
  free(node);
}
__global__ void build(Node** roots, int depth) { roots[threadIdx.x] = grow(threadIdx.x, depth); }
__global__ void evaluate(int* out, Node** roots) { consume(roots[threadIdx.x], &out[threadIdx.x]); }

int reference(int seed, int depth) {
  if (depth == 0) return seed;
  int a = reference(2 * seed + 1, depth - 1), b = reference(2 * seed + 2, depth - 1);
  return seed % 3 == 0 ? a + b : seed % 3 == 1 ? a - b : a * b % 1009;
}
int main() {
  const int n = 32, depth = 2;
  Node** d_roots = alloc<Node*>(n);
  int* d_out = alloc<int>(n);
  build<<<1, n>>>(d_roots, depth);
  evaluate<<<1, n>>>(d_out, d_roots);
  auto out = download(d_out, n);
  int bad = 0;
  for (int i = 0; i < n; i++) bad += out[i] != reference(i, depth);
  CK(cudaFree(d_roots)); CK(cudaFree(d_out));
  puts(bad ? "MISMATCH" : "ok");
  return bad != 0;
}
