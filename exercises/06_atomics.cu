// Many threads count into the same bins, and lose each other's additions.
#include "exercise.cuh"

__global__ void histogram(const int* items, int* bins) {
  const int bin = items[blockIdx.x * blockDim.x + threadIdx.x] % 16;
  bins[bin] += 1;
}

int main() {
  const DeviceArray items(4096, own_index), bins(16, zero);
  histogram<<<16, 256>>>(items.data(), bins.data());
  return bins.expect([](int) { return 256; });
}
