// There are 1,024 threads for 1,000 elements. The result is right, and the program is still wrong.
#include "exercise.cuh"

__global__ void twice(int* items, int count) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  items[i] *= 2;
}

int main() {
  const DeviceArray items(1000, own_index);
  twice<<<4, 256>>>(items.data(), 1000);
  return items.expect([](int i) { return 2 * i; });
}
