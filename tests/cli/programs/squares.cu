// Sums squares on the device, in memory that a global object allocates before main and frees after it.
#include <cstdio>

__device__ __noinline__ int square(int value) { return value * value; }

namespace {

__global__ void add_squares(int* sum) { atomicAdd(sum, square(threadIdx.x + 1)); }

struct Total {
  Total() { cudaMalloc(&address, sizeof(int)); }
  ~Total() {
    if (cudaFree(address) != cudaSuccess) std::puts("the destructor could not free");
  }

  int* address = nullptr;
} total;

}  // namespace

extern "C" int sum_of_squares(int count) {
  int sum = -1;
  cudaMemset(total.address, 0, sizeof sum);
  add_squares<<<1, count>>>(total.address);
  cudaMemcpy(&sum, total.address, sizeof sum, cudaMemcpyDeviceToHost);
  return sum;
}
