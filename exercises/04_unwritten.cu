// Each thread sums a column. Fresh memory often holds zeros, but nothing promises that.
#include "exercise.cuh"

__global__ void sum_columns(const int* matrix, int* sums) {
  for (int row = 0; row < 10; ++row) sums[threadIdx.x] += matrix[row * 64 + threadIdx.x];
}

int main() {
  const DeviceArray matrix(10 * 64, one), sums(64);
  sum_columns<<<1, 64>>>(matrix.data(), sums.data());
  return sums.expect([](int) { return 10; });
}
