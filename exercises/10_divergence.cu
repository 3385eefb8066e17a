// In each round, every warp has a few busy lanes. Give the work to the first threads, so that whole warps rest.
// require: drywarp__conditions_divergent.sum<=8
#include "exercise.cuh"

__global__ void sum(const int* items, int* total) {
  __shared__ int part[256];
  const unsigned own = threadIdx.x;
  part[own] = items[own];
  for (unsigned step = 1; step < 256; step *= 2) {
    __syncthreads();
    if (own % (2 * step) == 0) part[own] += part[own + step];
  }
  if (own == 0) *total = part[0];
}

int main() {
  const DeviceArray items(256, own_index), total(1);
  sum<<<1, 256>>>(items.data(), total.data());
  return total.expect([](int) { return 255 * 128; });
}
