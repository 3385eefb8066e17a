// Each thread is to add one pair of numbers, but all blocks work on the first 256. Give each thread its own index.
#include "exercise.cuh"

__global__ void add(const int* a, const int* b, int* sum) {
  const unsigned i = threadIdx.x;
  sum[i] = a[i] + b[i];
}

int main() {
  const DeviceArray a(1024, own_index), b(1024, one), sum(1024, zero);
  add<<<4, 256>>>(a.data(), b.data(), sum.data());
  return sum.expect([](int i) { return i + 1; });
}
