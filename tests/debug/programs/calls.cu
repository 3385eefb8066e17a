// Calls: inlined, recursive, of templates and of members.
#include <cstdio>

__device__ __forceinline__ int twice(int value) {
  const int doubled = 2 * value;
  return doubled;
}

__device__ __forceinline__ int offset(int row, int width) {
  const int start = twice(row) * width;
  return start + 1;
}

__device__ __noinline__ int factorial(int n) {
  if (n <= 1) return 1;
  const int rest = factorial(n - 1);
  return n * rest;
}

template <class T>
struct Counter {
  T sum;
  __device__ void add(T amount) {
    sum += amount;  // through `this`
  }
};

__global__ void calls(int* out, int width) {
  const int t = blockIdx.x * blockDim.x + threadIdx.x;
  const int place = offset(t, width);
  const int product = factorial(t % 5);
  Counter<long> counter{100};
  counter.add(place);
  counter.add(product);
  printf("thread %d\n", t);
  out[t] = counter.sum;
}

int main() {
  int* out;
  cudaMalloc(&out, 8 * sizeof(int));
  calls<<<2, 4>>>(out, 10);
  cudaDeviceSynchronize();
}
