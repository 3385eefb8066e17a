// This kernel never runs. Find out why, and launch enough blocks for any count.
#include "exercise.cuh"

__global__ void twice(int* items, unsigned count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) items[i] *= 2;
}

int main() {
  const int count = 5000;
  const DeviceArray items(count, own_index);
  twice<<<1, count>>>(items.data(), count);
  return items.expect([](int i) { return 2 * i; });
}
