// Built with -G and -dlcm=cg. The test has what an H100 counts for each kernel.
#include <initializer_list>

__global__ void by_thread(float* items, int /*divisor*/) {
  const int own = threadIdx.x;
  if (own % 2 == 0) {
    items[own] += 1;
  } else {
    items[own] += 2;
  }
}

__global__ void two_ifs(float* items, int /*divisor*/) {
  const int own = threadIdx.x;
  const bool is_even = own % 2 == 0;
  if (is_even) items[own] += 1;
  if (!is_even) items[own] += 2;
}

__global__ void one_side(float* items, int /*divisor*/) {
  if (threadIdx.x < 16) items[threadIdx.x] += 1;
}

__global__ void divide(float* items, int divisor) { items[threadIdx.x] /= divisor; }

__global__ void load_twice(float* items, int /*divisor*/) {
  items[32 + threadIdx.x] = items[threadIdx.x] + items[31 - threadIdx.x];
}

int main() {
  float* items = nullptr;
  cudaMalloc(&items, 256);
  cudaMemset(items, 0, 256);
  for (const auto kernel : {by_thread, two_ifs, one_side, divide, load_twice}) kernel<<<1, 32>>>(items, 3);
  cudaFree(items);
}
