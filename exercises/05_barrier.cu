// A block reverses an array through shared memory. One warp may read before another has written.
#include "exercise.cuh"

__global__ void reverse(int* items) {
  __shared__ int tile[256];
  tile[threadIdx.x] = items[threadIdx.x];
  items[threadIdx.x] = tile[255 - threadIdx.x];
}

int main() {
  const DeviceArray items(256, own_index);
  reverse<<<1, 256>>>(items.data());
  return items.expect([](int i) { return 255 - i; });
}
