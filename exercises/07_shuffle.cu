// The first 16 lanes of a warp are each to add the value of the lane 16 above, which takes no part in the shuffle.
#include "exercise.cuh"

__global__ void fold(int* items) {
  int value = items[threadIdx.x];
  if (threadIdx.x < 16) value += __shfl_down_sync(0xffff, value, 16);
  items[threadIdx.x] = value;
}

int main() {
  const DeviceArray items(32, own_index);
  fold<<<1, 32>>>(items.data());
  return items.expect([](int i) { return i < 16 ? 2 * i + 16 : i; });
}
