// All threads queue for a few counters in global memory. Count in shared memory first, and add once for each block.
// require: l1tex__t_requests_pipe_lsu_mem_global_op_red.sum<=256
#include "exercise.cuh"

__global__ void histogram(const int* items, int* bins) {
  const int bin = items[blockIdx.x * blockDim.x + threadIdx.x] % 16;
  atomicAdd(&bins[bin], 1);
}

int main() {
  const DeviceArray items(256 * 256, own_index), bins(16, zero);
  histogram<<<256, 256>>>(items.data(), bins.data());
  return bins.expect([](int) { return 4096; });
}
